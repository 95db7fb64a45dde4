#include "model/topology.h"

#include <ctype.h>

#include "base/text.h"
#include "model/drivers.h"
#include "model/names.h"

enum { LONGEST_LABEL_VALUE = 63 };

const char *const standard_keys[] = {ZONE_KEY, BETA_ZONE_KEY, REGION_KEY, BETA_REGION_KEY};

bool is_standard_key(const char *key) {
    return text_equal(key, ZONE_KEY) || text_equal(key, REGION_KEY) || ga_key_of(key);
}

/* A key that a driver names after the site's own category, such as k8s-zone. */
static bool is_category_key(const char *key, const char *word) {
    const Driver *driver;
    for (size_t i = 0; (driver = driver_at(i)); i++)
        if (driver->key_prefix && text_starts_with(key, driver->key_prefix))
            return strcasestr(key + strlen(driver->key_prefix), word);
    return false;
}

static const Driver *driver_with_zone_key(const char *key) {
    const Driver *driver;
    for (size_t i = 0; key && (driver = driver_at(i)); i++)
        if (text_equal(key, driver->zone_key) || text_equal(key, driver->zone_id_key))
            return driver;
    return NULL;
}

bool is_zone_id_key(const char *key) {
    const Driver *driver = driver_with_zone_key(key);
    return driver && text_equal(key, driver->zone_id_key);
}

bool zone_key_has_node_names(const char *key) {
    if (text_equal(key, ZONE_KEY) || text_equal(key, BETA_ZONE_KEY))
        return true;
    const Driver *driver = driver_with_zone_key(key);
    return driver && text_equal(key, driver->zone_key) && !driver->own_zone_names;
}

bool is_zone_key(const Vocabulary *vocabulary, const char *key) {
    return text_equal(key, ZONE_KEY) || text_equal(key, BETA_ZONE_KEY) ||
           driver_with_zone_key(key) ||
           (vocabulary && strings_contain(vocabulary->zone_keys, key)) ||
           (is_category_key(key, "zone") && !is_region_key(vocabulary, key));
}

bool is_region_key(const Vocabulary *vocabulary, const char *key) {
    if (vocabulary && strings_contain(vocabulary->zone_keys, key))
        return false;
    return text_equal(key, REGION_KEY) || text_equal(key, BETA_REGION_KEY) ||
           (vocabulary && strings_contain(vocabulary->region_keys, key)) ||
           is_category_key(key, "region");
}

bool is_topology_key(const Vocabulary *vocabulary, const char *key) {
    return is_zone_key(vocabulary, key) || is_region_key(vocabulary, key);
}

const char *ga_key_of(const char *key) {
    if (text_equal(key, BETA_ZONE_KEY))
        return ZONE_KEY;
    return text_equal(key, BETA_REGION_KEY) ? REGION_KEY : NULL;
}

bool is_label_value(const char *text) {
    size_t length = text ? strlen(text) : 0;
    if (length == 0 || length > LONGEST_LABEL_VALUE)
        return false;
    for (size_t i = 0; i < length; i++) {
        bool inside = i > 0 && i < length - 1;
        if (!isalnum((unsigned char)text[i]) && !(inside && strchr("-_.", text[i])))
            return false;
    }
    return true;
}

bool is_label_key(const char *key) {
    SCRATCH(arena);
    const char *slash = strchr(key, '/');
    return is_label_value(slash ? slash + 1 : key) &&
           (!slash || is_object_name(arena_copy(arena, key, (size_t)(slash - key))));
}

Strings zones_of_label(Arena *arena, const char *label) {
    Strings zones = {0};
    if (!label || strlen(label) > LONGEST_LABEL_VALUE)
        return zones;
    Strings pieces = strings_split(arena, label, ZONE_SEPARATOR);
    if (strings_contain(pieces, ""))
        return zones;
    for (size_t i = 0; i < pieces.count; i++)
        strings_insert(&zones, arena, pieces.items[i]);
    return zones;
}

const char *label_of_zones(Arena *arena, Strings sorted_zones) {
    const char *label = strings_join(arena, sorted_zones, ZONE_SEPARATOR);
    bool reads_back = strings_same_set(zones_of_label(arena, label), sorted_zones);
    return is_label_value(label) && reads_back ? label : NULL;
}
