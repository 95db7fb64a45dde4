#include "diagnose/stranded.h"

#include "base/buffer.h"
#include "base/text.h"
#include "diagnose/advice.h"
#include "diagnose/nodes.h"
#include "diagnose/nodes_place.h"
#include "model/affinity.h"
#include "model/pinned_place.h"

typedef struct Fate {
    const Node *last;   /* one that can use the volume and goes; NULL if it is not stranded */
    const Node *closed; /* one that stays and could use it, but takes no pods; or NULL */
} Fate;

/* What decides where a volume can be used. */
typedef struct Needs {
    const Vocabulary *vocabulary;
    Demands demands;
    const Placement *placement;
    Strings hosts; /* named by matchFields: the scheduler ignores that, but the data is there */
    bool driver_registers; /* some platforms mount volumes with no driver on any CSINode */
} Needs;

Removal removal_of(const Site *site, const Value *expressions) {
    Removal removal = {.site = site,
                       .goes = arena_array(site->arena, site->nodes.count, sizeof(bool))};
    for (size_t i = 0; i < site->nodes.count; i++) {
        bool goes = true;
        for (size_t j = 0; goes && j < value_count(expressions); j++)
            goes = node_meets(&site->nodes.items[i], value_at(expressions, j));
        removal.goes[i] = goes;
        removal.going += goes;
    }
    return removal;
}

void removal_done(Removal *removal) {
    map_done(&removal->verdicts, NULL);
}

static bool can_use(const Needs *needs, const Node *node) {
    if (needs->hosts.count > 0 && !strings_contain(needs->hosts, node->name))
        return false;
    Fit fit = demands_fit(&needs->demands, node);
    return (fit == FIT_ALLOWED || (fit == FIT_NO_DRIVER && !needs->driver_registers)) &&
           placement_reaches(needs->vocabulary, needs->placement, node);
}

static const char *needs_key(Arena *arena, const Pv *pv, const Placement *placement) {
    AUTO(buffer_done) Buffer key = {0};
    buffer_add(&key, demands_key(arena, pv));
    if (placement->verified)
        buffer_printf(&key, " %s %s", strings_join(arena, placement->zones, ","),
                      text_or(placement->region, "/"));
    for (size_t i = 0; i < placement->segments.count; i++)
        buffer_printf(&key, " %s=%s", placement->segments.items[i].key,
                      placement->segments.items[i].value);
    return buffer_copy(&key, arena);
}

static Fate find_fate(const Removal *removal, Needs needs) {
    SCRATCH(arena);
    const Site *site = removal->site;
    needs.driver_registers = nodes_have_driver(site->distinct, needs.demands.driver_name);
    /* CSI migration may rewrite the terms of an in-tree PV. */
    NodeList nodes = node_index_listed_in(
        site->index, arena,
        needs.demands.driver_name && needs.demands.in_tree ? NULL : needs.demands.terms);
    Fate fate = {0};
    size_t last = 0;
    while (last < nodes.count && !(removal->goes[nodes.items[last] - site->nodes.items] &&
                                   can_use(&needs, nodes.items[last])))
        last++;
    if (last == nodes.count)
        return fate;
    fate.last = nodes.items[last];
    for (size_t i = 0; i < nodes.count; i++) {
        const Node *node = nodes.items[i];
        if (removal->goes[node - site->nodes.items] || !can_use(&needs, node))
            continue;
        if (node->schedulable && !strings_contain(removal->down, node->name))
            return (Fate){0};
        fate.closed = node;
    }
    return fate;
}

static const Fate *fate_of(Arena *arena, Removal *removal, const Volume *volume) {
    const Site *site = removal->site;
    const Placement *placement = site_gate(arena, site, volume).placement;
    const char *key = needs_key(arena, &volume->pv, placement);
    Fate *fate = map_get(&removal->verdicts, key);
    if (fate)
        return fate;
    fate = arena_alloc(site->arena, sizeof *fate);
    Strings hosts =
        volume->pv.driver->provider ? (Strings){0} : terms_named_nodes(arena, volume->pv.terms);
    *fate = find_fate(removal, (Needs){.vocabulary = site->policy->vocabulary,
                                       .demands = demands_of(arena, &volume->pv),
                                       .placement = placement,
                                       .hosts = hosts});
    map_put(&removal->verdicts, arena_strdup(site->arena, key), fate);
    return fate;
}

/* Whether it asks for the node by a label that is the node's name, as volumes on its disks do. */
static bool is_tied_to(Arena *arena, const Pv *pv, const Node *node) {
    Strings keys = terms_keys(arena, pv->terms);
    for (size_t i = 0; i < keys.count; i++)
        if (text_equal(keys.items[i], HOSTNAME_KEY) ||
            text_equal(node_label(node, keys.items[i]), node->name))
            return true;
    return pv_is_on_host(pv) || strings_contain(terms_named_nodes(arena, pv->terms), node->name);
}

void removal_check(Arena *arena, Removal *removal, const Volume *volume, Findings *findings) {
    const Pv *pv = &volume->pv;
    if (pv->held || pv_is_released(pv))
        return;
    /* Only the cloud knows where an unpinned disk is, so its silence must not be an all-clear. */
    if (!pv_is_pinned(removal->site->policy->vocabulary, pv))
        for (size_t i = 0; i < findings->count; i++)
            if (findings->items[i].cause == CAUSE_LOOKUP_FAILED)
                findings->items[i].severity = SEVERITY_ERROR;
    const Fate *fate = fate_of(arena, removal, volume);
    if (!fate->last)
        return;
    const char *zone = node_zone(fate->last, removal->site->policy->vocabulary);
    Finding finding = {
        .cause = CAUSE_STRANDED,
        .severity = pv->claim_ref ? SEVERITY_ERROR : SEVERITY_WARNING,
        .pv = pv->name,
        .message = arena_printf(
            arena, "PV %s would be left with no node: those that can use it go, such as %s%s%s%s",
            pv->name, fate->last->name, zone ? " in " : "", text_or(zone, ""),
            fate->closed ? arena_printf(arena, ", and %s is %s", fate->closed->name,
                                        fate->closed->schedulable ? "not Ready" : "cordoned")
                         : ""),
    };
    if (is_tied_to(arena, pv, fate->last))
        finding.fix = "The data may be on the node itself, and be lost with it. Keep the node "
                      "until the data is copied elsewhere.";
    else
        finding.fix = arena_printf(
            arena,
            "Before you remove these nodes, add one%s%s that has the same drivers and labels.%s",
            zone ? " in " : "", text_or(zone, ""),
            move_advice(arena, removal->site, pv, (Strings){0}));
    findings_append(findings, arena, finding);
}
