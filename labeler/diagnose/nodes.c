#include "diagnose/nodes.h"

#include "base/text.h"
#include "diagnose/advice.h"
#include "diagnose/nodes_place.h"
#include "doc/json.h"
#include "model/affinity.h"
#include "model/pinned_place.h"

/* How far a node is from a demand. A node's distance is the sum over its demands. */
enum {
    CORDONED = 1,
    REFUSED_AT_MOUNT = 2,
    WITHOUT_DRIVER = 4,
    UNLABELLED_IN_PLACE = 10, /* it is in the right place, but does not say so by the wanted key */
    LABEL_ELSEWHERE = 1000,
    AFFINITY_ELSEWHERE = 10000,
    UNREACHABLE = 1000000000,
};

/* The demand that a node is furthest from. */
typedef struct Obstacle {
    int64_t distance; /* over all demands */
    int64_t weight;   /* of this one */
    const Value *expression;
    const ZoneLabel *label;
} Obstacle;

typedef struct Nearest {
    const Node *node;
} Nearest;

/* What a node that lacks this zone or region key would have for it. */
static const char *implied_value(const Site *site, const Driver *driver, const Node *node,
                                 const char *key) {
    const Vocabulary *vocabulary = site->policy->vocabulary;
    if (node_label(node, key))
        return NULL;
    if (is_zone_key(vocabulary, key))
        return node_zone(node, vocabulary);
    if (!is_region_key(vocabulary, key) && !text_equal(key, driver->region_key))
        return NULL;
    return text_or(node_region(node),
                   driver->region_key ? node_label(node, driver->region_key) : NULL);
}

/* A node with no region at all is not known to be in another. */
static bool lacks_any_region(const Driver *driver, const Node *node, const char *key) {
    if (driver->region_key && node_label(node, driver->region_key))
        return false;
    return is_region_key(NULL, key) && !node_region(node) && node_zone(node, NULL);
}

static void obstacle_add(Obstacle *obstacle, Obstacle another) {
    another.distance = obstacle->distance + another.weight;
    if (another.weight > obstacle->weight)
        *obstacle = another;
    else
        obstacle->distance = another.distance;
}

static Obstacle term_obstacle(const Site *site, const Driver *driver, const Value *term,
                              const Node *node) {
    const Value *expressions = term_expressions(term);
    if (value_count(expressions) + value_count(value_get(term, "matchFields")) == 0)
        return (Obstacle){.distance = UNREACHABLE, .weight = UNREACHABLE};
    Obstacle obstacle = {0};
    for (size_t i = 0; i < value_count(expressions); i++) {
        const Value *expression = value_at(expressions, i);
        const char *key = expression_key(expression);
        if (expression_allows(expression, node_label(node, key)))
            continue;
        const char *implied = implied_value(site, driver, node, key);
        bool in_place = (implied && expression_allows(expression, implied)) ||
                        lacks_any_region(driver, node, key);
        obstacle_add(&obstacle,
                     (Obstacle){.weight = in_place ? UNLABELLED_IN_PLACE : AFFINITY_ELSEWHERE,
                                .expression = expression});
    }
    return obstacle;
}

static Obstacle obstacle_of(const Site *site, const Demands *demands, const Node *node) {
    if (demands->untranslatable && demands_migrated_on(demands, node))
        return (Obstacle){.distance = LABEL_ELSEWHERE, .weight = LABEL_ELSEWHERE};
    const Value *terms = demands_scheduler_terms(demands, node);
    Obstacle obstacle = {0};
    for (size_t i = 0; i < value_count(terms); i++) {
        Obstacle of_term = term_obstacle(site, demands->driver, value_at(terms, i), node);
        if (i == 0 || of_term.distance < obstacle.distance)
            obstacle = of_term;
    }
    for (size_t i = 0; i < demands->label_count; i++) {
        const ZoneLabel *label = &demands->labels[i];
        if (zone_label_allows(label, node))
            continue;
        bool in_place = strings_contain(label->values,
                                        implied_value(site, demands->driver, node, label->key)) ||
                        lacks_any_region(demands->driver, node, label->key);
        obstacle_add(
            &obstacle,
            (Obstacle){.weight = in_place ? UNLABELLED_IN_PLACE : LABEL_ELSEWHERE, .label = label});
    }
    if (!demands_driver_runs_on(demands, node))
        obstacle.distance += WITHOUT_DRIVER;
    else if (demands_fit(demands, node) == FIT_UNMOUNTABLE)
        obstacle.distance += REFUSED_AT_MOUNT;
    return obstacle;
}

const char *demands_key(Arena *arena, const Pv *pv) {
    return arena_printf(arena, "%s %s %s %s %s %s", pv->kind, text_or(pv_label(pv, ZONE_KEY), "/"),
                        text_or(pv_label(pv, BETA_ZONE_KEY), "/"),
                        text_or(pv_label(pv, REGION_KEY), "/"),
                        text_or(pv_label(pv, BETA_REGION_KEY), "/"), json_format(arena, pv->terms));
}

/* Many PVs share a few sets of demands, so the nodes are searched once for each set. */
static const Node *nearest_node(Site *site, const Pv *pv) {
    SCRATCH(scratch);
    const char *key = demands_key(scratch, pv);
    Nearest *nearest = map_get(&site->nearest, key);
    if (nearest)
        return nearest->node;

    nearest = arena_alloc(site->arena, sizeof *nearest);
    map_put(&site->nearest, arena_strdup(site->arena, key), nearest);
    Demands demands = demands_of(scratch, pv);
    NodeList nodes =
        site->candidates.items == site->nodes.items && site->candidates.count == site->nodes.count
            ? node_index_standing_for_all(site->index, scratch, &demands)
            : node_list_of(scratch, site->candidates);
    for (size_t i = 0; !nearest->node && i < nodes.count; i++)
        if (nodes.items[i]->schedulable && demands_fit(&demands, nodes.items[i]) == FIT_ALLOWED)
            nearest->node = nodes.items[i];
    int64_t least = nearest->node ? 0 : INT64_MAX;
    for (size_t i = 0; least > CORDONED && i < nodes.count; i++) {
        const Node *node = nodes.items[i];
        int64_t distance =
            obstacle_of(site, &demands, node).distance + (node->schedulable ? 0 : CORDONED);
        if (distance < least) {
            least = distance;
            nearest->node = node;
        }
    }
    return nearest->node;
}

static const char *obstacle_key(const Obstacle *obstacle) {
    return obstacle->label ? obstacle->label->key : expression_key(obstacle->expression);
}

static Strings obstacle_values(Arena *arena, const Obstacle *obstacle) {
    return obstacle->label ? obstacle->label->values
                           : value_strings(arena, value_get(obstacle->expression, "values"));
}

static const char *obstacle_in_words(Arena *arena, const Obstacle *obstacle) {
    const ZoneLabel *label = obstacle->label;
    return expression_describe(arena, label ? expression_new_in(arena, label->key, label->values)
                                            : obstacle->expression);
}

static void explain_missing_driver(Arena *arena, const Site *site, const Pv *pv, const Node *node,
                                   Finding *finding) {
    const char *zone = node_zone(node, site->policy->vocabulary);
    finding->cause = CAUSE_NO_DRIVER;
    finding->message = arena_printf(
        arena, "PV %s needs the CSI driver %s, which does not run on node %s%s%s", pv->name,
        pv_driver_name(pv), node->name, zone ? " in " : "", text_or(zone, ""));
    finding->fix = "Start that driver's node plugin there, or add a node that can run it. Do not "
                   "set its labels by hand: the pod would go to a node that cannot mount the disk.";
}

/* The kubelet's keys come from the PV's labels, which can go, or from its affinity. */
static void explain_unmountable(Arena *arena, const Site *site, const Volume *volume,
                                const Node *node, Finding *finding) {
    const Pv *pv = &volume->pv;
    Demands demands = demands_of(arena, pv);
    const char *key = text_or(demands_unmet_key(&demands, node), "");
    finding->cause = CAUSE_UNMOUNTABLE;
    finding->message = arena_printf(
        arena,
        "PV %s cannot be mounted: the kubelet turns its standard zone and region keys into %s, "
        "which node %s %s",
        pv->name, key, node->name, node_label(node, key) ? "has with another value" : "lacks");

    Pv bare = *pv;
    Value *labels = value_edit(arena, pv->labels, VALUE_OBJECT);
    for (size_t i = 0; i < STANDARD_KEY_COUNT; i++)
        value_remove(labels, standard_keys[i]);
    bare.labels = labels;
    demands = demands_of(arena, &bare);
    if (demands_fit_placed(&demands, node) != FIT_ALLOWED) {
        advise_recreation(arena, site, volume, finding);
    } else if (advise_labels(arena, site, volume, labels, finding)) {
        finding->fix = arena_printf(arena, "%s Then delete its stuck pods.", finding->fix);
        finding->deletes_pod = true;
    }
}

static void explain_missing_key(Arena *arena, const Site *site, const Volume *volume,
                                const Node *node, const Obstacle *obstacle, Finding *finding) {
    const Pv *pv = &volume->pv;
    const char *key = obstacle_key(obstacle), *demand = obstacle_in_words(arena, obstacle);
    bool regional = text_equal(key, pv->driver->region_key);
    if (obstacle->expression && ga_key_of(key) && node_label(node, ga_key_of(key))) {
        finding->cause = CAUSE_BETA_KEY;
        finding->message =
            arena_printf(arena, "PV %s requires the beta key %s, but node %s has only the GA one",
                         pv->name, demand, node->name);
        advise_rename(arena, site, volume, finding);
    } else if (!regional && (!is_zone_key(site->policy->vocabulary, key) || is_standard_key(key))) {
        finding->message = arena_printf(arena, "PV %s requires %s, but node %s has no such label",
                                        pv->name, demand, node->name);
        finding->fix = "Label the nodes with where they really are; their cloud controller manager "
                       "normally does.";
    } else {
        finding->cause = CAUSE_DRIVER_KEY;
        finding->message = arena_printf(
            arena, "PV %s requires %s%s, but node %s in that %s lacks this label of the CSI driver",
            pv->name, demand, terms_use_key(pv->terms, key) ? "" : " through CSI migration",
            node->name, regional ? "region" : "zone");
        finding->fix = arena_printf(
            arena, "Check that the CSI node plugin %s runs on that node: it sets the label.",
            text_or(pv_driver_name(pv), "of the volume"));
    }
}

static void explain_elsewhere(Arena *arena, const Site *site, const Volume *volume,
                              const Node *node, const Obstacle *obstacle, Finding *finding) {
    const Pv *pv = &volume->pv;
    const char *key = obstacle_key(obstacle), *demand = obstacle_in_words(arena, obstacle);
    Strings values = obstacle_values(arena, obstacle);
    bool names_zones = is_zone_key(site->policy->vocabulary, key) &&
                       (obstacle->label || expression_is_in(obstacle->expression));
    bool confirmed = strings_same_set(values, volume_disk_zones(arena, site, volume));
    if (obstacle->label && !confirmed && pv_is_pinned(site->policy->vocabulary, pv)) {
        finding->cause = CAUSE_WRONG_LABEL;
        finding->message = arena_printf(
            arena,
            "PV %s is labelled %s=%s, which shuts out the nodes that it is pinned to, such as %s",
            pv->name, key, pv_label(pv, key), node->name);
        finding->fix = "The scheduler enforces both, and either may be the wrong one. Run explain "
                       "with --cloud-provider, which tells which and prints a safe fix.";
    } else if (names_zones && !strings_overlap(values, site->zones)) {
        if (explain_storage_zone(arena, site, volume, values, finding))
            return;
        const char *zones = list_in_words(arena, values);
        finding->message =
            arena_printf(arena, "PV %s is %s %s, where there is no node (the nodes' zones: %s)",
                         pv->name, obstacle->label ? "labelled for" : "pinned to", zones,
                         list_in_words(arena, site->zones));
        finding->fix =
            arena_printf(arena, "Add a node in %s, or copy the disk to a zone that has nodes.%s",
                         zones, move_advice(arena, site, pv, site->zones));
        if (pv->driver->zone_names_advice)
            finding->fix = arena_printf(
                arena, "%s If that is a storage zone and no compute zone, see --zone-map or %s.",
                finding->fix, pv->driver->zone_names_advice);
    } else if (!explain_driver_place(arena, site, pv, obstacle->expression, finding)) {
        finding->message =
            arena_printf(arena, "No node meets all that PV %s requires; the closest, %s, fails %s",
                         pv->name, node->name, demand);
        finding->fix = "Add a node that matches where the disk is. Only if other nodes reach the "
                       "same data, set "
                       "the PV to Retain and recreate it with labels and an affinity for those.";
    }
}

static Finding explain_misfit(Arena *arena, const Site *site, const Volume *volume,
                              const Node *node, Demands demands, Fit fit) {
    const Pv *pv = &volume->pv;
    Obstacle obstacle = obstacle_of(site, &demands, node);
    Finding finding = {.cause = CAUSE_NO_NODE, .pv = pv->name};
    if (explain_gone_host(arena, site, pv, &finding))
        return finding;
    if (fit == FIT_UNTRANSLATABLE) {
        finding.cause = CAUSE_WRONG_LABEL;
        finding.message = arena_printf(
            arena, "PV %s is labelled %s=%s, which CSI migration cannot read as one region's zones",
            pv->name, demands.untranslatable, pv_label(pv, demands.untranslatable));
        finding.fix = "Set the label to the disk's zones, joined with " ZONE_SEPARATOR ".";
    } else if (obstacle.weight == UNREACHABLE) {
        finding.message = arena_printf(
            arena, "The affinity of PV %s has only empty terms, which match no node", pv->name);
        finding.fix =
            "Set the PV to Retain, then recreate it with an affinity for where the disk is.";
    } else if (obstacle.weight <= UNLABELLED_IN_PLACE && !demands_driver_runs_on(&demands, node)) {
        explain_missing_driver(arena, site, pv, node, &finding);
    } else if (fit == FIT_UNMOUNTABLE) {
        explain_unmountable(arena, site, volume, node, &finding);
    } else if (obstacle.weight == UNLABELLED_IN_PLACE) {
        explain_missing_key(arena, site, volume, node, &obstacle, &finding);
    } else {
        explain_elsewhere(arena, site, volume, node, &obstacle, &finding);
    }
    return finding;
}

void diagnose_own_node(Arena *arena, const Site *site, const Volume *volume, const Node *node,
                       Findings *findings) {
    Demands demands = demands_of(arena, &volume->pv);
    demands.label_count = 0; /* the scheduler alone enforces them */
    Fit fit = demands_fit_placed(&demands, node);
    if (fit != FIT_ALLOWED)
        findings_append(findings, arena, explain_misfit(arena, site, volume, node, demands, fit));
    else
        diagnose_match_fields(arena, site, volume, node, findings);
}

/* Some platforms mount a driver's volumes without registering it on any node. */
static bool driver_is_expected(const Site *site, const Demands *demands) {
    return demands->driver->name || nodes_have_driver(site->distinct, demands->driver_name);
}

void diagnose_nodes(Arena *arena, Site *site, const Volume *volume, Findings *findings) {
    const Pv *pv = &volume->pv;
    const Node *node = nearest_node(site, pv);
    if (!node)
        return;
    Demands demands = demands_of(arena, pv);
    Fit fit = demands_fit(&demands, node);
    if (fit != FIT_ALLOWED && (fit != FIT_NO_DRIVER || driver_is_expected(site, &demands))) {
        findings_append(findings, arena, explain_misfit(arena, site, volume, node, demands, fit));
        return;
    }
    diagnose_match_fields(arena, site, volume, NULL, findings);
    if (node->schedulable || (value_count(pv->terms) == 0 && demands.label_count == 0))
        return;
    const char *zone = node_zone(node, site->policy->vocabulary);
    Finding finding = {
        .cause = CAUSE_NO_NODE,
        .pv = pv->name,
        .message = arena_printf(
            arena, "PV %s has no schedulable node: all that it allows are cordoned, such as %s%s%s",
            pv->name, node->name, zone ? " in " : "", text_or(zone, "")),
        .fix = arena_printf(arena, "%s: kubectl%s uncordon %s",
                            pv_names_its_hosts(site, pv) ? "Once the node is fit for pods, run"
                                                         : "Add a node there, or run",
                            site->cluster_flags, shell_word(arena, node->name)),
    };
    findings_append(findings, arena, finding);
}
