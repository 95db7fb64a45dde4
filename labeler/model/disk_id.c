#include "model/disk_id.h"

#include "base/map.h"
#include "base/text.h"
#include "doc/json.h"
#include "model/migration.h"

/* How CSI migration, or a driver, spells a part of a handle that names no one place. */
static bool is_open_part(const char *part) {
    return text_empty(part) || text_equal(part, "UNSPECIFIED") || text_equal(part, "multi-zone");
}

static uint32_t part_hash(const char *part) {
    return is_open_part(part) ? 0 : (uint32_t)map_hash(part) | 1;
}

static uint64_t name_hash(Arena *arena, const char *family, const char *name) {
    return text_empty(name) ? 0 : map_hash(arena_printf(arena, "%s\n%s", family, name)) | 1;
}

/* The last part of aws://ZONE/vol-1, or the whole. Any other handle names no one disk. */
static const char *ebs_volume(Arena *arena, const char *text) {
    Strings parts = strings_split(arena, text, "/");
    for (size_t i = 0; i < parts.count; i++)
        if (text_starts_with(parts.items[i], "vol-"))
            return parts.items[i];
    return NULL;
}

/* projects/PROJECT/zones/ZONE/disks/NAME, the same with regions, or a bare name. */
static DiskId scoped_id(Arena *arena, const char *family, const char *text) {
    Strings parts = strings_split(arena, text, "/");
    if (parts.count != 6)
        return (DiskId){.name = name_hash(arena, family, text)};
    const char *project = parts.items[1];
    bool is_number = !project[strspn(project, "0123456789")]; /* it also has a name */
    return (DiskId){.name = name_hash(arena, family, parts.items[5]),
                    .project = is_number ? 0 : part_hash(project),
                    .place = part_hash(parts.items[3])};
}

static DiskId id_of_text(Arena *arena, const Driver *driver, const char *name, const char *text) {
    const char *family = text_or(driver->disks_of, name);
    switch (driver->id_form) {
    case ID_EBS:
        return (DiskId){.name = name_hash(arena, family, ebs_volume(arena, text))};
    case ID_SCOPED:
        return scoped_id(arena, family, text);
    case ID_UUID_OR_PATH:
        return (DiskId){
            .name = name_hash(arena, family, strchr(text, '[') ? text : text_lower(arena, text))};
    case ID_NUMBERED:
        text += strspn(text, "0");
        return (DiskId){.name =
                            name_hash(arena, family, arena_copy(arena, text, strcspn(text, "-")))};
    case ID_ZONED_UUID:
        text = strchr(text, '/') ? strchr(text, '/') + 1 : text;
        return (DiskId){.name = name_hash(arena, family, text_lower(arena, text))};
    case ID_ANY_CASE:
        return (DiskId){.name = name_hash(arena, family, text_lower(arena, text))};
    default:
        return (DiskId){.name = name_hash(arena, family, text)};
    }
}

DiskId disk_id_of_facts(const DiskFacts *facts) {
    SCRATCH(arena);
    const Driver *driver = driver_of(arena_printf(arena, "csi:%s", facts->driver));
    return id_of_text(arena, driver, facts->driver, facts->handle);
}

/* A disk in several zones is addressed by their region. */
static uint32_t place_of_zones(Arena *arena, Strings zones) {
    const char *zone = zones.count ? zones.items[0] : "", *dash = strrchr(zone, '-');
    return part_hash(zones.count > 1 && dash ? arena_copy(arena, zone, (size_t)(dash - zone))
                                             : zone);
}

const char *disk_id_text(const Pv *pv) {
    const char *field = pv_is_csi(pv) ? "volumeHandle" : text_or(pv->driver->in_tree_id, "path");
    return text_or(value_get_text(pv->source, field), "");
}

bool disk_id_is_opaque(const Pv *pv) {
    return pv->driver->id_form == ID_UUID_OR_PATH && strchr(disk_id_text(pv), '[');
}

DiskId disk_id_of(const Pv *pv, const Answer *answer) {
    SCRATCH(arena);
    const char *text = disk_id_text(pv), *driver = pv_driver_name(pv);
    if (text_equal(pv->kind, "local"))
        return (DiskId){.name = name_hash(arena, json_format(arena, pv->terms), text)};
    if (!driver || pv->placeholder)
        return (DiskId){0};
    bool answered = answer && answer->status == PVL_OK;
    if (answered && answer->facts && answer->facts->driver && answer->facts->handle)
        return disk_id_of_facts(answer->facts);
    DiskId id = id_of_text(arena, pv->driver, driver, text);
    if (migration_address(pv))
        id.place = place_of_zones(arena, answered ? answer->zones
                                                  : zones_of_label(arena, migration_address(pv)));
    return id;
}

bool disk_id_matches(DiskId a, DiskId b) {
    return a.name && a.name == b.name && (!a.project || !b.project || a.project == b.project) &&
           (!a.place || !b.place || a.place == b.place);
}

DiskUse disk_use_of(const Pv *pv, const Answer *answer, size_t user) {
    DiskUse use = {disk_id_of(pv, answer), (uint32_t)user, USE_EXCLUSIVE};
    SCRATCH(arena);
    Strings modes = value_strings(arena, value_path(pv->object, "spec.accessModes"));
    if (pv_deletes_its_disk(pv))
        use.kind = USE_DELETES;
    else if (strings_contain(modes, "ReadWriteMany") ||
             (modes.count == 1 && strings_contain(modes, "ReadOnlyMany")))
        use.kind = USE_SHARED;
    return use;
}

void disk_uses_add(DiskUses *uses, DiskUse use) {
    if (!use.id.name)
        return;
    if (uses->count == uses->capacity) {
        uses->capacity += uses->capacity / 4 + 64;
        uses->items = xrealloc(uses->items, uses->capacity, sizeof use);
    }
    uses->items[uses->count++] = use;
}

static int compare_uses(const void *left, const void *right) {
    const DiskUse *a = left, *b = right;
    if (a->id.name != b->id.name)
        return a->id.name < b->id.name ? -1 : 1;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    return (a->user > b->user) - (a->user < b->user);
}

void disk_uses_sort(DiskUses *uses) {
    if (uses->count > 0)
        qsort(uses->items, uses->count, sizeof *uses->items, compare_uses);
}

void disk_uses_done(DiskUses *uses) {
    free(uses->items);
    *uses = (DiskUses){0};
}

const DiskUse *disk_uses_find(const DiskUses *uses, DiskId id) {
    size_t low = 0;
    for (size_t high = uses->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (uses->items[middle].id.name < id.name)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < uses->count && uses->items[low].id.name == id.name; low++)
        if (disk_id_matches(uses->items[low].id, id))
            return &uses->items[low];
    return NULL;
}

size_t disk_uses_rivals(const DiskUses *uses, DiskUse use, DiskUse *ret_rivals, size_t most) {
    size_t count = 0;
    for (const DiskUse *other = disk_uses_find(uses, use.id);
         other && other < uses->items + uses->count && other->id.name == use.id.name &&
         count < most;
         other++) {
        if (use.kind == USE_SHARED && other->kind == USE_SHARED)
            break;
        if (other->user != use.user && disk_id_matches(other->id, use.id))
            ret_rivals[count++] = *other;
    }
    return count;
}
