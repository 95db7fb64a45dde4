#include "diagnose/standing.h"

#include "base/text.h"
#include "model/bind.h"

enum { LONGEST_QUOTE = 600 };

static const char *const status_lists[] = {"status.initContainerStatuses",
                                           "status.containerStatuses"};

static const char *quote(Arena *arena, const Value *remark) {
    const char *reason = value_get_text(remark, "reason");
    const char *message = value_get_text(remark, "message");
    if (!reason || !message)
        return reason ? reason : message;
    return text_shorten(arena, arena_printf(arena, "%s: %s", reason, message), LONGEST_QUOTE);
}

static bool is_recent(const Case *subject, const char *timestamp) {
    return happened_within(subject, timestamp, STARTING_GRACE_MS);
}

static bool is_placed(const Value *pod) {
    return !text_empty(value_path_text(pod, "spec.nodeName"));
}

static const Value *lack_of_sandbox(const Value *pod) {
    return object_condition(pod, "PodReadyToStartContainers", "False");
}

/* After its node's reboot a pod stays Running, though its volumes must be mounted anew. */
static bool is_restarting(const Value *pod) {
    return text_equal(value_path_text(pod, "status.phase"), "Running") && lack_of_sandbox(pod);
}

bool pod_is_waiting(const Value *pod) {
    return !object_is_terminating(pod) &&
           (text_equal(text_or(value_path_text(pod, "status.phase"), "Pending"), "Pending") ||
            is_restarting(pod));
}

/* The state of a container that the kubelet has tried to start, and cannot; else NULL. */
static const Value *failing_container(const Value *pod) {
    for (size_t list = 0; list < COUNT_OF(status_lists); list++) {
        const Value *statuses = value_path(pod, status_lists[list]);
        for (size_t i = 0; i < value_count(statuses); i++) {
            const Value *waiting = value_path(value_at(statuses, i), "state.waiting");
            const char *reason = value_get_text(waiting, "reason");
            if (reason && !text_equal(reason, "ContainerCreating") &&
                !text_equal(reason, "PodInitializing"))
                return waiting;
        }
    }
    return NULL;
}

/* False for no Event, and for one from before the pod last lost its sandbox. */
static bool is_of_this_start(const Value *pod, const Value *event) {
    int64_t since_ms = 0;
    const char *since = value_get_text(lack_of_sandbox(pod), "lastTransitionTime");
    return event && (!timestamp_parse(text_or(since, ""), &since_ms) ||
                     last_seen_unix_ms_of(event) >= since_ms);
}

/* The kubelet makes the sandbox and pulls images only once every volume is mounted. A pod on the
 * host's network has its address before that. */
static bool is_past_mounting(const Case *subject) {
    const Value *pod = subject->pod;
    return object_condition(pod, "PodReadyToStartContainers", "True") ||
           (value_path_text(pod, "status.podIP") && !is_restarting(pod) &&
            !value_is_true(value_path(pod, "spec.hostNetwork"))) ||
           is_of_this_start(pod, objects_latest_notice(subject->objects, pod, "Pulling")) ||
           is_of_this_start(pod, objects_latest_notice(subject->objects, pod, "Pulled"));
}

static const Value *sandbox_failure(const Case *subject) {
    const Value *warning =
        objects_latest_warning(subject->objects, subject->pod, "FailedCreatePodSandBox");
    return is_of_this_start(subject->pod, warning) ? warning : NULL;
}

/* The latest, unless the pod has since got past what it is about. */
static const Value *current_warning(const Case *subject) {
    const Value *warning = objects_latest_warning(subject->objects, subject->pod, NULL);
    const char *reason = value_get_text(warning, "reason");
    if ((text_equal(reason, "FailedScheduling") && is_placed(subject->pod)) ||
        (is_restarting(subject->pod) && !is_of_this_start(subject->pod, warning)))
        return NULL;
    if (!text_equal(reason, "FailedAttachVolume"))
        return warning;
    const Value *success =
        objects_latest_notice(subject->objects, subject->pod, "SuccessfulAttachVolume");
    return success && last_seen_unix_ms_of(success) > last_seen_unix_ms_of(warning) ? NULL
                                                                                    : warning;
}

const char *pod_complaint(const Case *subject) {
    const Value *remark = failing_container(subject->pod);
    if (!remark)
        remark = object_condition(subject->pod, "PodScheduled", "False");
    if (!remark)
        remark = sandbox_failure(subject);
    return quote(subject->arena, remark ? remark : current_warning(subject));
}

const char *claim_complaint(const Case *subject, const Claim *claim) {
    return claim->object && !claim->bound
               ? quote(subject->arena,
                       objects_latest_warning(subject->objects, claim->object, NULL))
               : NULL;
}

static bool awaits_consumer(const Case *subject, const Claim *claim) {
    if (!text_empty(value_path_text(claim->object, "spec.volumeName")) ||
        object_annotation(claim->object, SELECTED_NODE_ANNOTATION))
        return false;
    Lookup class = objects_get(subject->objects, KIND_CLASS, NULL, storage_class_of(claim->object));
    if (!class.known)
        return objects_latest_notice(subject->objects, claim->object, "WaitForFirstConsumer");
    return class_binds_late(class.object);
}

Standing claim_standing(const Case *subject, const Claim *claim) {
    if (object_is_terminating(claim->object) || (claim->bound && !claim->pv) ||
        text_equal(value_path_text(claim->object, "status.phase"), "Lost"))
        return STANDING_STUCK;
    if (claim->bound || awaits_consumer(subject, claim))
        return STANDING_WELL;
    /* A claim that binds late may be far older than the pod that set its provisioning off. */
    const Value *pod = subject->pod;
    bool recent =
        is_recent(subject, value_path_text(claim->object, "metadata.creationTimestamp")) ||
        is_recent(subject, value_path_text(pod, "metadata.creationTimestamp"));
    return recent && !claim_complaint(subject, claim) ? STANDING_STARTING : STANDING_STUCK;
}

/* An ephemeral volume's claim does not count, as it is made only after its pod. */
static bool lacks_a_claim(const Case *subject) {
    const Value *volumes = value_path(subject->pod, "spec.volumes");
    for (size_t i = 0; i < subject->volumes.count; i++) {
        const Claim *claim = &subject->volumes.claims[i];
        for (size_t j = 0; !claim->object && j < value_count(volumes); j++)
            if (text_equal(value_path_text(value_at(volumes, j), "persistentVolumeClaim.claimName"),
                           claim->name))
                return true;
    }
    return false;
}

/* The scheduler refuses a pod even while its claims are being made or provisioned. */
static Standing unplaced_standing(const Case *subject, bool recent) {
    bool claims_are_coming = false;
    for (size_t i = 0; i < subject->volumes.count; i++) {
        const Claim *claim = &subject->volumes.claims[i];
        Standing standing = claim->object ? claim_standing(subject, claim)
                            : recent      ? STANDING_STARTING
                                          : STANDING_STUCK;
        if (standing == STANDING_STUCK)
            return standing;
        claims_are_coming |= standing == STANDING_STARTING;
    }
    const Value *refusal = object_condition(subject->pod, "PodScheduled", "False");
    bool refused = refusal ? !text_equal(value_get_text(refusal, "reason"), "SchedulingGated")
                           : current_warning(subject) != NULL;
    return claims_are_coming || (recent && !refused) ? STANDING_STARTING : STANDING_STUCK;
}

Standing pod_standing(const Case *subject) {
    const Value *pod = subject->pod;
    if (object_is_terminating(pod))
        return is_recent(subject, value_path_text(pod, "metadata.deletionTimestamp"))
                   ? STANDING_WELL
                   : STANDING_STUCK_ENDING;
    if (!pod_is_waiting(pod))
        return STANDING_WELL;
    const char *since = value_path_text(pod, "metadata.creationTimestamp");
    if (lacks_a_claim(subject))
        return STANDING_STUCK;
    if (!is_placed(pod))
        return unplaced_standing(subject, is_recent(subject, since));
    if (failing_container(pod))
        return STANDING_STUCK_ELSEWHERE;
    if (is_past_mounting(subject))
        return STANDING_WELL;
    if (sandbox_failure(subject))
        return STANDING_STUCK_ELSEWHERE;
    const Value *start =
        is_restarting(pod) ? lack_of_sandbox(pod) : object_condition(pod, "PodScheduled", "True");
    since = text_or(value_get_text(start, "lastTransitionTime"), since);
    if (!is_recent(subject, since) || current_warning(subject))
        return STANDING_STUCK;
    /* The stages would take the warnings of its first start for news. */
    return is_restarting(pod) ? STANDING_WELL : STANDING_STARTING;
}
