#include "repair/swap_scratch.h"

#include "base/text.h"
#include "model/affinity.h"
#include "model/bind.h"
#include "model/fit.h"
#include "model/objects.h"
#include "repair/swap_pvs.h"

#define SNAPSHOT_GROUP "snapshot.storage.k8s.io"

const char *scratch_name(Arena *arena, const Journal *journal, const Swap *swap) {
    return arena_printf(arena, "pv-labeler-%s-%td-%lld", journal->id, swap - journal->swaps,
                        (long long)swap->attempt);
}

static const Value *named(Arena *arena, const Journal *journal, const Swap *swap,
                          const Value *object, const char *version, const char *kind) {
    Value *labels = value_new(arena, VALUE_OBJECT), *notes = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, labels, ROLE_LABEL, role_label(ROLE_SCRATCH));
    value_set_text(arena, notes, ROLE_FOR_ANNOTATION, swap_pv(swap));
    object = object_with_text(arena, object_with_text(arena, object, "apiVersion", version), "kind",
                              kind);
    object = object_with_text(arena, object, "metadata.name", scratch_name(arena, journal, swap));
    object = value_with(arena, object, "metadata.labels", labels);
    return value_with(arena, object, "metadata.annotations", notes);
}

const Value *scratch_snapshot(Arena *arena, const Journal *journal, const Swap *swap) {
    const Value *object = named(arena, journal, swap, NULL, SNAPSHOT_GROUP "/v1", "VolumeSnapshot");
    object = object_with_text(arena, object, "spec.volumeSnapshotClassName", swap->snapshot_class);
    return object_with_text(arena, object, "spec.source.persistentVolumeClaimName",
                            swap_claim(swap));
}

const Value *scratch_class(Arena *arena, const Journal *journal, const Swap *swap) {
    return named(arena, journal, swap, swap->class, "storage.k8s.io/v1", "StorageClass");
}

const Value *scratch_claim(Arena *arena, const Journal *journal, const Swap *swap,
                           const char *size) {
    static const char *const shared[] = {"spec.accessModes", "spec.volumeMode",
                                         "spec.volumeAttributesClassName"};
    const char *name = scratch_name(arena, journal, swap);
    const Value *object = named(arena, journal, swap, NULL, "v1", "PersistentVolumeClaim");
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        object = value_with(arena, object, shared[i], value_path(swap->before, shared[i]));
    object = object_with_text(arena, object, "spec.storageClassName", name);
    object = object_with_text(arena, object, "spec.resources.requests.storage", size);
    object = object_with_text(arena, object, "spec.dataSource.apiGroup", SNAPSHOT_GROUP);
    object = object_with_text(arena, object, "spec.dataSource.kind", "VolumeSnapshot");
    return object_with_text(arena, object, "spec.dataSource.name", text_or(swap->snapshot, name));
}

const char *scratch_claim_fault(Arena *arena, const Journal *journal, const Swap *swap,
                                const Value *claim) {
    const char *name = scratch_name(arena, journal, swap);
    const Value *wanted = value_path(scratch_claim(arena, journal, swap, NULL), "spec.dataSource");
    const char *changed = !value_equal(value_path(claim, "spec.dataSource"), wanted) ? "dataSource"
                          : !text_equal(storage_class_of(claim), name)               ? "class"
                                                                                     : NULL;
    return changed ? arena_printf(arena, "something has given the scratch claim %s another %s",
                                  name, changed)
                   : NULL;
}

const Value *scratch_steer(Arena *arena, const Vocabulary *vocabulary, const Value *class,
                           const Pv *pv, const Node *node) {
    Strings keys = value_strings(arena, value_get(node->drivers, pv_driver_name(pv)));
    Value *expressions = value_new(arena, VALUE_ARRAY), *terms = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < keys.count; i++) {
        const char *key = keys.items[i], *value = node_label(node, key);
        if (!value || !(is_topology_key(vocabulary, key) || terms_use_key(pv->terms, key)))
            continue;
        value_append(arena, expressions,
                     value_with(arena, object_with_text(arena, NULL, "key", key), "values",
                                value_new_strings(arena, (Strings){&value, 1})));
    }
    if (value_count(expressions) == 0)
        return NULL;
    value_append(arena, terms, value_with(arena, NULL, "matchLabelExpressions", expressions));
    const Value *steered = value_with(arena, class, "metadata", NULL);
    steered = object_with_text(arena, steered, "volumeBindingMode", "Immediate");
    /* Until it is verified, the copy goes with its claim. */
    steered = object_with_text(arena, steered, "reclaimPolicy", "Delete");
    return value_with(arena, steered, "allowedTopologies", terms);
}

/* The target's node, as if it were in another place. */
static Node node_elsewhere(Arena *arena, const Journal *journal, const Swap *swap) {
    const Value *steering = value_get(value_at(value_get(swap->class, "allowedTopologies"), 0),
                                      "matchLabelExpressions");
    Value *labels = value_edit(arena, journal->node_labels, VALUE_OBJECT);
    value_set_text(arena, labels, ZONE_KEY, FENCE_REGION);
    for (size_t i = 0; i < value_count(steering); i++)
        if (!is_region_key(NULL, expression_key(value_at(steering, i))))
            value_set_text(arena, labels, expression_key(value_at(steering, i)), FENCE_REGION);
    return (Node){.name = "", .labels = labels};
}

const char *scratch_fault(Arena *arena, const Journal *journal, const Swap *swap,
                          const Value *restored) {
    Pv pv = pv_read(arena, restored), old = pv_read(arena, swap->before);
    if (!text_equal(pv.kind, old.kind))
        return arena_printf(arena, "the copy is a volume of the kind %s, not %s", pv.kind,
                            old.kind);
    if (swap_same_disk(restored, swap->before))
        return "the driver gave the old disk for a copy";
    Demands demands = demands_of(arena, &pv);
    Node target = {.name = "", .labels = journal->node_labels};
    Node other = node_elsewhere(arena, journal, swap);
    if (demands_bind_on(&demands, &other))
        return "the driver does not say which zone the copy is in";
    if (demands_fit(&demands, &target) == FIT_ALLOWED)
        return NULL;
    Strings zones = affinity_zones(arena, NULL, pv.terms);
    return arena_printf(arena, "the driver made the copy in %s, not in %s",
                        zones.count ? strings_join(arena, zones, ", ") : "another zone",
                        journal->zone);
}
