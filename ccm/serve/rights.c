#include "serve/rights.h"

#include "base/text.h"
#include "kube/paths.h"

typedef struct Need {
    bool applies;
    const char *verbs;
    const char *collection;
    const char *name_space, *name; /* NULL: all */
} Need;

static const char *group_of(Arena *arena, const char *collection) {
    static const char prefix[] = "/apis/";
    if (!text_starts_with(collection, prefix))
        return "";
    const char *group = collection + strlen(prefix);
    return arena_copy(arena, group, strcspn(group, "/"));
}

static bool ask(KubeClient *kube, Arena *arena, const Need *need, const char *verb,
                Strings *missing, Error *error) {
    const char *group = group_of(arena, need->collection);
    const char *resource = strrchr(need->collection, '/') + 1;
    Value *asked = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, asked, "verb", verb);
    value_set_text(arena, asked, "group", group);
    value_set_text(arena, asked, "resource", resource);
    value_set_text(arena, asked, "namespace", text_or(need->name_space, ""));
    value_set_text(arena, asked, "name", text_or(need->name, ""));
    KubeRequest request = {.method = "POST",
                           .path = KUBE_ACCESS_REVIEWS,
                           .body = value_with(arena, NULL, "spec.resourceAttributes", asked)};
    KubeReply reply;
    if (!kube_request(kube, arena, &request, &reply, error))
        return false;
    if (value_is_true(value_path(reply.body, "status.allowed")))
        return true;

    const char *right = arena_printf(arena, "%s %s%s%s", verb, resource, *group ? "." : "", group);
    if (need->name)
        right = arena_printf(arena, "%s named %s", right, need->name);
    if (need->name_space)
        right = arena_printf(arena, "%s in %s", right, need->name_space);
    strings_append(missing, arena, right);
    return true;
}

bool rights_find_missing(KubeClient *kube, const ServerOptions *options, Arena *arena,
                         Strings *ret_missing, Error *error) {
    const LeaderOptions *leader = &options->leader;
    const CertKeeperOptions *tls = &options->certificates;
    bool controls = options->controller, writes = controls && !leader->controller.dry_run;
    bool elects = writes && leader->elect, explains = writes && leader->pod_events;
    bool keeps_tls = *options->webhook_address && tls->secret;
    const Need needs[] = {
        {true, "list watch", KUBE_NODES, NULL, NULL},
        {true, "list watch", KUBE_CSI_NODES, NULL, NULL},
        {controls, "get list watch", KUBE_PVS, NULL, NULL},
        {controls, "list", KUBE_CLAIMS, NULL, NULL},
        {controls, "list watch", KUBE_ATTACHMENTS, NULL, NULL},
        {writes, "patch", KUBE_PVS, NULL, NULL},
        {writes, "get patch", KUBE_CLAIMS, NULL, NULL},
        {writes, "get list", KUBE_STORAGE_CLASSES, NULL, NULL},
        {writes, "create patch", KUBE_EVENTS, NULL, NULL},
        {writes && leader->implied_class, "watch", KUBE_CLAIMS, NULL, NULL},
        {explains, "list watch", KUBE_EVENTS, NULL, NULL},
        {explains, "get list", KUBE_PODS, NULL, NULL},
        {explains, "get", KUBE_DEPLOYMENTS, NULL, NULL},
        {explains, "list", KUBE_NAMESPACES, NULL, NULL},
        {explains, "list", KUBE_CSI_DRIVERS, NULL, NULL},
        {explains, "list", KUBE_CAPACITIES, NULL, NULL},
        {elects, "create", KUBE_LEASES, leader->lease.name_space, NULL},
        {elects, "get update", KUBE_LEASES, leader->lease.name_space, leader->lease.name},
        {keeps_tls, "get list watch create patch", KUBE_SECRETS, tls->name_space, tls->secret},
        {keeps_tls && !text_empty(tls->webhook_configuration), "get list watch patch",
         KUBE_WEBHOOK_CONFIGURATIONS, NULL, tls->webhook_configuration},
    };
    *ret_missing = (Strings){0};
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        Strings verbs = strings_split(arena, needs[i].verbs, " ");
        for (size_t v = 0; needs[i].applies && v < verbs.count; v++)
            if (!ask(kube, arena, &needs[i], verbs.items[v], ret_missing, error))
                return false;
    }
    return true;
}
