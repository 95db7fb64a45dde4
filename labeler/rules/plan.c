#include "rules/plan.h"

#include "base/text.h"
#include "model/affinity.h"
#include "model/pinned_place.h"
#include "rules/hold.h"
#include "rules/labels.h"
#include "rules/take_back.h"

enum { LONGEST_HELD_REASON = 1024, LONGEST_ZONE_LIST = 200 };

typedef struct Planner {
    Arena *arena;
    const PlanInput *input;
    const Pv *pv;
    const Policy *policy;
    const Vocabulary *vocabulary;
    Draft draft;
    Gate gate;
    Plan plan;
    bool corrected; /* the affinity was rewritten */
} Planner;

static bool mentions_zone(const Pv *pv, const Vocabulary *vocabulary) {
    for (size_t i = 0; i < value_count(pv->terms); i++) {
        const Value *expressions = term_expressions(value_at(pv->terms, i));
        for (size_t j = 0; j < value_count(expressions); j++)
            if (is_zone_key(vocabulary, expression_key(value_at(expressions, j))))
                return true;
    }
    return pv_label(pv, ZONE_KEY) || pv_label(pv, BETA_ZONE_KEY);
}

bool plan_wants_answer(const Pv *pv, const Vocabulary *vocabulary, bool verify) {
    if (pv->exempt || !pv->source)
        return false;
    if (verify || !pv->dynamic)
        return true;
    bool reachable_everywhere = pv_is_csi(pv) && !mentions_zone(pv, vocabulary);
    return !reachable_everywhere && !pv_is_pinned(vocabulary, pv);
}

static void warn(Planner *planner, const char *warning) {
    strings_append(&planner->plan.warnings, planner->arena, warning);
}

static const char *disk_place(const Planner *planner) {
    const Placement *placement = planner->gate.placement;
    return placement_describe(
        planner->arena, placement->zones,
        text_or(placement_region(placement),
                planner->input->answer ? planner->input->answer->region : NULL));
}

static bool is_refused(const Planner *planner, const Pv *pv) {
    return planner->input->nodes && is_refused_at_mount(planner->arena, pv, *planner->input->nodes);
}

static const char *nodes_regions_by_driver(const Planner *planner, const char *key) {
    Strings regions = nodes_label_values(planner->arena, *planner->input->nodes, key);
    if (regions.count == 0)
        return "the CSI driver has labelled no node";
    const char *list = strings_join(planner->arena, regions, ", ");
    return arena_printf(planner->arena, "nodes are in %s",
                        text_shorten(planner->arena, list, LONGEST_ZONE_LIST));
}

static const char *nodes_place(const Planner *planner) {
    if (!planner->input->nodes)
        return "the nodes are not known";
    if (planner->pv->driver->region_key)
        return nodes_regions_by_driver(planner, planner->pv->driver->region_key);
    Strings zones = nodes_zones(planner->arena, *planner->input->nodes, planner->vocabulary);
    if (zones.count == 0)
        return "no node has a zone label";
    const char *list = placement_describe(planner->arena, zones, NULL);
    return arena_printf(planner->arena, "nodes are in %s",
                        text_shorten(planner->arena, list, LONGEST_ZONE_LIST));
}

/* The stored reason changes only with its class, or a retry would write the PV each time. */
static const char *held_reason(const Planner *planner, const Answer *answer) {
    const char *prefix = arena_printf(planner->arena, "%s: ", status_name(answer->status));
    const char *stored = value_get_text(planner->pv->annotations, HELD_REASON_ANNOTATION);
    if (planner->input->stored && text_starts_with(stored, prefix))
        return stored;
    return arena_printf(planner->arena, "%s%s", prefix,
                        text_shorten(planner->arena, planner->plan.problem, LONGEST_HELD_REASON));
}

static void plan_failure(Planner *planner, const Answer *answer) {
    const PlanInput *input = planner->input;
    const Pv *pv = planner->pv;
    Plan *plan = &planner->plan;
    OnFailure on_failure = planner->policy->on_failure;
    bool malformed = answer->status == PVL_INVALID;
    plan->outcome = malformed ? OUTCOME_MALFORMED : OUTCOME_NO_ANSWER;
    plan->problem = text_or(answer->message, status_name(answer->status));
    plan->refuse = !input->stored && on_failure == ON_FAILURE_DENY;

    if (malformed || pv->dynamic || pv_is_pinned(planner->vocabulary, pv))
        return;
    bool hold = input->stored ? pv->held && !input->end_hold && on_failure != ON_FAILURE_ALLOW
                              : on_failure == ON_FAILURE_HOLD;
    if (hold && !input->stored && value_count(pv->terms) > 0) {
        plan->refuse = true;
        plan->problem = arena_printf(planner->arena,
                                     "%s. The PV has a node affinity of its own, to which no zone "
                                     "can be added later: try again, or add the zone to it",
                                     plan->problem);
    } else if (hold) {
        plan->outcome = OUTCOME_HELD;
        hold_apply(&planner->draft, held_reason(planner, answer));
    }
}

static void report_conflict(Planner *planner, const Value *expression) {
    Arena *arena = planner->arena;
    const Placement *placement = planner->gate.placement;
    bool stored = planner->input->stored;
    const char *place = disk_place(planner);
    if (is_region_key(planner->vocabulary, expression_key(expression)))
        place = placement_describe(arena, (Strings){0}, placement_region(placement));
    else if (placement_unzoned_segment(placement))
        place = "no zone";
    planner->plan.outcome = OUTCOME_CONFLICT;
    planner->plan.refuse = !stored && planner->policy->on_conflict == ON_CONFLICT_DENY;
    planner->plan.problem =
        arena_printf(arena, "the disk is in %s, but the node affinity has %s: %s", place,
                     expression_describe(arena, expression),
                     stored ? "the PV has to be recreated, which `pv-labeler repair` does"
                            : "correct or remove that expression");
}

static const char *no_node_fix(const Planner *planner) {
    const char *other_way = planner->pv->driver->zone_names_advice;
    if (!planner->input->nodes)
        return "give pv-labeler the cluster, so that it can pick a key that the nodes carry";
    if (!planner->gate.placement->unknown_zones)
        return "see that the cloud controller manager and the CSI driver label the nodes";
    return other_way ? arena_printf(planner->arena, "use --zone-map, or %s", other_way)
                     : "label the nodes, or use --zone-map";
}

static void report_no_node(Planner *planner, const char *obstacle) {
    planner->plan.outcome = OUTCOME_NO_NODE;
    planner->plan.node_limited = true;
    planner->plan.problem =
        arena_printf(planner->arena, "not pinned to %s, because %s (%s): %s", disk_place(planner),
                     obstacle, nodes_place(planner), no_node_fix(planner));
}

static bool may_get_affinity(const Planner *planner) {
    const Pv *pv = planner->pv;
    if (!planner->input->stored)
        return true;
    if (pv->affinity)
        return false;
    bool unbound = !pv->claim_ref && (text_equal(pv->phase, "Available") ||
                                      text_equal(pv->phase, "Pending") || !*pv->phase);
    return pv->held || planner->policy->pin == PIN_ALL ||
           (planner->policy->pin == PIN_UNBOUND && unbound);
}

static Wishes wished_labels(Planner *planner) {
    return labels_wanted(&planner->gate, planner->input->stored, &planner->plan.warnings);
}

static Choice grant(Planner *planner, const Wishes *wishes) {
    Choice choice = choose(&planner->gate, wishes, &planner->draft);
    planner->plan.node_limited |= choice.withheld;
    return choice;
}

/* From here on the gate compares with the draft as it now stands. */
static void rebase_gate(Planner *planner) {
    Pv *before = arena_alloc(planner->arena, sizeof *before);
    *before = *planner->pv;
    before->labels = value_edit(planner->arena, planner->draft.labels, VALUE_OBJECT);
    before->terms = value_path(planner->draft.affinity, "required.nodeSelectorTerms");
    planner->gate.before = before;
}

static void plan_from_affinity(Planner *planner) {
    const Placement *placement = planner->gate.placement;
    const Pv *pv = planner->pv;
    /* A label could only shut out a node that has the driver's key and other standard labels. */
    if (pv->driver->own_pin_suffices && !terms_use_key(pv->terms, ZONE_KEY) &&
        !terms_use_key(pv->terms, BETA_ZONE_KEY))
        return;
    Wishes wishes = wished_labels(planner);
    grant(planner, &wishes);
    planner->plan.node_limited |=
        placement->zones.count == 0 || !placement->region || placement->named_by_nodes;
}

/* Rewrites a new PV's affinity. With `afresh`, none of its topology expressions is kept. */
static bool correct_affinity(Planner *planner, bool afresh) {
    if (planner->input->stored || planner->policy->on_conflict != ON_CONFLICT_CORRECT)
        return false;
    Wishes wishes = wished_labels(planner);
    for (size_t i = 0; afresh && pv_is_translated_at_mount(planner->pv) && i < STANDARD_KEY_COUNT;
         i++) {
        wishes.relabel[i] = pv_label(planner->gate.before, standard_keys[i]);
        wishes.labels[i] = NULL;
    }
    wishes.pin = wishes.pin_or_nothing = true;
    wishes.terms = pin_without_topology(&planner->gate, wishes.terms, afresh);
    const Value *stray = pin_find_conflict(&planner->gate, wishes.terms).expression;
    Choice choice = stray ? (Choice){0} : grant(planner, &wishes);
    planner->plan.obstacle =
        stray ? arena_printf(planner->arena, "no node where the disk is meets %s",
                             expression_describe(planner->arena, stray))
              : choice.obstacle;
    if (!choice.pinned)
        return false;
    if (afresh) {
        rebase_gate(planner);
        wishes = wished_labels(planner);
        grant(planner, &wishes);
    }
    warn(planner, arena_printf(planner->arena, "the node affinity was corrected: the disk is in %s",
                               disk_place(planner)));
    planner->corrected = true;
    return true;
}

static void complete_topology(Planner *planner) {
    const Value *terms = planner->pv->terms;
    Wishes wishes = wished_labels(planner);
    wishes.pin = may_get_affinity(planner) && !pin_is_complete(&planner->gate, terms);
    /* A PV that is to be recreated anyway may lose an expression that no pin can be added to. */
    wishes.pin_or_nothing = wishes.pin && planner->input->distrust && value_count(terms) > 0;
    if (wishes.pin_or_nothing &&
        (grant(planner, &wishes).pinned || correct_affinity(planner, true)))
        return;
    wishes.pin_or_nothing = false;
    Choice choice = grant(planner, &wishes);
    if (choice.obstacle && (wishes.pin || !pv_is_pinned(planner->vocabulary, planner->pv)))
        report_no_node(planner, choice.obstacle);
    else if (choice.caveat)
        warn(planner, arena_printf(planner->arena, "%s (%s)", choice.caveat, nodes_place(planner)));
}

static void plan_from_provider(Planner *planner) {
    const PlanInput *input = planner->input;
    const Placement *placement = planner->gate.placement;
    Conflict conflict = pin_find_conflict(&planner->gate, planner->pv->terms);
    /* Nodes that know the region by no name of the site's may yet come. */
    planner->plan.node_limited |= input->answer->region && !placement->region;

    if (placement->unknown_zones) {
        if (!conflict.expression) {
            Wishes wishes = wished_labels(planner);
            grant(planner, &wishes);
        }
        report_no_node(planner, "no node is in that zone");
    } else if (placement->zones.count == 0 && !placement_region(placement)) {
        report_no_node(planner, "no node is in that region");
    } else if (input->stored ? conflict.total : conflict.expression != NULL) {
        /* A stored PV with a term that is right works; it only lets its pod go elsewhere too. */
        if (correct_affinity(planner, false))
            return;
        /* If the guess is wrong, this is the PV's one chance of a pin. If it is right, the pod
         * could attach the disk on no node anyway. */
        if (conflict.guessed && !input->stored && !input->distrust)
            complete_topology(planner);
        report_conflict(planner, conflict.expression);
    } else if (!is_refused(planner, planner->gate.before) || !correct_affinity(planner, true)) {
        complete_topology(planner);
    }
}

static bool is_usable(const Answer *answer) {
    return answer && answer->status == PVL_OK && !answer->outdated;
}

/* The driver's region key is a topology key for this PV, even if no loaded provider declares it. */
static const Vocabulary *with_region_key(Arena *arena, const Vocabulary *vocabulary,
                                         const char *key) {
    if (!key || is_region_key(vocabulary, key))
        return vocabulary;
    Vocabulary *wider = arena_alloc(arena, sizeof *wider);
    *wider = vocabulary ? *vocabulary : (Vocabulary){0};
    wider->region_keys = strings_copy(arena, wider->region_keys);
    strings_append(&wider->region_keys, arena, key);
    return wider;
}

Gate plan_gate(Arena *arena, const PlanInput *input, const Policy *policy) {
    const Pv *pv = input->pv;
    const Answer *answer = input->answer;
    const Vocabulary *vocabulary = policy->vocabulary;
    Placement *placement = arena_alloc(arena, sizeof *placement);
    placement->driver = pv->driver;
    if (is_usable(answer) && (answer->zones.count > 0 || answer->region))
        *placement =
            placement_of_answer(arena, vocabulary, pv, answer,
                                policy_map_zones(arena, policy, answer->zones), input->nodes);
    else if (pv_is_pinned(vocabulary, pv))
        *placement =
            placement_of_affinity(arena, vocabulary, pv, input->nodes ? *input->nodes : (Nodes){0});
    return (Gate){
        .arena = arena,
        .vocabulary = with_region_key(arena, vocabulary, placement->region_key),
        .before = pv,
        .placement = placement,
        .answer = answer && answer->status != PVL_NOT_MINE ? answer : NULL,
        .nodes = input->nodes,
        .every_node = input->every_node,
        .attached = input->attached,
        .in_use = input->stored && (text_equal(pv->phase, "Bound") || input->attached.count > 0),
    };
}

static void plan_topology(Planner *planner) {
    const Answer *answer = planner->gate.answer;
    const Placement *placement = planner->gate.placement;
    if (planner->input->stored && take_back_labels(&planner->gate, &planner->draft))
        rebase_gate(planner);
    if (answer && !is_usable(answer)) {
        Answer late = {.status = PVL_UNAVAILABLE, .message = OUTDATED_ANSWER};
        plan_failure(planner, answer->status == PVL_OK ? &late : answer);
        return;
    }
    if (answer && answer->message)
        warn(planner, answer->message);
    if (answer ? !placement->verified : !pv_is_pinned(planner->vocabulary, planner->pv))
        return;
    planner->plan.outcome = OUTCOME_PLACED;
    planner->plan.zones = placement->zones;
    planner->plan.region = placement_region(placement);
    if (answer)
        plan_from_provider(planner);
    else
        plan_from_affinity(planner);
}

static Planner run_planner(Arena *arena, const PlanInput *input, const Policy *policy) {
    const Pv *pv = input->pv;
    Planner planner = {arena, input, pv, policy, policy->vocabulary, .draft = draft_of(arena, pv)};
    if (!pv->exempt)
        planner.gate = plan_gate(arena, input, policy);
    /* A hold goes unless plan_failure puts it back. */
    if (hold_has_marks(pv)) {
        hold_remove(&planner.draft);
        rebase_gate(&planner);
    }
    if (!pv->exempt)
        plan_topology(&planner);
    planner.plan.object = planner.plan.refuse ? pv->object : draft_finish(&planner.draft);
    Pv planned = *pv;
    planned.labels = planner.draft.labels;
    if (!pv->exempt && !input->stored && planner.plan.outcome != OUTCOME_HELD &&
        planner.draft.affinity == pv->affinity && is_refused(&planner, &planned))
        warn(&planner, "no kubelet will mount it: they turn its standard zone and region keys "
                       "into keys that the nodes lack; remove those labels and expressions");
    return planner;
}

/* The answer about a PV that is otherwise trusted is reported, and changes only a new PV whose
 * affinity it contradicts. A cloud that is merely down must not stop provisioning. */
static Plan verify_trusted(Arena *arena, const PlanInput *input, const Policy *policy,
                           const Planner *verifier) {
    const Plan *verified = &verifier->plan;
    if (verifier->corrected || (verified->outcome == OUTCOME_CONFLICT && !input->stored))
        return *verified;
    bool lasting = input->answer->status == PVL_NOT_FOUND || input->answer->status == PVL_INVALID;
    if (input->answer->over_limit || (verified->refuse && lasting))
        return *verified;
    PlanInput unasked = *input;
    unasked.answer = NULL;
    Plan plan = run_planner(arena, &unasked, policy).plan;
    if (verified->problem && verified->outcome != OUTCOME_NO_NODE) {
        plan.outcome = verified->outcome;
        plan.problem = verified->problem;
    }
    return plan;
}

Plan plan_pv(Arena *arena, const PlanInput *input, const Policy *policy) {
    const Pv *pv = input->pv;
    Planner planner = run_planner(arena, input, policy);
    bool trusted = !input->distrust && !plan_wants_answer(pv, policy->vocabulary, false);
    Plan plan = trusted && planner.gate.answer ? verify_trusted(arena, input, policy, &planner)
                                               : planner.plan;

    /* From now on a dynamic PV that we pinned is labelled by its affinity; settle that at once. */
    if (pv->dynamic && plan_changes_affinity(&plan, pv)) {
        Pv pinned = pv_read(arena, plan.object);
        PlanInput again = *input;
        again.pv = &pinned;
        again.answer = NULL;
        plan.object = run_planner(arena, &again, policy).plan.object;
    }
    return plan;
}

bool plan_changes_affinity(const Plan *plan, const Pv *pv) {
    return !value_equal(value_path(plan->object, "spec.nodeAffinity"), pv->affinity);
}

const char *outcome_name(Outcome outcome) {
    static const char *const names[] = {
        [OUTCOME_LEFT_ALONE] = "left_alone",
        [OUTCOME_PLACED] = "placed",
        [OUTCOME_NO_NODE] = "no_node",
        [OUTCOME_CONFLICT] = "conflict",
        [OUTCOME_MALFORMED] = "malformed",
        [OUTCOME_NO_ANSWER] = "no_answer",
        [OUTCOME_HELD] = "held",
    };
    return names[outcome];
}
