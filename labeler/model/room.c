#include "model/room.h"

#include "base/text.h"
#include "doc/json.h"
#include "model/bind.h"
#include "model/pv.h"
#include "model/quantity.h"

#define ATTACHED_PREFIX "kubernetes.io/csi/"

/* Half of the least amount that can be asked for: sums of thousandths are not exact. */
static const double rounding = 0.0005;

static const char *const container_lists[] = {"spec.containers", "spec.initContainers"};

bool pod_takes_room(const Value *pod) {
    return !text_empty(value_path_text(pod, "spec.nodeName")) && !pod_has_ended(pod);
}

static double amount(const Value *amounts, const char *resource) {
    return quantity_read(value_get_text(amounts, resource));
}

static const Value *requests_of(const Value *container) {
    return value_path(container, "resources.requests");
}

static bool is_sidecar(const Value *container) {
    return text_equal(value_get_text(container, "restartPolicy"), "Always");
}

/* Init containers run one at a time, each beside the sidecars that started before it. */
static double containers_request(const Value *spec, const char *resource) {
    const Value *first = value_get(spec, "initContainers"), *main = value_get(spec, "containers");
    double running = 0, peak = 0;
    for (size_t i = 0; i < value_count(first); i++) {
        double with_it = running + amount(requests_of(value_at(first, i)), resource);
        peak = MAX_OF(peak, with_it);
        if (is_sidecar(value_at(first, i)))
            running = with_it;
    }
    for (size_t i = 0; i < value_count(main); i++)
        running += amount(requests_of(value_at(main, i)), resource);
    return MAX_OF(peak, running);
}

static double pod_request(const Value *pod, const char *resource) {
    if (text_equal(resource, "pods"))
        return 1;
    const Value *spec = value_get(pod, "spec");
    return amount(value_get(spec, "overhead"), resource) +
           (value_get(requests_of(spec), resource) ? amount(requests_of(spec), resource)
                                                   : containers_request(spec, resource));
}

static void insert_keys(Strings *set, Arena *arena, const Value *object) {
    for (size_t i = 0; value_type(object) == VALUE_OBJECT && i < value_count(object); i++)
        strings_insert(set, arena, value_key_at(object, i));
}

static Strings requested_resources(Arena *arena, const Value *pod) {
    Strings resources = {0};
    strings_insert(&resources, arena, "pods");
    insert_keys(&resources, arena, requests_of(value_get(pod, "spec")));
    insert_keys(&resources, arena, value_path(pod, "spec.overhead"));
    for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
        const Value *containers = value_path(pod, container_lists[i]);
        for (size_t j = 0; j < value_count(containers); j++)
            insert_keys(&resources, arena, requests_of(value_at(containers, j)));
    }
    return resources;
}

Shortage room_shortage(Arena *arena, const Value *pod, const Value *node, const Value *pods) {
    const Value *allocatable = value_path(node, "status.allocatable");
    Strings resources = allocatable ? requested_resources(arena, pod) : (Strings){0};
    for (size_t i = 0; i < resources.count; i++) {
        const char *resource = resources.items[i];
        double all = amount(allocatable, resource), left = all, wanted = pod_request(pod, resource);
        for (size_t j = 0; j < value_count(pods); j++)
            if (pod_takes_room(value_at(pods, j)))
                left -= pod_request(value_at(pods, j), resource);
        if (wanted > 0 && wanted > left + rounding)
            return (Shortage){resource, wanted, MAX_OF(left, 0), all};
    }
    return (Shortage){0};
}

static const Value *host_ports(Arena *arena, const Value *pod) {
    Value *found = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < COUNT_OF(container_lists); i++) {
        const Value *containers = value_path(pod, container_lists[i]);
        for (size_t j = 0; j < value_count(containers); j++) {
            const Value *container = value_at(containers, j);
            const Value *ports =
                i == 0 || is_sidecar(container) ? value_get(container, "ports") : NULL;
            for (size_t k = 0; k < value_count(ports); k++)
                if (value_integer(value_get(value_at(ports, k), "hostPort"), 0) > 0)
                    value_append(arena, found, value_at(ports, k));
        }
    }
    return found;
}

static bool is_any_address(const char *address) {
    return text_empty(address) || text_equal(address, "0.0.0.0");
}

static bool ports_clash(const Value *a, const Value *b) {
    const char *address = value_get_text(a, "hostIP"), *other = value_get_text(b, "hostIP");
    return value_equal(value_get(a, "hostPort"), value_get(b, "hostPort")) &&
           text_equal(text_or(value_get_text(a, "protocol"), "TCP"),
                      text_or(value_get_text(b, "protocol"), "TCP")) &&
           (is_any_address(address) || is_any_address(other) || text_equal(address, other));
}

PortClash room_port_clash(const Value *pod, const Value *pods) {
    SCRATCH(arena);
    const Value *wanted = host_ports(arena, pod);
    for (size_t i = 0; value_count(wanted) > 0 && i < value_count(pods); i++) {
        const Value *other = value_at(pods, i);
        const Value *taken = pod_takes_room(other) ? host_ports(arena, other) : NULL;
        for (size_t j = 0; j < value_count(wanted); j++)
            for (size_t k = 0; k < value_count(taken); k++)
                if (ports_clash(value_at(wanted, j), value_at(taken, k)))
                    return (PortClash){other,
                                       value_integer(value_get(value_at(taken, k), "hostPort"), 0)};
    }
    return (PortClash){0};
}

/* One CSI driver's volumes on a node. */
typedef struct Tally {
    Arena *arena;
    const ObjectSource *source;
    const char *driver;
    Strings handles;
    Strings others; /* in-tree or not yet provisioned, so that their handles are not known */
    bool incomplete;
} Tally;

static const Value *tally_get(Tally *tally, Kind kind, const char *name_space, const char *name) {
    Lookup lookup = objects_get(tally->source, kind, name_space, name);
    tally->incomplete |= !lookup.known;
    return lookup.object;
}

static void tally_claim(Tally *tally, const char *name_space, const char *name) {
    Arena *arena = tally->arena;
    const Value *claim = tally_get(tally, KIND_CLAIM, name_space, name);
    const Value *bound = tally_get(tally, KIND_PV, NULL, value_path_text(claim, "spec.volumeName"));
    const Value *class = bound ? NULL : tally_get(tally, KIND_CLASS, NULL, storage_class_of(claim));
    Pv pv = pv_read(arena, bound);
    const char *handle = value_get_text(pv.source, "volumeHandle");
    if (text_equal(tally->driver,
                   bound ? pv_driver_name(&pv) : value_get_text(class, "provisioner")))
        strings_insert(handle ? &tally->handles : &tally->others, arena,
                       handle ? handle : arena_printf(arena, "%s/%s", name_space, name));
}

static void tally_pod(Tally *tally, const Value *pod) {
    const Value *volumes = value_path(pod, "spec.volumes");
    const char *in_tree =
        driver_of(arena_printf(tally->arena, "csi:%s", tally->driver))->in_tree_kind;
    for (size_t i = 0; i < value_count(volumes); i++) {
        const Value *volume = value_at(volumes, i);
        const char *claim = pod_volume_claim(tally->arena, pod, volume);
        if (claim)
            tally_claim(tally, object_namespace(pod), claim);
        else if (in_tree && value_get(volume, in_tree))
            strings_insert(&tally->others, tally->arena,
                           json_format(tally->arena, value_get(volume, in_tree)));
    }
}

/* These take a place even when their pods have gone. */
static Strings attached_handles(Arena *arena, const Value *node, const char *driver) {
    const char *prefix = arena_printf(arena, ATTACHED_PREFIX "%s^", driver);
    const Value *attached = value_path(node, "status.volumesAttached");
    Strings handles = {0};
    for (size_t i = 0; i < value_count(attached); i++) {
        const char *name = value_get_text(value_at(attached, i), "name");
        if (text_starts_with(name, prefix))
            strings_insert(&handles, arena, name + strlen(prefix));
    }
    return handles;
}

static size_t count_missing(Strings wanted, Strings present) {
    size_t count = 0;
    for (size_t i = 0; i < wanted.count; i++)
        count += !strings_contain(present, wanted.items[i]);
    return count;
}

/* No less than the number of the pods' volumes of any one driver. */
static size_t count_disks(Arena *arena, const Value *pods, const char *driver) {
    const char *in_tree = driver_of(arena_printf(arena, "csi:%s", driver))->in_tree_kind;
    size_t count = 0;
    for (size_t i = 0; i < value_count(pods); i++) {
        const Value *pod = value_at(pods, i), *volumes = value_path(pod, "spec.volumes");
        for (size_t j = 0; pod_takes_room(pod) && j < value_count(volumes); j++)
            count += pod_volume_claim(arena, pod, value_at(volumes, j)) ||
                     (in_tree && value_get(value_at(volumes, j), in_tree));
    }
    return count;
}

static VolumeExcess driver_excess(Tally empty, size_t limit, const Value *pod, const Value *node,
                                  const Value *pods) {
    Arena *arena = empty.arena;
    Tally own = empty, theirs = empty;
    tally_pod(&own, pod);
    Strings attached = attached_handles(arena, node, empty.driver);
    size_t most = own.handles.count + own.others.count;
    if (most == 0 ||
        (pods && most + attached.count + count_disks(arena, pods, empty.driver) <= limit))
        return (VolumeExcess){.unknown = own.incomplete};
    /* What the node reports is often enough, and saves reading each claim. */
    bool plainly_full =
        own.others.count == 0 && attached.count >= limit && !strings_overlap(own.handles, attached);
    for (size_t i = 0; !plainly_full && i < value_count(pods); i++)
        if (pod_takes_room(value_at(pods, i)))
            tally_pod(&theirs, value_at(pods, i));
    size_t by_pods = theirs.handles.count + theirs.others.count;
    for (size_t i = 0; i < attached.count; i++)
        strings_insert(&theirs.handles, arena, attached.items[i]);
    size_t used = MAX_OF(by_pods, theirs.handles.count);
    size_t wanted =
        count_missing(own.handles, theirs.handles) + count_missing(own.others, theirs.others);
    if (wanted > 0 && used + wanted > limit)
        return (VolumeExcess){false, empty.driver, used, wanted, limit};
    return (VolumeExcess){.unknown = !pods || own.incomplete || theirs.incomplete};
}

VolumeExcess room_volume_excess(Arena *arena, const ObjectSource *source, const Value *pod,
                                const Value *node, const Value *pods) {
    Lookup csi_node = objects_get(source, KIND_CSI_NODE, NULL, object_name(node));
    const Value *drivers = value_path(csi_node.object, "spec.drivers");
    bool unknown = !csi_node.known;
    for (size_t i = 0; i < value_count(drivers); i++) {
        const char *name = value_get_text(value_at(drivers, i), "name");
        int64_t limit = value_integer(value_path(value_at(drivers, i), "allocatable.count"), -1);
        if (!name || limit < 0)
            continue;
        Tally empty = {.arena = arena, .source = source, .driver = name};
        VolumeExcess excess = driver_excess(empty, (size_t)limit, pod, node, pods);
        if (excess.driver)
            return excess;
        unknown |= excess.unknown;
    }
    return (VolumeExcess){.unknown = unknown};
}
