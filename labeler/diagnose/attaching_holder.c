#include "diagnose/attaching_holder.h"

#include "base/text.h"
#include "doc/json.h"
#include "model/attachment.h"
#include "model/bind.h"
#include "model/workload.h"

#define POWERED_OFF "first make sure that the machine is powered off"

typedef struct Holder {
    const AttachRequest *request;
    const Case *subject;
    Arena *arena;
    const char *node;
    const Value *attachment; /* may be NULL */
    const char *opening;     /* "PV x is attached to node y" */
    bool pods_known;
    const Value *pod; /* there, and using the volume; one that stays, before one that terminates */
} Holder;

static const char *uid_of(const Value *object) {
    const char *uid = value_path_text(object, "metadata.uid");
    return text_empty(uid) ? NULL : uid;
}

/* A merge patch that names a uid is refused by any other object. */
static const char *patch_command(const Holder *holder, const char *kind, const Value *object,
                                 const Value *patch) {
    Arena *arena = holder->arena;
    if (!uid_of(object))
        return NULL;
    const char *name_space = value_path_text(object, "metadata.namespace");
    patch = value_with(arena, patch, "metadata.uid", value_new_string(arena, uid_of(object)));
    return arena_printf(
        arena, "kubectl%s patch %s%s --type merge -p %s", holder->subject->site->cluster_flags,
        shell_word(arena, arena_printf(arena, "%s/%s", kind, object_name(object))),
        name_space ? arena_printf(arena, " --namespace=%s", shell_word(arena, name_space)) : "",
        shell_word(arena, json_format(arena, patch)));
}

/* Only a raw request can make a deletion depend on the uid. But a pod that comes to the node later
 * is given this same attachment, so the node's `field` must not have `in_use` in it either. The
 * finalizer stays, so the driver still detaches the disk. */
static const char *detach_command(const Holder *holder, const char *field, const char *in_use) {
    Arena *arena = holder->arena;
    const char *uid = uid_of(holder->attachment), *flags = holder->subject->site->cluster_flags;
    if (!uid || !in_use)
        return NULL;
    const Value *options =
        value_with(arena, NULL, "preconditions.uid", value_new_string(arena, uid));
    return arena_printf(
        arena,
        "now=$(kubectl%s get %s --ignore-not-found -o 'jsonpath={.%s}') &&\n"
        "case \"$now\" in *%s*) echo 'That node may be using the disk by now.' >&2; false;; esac "
        "&&\n"
        "printf %%s %s |\nkubectl%s delete --raw /apis/storage.k8s.io/v1/volumeattachments/%s -f - "
        "> /dev/null",
        flags, shell_word(arena, arena_printf(arena, "node/%s", holder->node)), field,
        shell_word(arena, in_use), shell_word(arena, json_format(arena, options)), flags,
        url_escape(arena, object_name(holder->attachment)));
}

/* The resourceVersion makes it fail if the node has come back since it was read. */
static const char *out_of_service_command(const Holder *holder, const Value *node) {
    Arena *arena = holder->arena;
    const Value *version = value_path(node, "metadata.resourceVersion");
    Value *taint = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, taint, "key", OUT_OF_SERVICE_TAINT);
    value_set_text(arena, taint, "value", "nodeshutdown");
    value_set_text(arena, taint, "effect", "NoExecute");
    Value *taints = value_edit(arena, value_path(node, "spec.taints"), VALUE_ARRAY);
    value_append(arena, taints, taint);
    const Value *patch = value_with(arena, NULL, "metadata.resourceVersion", version);
    return version ? patch_command(holder, "node", node,
                                   value_with(arena, patch, "spec.taints", taints))
                   : NULL;
}

static bool uses_inline(const Value *pod, const Pv *wanted) {
    SCRATCH(arena);
    const Value *volumes = value_path(pod, "spec.volumes");
    for (size_t i = 0; i < value_count(volumes); i++) {
        Pv pv = pv_read(arena, value_with(arena, NULL, "spec", value_at(volumes, i)));
        const char *name = attachment_name(arena, &pv, "");
        if (name && text_equal(name, attachment_name(arena, wanted, "")))
            return true;
    }
    return false;
}

/* The claim through which the holder has the disk. False if that cannot be told. */
static bool find_claim(const Holder *holder, const char **ret_name_space, const char **ret_name) {
    const Case *subject = holder->subject;
    const char *pv =
        text_or(value_path_text(holder->attachment, "spec.source.persistentVolumeName"),
                holder->attachment ? NULL : holder->request->volume->pv.name);
    for (size_t i = 0; pv && i < subject->volumes.count; i++) {
        if (!text_equal(object_name(subject->volumes.claims[i].pv), pv))
            continue;
        *ret_name_space = subject->name_space;
        *ret_name = subject->volumes.claims[i].name;
        return true;
    }
    Lookup other = objects_get(subject->objects, KIND_PV, NULL, pv);
    *ret_name_space = value_path_text(other.object, "spec.claimRef.namespace");
    *ret_name = value_path_text(other.object, "spec.claimRef.name");
    return !pv || other.object;
}

static void find_pod(Holder *holder) {
    const char *name_space = NULL, *claim = NULL;
    if (!find_claim(holder, &name_space, &claim))
        return;
    const Value *pods =
        objects_find(holder->subject->objects,
                     (Query){KIND_POD, name_space, .path = "spec.nodeName", .text = holder->node});
    holder->pods_known = pods != NULL;
    for (size_t i = 0; i < value_count(pods); i++) {
        const Value *pod = value_at(pods, i);
        bool uses = strings_contain(pod_claims(holder->arena, pod), claim) ||
                    uses_inline(pod, &holder->request->volume->pv);
        const char *deadline = value_path_text(pod, "metadata.deletionTimestamp");
        bool leaving = deadline && !attach_is_overdue(holder->request, deadline);
        if (uses && (leaving || attachment_is_kept_for(pod)) && (!holder->pod || !deadline))
            holder->pod = pod;
    }
}

const char *node_of_other_user(const AttachRequest *request) {
    const Case *subject = request->subject;
    for (size_t i = 0; i < subject->volumes.count; i++) {
        const Claim *claim = &subject->volumes.claims[i];
        if (!text_equal(object_name(claim->pv), request->volume->pv.name))
            continue;
        const Value *pods =
            objects_pods_of_claim(subject->objects, subject->name_space, claim->name);
        for (size_t j = 0; j < value_count(pods); j++) {
            const char *node = value_path_text(value_at(pods, j), "spec.nodeName");
            if (!text_empty(node) && !text_equal(node, request->node) &&
                text_equal(value_path_text(value_at(pods, j), "status.phase"), "Running"))
                return node;
        }
    }
    return NULL;
}

Finding judge_detach(const AttachRequest *request, const Value *attachment) {
    Arena *arena = request->subject->arena;
    const char *pv = request->volume->pv.name, *name = object_name(attachment);
    const char *node = text_or(value_path_text(attachment, "spec.nodeName"), "");
    const char *since = value_path_text(attachment, "metadata.deletionTimestamp");
    const char *error = attach_error(arena, attachment, "detachError");
    if (!error && !attach_is_overdue(request, since))
        return attach_wait(arena_printf(arena, "PV %s is being detached from node %s", pv, node));
    return (Finding){
        .cause = CAUSE_DETACH_FAILED,
        .message = error ? arena_printf(arena,
                                        "PV %s cannot be detached from node %s (VolumeAttachment "
                                        "%s). The driver %s says: %s",
                                        pv, node, name, request->driver, error)
                         : arena_printf(arena,
                                        "PV %s is still attached to node %s: no attacher has "
                                        "finished the detach that was asked for at %s "
                                        "(VolumeAttachment %s)",
                                        pv, node, since, name),
        .fix = arena_printf(
            arena,
            "%s Before you force the detach in the cloud, " POWERED_OFF
            ". Remove the VolumeAttachment's finalizer only once the cloud shows the disk as "
            "detached.",
            error ? "Correct what the error names; the detach is retried by itself."
                  : "Check that the driver's controller pod runs, and read the log of its "
                    "csi-attacher container."),
    };
}

static Finding held_by_deleted_node(const Holder *holder) {
    Arena *arena = holder->arena;
    return (Finding){
        .cause = CAUSE_HELD_BY_NODE,
        .message = arena_printf(arena, "%s, which was deleted from the cluster", holder->opening),
        .fix =
            arena_printf(arena,
                         "A machine can outlive its Node and still write, so " POWERED_OFF
                         ". Kubernetes detaches the disk 6 minutes after the node's pods are gone, "
                         "unless forced "
                         "detaching is off%s%s.",
                         holder->attachment ? "; to detach it now, delete VolumeAttachment " : "",
                         object_name(holder->attachment)),
        .commands = detach_command(holder, "metadata.name", holder->node),
    };
}

static const Value *out_of_service_taint(const Value *node) {
    const Value *taints = value_path(node, "spec.taints");
    for (size_t i = 0; i < value_count(taints); i++)
        if (text_equal(value_get_text(value_at(taints, i), "key"), OUT_OF_SERVICE_TAINT))
            return value_at(taints, i);
    return NULL;
}

/* The taint lets the controller detach a mounted volume, but only once its pod is gone. */
static Finding held_out_of_service(const Holder *holder, const Value *taint) {
    Arena *arena = holder->arena;
    const char *added = value_get_text(taint, "timeAdded");
    const char *opening = arena_printf(arena, "%s, which is out of service", holder->opening);
    if (!(added ? attach_is_overdue(holder->request, added)
                : attach_pod_is_overdue(holder->request)))
        return attach_wait(opening);
    if (!holder->pod)
        return (Finding){.cause = CAUSE_HELD_BY_NODE,
                         .message = arena_printf(arena, "%s, but no detach has begun", opening),
                         .fix = "Unless the taint is new, read the log of kube-controller-manager, "
                                "whose attach-detach controller should detach it at once."};
    const char *pod = object_title(arena, holder->pod);
    return (Finding){
        .cause = CAUSE_HELD_BY_NODE,
        .message = arena_printf(arena, "%s, but still has pod %s", opening, pod),
        .fix = arena_printf(arena,
                            "The taint evicts a pod only with the effect NoExecute, and if the pod "
                            "does not tolerate it. Before you delete pod %s by force, " POWERED_OFF
                            ".",
                            pod),
    };
}

static Finding held_by_dead_node(const Holder *holder, const Value *node, const Value *unready) {
    Arena *arena = holder->arena;
    const Value *taint = out_of_service_taint(node);
    if (taint)
        return held_out_of_service(holder, taint);
    const char *since = value_get_text(unready, "lastTransitionTime");
    Finding finding = {
        .cause = CAUSE_HELD_BY_NODE,
        .message = arena_printf(arena, "%s, which is not ready%s%s%s", holder->opening,
                                since ? arena_printf(arena, " (since %s)", since) : "",
                                holder->pod ? " and cannot confirm that it has stopped pod " : "",
                                holder->pod ? object_title(arena, holder->pod) : ""),
        .fix = arena_printf(arena,
                            "Bring node %s back. If you cannot, " POWERED_OFF
                            ", as it may still write to the disk; only then give the node the "
                            "taint " OUT_OF_SERVICE_TAINT "=nodeshutdown:NoExecute. It takes "
                            "every disk from the node; remove it before the node works again.",
                            holder->node),
        .commands = out_of_service_command(holder, node),
    };
    /* Only a kubelet writes False. Within a minute of its falling silent, that becomes Unknown. */
    if (text_equal(value_get_text(unready, "status"), "False")) {
        finding.fix = arena_printf(arena,
                                   "The kubelet of node %s still reports, so the machine is on and "
                                   "may write to the disk: do not force a detach. Put right what "
                                   "its Ready condition names, or power it off and ask again.",
                                   holder->node);
        finding.commands = NULL;
    }
    return finding;
}

static const char *template_of(const Value *pod) {
    return value_get_text(value_path(pod, "metadata.labels"), "pod-template-hash");
}

static Finding held_in_rolling_update(const Holder *holder, const char *workload,
                                      const Value *deployment) {
    Arena *arena = holder->arena;
    Value *strategy = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, strategy, "type", "Recreate");
    value_set(arena, strategy, "rollingUpdate", value_new(arena, VALUE_NULL));
    return (Finding){
        .cause = CAUSE_HELD_BY_POD,
        .message = arena_printf(arena,
                                "%s for pod %s. The rolling update of %s cannot finish: that pod "
                                "stops only once this one is ready",
                                holder->opening, object_title(arena, holder->pod), workload),
        .fix = arena_printf(arena,
                            "Give %s the strategy Recreate, which stops the old pod before the new "
                            "one starts. It is down in between.",
                            workload),
        .commands = patch_command(holder, "deployment", deployment,
                                  value_with(arena, NULL, "spec.strategy", strategy)),
    };
}

/* A Deployment that stops its old pod unasked does so a moment after it makes the new one. */
static bool stops_old_pod_first(const Value *deployment) {
    const char *most = value_path_text(deployment, "spec.strategy.rollingUpdate.maxUnavailable");
    return text_equal(value_path_text(deployment, "spec.strategy.type"), "Recreate") ||
           text_equal(most, "100%") ||
           (most && *most >= '1' && *most <= '9' && !text_ends_with(most, "%"));
}

static Finding held_by_live_pod(const Holder *holder) {
    Arena *arena = holder->arena;
    const Case *subject = holder->subject;
    const char *pod = object_title(arena, holder->pod),
               *workload = pod_workload(arena, holder->pod);
    bool siblings = text_equal(object_namespace(holder->pod), subject->name_space) &&
                    text_equal(workload, pod_workload(arena, subject->pod));
    if (siblings && text_starts_with(workload, "deployment/") &&
        !text_equal(template_of(holder->pod), template_of(subject->pod))) {
        const Value *deployment = objects_get(subject->objects, KIND_DEPLOYMENT,
                                              subject->name_space, strchr(workload, '/') + 1)
                                      .object;
        bool single = value_integer(value_path(deployment, "spec.replicas"), 1) <= 1;
        if (single && !stops_old_pod_first(deployment))
            return held_in_rolling_update(holder, workload, deployment);
        if (single && !attach_pod_is_overdue(holder->request))
            return attach_wait(arena_printf(arena, "%s for pod %s, which %s is about to stop",
                                            holder->opening, pod, workload));
    }
    return (Finding){
        .cause = CAUSE_HELD_BY_POD,
        .message = arena_printf(
            arena, "%s for pod %s%s, and only one node can have it", holder->opening, pod,
            text_starts_with(workload, "pod/") ? "" : arena_printf(arena, " of %s", workload)),
        .fix = siblings
                   ? arena_printf(arena,
                                  "The pods of %s share one claim. Give each its own, as a "
                                  "StatefulSet's volumeClaimTemplates do, or use ReadWriteMany "
                                  "storage.",
                                  workload)
                   : arena_printf(arena,
                                  "Let pod %s end first, or give this pod a claim of its own. If "
                                  "both may safely use the files at once, run this one on node %s.",
                                  pod, holder->node),
    };
}

/* A pod's deletionTimestamp is the end of its grace period. */
static Finding held_by_terminating_pod(const Holder *holder) {
    Arena *arena = holder->arena;
    const char *deadline = value_path_text(holder->pod, "metadata.deletionTimestamp");
    const char *message = arena_printf(arena, "%s for pod %s, which is terminating",
                                       holder->opening, object_title(arena, holder->pod));
    if (!attach_is_overdue(holder->request, deadline))
        return attach_wait(message);
    return (Finding){
        .cause = CAUSE_HELD_BY_POD,
        .message = arena_printf(arena, "%s but still runs, though its grace period ended at %s",
                                message, deadline),
        .fix = arena_printf(arena,
                            "Read that pod's Events and the kubelet's log on node %s, to learn why "
                            "it does not stop. Do not delete it by force while its containers may "
                            "still write.",
                            holder->node),
    };
}

static Finding held_without_pod(const Holder *holder, const Value *node) {
    Arena *arena = holder->arena;
    const AttachRequest *request = holder->request;
    bool mounted = attachment_is_in_use(arena, &request->volume->pv, node);
    bool leftover = node && holder->pods_known && holder->attachment && !mounted;
    /* In every handover, the controller's own attachment is for a moment neither wanted nor
     * mounted. It is forgotten only if the controller has gone on to attach the disk here. */
    bool controllers = text_equal(object_name(holder->attachment),
                                  attachment_name(arena, &request->volume->pv, holder->node));
    bool forgotten =
        attach_error(arena, request->own, "attachError") || (request->warning && !controllers);
    if (!attach_pod_is_overdue(request) && !(leftover && forgotten))
        return attach_wait(holder->opening);
    Finding finding = {.cause = CAUSE_HELD_BY_NODE};
    if (leftover) {
        const char *name = object_name(holder->attachment);
        finding.message =
            arena_printf(arena, "%s by the leftover VolumeAttachment %s: no pod there uses it",
                         holder->opening, name);
        finding.fix = arena_printf(arena,
                                   "First make sure that nothing on node %s has the disk mounted. "
                                   "Then delete VolumeAttachment %s, and leave its finalizer, so "
                                   "that the driver detaches the disk.",
                                   holder->node, name);
        finding.commands = detach_command(holder, "status.volumesInUse",
                                          attachment_handle(arena, &request->volume->pv));
    } else if (mounted && holder->pods_known) {
        finding.message = arena_printf(
            arena, "%s, whose kubelet has not unmounted it, though no pod there uses it",
            holder->opening);
        finding.fix = arena_printf(arena,
                                   "Search the kubelet's log on node %s for UnmountVolume, and "
                                   "check the driver's node plugin there. Do not force a detach "
                                   "while the disk is mounted.",
                                   holder->node);
    } else {
        finding.message = arena_printf(arena, "%s, and only one node can have it", holder->opening);
        finding.fix =
            arena_printf(arena,
                         "See whether node %s is ready and a pod there uses the volume, "
                         "which could not be read. Before you force a detach, " POWERED_OFF ".",
                         holder->node);
    }
    return finding;
}

Finding judge_holder(const AttachRequest *request, const char *node_name, const Value *attachment) {
    if (object_is_terminating(attachment))
        return judge_detach(request, attachment);
    const Case *subject = request->subject;
    Arena *arena = subject->arena;
    const char *pv = request->volume->pv.name;
    const char *through = value_path_text(attachment, "spec.source.persistentVolumeName");
    Holder holder = {request, subject, arena, node_name, .attachment = attachment};
    holder.opening =
        through && !text_equal(through, pv)
            ? arena_printf(arena, "PV %s has the same disk as PV %s, which is attached to node %s",
                           pv, through, node_name)
            : arena_printf(arena, "PV %s is attached to node %s", pv, node_name);
    Lookup node = objects_get(subject->objects, KIND_NODE, NULL, node_name);
    if (node.known && !node.object)
        return held_by_deleted_node(&holder);
    find_pod(&holder);
    const Value *unready = object_condition(node.object, "Ready", "Unknown");
    if (unready || (unready = object_condition(node.object, "Ready", "False")))
        return held_by_dead_node(&holder, node.object, unready);
    if (!holder.pod)
        return held_without_pod(&holder, node.object);
    return object_is_terminating(holder.pod) ? held_by_terminating_pod(&holder)
                                             : held_by_live_pod(&holder);
}
