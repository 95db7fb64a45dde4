#include "model/pod_rules.h"

#include "base/map.h"
#include "base/text.h"
#include "model/fit.h"
#include "model/room.h"
#include "model/selector.h"
#include "model/taints.h"

#define REQUIRED ".requiredDuringSchedulingIgnoredDuringExecution"
#define AFFINITY_TERMS "spec.affinity.podAffinity" REQUIRED
#define ANTI_AFFINITY_TERMS "spec.affinity.podAntiAffinity" REQUIRED

/* A spread with nodeTaintsPolicy: Honor needs a whole Node from each domain. */
enum { MOST_NODES_READ = 32 };

static const Value *labels_of(const Value *object) {
    return value_path(object, "metadata.labels");
}

/* A term with no selector matches no pod. */
static bool selects(const Value *term, const Value *pod) {
    const Value *selector = value_get(term, "labelSelector");
    return value_type(selector) == VALUE_OBJECT && selector_allows(selector, labels_of(pod));
}

static bool covers_namespace(PodRules *rules, const Value *term, const Value *owner,
                             const char *name_space) {
    Strings listed = value_strings(rules->arena, value_get(term, "namespaces"));
    const Value *selector = value_get(term, "namespaceSelector");
    if (strings_contain(listed, name_space))
        return true;
    if (value_type(selector) != VALUE_OBJECT)
        return listed.count == 0 && text_equal(name_space, object_namespace(owner));
    if (value_count(selector) == 0)
        return true;
    Lookup found = objects_get(rules->source, KIND_NAMESPACE, NULL, name_space);
    rules->incomplete |= !found.known;
    return found.object && selector_allows(selector, labels_of(found.object));
}

static bool term_matches(PodRules *rules, const Value *term, const Value *owner, const Value *pod) {
    return selects(term, pod) && covers_namespace(rules, term, owner, object_namespace(pod));
}

static bool matches_all(PodRules *rules, const Value *terms, const Value *pod) {
    for (size_t i = 0; i < value_count(terms); i++)
        if (!term_matches(rules, value_at(terms, i), rules->pod, pod))
            return false;
    return true;
}

/* At least the pods that the term matches; NULL if they cannot be known. */
static const Value *find_pods(PodRules *rules, const Value *term) {
    const Value *listed = value_get(term, "namespaces");
    const Value *wanted = value_path(term, "labelSelector.matchLabels");
    Query query = {.kind = KIND_POD};
    if (!value_get(term, "namespaceSelector") && value_count(listed) <= 1)
        query.name_space = text_or(value_text(value_at(listed, 0)), object_namespace(rules->pod));
    for (size_t i = 0; value_type(wanted) == VALUE_OBJECT && i < value_count(wanted); i++) {
        if (strchr(value_key_at(wanted, i), '.') || !value_text(value_at(wanted, i)))
            continue;
        query.path = arena_printf(rules->arena, "metadata.labels.%s", value_key_at(wanted, i));
        query.text = value_text(value_at(wanted, i));
    }
    const Value *pods = objects_find(rules->source, query);
    rules->incomplete |= !pods;
    return pods;
}

static PodRule rule_of(RuleSort sort, const Value *term) {
    return (PodRule){sort, text_or(value_get_text(term, "topologyKey"), ""), .term = term};
}

static void add_resident(const PodRules *rules, PodRule *rule, const Value *pod) {
    const Node *node = node_index_named(rules->index, value_path_text(pod, "spec.nodeName"));
    if (!node || !pod_takes_room(pod) || !node_label(node, rule->key))
        return;
    rule->residents = arena_grow(rules->arena, rule->residents, rule->count, sizeof(Resident));
    rule->residents[rule->count++] = (Resident){pod, node};
}

static void add_rule(PodRules *rules, PodRule rule) {
    rules->items = arena_grow(rules->arena, rules->items, rules->count, sizeof rule);
    rules->items[rules->count++] = rule;
}

static void read_anti_affinity(PodRules *rules, const Value *term) {
    const Value *pods = find_pods(rules, term);
    PodRule rule = rule_of(RULE_ANTI_AFFINITY, term);
    for (size_t i = 0; i < value_count(pods); i++)
        if (term_matches(rules, term, rules->pod, value_at(pods, i)))
            add_resident(rules, &rule, value_at(pods, i));
    if (rule.count > 0)
        add_rule(rules, rule);
}

/* Only a pod that matches all terms counts for any. */
static void read_affinity(PodRules *rules, const Value *terms) {
    const Value *pods = value_count(terms) ? find_pods(rules, value_at(terms, 0)) : NULL;
    for (size_t i = 0; pods && i < value_count(terms); i++) {
        PodRule rule = rule_of(RULE_AFFINITY, value_at(terms, i));
        for (size_t j = 0; j < value_count(pods); j++)
            if (matches_all(rules, terms, value_at(pods, j)))
                add_resident(rules, &rule, value_at(pods, j));
        /* The first of a group that wants to be together may go anywhere. */
        bool is_first = rule.count == 0 && matches_all(rules, terms, rules->pod);
        if (!is_first && !rules->incomplete)
            add_rule(rules, rule);
    }
}

static bool is_binding(const Value *constraint) {
    return text_equal(value_get_text(constraint, "whenUnsatisfiable"), "DoNotSchedule");
}

static bool counts_for_spread(const Value *pod, const Value *constraint, const Value *other) {
    const Value *keys = value_get(constraint, "matchLabelKeys");
    for (size_t i = 0; i < value_count(keys); i++) {
        const char *key = text_or(value_text(value_at(keys, i)), "");
        const char *own = value_get_text(labels_of(pod), key);
        if (own && !text_equal(own, value_get_text(labels_of(other), key)))
            return false;
    }
    /* An empty selector counts nothing here. */
    return value_count(value_get(constraint, "labelSelector")) > 0 && selects(constraint, other) &&
           !object_is_terminating(other);
}

/* The volumes do not narrow these nodes, which is why a spread and a disk can be at odds. */
static bool is_spread_over(PodRules *rules, const Value *constraint, const Node *node,
                           size_t *nodes_read) {
    const Value *all = value_path(rules->pod, "spec.topologySpreadConstraints");
    for (size_t i = 0; i < value_count(all); i++)
        if (is_binding(value_at(all, i)) &&
            !node_label(node, rule_of(RULE_SPREAD, value_at(all, i)).key))
            return false;
    if (!text_equal(value_get_text(constraint, "nodeAffinityPolicy"), "Ignore") &&
        !pod_selects_node(rules->pod, node))
        return false;
    if (!text_equal(value_get_text(constraint, "nodeTaintsPolicy"), "Honor"))
        return true;
    if (++*nodes_read > MOST_NODES_READ)
        return false;
    Lookup whole = objects_get(rules->source, KIND_NODE, NULL, node->name);
    if (!whole.known)
        *nodes_read = MOST_NODES_READ + 1;
    return !pod_untolerated_taint(rules->pod, whole.object);
}

static size_t count_in(const PodRule *rule, const char *domain) {
    size_t count = 0;
    for (size_t i = 0; i < rule->count; i++)
        count += text_equal(node_label(rule->residents[i].node, rule->key), domain);
    return count;
}

/* Of size_t, by domain. A spread over hosts has as many domains as there are nodes. */
static Map count_in_each(Arena *arena, const PodRule *rule) {
    Map counts = {0};
    for (size_t i = 0; i < rule->count; i++) {
        const char *domain = node_label(rule->residents[i].node, rule->key);
        size_t *count = map_get(&counts, domain);
        if (!count)
            map_put(&counts, domain, count = arena_alloc(arena, sizeof *count));
        ++*count;
    }
    return counts;
}

static void find_emptiest(PodRules *rules, PodRule *rule, size_t *nodes_read) {
    SCRATCH(arena);
    Map domains = {0}, counts = count_in_each(arena, rule);
    for (size_t i = 0; i < rules->nodes.count; i++) {
        const Node *node = &rules->nodes.items[i];
        const char *domain = node_label(node, rule->key);
        if (!domain || map_get(&domains, domain) ||
            !is_spread_over(rules, rule->term, node, nodes_read))
            continue;
        map_put(&domains, domain, rule);
        const size_t *counted = map_get(&counts, domain);
        size_t count = counted ? *counted : 0;
        if (!rule->emptiest || count < rule->fewest) {
            rule->fewest = count;
            rule->emptiest = domain;
        }
    }
    if ((int64_t)domains.count < value_integer(value_get(rule->term, "minDomains"), 1)) {
        rule->fewest = 0;
        rule->emptiest = NULL;
    }
    map_done(&domains, NULL);
    map_done(&counts, NULL);
}

static void read_spread(PodRules *rules, const Value *constraint) {
    const Value *pods = find_pods(rules, constraint);
    if (!pods)
        return;
    PodRule rule = rule_of(RULE_SPREAD, constraint);
    size_t nodes_read = 0;
    for (size_t i = 0; i < value_count(pods); i++) {
        size_t before = rule.count;
        if (counts_for_spread(rules->pod, constraint, value_at(pods, i)))
            add_resident(rules, &rule, value_at(pods, i));
        if (rule.count > before &&
            !is_spread_over(rules, constraint, rule.residents[before].node, &nodes_read))
            rule.count = before;
    }
    find_emptiest(rules, &rule, &nodes_read);
    if (nodes_read > MOST_NODES_READ)
        rules->incomplete = true;
    else
        add_rule(rules, rule);
}

PodRules pod_rules_read(Arena *arena, const ObjectSource *source, const Value *pod, Nodes nodes,
                        NodeIndex *index) {
    PodRules rules = {.arena = arena, .source = source, .pod = pod, .nodes = nodes, .index = index};
    read_affinity(&rules, value_path(pod, AFFINITY_TERMS));
    const Value *terms = value_path(pod, ANTI_AFFINITY_TERMS);
    for (size_t i = 0; i < value_count(terms); i++)
        read_anti_affinity(&rules, value_at(terms, i));
    const Value *constraints = value_path(pod, "spec.topologySpreadConstraints");
    for (size_t i = 0; i < value_count(constraints); i++)
        if (is_binding(value_at(constraints, i)))
            read_spread(&rules, value_at(constraints, i));
    return rules;
}

void pod_rules_add_theirs(PodRules *rules, const Value *pods) {
    for (size_t i = 0; i < value_count(pods); i++) {
        const Value *other = value_at(pods, i), *terms = value_path(other, ANTI_AFFINITY_TERMS);
        for (size_t j = 0; j < value_count(terms); j++) {
            PodRule rule = rule_of(RULE_THEIR_ANTI_AFFINITY, value_at(terms, j));
            if (term_matches(rules, rule.term, other, rules->pod))
                add_resident(rules, &rule, other);
            if (rule.count > 0)
                add_rule(rules, rule);
        }
    }
}

Breach pod_rule_breach(const PodRules *rules, const PodRule *rule, const Node *node) {
    Breach breach = {rule, .domain = node_label(node, rule->key)};
    for (size_t i = 0; !breach.other && i < rule->count; i++)
        if (text_equal(node_label(rule->residents[i].node, rule->key), breach.domain))
            breach.other = &rule->residents[i];
    bool broken = breach.other != NULL;
    if (rule->sort == RULE_AFFINITY) {
        broken = !breach.other;
        breach.other = rule->residents;
    } else if (rule->sort == RULE_SPREAD) {
        breach.present = count_in(rule, breach.domain);
        size_t then = breach.present + selects(rule->term, rules->pod);
        breach.skew = then > rule->fewest ? then - rule->fewest : 0;
        broken = !breach.domain ||
                 (int64_t)breach.skew > value_integer(value_get(rule->term, "maxSkew"), 1);
    }
    return broken ? breach : (Breach){0};
}
