#include "diagnose/nodes_place.h"

#include "base/text.h"
#include "diagnose/advice.h"
#include "model/affinity.h"
#include "rules/outlook.h"

bool pv_is_on_host(const Pv *pv) {
    return text_equal(pv->kind, "local") || text_equal(pv->kind, "hostPath");
}

/* Local provisioners have keys of their own, whose value is the node's name. */
static bool is_host_key(const Site *site, const char *key) {
    if (text_equal(key, HOSTNAME_KEY))
        return true;
    const Node *node = is_topology_key(site->policy->vocabulary, key)
                           ? NULL
                           : node_index_with_key(site->index, key);
    return node && text_equal(node_label(node, key), node->name);
}

static const Value *host_expression(const Site *site, const Value *term) {
    const Value *expressions = term_expressions(term);
    for (size_t i = 0; i < value_count(expressions); i++)
        if (expression_is_in(value_at(expressions, i)) &&
            is_host_key(site, expression_key(value_at(expressions, i))))
            return value_at(expressions, i);
    return NULL;
}

bool pv_names_its_hosts(const Site *site, const Pv *pv) {
    for (size_t i = 0; i < value_count(pv->terms); i++)
        if (!host_expression(site, value_at(pv->terms, i)))
            return false;
    return value_count(pv->terms) > 0;
}

static Strings values_of(Arena *arena, const Value *expression) {
    return value_strings(arena, value_get(expression, "values"));
}

/* For an expression with In. */
static bool some_node_meets(const Site *site, const Value *expression) {
    const Value *values = value_get(expression, "values");
    for (size_t i = 0; i < value_count(values); i++)
        if (node_index_with_label(site->index, expression_key(expression),
                                  value_text(value_at(values, i))))
            return true;
    return false;
}

static void word_gone_host(Arena *arena, const Pv *pv, Strings hosts, Finding *finding) {
    const char *names = list_in_words(arena, hosts);
    finding->cause = CAUSE_NODE_GONE;
    finding->message = arena_printf(arena, "PV %s is local to node %s, which is not in the cluster",
                                    pv->name, names);
    finding->fix = arena_printf(
        arena,
        "If that machine or its disk still exists, join it again as %s. If not, %s is lost but "
        "for backups; to start empty, %sdelete the claim and its pod. Another machine under that "
        "name would not have the data.",
        names, pv_is_on_host(pv) ? "the data" : "data that was only there",
        pv_is_retained(pv) ? "" : "set the PV to Retain, then ");
}

bool explain_gone_host(Arena *arena, const Site *site, const Pv *pv, Finding *finding) {
    /* A cloud's disk, or a share, outlives the node. */
    if (!pv_is_on_host(pv) && (!pv_is_csi(pv) || pv->driver->name))
        return false;
    Strings hosts = {0};
    for (size_t i = 0; i < value_count(pv->terms); i++) {
        const Value *expression = host_expression(site, value_at(pv->terms, i));
        if (!expression || some_node_meets(site, expression))
            return false;
        Strings names = values_of(arena, expression);
        for (size_t j = 0; j < names.count; j++) {
            if (site_node(site, names.items[j]))
                return false;
            strings_insert(&hosts, arena, names.items[j]);
        }
    }
    if (hosts.count > 0)
        word_gone_host(arena, pv, hosts, finding);
    return hosts.count > 0;
}

static Pv with_terms(Arena *arena, const Pv *pv, const Value *terms) {
    return pv_read(arena,
                   value_with(arena, pv->object, "spec.nodeAffinity",
                              terms ? affinity_with_terms(arena, pv->affinity, terms) : NULL));
}

/* The PV with neither a label nor an expression for a zone. */
static Pv without_zone(Arena *arena, const Site *site, const Pv *pv) {
    Value *terms = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; terms && i < value_count(pv->terms); i++) {
        const Value *expressions = term_expressions(value_at(pv->terms, i)), *kept = NULL;
        for (size_t j = 0; j < value_count(expressions); j++)
            if (!is_zone_key(site->policy->vocabulary, expression_key(value_at(expressions, j))))
                kept = term_with(arena, kept, value_at(expressions, j));
        if (kept)
            value_append(arena, terms, kept);
        else
            terms = NULL;
    }
    Value *labels = value_edit(arena, pv->labels, VALUE_OBJECT);
    value_remove(labels, ZONE_KEY);
    value_remove(labels, BETA_ZONE_KEY);
    Pv bare = with_terms(arena, pv, value_count(terms) ? terms : NULL);
    return pv_read(arena, value_with(arena, bare.object, "metadata.labels", labels));
}

bool explain_storage_zone(Arena *arena, const Site *site, const Volume *volume, Strings values,
                          Finding *finding) {
    const Pv *pv = &volume->pv;
    if (values.count != 1 || !text_equal(values.items[0], pv->driver->default_storage_zone))
        return false;
    const char *zone = values.items[0];
    bool pinned = affinity_is_pinned(site->policy->vocabulary, pv->terms);
    finding->cause = CAUSE_STORAGE_ZONE;
    finding->message = arena_printf(
        arena,
        "PV %s is %s %s, the default storage zone, which no node is in (the nodes' zones: %s)",
        pv->name, pinned ? "pinned to" : "labelled for", zone, list_in_words(arena, site->zones));
    Pv after = without_zone(arena, site, pv);
    if (pinned)
        advise_replacement(arena, site, volume, &after, finding);
    else
        finding->fix = "Remove the PV's zone label.";
    finding->fix = arena_printf(
        arena,
        "If %s is also a compute zone, add a node there. If instead its disks attach to nodes in "
        "any zone, set %s for the CSI driver and for pv-labeler, and take the zone off this PV. %s",
        zone, pv->driver->zone_names_advice, finding->fix);
    return true;
}

bool explain_driver_place(Arena *arena, const Site *site, const Pv *pv, const Value *expression,
                          Finding *finding) {
    const char *key = expression_key(expression);
    if (!pv_is_csi(pv) || !expression_is_in(expression) || outlook_key_is_portable(key) ||
        is_host_key(site, key) || some_node_meets(site, expression))
        return false;
    Strings present = node_index_values(site->index, arena, key);
    bool of_driver = false;
    for (size_t i = 0; present.count > 0 && !of_driver && i < site->nodes.count; i++) {
        const Node *node = &site->nodes.items[i];
        of_driver = node_label(node, key) &&
                    (!node->drivers || node_driver_has_key(node, pv_driver_name(pv), key));
    }
    if (!of_driver)
        return false;
    const char *wanted = list_in_words(arena, values_of(arena, expression));
    finding->message = arena_printf(
        arena, "PV %s is pinned to %s=%s, where there is no node (the nodes are in %s)", pv->name,
        key, wanted, list_in_words(arena, present));
    finding->fix =
        arena_printf(arena,
                     "Add a node in %s, or copy the data to a new volume where the nodes "
                     "are. Changing a node's label would not bring the disk in reach.%s",
                     wanted, move_advice(arena, site, pv, (Strings){0}));
    return true;
}

Strings terms_named_nodes(Arena *arena, const Value *terms) {
    Strings names = {0};
    for (size_t i = 0; i < value_count(terms); i++) {
        const Value *fields = value_get(value_at(terms, i), "matchFields");
        if (value_count(fields) != 1 || !expression_is_in(value_at(fields, 0)))
            return (Strings){0};
        Strings values = values_of(arena, value_at(fields, 0));
        for (size_t j = 0; j < values.count; j++)
            strings_insert(&names, arena, values.items[j]);
    }
    return names;
}

/* The terms with the nodes' hostname labels in place of their names; NULL if one has none. */
static const Value *terms_by_label(Arena *arena, const Site *site, const Value *terms) {
    Value *changed = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(terms); i++) {
        const Value *term = value_at(terms, i);
        Strings hosts = values_of(arena, value_at(value_get(term, "matchFields"), 0));
        for (size_t j = 0; j < hosts.count; j++) {
            const Node *node = site_node(site, hosts.items[j]);
            hosts.items[j] = node ? node_label(node, HOSTNAME_KEY) : NULL;
            if (!hosts.items[j])
                return NULL;
        }
        value_append(arena, changed,
                     term_with(arena, value_with(arena, term, "matchFields", NULL),
                               expression_new_in(arena, HOSTNAME_KEY, hosts)));
    }
    return changed;
}

static bool admits_others(Arena *arena, const Site *site, const Pv *pv, Strings names) {
    Demands demands = demands_of(arena, pv);
    for (size_t i = 0; i < site->nodes.count; i++)
        if (!strings_contain(names, site->nodes.items[i].name) &&
            demands_bind_on(&demands, &site->nodes.items[i]))
            return true;
    return false;
}

static void advise_hostname(Arena *arena, const Site *site, const Volume *volume,
                            Finding *finding) {
    const Value *terms = terms_by_label(arena, site, volume->pv.terms);
    finding->fix = "Set the PV to Retain, then recreate it with matchExpressions on a label that "
                   "only the node with the data has.";
    if (!terms)
        return;
    /* The other nodes never reached the data, so the gate judges the PV as it was meant. */
    Pv after = with_terms(arena, &volume->pv, terms);
    Volume meant = *volume;
    meant.pv.terms = terms;
    advise_replacement(arena, site, &meant, &after, finding);
    finding->fix = arena_printf(arena,
                                "Name the node by matchExpressions on " HOSTNAME_KEY ". Whatever a "
                                "pod wrote on another node stays there: copy it over first. %s",
                                finding->fix);
}

void diagnose_match_fields(Arena *arena, const Site *site, const Volume *volume, const Node *node,
                           Findings *findings) {
    const Pv *pv = &volume->pv;
    Strings names = terms_named_nodes(arena, pv->terms);
    /* Where a provider knows the disk, its place is checked instead. */
    if (names.count == 0 || pv->driver->provider || volume->answer ||
        (node ? strings_contain(names, node->name) : !admits_others(arena, site, pv, names)))
        return;
    bool present = false;
    for (size_t i = 0; i < names.count; i++)
        present |= site_node(site, names.items[i]) != NULL;
    Finding finding = {
        .cause = CAUSE_PINS_NOTHING,
        .severity = pv_is_on_host(pv) && (node || !present) ? SEVERITY_ERROR : SEVERITY_WARNING,
        .pv = pv->name,
    };
    if (pv_is_on_host(pv) && !present) {
        word_gone_host(arena, pv, names, &finding);
    } else {
        finding.message = arena_printf(
            arena, "PV %s names node %s by matchFields, which is ignored for volumes, so %s",
            pv->name, list_in_words(arena, names),
            node ? arena_printf(arena, "the pod was put on node %s", node->name)
                 : "its pod can be put on another node");
        advise_hostname(arena, site, volume, &finding);
    }
    findings_append(findings, arena, finding);
}
