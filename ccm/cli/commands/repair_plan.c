#include "cli/commands/repair_plan.h"

#include "base/text.h"
#include "model/migration.h"
#include "model/room.h"
#include "model/workload.h"
#include "repair/swap_checks.h"
#include "repair/swap_pvs.h"
#include "repair/to_csi.h"
#include "swap/engine.h"
#include "swap/pods.h"

const Value *repair_subject(Arena *arena, const Value *stored) {
    return value_with(arena, stored, "metadata.deletionTimestamp", NULL);
}

static Clearance convert(Session *session, Site *site, Volume volume, RepairPlan *plan) {
    const Value *migrations = NULL;
    if (to_csi_needs_migrations(&volume.pv) &&
        !session_list(session, session->arena, (KubeCollection){.path = VSPHERE_MIGRATIONS},
                      &migrations) &&
        session->status != 404)
        return CLEARANCE_BAD_INPUT;
    plan->wanted = to_csi(session->arena, site, &volume, migrations, &session->error);
    if (!plan->wanted)
        return CLEARANCE_REFUSED;
    /* It may now take labels that CSI migration would have turned against it. */
    volume.pv = pv_read(session->arena, plan->wanted);
    plan->wanted = cure_volume(session->arena, site, &volume, false).object;
    plan->converts = true;
    return CLEARANCE_GIVEN;
}

/* A webhook may put back what the patch takes out, so the result counts, not the status. */
static bool is_taken_in_place(Session *session, const RepairPlan *plan) {
    Pv before = pv_read(session->arena, plan->stored),
       after = pv_read(session->arena, plan->wanted);
    const Value *result;
    if (value_equal(before.affinity, after.affinity))
        return true;
    if (session_try_change(session, session->arena,
                           kube_path(session->arena, KUBE_PVS, NULL, before.name), plan->stored,
                           plan->wanted, &result))
        return value_equal(value_path(result, "spec.nodeAffinity"), after.affinity);
    /* The PV has changed, or the answer was lost: the real patch fails likewise, and is retried. */
    return session_may_retry(session);
}

static Clearance plan_replacement(Session *session, const Value *users, RepairPlan *plan) {
    Arena *arena = session->arena;
    Swap *swap = arena_alloc(arena, sizeof *swap);
    *swap =
        (Swap){swap_record(arena, plan->stored), .after = swap_recreatable(arena, plan->wanted)};
    /* Under another id the disk needs another attachment. */
    bool readdresses = !swap_same_disk(swap->before, swap->after);
    session->journal = (Journal){.operation = OPERATION_REPAIR,
                                 .step = STEP_RETAIN,
                                 .id = swap_new_id(arena),
                                 .stops_pods = readdresses && swap_claim(swap),
                                 .swaps = swap,
                                 .count = 1};
    if (!swap_claim(swap))
        return CLEARANCE_GIVEN;
    const Value *claim;
    if (!session_get(session, arena,
                     kube_path(arena, KUBE_CLAIMS, swap_namespace(swap), swap_claim(swap)), &claim))
        return CLEARANCE_BAD_INPUT;
    const char *trouble = swap_check_claim(arena, plan->stored, claim, readdresses);
    if (trouble)
        return session_refuse(session, "%s", trouble);
    if (!text_equal(phase_of(claim), "Bound"))
        return session_refuse(session, "claim %s is not Bound yet; try again", swap_claim(swap));
    Value *evicted = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; readdresses && i < value_count(users); i++)
        if (pod_takes_room(value_at(users, i)))
            value_append(arena, evicted, value_at(users, i));
    plan->evicted = readdresses ? evicted : NULL;
    return CLEARANCE_GIVEN;
}

static bool refuses_node(Arena *arena, const Value *object, const Node *node) {
    Pv pv = pv_read(arena, object);
    Demands demands = demands_of(arena, &pv);
    Fit fit = demands_fit_placed(&demands, node);
    return fit != FIT_ALLOWED && fit != FIT_NO_DRIVER;
}

/* A kubelet keeps the PV as it first read it, so the old one counts too. */
static bool is_stuck(Arena *arena, const Site *site, const Volume *volume, const RepairPlan *plan,
                     const Value *pod) {
    const Node *node = site_node(site, value_path_text(pod, "spec.nodeName"));
    if (!node || !text_equal(phase_of(pod), "Pending") || object_is_terminating(pod))
        return false;
    Gate gate = site_gate(arena, site, volume);
    return refuses_node(arena, plan->stored, node) ||
           (plan->wanted && refuses_node(arena, plan->wanted, node)) ||
           !placement_reaches(gate.vocabulary, gate.placement, node);
}

static Clearance find_stuck_pods(Session *session, const Site *site, const Volume *volume,
                                 const Value *users, RepairPlan *plan) {
    Arena *arena = session->arena;
    Value *stranded = value_new(arena, VALUE_ARRAY), *strays = value_new(arena, VALUE_ARRAY);
    const Value *claims = NULL;
    for (size_t i = 0; i < value_count(users); i++) {
        const Value *pod = value_at(users, i);
        if (!is_stuck(arena, site, volume, plan, pod))
            continue;
        KubeCollection all = {.path = kube_path(arena, KUBE_CLAIMS, object_namespace(pod), NULL)};
        if (!claims && !session_list(session, arena, all, &claims))
            return CLEARANCE_BAD_INPUT;
        bool returns = controller_reference(pod) && !pod_names_its_node(pod) &&
                       !swap_check_eviction(arena, pod, claims);
        value_append(arena, returns ? stranded : strays, pod);
    }
    plan->stranded = stranded;
    plan->strays = strays;
    return CLEARANCE_GIVEN;
}

static Clearance plan_change(Session *session, Site *site, Volume volume, RepairRequest request,
                             RepairPlan *plan) {
    plan->cure = cure_volume(session->arena, site, &volume, request.named);
    plan->revives = object_is_terminating(plan->stored);
    if (plan->cure.cured.count > 0 || plan->revives)
        plan->wanted = plan->cure.object;
    if (!request.to_csi || pv_is_csi(&volume.pv) || (!request.named && !volume.pv.driver->name))
        return CLEARANCE_GIVEN;
    if (volume.answer && volume.answer->status != PVL_OK)
        return session_refuse(session, "its disk could not be looked up: %s",
                              text_or(volume.answer->message, status_name(volume.answer->status)));
    volume.pv = pv_read(session->arena, plan->cure.object);
    return convert(session, site, volume, plan);
}

/* An address must not change while its disk is in use, and a long run read the attachments long
 * ago. Listing them is costly, so that is done only if a pod may have attached this one since. */
static bool refresh_attached(Session *session, Snapshot *snapshot, const Value *users,
                             Volume *volume) {
    bool may_be_attached = false;
    for (size_t i = 0; i < value_count(users); i++)
        may_be_attached |= pod_takes_room(value_at(users, i));
    return !may_be_attached || !migration_address(&volume->pv) || volume->attached.count > 0 ||
           snapshot_read_attachments(snapshot, (Volumes){volume, 1}, SNAPSHOT_WHOLE) ||
           FAIL(&session->error, "%s", snapshot->context->error.message);
}

Clearance repair_plan(Session *session, Snapshot *snapshot, const Value *stored,
                      const Volume *known, RepairRequest request, RepairPlan *ret_plan) {
    Arena *arena = session->arena;
    Site *site = &snapshot->site;
    RepairPlan *plan = ret_plan;
    *plan = (RepairPlan){.stored = stored};
    Pv pv = pv_read(arena, stored);
    const char *trouble = swap_check_pv(arena, &pv);
    if (!trouble && pv_is_ignored(&pv))
        trouble = "it is marked " IGNORE_KEY ", or is a placeholder";
    if (!trouble && site->nodes.count == 0)
        trouble = "there is no node to check it against";
    if (trouble)
        return session_refuse(session, "%s", trouble);
    Volume volume = *known;
    volume.pv = pv_read(arena, repair_subject(arena, stored));
    const Value *users = NULL;
    const char *claim = value_get_text(pv.claim_ref, "name");
    if (claim && text_equal(pv.phase, "Bound") &&
        !pods_of_claims(session, arena, value_get_text(pv.claim_ref, "namespace"),
                        (Strings){&claim, 1}, &users))
        return CLEARANCE_BAD_INPUT;
    if (!refresh_attached(session, snapshot, users, &volume))
        return CLEARANCE_BAD_INPUT;
    Clearance clearance = plan_change(session, site, volume, request, plan);
    if (clearance != CLEARANCE_GIVEN)
        return clearance;

    plan->in_place =
        plan->wanted && !plan->revives && !plan->converts && is_taken_in_place(session, plan);
    if (plan->wanted && !plan->in_place)
        clearance = plan_replacement(session, users, plan);
    /* While the PV is still wrong, a new pod would fare no better. */
    if (clearance != CLEARANCE_GIVEN || plan->evicted || plan->cure.left.count > 0)
        return clearance;
    return find_stuck_pods(session, site, &volume, users, plan);
}
