#include "repair/migrate.h"

#include "model/affinity.h"
#include "model/pinned_place.h"
#include "rules/pin.h"

bool migrate_concerns(const Pv *pv, const Vocabulary *vocabulary) {
    return !pv->exempt && !pv->held &&
           (terms_use_key(pv->terms, BETA_ZONE_KEY) || terms_use_key(pv->terms, BETA_REGION_KEY) ||
            !pv_is_pinned(vocabulary, pv));
}

/* The CSINodes tell; where there are none to ask, the table of drivers does. */
static bool driver_sets_key(const Site *site, const Pv *pv, const char *key) {
    for (size_t i = 0; pv_is_csi(pv) && i < site->distinct.count; i++) {
        const Node *node = &site->distinct.items[i];
        bool registered = value_get(node->drivers, pv_driver_name(pv));
        if (node_label(node, key) &&
            (registered ? node_driver_has_key(node, pv_driver_name(pv), key)
                        : pv->driver->sets_beta_keys))
            return true;
    }
    return site->distinct.count == 0 && pv->driver->sets_beta_keys;
}

const char *migrate_outdated_key(const Site *site, const Pv *pv) {
    static const char *const keys[] = {BETA_ZONE_KEY, BETA_REGION_KEY};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (terms_use_key(pv->terms, keys[i]) && !driver_sets_key(site, pv, keys[i]))
            return keys[i];
    return NULL;
}

static Change refuse(ChangeKind kind, const char *refusal) {
    return (Change){.kind = kind, .refusal = refusal};
}

static Change gated(Gate *gate, ChangeKind kind, const Value *object) {
    if (!gate->nodes)
        return refuse(kind, "there is no node to check it against");
    Pv after = pv_read(gate->arena, object);
    Verdict verdict = gate_check(gate, &after);
    return verdict.refusal ? refuse(kind, verdict.refusal)
                           : (Change){.kind = kind, .object = object, .caveat = verdict.caveat};
}

static bool allows_other_nodes(Gate *gate, const Value *terms) {
    return pin_find_conflict(gate, terms).expression ||
           (pv_is_pinned(gate->vocabulary, gate->before) && !pin_is_complete(gate, terms));
}

static Change rename_keys(Arena *arena, const Site *site, const Volume *volume) {
    const Pv *pv = &volume->pv;
    Gate gate = site_gate(arena, site, volume);
    const Placement *placement = gate.placement;
    const Value *terms = terms_rename_key(arena, pv->terms, BETA_ZONE_KEY, ZONE_KEY);
    terms = terms_rename_key(arena, terms, BETA_REGION_KEY, REGION_KEY);
    /* Renamed, a pin that is wrong or too wide would send the pod where the disk cannot attach. */
    bool comparable = placement->verified && !placement->unknown_zones;
    if (comparable && (allows_other_nodes(&gate, pv->terms) || allows_other_nodes(&gate, terms)))
        return refuse(
            CHANGE_RENAME,
            arena_printf(arena,
                         "the disk is in %s, but the node affinity allows other nodes: "
                         "that takes `pv-labeler repair`",
                         placement_describe(arena, placement->zones, placement_region(placement))));
    return gated(&gate, CHANGE_RENAME,
                 value_with(arena, pv->object, "spec.nodeAffinity",
                            affinity_with_terms(arena, pv->affinity, terms)));
}

static Change pin(Arena *arena, const Site *site, const Volume *volume) {
    const Pv *pv = &volume->pv;
    Policy policy = *site->policy;
    policy.pin = PIN_ALL;
    PlanInput input = site_plan_input(site, volume);
    Plan plan = plan_pv(arena, &input, &policy);
    if (plan_changes_affinity(&plan, pv)) {
        Gate gate = site_gate(arena, site, volume);
        return gated(&gate, CHANGE_PIN, plan.object);
    }
    if (plan.problem)
        return refuse(CHANGE_PIN, plan.problem);
    Plan fresh = plan_afresh(arena, site, volume);
    if (plan_changes_affinity(&fresh, pv))
        return refuse(
            CHANGE_PIN,
            "its affinity names no zone and cannot be edited; that takes `pv-labeler repair`");
    return (Change){0};
}

Change migrate_volume(Arena *arena, const Site *site, const Volume *volume) {
    const Pv *pv = &volume->pv;
    if (!migrate_concerns(pv, site->policy->vocabulary))
        return (Change){0};
    if (migrate_outdated_key(site, pv))
        return rename_keys(arena, site, volume);
    return volume->answer && !pv_is_pinned(site->policy->vocabulary, pv) ? pin(arena, site, volume)
                                                                         : (Change){0};
}
