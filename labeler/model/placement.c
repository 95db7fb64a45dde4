#include "model/placement.h"

#include "base/text.h"

static bool has_segment(const Placement *placement, const char *key, const char *value) {
    for (size_t i = 0; i < placement->segments.count; i++)
        if (text_equal(placement->segments.items[i].key, key) &&
            text_equal(placement->segments.items[i].value, value))
            return true;
    return false;
}

static bool is_in_zone(const Vocabulary *vocabulary, const Placement *placement, const Node *node) {
    for (size_t i = 0; i < value_count(node->labels); i++) {
        const char *key = value_key_at(node->labels, i);
        const char *value = value_text(value_at(node->labels, i));
        if ((strings_contain(placement->zones, value) || has_segment(placement, key, value)) &&
            is_zone_key(vocabulary, key))
            return true;
    }
    return false;
}

static bool meets_segments(const Vocabulary *vocabulary, const Placement *placement,
                           const Node *node) {
    for (size_t i = 0; i < placement->segments.count; i++) {
        const Segment *segment = &placement->segments.items[i];
        const char *value = node_label(node, segment->key);
        if (!value && !driver_calls_it_a_zone(placement->driver, node_zone(node, vocabulary)))
            value = "";
        if (segment->required && !has_segment(placement, segment->key, value))
            return false;
    }
    return true;
}

bool placement_reaches(const Vocabulary *vocabulary, const Placement *placement, const Node *node) {
    if (!placement->verified)
        return true;
    if (!meets_segments(vocabulary, placement, node))
        return false;
    if (placement->region_key && node_label(node, placement->region_key))
        return text_equal(node_label(node, placement->region_key), placement->driver_region);
    if (placement->zones.count > 0 && !placement->unknown_zones)
        return is_in_zone(vocabulary, placement, node) &&
               (!placement->region_narrows || !node_region(node) ||
                text_equal(node_region(node), placement->region));
    if (!placement->region)
        return true;
    /* A node that has a zone but names no region may be in any. */
    return node_region(node) ? text_equal(node_region(node), placement->region)
                             : node_zone(node, vocabulary) != NULL;
}

/* With no word from the provider, the nodes of the zone tell its id. */
static void learn_zone_ids(Arena *arena, const Vocabulary *vocabulary, Placement *placement,
                           Nodes nodes) {
    const char *key = placement->driver->zone_id_key;
    if (!key || placement_segment_values(arena, placement, key).count > 0)
        return;
    for (size_t i = 0; i < nodes.count; i++) {
        const char *id = node_label(&nodes.items[i], key);
        if (id && !has_segment(placement, key, id) &&
            is_in_zone(vocabulary, placement, &nodes.items[i]))
            segments_append(&placement->segments, arena,
                            (Segment){.key = key, .value = arena_strdup(arena, id)});
    }
}

static void learn_standard_zones(Arena *arena, const Vocabulary *vocabulary, Placement *placement,
                                 Nodes nodes) {
    Strings names = {0};
    for (size_t i = 0; placement->site_defined && i < nodes.count; i++) {
        const Node *node = &nodes.items[i];
        const char *name = text_or(node_label(node, ZONE_KEY), node_label(node, BETA_ZONE_KEY));
        if (name && is_in_zone(vocabulary, placement, node))
            strings_insert(&names, arena, arena_strdup(arena, name));
    }
    if (!strings_overlap(names, placement->zones))
        placement->standard_zones = names;
}

/* A name that no node uses may be another name for the very place that they are in. */
static void drop_unknown_names(const Vocabulary *vocabulary, Placement *placement, Nodes nodes) {
    bool zone_has_node = false, region_has_node = false, zone_names_a_region = false;
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = &nodes.items[i];
        bool in_zone = placement->zones.count > 0 && is_in_zone(vocabulary, placement, node);
        zone_has_node |= in_zone;
        zone_names_a_region |= in_zone && node_region(node);
        bool in_region = placement->region && text_equal(node_region(node), placement->region);
        region_has_node |= in_region;
        placement->region_narrows |= placement->site_defined && in_zone && in_region;
    }
    placement->unknown_zones =
        placement->site_defined && placement->zones.count > 0 && !zone_has_node;
    if (!region_has_node && (placement->site_defined || zone_names_a_region))
        placement->region = NULL;
}

void placement_set_driver_region(Arena *arena, Placement *placement, const char *key,
                                 const char *region, Nodes nodes) {
    /* A site may use the standard key for something else, such as Hetzner's network zones. */
    bool renamed = false, seen = false;
    for (size_t i = 0; i < nodes.count; i++) {
        const char *own = node_label(&nodes.items[i], key),
                   *standard = node_region(&nodes.items[i]);
        renamed |= own && standard && !text_equal(own, standard);
        seen |= own && standard;
    }
    placement->region_unseen = !seen;
    placement->region = renamed ? NULL : region;
    placement->region_key = key;
    placement->driver_region = region;
    segments_append(&placement->segments, arena, (Segment){.key = key, .value = region});
}

const char *placement_region(const Placement *placement) {
    return text_or(placement->region, placement->driver_region);
}

/* The table's, or else a key that a provider declared and that this driver registers on nodes. */
static const char *find_region_key(const Vocabulary *vocabulary, const Pv *pv, Nodes nodes) {
    if (pv->driver->name || !pv_is_csi(pv) || !vocabulary)
        return pv->driver->region_key;
    for (size_t i = 0; i < vocabulary->region_keys.count; i++) {
        const char *key = vocabulary->region_keys.items[i];
        for (size_t j = 0; !is_standard_key(key) && j < nodes.count; j++)
            if (node_driver_has_key(&nodes.items[j], pv_driver_name(pv), key))
                return key;
    }
    return NULL;
}

static void learn_driver_region(Arena *arena, const Vocabulary *vocabulary, const Pv *pv,
                                const Answer *answer, Nodes nodes, Placement *placement) {
    if (answer->zones.count > 0 || !answer->region)
        return;
    const char *key = find_region_key(vocabulary, pv, nodes);
    bool is_drivers_name = answer->well_known_zones;
    for (size_t i = 0; key && i < nodes.count; i++)
        is_drivers_name |= text_equal(node_label(&nodes.items[i], key), answer->region);
    if (key && is_drivers_name)
        placement_set_driver_region(arena, placement, key, answer->region, nodes);
}

Placement placement_of_answer(Arena *arena, const Vocabulary *vocabulary, const Pv *pv,
                              const Answer *answer, Strings zones, const Nodes *nodes) {
    Placement placement = {.driver = pv->driver,
                           .zones = zones,
                           .cloud_zones = answer->zones,
                           .region = answer->region,
                           .verified = true,
                           .site_defined = !answer->well_known_zones};
    for (size_t i = 0; i < answer->segments.count; i++)
        segments_append(&placement.segments, arena, answer->segments.items[i]);
    if (nodes) {
        drop_unknown_names(vocabulary, &placement, *nodes);
        learn_standard_zones(arena, vocabulary, &placement, *nodes);
        learn_zone_ids(arena, vocabulary, &placement, *nodes);
    }
    learn_driver_region(arena, vocabulary, pv, answer, nodes ? *nodes : (Nodes){0}, &placement);
    return placement;
}

Strings placement_segment_values(Arena *arena, const Placement *placement, const char *key) {
    Strings values = {0};
    for (size_t i = 0; i < placement->segments.count; i++)
        if (text_equal(placement->segments.items[i].key, key))
            strings_insert(&values, arena, placement->segments.items[i].value);
    return values;
}

const Segment *placement_unzoned_segment(const Placement *placement) {
    for (size_t i = 0; placement->zones.count == 0 && i < placement->segments.count; i++)
        if (placement->segments.items[i].required && !*placement->segments.items[i].value)
            return &placement->segments.items[i];
    return NULL;
}

const char *placement_describe(Arena *arena, Strings zones, const char *region) {
    if (zones.count == 0)
        return arena_printf(arena, "region %s", text_or(region, "(none)"));
    return arena_printf(arena, "zone%s %s", zones.count > 1 ? "s" : "",
                        strings_join(arena, zones, ", "));
}
