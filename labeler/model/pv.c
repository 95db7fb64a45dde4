#include "model/pv.h"

#include "base/text.h"

#define PLACEHOLDER_ID "placeholder-for-provisioning"

enum { MOST_TERMS = 256, MOST_EXPRESSIONS = 256, MOST_VALUES = 10000, LONGEST_ID = 4096 };

/* Every volume source of a PV, with the field that may hold the provisioners' placeholder. */
static const struct {
    const char *field, *id;
} sources[] = {
    {"csi", "volumeHandle"},
    {"awsElasticBlockStore", "volumeID"},
    {"gcePersistentDisk", "pdName"},
    {"azureDisk", "diskName"},
    {"cinder", "volumeID"},
    {"vsphereVolume", "volumePath"},
    {"azureFile", NULL},
    {"cephfs", NULL},
    {"fc", NULL},
    {"flexVolume", NULL},
    {"flocker", NULL},
    {"glusterfs", NULL},
    {"hostPath", NULL},
    {"iscsi", NULL},
    {"local", NULL},
    {"nfs", NULL},
    {"photonPersistentDisk", NULL},
    {"portworxVolume", NULL},
    {"quobyte", NULL},
    {"rbd", NULL},
    {"scaleIO", NULL},
    {"storageos", NULL},
};

static const Value *of_type(const Value *value, ValueType type) {
    return value_type(value) == type ? value : NULL;
}

static void read_source(Arena *arena, const Value *spec, Pv *pv) {
    pv->kind = "";
    for (size_t i = 0; i < COUNT_OF(sources) && !pv->source; i++) {
        pv->source = of_type(value_get(spec, sources[i].field), VALUE_OBJECT);
        if (!pv->source)
            continue;
        pv->kind = sources[i].field;
        if (sources[i].id && text_equal(value_get_text(pv->source, sources[i].id), PLACEHOLDER_ID))
            pv->placeholder = true;
    }
    if (text_equal(pv->kind, "csi"))
        pv->kind = arena_printf(arena, "csi:%s", text_or(value_get_text(pv->source, "driver"), ""));
}

static bool opts_out(const Value *map) {
    return strcasecmp(text_or(value_get_text(map, IGNORE_KEY), ""), "true") == 0;
}

Pv pv_read(Arena *arena, const Value *object) {
    const Value *metadata = value_get(object, "metadata"), *spec = value_get(object, "spec");
    Pv pv = {
        .object = object,
        .name = value_get_text(metadata, "name"),
        .phase = text_or(value_path_text(object, "status.phase"), ""),
        .labels = of_type(value_get(metadata, "labels"), VALUE_OBJECT),
        .annotations = of_type(value_get(metadata, "annotations"), VALUE_OBJECT),
        .claim_ref = of_type(value_get(spec, "claimRef"), VALUE_OBJECT),
        .affinity = of_type(value_get(spec, "nodeAffinity"), VALUE_OBJECT),
    };
    if (text_empty(pv.name))
        pv.name = text_or(value_get_text(metadata, "generateName"), "(unnamed)");
    pv.terms = of_type(value_path(pv.affinity, "required.nodeSelectorTerms"), VALUE_ARRAY);
    pv.dynamic = value_get(pv.annotations, PROVISIONED_BY_ANNOTATION) &&
                 !value_get(pv.labels, RESTORE_LABEL);
    pv.held = text_equal(pv_label(&pv, HELD_LABEL), "true");
    read_source(arena, spec, &pv);
    pv.exempt = pv_is_ignored(&pv) || value_get_text(metadata, "deletionTimestamp");
    pv.driver = driver_of(pv.kind);
    return pv;
}

const char *pv_label(const Pv *pv, const char *key) {
    return value_get_text(pv->labels, key);
}

bool pv_is_ignored(const Pv *pv) {
    return pv->placeholder || opts_out(pv->labels) || opts_out(pv->annotations);
}

bool pv_deletes_its_disk(const Pv *pv) {
    return text_equal(value_path_text(pv->object, "spec.persistentVolumeReclaimPolicy"), "Delete");
}

bool pv_is_retained(const Pv *pv) {
    const char *policy = value_path_text(pv->object, "spec.persistentVolumeReclaimPolicy");
    return text_equal(text_or(policy, "Retain"), "Retain");
}

bool pv_is_released(const Pv *pv) {
    return text_equal(pv->phase, "Released") || text_equal(pv->phase, "Failed");
}

const char *pv_claim_name(Arena *arena, const Pv *pv) {
    const char *name = value_get_text(pv->claim_ref, "name");
    return text_empty(name)
               ? NULL
               : arena_printf(arena, "%s/%s",
                              text_or(value_get_text(pv->claim_ref, "namespace"), "default"), name);
}

bool pv_is_csi(const Pv *pv) {
    return text_starts_with(pv->kind, "csi:");
}

bool pv_is_translated_at_mount(const Pv *pv) {
    return !pv_is_csi(pv) && pv->driver->translation == TRANSLATE_AT_MOUNT;
}

const char *pv_driver_name(const Pv *pv) {
    return pv_is_csi(pv) ? pv->kind + strlen("csi:") : pv->driver->name;
}

#define OWNED_LABELS "fieldsV1.f:metadata.f:labels"

static const Value *managers_of(const Pv *pv) {
    return value_path(pv->object, "metadata.managedFields");
}

Author pv_label_author(const Pv *pv, const char *key) {
    SCRATCH(arena);
    const char *field = arena_printf(arena, "f:%s", key);
    Author author = AUTHOR_UNKNOWN;
    for (size_t i = 0; i < value_count(managers_of(pv)); i++) {
        const Value *entry = value_at(managers_of(pv), i);
        if (!value_get(value_path(entry, OWNED_LABELS), field))
            continue;
        if (!text_equal(value_get_text(entry, "manager"), FIELD_MANAGER))
            return AUTHOR_OTHER;
        author = AUTHOR_LABELER;
    }
    return author;
}

const Value *pv_label_authors(Arena *arena, const Pv *pv) {
    if (!pv_is_translated_at_mount(pv))
        return NULL;
    Value *kept = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(managers_of(pv)); i++) {
        const Value *entry = value_at(managers_of(pv), i);
        const Value *labels = value_path(entry, OWNED_LABELS);
        if (labels)
            value_append(arena, kept,
                         value_with(arena, value_with(arena, NULL, OWNED_LABELS, labels), "manager",
                                    value_get(entry, "manager")));
    }
    return value_count(kept) > 0 ? kept : NULL;
}

/* Null passes for any type, as it does with the API server. */
static bool expect(const Value *value, ValueType type, const char *name, Error *error) {
    if (value_type(value) == VALUE_NULL || value_type(value) == type)
        return true;
    return FAIL(error, "%s must be %s", name, type == VALUE_ARRAY ? "a list" : "a mapping");
}

static bool expect_list(const Value *list, size_t limit, const char *name, Error *error) {
    if (!expect(list, VALUE_ARRAY, name, error))
        return false;
    return value_count(list) <= limit ||
           FAIL(error, "%s has %zu entries; the limit is %zu", name, value_count(list), limit);
}

/* Taken as it stands, a misspelt one would match no node and pass for a conflict. */
static bool validate_operator(const char *given, Error *error) {
    static const char *known[] = {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};
    return strings_contain((Strings){known, COUNT_OF(known)}, given) ||
           FAIL(error, "the operator \"%.40s\" must be In, NotIn, Exists, DoesNotExist, Gt or Lt",
                given);
}

static bool validate_term(const Value *term, size_t *value_total, Error *error) {
    const Value *expressions = value_get(term, "matchExpressions");
    if (!expect(term, VALUE_OBJECT, "each of nodeSelectorTerms", error) ||
        !expect_list(expressions, MOST_EXPRESSIONS, "matchExpressions", error))
        return false;
    for (size_t i = 0; i < value_count(expressions); i++) {
        const Value *expression = value_at(expressions, i);
        if (!value_get_text(expression, "key") || !value_get_text(expression, "operator"))
            return FAIL(error, "each of matchExpressions needs a key and an operator");
        if (!validate_operator(value_get_text(expression, "operator"), error) ||
            !expect(value_get(expression, "values"), VALUE_ARRAY, "an expression's values", error))
            return false;
        *value_total += value_count(value_get(expression, "values"));
    }
    return *value_total <= MOST_VALUES ||
           FAIL(error, "spec.nodeAffinity has more values than the limit of %d", MOST_VALUES);
}

static bool validate_source(const Value *spec, Error *error) {
    SCRATCH(arena);
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const Value *source = value_get(spec, sources[i].field);
        if (value_type(source) == VALUE_NULL)
            continue;
        if (!expect(source, VALUE_OBJECT, arena_printf(arena, "spec.%s", sources[i].field), error))
            return false;
        if (found)
            return FAIL(error, "spec has both %s and %s; keep one", found, sources[i].field);
        found = sources[i].field;
        const char *id = sources[i].id ? value_get_text(source, sources[i].id) : NULL;
        if (id && strlen(id) > LONGEST_ID)
            return FAIL(error, "spec.%s.%s is longer than the limit of %d bytes", found,
                        sources[i].id, LONGEST_ID);
    }
    return true;
}

bool pv_validate(const Value *object, Error *error) {
    static const char *const mappings[] = {
        "metadata", "metadata.labels",   "metadata.annotations",
        "spec",     "spec.nodeAffinity", "spec.nodeAffinity.required"};
    if (value_type(object) != VALUE_OBJECT)
        return FAIL(error, "a PersistentVolume must be a mapping");
    for (size_t i = 0; i < COUNT_OF(mappings); i++)
        if (!expect(value_path(object, mappings[i]), VALUE_OBJECT, mappings[i], error))
            return false;

    const Value *terms = value_path(object, "spec.nodeAffinity.required.nodeSelectorTerms");
    if (!expect_list(terms, MOST_TERMS, "nodeSelectorTerms", error))
        return false;
    size_t value_total = 0;
    for (size_t i = 0; i < value_count(terms); i++)
        if (!validate_term(value_at(terms, i), &value_total, error))
            return false;
    return validate_source(value_get(object, "spec"), error);
}
