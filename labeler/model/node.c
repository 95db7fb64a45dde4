#include "model/node.h"

#include "base/map.h"
#include "base/text.h"
#include "model/affinity.h"

static const Value *migrated_annotation(const Value *csi_node) {
    return value_get(value_path(csi_node, "metadata.annotations"), MIGRATED_ANNOTATION);
}

static Strings csi_node_migrated_plugins(Arena *arena, const Value *csi_node) {
    const char *listed = value_text(migrated_annotation(csi_node));
    return text_empty(listed) ? (Strings){0} : strings_split(arena, listed, ",");
}

/* A CSINode that was only inferred from the kubelet's version has no spec. */
static const Value *read_drivers(Arena *arena, const Value *csi_node) {
    if (!value_get(csi_node, "spec"))
        return NULL;
    const Value *listed = value_path(csi_node, "spec.drivers");
    Value *drivers = value_new(arena, VALUE_OBJECT);
    for (size_t i = 0; i < value_count(listed); i++) {
        const Value *driver = value_at(listed, i);
        value_set(arena, drivers, text_or(value_get_text(driver, "name"), ""),
                  value_edit(arena, value_get(driver, "topologyKeys"), VALUE_ARRAY));
    }
    return drivers;
}

const Value *node_essentials(Arena *arena, const Value *object) {
    static const char *const paths[] = {"metadata.name", "metadata.labels", "spec.unschedulable"};
    const Value *kept = NULL;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        kept = value_with(arena, kept, paths[i], value_path(object, paths[i]));
    return kept;
}

const Value *csi_node_essentials(Arena *arena, const Value *csi_node) {
    Value *annotations = value_new(arena, VALUE_OBJECT), *listed = value_new(arena, VALUE_ARRAY);
    if (migrated_annotation(csi_node))
        value_set(arena, annotations, MIGRATED_ANNOTATION, migrated_annotation(csi_node));
    const Value *drivers = read_drivers(arena, csi_node);
    for (size_t i = 0; i < value_count(drivers); i++) {
        Value *driver = value_with(arena, NULL, "topologyKeys", value_at(drivers, i));
        value_set_text(arena, driver, "name", value_key_at(drivers, i));
        value_append(arena, listed, driver);
    }
    const Value *kept = value_with(arena, NULL, "metadata.annotations", annotations);
    return drivers ? value_with(arena, kept, "spec.drivers", listed) : kept;
}

Node node_read(Arena *arena, const Value *object, const Value *csi_node) {
    return (Node){
        .name = text_or(value_path_text(object, "metadata.name"), ""),
        .labels = value_path(object, "metadata.labels"),
        .schedulable = !value_is_true(value_path(object, "spec.unschedulable")),
        .migrated_plugins = csi_node_migrated_plugins(arena, csi_node),
        .drivers = read_drivers(arena, csi_node),
    };
}

static Nodes list_borrowed(void *nodes, Arena *arena) {
    (void)arena;
    return *(const Nodes *)nodes;
}

NodeSource nodes_source(const Nodes *nodes) {
    return (NodeSource){list_borrowed, (void *)nodes};
}

void nodes_append(Nodes *nodes, Arena *arena, Node node) {
    nodes->items = arena_grow(arena, nodes->items, nodes->count, sizeof node);
    nodes->items[nodes->count++] = node;
}

const char *node_label(const Node *node, const char *key) {
    return value_get_text(node->labels, key);
}

bool node_meets(const Node *node, const Value *expression) {
    return expression_allows(expression, node_label(node, expression_key(expression)));
}

bool node_driver_has_key(const Node *node, const char *driver, const char *key) {
    const Value *keys = driver ? value_get(node->drivers, driver) : NULL;
    for (size_t i = 0; i < value_count(keys); i++)
        if (text_equal(value_text(value_at(keys, i)), key))
            return true;
    return false;
}

bool node_has_label_of(const Node *node, const Driver *driver) {
    for (size_t i = 0; i < value_count(node->labels); i++)
        if (driver_owns_key(driver, value_key_at(node->labels, i)))
            return true;
    return false;
}

bool node_has_standard_label(const Node *node) {
    for (size_t i = 0; i < STANDARD_KEY_COUNT; i++)
        if (node_label(node, standard_keys[i]))
            return true;
    return false;
}

const char *node_region(const Node *node) {
    return text_or(node_label(node, REGION_KEY), node_label(node, BETA_REGION_KEY));
}

const char *node_zone(const Node *node, const Vocabulary *vocabulary) {
    const char *zone = node_label(node, ZONE_KEY);
    if (text_empty(zone))
        zone = node_label(node, BETA_ZONE_KEY);
    for (size_t i = 0; text_empty(zone) && i < value_count(node->labels); i++)
        if (is_zone_key(vocabulary, value_key_at(node->labels, i)) &&
            !is_zone_id_key(value_key_at(node->labels, i)))
            zone = value_text(value_at(node->labels, i));
    return text_empty(zone) ? NULL : zone;
}

bool nodes_contain(Nodes nodes, const char *name) {
    for (size_t i = 0; i < nodes.count; i++)
        if (text_equal(nodes.items[i].name, name))
            return true;
    return false;
}

bool nodes_have_driver(Nodes nodes, const char *driver) {
    for (size_t i = 0; driver && i < nodes.count; i++)
        if (value_get(nodes.items[i].drivers, driver))
            return true;
    return false;
}

Strings nodes_label_values(Arena *arena, Nodes nodes, const char *key) {
    Strings values = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        const char *value = node_label(&nodes.items[i], key);
        if (value)
            strings_insert(&values, arena, value);
    }
    return values;
}

Strings nodes_zones(Arena *arena, Nodes nodes, const Vocabulary *vocabulary) {
    Strings zones = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        const char *zone = node_zone(&nodes.items[i], vocabulary);
        if (zone)
            strings_insert(&zones, arena, zone);
    }
    return zones;
}

const char *node_signature(Arena *arena, const Node *node, const Vocabulary *vocabulary) {
    Strings facts = {0};
    for (size_t i = 0; i < value_count(node->labels); i++) {
        const char *key = value_key_at(node->labels, i);
        const char *text = text_or(value_text(value_at(node->labels, i)), "");
        if (is_topology_key(vocabulary, key) || is_some_drivers_region_key(key))
            strings_insert(&facts, arena, arena_printf(arena, "%s=%s", key, text));
    }
    for (size_t i = 0; i < node->migrated_plugins.count; i++)
        strings_insert(&facts, arena, node->migrated_plugins.items[i]);
    for (size_t i = 0; i < value_count(node->drivers); i++) {
        Strings keys = value_strings(arena, value_at(node->drivers, i));
        strings_insert(&facts, arena,
                       arena_printf(arena, "%s(%s)", value_key_at(node->drivers, i),
                                    strings_join(arena, keys, " ")));
    }
    strings_append(&facts, arena, node->drivers ? "registered" : "unregistered");
    strings_append(&facts, arena, node->schedulable ? "schedulable" : "cordoned");
    return strings_join(arena, facts, ",");
}

Nodes nodes_distinct(Arena *arena, Nodes nodes, const Vocabulary *vocabulary) {
    SCRATCH(signatures);
    Map seen = {0};
    Nodes distinct = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        SCRATCH(scratch);
        const char *signature = node_signature(scratch, &nodes.items[i], vocabulary);
        if (map_get(&seen, signature))
            continue;
        map_put(&seen, arena_strdup(signatures, signature), &nodes.items[i]);
        nodes_append(&distinct, arena, nodes.items[i]);
    }
    map_done(&seen, NULL);
    return distinct;
}

Strings nodes_regions(Arena *arena, Nodes nodes) {
    Strings regions = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        const char *region = node_region(&nodes.items[i]);
        if (!text_empty(region))
            strings_insert(&regions, arena, region);
    }
    return regions;
}

const char *nodes_common_region(Nodes nodes) {
    SCRATCH(arena);
    Strings regions = nodes_regions(arena, nodes);
    return regions.count == 1 ? regions.items[0] : NULL;
}
