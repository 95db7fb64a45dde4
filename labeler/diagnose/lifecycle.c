#include "diagnose/lifecycle.h"

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/advice.h"
#include "diagnose/unfinished.h"
#include "model/objects.h"

/* The time that pods may take to end, and a driver to detach and delete a disk. */
#define USUAL_DELETION_MS (5 * MINUTE_MS)

Finding lifecycle_released(Arena *arena, const Volume *volume) {
    const Pv *pv = &volume->pv;
    const char *size = value_path_text(pv->object, "spec.capacity.storage");
    const char *failure = value_path_text(pv->object, "status.message");
    const char *state =
        arena_printf(arena, "is kept%s%s", size ? ", with " : "", text_or(size, ""));
    Finding finding = {
        .cause = CAUSE_RELEASED,
        .severity = SEVERITY_INFO,
        .pv = pv->name,
        .fix = "To use the data again, put a new claim's name in the PV's spec.claimRef, with no "
               "uid. Only if nobody needs the data, and no other PV names the disk: delete the PV, "
               "then its disk.",
    };
    if (volume->answer && volume->answer->status == PVL_NOT_FOUND) {
        state = "was not found";
        finding.fix = "Check the account and region. If the disk is indeed gone, delete the PV.";
    } else if (pv_deletes_its_disk(pv)) {
        state = failure ? arena_printf(arena, "could not be deleted: %s", failure)
                        : "is still to be deleted";
        finding.fix = "To keep the data, set the PV to Retain at once. Otherwise see the PV's "
                      "Events, and check that its provisioner runs.";
    }
    finding.message = arena_printf(arena, "PV %s is %s: its claim is gone, and its disk %s",
                                   pv->name, pv->phase, state);
    return finding;
}

static bool deletion_is_overdue(const Value *object, int64_t now_unix_ms) {
    int64_t deleted_ms;
    return object_is_terminating(object) &&
           timestamp_parse(value_path_text(object, "metadata.deletionTimestamp"), &deleted_ms) &&
           now_unix_ms - deleted_ms > USUAL_DELETION_MS;
}

static const char *finalizers_of(Arena *arena, const Value *object) {
    return list_in_words(arena, value_strings(arena, value_path(object, "metadata.finalizers")));
}

void lifecycle_check_pv(Arena *arena, const Site *site, const Pv *pv, int64_t now_unix_ms,
                        Findings *findings) {
    if (!object_is_terminating(pv->object) || pv_is_ignored(pv))
        return;
    Finding finding = {.cause = CAUSE_TERMINATING, .severity = SEVERITY_WARNING, .pv = pv->name};
    if (text_equal(pv->phase, "Bound")) {
        finding.message = arena_printf(
            arena,
            "PV %s was deleted while it is Bound: it goes when its claim does%s, and until then a "
            "CSI driver attaches it to no further node",
            pv->name, pv_deletes_its_disk(pv) ? ", and its disk with it" : "");
        advise_revival(arena, site, pv, &finding);
    } else if (deletion_is_overdue(pv->object, now_unix_ms)) {
        finding.message =
            arena_printf(arena, "PV %s has been Terminating since %s, held by the finalizers %s",
                         pv->name, value_path_text(pv->object, "metadata.deletionTimestamp"),
                         finalizers_of(arena, pv->object));
        finding.fix = "See the PV's Events and VolumeAttachments, and check that its driver runs. "
                      "Remove a finalizer only once the cloud shows the disk detached; the disk "
                      "may then be left behind.";
    } else {
        return;
    }
    findings_append(findings, arena, finding);
}

void lifecycle_check_claim(Arena *arena, const Site *site, const Value *claim, Findings *findings) {
    bool lost = text_equal(value_path_text(claim, "status.phase"), "Lost");
    if (!lost && !object_is_terminating(claim))
        return;
    const char *pv = value_path_text(claim, "spec.volumeName");
    Finding finding = {
        .pv = text_empty(pv) ? NULL : pv,
        .claim = object_title(arena, claim),
    };
    if (journal_of_claim(site, finding.claim))
        return;
    if (lost) {
        finding.cause = CAUSE_LOST_CLAIM;
        finding.message =
            arena_printf(arena, "Claim %s is Lost: its PV %s is gone, or bound to another claim",
                         finding.claim, text_or(finding.pv, "(unnamed)"));
        finding.fix = arena_printf(
            arena,
            "Keep the claim. If the PV is gone and its disk is not, create the PV again "
            "on Retain, with the same name and a claimRef to this claim. Otherwise "
            "restore the data from a snapshot.%s",
            unfinished_doubt(site));
    } else {
        finding.cause = CAUSE_TERMINATING;
        finding.severity = SEVERITY_WARNING;
        finding.message = arena_printf(
            arena,
            "Claim %s was deleted: no new pod can use it, and it goes when its last pod does "
            "(finalizers: %s)",
            finding.claim, finalizers_of(arena, claim));
        finding.fix = "A deletion cannot be undone. To keep the data, set the claim's PV to Retain "
                      "before that pod ends.";
    }
    findings_append(findings, arena, finding);
}
