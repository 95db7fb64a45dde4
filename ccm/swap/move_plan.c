#include "swap/move_plan.h"

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/finding.h"
#include "model/affinity.h"
#include "model/bind.h"
#include "model/disk_id.h"
#include "model/objects.h"
#include "model/quantity.h"
#include "model/room.h"
#include "repair/swap_checks.h"
#include "repair/swap_pvs.h"
#include "repair/swap_scratch.h"
#include "swap/destination.h"
#include "swap/engine.h"
#include "swap/pods.h"

typedef struct Planner {
    Session *session;
    Arena *arena;
    const Site *site;
    const MoveRequest *request;
    Journal *journal;
    MovePlan *plan;
    Nodes in_zone;
} Planner;

static bool get(const Planner *planner, const char *collection, const char *name_space,
                const char *name, const Value **ret_object) {
    return session_get(planner->session, planner->arena,
                       kube_path(planner->arena, collection, name_space, name), ret_object);
}

static Clearance bad_input(const Planner *planner, const char *kind, const char *name) {
    session_refuse(planner->session, "there is no %s %s in the namespace %s", kind, name,
                   planner->request->name_space);
    return CLEARANCE_BAD_INPUT;
}

static Clearance leave(const Planner *planner, const Value *claim, const char *why) {
    strings_append(&planner->plan->unmoved, planner->arena,
                   arena_printf(planner->arena, "pvc/%s %s", object_name(claim), why));
    return CLEARANCE_GIVEN;
}

static void caution(const Planner *planner, const char *text) {
    if (!strings_contain(planner->plan->cautions, text))
        strings_append(&planner->plan->cautions, planner->arena, text);
}

static Clearance add_swap(const Planner *planner, const Value *claim, const Pv *pv, Swap swap) {
    Session *session = planner->session;
    Journal *journal = planner->journal;
    const char *trouble = swap_check_claim(planner->arena, pv->object, claim, true);
    if (trouble)
        return session_refuse(session, "%s", trouble);
    if (journal->count == JOURNAL_MOST_VOLUMES)
        return session_refuse(session, "the limit is %d claims in one move", JOURNAL_MOST_VOLUMES);
    swap.before = swap_record(planner->arena, pv->object);
    journal->swaps[journal->count++] = swap;
    return CLEARANCE_GIVEN;
}

static bool reaches_zone(const Planner *planner, const Pv *pv) {
    Demands demands = demands_of(planner->arena, pv);
    for (size_t i = 0; i < planner->in_zone.count; i++) {
        Node node = planner->in_zone.items[i];
        node.drivers = NULL;
        if (demands_fit(&demands, &node) == FIT_ALLOWED)
            return true;
    }
    return strings_contain(affinity_zones(planner->arena, NULL, pv->terms), planner->request->zone);
}

static Clearance plan_move_of(const Planner *planner, const Value *claim, const Pv *pv) {
    Session *session = planner->session;
    const Vocabulary *vocabulary = planner->site->policy->vocabulary;
    if (reaches_zone(planner, pv)) {
        if (pv->driver->provider && !pv->affinity && !pv_label(pv, ZONE_KEY) &&
            !pv_label(pv, BETA_ZONE_KEY) && !(pv->dynamic && pv_is_csi(pv)))
            return session_refuse(session,
                                  "PV %s does not say which zone its disk is in; first run "
                                  "`pv-labeler repair pv/%s` with the cloud's flags",
                                  pv->name, pv->name);
        return leave(
            planner, claim,
            arena_printf(planner->arena, "can be used in %s already", planner->request->zone));
    }
    if (!pv_is_csi(pv))
        return pv->driver->name
                   ? session_refuse(session,
                                    "PV %s is in-tree, and only a CSI volume has snapshots; first "
                                    "run `pv-labeler repair pv/%s --to-csi`",
                                    pv->name, pv->name)
                   : session_refuse(session,
                                    "PV %s is of the kind %s, which has no snapshots; copy the "
                                    "files to a new claim instead",
                                    pv->name, pv->kind);
    if (affinity_zones(planner->arena, vocabulary, pv->terms).count > 1)
        return session_refuse(session, "PV %s spans several zones, and a move makes a disk in one",
                              pv->name);
    return add_swap(planner, claim, pv, (Swap){0});
}

static const char *rollback_flaw(const Value *claim, const Pv *pv, const Pv *kept) {
    if (!kept->object)
        return "is gone";
    if (pv_role(kept) != ROLE_ROLLBACK || !text_equal(kept->kind, pv->kind) ||
        !text_equal(value_get_text(kept->annotations, ROLE_FOR_ANNOTATION), pv->name))
        return "is not this PV's";
    if (object_is_terminating(kept->object) || !text_equal(reclaim_policy(kept->object), "Retain"))
        return "is being deleted, or is not on Retain";
    if (!text_equal(value_get_text(kept->claim_ref, "name"), kept->name))
        return "was given to another claim";
    if (!text_equal(value_get_text(kept->claim_ref, "namespace"), object_namespace(claim)))
        return "has the data of a claim in another namespace";
    if (quantity_read(value_path_text(kept->object, "spec.capacity.storage")) <
        quantity_read(value_path_text(claim, "spec.resources.requests.storage")))
        return "is smaller than the claim has become";
    return NULL;
}

static Clearance plan_rollback_of(const Planner *planner, const Value *claim, const Pv *pv) {
    Arena *arena = planner->arena;
    const char *name = value_get_text(pv->annotations, MOVED_FROM_ANNOTATION);
    const Value *object;
    if (text_empty(name))
        return leave(planner, claim, "has no move to roll back");
    if (!get(planner, KUBE_PVS, NULL, name, &object))
        return CLEARANCE_BAD_INPUT;
    Pv kept = pv_read(arena, object);
    const char *flaw = rollback_flaw(claim, pv, &kept);
    if (flaw)
        return session_refuse(planner->session, "the rollback PV %s of claim %s %s", name,
                              object_name(claim), flaw);
    Clearance clearance = add_swap(planner, claim, pv, (Swap){.donor = swap_record(arena, object)});
    if (clearance != CLEARANCE_GIVEN)
        return clearance;
    Swap *swap = &planner->journal->swaps[planner->journal->count - 1];
    swap->after = swap_transplant(arena, planner->journal, swap);
    caution(planner,
            arena_printf(arena,
                         "Claim %s goes back to its data of %s. What was written since stays only "
                         "on the disk that is taken out.",
                         object_name(claim),
                         text_or(value_path_text(object, "metadata.creationTimestamp"), "then")));
    return CLEARANCE_GIVEN;
}

static Clearance plan_claim(const Planner *planner, const char *name) {
    Session *session = planner->session;
    const Value *claim, *object = NULL;
    if (!get(planner, KUBE_CLAIMS, planner->request->name_space, name, &claim))
        return CLEARANCE_BAD_INPUT;
    if (!claim)
        return bad_input(planner, "claim", name);
    const char *pv_name = value_path_text(claim, "spec.volumeName");
    if (text_empty(pv_name) && planner->request->pod)
        return leave(planner, claim, "has no disk yet");
    if (!text_empty(pv_name) && !get(planner, KUBE_PVS, NULL, pv_name, &object))
        return CLEARANCE_BAD_INPUT;
    if (!object || !text_equal(phase_of(claim), "Bound"))
        return session_refuse(session,
                              "claim %s is not Bound; see `pv-labeler explain pvc/%s -n %s`", name,
                              name, planner->request->name_space);
    Pv pv = pv_read(planner->arena, object);
    const char *trouble = swap_check_pv(planner->arena, &pv);
    if (!trouble && object_is_terminating(object))
        trouble = "it is being deleted; `pv-labeler repair` takes that back";
    if (trouble)
        return session_refuse(session, "PV %s: %s", pv.name, trouble);
    return (planner->request->zone ? plan_move_of : plan_rollback_of)(planner, claim, &pv);
}

static Clearance find_zone(Planner *planner) {
    const Site *site = planner->site;
    const char *zone = planner->request->zone;
    for (size_t i = 0; i < site->nodes.count; i++)
        if (text_equal(node_zone(&site->nodes.items[i], site->policy->vocabulary), zone))
            nodes_append(&planner->in_zone, planner->arena, site->nodes.items[i]);
    if (planner->in_zone.count > 0)
        return CLEARANCE_GIVEN;
    return session_refuse(planner->session, "no node is in the zone %s (the nodes' zones: %s)",
                          zone, list_in_words(planner->arena, site->zones));
}

/* Gives each swap a class that provisions where this node is. False if one has none. */
static bool steer_to(const Planner *planner, const Value *const *classes, const Node *node) {
    for (size_t i = 0; i < planner->journal->count; i++) {
        Swap *swap = &planner->journal->swaps[i];
        Pv pv = pv_read(planner->arena, swap->before);
        swap->class =
            scratch_steer(planner->arena, planner->site->policy->vocabulary, classes[i], &pv, node);
        if (!swap->class) {
            session_refuse(planner->session, "the driver %s reports a zone on no node in %s",
                           pv_driver_name(&pv), planner->request->zone);
            return false;
        }
        if (!class_allows(classes[i], node->labels)) {
            session_refuse(planner->session,
                           "the allowedTopologies of the StorageClass %s exclude %s; name another "
                           "with --storage-class",
                           object_name(classes[i]), planner->request->zone);
            return false;
        }
    }
    planner->journal->node_labels = node->labels;
    return true;
}

static Clearance choose_storage_classes(const Planner *planner) {
    const Value *classes[JOURNAL_MOST_VOLUMES] = {0};
    for (size_t i = 0; i < planner->journal->count; i++) {
        Pv pv = pv_read(planner->arena, planner->journal->swaps[i].before);
        const char *name = text_or(planner->request->storage_class, storage_class_of(pv.object));
        if (!text_empty(name) && !get(planner, KUBE_STORAGE_CLASSES, NULL, name, &classes[i]))
            return CLEARANCE_BAD_INPUT;
        if (!classes[i] && planner->request->storage_class) {
            session_refuse(planner->session, "there is no StorageClass %s", name);
            return CLEARANCE_BAD_INPUT;
        }
        const char *trouble =
            swap_check_restoring(planner->arena, &pv, classes[i], planner->request->zone);
        if (trouble)
            return session_refuse(planner->session, "PV %s: %s", pv.name, trouble);
        if (driver_restoring(pv_driver_name(&pv)) == RESTORING_UNKNOWN)
            caution(planner,
                    arena_printf(planner->arena,
                                 "It is not known whether the driver %s restores in "
                                 "another zone. If it does not, the old disk stays in use.",
                                 pv_driver_name(&pv)));
    }
    for (size_t i = 0; i < planner->in_zone.count; i++)
        if (steer_to(planner, classes, &planner->in_zone.items[i]))
            return CLEARANCE_GIVEN;
    return CLEARANCE_REFUSED;
}

static Clearance choose_snapshot_classes(const Planner *planner) {
    Session *session = planner->session;
    const Value *classes;
    if (!session_list(session, planner->arena, (KubeCollection){.path = KUBE_SNAPSHOT_CLASSES},
                      &classes))
        return session->status == 404
                   ? session_refuse(session, "the cluster has no VolumeSnapshots; install their "
                                             "CRDs and the snapshot controller")
                   : CLEARANCE_BAD_INPUT;
    for (size_t i = 0; i < planner->journal->count; i++) {
        Swap *swap = &planner->journal->swaps[i];
        Pv pv = pv_read(planner->arena, swap->before);
        const char *trouble = swap_choose_snapshot_class(
            planner->arena, &pv, classes, planner->request->snapshot_class, &swap->snapshot_class);
        if (trouble)
            return session_refuse(session, "%s", trouble);
    }
    return CLEARANCE_GIVEN;
}

static void tell_age(const Planner *planner, const Swap *swap, const Value *snapshot) {
    const char *taken = text_or(value_path_text(snapshot, "status.creationTime"),
                                value_path_text(snapshot, "metadata.creationTimestamp"));
    int64_t now_ms = session_server_unix_ms(planner->session), taken_ms = now_ms;
    timestamp_parse(text_or(taken, ""), &taken_ms);
    int64_t age_ms = MAX_OF(now_ms - taken_ms, SECOND_MS);
    age_ms -= age_ms % (age_ms > HOUR_MS ? MINUTE_MS : SECOND_MS);
    caution(planner, arena_printf(planner->arena,
                                  "The snapshot %s is %s old (taken %s). Whatever was written to "
                                  "claim %s since will be missing from the copy.",
                                  swap->snapshot, duration_format(planner->arena, age_ms),
                                  text_or(taken, "at an unknown time"), swap_claim(swap)));
}

static Clearance assign_snapshot(const Planner *planner, const char *name) {
    Session *session = planner->session;
    const Journal *journal = planner->journal;
    const Value *snapshot;
    if (!get(planner, KUBE_SNAPSHOTS, planner->request->name_space, name, &snapshot))
        return CLEARANCE_BAD_INPUT;
    if (!snapshot)
        return bad_input(planner, "VolumeSnapshot", name);
    if (!value_is_true(value_path(snapshot, "status.readyToUse")) ||
        object_is_terminating(snapshot))
        return session_refuse(session, "the VolumeSnapshot %s is not ready to use", name);
    const char *source = value_path_text(snapshot, "spec.source.persistentVolumeClaimName");
    if (!source && journal->count > 1)
        return session_refuse(session, "the VolumeSnapshot %s does not say which claim it is of",
                              name);
    for (Swap *swap = journal->swaps; swap < journal->swaps + journal->count; swap++) {
        if (source && !text_equal(source, swap_claim(swap)))
            continue;
        if (swap->snapshot)
            return session_refuse(session, "two snapshots are of claim %s", swap_claim(swap));
        swap->snapshot = name;
        tell_age(planner, swap, snapshot);
        if (!source)
            caution(planner,
                    "The snapshot was imported, so nothing shows that it is of this disk.");
        return CLEARANCE_GIVEN;
    }
    return session_refuse(session, "the VolumeSnapshot %s is of claim %s, which is not to be moved",
                          name, source);
}

static Clearance assign_snapshots(const Planner *planner) {
    Clearance clearance = CLEARANCE_GIVEN;
    for (size_t i = 0; clearance == CLEARANCE_GIVEN && i < planner->request->snapshots.count; i++)
        clearance = assign_snapshot(planner, planner->request->snapshots.items[i]);
    for (size_t i = 0; clearance == CLEARANCE_GIVEN && i < planner->journal->count; i++)
        if (!planner->journal->swaps[i].snapshot)
            return session_refuse(planner->session, "claim %s needs a --from-snapshot too",
                                  swap_claim(&planner->journal->swaps[i]));
    return clearance;
}

static Clearance check_quotas(const Planner *planner) {
    KubeCollection all = {
        .path = kube_path(planner->arena, KUBE_QUOTAS, planner->request->name_space, NULL)};
    const Value *quotas;
    if (!session_list(planner->session, planner->arena, all, &quotas))
        return CLEARANCE_BAD_INPUT;
    QuotaNeeds needs = {0};
    for (size_t i = 0; i < planner->journal->count; i++) {
        const Swap *swap = &planner->journal->swaps[i];
        needs.claims++;
        needs.snapshots += !swap->snapshot;
        needs.bytes += quantity_read(value_path_text(swap->before, "spec.capacity.storage"));
    }
    const char *trouble = swap_check_quotas(planner->arena, quotas, needs);
    return trouble ? session_refuse(planner->session, "%s", trouble) : CLEARANCE_GIVEN;
}

static Clearance plan_copies(const Planner *planner) {
    Clearance clearance = choose_storage_classes(planner);
    if (clearance == CLEARANCE_GIVEN)
        clearance = (planner->request->snapshots.count ? assign_snapshots
                                                       : choose_snapshot_classes)(planner);
    return clearance == CLEARANCE_GIVEN ? check_quotas(planner) : clearance;
}

static bool names_disk_of(const Pv *pv, const Value *other) {
    SCRATCH(arena);
    Pv read = pv_read(arena, other);
    return other && !text_equal(pv->name, read.name) &&
           disk_id_matches(disk_id_of(pv, NULL), disk_id_of(&read, NULL));
}

static bool shares_a_disk(const void *context, const Value *object) {
    SCRATCH(arena);
    const Journal *journal = context;
    Pv pv = pv_read(arena, object);
    if (pv_is_released(&pv))
        return false;
    for (const Swap *swap = journal->swaps; swap < journal->swaps + journal->count; swap++)
        if (names_disk_of(&pv, swap->before) || names_disk_of(&pv, swap->donor))
            return true;
    return false;
}

/* No fence keeps the other PV's pods from writing, and dropping the disk would take it from them.
 */
static Clearance check_sharing(const Planner *planner) {
    const Value *others;
    if (!session_list_some(planner->session, planner->arena, (KubeCollection){.path = KUBE_PVS},
                           shares_a_disk, planner->journal, &others))
        return CLEARANCE_BAD_INPUT;
    const char *name = object_name(value_at(others, 0));
    return value_count(others) == 0
               ? CLEARANCE_GIVEN
               : session_refuse(planner->session,
                                "PV %s names the same disk, and its pods would go on using it; see "
                                "`pv-labeler explain pv/%s`",
                                name, name);
}

static Clearance plan_pods(const Planner *planner) {
    Strings claims = {0};
    for (size_t i = 0; i < planner->journal->count; i++)
        strings_append(&claims, planner->arena, swap_claim(&planner->journal->swaps[i]));
    const Value *users;
    if (!pods_of_claims(planner->session, planner->arena, planner->request->name_space, claims,
                        &users))
        return CLEARANCE_BAD_INPUT;
    Value *evicted = value_new(planner->arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(users); i++)
        if (pod_takes_room(value_at(users, i)))
            value_append(planner->arena, evicted, value_at(users, i));
    planner->plan->pods = evicted;
    return destination_check(planner->session, users);
}

Clearance move_plan(Session *session, const MoveRequest *request, MovePlan *ret_plan) {
    Arena *arena = session->arena;
    *ret_plan = (MovePlan){0};
    session->journal = (Journal){
        .operation = request->zone ? OPERATION_MOVE : OPERATION_ROLLBACK,
        .step = STEP_RETAIN,
        .id = swap_new_id(arena),
        .stops_pods = true,
        .zone = request->zone,
        .pod = request->pod,
        .swaps = arena_array(arena, JOURNAL_MOST_VOLUMES, sizeof(Swap)),
    };
    Planner planner = {session,           arena,           session->options->site, request,
                       &session->journal, .plan = ret_plan};
    Clearance clearance = request->zone ? find_zone(&planner) : CLEARANCE_GIVEN;
    for (size_t i = 0; clearance == CLEARANCE_GIVEN && i < request->claims.count; i++)
        clearance = plan_claim(&planner, request->claims.items[i]);
    if (clearance != CLEARANCE_GIVEN || session->journal.count == 0)
        return clearance;
    clearance = check_sharing(&planner);
    if (clearance == CLEARANCE_GIVEN && request->zone)
        clearance = plan_copies(&planner);
    return clearance == CLEARANCE_GIVEN ? plan_pods(&planner) : clearance;
}

bool move_find_claims_of_gone_pod(Session *session, const char *name_space, const char *pod,
                                  Strings *ret_claims) {
    Arena *arena = session->arena;
    const Value *kept, *moved;
    if (!session_list(session, arena, (KubeCollection){KUBE_PVS, .label_selector = ROLE_LABEL},
                      &kept))
        return false;
    for (size_t i = 0; i < value_count(kept); i++) {
        const Value *pv = value_at(kept, i);
        const char *name = object_annotation(pv, ROLE_FOR_ANNOTATION);
        if (text_empty(name) || !text_equal(object_annotation(pv, MOVED_POD_ANNOTATION), pod))
            continue;
        if (!session_get(session, arena, kube_path(arena, KUBE_PVS, NULL, name), &moved))
            return false;
        const char *claim = value_path_text(moved, "spec.claimRef.name");
        if (claim && text_equal(value_path_text(moved, "spec.claimRef.namespace"), name_space))
            strings_insert(ret_claims, arena, claim);
    }
    return true;
}
