#include "model/bind.h"

#include "base/text.h"
#include "model/affinity.h"
#include "model/quantity.h"
#include "model/selector.h"

const char *pod_volume_claim(Arena *arena, const Value *pod, const Value *volume) {
    if (!value_get(volume, "ephemeral"))
        return value_path_text(volume, "persistentVolumeClaim.claimName");
    return arena_printf(arena, "%s-%s", text_or(value_path_text(pod, "metadata.name"), ""),
                        text_or(value_get_text(volume, "name"), ""));
}

Strings pod_claims(Arena *arena, const Value *pod) {
    const Value *volumes = value_path(pod, "spec.volumes");
    Strings names = {0};
    for (size_t i = 0; i < value_count(volumes); i++) {
        const char *name = pod_volume_claim(arena, pod, value_at(volumes, i));
        if (name)
            strings_insert(&names, arena, name);
    }
    return names;
}

const char *claim_reference_title(Arena *arena, const Value *reference) {
    return arena_printf(arena, "%s/%s", text_or(value_get_text(reference, "namespace"), ""),
                        text_or(value_get_text(reference, "name"), ""));
}

const char *storage_class_of(const Value *object) {
    const Value *annotations = value_path(object, "metadata.annotations");
    const char *annotated = value_get_text(annotations, BETA_CLASS_ANNOTATION);
    return annotated && !text_equal(annotated, HIDDEN_CLASS)
               ? annotated
               : value_path_text(object, "spec.storageClassName");
}

static const char *volume_mode_of(const Value *object) {
    return text_or(value_path_text(object, "spec.volumeMode"), "Filesystem");
}

bool claim_is_named_by(const Value *claim, const Value *pv) {
    const Value *reference = value_path(pv, "spec.claimRef"),
                *metadata = value_get(claim, "metadata");
    const char *uid = value_get_text(reference, "uid");
    return reference && value_equal(value_get(reference, "name"), value_get(metadata, "name")) &&
           value_equal(value_get(reference, "namespace"), value_get(metadata, "namespace")) &&
           (text_empty(uid) || text_equal(uid, value_get_text(metadata, "uid")));
}

ClaimMatch claim_match(const Value *claim, const Value *pv) {
    if (!value_path(pv, "spec.claimRef"))
        return claim_differences(claim, pv) ? MATCH_NONE : MATCH_POSSIBLE;
    return claim_is_named_by(claim, pv) && !(claim_differences(claim, pv) & DIFFERS_IN_KIND)
               ? MATCH_RESERVED
               : MATCH_NONE;
}

static bool same_text(const char *a, const char *b) {
    return text_equal(text_or(a, ""), text_or(b, ""));
}

unsigned claim_differences(const Value *claim, const Value *pv) {
    SCRATCH(arena);
    unsigned differences = 0;
    if (!same_text(storage_class_of(claim), storage_class_of(pv)))
        differences |= DIFFERS_IN_CLASS;
    if (!selector_allows(value_path(claim, "spec.selector"), value_path(pv, "metadata.labels")))
        differences |= DIFFERS_IN_LABELS;
    if (quantity_read(value_path_text(claim, "spec.resources.requests.storage")) >
        quantity_read(value_path_text(pv, "spec.capacity.storage")))
        differences |= DIFFERS_IN_SIZE;
    if (!strings_subset(value_strings(arena, value_path(claim, "spec.accessModes")),
                        value_strings(arena, value_path(pv, "spec.accessModes"))))
        differences |= DIFFERS_IN_ACCESS;
    if (!text_equal(volume_mode_of(claim), volume_mode_of(pv)))
        differences |= DIFFERS_IN_VOLUME_MODE;
    if (!same_text(value_path_text(claim, "spec.volumeAttributesClassName"),
                   value_path_text(pv, "spec.volumeAttributesClassName")))
        differences |= DIFFERS_IN_ATTRIBUTES;
    return differences;
}

unsigned claim_obstacles(const Value *claim, const Value *pv) {
    bool named = !text_empty(value_path_text(claim, "spec.volumeName"));
    bool reserved = claim_is_named_by(claim, pv);
    if (named && reserved)
        return 0;
    unsigned overlooked = reserved ? DIFFERS_IN_CLASS | DIFFERS_IN_LABELS
                          : named  ? DIFFERS_IN_LABELS
                                   : 0;
    return claim_differences(claim, pv) & ~overlooked;
}

bool class_binds_late(const Value *class) {
    return text_equal(value_get_text(class, "volumeBindingMode"), "WaitForFirstConsumer");
}

bool class_provisions(const Value *class) {
    const char *provisioner = value_get_text(class, "provisioner");
    return !text_empty(provisioner) && !text_equal(provisioner, "kubernetes.io/no-provisioner");
}

bool class_is_default(const Value *class) {
    const Value *marks = value_path(class, "metadata.annotations");
    return text_equal(value_get_text(marks, "storageclass.kubernetes.io/is-default-class"),
                      "true") ||
           text_equal(value_get_text(marks, "storageclass.beta.kubernetes.io/is-default-class"),
                      "true");
}

/* An empty term admits no node. */
static bool topology_allows(const Value *term, const Value *node_labels) {
    SCRATCH(arena);
    const Value *demands = value_get(term, "matchLabelExpressions");
    for (size_t i = 0; i < value_count(demands); i++) {
        const Value *demand = value_at(demands, i);
        if (!strings_contain(value_strings(arena, value_get(demand, "values")),
                             value_get_text(node_labels, expression_key(demand))))
            return false;
    }
    return value_count(demands) > 0;
}

bool class_allows(const Value *class, const Value *node_labels) {
    const Value *terms = value_get(class, "allowedTopologies");
    for (size_t i = 0; i < value_count(terms); i++)
        if (topology_allows(value_at(terms, i), node_labels))
            return true;
    return value_count(terms) == 0;
}

const char *capacity_offered(const Value *capacity, const Value *node_labels) {
    const Value *topology = value_get(capacity, "nodeTopology");
    if (value_type(topology) != VALUE_OBJECT || !selector_allows(topology, node_labels))
        return NULL;
    return text_or(value_get_text(capacity, "maximumVolumeSize"),
                   value_get_text(capacity, "capacity"));
}
