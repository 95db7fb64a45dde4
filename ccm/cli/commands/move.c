#include "base/text.h"
#include "cli/commands/swap_console.h"
#include "cli/operands.h"
#include "cli/terminal.h"
#include "model/bind.h"
#include "model/disk_id.h"
#include "repair/swap_pvs.h"
#include "swap/move_plan.h"

static struct {
    SwapFlags swap;
    MoveRequest request;
    bool rollback;
} options;

static const Flag flags[] = {
    {"to-zone", FLAG_TEXT, &options.request.zone, "ZONE", NULL,
     "the zone to move to, as its nodes are labelled", 0},
    {"from-snapshot", FLAG_LIST, &options.request.snapshots, "NAME", NULL,
     "restore this VolumeSnapshot, and take none; once for each claim", 0},
    {"rollback", FLAG_BOOL, &options.rollback, NULL, NULL,
     "go back to the disks from before the last move, or give up one that is unfinished", 0},
    {"snapshot-class", FLAG_TEXT, &options.request.snapshot_class, "NAME", NULL,
     "a VolumeSnapshotClass with the policy Delete; by default the driver's default or only one",
     0},
    {"storage-class", FLAG_TEXT, &options.request.storage_class, "NAME", NULL,
     "the StorageClass whose settings the copies get; by default each PV's own", 0},
    SWAP_FLAGS(options.swap, "1h"),
    {0},
};

static bool check_flags(const MoveRequest *request, Error *error) {
    if (options.rollback == (request->zone != NULL))
        return FAIL(error, "give either --to-zone or --rollback");
    if (request->zone && !is_label_value(request->zone))
        return FAIL(error, "--to-zone: \"%s\" cannot be a zone's name", request->zone);
    if (options.rollback &&
        (request->snapshots.count > 0 || request->snapshot_class || request->storage_class))
        return FAIL(error, "--rollback makes no copy, so it takes no snapshot and no class");
    if (request->snapshots.count > 0 && request->snapshot_class)
        return FAIL(error, "--from-snapshot takes no snapshot, so it needs no --snapshot-class");
    if (strings_contain(request->snapshots, "") || text_equal(request->snapshot_class, "") ||
        text_equal(request->storage_class, ""))
        return FAIL(error, "the name of a snapshot or a class is empty");
    return true;
}

static bool read_operands(Context *context, Strings operands, MoveRequest *request) {
    static const char forms[] = "name claims as pvc/NAME, or one pod as pod/NAME";
    for (size_t i = 0; i < operands.count; i++) {
        Operand operand;
        if (!operand_parse(context->arena, operands.items[i], &operand) ||
            !(operand.kind == KIND_CLAIM || (operand.kind == KIND_POD && operands.count == 1)))
            return FAIL(&context->error, "cannot move \"%s\"; %s", operands.items[i], forms);
        if (operand.kind == KIND_POD)
            request->pod = operand.name;
        else
            strings_insert(&request->claims, context->arena, operand.name);
    }
    return operands.count > 0 || FAIL(&context->error, "%s", forms);
}

static bool find_unfinished(const Console *console, const MoveRequest *request,
                            Unfinished *ret_unfinished) {
    if (!console_find_journal(console, NULL, NULL, request->pod, ret_unfinished))
        return false;
    for (size_t i = 0; !ret_unfinished->config_map && i < request->claims.count; i++)
        if (!console_find_journal(console, NULL, request->claims.items[i], NULL, ret_unfinished))
            return false;
    return true;
}

/* The pod may be gone because this very command has evicted it. */
static bool find_pods_claims(const Console *console, MoveRequest *request) {
    Context *context = console->context;
    Arena *arena = context->arena;
    Session session = console_session(console, arena);
    const Value *pod;
    Unfinished unfinished;
    if (!session_get(&session, arena,
                     kube_path(arena, KUBE_PODS, request->name_space, request->pod), &pod) ||
        (!pod && !move_find_claims_of_gone_pod(&session, request->name_space, request->pod,
                                               &request->claims)))
        return FAIL(&context->error, "%s", session.error.message);
    if (pod) {
        request->claims = pod_claims(arena, pod);
        return request->claims.count > 0 ||
               FAIL(&context->error, "pod %s uses no claim", request->pod);
    }
    if (!console_find_journal(console, NULL, NULL, request->pod, &unfinished))
        return false;
    for (size_t i = 0; i < unfinished.journal.count; i++)
        strings_insert(&request->claims, arena, swap_claim(&unfinished.journal.swaps[i]));
    return request->claims.count > 0 ||
           FAIL(&context->error, "there is no pod %s in the namespace %s", request->pod,
                request->name_space);
}

static void print_leftover_scratch(Session *session, const Swap *swap) {
    const char *name = object_name(swap->donor);
    const Value *scratch;
    if (session_get(session, session->arena, kube_path(session->arena, KUBE_PVS, NULL, name),
                    &scratch) &&
        scratch && !object_is_terminating(scratch))
        print_line(STYLE_YELLOW,
                   "The scratch PV %s is left Released, since its provisioner might create it "
                   "again with Delete. It names the live disk: keep it on Retain, and delete it "
                   "only after the provisioner has been restarted.",
                   name);
}

static void print_how_to_drop(const Console *console, const Journal *journal, const Swap *swap) {
    SCRATCH(arena);
    const char *cluster = console->snapshot.site.cluster_flags;
    const char *kept = swap_kept_name(arena, journal, swap);
    Pv old = pv_read(arena, swap->before);
    bool moves = journal->operation == OPERATION_MOVE;
    print_line(STYLE_PLAIN, "The %s disk of claim %s, %s, is kept as PV %s.",
               moves ? "old" : "copied", swap_claim(swap), disk_id_text(&old), kept);
    if (!moves || swap->snapshot)
        print_line(STYLE_YELLOW, "It alone has what was written since the %s.",
                   moves ? "snapshot" : "move");
    print_line(STYLE_PLAIN,
               "Once the pod runs and you have checked its data, drop that disk for good with:");
    if (value_get(old.annotations, PROVISIONED_BY_ANNOTATION))
        print_line(STYLE_PLAIN,
                   "  kubectl%s patch pv %s -p '{\"spec\":{\"persistentVolumeReclaimPolicy\":"
                   "\"Delete\"}}'",
                   cluster, kept);
    else
        print_line(STYLE_PLAIN, "  kubectl%s delete pv %s  # then delete that disk in the cloud",
                   cluster, kept);
}

static void print_outcome(const Console *console, Session *session) {
    const Journal *journal = &session->journal;
    bool moves = journal->operation == OPERATION_MOVE;
    for (const Swap *swap = journal->swaps; swap < journal->swaps + journal->count; swap++) {
        if (!swap->replaced)
            continue;
        console_print_manifest(swap->before, swap->after);
        if (moves)
            print_leftover_scratch(session, swap);
        print_line(STYLE_GREEN, "Claim %s %s%s.", swap_claim(swap),
                   moves ? "was moved to " : "is back on its old disk", text_or(journal->zone, ""));
    }
    /* A half-moved pod may need its old disks yet. */
    if (journal->failure)
        return;
    if (moves)
        print_line(STYLE_PLAIN, "To go back, without what is written from now on: %s",
                   journal_rollback_command(session->arena, journal,
                                            console->snapshot.site.cluster_flags));
    for (size_t i = 0; i < journal->count; i++)
        print_how_to_drop(console, journal, &journal->swaps[i]);
}

static void print_plan(const Journal *journal, const MovePlan *plan) {
    for (const Swap *swap = journal->swaps; swap < journal->swaps + journal->count; swap++)
        print_line(STYLE_BOLD, "pvc/%s (PV %s, %s): %s %s", swap_claim(swap), swap_pv(swap),
                   text_or(value_path_text(swap->before, "spec.capacity.storage"), "no size"),
                   journal->zone ? "move to" : "roll back to the disk of PV",
                   text_or(journal->zone, object_name(swap->donor)));
    console_print_steps(journal);
    console_print_pods(plan->pods);
    for (size_t i = 0; i < plan->cautions.count; i++)
        print_line(STYLE_YELLOW, "  %s", plan->cautions.items[i]);
    print_line(STYLE_PLAIN, "  No claim and no disk of yours is deleted, and nothing is scaled.");
    if (journal->operation == OPERATION_MOVE)
        print_line(STYLE_PLAIN,
                   "  Cannot be undone: the pods are down while the disks are copied, and a "
                   "rollback lacks what is written after the move. A copy has its class's type, "
                   "speed, key and tags, not those that were set on the disk by hand.");
    else
        print_line(STYLE_PLAIN,
                   "  Cannot be undone: no command puts back the disk that is taken out. Nothing "
                   "checks that the old disk still exists, or that its zone is up.");
}

static ExitStatus plan_and_move(const Console *console, const MoveRequest *request) {
    Session session = console_session(console, console->context->arena);
    MovePlan plan;
    Clearance clearance = move_plan(&session, request, &plan);
    for (size_t i = 0; i < plan.unmoved.count; i++)
        print_line(STYLE_PLAIN, "%s.", plan.unmoved.items[i]);
    if (clearance == CLEARANCE_GIVEN && session.journal.count == 0) {
        print_line(STYLE_GREEN, "Nothing to do.");
        return EXIT_ALL_WELL;
    }
    if (clearance == CLEARANCE_GIVEN) {
        print_plan(&session.journal, &plan);
        clearance = preflight(&session, plan.pods);
    }
    if (clearance != CLEARANCE_GIVEN)
        return console_refuse(console, &session, clearance);
    if (!options.swap.apply) {
        print_line(STYLE_BOLD, "Nothing was written; --apply does it.");
        return EXIT_ALL_WELL;
    }
    print_line(STYLE_BOLD, "%s:", request->zone ? "Moving" : "Rolling back");
    ExitStatus status = console_begin(console, &session);
    if (status == EXIT_ALL_WELL)
        print_outcome(console, &session);
    return status;
}

static bool is_what_was_asked(const Journal *journal, const MoveRequest *request) {
    if (options.rollback || journal->failure)
        return true;
    if (journal->operation != OPERATION_MOVE || !text_equal(journal->zone, request->zone))
        return false;
    /* Who names no snapshot expects the present data. */
    Strings snapshots = {0};
    SCRATCH(arena);
    for (size_t i = 0; i < journal->count && journal->swaps[i].snapshot; i++)
        strings_append(&snapshots, arena, journal->swaps[i].snapshot);
    return strings_same_set(request->snapshots, snapshots);
}

/* The claims that still need the command once this journal has ended. */
static Strings claims_left(Arena *arena, const Journal *ended, const MoveRequest *request) {
    Strings left = {0};
    for (size_t i = 0; i < request->claims.count; i++) {
        const char *claim = request->claims.items[i];
        const Swap *swap =
            journal_find_claim(ended, arena_printf(arena, "%s/%s", request->name_space, claim));
        /* The other claims of a pod may have been moved long ago: --rollback is not meant for them.
         */
        if (options.rollback ? swap && ended->operation == OPERATION_MOVE && swap->replaced
                             : !swap || swap->given_up)
            strings_insert(&left, arena, claim);
        else if (!swap)
            print_line(STYLE_PLAIN, "pvc/%s was no part of that, and is left as it is.", claim);
    }
    return left;
}

static ExitStatus resume(const Console *console, MoveRequest *request,
                         const Unfinished *unfinished) {
    Arena *arena = console->context->arena;
    Session session = console_session(console, arena);
    const Journal *journal = &unfinished->journal;
    if (!is_what_was_asked(journal, request))
        return console_refuse(
            console, &session,
            session_refuse(&session, "another %s of PV %s is unfinished; first run `%s`%s",
                           operation_name(journal->operation), swap_pv(journal->swaps),
                           journal_command(arena, journal, console->snapshot.site.cluster_flags),
                           journal->operation == OPERATION_MOVE ? ", or give it up with --rollback"
                                                                : ""));
    bool gives_up = options.rollback && journal->operation != OPERATION_ROLLBACK;
    ExitStatus status =
        console_resume(console, &session, unfinished, gives_up ? "--rollback was given" : NULL);
    if (status != EXIT_ALL_WELL || !options.swap.apply)
        return status;
    /* A rollback that had to be given up has not happened. */
    if (options.rollback && !gives_up && session.journal.failure)
        return EXIT_FINDINGS;
    if (!gives_up)
        print_outcome(console, &session);
    request->claims = claims_left(arena, &session.journal, request);
    return request->claims.count > 0 ? plan_and_move(console, request) : EXIT_ALL_WELL;
}

static ExitStatus run(Context *context, Strings operands) {
    MoveRequest request = options.request;
    AUTO(console_done) Console console = {0};
    if (!read_operands(context, operands, &request) || !check_flags(&request, &context->error) ||
        !console_open(&console, context, &options.swap, 0))
        return EXIT_BAD_INPUT;
    request.name_space = console.name_space;
    Unfinished unfinished;
    if ((request.pod && !find_pods_claims(&console, &request)) ||
        !find_unfinished(&console, &request, &unfinished))
        return EXIT_BAD_INPUT;
    return unfinished.config_map ? resume(&console, &request, &unfinished)
                                 : plan_and_move(&console, &request);
}

const Command move_command = {
    .name = "move",
    .summary = "Copy a claim's disk to another zone, and swap it in",
    .usage = "pvc/NAME...|pod/NAME --to-zone ZONE|--rollback [--apply] [FLAGS]",
    .description =
        "Shows, and with --apply carries out, a move of disks to another zone: it keeps pods off\n"
        "the PVs, evicts those that use them, copies each disk through a VolumeSnapshot, and puts\n"
        "the copy under the same claim. The old disk is kept for --rollback. It needs no cloud\n"
        "access. Run it again, from any machine, to go on with one that was cut off.\n",
    .examples = "  pv-labeler move pod/db-0 -n shop --to-zone us-west-2b\n"
                "  pv-labeler move pod/db-0 -n shop --to-zone us-west-2b --apply\n"
                "  pv-labeler move pvc/data --to-zone us-west-2b --from-snapshot nightly --apply\n"
                "  pv-labeler move pod/db-0 -n shop --rollback --apply\n",
    .flags = flags,
    .takes_operands = true,
    .run = run,
};
