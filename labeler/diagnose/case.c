#include "diagnose/case.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/bind.h"

enum { MOST_CANDIDATES = 10000 };

static const char *const inline_sources[] = {
    "awsElasticBlockStore", "gcePersistentDisk", "azureDisk", "cinder", "vsphereVolume", "csi"};

bool case_fetch(const ObjectSource *objects, Kind kind, const char *name_space, const char *name,
                const Value **ret_object, Error *error) {
    *ret_object = NULL;
    if (text_empty(name))
        return true;
    const Value *found = objects_find(objects, (Query){kind, name_space, name, .essential = true});
    *ret_object = value_at(found, 0);
    return found || FAIL(error, "%s",
                         objects->last_failure ? objects->last_failure(objects->context)
                                               : "it is not known");
}

const char *claim_title(const Case *subject, const Claim *claim) {
    return arena_printf(subject->arena, "%s/%s", subject->name_space, claim->name);
}

bool happened_within(const Case *subject, const char *timestamp, int64_t span_ms) {
    int64_t unix_ms = 0;
    return timestamp && timestamp_parse(timestamp, &unix_ms) &&
           subject->now_unix_ms - unix_ms < span_ms;
}

static bool is_held(const Value *pv) {
    return text_equal(value_get_text(value_path(pv, "metadata.labels"), HELD_LABEL), "true");
}

/* Such a claim gets a new disk wherever no free PV fits its pod, so it waits for none. */
static bool can_be_provisioned_late(const ObjectSource *objects, const Value *claim) {
    const Value *class = objects_get(objects, KIND_CLASS, NULL, storage_class_of(claim)).object;
    return object_annotation(claim, SELECTED_NODE_ANNOTATION) ||
           (class_binds_late(class) && class_provisions(class));
}

/* The PV reserved for the claim, else a held one that suits it, else the only one that does. If
 * the unbound PVs are too many to search, the held ones still are. */
static const Value *awaited_pv(const ObjectSource *objects, const Value *claim) {
    const Value *candidates =
        objects_find(objects, (Query){KIND_PV, .path = PATH_UNBOUND, .text = "true"});
    if (!candidates || value_count(candidates) > MOST_CANDIDATES)
        candidates = objects_find(
            objects, (Query){KIND_PV, .path = PATH_HELD, .text = "true", .essential = true});
    const Value *held = NULL, *possible = NULL;
    size_t possible_count = 0;
    for (size_t i = 0; i < value_count(candidates); i++) {
        const Value *pv = value_at(candidates, i);
        const char *phase = text_or(value_path_text(pv, "status.phase"), "Pending");
        if (!text_equal(phase, "Available") && !text_equal(phase, "Pending"))
            continue;
        ClaimMatch match = claim_match(claim, pv);
        if (match == MATCH_RESERVED)
            return pv;
        if (match == MATCH_NONE)
            continue;
        possible = possible_count++ == 0 ? pv : NULL;
        if (!held && is_held(pv))
            held = pv;
    }
    if (held || !possible)
        return held;
    return can_be_provisioned_late(objects, claim) ? NULL : possible;
}

static bool find_pv(const ObjectSource *objects, Claim *claim, Error *error) {
    const char *name = value_path_text(claim->object, "spec.volumeName");
    if (text_empty(name)) {
        claim->pv = awaited_pv(objects, claim->object);
        return true;
    }
    claim->bound = object_annotation(claim->object, "pv.kubernetes.io/bind-completed") ||
                   text_equal(value_path_text(claim->object, "status.phase"), "Bound");
    return case_fetch(objects, KIND_PV, NULL, name, &claim->pv, error) ||
           FAIL(error, "cannot read PV %s: %s", name, error->message);
}

bool pod_volumes_add_claim(PodVolumes *volumes, const ObjectSource *objects, Arena *arena,
                           const char *name_space, const char *name, Error *error) {
    Claim claim = {.name = name};
    if (!case_fetch(objects, KIND_CLAIM, name_space, name, &claim.object, error))
        return FAIL(error, "cannot read claim %s/%s: %s", name_space, name, error->message);
    if (claim.object && !find_pv(objects, &claim, error))
        return false;
    volumes->claims = arena_grow(arena, volumes->claims, volumes->count, sizeof claim);
    volumes->claims[volumes->count++] = claim;

    for (size_t i = 0; i < volumes->volumes.count; i++)
        if (text_equal(volumes->volumes.items[i].pv.name, object_name(claim.pv)))
            return true;
    if (claim.pv)
        volumes_append(&volumes->volumes, arena, claim.pv);
    return true;
}

static const char *inline_source(const Value *volume) {
    for (size_t i = 0; i < COUNT_OF(inline_sources); i++)
        if (value_type(value_get(volume, inline_sources[i])) == VALUE_OBJECT)
            return inline_sources[i];
    return NULL;
}

const Value *inline_volume_as_pv(Arena *arena, const Value *volume) {
    const char *source = inline_source(volume);
    if (!source)
        return NULL;
    const char *name = text_or(value_get_text(volume, "name"), "");
    const Value *pv =
        value_with(arena, NULL, "metadata.name",
                   value_new_string(arena, arena_printf(arena, INLINE_PREFIX "%s", name)));
    return value_with(arena, pv, arena_printf(arena, "spec.%s", source), value_get(volume, source));
}

static void add_inline(Volumes *volumes, Arena *arena, const Value *pod, const Value *volume) {
    volumes_append(volumes, arena, inline_volume_as_pv(arena, volume));
    Volume *added = &volumes->items[volumes->count - 1];
    added->inline_name = text_or(value_get_text(volume, "name"), "");
    /* No cloud is asked: an inline CSI volume has no disk, and the scheduler ignores a disk's. */
    added->pv.exempt = pv_is_csi(&added->pv) || text_empty(value_path_text(pod, "spec.nodeName"));
}

static bool has_claim(const Value *volume) {
    return value_get(volume, "ephemeral") ||
           value_path_text(volume, "persistentVolumeClaim.claimName");
}

bool pod_volumes_add_pod(PodVolumes *volumes, const ObjectSource *objects, Arena *arena,
                         const Value *pod, Error *error) {
    const Value *listed = value_path(pod, "spec.volumes");
    size_t count = 0;
    for (size_t i = 0; i < value_count(listed); i++)
        count += has_claim(value_at(listed, i)) || inline_source(value_at(listed, i));
    if (count > POD_MOST_CLAIMS)
        return FAIL(error, "the pod has %zu claims and inline volumes; the limit is %d", count,
                    POD_MOST_CLAIMS);

    for (size_t i = 0; i < value_count(listed); i++) {
        const char *name = pod_volume_claim(arena, pod, value_at(listed, i));
        if (!name)
            continue;
        if (!pod_volumes_add_claim(volumes, objects, arena, object_namespace(pod), name, error))
            return false;
        volumes->claims[volumes->count - 1].volume_name =
            value_get_text(value_at(listed, i), "name");
    }
    for (size_t i = 0; i < value_count(listed); i++)
        if (inline_source(value_at(listed, i)))
            add_inline(&volumes->volumes, arena, pod, value_at(listed, i));
    return true;
}

bool pod_has_volumes(const Value *pod) {
    const Value *listed = value_path(pod, "spec.volumes");
    for (size_t i = 0; i < value_count(listed); i++)
        if (has_claim(value_at(listed, i)) || inline_source(value_at(listed, i)))
            return true;
    return false;
}
