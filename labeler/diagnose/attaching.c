#include "diagnose/attaching.h"

#include "base/text.h"
#include "diagnose/attaching_holder.h"
#include "diagnose/attaching_machine.h"
#include "model/attachment.h"

#define PV_PATH "spec.source.persistentVolumeName"

static const char *node_of(const Value *attachment) {
    return text_or(value_path_text(attachment, "spec.nodeName"), "");
}

static bool is_attached(const Value *attachment) {
    return value_is_true(value_path(attachment, "status.attached"));
}

/* A driver with no CSIDriver object is attached. An inline CSI volume has no handle, and is not. */
static bool needs_attaching(const Case *subject, const Pv *pv) {
    if (!pv_driver_name(pv))
        return text_equal(pv->kind, "iscsi") || text_equal(pv->kind, "fc");
    if (!attachment_handle(subject->arena, pv))
        return false;
    Lookup driver = objects_get(subject->objects, KIND_CSI_DRIVER, NULL, pv_driver_name(pv));
    return !text_equal(value_path_text(driver.object, "spec.attachRequired"), "false");
}

/* Migration gives an inline disk a name that ends in its handle or a part of that. */
static bool is_about(const Case *subject, const Value *event, const Volume *volume) {
    return is_named_in_event(subject->arena, event, volume_event_name(volume)) ||
           (volume->inline_name && subject->volumes.volumes.count == 1);
}

/* The latest, unless a success has followed it. */
static const Value *attach_warning(const Case *subject, const Volume *volume) {
    const Value *events = objects_events_about(subject->objects, subject->arena, subject->pod);
    const Value *latest = NULL;
    bool failed = false;
    for (size_t i = 0; i < value_count(events); i++) {
        const Value *event = value_at(events, i);
        const char *reason = value_get_text(event, "reason");
        bool fails = text_equal(reason, "FailedAttachVolume");
        if ((!fails && !text_equal(reason, "SuccessfulAttachVolume")) ||
            !is_about(subject, event, volume))
            continue;
        int64_t lead = last_seen_unix_ms_of(event) - last_seen_unix_ms_of(latest);
        if (!latest || lead > 0 || (lead == 0 && !fails)) {
            latest = event;
            failed = fails;
        }
    }
    return failed ? latest : NULL;
}

static const Value *list_attachments(const AttachRequest *request, const char *path,
                                     const char *text) {
    return objects_find(request->subject->objects,
                        (Query){KIND_ATTACHMENT, .path = path, .text = text});
}

static const Value *named_attachment(const AttachRequest *request, const char *node) {
    const Case *subject = request->subject;
    return objects_get(subject->objects, KIND_ATTACHMENT, NULL,
                       attachment_name(subject->arena, &request->volume->pv, node))
        .object;
}

/* The controller's own have a known name. Only one that something else made needs a listing. */
static const Value *attachment_on(const AttachRequest *request, const char *node) {
    const Value *found = named_attachment(request, node);
    if (found || !nodes_contain(request->volume->attached, node))
        return found;
    const Value *all = list_attachments(request, PV_PATH, request->volume->pv.name);
    for (size_t i = 0; i < value_count(all); i++)
        if (text_equal(node_of(value_at(all, i)), node))
            return value_at(all, i);
    return NULL;
}

/* The controller goes by the disk, so the holder may be another PV of it, or an inline volume. */
static const Value *attachment_of_same_disk(const AttachRequest *request) {
    const Value *all = list_attachments(request, "spec.attacher", request->driver);
    for (size_t i = 0; i < value_count(all); i++) {
        SCRATCH(scratch);
        const Value *each = value_at(all, i);
        if (is_attached(each) && !text_equal(node_of(each), request->node) &&
            text_equal(object_name(each),
                       attachment_name(scratch, &request->volume->pv, node_of(each))))
            return each;
    }
    return NULL;
}

static bool judge_other_nodes(const AttachRequest *request, Finding *ret_finding) {
    Nodes nodes = request->volume->attached;
    bool found = false;
    for (size_t i = 0; i < nodes.count && (!found || ret_finding->severity != SEVERITY_ERROR);
         i++) {
        const char *node = nodes.items[i].name;
        if (text_equal(node, request->node))
            continue;
        const Value *attachment = attachment_on(request, node);
        if (!is_attached(attachment))
            continue;
        *ret_finding = judge_holder(request, node, attachment);
        found = true;
    }
    /* Without an attachment of its own, the pod was turned away by the controller itself. */
    if (found || request->own || !request->warning)
        return found;
    const char *user_node = node_of_other_user(request);
    const Value *attachment = NULL;
    if (request->driver)
        attachment =
            user_node ? named_attachment(request, user_node) : attachment_of_same_disk(request);
    if (!user_node && !attachment)
        return false;
    *ret_finding = judge_holder(request, text_or(user_node, node_of(attachment)), attachment);
    return true;
}

static Finding attach_failed(const AttachRequest *request, const char *speaker, const char *words) {
    Arena *arena = request->subject->arena;
    return (Finding){
        .cause = CAUSE_ATTACH_FAILED,
        .message = arena_printf(arena, "PV %s cannot be attached to node %s. %s says: %s",
                                request->volume->pv.name, request->node, speaker, words),
        .fix = "Correct what the error names; the attach is retried by itself. If it says that "
               "another machine has the disk, first make sure that the machine has unmounted it "
               "or is powered off, and only then detach it there.",
    };
}

/* An attacher puts its finalizer on an attachment before it calls the driver. */
static Finding unanswered(const AttachRequest *request) {
    Arena *arena = request->subject->arena;
    bool taken = value_count(value_path(request->own, "metadata.finalizers")) > 0;
    return (Finding){
        .cause = CAUSE_ATTACH_FAILED,
        .message = arena_printf(
            arena, "PV %s is not attached to node %s: %s VolumeAttachment %s, made at %s",
            request->volume->pv.name, request->node,
            taken ? "the attacher has neither finished nor failed" : "no attacher has acted on",
            object_name(request->own), value_path_text(request->own, "metadata.creationTimestamp")),
        .fix = arena_printf(arena,
                            "Check that the controller pod of the CSI driver %s runs, and read the "
                            "log of its csi-attacher container.",
                            request->driver),
    };
}

static bool judge_request(const AttachRequest *request, Finding *ret_finding) {
    Arena *arena = request->subject->arena;
    const Value *own = request->own;
    const char *error = attach_error(arena, own, "attachError");
    if (object_is_terminating(own)) {
        *ret_finding = judge_detach(request, own);
        return true;
    }
    if (is_attached(own))
        return false;
    if (attachment_is_exclusive(&request->volume->pv) &&
        (judge_other_nodes(request, ret_finding) ||
         (error && judge_machines(request, ret_finding))))
        return true;
    if (error)
        *ret_finding =
            attach_failed(request, arena_printf(arena, "The driver %s", request->driver), error);
    else if (attach_is_overdue(request, value_path_text(own, "metadata.creationTimestamp")))
        *ret_finding = unanswered(request);
    else if (!request->warning)
        return false;
    else if (own)
        *ret_finding = attach_wait(arena_printf(arena, "PV %s is being attached to node %s",
                                                request->volume->pv.name, request->node));
    else
        *ret_finding =
            attach_failed(request, "The attach-detach controller",
                          quoted_message(arena, value_get_text(request->warning, "message")));
    return true;
}

void diagnose_attaching(const Case *subject, Findings *findings) {
    Volumes volumes = subject->volumes.volumes;
    for (size_t i = 0; i < volumes.count; i++) {
        const Volume *volume = &volumes.items[i];
        if (findings_blame(*findings, volume->pv.name) || !needs_attaching(subject, &volume->pv))
            continue;
        AttachRequest request = {.subject = subject,
                                 .volume = volume,
                                 .node = value_path_text(subject->pod, "spec.nodeName"),
                                 .driver = pv_driver_name(&volume->pv),
                                 .warning = attach_warning(subject, volume)};
        request.own = attachment_on(&request, request.node);
        Finding finding;
        if (!judge_request(&request, &finding))
            continue;
        finding.pv = volume->pv.name;
        findings_append(findings, subject->arena, finding);
    }
}

bool attaching_is_done(const Case *subject) {
    Volumes volumes = subject->volumes.volumes;
    for (size_t i = 0; i < volumes.count; i++) {
        AttachRequest request = {.subject = subject, .volume = &volumes.items[i]};
        if (needs_attaching(subject, &request.volume->pv) &&
            !is_attached(
                named_attachment(&request, value_path_text(subject->pod, "spec.nodeName"))))
            return false;
    }
    return true;
}

bool attaching_is_under_way(Findings findings) {
    for (size_t i = 0; i < findings.count; i++)
        if (findings.items[i].cause == CAUSE_ATTACH_UNDER_WAY)
            return true;
    return false;
}
