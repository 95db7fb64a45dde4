#include "model/attachment.h"

#include <openssl/sha.h>

#include "base/buffer.h"
#include "base/text.h"
#include "model/migration.h"
#include "model/objects.h"

static const char *gce_handle(Arena *arena, const Pv *pv, const char *disk) {
    const char *zone = migration_address(pv);
    if (!strstr(zone, ZONE_SEPARATOR))
        return arena_printf(arena, "projects/UNSPECIFIED/zones/%s/disks/%s",
                            *zone ? zone : "UNSPECIFIED", disk);
    const char *first = strings_split(arena, zone, ZONE_SEPARATOR).items[0];
    const char *region_end = strrchr(first, '-');
    return region_end ? arena_printf(arena, "projects/UNSPECIFIED/regions/%.*s/disks/%s",
                                     (int)(region_end - first), first, disk)
                      : NULL;
}

const char *attachment_handle(Arena *arena, const Pv *pv) {
    static const char *const fields[] = {"volumeHandle", "volumeID", "diskURI", "volumePath",
                                         "pdName"};
    const char *id = NULL;
    for (size_t i = 0; !id && i < COUNT_OF(fields); i++)
        id = value_get_text(pv->source, fields[i]);
    if (!id || !pv_driver_name(pv))
        return NULL;
    if (migration_address(pv))
        return gce_handle(arena, pv, id);
    return !pv_is_csi(pv) && text_starts_with(id, "aws://") ? strrchr(id, '/') + 1 : id;
}

const char *attachment_name(Arena *arena, const Pv *pv, const char *node) {
    const char *handle = attachment_handle(arena, pv);
    if (!handle)
        return NULL;
    const char *text = arena_printf(arena, "%s%s%s", handle, pv_driver_name(pv), node);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const unsigned char *)text, strlen(text), digest))
        return NULL;
    AUTO(buffer_done) Buffer name = {0};
    buffer_add(&name, "csi-");
    for (size_t i = 0; i < sizeof digest; i++)
        buffer_printf(&name, "%02x", digest[i]);
    return buffer_copy(&name, arena);
}

/* The PV's modes count, not the claim's. An inline disk has none until migration gives it one. */
bool attachment_is_exclusive(const Pv *pv) {
    const Value *modes = value_path(pv->object, "spec.accessModes");
    for (size_t i = 0; i < value_count(modes); i++)
        if (text_ends_with(value_text(value_at(modes, i)), "Many"))
            return false;
    return value_count(modes) > 0 ||
           (!pv_is_csi(pv) && !value_is_true(value_get(pv->source, "readOnly")));
}

bool attachment_is_in_use(Arena *arena, const Pv *pv, const Value *node) {
    const char *handle = attachment_handle(arena, pv);
    return handle && strings_contain(value_strings(arena, value_path(node, "status.volumesInUse")),
                                     arena_printf(arena, "kubernetes.io/csi/%s^%s",
                                                  pv_driver_name(pv), handle));
}

bool attachment_is_kept_for(const Value *pod) {
    static const char *const lists[] = {"status.initContainerStatuses", "status.containerStatuses",
                                        "status.ephemeralContainerStatuses"};
    if (pod_has_ended(pod))
        return false;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const Value *statuses = value_path(pod, lists[i]);
        for (size_t j = 0; j < value_count(statuses); j++)
            if (!value_path(value_at(statuses, j), "state.terminated") &&
                !value_path(value_at(statuses, j), "state.waiting"))
                return true;
    }
    return !object_is_terminating(pod);
}

/* The id's last part. Azure calls a scale set's ".../SET/virtualMachines/3" also "SET_3". */
static const char *machine_key(Arena *arena, const char *id) {
    Strings parts = strings_split(arena, id, "/");
    if (parts.count == 0)
        return "";
    const char *last = parts.items[parts.count - 1];
    if (parts.count >= 3 && strcasecmp(parts.items[parts.count - 2], "virtualMachines") == 0 &&
        last[strspn(last, "0123456789")] == '\0')
        return arena_printf(arena, "%s_%s", parts.items[parts.count - 3], last);
    return last;
}

bool machine_ids_match(Arena *arena, const char *machine, const char *node_id) {
    return !text_empty(node_id) &&
           strcasecmp(machine_key(arena, machine), machine_key(arena, node_id)) == 0;
}
