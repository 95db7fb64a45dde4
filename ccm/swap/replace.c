#include "swap/replace.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/bind.h"
#include "model/objects.h"
#include "repair/steps.h"
#include "repair/swap_checks.h"
#include "repair/swap_pvs.h"
#include "swap/pods.h"

enum { TOUCH_EVERY_MS = 1000 };

static bool is_marked(const Work *work, const Value *pv) {
    return text_equal(object_annotation(pv, SWAP_ANNOTATION),
                      journal_name(work->arena, work->journal));
}

static const Value *marked(const Work *work, const Value *pv) {
    return swap_marked(work->arena, work->journal, pv);
}

/* Stores the journal, however fresh it is. A command that was taken for
 * dead then makes at most one write of the replacement, while the other may be dropping its copy.
 */
static bool confirm_hold(Work *work) {
    work->session->unsaved = true;
    return session_save(work->session);
}

static Progress create_successor(Work *work, const Swap *swap) {
    return work_wrote(confirm_hold(work) &&
                      session_create(work->session, KUBE_PVS, marked(work, swap->after)));
}

/* A tool that keeps the PV in Git has created it again in the gap, most likely without the claim's
 * uid, which would leave the claim Lost. */
static Progress yield_to_stranger(Work *work, const Swap *swap, const Value *stranger) {
    const Value *reference = value_path(swap->before, "spec.claimRef");
    const Value *theirs = value_path(stranger, "spec.claimRef");
    bool ours_or_free =
        !theirs ||
        (value_equal(value_get(theirs, "name"), value_get(reference, "name")) &&
         value_equal(value_get(theirs, "namespace"), value_get(reference, "namespace")) &&
         (!value_get(theirs, "uid") ||
          value_equal(value_get(theirs, "uid"), value_get(reference, "uid"))));
    bool adopts = swap_claim(swap) && ours_or_free && swap_same_disk(stranger, swap->before);
    if (adopts) {
        const Value *healed = value_with(work->arena, stranger, "spec.claimRef", reference);
        Progress progress = work_change_pv(work, stranger, marked(work, healed));
        if (progress == PROGRESS_FAILED)
            return progress;
    } else if (swap_claim(swap) && !work->give_up) {
        return work_stop(work,
                         "something else has created PV %s meanwhile, for another disk or claim. "
                         "Set that PV to Retain, and delete it",
                         swap_pv(swap));
    }
    return work_give_up(work,
                        "something else has created PV %s anew. If it comes from Git, pause the "
                        "tool that applies it",
                        swap_pv(swap));
}

/* Nothing comes before giving a claim its PV back. */
static Progress close_gap(Work *work, Swap *swap) {
    const Value *live;
    if (!swap_is_pending(swap) || !swap->sealed)
        return PROGRESS_DONE;
    if (!work_get_pv(work, swap_pv(swap), &live))
        return PROGRESS_FAILED;
    if (!live)
        return create_successor(work, swap);
    if (same_uid(live, swap->before))
        return PROGRESS_DONE;
    /* With a donor's disk it is the successor, though somebody has taken off its marks. */
    if (!(is_marked(work, live) || swap->donor) || !swap_same_disk(live, swap->after))
        return yield_to_stranger(work, swap, live);
    swap->replaced = work->session->unsaved = true;
    return PROGRESS_DONE;
}

static Progress stays_sound(Work *work, Swap *swap) {
    const Value *live, *claim;
    const char *name = swap_pv(swap);
    if (!swap_is_pending(swap))
        return PROGRESS_DONE;
    if (!work_get_pv(work, name, &live) || !work_get_claim_of(work, swap->before, &claim))
        return PROGRESS_FAILED;
    if (!same_uid(live, swap->before))
        return work->journal->step == STEP_REPLACE && swap->sealed
                   ? PROGRESS_AGAIN
                   : work_give_up(work, "PV %s was deleted meanwhile", name);
    const char *trouble = swap_claim(swap) ? swap_check_claim(work->arena, swap->before, claim,
                                                              work->journal->stops_pods)
                                           : NULL;
    if (trouble)
        return work_give_up(work, "%s", trouble);
    if (swap_spec_drifted(work->arena, swap->before, live))
        return work_give_up(work, "the spec of PV %s has changed meanwhile", name);
    if (object_annotation(live, SWAP_ANNOTATION) && !is_marked(work, live))
        return work_give_up(work, "another command is at work on PV %s", name);
    if (work->journal->step > STEP_RETAIN && !value_equal(live, marked(work, live)))
        return work_start_over(
            work, "something has changed the reclaim policy or the marks of PV %s", name);
    return PROGRESS_DONE;
}

static bool any_is_pending(const Journal *journal) {
    for (size_t i = 0; i < journal->count; i++)
        if (swap_is_pending(&journal->swaps[i]))
            return true;
    return false;
}

Progress swaps_stay_sound(Work *work) {
    const Journal *journal = work->journal;
    Progress progress =
        journal->step == STEP_REPLACE ? work_on_each(work, close_gap) : PROGRESS_DONE;
    if (progress != PROGRESS_DONE || !any_is_pending(journal))
        return progress;
    if (work->give_up)
        return work_give_up(work, "%s", work->give_up);
    progress = work_on_each(work, stays_sound);
    return progress == PROGRESS_DONE && journal->stops_pods && journal->step > STEP_EVICT
               ? pods_stay_off(work)
               : progress;
}

/* The steps read the PV again, and write only what was just checked. */
static bool is_as_planned(const Work *work, const Swap *swap, const Value *live) {
    return same_uid(live, swap->before) && !swap_spec_drifted(work->arena, swap->before, live) &&
           (!object_annotation(live, SWAP_ANNOTATION) || is_marked(work, live));
}

static Progress retain(Work *work, Swap *swap) {
    const Value *live;
    if (!swap_is_pending(swap))
        return PROGRESS_DONE;
    if (!work_get_pv(work, swap_pv(swap), &live))
        return PROGRESS_FAILED;
    if (!is_as_planned(work, swap, live))
        return PROGRESS_AGAIN;
    if (swap_claim(swap) && text_equal(phase_of(live), "Released") &&
        !text_equal(reclaim_policy(live), "Retain"))
        return work_give_up(work, "PV %s was released meanwhile", swap_pv(swap));
    /* A Retain that somebody chose since the plan was made must stay. */
    if (!is_marked(work, live) && text_equal(reclaim_policy(live), "Retain") &&
        !text_equal(reclaim_policy(swap->before), "Retain")) {
        Arena *lasting = work->session->arena;
        swap->before = with_reclaim_policy(lasting, swap->before, "Retain");
        swap->after = swap->after ? with_reclaim_policy(lasting, swap->after, "Retain") : NULL;
        work->session->unsaved = true;
    }
    return work_change_pv(work, live, marked(work, live));
}

Progress step_retain(Work *work) {
    return work_on_each(work, retain);
}

/* Deleting comes before stripping the finalizers, or their controllers would put them back. */
static Progress take_out(Work *work, Swap *swap, const Value *live) {
    const Value *after = swap_carry_over(work->arena, work->journal, swap, live);
    if (!swap->sealed || !value_equal(after, swap->after)) {
        swap->after = value_copy(work->session->arena, after);
        swap->sealed = work->session->unsaved = true;
    }
    if (!object_is_terminating(live))
        return work_delete_pv(work, live);
    if (value_count(value_path(live, "metadata.finalizers")) == 0)
        return work_wait(work, "PV %s to go", swap_pv(swap));
    return work_change_pv(work, live, value_with(work->arena, live, "metadata.finalizers", NULL));
}

/* A deletion of ours cannot be taken back, only followed by a creation. */
static Progress put_back(Work *work, Swap *swap) {
    const Value *live;
    if (!swap->given_up || !swap->sealed)
        return PROGRESS_DONE;
    if (!confirm_hold(work) || !work_get_pv(work, swap_pv(swap), &live))
        return PROGRESS_FAILED;
    if (!live)
        return create_successor(work, swap);
    if (!same_uid(live, swap->before) || !object_is_terminating(live) ||
        object_is_terminating(swap->before))
        return PROGRESS_DONE;
    Progress progress = work_change_pv(work, live, marked(work, live));
    return progress == PROGRESS_DONE ? take_out(work, swap, live) : progress;
}

static Progress check_donor(Work *work, const Swap *swap) {
    const Value *donor;
    const char *name = object_name(swap->donor);
    if (!work_get_pv(work, name, &donor))
        return PROGRESS_FAILED;
    if (same_uid(donor, swap->donor) && !object_is_terminating(donor) &&
        text_equal(reclaim_policy(donor), "Retain") &&
        value_equal(value_path(donor, "spec.claimRef.uid"),
                    value_path(swap->donor, "spec.claimRef.uid")))
        return PROGRESS_DONE;
    return work->journal->operation == OPERATION_MOVE
               ? work_start_over(work, "something has changed the scratch PV %s", name)
               : work_give_up(work, "something has changed the rollback PV %s", name);
}

/* The gate saw the attachments of the time when the plan was made. */
static Progress check_attached_nodes(Work *work, const Swap *swap) {
    const Value *attachments;
    if (!attachments_of_swaps(work, &attachments))
        return PROGRESS_FAILED;
    Pv after = pv_read(work->arena, swap->after);
    Demands demands = demands_of(work->arena, &after);
    for (size_t i = 0; i < value_count(attachments); i++) {
        const Value *attachment = value_at(attachments, i);
        const Node *node =
            site_node(work->session->options->site, value_path_text(attachment, "spec.nodeName"));
        Fit fit = node ? demands_fit(&demands, node) : FIT_ALLOWED;
        if (value_is_true(value_path(attachment, "status.attached")) && fit != FIT_ALLOWED &&
            fit != FIT_NO_DRIVER)
            return work_give_up(work,
                                "PV %s has since been attached to node %s, which it would shut out",
                                after.name, node->name);
    }
    return PROGRESS_DONE;
}

static Progress replace(Work *work, Swap *swap) {
    if (!swap_is_pending(swap))
        return PROGRESS_DONE;
    Progress progress = swap->donor ? check_donor(work, swap) : PROGRESS_DONE;
    if (progress == PROGRESS_DONE && work->journal->stops_pods)
        progress = disks_stay_detached(work);
    else if (progress == PROGRESS_DONE && work->resumed)
        progress = check_attached_nodes(work, swap);
    if (progress != PROGRESS_DONE)
        return progress;
    const Value *live;
    if ((swap->sealed && !confirm_hold(work)) || !work_get_pv(work, swap_pv(swap), &live))
        return PROGRESS_FAILED;
    return is_as_planned(work, swap, live) && value_equal(live, marked(work, live))
               ? take_out(work, swap, live)
               : PROGRESS_AGAIN;
}

Progress step_replace(Work *work) {
    Progress progress = work_on_each(work, put_back);
    return progress == PROGRESS_DONE ? work_on_each(work, replace) : progress;
}

/* The binder looks at a Lost claim only every 15 s, unless it changes. */
static Progress touch_claim(Work *work, const Value *claim) {
    Arena *arena = work->arena;
    Value *notes = value_new(arena, VALUE_OBJECT);
    value_set_text(arena, notes, NUDGE_ANNOTATION, timestamp_format(arena, clock_unix_ms(), 3));
    const Value *patch = value_with(arena, NULL, "metadata.annotations", notes);
    patch = value_with(arena, patch, "metadata.uid", value_path(claim, "metadata.uid"));
    const char *path = kube_path(arena, KUBE_CLAIMS, object_namespace(claim), object_name(claim));
    work->touched_ms = clock_now_ms();
    return session_send(work->session, arena, (KubeRequest){.method = "PATCH", path, patch}, NULL)
               ? PROGRESS_WAIT
               : PROGRESS_FAILED;
}

static Progress bind(Work *work, Swap *swap) {
    const Value *live, *claim;
    if (!swap->sealed && !swap->given_up)
        return PROGRESS_DONE;
    if (!work_get_pv(work, swap_pv(swap), &live) || !work_get_claim_of(work, live, &claim))
        return PROGRESS_FAILED;
    if (!swap_claim_lives(live, claim))
        return PROGRESS_DONE;
    if (!text_equal(phase_of(live), "Bound"))
        return work_wait(work, "the controller manager to bind PV %s", swap_pv(swap));
    if (text_equal(phase_of(claim), "Bound"))
        return PROGRESS_DONE;
    work_wait(work, "the controller manager to bind claim %s", object_name(claim));
    return clock_now_ms() - work->touched_ms < TOUCH_EVERY_MS ? PROGRESS_WAIT
                                                              : touch_claim(work, claim);
}

Progress step_bind(Work *work) {
    return work_on_each(work, bind);
}

static Progress finish(Work *work, Swap *swap) {
    Arena *arena = work->arena;
    const Value *live, *claim;
    if (!work_get_pv(work, swap_pv(swap), &live) || !work_get_claim_of(work, live, &claim))
        return PROGRESS_FAILED;
    if (!is_marked(work, live))
        return PROGRESS_DONE;
    const Value *wanted = swap_unmarked(arena, work->journal, live, swap->after);
    /* Or a further --rollback, meant for this move, would undo the one before it. */
    if (swap->given_up && work->journal->operation == OPERATION_MOVE) {
        Value *notes = value_edit(arena, value_path(wanted, "metadata.annotations"), VALUE_OBJECT);
        value_remove(notes, MOVED_FROM_ANNOTATION);
        wanted = value_with(arena, wanted, "metadata.annotations", notes);
    }
    const char *policy = reclaim_policy(swap->after);
    bool unbound = text_empty(value_path_text(live, "spec.claimRef.uid"));
    bool safe = (unbound || swap_claim_lives(live, claim)) &&
                !text_equal(phase_of(live), "Released") && !text_equal(phase_of(live), "Failed");
    Progress progress =
        work_change_pv(work, live, with_reclaim_policy(arena, wanted, safe ? policy : "Retain"));
    if (progress == PROGRESS_AGAIN && !safe && !text_equal(policy, "Retain"))
        session_report(work->session,
                       "PV %s stays on Retain, not %s: its claim was deleted, and its disk is kept",
                       swap_pv(swap), policy);
    return progress;
}

Progress step_finish(Work *work) {
    Progress progress = work_on_each(work, finish);
    /* The binder may have called the claim Lost only after it had bound the PV. */
    return progress == PROGRESS_DONE && swap_claim(work->journal->swaps) ? step_bind(work)
                                                                         : progress;
}
