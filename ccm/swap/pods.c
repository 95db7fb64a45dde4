#include "swap/pods.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/bind.h"
#include "model/objects.h"
#include "model/room.h"
#include "repair/steps.h"
#include "repair/swap_checks.h"

/* In a longer time a pod could come, get its disk attached, write, and be deleted again. */
#define LONGEST_BLIND_MS (20 * SECOND_MS)
/* Below the 10 s that a budget's 429 has the client wait, as a heartbeat is due. */
#define EVICTION_TIMEOUT_MS (9 * SECOND_MS)

static bool uses_any(const void *claims, const Value *pod) {
    SCRATCH(arena);
    return strings_overlap(pod_claims(arena, pod), *(const Strings *)claims);
}

bool pods_of_claims(Session *session, Arena *arena, const char *name_space, Strings claims,
                    const Value **ret_pods) {
    KubeCollection pods = {.path = kube_path(arena, KUBE_PODS, name_space, NULL)};
    return session_list_some(session, arena, pods, uses_any, &claims, ret_pods);
}

static bool is_staying(const void *wanted, const Value *pod) {
    return same_uid(pod, wanted) && !object_is_terminating(pod);
}

/* If a namesake has the pod's place, the API server tries for 10 s before it says so. */
static bool left_without_a_reply(Session *session, Arena *arena, const Value *pod) {
    KubeCollection named = {
        .path = kube_path(arena, KUBE_PODS, object_namespace(pod), NULL),
        .field_selector = arena_printf(arena, "metadata.name=%s", object_name(pod)),
    };
    const Value *staying;
    return session->status == 0 &&
           session_list_some(session, arena, named, is_staying, pod, &staying) &&
           value_count(staying) == 0;
}

bool pod_evict(Session *session, const Value *pod, bool dry_run) {
    SCRATCH(arena);
    Value *eviction =
        value_with(arena, NULL, "deleteOptions.preconditions.uid", value_path(pod, "metadata.uid"));
    eviction = value_with(arena, eviction, "metadata.name", value_path(pod, "metadata.name"));
    value_set_text(arena, eviction, "apiVersion", "policy/v1");
    value_set_text(arena, eviction, "kind", "Eviction");
    const char *path =
        arena_printf(arena, "%s/eviction%s",
                     kube_path(arena, KUBE_PODS, object_namespace(pod), object_name(pod)),
                     dry_run ? "?dryRun=All" : "");
    KubeRequest request = {.method = "POST", path, eviction, .timeout_ms = EVICTION_TIMEOUT_MS};
    if (session_send(session, arena, request, NULL))
        return true;
    /* It has gone, or a namesake has its place. */
    return !session->unsaved && (session->status == 404 || session->status == 409 ||
                                 left_without_a_reply(session, arena, pod));
}

static bool is_of_a_pending_swap(const void *journal, const Value *attachment) {
    const Swap *swap =
        journal_find_pv(journal, value_path_text(attachment, "spec.source.persistentVolumeName"));
    return swap && swap_is_pending(swap);
}

bool attachments_of_swaps(Work *work, const Value **ret_attachments) {
    return session_list_some(work->session, work->arena, (KubeCollection){.path = KUBE_ATTACHMENTS},
                             is_of_a_pending_swap, work->journal, ret_attachments);
}

static bool list_users(Work *work, const Value **ret_pods) {
    const Journal *journal = work->journal;
    Strings claims = {0};
    for (size_t i = 0; i < journal->count; i++)
        if (swap_is_pending(&journal->swaps[i]))
            strings_append(&claims, work->arena, swap_claim(&journal->swaps[i]));
    return pods_of_claims(work->session, work->arena, swap_namespace(journal->swaps), claims,
                          ret_pods);
}

static bool find_whether_down(Work *work, const char *name, bool *ret_down) {
    const Value *node;
    if (!session_get(work->session, work->arena, kube_path(work->arena, KUBE_NODES, NULL, name),
                     &node))
        return false;
    *ret_down = !object_condition(node, "Ready", "True");
    return true;
}

static const char *node_advice(bool down) {
    return down ? "; that node is down: once its machine is known to be off, taint it "
                  "node.kubernetes.io/out-of-service=:NoExecute"
                : "";
}

/* Waits for an attachment, if there is one. Where the copy comes from an earlier snapshot, one that
 * cannot be undone because its node is down is no reason to. */
static Progress await_detachment(Work *work) {
    const Value *attachments;
    if (!attachments_of_swaps(work, &attachments))
        return PROGRESS_FAILED;
    for (size_t i = 0; i < value_count(attachments); i++) {
        const Value *attachment = value_at(attachments, i);
        const char *node = text_or(value_path_text(attachment, "spec.nodeName"), "");
        const char *pv = value_path_text(attachment, "spec.source.persistentVolumeName");
        const char *error = value_path_text(attachment, "status.detachError.message");
        bool down;
        if (!find_whether_down(work, node, &down))
            return PROGRESS_FAILED;
        if (!down || !journal_find_pv(work->journal, pv)->snapshot)
            return work_wait(work, "PV %s to be detached from node %s%s%s%s", pv, node,
                             error ? ": " : "", text_or(error, ""), node_advice(down));
    }
    return PROGRESS_DONE;
}

static Progress remove_pod(Work *work, const Value *pod) {
    Session *session = work->session;
    const char *name = object_name(pod), *node = value_path_text(pod, "spec.nodeName");
    if (object_is_terminating(pod)) {
        bool down;
        return find_whether_down(work, node, &down)
                   ? work_wait(work, "pod %s to end on node %s%s", name, node, node_advice(down))
                   : PROGRESS_FAILED;
    }
    const Value *claims;
    KubeCollection all = {.path = kube_path(work->arena, KUBE_CLAIMS, object_namespace(pod), NULL)};
    if (!session_list(session, work->arena, all, &claims))
        return PROGRESS_FAILED;
    const char *harm = swap_check_eviction(work->arena, pod, claims);
    if (harm)
        return work_give_up(work, "%s", harm);
    if (pod_evict(session, pod, false))
        return work_wait(work, "pod %s to end on node %s", name, node);
    return session->status == 429
               ? work_wait(work, "a PodDisruptionBudget to allow the eviction of pod %s", name)
               : PROGRESS_FAILED;
}

Progress step_evict(Work *work) {
    const Value *pods;
    if (!list_users(work, &pods))
        return PROGRESS_FAILED;
    Progress all = PROGRESS_DONE;
    for (size_t i = 0; i < value_count(pods) && all <= PROGRESS_WAIT; i++) {
        const Value *pod = value_at(pods, i);
        Progress one = pod_takes_room(pod) ? remove_pod(work, pod) : PROGRESS_DONE;
        all = MAX_OF(all, one);
    }
    if (all != PROGRESS_DONE || (all = await_detachment(work)) != PROGRESS_DONE)
        return all;
    Arena *lasting = work->session->arena;
    for (size_t i = 0; i < value_count(pods); i++)
        if (pod_has_ended(value_at(pods, i)))
            strings_insert(
                &work->ended_pods, lasting,
                arena_strdup(lasting,
                             text_or(value_path_text(value_at(pods, i), "metadata.uid"), "")));
    work->quiet = true;
    work->looked_unix_ms = session_server_unix_ms(work->session);
    return PROGRESS_DONE;
}

Progress pods_stay_off(Work *work) {
    if (!work->quiet)
        return work_start_over(work, "a pod may have used the disk while no command was running");
    const Value *pods;
    if (!list_users(work, &pods))
        return PROGRESS_FAILED;
    int64_t now_ms = session_server_unix_ms(work->session);
    if (now_ms - work->looked_unix_ms > LONGEST_BLIND_MS)
        return work_start_over(work, "the pods were out of sight for too long");
    work->looked_unix_ms = now_ms;
    for (size_t i = 0; i < value_count(pods); i++) {
        const Value *pod = value_at(pods, i);
        if (!text_empty(value_path_text(pod, "spec.nodeName")) &&
            !strings_contain(work->ended_pods, value_path_text(pod, "metadata.uid")))
            return work_start_over(work, "pod %s got past the fence", object_name(pod));
    }
    return PROGRESS_DONE;
}

Progress disks_stay_detached(Work *work) {
    Progress progress = await_detachment(work);
    return progress == PROGRESS_WAIT ? work_start_over(work, "a disk was attached again")
                                     : progress;
}
