#include "model/fit.h"

#include "base/text.h"
#include "model/affinity.h"
#include "model/migration.h"

Demands demands_of(Arena *arena, const Pv *pv) {
    Demands demands = {
        .driver = pv->driver,
        .driver_name = pv_driver_name(pv),
        .in_tree = !pv_is_csi(pv),
        .terms = pv->terms,
        .migrated_terms = migration_terms(arena, pv),
        .untranslatable = migration_untranslatable_label(arena, pv),
    };
    for (size_t i = 0; i < STANDARD_KEY_COUNT; i++) {
        Strings values = zones_of_label(arena, pv_label(pv, standard_keys[i]));
        if (values.count > 0)
            demands.labels[demands.label_count++] = (ZoneLabel){standard_keys[i], values};
    }
    return demands;
}

bool demands_migrated_on(const Demands *demands, const Node *node) {
    return demands->in_tree &&
           strings_contain(node->migrated_plugins, demands->driver->in_tree_plugin);
}

const Value *demands_scheduler_terms(const Demands *demands, const Node *node) {
    bool translates = demands->driver->translation == TRANSLATE_ZONE;
    return translates && demands_migrated_on(demands, node) ? demands->migrated_terms
                                                            : demands->terms;
}

/* Every kubelet since 1.26 migrates, so one whose CSINode does not say so yet soon will. */
static const Value *kubelet_terms(const Demands *demands, const Node *node) {
    return demands->driver->translation == TRANSLATE_AT_MOUNT
               ? demands->migrated_terms
               : demands_scheduler_terms(demands, node);
}

bool demands_driver_runs_on(const Demands *demands, const Node *node) {
    bool needed = !demands->in_tree || demands_migrated_on(demands, node);
    return !needed || !node->drivers || value_get(node->drivers, demands->driver_name);
}

/* A PV's terms are matched without the node's name, so their matchFields always pass. */
static bool term_allows(const Value *term, const Node *node, bool with_name) {
    const Value *expressions = term_expressions(term), *fields = value_get(term, "matchFields");
    for (size_t i = 0; i < value_count(expressions); i++)
        if (!node_meets(node, value_at(expressions, i)))
            return false;
    for (size_t i = 0; with_name && i < value_count(fields); i++)
        if (!expression_allows(value_at(fields, i), node->name))
            return false;
    return value_count(expressions) + value_count(fields) > 0;
}

static bool terms_allow(const Value *terms, const Node *node, bool with_name) {
    for (size_t i = 0; i < value_count(terms); i++)
        if (term_allows(value_at(terms, i), node, with_name))
            return true;
    return value_count(terms) == 0;
}

bool zone_label_allows(const ZoneLabel *label, const Node *node) {
    const char *value = node_label(node, label->key);
    if (!value && ga_key_of(label->key))
        value = node_label(node, ga_key_of(label->key));
    if (value)
        return strings_contain(label->values, value);
    /* A node with no topology at all is taken to reach everything. */
    return !node_has_standard_label(node);
}

static const ZoneLabel *unmet_label(const Demands *demands, const Node *node) {
    for (size_t i = 0; i < demands->label_count; i++)
        if (!zone_label_allows(&demands->labels[i], node))
            return &demands->labels[i];
    return NULL;
}

bool demands_bind_on(const Demands *demands, const Node *node) {
    return terms_allow(demands->terms, node, false);
}

static Fit fit(const Demands *demands, const Node *node, bool with_labels) {
    const Value *scheduled = demands_scheduler_terms(demands, node);
    const Value *mounted = kubelet_terms(demands, node);
    if (demands->untranslatable && demands_migrated_on(demands, node))
        return FIT_UNTRANSLATABLE;
    if (!terms_allow(scheduled, node, false))
        return FIT_AFFINITY_CONFLICT;
    if (with_labels && unmet_label(demands, node))
        return FIT_ZONE_CONFLICT;
    if (!demands_driver_runs_on(demands, node))
        return FIT_NO_DRIVER;
    return mounted == scheduled || terms_allow(mounted, node, false) ? FIT_ALLOWED
                                                                     : FIT_UNMOUNTABLE;
}

Fit demands_fit(const Demands *demands, const Node *node) {
    return fit(demands, node, true);
}

Fit demands_fit_placed(const Demands *demands, const Node *node) {
    Demands kubelets = *demands;
    if (terms_allow(kubelet_terms(demands, node), node, false))
        kubelets.terms = kubelets.migrated_terms = NULL;
    return fit(&kubelets, node, false);
}

Fit demands_fit_unbound(const Demands *demands, const Node *node) {
    return demands_bind_on(demands, node) ? fit(demands, node, false) : FIT_AFFINITY_CONFLICT;
}

/* The last unmet key of the term that comes closest: ours are appended, the zone last. */
static const char *unmet_term_key(const Value *terms, const Node *node) {
    const char *closest = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < value_count(terms); i++) {
        const Value *expressions = term_expressions(value_at(terms, i));
        const char *key = NULL;
        size_t unmet = 0;
        for (size_t j = 0; j < value_count(expressions); j++) {
            if (node_meets(node, value_at(expressions, j)))
                continue;
            key = expression_key(value_at(expressions, j));
            unmet++;
        }
        if (value_count(expressions) > 0 && unmet < fewest) {
            fewest = unmet;
            closest = key;
        }
    }
    return closest;
}

const char *demands_unmet_key(const Demands *demands, const Node *node) {
    const ZoneLabel *label = unmet_label(demands, node);
    const char *key = unmet_term_key(demands_scheduler_terms(demands, node), node);
    key = text_or(key, label ? label->key : NULL);
    key = text_or(key, unmet_term_key(kubelet_terms(demands, node), node));
    return text_or(key, unmet_term_key(demands->terms, node));
}

const Value *pod_node_terms(const Value *pod) {
    return value_path(pod, "spec.affinity.nodeAffinity."
                           "requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
}

bool pod_selects_node(const Value *pod, const Node *node) {
    const Value *selector = value_path(pod, "spec.nodeSelector");
    for (size_t i = 0; value_type(selector) == VALUE_OBJECT && i < value_count(selector); i++)
        if (!text_equal(node_label(node, value_key_at(selector, i)),
                        value_text(value_at(selector, i))))
            return false;
    return terms_allow(pod_node_terms(pod), node, true);
}
