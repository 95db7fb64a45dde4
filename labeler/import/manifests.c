#include "import/manifests.h"

#include "base/text.h"
#include "model/objects.h"
#include "model/quantity.h"

static const Value *new_object(Arena *arena, const char *kind, const char *name) {
    const Value *object = object_with_text(arena, NULL, "apiVersion", "v1");
    return object_with_text(arena, object_with_text(arena, object, "kind", kind), "metadata.name",
                            name);
}

const Value *manifest_of_namespace(Arena *arena, const char *name) {
    return new_object(arena, "Namespace", name);
}

/* What a PV and its claim must agree on. A claim that exists has the last word. The class is always
 * spelt out, since a claim without one is given the default class. */
static const Value *shared_spec(const Import *import, const Value *stored_claim) {
    Arena *arena = import->arena;
    const char *one_node = "ReadWriteOnce";
    const Value *modes = value_path(stored_claim, "spec.accessModes");
    const Value *spec = value_with(arena, NULL, "accessModes",
                                   modes ? value_copy(arena, modes)
                                         : value_new_strings(arena, (Strings){&one_node, 1}));
    spec = object_with_text(arena, spec, "storageClassName",
                            text_or(value_path_text(stored_claim, "spec.storageClassName"),
                                    text_or(import->options.storage_class, "")));
    spec = object_with_text(arena, spec, "volumeAttributesClassName",
                            value_path_text(stored_claim, "spec.volumeAttributesClassName"));
    return object_with_text(arena, spec, "volumeMode",
                            text_or(value_path_text(stored_claim, "spec.volumeMode"),
                                    import->options.block ? "Block" : "Filesystem"));
}

static const Value *csi_source(Arena *arena, const DiskFacts *facts, const char *fs_type) {
    const Value *source = object_with_text(arena, NULL, "driver", facts->driver);
    source = object_with_text(arena, source, "volumeHandle", facts->handle);
    source = object_with_text(arena, source, "fsType", fs_type);
    const Driver *driver = driver_of_disk(arena, facts);
    if (!driver->static_attribute)
        return source;
    Value *attributes = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, attributes, driver->static_attribute, driver->static_attribute_value);
    return value_with(arena, source, "volumeAttributes", attributes);
}

static const Value *unpinned_pv(const Import *import, const ImportDisk *disk) {
    Arena *arena = import->arena;
    const DiskFacts *facts = disk->answer->facts;
    const Value *spec = shared_spec(import, disk->stored_claim);
    bool block = text_equal(value_get_text(spec, "volumeMode"), "Block");
    spec = object_with_text(arena, spec, "capacity.storage",
                            quantity_of_bytes(arena, facts->size_bytes));
    spec = object_with_text(arena, spec, "persistentVolumeReclaimPolicy", "Retain");
    spec = object_with_text(arena, spec, "claimRef.namespace", disk->claim.name_space);
    spec = object_with_text(arena, spec, "claimRef.name", disk->claim.name);
    /* A Lost claim takes only a PV that names its uid. */
    spec = object_with_text(arena, spec, "claimRef.uid",
                            value_path_text(disk->stored_claim, "metadata.uid"));
    spec = value_with(arena, spec, "csi",
                      csi_source(arena, facts, block ? NULL : import->options.fs_type));
    return value_with(arena, new_object(arena, "PersistentVolume", disk->pv_name), "spec", spec);
}

/* No provisioner serves a claim that has a volumeName, even while that PV is missing. */
static const Value *bound_claim(const Import *import, const ImportDisk *disk) {
    Arena *arena = import->arena;
    const Value *spec =
        object_with_text(arena, shared_spec(import, NULL), "volumeName", disk->pv_name);
    spec = object_with_text(arena, spec, "resources.requests.storage",
                            value_path_text(disk->pv, "spec.capacity.storage"));
    const Value *claim = new_object(arena, "PersistentVolumeClaim", disk->claim.name);
    claim = object_with_text(arena, claim, "metadata.namespace", disk->claim.name_space);
    return value_with(arena, claim, "spec", spec);
}

static Plan plan_pin(const Import *import, const Volume *volume) {
    static const Nodes no_nodes = {0};
    Policy policy = *import->site->policy;
    policy.on_failure = ON_FAILURE_ALLOW;
    PlanInput input = site_plan_input(import->site, volume);
    input.stored = false;
    /* Few sites have nodes in a zone of this name, so it is written only if one is seen. */
    if (!input.nodes && strings_contain(volume_disk_zones(import->arena, import->site, volume),
                                        volume->pv.driver->default_storage_zone))
        input.nodes = &no_nodes;
    return plan_pv(import->arena, &input, &policy);
}

void manifests_build(const Import *import, ImportDisk *disk) {
    Arena *arena = import->arena;
    Volume volume = {.pv = pv_read(arena, unpinned_pv(import, disk)), .answer = disk->answer};
    Plan plan = plan_pin(import, &volume);
    for (size_t i = 0; i < plan.warnings.count; i++)
        strings_append(&disk->warnings, arena, plan.warnings.items[i]);
    disk->problem = plan.problem;
    disk->pv = plan.object;
    if (import->options.claims && !disk->stored_claim)
        disk->new_claim = bound_claim(import, disk);
}
