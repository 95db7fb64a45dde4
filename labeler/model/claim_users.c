#include "model/claim_users.h"

#include <string.h>

#include "model/bind.h"
#include "model/objects.h"
#include "model/workload.h"

typedef struct User {
    const char *workload;
    bool live;
} User;

void claim_users_done(ClaimUsers *users) {
    map_done(&users->by_claim, NULL);
    map_done(&users->by_stem, NULL);
}

static void note(Arena *arena, Map *map, const char *key, User user) {
    User *known = map_get(map, key);
    if (known && (known->live || !user.live))
        return;
    if (!known)
        map_put(map, arena_strdup(arena, key), known = arena_alloc(arena, sizeof *known));
    *known = (User){arena_strdup(arena, user.workload), user.live};
}

static void note_volumes(ClaimUsers *users, Arena *scratch, const Value *owner, const Value *pod,
                         User user) {
    const Value *volumes = value_path(pod, "spec.volumes");
    for (size_t i = 0; i < value_count(volumes); i++) {
        const char *claim = pod_volume_claim(scratch, pod, value_at(volumes, i));
        if (claim)
            note(users->arena, &users->by_claim,
                 arena_printf(scratch, "%s/%s", object_namespace(owner), claim), user);
    }
}

void claim_users_add_pod(void *users, Arena *scratch, const Value *pod) {
    note_volumes(users, scratch, pod, pod, (User){pod_workload(scratch, pod), !pod_has_ended(pod)});
}

void claim_users_add_stateful_set(void *context, Arena *scratch, const Value *set) {
    ClaimUsers *users = context;
    User user = {.workload = arena_printf(scratch, "statefulset/%s", object_name(set))};
    note_volumes(users, scratch, set, value_path(set, "spec.template"), user);
    const Value *templates = value_path(set, "spec.volumeClaimTemplates");
    for (size_t i = 0; i < value_count(templates); i++)
        note(users->arena, &users->by_stem,
             arena_printf(scratch, "%s/%s-%s", object_namespace(set),
                          object_name(value_at(templates, i)), object_name(set)),
             user);
}

void claim_users_add_deployment(void *users, Arena *scratch, const Value *deployment) {
    User user = {.workload = arena_printf(scratch, "deployment/%s", object_name(deployment))};
    note_volumes(users, scratch, deployment, value_path(deployment, "spec.template"), user);
}

const char *claim_users_find(const ClaimUsers *users, const char *claim) {
    const User *user = map_get(&users->by_claim, claim);
    const char *dash = strrchr(claim, '-');
    if (!user && dash && dash[1] && !dash[1 + strspn(dash + 1, "0123456789")]) {
        SCRATCH(arena);
        user = map_get(&users->by_stem, arena_copy(arena, claim, (size_t)(dash - claim)));
    }
    return user ? user->workload : NULL;
}
