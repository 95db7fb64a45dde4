#include "model/workload.h"

#include "base/text.h"
#include "model/objects.h"

/* A Deployment names each ReplicaSet after itself and the hash that it labels the pods with. */
static const char *deployment_of(Arena *arena, const Value *pod, const char *replica_set) {
    const char *hash = value_get_text(value_path(pod, "metadata.labels"), "pod-template-hash");
    const char *suffix = hash ? arena_printf(arena, "-%s", hash) : NULL;
    if (!suffix || !text_ends_with(replica_set, suffix))
        return NULL;
    return arena_copy(arena, replica_set, strlen(replica_set) - strlen(suffix));
}

const Value *controller_reference(const Value *object) {
    const Value *owners = value_path(object, "metadata.ownerReferences");
    for (size_t i = 0; i < value_count(owners); i++)
        if (value_is_true(value_get(value_at(owners, i), "controller")))
            return value_at(owners, i);
    return NULL;
}

const char *pod_workload(Arena *arena, const Value *pod) {
    const Value *owner = controller_reference(pod);
    const char *name = value_get_text(owner, "name");
    const char *kind = text_lower(arena, value_get_text(owner, "kind"));
    if (!name || !kind)
        return arena_printf(arena, "pod/%s", object_name(pod));
    const char *deployment =
        text_equal(kind, "replicaset") ? deployment_of(arena, pod, name) : NULL;
    return arena_printf(arena, "%s/%s", deployment ? "deployment" : kind,
                        text_or(deployment, name));
}
