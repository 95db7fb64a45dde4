#include "diagnose/binding_lifetime.h"

#include "base/text.h"
#include "diagnose/advice.h"
#include "diagnose/binding_pv.h"
#include "diagnose/recipe.h"
#include "diagnose/unfinished.h"
#include "model/bind.h"
#include "model/workload.h"

enum { LONGEST_QUOTE = 500 };

static bool report_unmade(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const Value *refusal = objects_latest_warning(subject->objects, subject->pod, "FailedBinding");
    const char *words = value_get_text(refusal, "message");
    if (!words && is_brand_new(subject, subject->pod))
        return false;
    return claim_report(
        claim_case,
        (Finding){
            .cause = CAUSE_MISSING_CLAIM,
            .message = arena_printf(
                arena, "Claim %s of the ephemeral volume %s has not been created%s",
                claim_case->title, claim_case->claim->volume_name,
                words ? arena_printf(arena, ": \"%s\"", text_shorten(arena, words, LONGEST_QUOTE))
                      : ""),
            .fix = words
                       ? "Put right what refuses it, such as a quota or an admission policy. The "
                         "controller tries again by itself."
                       : "Check that the controller manager runs its ephemeral-volume controller.",
        });
}

/* A new claim would get an empty volume, while its data lies on this PV. */
static void advise_return(const ClaimCase *claim_case, const Pv *pv, bool several,
                          Finding *finding) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    Value *metadata = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, metadata, "namespace", subject->name_space);
    value_set_text(arena, metadata, "name", claim_case->claim->name);
    finding->pv = pv->name;
    finding->message =
        arena_printf(arena, "%s. The data of an earlier claim of that name is on PV %s",
                     finding->message, pv->name);
    finding->fix = arena_printf(arena,
                                "To get that data back, set the PV to Retain and take only the uid "
                                "out of its claimRef. Then create the claim with volumeName: %s; "
                                "without that it may get an empty volume.",
                                several ? "its name" : pv->name);
    finding->commands = recipe_reserve(arena, subject->site->cluster_flags, pv,
                                       value_with(arena, NULL, "metadata", metadata));
}

bool diagnose_missing_claim(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    Lookup claim =
        objects_get(subject->objects, KIND_CLAIM, subject->name_space, claim_case->claim->name);
    if (!claim.known || claim.object)
        return false;
    if (claim_ephemeral_volume(claim_case))
        return report_unmade(claim_case);
    const char *set = claim_stateful_set(claim_case);
    Finding finding = {
        .cause = CAUSE_MISSING_CLAIM,
        .message = arena_printf(arena, "Claim %s does not exist", claim_case->title),
        .fix =
            set ? arena_printf(arena,
                               "Delete the pod: StatefulSet %s then makes it again, with a new, "
                               "empty claim. For earlier data, restore the claim first.",
                               set)
                : arena_printf(arena, "Create it in namespace %s, or correct the pod's claimName.",
                               subject->name_space),
    };
    const Value *earlier = earlier_pvs(claim_case);
    if (value_count(earlier) > 0) {
        Pv pv = pv_read(arena, value_at(earlier, 0));
        advise_return(claim_case, &pv, value_count(earlier) > 1, &finding);
        leave_choice_of_pv(claim_case, earlier, &finding);
    }
    return claim_report(claim_case, finding);
}

bool diagnose_foreign_claim(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const Value *pod = subject->pod, *owner = controller_reference(claim_case->claim->object);
    const char *uid = value_path_text(pod, "metadata.uid");
    if (!uid || text_equal(uid, value_get_text(owner, "uid")))
        return false;
    bool left_over = text_equal(value_get_text(owner, "kind"), "Pod") &&
                     text_equal(value_get_text(owner, "name"), object_name(pod));
    if (left_over && is_brand_new(subject, pod))
        return false;
    return claim_report(
        claim_case,
        (Finding){
            .cause = CAUSE_MISSING_CLAIM,
            .message = arena_printf(
                arena,
                "The ephemeral volume %s needs a claim of its own, but claim %s exists and %s",
                claim_case->claim->volume_name, claim_case->title,
                left_over ? "belongs to an earlier pod of that name" : "is not owned by the pod"),
            .fix = left_over
                       ? "The garbage collector should delete that claim: see its finalizers, "
                         "and check that the controller manager runs."
                       : "Give the pod or that volume another name. Leave the claim alone: "
                         "it may hold another workload's data.",
        });
}

/* Only a pod that is on a node keeps a claim from going. */
static const char *what_keeps(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const Value *pods =
        objects_pods_of_claim(subject->objects, subject->name_space, claim_case->claim->name);
    Strings users = {0};
    for (size_t i = 0; i < value_count(pods); i++)
        if (!text_empty(value_path_text(value_at(pods, i), "spec.nodeName")))
            strings_append(&users, arena, object_name(value_at(pods, i)));
    if (users.count > 0)
        return arena_printf(arena, "pod %s", list_in_words(arena, users));
    const Value *finalizers = value_path(claim_case->claim->object, "metadata.finalizers");
    return arena_printf(arena, "finalizer %s",
                        list_in_words(arena, value_strings(arena, finalizers)));
}

bool diagnose_terminating_claim(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const Claim *claim = claim_case->claim;
    Finding finding = {
        .cause = CAUSE_TERMINATING,
        .message = arena_printf(arena,
                                "Claim %s is being deleted, so no new pod can use it. It stays "
                                "until %s is gone",
                                claim_case->title, what_keeps(claim_case)),
        .fix = "A deletion cannot be undone. Once the claim has gone, create it again.",
    };
    if (!claim->bound || !claim->pv)
        return claim_report(claim_case, finding);
    Pv pv = pv_read(arena, claim->pv);
    const char *set = claim_stateful_set(claim_case);
    finding.pv = pv.name;
    finding.fix = arena_printf(
        arena,
        "A deletion cannot be undone. %s Once the claim has gone, take only the uid out of the "
        "PV's claimRef, and create the claim again with volumeName: %s.%s%s",
        pv_is_retained(&pv) ? "Its PV is on Retain, so the data stays when you end what keeps it."
                            : "Before any pod that uses it ends, set its PV to Retain, or the disk "
                              "is deleted with the claim.",
        pv.name,
        object_is_terminating(pv.object)
            ? " The PV is being deleted too and will need creating again: save its manifest now."
            : "",
        set ? arena_printf(arena,
                           " StatefulSet %s would make an empty claim first, so delete it "
                           "beforehand, only " ORPHANING ", and apply it again afterwards.",
                           set)
            : "");
    if (!pv_is_retained(&pv))
        finding.commands = recipe_retain(arena, subject->site->cluster_flags, &pv);
    return claim_report(claim_case, finding);
}

static bool report_lost_pv(const ClaimCase *claim_case) {
    Arena *arena = claim_case->subject->arena;
    const Value *claim = claim_case->claim->object;
    const char *name = value_path_text(claim, "spec.volumeName");
    Finding finding = {
        .cause = CAUSE_LOST_CLAIM,
        .message =
            arena_printf(arena, "Claim %s is Lost: it is marked as bound, but has no volumeName",
                         claim_case->title),
        .fix =
            "Set its volumeName to the PV that has its data. If it is a copy that never had any, "
            "remove its annotation pv.kubernetes.io/bind-completed.",
    };
    if (text_empty(name))
        return claim_report(claim_case, finding);
    Lookup pv = objects_get(claim_case->subject->objects, KIND_PV, NULL, name);
    finding.message = arena_printf(arena, "Claim %s is Lost: its PV %s no longer exists",
                                   claim_case->title, name);
    finding.fix =
        arena_printf(arena,
                     "Keep the claim. If the disk still exists, create PV %s for it "
                     "again, " PV_BY_HAND " that has this claim's namespace, "
                     "name and uid (%s). If not, restore the disk from a snapshot first.%s",
                     name, text_or(value_path_text(claim, "metadata.uid"), "not known"),
                     unfinished_doubt(claim_case->subject->site));
    return pv.known && !pv.object && claim_report(claim_case, finding);
}

bool diagnose_lost_claim(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const Claim *claim = claim_case->claim;
    if (!claim->pv || text_empty(value_path_text(claim->object, "spec.volumeName")))
        return report_lost_pv(claim_case);
    Pv pv = pv_read(arena, claim->pv);
    /* The binder mends both of these. Here it goes by the uid alone. */
    if (!pv.claim_ref || text_equal(value_get_text(pv.claim_ref, "uid"),
                                    value_path_text(claim->object, "metadata.uid")))
        return false;
    Finding finding = {.cause = CAUSE_LOST_CLAIM, .pv = pv.name};
    if (pv_names_claim(&pv, claim_case)) {
        finding.message =
            arena_printf(arena,
                         "Claim %s is Lost: the claimRef of its PV %s has the claim's "
                         "name but not its uid, as after a restore",
                         claim_case->title, pv.name);
        finding.fix =
            "Keep the claim. If the PV holds its data, set the PV to Retain, then put the "
            "claim's uid in the PV's claimRef.";
        finding.commands = recipe_reserve(arena, subject->site->cluster_flags, &pv, claim->object);
    } else {
        finding.message =
            arena_printf(arena, "Claim %s is Lost: its PV %s has gone to claim %s",
                         claim_case->title, pv.name, claim_reference_title(arena, pv.claim_ref));
        finding.fix = "Set the PV to Retain, and find out whose data it holds. Point its claimRef "
                      "back at this claim only once no pod uses the other; or give the pod a new "
                      "claim, restored from a snapshot.";
        if (!pv_is_retained(&pv))
            finding.commands = recipe_retain(arena, subject->site->cluster_flags, &pv);
    }
    return claim_report(claim_case, finding);
}

static bool waits_to_attach(const Case *subject, const char *pv) {
    const char *node = value_path_text(subject->pod, "spec.nodeName");
    if (text_empty(node))
        return false;
    const Value *attachments = objects_find(
        subject->objects,
        (Query){KIND_ATTACHMENT, .path = "spec.source.persistentVolumeName", .text = pv});
    for (size_t i = 0; i < value_count(attachments); i++) {
        const Value *attachment = value_at(attachments, i);
        if (text_equal(value_path_text(attachment, "spec.nodeName"), node))
            return !value_is_true(value_path(attachment, "status.attached"));
    }
    return false;
}

/* Of all that handle a bound PV, only the CSI attacher minds that it is being deleted. */
bool diagnose_terminating_pv(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    const Value *object = claim_case->claim->pv;
    if (!object_is_terminating(object) || !waits_to_attach(subject, object_name(object)))
        return false;
    Pv pv = pv_read(arena, object);
    Finding finding = {
        .cause = CAUSE_TERMINATING,
        .pv = pv.name,
        .message = arena_printf(arena,
                                "PV %s of claim %s is being deleted, so its driver does not "
                                "attach it to node %s",
                                pv.name, claim_case->title,
                                value_path_text(subject->pod, "spec.nodeName")),
    };
    advise_revival(arena, subject->site, &pv, &finding);
    return claim_report(claim_case, finding);
}
