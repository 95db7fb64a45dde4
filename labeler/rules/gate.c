#include "rules/gate.h"

#include "base/text.h"
#include "model/affinity.h"
#include "model/migration.h"
#include "rules/outlook.h"

/* Expressions and values, times nodes: a few milliseconds for each look at every node. */
enum { MOST_COMPARISONS = 200000 };

typedef enum {
    ASSUME_NOTHING,
    ASSUME_OTHER_KEYS, /* all but the topology keys, which alone tell distinct nodes apart */
    ASSUME_OPEN_KEYS,  /* those for which a new node may have any value */
} Assumption;

/* The nodes that a PV is judged on, and the expressions that they are taken to meet. */
typedef struct Jury {
    Nodes nodes;
    Assumption assumption;
    bool strict;
} Jury;

static Nodes distinct_nodes(const Gate *gate) {
    return gate->nodes ? *gate->nodes : (Nodes){0};
}

static bool reaches(const Gate *gate, const Node *node) {
    return placement_reaches(gate->vocabulary, gate->placement, node);
}

static bool is_foreign_key(const Gate *gate, const char *key) {
    return !is_topology_key(gate->vocabulary, key) && !outlook_key_is_portable(key);
}

/* Every node, if the PV's fate depends on labels that the distinct ones do not show and its
 * affinity is of a size to try on each; else none. */
static Nodes every_node_if_needed(Gate *gate) {
    if (gate->surveyed || !gate->nodes)
        return gate->all;
    gate->surveyed = true;
    bool needed = false;
    size_t size = 1;
    for (size_t i = 0; i < gate->placement->segments.count; i++)
        needed |= is_foreign_key(gate, gate->placement->segments.items[i].key);
    for (size_t i = 0; i < value_count(gate->before->terms); i++) {
        const Value *expressions = term_expressions(value_at(gate->before->terms, i));
        for (size_t j = 0; j < value_count(expressions); j++) {
            needed = needed || is_foreign_key(gate, expression_key(value_at(expressions, j)));
            size += 1 + value_count(value_get(value_at(expressions, j), "values"));
        }
    }
    if (!needed)
        return gate->all;
    Nodes all = gate->every_node.list ? gate->every_node.list(gate->every_node.context, gate->arena)
                                      : *gate->nodes;
    if (size * all.count <= MOST_COMPARISONS)
        gate->all = all;
    return gate->all;
}

/* Assuming that a node meets an expression protects more nodes, never fewer. That will do unless
 * the check is `strict`. */
static Jury present_jury(Gate *gate, bool strict) {
    Nodes all = strict ? every_node_if_needed(gate) : (Nodes){0};
    return all.count > 0 ? (Jury){all, ASSUME_NOTHING, strict}
                         : (Jury){distinct_nodes(gate), ASSUME_OTHER_KEYS, strict};
}

static Jury future_jury(Gate *gate, const Jury *present) {
    if (gate->likely.count == 0)
        gate->likely = outlook_nodes(gate->arena, gate->vocabulary, gate->before, gate->placement,
                                     distinct_nodes(gate));
    return (Jury){gate->likely, ASSUME_OPEN_KEYS, present->strict};
}

static bool is_assumed(const Gate *gate, const Jury *jury, const char *key) {
    if (jury->assumption == ASSUME_OTHER_KEYS)
        return !is_topology_key(gate->vocabulary, key);
    if (is_standard_key(key) || placement_segment_values(gate->arena, gate->placement, key).count)
        return false;
    if (distinct_nodes(gate).count == 0 || is_zone_id_key(key))
        return true;
    return !is_topology_key(gate->vocabulary, key) &&
           !(jury->strict && text_equal(key, HOSTNAME_KEY));
}

static Demands demands_for(const Gate *gate, const Jury *jury, const Pv *pv) {
    if (jury->assumption == ASSUME_NOTHING)
        return demands_of(gate->arena, pv);
    Value *terms = value_new(gate->arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(pv->terms); i++) {
        const Value *term = value_at(pv->terms, i), *expressions = term_expressions(term);
        Value *kept = value_new(gate->arena, VALUE_ARRAY);
        for (size_t j = 0; j < value_count(expressions); j++)
            if (!is_assumed(gate, jury, expression_key(value_at(expressions, j))))
                value_append(gate->arena, kept, value_at(expressions, j));
        value_append(gate->arena, terms, term_keeping(gate->arena, term, kept));
    }
    Pv judged = *pv;
    judged.terms = terms;
    return demands_of(gate->arena, &judged);
}

/* A driver leaves a node's CSINode while it restarts. So the node counts as one without it only if
 * the driver is known to leave labels, and has left none. */
static bool can_use(const Demands *demands, Node node) {
    Fit fit = demands_fit(demands, &node);
    if (fit != FIT_NO_DRIVER)
        return fit == FIT_ALLOWED;
    const Driver *driver = demands->driver;
    if (!(driver->zone_key || driver->region_key || driver->key_prefix) ||
        node_has_label_of(&node, driver))
        node.drivers = NULL;
    return demands_fit(demands, &node) == FIT_ALLOWED;
}

static const char *obstacle_on(const Gate *gate, const Demands *demands, const Node *node) {
    const char *key = demands_unmet_key(demands, node), *value = key ? node_label(node, key) : NULL;
    if (!key)
        return arena_printf(gate->arena, "node %s could not use it", node->name);
    if (value)
        return arena_printf(gate->arena, "node %s has %s=%s", node->name, key, value);
    return arena_printf(gate->arena, "node %s has no label %s", node->name, key);
}

/* A node may lack the driver's label if it is about to get it, takes no pods, or needed it before.
 */
static bool is_excused(const Gate *gate, const Demands *after, const Node *node, bool had_use) {
    const char *key = demands_unmet_key(after, node);
    return driver_owns_key(after->driver, key) && !node_has_label_of(node, after->driver) &&
           (!node->schedulable || node_driver_has_key(node, after->driver_name, key) ||
            (!had_use && terms_use_key(gate->before->terms, key)));
}

static const char *check_attached(const Gate *gate, const Pv *after) {
    Demands demands = demands_of(gate->arena, after);
    for (size_t i = 0; i < gate->attached.count; i++) {
        Node node = gate->attached.items[i];
        node.drivers = NULL; /* its driver may be restarting */
        if (demands_fit(&demands, &node) != FIT_ALLOWED)
            return arena_printf(gate->arena,
                                "it would shut out node %s, which the volume is attached to (%s)",
                                node.name, obstacle_on(gate, &demands, &node));
    }
    return NULL;
}

static const char *check_no_node_is_lost(const Gate *gate, const Jury *jury, const Pv *before,
                                         const Pv *after) {
    Demands old = demands_for(gate, jury, before), new = demands_for(gate, jury, after);
    for (size_t i = 0; i < jury->nodes.count; i++) {
        const Node *node = &jury->nodes.items[i];
        if (!reaches(gate, node) || !can_use(&old, *node))
            continue;
        bool lost =
            !can_use(&new, *node) || (demands_bind_on(&old, node) && !demands_bind_on(&new, node));
        if (lost && !is_excused(gate, &new, node, before == gate->before))
            return obstacle_on(gate, &new, node);
    }
    return NULL;
}

static bool runs_driver(const Gate *gate, const Node *node) {
    Demands demands = {.driver = gate->before->driver,
                       .driver_name = pv_driver_name(gate->before),
                       .in_tree = !pv_is_csi(gate->before)};
    return demands_driver_runs_on(&demands, node);
}

/* A node that can use the PV, if possible one that is ready to; or NULL. */
static const Node *find_user(const Gate *gate, const Jury *jury, const Pv *pv, bool in_place) {
    Demands demands = demands_for(gate, jury, pv);
    const Node *user = NULL;
    for (size_t i = 0;
         i < jury->nodes.count && !(user && user->schedulable && runs_driver(gate, user)); i++) {
        const Node *node = &jury->nodes.items[i];
        if ((in_place || reaches(gate, node)) && can_use(&demands, *node))
            user = node;
    }
    return user;
}

typedef struct Prospect {
    const Node *user;     /* one that can use the PV today, or NULL */
    const char *obstacle; /* why no node ever will; NULL if one can or will */
} Prospect;

static const char *future_obstacle(const Gate *gate, const Jury *future, const Pv *pv) {
    Demands demands = demands_for(gate, future, pv);
    const char *key = demands_unmet_key(&demands, future->nodes.items);
    if (!key || node_label(future->nodes.items, key))
        return arena_printf(gate->arena, "no node where the disk is would meet its %s",
                            text_or(key, "labels and affinity"));
    if (!is_topology_key(gate->vocabulary, key))
        return arena_printf(gate->arena, "no node where the disk is has the %s that it asks for",
                            key);
    if (!gate->nodes)
        return arena_printf(gate->arena, "it would not mount on a node that lacks the label %s",
                            key);
    return arena_printf(gate->arena, "no node has %s", key);
}

static Prospect prospect_of(Gate *gate, const Jury *present, const Pv *pv) {
    Prospect prospect = {.user = find_user(gate, present, pv, false)};
    if (prospect.user)
        return prospect;
    Jury future = future_jury(gate, present);
    if (!find_user(gate, &future, pv, true))
        prospect.obstacle = future_obstacle(gate, &future, pv);
    return prospect;
}

static bool is_true_label(const Gate *gate, const char *key, const char *value) {
    if (is_region_key(NULL, key))
        return text_equal(value, gate->placement->region);
    return strings_same_set(zones_of_label(gate->arena, value), gate->placement->zones);
}

/* The PV with only the labels that the change sets, and with `true_too` those that are right. */
static Pv with_new_labels(const Gate *gate, const Pv *after, bool true_too) {
    Value *labels = value_new(gate->arena, VALUE_OBJECT);
    for (size_t i = 0; i < STANDARD_KEY_COUNT; i++) {
        const char *key = standard_keys[i], *value = pv_label(after, key);
        if (value && (!text_equal(value, pv_label(gate->before, key)) ||
                      (true_too && is_true_label(gate, key, value))))
            value_set_text(gate->arena, labels, key, value);
    }
    Pv pv = *after;
    pv.labels = labels;
    return pv;
}

/* The term as if every node met the expressions that the change puts into it. */
static const Value *without_additions(const Gate *gate, const Value *old_term, const Value *term) {
    const Value *old = term_expressions(old_term), *expressions = term_expressions(term);
    Value *kept = value_new(gate->arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(expressions); i++) {
        const Value *expression = value_at(expressions, i);
        if (value_at(old, i) == expression || value_equal(value_at(old, i), expression) ||
            !is_topology_key(gate->vocabulary, expression_key(expression)))
            value_append(gate->arena, kept, expression);
    }
    return term_keeping(gate->arena, term, kept);
}

/* A node that a wrong label or pin keeps out has nothing to lose. Still, the change must not be
 * what keeps it from the disk once that is mended. */
static const char *check_no_new_obstacle(const Gate *gate, const Jury *jury, const Pv *after,
                                         bool permanent) {
    Pv changed = with_new_labels(gate, after, false), bare = changed;
    Value *terms = value_new(gate->arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(after->terms); i++)
        value_append(
            gate->arena, terms,
            without_additions(gate, value_at(gate->before->terms, i), value_at(after->terms, i)));
    bare.labels = NULL;
    bare.terms = terms;
    if (!permanent && !find_user(gate, jury, &bare, false))
        bare.terms = changed.terms = NULL;
    return check_no_node_is_lost(gate, jury, &bare, &changed);
}

/* A PV that is stuck for another reason may still get labels that are harmless themselves. */
static bool labels_are_blameless(Gate *gate, const Jury *present, const Pv *after) {
    Pv labelled = with_new_labels(gate, after, true);
    labelled.terms = NULL;
    return prospect_of(gate, present, gate->before).obstacle &&
           !prospect_of(gate, present, &labelled).obstacle;
}

static const char *user_caveat(const Gate *gate, const Node *user) {
    if (!runs_driver(gate, user))
        return "its driver does not run on the nodes that can use it";
    return user->schedulable ? NULL : "the nodes that can use it are cordoned";
}

static const char *caveat_of(const Gate *gate, Prospect prospect) {
    const Placement *placement = gate->placement;
    if (distinct_nodes(gate).count == 0)
        return NULL;
    if (prospect.obstacle)
        return prospect.obstacle;
    if (prospect.user)
        return user_caveat(gate, prospect.user);
    if (placement->region_key)
        return arena_printf(gate->arena, "no node in region %s can use it yet",
                            placement->driver_region);
    if (placement->zones.count == 0)
        return "no node that can use it exists yet";
    const char *place = placement_describe(gate->arena, placement->zones, NULL);
    if (strings_overlap(placement->zones, nodes_zones(gate->arena, *gate->nodes, gate->vocabulary)))
        return arena_printf(gate->arena, "no node in %s can use it yet", place);
    return arena_printf(gate->arena, "the disk is in %s, which has no node yet", place);
}

static const char *check_grounds(const Gate *gate) {
    const Answer *answer = gate->answer;
    if (answer && answer->status != PVL_OK)
        return arena_printf(gate->arena, "its disk could not be looked up: %s",
                            text_or(answer->message, status_name(answer->status)));
    return answer && answer->outdated ? OUTDATED_ANSWER : NULL;
}

static bool replaces_a_label(const Gate *gate, const Pv *after) {
    for (size_t i = 0; i < STANDARD_KEY_COUNT; i++) {
        const char *present = pv_label(gate->before, standard_keys[i]);
        if (present && !text_equal(present, pv_label(after, standard_keys[i])))
            return true;
    }
    return false;
}

Verdict gate_check(Gate *gate, const Pv *after) {
    bool permanent = !value_equal(gate->before->terms, after->terms);
    bool strict = permanent || gate->placement->verified || replaces_a_label(gate, after);
    Jury present = present_jury(gate, strict);
    const char *refusal = permanent ? check_grounds(gate) : NULL;
    if (!refusal && gate->in_use &&
        !text_equal(migration_address(gate->before), migration_address(after)))
        refusal = "the zone label is part of the disk's address, and the volume is in use";
    if (!refusal)
        refusal = check_attached(gate, after);
    if (!refusal)
        refusal = check_no_node_is_lost(gate, &present, gate->before, after);
    if (!refusal && gate->placement->verified && !gate->placement->unknown_zones)
        refusal = check_no_new_obstacle(gate, &present, after, permanent);
    if (refusal)
        return (Verdict){.refusal = refusal};

    Prospect prospect = prospect_of(gate, &present, after);
    if (prospect.obstacle && (permanent || !labels_are_blameless(gate, &present, after)))
        return (Verdict){.refusal = prospect.obstacle};
    return (Verdict){.caveat = caveat_of(gate, prospect)};
}

static bool is_met_only_elsewhere(const Gate *gate, Nodes nodes, const Value *expression) {
    bool met_elsewhere = false;
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = &nodes.items[i];
        if (!node_meets(node, expression))
            continue;
        const char *region_key = gate->placement->region_key;
        bool is_placed =
            node_zone(node, gate->vocabulary) || (region_key && node_label(node, region_key));
        if (reaches(gate, node) || !is_placed)
            return false;
        met_elsewhere = true;
    }
    return met_elsewhere;
}

Stray gate_stray_expression(Gate *gate, const Value *term) {
    const Value *expressions = term_expressions(term), *guess = NULL;
    for (size_t i = 0; gate->nodes && i < value_count(expressions); i++) {
        const Value *expression = value_at(expressions, i);
        const char *key = expression_key(expression);
        bool is_id = is_zone_id_key(key);
        if (!expression_is_in(expression) || !(is_id || is_foreign_key(gate, key)) ||
            placement_segment_values(gate->arena, gate->placement, key).count > 0)
            continue;
        Nodes nodes = is_id ? *gate->nodes : every_node_if_needed(gate);
        if (!is_met_only_elsewhere(gate, nodes, expression))
            continue;
        if (is_id || text_equal(key, HOSTNAME_KEY))
            return (Stray){.expression = expression};
        if (!guess && outlook_key_is_local(gate->vocabulary, nodes, key))
            guess = expression;
    }
    return (Stray){guess, .guessed = true};
}
