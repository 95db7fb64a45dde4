#include "diagnose/mounting.h"

#include "base/text.h"
#include "diagnose/attaching.h"
#include "diagnose/attaching_request.h"
#include "diagnose/standing.h"
#include "model/fit.h"

/* One of the pod's spec.volumes. */
typedef struct Mount {
    const char *name;
    const char *pv;    /* NULL for a Secret, a ConfigMap and the like */
    const char *label; /* what the kubelet's messages call it */
} Mount;

static Mount mount_of(const Case *subject, const char *name) {
    const PodVolumes *volumes = &subject->volumes;
    for (size_t i = 0; i < volumes->count; i++) {
        const Claim *claim = &volumes->claims[i];
        if (claim->pv && text_equal(claim->volume_name, name))
            return (Mount){name, object_name(claim->pv), object_name(claim->pv)};
    }
    for (size_t i = 0; i < volumes->volumes.count; i++)
        if (text_equal(volumes->volumes.items[i].inline_name, name))
            return (Mount){name, volumes->volumes.items[i].pv.name, name};
    return (Mount){name, NULL, name};
}

static bool has_reason(const Value *event, const char *one, const char *other) {
    const char *reason = value_get_text(event, "reason");
    return text_equal(reason, one) || text_equal(reason, other);
}

static bool is_failure(const Value *event) {
    return has_reason(event, "FailedMount", "FailedMapVolume");
}

static bool is_success(const Value *event) {
    return has_reason(event, "SuccessfulMountVolume", "SuccessfulAttachVolume");
}

static bool is_later(const Value *event, const Value *than) {
    return last_seen_unix_ms_of(event) > last_seen_unix_ms_of(than);
}

/* The kubelet's time-out lists what it still waits for. In other words, it says nothing here. */
static bool counts_as_mounted(Arena *arena, const Value *event, const char *name) {
    static const char opening[] = "unmounted volumes=[";
    const char *list = strstr(text_or(value_get_text(event, "message"), ""), opening);
    if (!list)
        return false;
    list += strlen(opening);
    return !strings_contain(strings_split(arena, arena_copy(arena, list, strcspn(list, "]")), " "),
                            name);
}

/* The latest failure that names the volume, unless a later Event shows that it is past. */
static const Value *failure_of(Arena *arena, const Value *events, Mount mount) {
    const Value *latest = NULL;
    for (size_t i = 0; i < value_count(events); i++) {
        const Value *event = value_at(events, i);
        if (is_failure(event) && is_named_in_event(arena, event, mount.label) &&
            !is_later(latest, event))
            latest = event;
    }
    for (size_t i = 0; latest && i < value_count(events); i++) {
        const Value *event = value_at(events, i);
        if (is_later(event, latest) &&
            (is_success(event) ? is_named_in_event(arena, event, mount.label)
                               : counts_as_mounted(arena, event, mount.name)))
            return NULL;
    }
    return latest;
}

/* The latest failure that names no volume, such as the time-out, unless any success followed. */
static const Value *general_failure(const Case *subject, const Value *events) {
    const Value *volumes = value_path(subject->pod, "spec.volumes"), *latest = NULL;
    for (size_t i = 0; i < value_count(events); i++) {
        const Value *event = value_at(events, i);
        bool general = is_failure(event);
        for (size_t j = 0; general && j < value_count(volumes); j++) {
            const char *name = text_or(value_get_text(value_at(volumes, j), "name"), "");
            general = !is_named_in_event(subject->arena, event, mount_of(subject, name).label);
        }
        if ((general || is_success(event)) && !is_later(latest, event))
            latest = event;
    }
    return is_failure(latest) ? latest : NULL;
}

static Finding mount_failed(const Case *subject, const char *what, const char *pv,
                            const Value *event) {
    Arena *arena = subject->arena;
    const char *node = value_path_text(subject->pod, "spec.nodeName");
    return (Finding){
        .cause = CAUSE_MOUNT_FAILED,
        .pv = pv,
        .message =
            arena_printf(arena, "%s cannot be mounted on node %s. The kubelet says: %s", what, node,
                         quoted_message(arena, value_get_text(event, "message"))),
        .fix = arena_printf(
            arena, "Correct what the warning names; the kubelet retries by itself. %s",
            pv ? arena_printf(arena,
                              "The logs of the kubelet and of the driver's node plugin on %s say "
                              "more. Take a snapshot before you repair or format a file system.",
                              node)
               : arena_printf(arena, "Its log on %s says more.", node)),
    };
}

/* An earlier stage saw only that the pod's node is outside the affinity. If another node is inside,
 * the PV is not at fault: the pod went round the scheduler, or its node's labels have changed. */
static void blame_placement(const Case *subject, const Pv *pv, Finding *finding) {
    Arena *arena = subject->arena;
    const Site *site = subject->site;
    const Node *own = site_node(site, value_path_text(subject->pod, "spec.nodeName"));
    Demands demands = demands_of(arena, pv);
    Strings fitting = {0};
    for (size_t i = 0; i < site->nodes.count; i++)
        if (demands_fit(&demands, &site->nodes.items[i]) == FIT_ALLOWED)
            strings_append(&fitting, arena, site->nodes.items[i].name);
    demands.label_count = 0; /* the scheduler alone enforces them */
    const char *key = own ? demands_unmet_key(&demands, own) : NULL;
    if (!key || fitting.count == 0)
        return;
    *finding = (Finding){
        .cause = CAUSE_MOUNT_FAILED,
        .pv = pv->name,
        .message = arena_printf(arena,
                                "PV %s cannot be mounted on node %s, whose label %s fails the "
                                "kubelet's check of its affinity. It fits %s",
                                pv->name, own->name, key, list_in_words(arena, fitting)),
        .fix = "Recreate the pod without spec.nodeName, so that the scheduler picks a node that "
               "fits. Do not relabel the node: that does not bring the disk to it.",
        .deletes_pod = true,
    };
}

static void judge_affinities(const Case *subject, Findings findings) {
    Volumes volumes = subject->volumes.volumes;
    for (size_t i = 0; i < findings.count; i++)
        for (size_t j = 0; findings.items[i].cause == CAUSE_NO_NODE && j < volumes.count; j++)
            if (text_equal(findings.items[i].pv, volumes.items[j].pv.name))
                blame_placement(subject, &volumes.items[j].pv, &findings.items[i]);
}

void diagnose_mounting(const Case *subject, Findings *findings) {
    Arena *arena = subject->arena;
    judge_affinities(subject, *findings);
    /* A new node gets pods before its drivers have registered, and some platforms register none. */
    if (pod_standing(subject) == STANDING_STARTING)
        findings_drop(findings, CAUSE_NO_DRIVER);
    const Value *events = objects_events_about(subject->objects, arena, subject->pod);
    const Value *volumes = value_path(subject->pod, "spec.volumes");
    for (size_t i = 0; value_count(events) > 0 && i < value_count(volumes); i++) {
        Mount mount = mount_of(subject, text_or(value_get_text(value_at(volumes, i), "name"), ""));
        const Value *failure = failure_of(arena, events, mount);
        if (!failure || (mount.pv && findings_blame(*findings, mount.pv)))
            continue;
        const char *what = mount.pv ? arena_printf(arena, "PV %s", mount.pv)
                                    : arena_printf(arena, "Volume %s", mount.name);
        findings_append(findings, arena, mount_failed(subject, what, mount.pv, failure));
    }
    if (findings_root_cause(*findings) || attaching_is_under_way(*findings))
        return;
    const Value *failure = general_failure(subject, events);
    if (failure)
        findings_append(findings, arena, mount_failed(subject, "The pod's volumes", NULL, failure));
}
