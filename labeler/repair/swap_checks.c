#include "repair/swap_checks.h"

#include "base/text.h"
#include "model/bind.h"
#include "model/objects.h"
#include "model/quantity.h"
#include "repair/swap_marks.h"
#include "rules/hold.h"

const char *swap_check_pv(Arena *arena, const Pv *pv) {
    Role role = pv_role(pv);
    if (role == ROLE_FENCED || role == ROLE_SWAPPING)
        return arena_printf(
            arena, "it is in another repair or move; see `pv-labeler explain pv/%s`", pv->name);
    if (role != ROLE_NONE)
        return arena_printf(arena, "it is a %s PV, which a move left", role_label(role));
    if (hold_has_marks(pv))
        return "it is held until its zone is known; see `pv-labeler explain`";
    if (pv_is_released(pv))
        return "its claim is gone; `pv-labeler audit` says how to use it again";
    if (object_is_terminating(pv->object) && !text_equal(pv->phase, "Bound"))
        return "it is being deleted";
    return NULL;
}

bool swap_claim_lives(const Value *pv, const Value *claim) {
    return claim && !object_is_terminating(claim) &&
           text_equal(value_path_text(claim, "metadata.uid"),
                      value_path_text(pv, "spec.claimRef.uid")) &&
           text_equal(value_path_text(claim, "spec.volumeName"), object_name(pv));
}

/* The binder would copy the PV's capacity into the claim, and so hide the rest of the work. */
static bool is_being_changed(const Value *claim) {
    const char *has = value_path_text(claim, "status.capacity.storage");
    return (has && quantity_read(value_path_text(claim, "spec.resources.requests.storage")) >
                       quantity_read(has)) ||
           object_condition(claim, "Resizing", "True") ||
           object_condition(claim, "FileSystemResizePending", "True") ||
           value_count(value_path(claim, "status.allocatedResourceStatuses")) > 0 ||
           value_path(claim, "status.modifyVolumeStatus");
}

static bool has_owner(const Value *claim, const char *kind) {
    const Value *owners = value_path(claim, "metadata.ownerReferences");
    for (size_t i = 0; i < value_count(owners); i++)
        if (text_equal(value_get_text(value_at(owners, i), "kind"), kind))
            return true;
    return false;
}

static bool belongs_to_a_pod(const Value *claim) {
    return has_owner(claim, "Pod");
}

const char *swap_check_claim(Arena *arena, const Value *pv, const Value *claim, bool stops_pods) {
    Pv read = pv_read(arena, pv);
    const char *state = NULL;
    if (claim && object_is_terminating(claim))
        state = "is being deleted";
    else if (claim && text_empty(value_path_text(claim, "spec.volumeName")))
        state = "is not Bound yet";
    else if (!swap_claim_lives(pv, claim))
        state = "is gone";
    else if (is_being_changed(claim))
        state = "is being resized or modified; wait for that to end";
    else if (has_owner(claim, "PersistentVolume"))
        state = "has a PV for its owner, and would be deleted with it";
    else if (stops_pods && belongs_to_a_pod(claim))
        state = "is ephemeral: it belongs to a pod, and would be deleted with it";
    return state ? arena_printf(arena, "claim %s %s", pv_claim_name(arena, &read), state) : NULL;
}

const char *swap_check_eviction(Arena *arena, const Value *pod, const Value *claims) {
    Strings names = pod_claims(arena, pod);
    for (size_t i = 0; i < value_count(claims); i++) {
        const Value *claim = value_at(claims, i);
        if (strings_contain(names, object_name(claim)) &&
            (object_is_terminating(claim) || belongs_to_a_pod(claim)))
            return arena_printf(arena, "evicting pod %s would delete its claim %s, which is %s",
                                object_name(pod), object_name(claim),
                                object_is_terminating(claim) ? "being deleted" : "ephemeral");
    }
    return NULL;
}

/* A binding is not recorded in managedFields. */
bool pod_names_its_node(const Value *pod) {
    const Value *managers = value_path(pod, "metadata.managedFields");
    for (size_t i = 0; i < value_count(managers); i++)
        if (value_path(value_at(managers, i), "fieldsV1.f:spec.f:nodeName"))
            return true;
    return false;
}

const char *swap_check_quotas(Arena *arena, const Value *quotas, QuotaNeeds needs) {
    const struct {
        const char *resource;
        double amount;
    } wants[] = {
        {"persistentvolumeclaims", needs.claims},
        {"count/persistentvolumeclaims", needs.claims},
        {"requests.storage", needs.bytes},
        {"count/volumesnapshots.snapshot.storage.k8s.io", needs.snapshots},
    };
    for (size_t i = 0; i < value_count(quotas); i++) {
        const Value *quota = value_at(quotas, i);
        for (size_t j = 0; !value_path(quota, "spec.scopeSelector") && j < COUNT_OF(wants); j++) {
            const char *resource = wants[j].resource;
            const char *hard = value_get_text(value_path(quota, "spec.hard"), resource);
            const char *used = value_get_text(value_path(quota, "status.used"), resource);
            if (!hard || wants[j].amount <= 0 ||
                quantity_read(used) + wants[j].amount <= quantity_read(hard))
                continue;
            return arena_printf(
                arena,
                "the quota %s has no room for the copy: %s of its %s %s are used, and the move "
                "needs %s more for a while",
                object_name(quota), text_or(used, "0"), hard, resource,
                text_ends_with(resource, "storage")
                    ? quantity_describe(arena, "memory", wants[j].amount)
                    : arena_printf(arena, "%.0f", wants[j].amount));
        }
    }
    return NULL;
}

const char *swap_check_restoring(Arena *arena, const Pv *pv, const Value *class, const char *zone) {
    static const char *const placing[] = {"availability", "zone", "zones"};
    const char *driver = pv_driver_name(pv);
    Restoring restoring = driver_restoring(driver);
    if (restoring == RESTORING_NO_SNAPSHOTS || restoring == RESTORING_SAME_ZONE)
        return arena_printf(
            arena, "the driver %s %s; copy the files to a new claim instead", driver,
            restoring == RESTORING_SAME_ZONE ? "restores a snapshot only in its own zone"
                                             : "takes no snapshots");
    if (!text_equal(value_get_text(class, "provisioner"), driver))
        return arena_printf(arena,
                            "the copy needs a StorageClass of the driver %s, and %s; name one "
                            "with --storage-class",
                            driver,
                            class ? arena_printf(arena, "%s is not one", object_name(class))
                                  : "the PV has none that exists");
    for (size_t i = 0; i < COUNT_OF(placing); i++) {
        const char *place = value_get_text(value_get(class, "parameters"), placing[i]);
        if (place && !text_equal(place, zone))
            return arena_printf(arena,
                                "the StorageClass %s puts disks in %s by its parameter %s; name "
                                "another with --storage-class",
                                object_name(class), place, placing[i]);
    }
    return NULL;
}

static const char *snapshot_class_flaw(const Pv *pv, const Value *class) {
    if (!text_equal(value_get_text(class, "driver"), pv_driver_name(pv)))
        return "is another driver's";
    if (!text_equal(value_get_text(class, "deletionPolicy"), "Delete"))
        return "has the deletionPolicy Retain, and would leave the snapshot in the cloud";
    if (driver_restoring(pv_driver_name(pv)) == RESTORING_BY_BACKUP &&
        !text_equal(value_path_text(class, "parameters.type"), "backup"))
        return "lacks the parameter `type: backup`, without which a snapshot stays in its zone";
    return NULL;
}

const char *swap_choose_snapshot_class(Arena *arena, const Pv *pv, const Value *classes,
                                       const char *wanted, const char **ret_name) {
    Strings fit = {0}, defaults = {0};
    const char *flaw = NULL;
    for (size_t i = 0; i < value_count(classes); i++) {
        const Value *class = value_at(classes, i);
        const char *name = object_name(class);
        if (wanted ? !text_equal(name, wanted)
                   : !text_equal(value_get_text(class, "driver"), pv_driver_name(pv)))
            continue;
        if (snapshot_class_flaw(pv, class)) {
            flaw = arena_printf(arena, "the VolumeSnapshotClass %s %s", name,
                                snapshot_class_flaw(pv, class));
            continue;
        }
        strings_append(&fit, arena, name);
        if (text_equal(object_annotation(class, "snapshot.storage.kubernetes.io/is-default-class"),
                       "true"))
            strings_append(&defaults, arena, name);
    }
    if (fit.count == 1 || defaults.count == 1) {
        *ret_name = defaults.count == 1 ? defaults.items[0] : fit.items[0];
        return NULL;
    }
    if (fit.count > 1)
        return arena_printf(arena, "several VolumeSnapshotClasses would do (%s); name one with %s",
                            strings_join(arena, fit, ", "), "--snapshot-class");
    if (flaw)
        return flaw;
    return wanted ? arena_printf(arena, "there is no VolumeSnapshotClass %s", wanted)
                  : arena_printf(arena,
                                 "the driver %s has no VolumeSnapshotClass; create one with the "
                                 "deletionPolicy Delete",
                                 pv_driver_name(pv));
}
