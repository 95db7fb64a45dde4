#include "controller/pv_writer.h"

#include "base/clock.h"
#include "base/cluster_time.h"
#include "base/map.h"
#include "base/text.h"
#include "model/bind.h"
#include "rules/hold.h"
#include "rules/patch.h"

/* The binder chooses which claim of its class gets an unreserved PV, so a few are nudged. */
enum { NUDGES_PER_UNRESERVED_PV = 3 };

const char *pv_path(Arena *arena, const char *name) {
    return kube_path(arena, KUBE_PVS, NULL, name);
}

EventObject pv_event_object(const Pv *pv) {
    return (EventObject){.kind = "PersistentVolume",
                         .name = pv->name,
                         .uid = value_path_text(pv->object, "metadata.uid")};
}

static bool send_patch(const PvWriter *writer, Arena *arena, const char *path, const Value *patch,
                       int *ret_status, Error *error) {
    KubeRequest request = {
        .method = "PATCH",
        .path = arena_printf(arena, "%s?fieldManager=" FIELD_MANAGER, path),
        .body = patch,
        .cancel = writer->cancel,
        .timeout_ms = 15 * SECOND_MS,
        .discard_reply = true,
        .still_wanted = writer->may_write,
        .context = writer->context,
    };
    KubeReply reply;
    bool written = kube_request(writer->kube, arena, &request, &reply, error);
    *ret_status = reply.status;
    return written;
}

bool pv_write(const PvWriter *writer, const Pv *pv, const Value *wanted, int *ret_status,
              Error *error) {
    SCRATCH(arena);
    const Value *patch = patch_for_update(arena, pv->object, wanted);
    *ret_status = 200;
    return !patch || send_patch(writer, arena, pv_path(arena, pv->name), patch, ret_status, error);
}

ReleasedPv released_pv_of(Arena *arena, const Pv *pv) {
    return (ReleasedPv){arena_strdup(arena, pv->name),
                        arena_strdup(arena, text_or(storage_class_of(pv->object), "")),
                        arena_strdup(arena, value_get_text(pv->claim_ref, "namespace")),
                        arena_strdup(arena, value_get_text(pv->claim_ref, "name"))};
}

typedef struct Search {
    Arena *arena;
    Map wanted; /* "volume/", "class/" or "claim/" and a name, to how many claims may yet match */
    Strings paths, versions; /* of the claims that were found */
} Search;

static void want(Search *search, const char *key, size_t claims) {
    size_t *remaining = map_get(&search->wanted, key);
    if (!remaining)
        map_put(&search->wanted, key, remaining = arena_alloc(search->arena, sizeof *remaining));
    *remaining += claims;
}

static bool matches(Search *search, const char *key) {
    size_t *remaining = map_get(&search->wanted, key);
    return remaining && *remaining > 0 && (*remaining)--;
}

static void on_claim(void *context, Arena *scratch, const Value *claim) {
    Search *search = context;
    const char *name_space = value_path_text(claim, "metadata.namespace");
    const char *name = value_path_text(claim, "metadata.name");
    const char *volume = value_path_text(claim, "spec.volumeName");
    const char *version = value_path_text(claim, "metadata.resourceVersion");
    if (!name_space || !name || !version ||
        text_equal(value_path_text(claim, "status.phase"), "Bound"))
        return;
    /* If our write made the binder's fail halfway, and the provisioner's disk then won the claim,
     * the released PV would be reclaimed. No other disk can win a claim that names its PV. */
    if (text_empty(volume) && claim_is_with_provisioner(claim))
        return;
    if (matches(search, arena_printf(scratch, "claim/%s/%s", name_space, name)) ||
        matches(search,
                volume ? arena_printf(scratch, "volume/%s", volume)
                       : arena_printf(scratch, "class/%s", text_or(storage_class_of(claim), "")))) {
        strings_append(&search->paths, search->arena,
                       kube_path(search->arena, KUBE_CLAIMS, name_space, name));
        strings_append(&search->versions, search->arena, arena_strdup(search->arena, version));
    }
}

bool pv_nudge_claims(const PvWriter *writer, const ReleasedPv *released, size_t count,
                     Error *error) {
    SCRATCH(arena);
    Search search = {.arena = arena};
    for (const ReleasedPv *pv = released; pv < released + count; pv++) {
        if (pv->claim_namespace && pv->claim_name) {
            want(&search, arena_printf(arena, "claim/%s/%s", pv->claim_namespace, pv->claim_name),
                 1);
        } else {
            want(&search, arena_printf(arena, "volume/%s", pv->name), 1);
            want(&search, arena_printf(arena, "class/%s", pv->storage_class),
                 NUDGES_PER_UNRESERVED_PV);
        }
    }
    KubeCollection claims = {.path = KUBE_CLAIMS};
    bool done = kube_list(writer->kube, &claims, writer->cancel, on_claim, &search, NULL, error);
    map_done(&search.wanted, NULL);

    Value *annotations = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, annotations, NUDGE_ANNOTATION,
                   timestamp_format(arena, cluster_time_unix_ms(), 3));
    const Value *patch = value_with(arena, NULL, "metadata.annotations", annotations);
    for (size_t i = 0; done && i < search.paths.count; i++) {
        SCRATCH(scratch);
        /* A claim that has changed since may have gone to a provisioner. */
        const Value *guarded = value_with(scratch, patch, "metadata.resourceVersion",
                                          value_new_string(scratch, search.versions.items[i]));
        int status;
        done = send_patch(writer, scratch, search.paths.items[i], guarded, &status, error) ||
               status == 404 || status == 409;
    }
    return done;
}
