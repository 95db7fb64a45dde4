#include "diagnose/pod.h"

#include "base/text.h"
#include "diagnose/advice.h"
#include "diagnose/disk.h"
#include "diagnose/nodes.h"
#include "diagnose/nodes_place.h"
#include "diagnose/volume.h"
#include "model/affinity.h"
#include "model/pinned_place.h"
#include "model/selector.h"

/* The nodes that the scheduler allows for a volume and, as far as is known, its disk reaches. */
static Nodes nodes_for(Arena *arena, const Site *site, const Volume *volume, Nodes candidates) {
    Demands demands = demands_of(arena, &volume->pv);
    Strings disk_zones = volume_disk_zones(arena, site, volume);
    bool comparable = strings_overlap(disk_zones, site->zones);
    const char *key, *region = volume_disk_region(arena, site, volume, &key);
    Nodes usable = {0};
    for (size_t i = 0; i < candidates.count; i++) {
        const Node *node = &candidates.items[i];
        if (region && !text_equal(text_or(node_label(node, key), region), region))
            continue;
        const char *zone = node_zone(node, site->policy->vocabulary);
        if (demands_fit(&demands, node) == FIT_ALLOWED &&
            (!comparable || !zone || strings_contain(disk_zones, zone)))
            nodes_append(&usable, arena, *node);
    }
    return usable;
}

/* Their zones or, if they have none, the regions that a driver has labelled them with. */
static Strings places_of(Arena *arena, const Site *site, Nodes nodes) {
    Strings places = nodes_zones(arena, nodes, site->policy->vocabulary), regions = {0};
    for (size_t i = 0; places.count == 0 && i < nodes.count; i++) {
        const Driver *driver;
        for (size_t j = 0; (driver = driver_at(j)); j++)
            if (driver->region_key && value_get(nodes.items[i].drivers, driver->name) &&
                node_label(&nodes.items[i], driver->region_key))
                strings_insert(&regions, arena, node_label(&nodes.items[i], driver->region_key));
    }
    return places.count ? places : regions;
}

static const char *nodes_in_words(Arena *arena, const Site *site, Nodes nodes) {
    Strings zones = places_of(arena, site, nodes);
    if (nodes.count == 1)
        return arena_printf(arena, "%s%snode %s%s", zones.count ? zones.items[0] : "",
                            zones.count ? " (" : "", nodes.items[0].name, zones.count ? ")" : "");
    return zones.count ? list_in_words(arena, zones) : "nodes without a zone";
}

static Finding split_volumes(Arena *arena, const Site *site, Strings others, Nodes theirs,
                             const Volume *volume, Nodes its_own) {
    return (Finding){
        .cause = CAUSE_SPLIT_VOLUMES,
        .pv = volume->pv.name,
        .other_pvs = others,
        .message = arena_printf(
            arena, "No node can use all of the pod's volumes: PV %s needs %s, but PV %s needs %s",
            list_in_words(arena, others), nodes_in_words(arena, site, theirs), volume->pv.name,
            nodes_in_words(arena, site, its_own)),
        .fix = arena_printf(
            arena,
            "Copy one disk to the other's zone.%s For new claims, use a StorageClass with "
            "volumeBindingMode: WaitForFirstConsumer.",
            move_advice(arena, site, &volume->pv,
                        nodes_zones(arena, theirs, site->policy->vocabulary))),
    };
}

/* Narrows `*nodes` to those that every volume can use, and returns the volumes that narrowed them.
 * A volume that has no node even alone is passed over, as it has a finding of its own. */
static Strings narrow_nodes(Arena *arena, const Site *site, Volumes volumes, Nodes *nodes,
                            Findings *findings) {
    const Nodes candidates = *nodes;
    Strings limiting = {0};
    for (size_t i = 0; i < volumes.count; i++) {
        const Volume *volume = &volumes.items[i];
        Nodes alone = nodes_for(arena, site, volume, candidates);
        if (alone.count == 0 || alone.count == candidates.count)
            continue;
        Nodes shared =
            nodes->count == candidates.count ? alone : nodes_for(arena, site, volume, *nodes);
        if (shared.count == 0) {
            findings_append(findings, arena,
                            split_volumes(arena, site, limiting, *nodes, volume, alone));
            return (Strings){0};
        }
        if (shared.count < nodes->count)
            strings_append(&limiting, arena, volume->pv.name);
        *nodes = shared;
    }
    return limiting;
}

static Nodes schedulable_nodes(Arena *arena, Nodes nodes) {
    Nodes schedulable = {0};
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i].schedulable)
            nodes_append(&schedulable, arena, nodes.items[i]);
    return schedulable;
}

Nodes nodes_selected_by(Arena *arena, const Value *pod, Nodes nodes) {
    Nodes selected = {0};
    for (size_t i = 0; i < nodes.count; i++)
        if (pod_selects_node(pod, &nodes.items[i]))
            nodes_append(&selected, arena, nodes.items[i]);
    return selected;
}

/* Nodes that have no zone are described by what a PV asks of them. */
static const char *zones_in_words(Arena *arena, const Site *site, Volumes volumes, Nodes nodes) {
    Strings zones = nodes_zones(arena, nodes, site->policy->vocabulary);
    for (size_t i = 0; zones.count == 0 && i < volumes.count; i++) {
        const Value *term = value_at(volumes.items[i].pv.terms, 0);
        if (value_count(term_expressions(term)) > 0)
            return selector_describe(arena, term);
    }
    return zones.count ? list_in_words(arena, zones) : "the same place";
}

Reach volumes_reach(Arena *arena, const Site *site, Volumes volumes) {
    Reach reach = {.allowed = site->nodes};
    Findings split = {0};
    reach.limiting = narrow_nodes(arena, site, volumes, &reach.allowed, &split);
    /* Narrowing keeps the order. */
    for (size_t i = 0, next = 0; i < site->nodes.count; i++) {
        const Node *node = &site->nodes.items[i];
        if (next < reach.allowed.count && node->name == reach.allowed.items[next].name)
            next++;
        else if (node->schedulable)
            nodes_append(&reach.ruled_out, arena, *node);
    }
    reach.zones = zones_in_words(arena, site, volumes, reach.allowed);
    reach.place = reach.zones;
    for (size_t i = 0; i < volumes.count; i++)
        if (pv_names_its_hosts(site, &volumes.items[i].pv))
            reach.place = nodes_in_words(arena, site, reach.allowed);
    return reach;
}

/* What the pod's selector asks for and the node lacks, by the term that comes closest. */
static Strings unmet_by(Arena *arena, const Value *pod, const Node *node) {
    const Value *terms = pod_node_terms(pod);
    const Value *labels = value_path(pod, "spec.nodeSelector");
    Strings fewest = {0};
    for (size_t i = 0; i == 0 || i < value_count(terms); i++) {
        const Value *selector = value_with(arena, value_at(terms, i), "matchLabels", labels);
        Strings unmet = selector_unmet(arena, selector, node->labels);
        if (i == 0 || unmet.count < fewest.count)
            fewest = unmet;
    }
    return fewest;
}

/* Whether a new node beside this one could meet them: none is about where a node is. */
static bool new_node_could_meet(Arena *arena, const Site *site, Strings unmet) {
    for (size_t i = 0; i < unmet.count; i++) {
        const char *key = arena_copy(arena, unmet.items[i], strcspn(unmet.items[i], "= "));
        if (is_topology_key(site->policy->vocabulary, key) || text_equal(key, HOSTNAME_KEY))
            return false;
    }
    return unmet.count > 0;
}

/* `usable` are the schedulable nodes that the volumes allow, and the pod selects none of them. */
static Finding outside_selector(Arena *arena, const Site *site, const Value *pod, Volumes volumes,
                                Strings pvs, Nodes usable, Nodes selected) {
    Strings unmet = {0};
    bool can_add = false;
    for (size_t i = 0; !can_add && i < usable.count; i++) {
        unmet = unmet_by(arena, pod, &usable.items[i]);
        can_add = new_node_could_meet(arena, site, unmet);
    }
    for (size_t i = 0; i < volumes.count; i++)
        can_add &= !pv_names_its_hosts(site, &volumes.items[i].pv);
    const char *wanted = unmet.count ? list_in_words(arena, unmet) : "a node by its name";
    const char *zones = zones_in_words(arena, site, volumes, usable);
    Finding finding = {.cause = CAUSE_POD_SELECTOR, .pv = pvs.items[0]};
    finding.message = arena_printf(
        arena, "PV %s needs %s, but the pod's nodeSelector or node affinity %s",
        list_in_words(arena, pvs), nodes_in_words(arena, site, usable),
        selected.count ? arena_printf(arena, "keeps it to %s by asking for %s",
                                      nodes_in_words(arena, site, selected), wanted)
                       : arena_printf(arena, "asks for %s, which no schedulable node has", wanted));
    finding.fix =
        can_add ? arena_printf(arena,
                               "Add a node with %s in %s, or widen the pod's selector. An "
                               "autoscaler can add it only if that pool may have nodes there.",
                               wanted, zones)
                : arena_printf(arena, "Change the pod's selector so that it allows %s.",
                               nodes_in_words(arena, site, usable));
    return finding;
}

/* In a cluster of one zone they rule out no node, but still bind a new one. */
static Strings pinned_pvs(Arena *arena, const Site *site, Volumes volumes) {
    Strings names = {0};
    for (size_t i = 0; i < volumes.count; i++)
        if (pv_is_pinned(site->policy->vocabulary, &volumes.items[i].pv))
            strings_append(&names, arena, volumes.items[i].pv.name);
    return names;
}

/* One of the pod's own nodes may lack nothing but a label. */
static const Finding *missing_label(Arena *arena, const Site *site, Volumes volumes,
                                    Nodes selected) {
    Site own = *site; /* a fix is still checked against every node */
    own.nearest = (Map){0};
    own.candidates = selected;
    Findings among_own = {0};
    for (size_t i = 0; i < volumes.count; i++)
        diagnose_nodes(arena, &own, &volumes.items[i], &among_own);
    site_done(&own);
    const Finding *root = findings_root_cause(among_own);
    return root && root->cause >= CAUSE_BETA_KEY && root->cause <= CAUSE_DRIVER_KEY ? root : NULL;
}

static void diagnose_pending(Arena *arena, const Site *site, const Value *pod, Volumes volumes,
                             Findings *findings) {
    Nodes nodes = schedulable_nodes(arena, site->nodes);
    Nodes selected = nodes_selected_by(arena, pod, nodes);
    Strings pvs = narrow_nodes(arena, site, volumes, &nodes, findings);
    if (findings_root_cause(*findings) || nodes.count == 0 ||
        nodes_selected_by(arena, pod, nodes).count > 0)
        return;
    if (pvs.count == 0)
        pvs = pinned_pvs(arena, site, volumes);
    /* If it selects a cordoned node that the volumes allow, the cordon is the obstacle. */
    if (pvs.count == 0 ||
        nodes_selected_by(arena, pod, volumes_reach(arena, site, volumes).allowed).count > 0)
        return;
    const Finding *label = missing_label(arena, site, volumes, selected);
    findings_append(findings, arena,
                    label ? *label
                          : outside_selector(arena, site, pod, volumes, pvs, nodes, selected));
}

static void diagnose_placed(Arena *arena, const Site *site, const Node *node, const Volume *volume,
                            Findings *findings) {
    const Pv *pv = &volume->pv;
    const char *zone = node_zone(node, site->policy->vocabulary);
    Strings disk_zones = volume_disk_zones(arena, site, volume);
    bool comparable = disk_zones.count > 0 && (volume->answer->well_known_zones ||
                                               strings_overlap(disk_zones, site->zones));
    const char *key, *region = volume_disk_region(arena, site, volume, &key);
    if (region) {
        comparable = true;
        zone = node_label(node, key);
        strings_append(&disk_zones, arena, region);
    }
    if (comparable && zone && !strings_contain(disk_zones, zone)) {
        Finding finding = {
            .cause = CAUSE_WRONG_NODE,
            .pv = pv->name,
            .message =
                arena_printf(arena, "The disk of PV %s is in %s, but the pod is on node %s in %s",
                             pv->name, list_in_words(arena, disk_zones), node->name, zone),
        };
        Demands demands = demands_of(arena, pv);
        if (demands_fit(&demands, node) != FIT_ALLOWED && pv->affinity) {
            finding.fix = "The PV is pinned by now. Delete the pod, so that it is scheduled anew.";
            finding.deletes_pod = true;
        } else if (advise_pin(arena, site, volume, &finding) && !pv->affinity) {
            finding.fix = arena_printf(
                arena, "%s Then delete the pod, so that it is scheduled anew.", finding.fix);
            finding.deletes_pod = true;
        }
        findings_append(findings, arena, finding);
        return;
    }
    diagnose_own_node(arena, site, volume, node, findings);
    Node only = *node;
    diagnose_unzoned_disk(arena, site, volume, (Nodes){&only, 1}, findings);
}

Findings diagnose_pod(Arena *arena, Site *site, const Value *pod, Volumes volumes) {
    const char *node_name = value_path_text(pod, "spec.nodeName");
    const Node *node = site_node(site, node_name);
    Findings findings = {0};
    for (size_t i = 0; i < volumes.count; i++) {
        const Volume *volume = &volumes.items[i];
        Findings own = {0};
        if (text_empty(node_name))
            own = diagnose_volume(arena, site, volume);
        else
            diagnose_disk(arena, site, volume, &own);
        if (node && !findings_root_cause(own))
            diagnose_placed(arena, site, node, volume, &own);
        for (size_t j = 0; j < own.count; j++)
            findings_append(&findings, arena, own.items[j]);
    }
    const Finding *root = findings_root_cause(findings);
    Nodes nodes = site->nodes;
    if (text_empty(node_name) && !root)
        diagnose_pending(arena, site, pod, volumes, &findings);
    else if (root && root->cause == CAUSE_WRONG_NODE)
        narrow_nodes(arena, site, volumes, &nodes, &findings);
    return findings;
}
