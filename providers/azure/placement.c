#include "azure/placement.h"

#include <string.h>

#include "kit/answer.h"
#include "kit/text.h"
#include "kit/tree.h"

#define ZONE_REDUNDANT "zrs"
#define EDGE_MARK "@"

enum { MAX_LOCATION = 60, MAX_ZONE_DIGITS = 2, MAX_ZONES = 16 };

static bool is_zone_number(const char *text) {
    return kit_is_digits(text, MAX_ZONE_DIGITS);
}

/* Nodes are labelled "eastus", though a resource may say "East US". */
static const char *location_of(pvl_call *call, const pvl_value *disk, const char *path) {
    char *location = kit_lower(call, kit_or(kit_get_text(disk, path), ""));
    char *end = location;
    for (const char *at = location; *at; at++)
        if (*at != ' ')
            *end++ = *at;
    *end = '\0';
    return kit_is_word(location, "-", MAX_LOCATION) ? location : NULL;
}

const char *azure_placement_of(pvl_call *call, const pvl_value *disk) {
    const char *placement = location_of(call, disk, "location");
    const pvl_value *zones = kit_get(disk, "zones");
    int32_t type = kit_host->value_type(zones);
    if (!placement || (type != PVL_VALUE_ARRAY && type != PVL_VALUE_NULL) ||
        kit_host->value_count(zones) > MAX_ZONES)
        return NULL;
    if (kit_get_text(disk, "extendedLocation.name")) {
        const char *edge_zone = location_of(call, disk, "extendedLocation.name");
        return edge_zone ? kit_printf(call, "%s " EDGE_MARK "%s", placement, edge_zone) : NULL;
    }
    if (kit_equal_fold(strrchr(kit_or(kit_get_text(disk, "sku.name"), ""), '_'), "_ZRS"))
        return kit_printf(call, "%s " ZONE_REDUNDANT, placement);
    KIT_EACH(zone, zones) {
        const char *number = kit_host->value_text(zone);
        if (!is_zone_number(number))
            return NULL;
        placement = kit_printf(call, "%s %s", placement, number);
    }
    return placement;
}

void azure_placement_answer(pvl_call *call, pvl_volume *volume, const char *id,
                            const char *placement) {
    char *zones = kit_printf(call, "%s", placement);
    const char *location = strsep(&zones, " ");
    const char *edge_zone = kit_after(zones, EDGE_MARK);
    if (edge_zone) {
        zones = NULL;
        kit_volume_warn_coded(call, volume, PVL_WARNING_UNZONED,
                              "Azure disk %s is in the edge zone %s and attaches only to machines "
                              "there, which no standard node label tells from the rest of %s; keep "
                              "its pod on those nodes",
                              strrchr(id, '/') + 1, edge_zone, location);
    } else if (!zones) {
        kit_volume_warn_coded(
            call, volume, PVL_WARNING_UNZONED,
            "Azure disk %s has no zone and is not zone-redundant, so it cannot attach "
            "to zonal nodes; keep its pod on nodes without a zone, or move the data "
            "to a zonal or ZRS disk",
            strrchr(id, '/') + 1);
    }
    if (!zones) /* the driver gives this empty label to the nodes that have no zone */
        kit_volume_add_topology(call, volume, PVL_TOPOLOGY_REQUIRED, AZURE_ZONE_KEY, "");
    while (zones && !kit_equal(zones, ZONE_REDUNDANT))
        kit_host->volume_add_zone(volume, kit_printf(call, "%s-%s", location, strsep(&zones, " ")));
    kit_volume_answer(volume, NULL, location);
}

/* Every location's name has one of these in it, which tells eastus-1 from a site's rack-1. */
static bool sounds_like_location(const char *name, size_t length) {
    static const char *const words[] = {"north", "south", "east", "west", "central", "usgov"};
    for (size_t i = 0; i < KIT_COUNT(words); i++)
        if (length > strlen(words[i]) && memmem(name, length, words[i], strlen(words[i])))
            return true;
    return false;
}

size_t azure_region_length(const char *zone) {
    size_t length = strspn(zone, "abcdefghijklmnopqrstuvwxyz0123456789");
    return is_zone_number(kit_after(zone + length, "-")) && sounds_like_location(zone, length)
               ? length
               : 0;
}
