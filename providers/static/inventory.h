/* The inventory file: entries that map volume sources to zones. It never changes once read. */
#pragma once

#include "sources.h"

/* A field, or one key of a field that is a mapping, must fit one of the patterns. */
typedef struct StaticCondition {
    struct StaticCondition *next;
    const char *field, *key; /* `key` may be NULL */
    size_t pattern_count;
    const char *patterns[];
} StaticCondition;

typedef struct StaticEntry {
    size_t position; /* in the file */
    const StaticSource *source;
    StaticCondition *conditions;
    const char *id; /* the one value that it allows for the source's first field, or NULL */
    const char **zones;
    size_t zone_count;
    const char *region;
} StaticEntry;

typedef struct StaticInventory {
    const char *file_name;
    StaticEntry *entries;
    size_t count;
    size_t pattern_count; /* once indexed: those with no id, which come first */
    KitStrings strings;
} StaticInventory;

/* Fills a zeroed inventory, which must be freed even after a failure. */
pvl_status static_inventory_read(StaticInventory *inventory, pvl_call *call, const char *file_name,
                                 const char *text, size_t length);
void static_inventory_free(StaticInventory *inventory);

/* Sorts the entries, so that one per volume costs no more than a few patterns. */
void static_inventory_index(StaticInventory *inventory);
/* The first entry in the file that fits, or NULL. */
const StaticEntry *static_inventory_find(const StaticInventory *inventory, pvl_call *call,
                                         const pvl_volume *volume);
