#include "repair/to_csi.h"

#include "base/text.h"
#include "model/affinity.h"
#include "model/attachment.h"
#include "model/migration.h"

bool to_csi_needs_migrations(const Pv *pv) {
    return !pv_is_csi(pv) && pv->driver->id_form == ID_UUID_OR_PATH;
}

static const char *handle_of(Arena *arena, const Pv *pv, const Value *migrations) {
    const char *id = attachment_handle(arena, pv);
    if (!to_csi_needs_migrations(pv))
        return id;
    for (size_t i = 0; i < value_count(migrations); i++)
        if (text_equal(value_path_text(value_at(migrations, i), "spec.volumepath"), id))
            return value_path_text(value_at(migrations, i), "spec.volumeid");
    return NULL;
}

static const Value *attributes_of(Arena *arena, const Value *source) {
    static const char *const names[][2] = {{"partition", "partition"},
                                           {"kind", "kind"},
                                           {"cachingMode", "cachingmode"},
                                           {"storagePolicyName", "storagepolicyname"}};
    Value *attributes = value_new(arena, VALUE_OBJECT);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!text_empty(value_get_text(source, names[i][0])))
            value_set_text(arena, attributes, names[i][1], value_get_text(source, names[i][0]));
    return attributes;
}

static const Value *csi_source(Arena *arena, const Pv *pv, const char *handle) {
    Value *source = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, source, "driver", pv->driver->name);
    value_set_text(arena, source, "volumeHandle", handle);
    if (!text_empty(value_get_text(pv->source, "fsType")))
        value_set(arena, source, "fsType", value_get(pv->source, "fsType"));
    if (value_is_true(value_get(pv->source, "readOnly")))
        value_set(arena, source, "readOnly", value_new_bool(arena, true));
    const Value *attributes = attributes_of(arena, pv->source);
    if (value_count(attributes) > 0)
        value_set(arena, source, "volumeAttributes", attributes);
    return source;
}

/* Without its own name there, the driver would not delete the disk in the end. */
static const Value *annotations_of(Arena *arena, const Pv *pv) {
    Value *annotations = value_edit(arena, pv->annotations, VALUE_OBJECT);
    value_remove(annotations, "pv.kubernetes.io/migrated-to");
    value_remove(annotations, ADDED_ANNOTATION);
    if (value_get(annotations, PROVISIONED_BY_ANNOTATION))
        value_set_text(arena, annotations, PROVISIONED_BY_ANNOTATION, pv->driver->name);
    return annotations;
}

static const char *obstacle(Arena *arena, const Pv *pv) {
    if (!pv->driver->in_tree_kind)
        return arena_printf(arena, "a volume of the kind %s has no CSI form", pv->kind);
    const char *kind = value_get_text(pv->source, "kind");
    if (kind && strcasecmp(kind, "Managed") != 0)
        return "its driver serves only managed disks";
    if (migration_untranslatable_label(arena, pv))
        return "CSI migration cannot read its zone label as one region's zones";
    if (text_equal(migration_address(pv), ""))
        return "it has no zone label, which becomes part of the disk's id; give it one first";
    /* Migration hides from the driver a mode that it would refuse. */
    Strings modes = value_strings(arena, value_path(pv->object, "spec.accessModes"));
    if (pv->driver->label_is_address &&
        (modes.count > 1 || strings_contain(modes, "ReadWriteMany")))
        return "its driver would not take its access modes without CSI migration";
    return NULL;
}

const Value *to_csi(Arena *arena, const Site *site, const Volume *volume, const Value *migrations,
                    Error *error) {
    const Pv *pv = &volume->pv;
    const char *refusal = obstacle(arena, pv), *handle = handle_of(arena, pv, migrations);
    if (!refusal && !nodes_have_driver(site->distinct, pv->driver->name))
        refusal = arena_printf(arena, "the driver %s runs on no node", pv->driver->name);
    if (!refusal && text_empty(handle))
        refusal = "no CnsVSphereVolumeMigration has its path, so the driver has no id for the "
                  "disk yet; it registers one when a pod first uses the PV";
    if (refusal) {
        error_format(error, "%s", refusal);
        return NULL;
    }
    Value *spec = value_edit(arena, value_get(pv->object, "spec"), VALUE_OBJECT);
    value_remove(spec, pv->kind);
    value_set(arena, spec, "csi", csi_source(arena, pv, handle));
    /* The keys that a kubelet alone puts in are not the driver's. */
    const Value *terms = pv_is_translated_at_mount(pv) ? pv->terms : migration_terms(arena, pv);
    if (value_count(terms) > 0)
        value_set(arena, spec, "nodeAffinity", affinity_with_terms(arena, pv->affinity, terms));
    Pv after = pv_read(arena, value_with(arena, value_with(arena, pv->object, "spec", spec),
                                         "metadata.annotations", annotations_of(arena, pv)));
    Gate gate = site_gate(arena, site, volume);
    gate.in_use = false; /* the handle has the very address that the label gave */
    refusal = gate_check(&gate, &after).refusal;
    if (refusal)
        error_format(error, "%s", refusal);
    return refusal ? NULL : after.object;
}
