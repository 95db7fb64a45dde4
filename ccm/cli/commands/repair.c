#include <stdio.h>

#include "base/text.h"
#include "cli/commands/repair_plan.h"
#include "cli/commands/swap_console.h"
#include "cli/operands.h"
#include "cli/pv_changes.h"
#include "cli/terminal.h"
#include "model/objects.h"
#include "repair/swap_marks.h"
#include "swap/pods.h"

enum { MOST_ATTEMPTS = 4 };

static struct {
    SwapFlags swap;
    bool all, to_csi;
} options;

static const Flag flags[] = {
    {"all", FLAG_BOOL, &options.all, NULL, NULL,
     "every PV whose fix needs no judgement; with -n, those of that namespace's claims", 0},
    {"to-csi", FLAG_BOOL, &options.to_csi, NULL, NULL, "also turn in-tree PVs into CSI ones", 0},
    SWAP_FLAGS(options.swap, "2m"),
    {0},
};

typedef struct Repairer {
    Console console;
    size_t changed, refused, failed;
} Repairer;

/* Findings word their advice for a reader who has yet to run this command. */
static void print_reasons(const RepairPlan *plan) {
    for (const Finding *each = plan->cure.cured.items;
         each < plan->cure.cured.items + plan->cure.cured.count; each++) {
        print_line(STYLE_PLAIN, "  %s.", each->message);
        if (each->cause == CAUSE_STORAGE_ZONE)
            print_line(STYLE_YELLOW, "  Go on only if that zone's disks attach to every node.");
        else if (each->cause == CAUSE_PINS_NOTHING)
            print_line(STYLE_YELLOW, "  Whatever a pod wrote on another node stays there.");
    }
    if (plan->revives)
        print_line(STYLE_PLAIN, "  It was deleted while it is Bound; the new one is not deleted.");
    if (plan->converts)
        print_line(STYLE_PLAIN, "  It becomes a volume of the CSI driver %s, with the handle %s.",
                   value_path_text(plan->wanted, "spec.csi.driver"),
                   value_path_text(plan->wanted, "spec.csi.volumeHandle"));
}

static void print_plan(const Session *session, const RepairPlan *plan) {
    Pv before = pv_read(session->arena, plan->stored),
       after = pv_read(session->arena, plan->wanted);
    print_line(STYLE_BOLD, "pv/%s: %s", before.name, plan->in_place ? "patch" : "replace");
    print_reasons(plan);
    print_pv_changes(session->arena, &before, &after);
    for (size_t i = 0; i < plan->cure.notes.count; i++)
        print_line(STYLE_YELLOW, "  note: %s", plan->cure.notes.items[i].message);
    if (plan->in_place)
        return;
    console_print_steps(&session->journal);
    if (plan->evicted)
        console_print_pods(plan->evicted);
    print_line(STYLE_PLAIN,
               "  The disk and the claim stay%s. Cannot be undone: the PV gets a new uid.",
               plan->evicted ? "" : ", and pods that run keep running");
}

static void print_stuck_pods(const RepairPlan *plan) {
    for (size_t i = 0; i < value_count(plan->stranded); i++)
        print_line(STYLE_YELLOW, "  Pod %s is stuck on node %s, and is evicted to start anew.",
                   object_name(value_at(plan->stranded, i)),
                   value_path_text(value_at(plan->stranded, i), "spec.nodeName"));
    for (size_t i = 0; i < value_count(plan->strays); i++)
        print_line(STYLE_YELLOW,
                   "  Pod %s is stuck on node %s, and is left there: it has no controller, names "
                   "its node, or has a claim that would go with it. Recreate it yourself.",
                   object_name(value_at(plan->strays, i)),
                   value_path_text(value_at(plan->strays, i), "spec.nodeName"));
}

static void print_left(const RepairPlan *plan) {
    for (const Finding *each = plan->cure.left.items;
         each < plan->cure.left.items + plan->cure.left.count; each++)
        print_line(STYLE_RED, "  refused: %s. %s", each->message, each->fix);
}

static Clearance clear(Session *session, const RepairPlan *plan) {
    const Value *pod = value_at(plan->stranded, 0);
    Clearance clearance =
        preflight_patch_rights(session, plan->in_place, pod ? object_namespace(pod) : NULL);
    return clearance == CLEARANCE_GIVEN && plan->wanted && !plan->in_place
               ? preflight(session, plan->evicted)
               : clearance;
}

static bool evict_stranded(Session *session, const RepairPlan *plan) {
    for (size_t i = 0; i < value_count(plan->stranded); i++)
        for (unsigned tries = 1; !pod_evict(session, value_at(plan->stranded, i), false); tries++)
            if (tries == MOST_ATTEMPTS || !session_may_retry(session))
                return false;
    return true;
}

static ExitStatus fail(Repairer *repairer, const Session *session) {
    print_line(STYLE_RED, "  stopped: %s", session->error.message);
    repairer->failed++;
    return EXIT_FINDINGS;
}

static ExitStatus refuse(Repairer *repairer, const Session *session, Clearance clearance) {
    repairer->refused++;
    return console_refuse(&repairer->console, session, clearance);
}

/* Applying the old one again would take off no label that was only added. */
static bool outdates_manifest(const RepairPlan *plan) {
    const Value *old = value_path(plan->stored, "metadata.labels");
    const Value *new = value_path(plan->wanted, "metadata.labels");
    for (size_t i = 0; i < value_count(old); i++)
        if (!value_equal(value_at(old, i), value_get(new, value_key_at(old, i))))
            return true;
    return !value_equal(value_get(plan->stored, "spec"), value_get(plan->wanted, "spec"));
}

/* Sets `*ret_again` if the patch met another change, or its reply was lost. */
static ExitStatus carry_out(Repairer *repairer, Session *session, const RepairPlan *plan,
                            bool *ret_again) {
    const char *path = kube_path(session->arena, KUBE_PVS, NULL, object_name(plan->stored));
    if (plan->in_place && !session_change(session, path, plan->stored, plan->wanted)) {
        *ret_again &= session_may_retry(session);
        return *ret_again ? EXIT_ALL_WELL : fail(repairer, session);
    }
    *ret_again = false;
    if (plan->wanted && !plan->in_place &&
        console_begin(&repairer->console, session) != EXIT_ALL_WELL) {
        repairer->failed++;
        return EXIT_FINDINGS;
    }
    if (plan->wanted && outdates_manifest(plan))
        console_print_manifest(plan->stored, plan->wanted);
    if (!evict_stranded(session, plan))
        return fail(repairer, session);
    repairer->changed++;
    return EXIT_ALL_WELL;
}

static ExitStatus attempt(Repairer *repairer, const Volume *known, bool *ret_again) {
    SCRATCH(arena);
    Session session = console_session(&repairer->console, arena);
    const char *name = known->pv.name;
    const Value *stored;
    bool may_repeat = *ret_again;
    *ret_again = false;
    if (!session_get(&session, arena, kube_path(arena, KUBE_PVS, NULL, name), &stored))
        return fail(repairer, &session);
    RepairPlan plan = {0};
    Clearance clearance =
        same_uid(stored, known->pv.object)
            ? repair_plan(&session, &repairer->console.snapshot, stored, known,
                          (RepairRequest){!options.all, options.to_csi}, &plan)
            : session_refuse(&session, "it was deleted or replaced meanwhile; run this again");
    bool acts = clearance == CLEARANCE_GIVEN && (plan.wanted || value_count(plan.stranded) > 0);
    if (acts && plan.wanted)
        print_plan(&session, &plan);
    else if (clearance == CLEARANCE_GIVEN && plan.cure.left.count == 0)
        print_line(STYLE_BOLD, "pv/%s: nothing to change", name);
    else
        print_line(STYLE_BOLD, "pv/%s:", name);
    print_stuck_pods(&plan);
    if (acts)
        clearance = clear(&session, &plan);
    if (clearance != CLEARANCE_GIVEN)
        return refuse(repairer, &session, clearance);
    print_left(&plan);
    ExitStatus status = EXIT_ALL_WELL;
    if (acts && options.swap.apply) {
        *ret_again = may_repeat;
        status = carry_out(repairer, &session, &plan, ret_again);
    } else {
        repairer->changed += acts;
    }
    repairer->refused += !*ret_again && plan.cure.left.count > 0;
    return status;
}

static ExitStatus repair_one(Repairer *repairer, const Volume *known) {
    ExitStatus status = EXIT_ALL_WELL;
    bool again = true;
    for (unsigned tries = 1; again; tries++) {
        again = tries < MOST_ATTEMPTS;
        status = attempt(repairer, known, &again);
    }
    putchar('\n');
    fflush(stdout);
    return status;
}

/* Only one who may write PVs can have marked this one, so the journal is no stranger's. */
static bool is_vouched_for(const Console *console, const Unfinished *unfinished) {
    Volumes listed = console->snapshot.volumes;
    for (size_t i = 0; i < listed.count; i++)
        if (text_equal(listed.items[i].pv.name, swap_pv(unfinished->journal.swaps)))
            return text_equal(value_get_text(listed.items[i].pv.annotations, SWAP_ANNOTATION),
                              object_name(unfinished->config_map));
    return false;
}

/* Sets `*ret_settled` unless the PV is to be planned afresh. */
static ExitStatus resume(Repairer *repairer, const Unfinished *unfinished, bool *ret_settled) {
    SCRATCH(arena);
    const Console *console = &repairer->console;
    Session session = console_session(console, arena);
    const Journal *journal = &unfinished->journal;
    *ret_settled = true;
    if (journal->operation != OPERATION_REPAIR ||
        (options.all && !is_vouched_for(console, unfinished))) {
        print_line(STYLE_BOLD, "pv/%s:", swap_pv(journal->swaps));
        return refuse(
            repairer, &session,
            session_refuse(&session, "its %s is unfinished; first run `%s`",
                           operation_name(journal->operation),
                           journal_command(arena, journal, console->snapshot.site.cluster_flags)));
    }
    ExitStatus status = console_resume(console, &session, unfinished, NULL);
    const Swap *swap = session.journal.swaps;
    *ret_settled = status != EXIT_ALL_WELL || !options.swap.apply;
    if (!*ret_settled && swap->replaced)
        console_print_manifest(swap->before, swap->after);
    repairer->failed += status != EXIT_ALL_WELL;
    repairer->changed += status == EXIT_ALL_WELL && !journal->failure;
    return status;
}

static bool name_pv(const Console *console, const char *text, Strings *names) {
    Context *context = console->context;
    Arena *arena = context->arena;
    Session session = console_session(console, arena);
    Operand operand;
    Unfinished unfinished;
    const Value *object;
    if (!operand_parse(arena, text, &operand))
        return false;
    bool is_pv = operand.kind == KIND_PV;
    if (!console_find_journal(console, is_pv ? operand.name : NULL, NULL, NULL, &unfinished))
        return false;
    if (!session_get(&session, arena,
                     kube_path(arena, is_pv ? KUBE_PVS : KUBE_CLAIMS,
                               is_pv ? NULL : console->name_space, operand.name),
                     &object))
        return FAIL(&context->error, "%s", session.error.message);
    if (!object && !unfinished.config_map)
        return is_pv ? FAIL(&context->error, "there is no PV %s", operand.name)
                     : FAIL(&context->error, "there is no claim %s in the namespace %s",
                            operand.name, console->name_space);
    const char *name = is_pv ? operand.name : value_path_text(object, "spec.volumeName");
    if (text_empty(name))
        return FAIL(&context->error, "claim %s has no PV; see `pv-labeler explain`", operand.name);
    if (!strings_contain(*names, name))
        strings_append(names, arena, name);
    return true;
}

static bool in_scope(const char *name_space) {
    return !options.swap.name_space || text_equal(name_space, options.swap.name_space);
}

/* Under --all, the unfinished repairs. The other PVs are looked at later. */
static bool name_unfinished(const Console *console, Strings *names) {
    Context *context = console->context;
    for (size_t i = 0; i < value_count(console->journals); i++) {
        Journal journal;
        if (!journal_read(context->arena, value_at(console->journals, i), &journal,
                          &context->error))
            return false;
        if (journal.operation == OPERATION_REPAIR && in_scope(swap_namespace(journal.swaps)))
            strings_append(names, context->arena, swap_pv(journal.swaps));
    }
    return true;
}

/* Goes on with the PV's journal, if it has one. Unless that settles it, adds it to `volumes`. */
static bool take_up(Repairer *repairer, const char *name, Volumes *volumes) {
    const Console *console = &repairer->console;
    Context *context = console->context;
    Arena *arena = context->arena;
    Unfinished unfinished;
    bool settled = false;
    if (!console_find_journal(console, name, NULL, NULL, &unfinished) ||
        (unfinished.config_map && resume(repairer, &unfinished, &settled) == EXIT_BAD_INPUT))
        return false;
    if (settled)
        return true;
    Session session = console_session(console, arena);
    const Value *stored;
    if (!session_get(&session, arena, kube_path(arena, KUBE_PVS, NULL, name), &stored))
        return FAIL(&context->error, "%s", session.error.message);
    if (stored)
        volumes_append(volumes, arena, repair_subject(arena, stored));
    return stored || unfinished.config_map || FAIL(&context->error, "there is no PV %s", name);
}

static bool is_for_all(const Console *console, const Volume *volume) {
    const Pv *pv = &volume->pv;
    Unfinished unfinished;
    return !pv->exempt && !pv->held && !pv_is_released(pv) && pv_role(pv) == ROLE_NONE &&
           in_scope(value_get_text(pv->claim_ref, "namespace")) &&
           console_find_journal(console, pv->name, NULL, NULL, &unfinished) &&
           !unfinished.config_map;
}

static bool needs_repair(Site *site, const Volume *volume) {
    SCRATCH(arena);
    Cure cure = cure_volume(arena, site, volume, false);
    return cure.cured.count + cure.left.count > 0 ||
           (options.to_csi && !pv_is_csi(&volume->pv) && volume->pv.driver->name);
}

static bool check_operands(Context *context, Strings operands) {
    static const char forms[] = "name PVs as pv/NAME or pvc/NAME, or pass --all";
    if (options.all == (operands.count > 0))
        return FAIL(&context->error, "%s%s", forms, options.all ? ", but not both" : "");
    for (size_t i = 0; i < operands.count; i++) {
        Operand operand;
        if (!operand_parse(context->arena, operands.items[i], &operand) ||
            (operand.kind != KIND_PV && operand.kind != KIND_CLAIM))
            return FAIL(&context->error, "cannot repair \"%s\"; %s", operands.items[i], forms);
    }
    return true;
}

static bool select_volumes(Repairer *repairer, Strings operands, Volumes *volumes) {
    const Console *console = &repairer->console;
    Strings names = {0};
    for (size_t i = 0; i < operands.count; i++)
        if (!name_pv(console, operands.items[i], &names))
            return false;
    if (options.all && !name_unfinished(console, &names))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!take_up(repairer, names.items[i], volumes))
            return false;
    Volumes listed = console->snapshot.volumes;
    for (size_t i = 0; i < listed.count; i++)
        if (is_for_all(console, &listed.items[i]))
            volumes_append(volumes, console->context->arena, listed.items[i].pv.object);
    return true;
}

static void print_tally(const Repairer *repairer) {
    if (repairer->changed + repairer->refused + repairer->failed == 0)
        print_line(STYLE_GREEN, "Nothing to do.");
    else if (options.swap.apply)
        print_line(STYLE_BOLD, "Repaired: %zu, refused: %zu, failed: %zu", repairer->changed,
                   repairer->refused, repairer->failed);
    else
        print_line(STYLE_BOLD, "To repair: %zu, refused: %zu. Nothing was written%s",
                   repairer->changed, repairer->refused,
                   repairer->changed ? "; --apply does it." : ".");
}

static void repairer_done_at_exit(Repairer *repairer) {
    console_done(&repairer->console);
}

static ExitStatus run(Context *context, Strings operands) {
    AUTO(repairer_done) Repairer repairer = {0};
    Snapshot *snapshot = &repairer.console.snapshot;
    Volumes volumes = {0};
    if (!check_operands(context, operands) ||
        !console_open(&repairer.console, context, &options.swap, options.all ? SNAPSHOT_PVS : 0) ||
        !select_volumes(&repairer, operands, &volumes))
        return EXIT_BAD_INPUT;
    snapshot_ask(snapshot, volumes);
    size_t next = 0;
    for (; next < volumes.count && !console_is_interrupted(); next++)
        if ((!options.all || needs_repair(&snapshot->site, &volumes.items[next])) &&
            repair_one(&repairer, &volumes.items[next]) == EXIT_BAD_INPUT)
            return EXIT_BAD_INPUT;
    snapshot_print_unchecked(snapshot);
    if (next < volumes.count)
        print_line(STYLE_RED, "Interrupted before pv/%s.", volumes.items[next].pv.name);
    print_tally(&repairer);
    return repairer.refused + repairer.failed > 0 || next < volumes.count ? EXIT_FINDINGS
                                                                          : EXIT_ALL_WELL;
}

const Command repair_command = {
    .name = "repair",
    .summary = "Correct a PV's labels and affinity; its disk and claim stay",
    .usage = "pv/NAME|pvc/NAME...|--all [--to-csi] [--apply] [FLAGS]",
    .description =
        "Shows, and with --apply makes, the fixes that audit advises for a PV's labels and node\n"
        "affinity. Where the affinity cannot be edited, it replaces the PV under its name, on\n"
        "Retain, while its pods keep running. Run it again, from any machine, to go on with one\n"
        "that was cut off. Where the disk is, it learns through --cloud-provider.\n",
    .examples = "  pv-labeler repair pvc/data-db-0 -n shop --cloud-provider aws\n"
                "  pv-labeler repair pv/ledger --cloud-provider aws --apply\n"
                "  pv-labeler repair --all --to-csi --cloud-provider aws\n",
    .flags = flags,
    .takes_operands = true,
    .run = run,
};
