#include "swap/destination.h"

#include "base/text.h"
#include "cluster/object_reader.h"
#include "diagnose/scheduling_obstacles.h"
#include "model/affinity.h"
#include "model/workload.h"
#include "repair/swap_checks.h"

#define MOST_READ_BYTES (256 * MIB)

/* The cluster as it will be once the pods are evicted. */
typedef struct Vacated {
    Arena *arena;
    ObjectSource whole;
    const Value *pods;
} Vacated;

static const Value *find_in_vacated(void *context, const Query *query) {
    const Vacated *vacated = context;
    const Value *found = objects_find(&vacated->whole, *query);
    if (!found || query->kind != KIND_POD)
        return found;
    Value *others = value_new(vacated->arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(found); i++) {
        const Value *pod = value_at(found, i);
        bool leaves = false;
        for (size_t j = 0; j < value_count(vacated->pods); j++)
            leaves |=
                text_equal(object_name(pod), object_name(value_at(vacated->pods, j))) &&
                text_equal(object_namespace(pod), object_namespace(value_at(vacated->pods, j)));
        if (!leaves)
            value_append(vacated->arena, others, pod);
    }
    return others;
}

/* A move's copy is expected to be pinned as its class is steered. */
static Pv future_pv(Arena *arena, const Swap *swap) {
    Pv pv = pv_read(arena, swap->after ? swap->after : swap->before);
    if (swap->after)
        return pv;
    const Value *steering = value_get(value_at(value_get(swap->class, "allowedTopologies"), 0),
                                      "matchLabelExpressions");
    const Value *term = NULL;
    for (size_t i = 0; i < value_count(steering); i++)
        term = term_with(
            arena, term,
            value_with(arena, value_at(steering, i), "operator", value_new_string(arena, "In")));
    Value *terms = value_new(arena, VALUE_ARRAY);
    value_append(arena, terms, term);
    pv.terms = terms;
    pv.labels = NULL;
    return pv;
}

static Nodes nodes_fitting(Arena *arena, Nodes nodes, const Pv *pv) {
    Demands demands = demands_of(arena, pv);
    Nodes fitting = {0};
    for (size_t i = 0; i < nodes.count; i++)
        if (demands_fit(&demands, &nodes.items[i]) == FIT_ALLOWED)
            nodes_append(&fitting, arena, nodes.items[i]);
    return fitting;
}

/* Narrows the nodes to those that can mount all of the pod's volumes, moved or not. */
static Clearance narrow_by_volumes(Session *session, const Case *subject, Nodes *nodes) {
    Arena *arena = subject->arena;
    const PodVolumes *volumes = &subject->volumes;
    for (size_t i = 0; i < volumes->volumes.count; i++) {
        const Swap *swap = journal_find_pv(&session->journal, volumes->volumes.items[i].pv.name);
        Pv pv = swap ? future_pv(arena, swap) : volumes->volumes.items[i].pv;
        if (swap)
            *nodes = nodes_fitting(arena, *nodes, &pv);
    }
    for (size_t i = 0; i < volumes->volumes.count && nodes->count > 0; i++) {
        const Pv *pv = &volumes->volumes.items[i].pv;
        if (journal_find_pv(&session->journal, pv->name))
            continue;
        *nodes = nodes_fitting(arena, *nodes, pv);
        const char *claim = value_get_text(pv->claim_ref, "name");
        if (nodes->count == 0 && claim)
            return session_refuse(
                session,
                "pod %s also uses claim %s, which would stay behind, and it would "
                "then fit nowhere; name pvc/%s too, or pod/%s",
                object_name(subject->pod), claim, claim, object_name(subject->pod));
    }
    return nodes->count > 0 ? CLEARANCE_GIVEN
                            : session_refuse(session, "no node could mount all volumes of pod %s",
                                             object_name(subject->pod));
}

static Clearance check_pod(Session *session, const ObjectSource *objects, const Value *pod) {
    SCRATCH(arena);
    const char *name = object_name(pod);
    if (controller_reference(pod) && pod_names_its_node(pod))
        return session_refuse(session,
                              "pod %s has its node's name in its template, so it would come back "
                              "on that node; remove spec.nodeName from %s",
                              name, pod_workload(arena, pod));
    Site site = *session->options->site;
    Case subject = {arena, &site, objects, pod, .name_space = object_namespace(pod)};
    if (!pod_volumes_add_pod(&subject.volumes, objects, arena, pod, &session->error))
        return CLEARANCE_BAD_INPUT;
    Nodes nodes = site.nodes;
    Clearance clearance = narrow_by_volumes(session, &subject, &nodes);
    if (clearance != CLEARANCE_GIVEN)
        return clearance;
    PodRules rules = pod_rules_read(arena, objects, pod, site.nodes, site.index);
    const char *obstacle = "its nodeSelector or node affinity allows no node there";
    for (size_t i = 0; i < nodes.count; i++) {
        if (!pod_selects_node(pod, &nodes.items[i]))
            continue;
        Inspection inspection = inspect_node(&subject, &rules, &nodes.items[i], false);
        if (inspection.count == 0)
            return CLEARANCE_GIVEN;
        obstacle = arena_printf(arena, "node %s %s; %s", nodes.items[i].name,
                                inspection.obstacles->words, inspection.obstacles->remedy);
    }
    return session_refuse(session, "pod %s could not run in %s: %s", name,
                          text_or(session->journal.zone, "the old disk's zone"), obstacle);
}

Clearance destination_check(Session *session, const Value *pods) {
    SCRATCH(arena);
    const Journal *journal = &session->journal;
    for (size_t i = 0; i < journal->count; i++) {
        Pv pv = future_pv(arena, &journal->swaps[i]);
        if (nodes_fitting(arena, session->options->site->nodes, &pv).count == 0)
            return session_refuse(session, "no node could mount PV %s afterwards", pv.name);
    }
    AUTO(object_reader_done)
    ObjectReader reader = {
        .kube = session->options->kube, .most_bytes = MOST_READ_BYTES, .habit = LIST_IF_BUSY};
    Vacated vacated = {arena, object_reader_source(&reader), pods};
    ObjectSource objects = {.find = find_in_vacated, .context = &vacated};
    Clearance clearance = CLEARANCE_GIVEN;
    for (size_t i = 0; clearance == CLEARANCE_GIVEN && i < value_count(pods); i++)
        if (!pod_has_ended(value_at(pods, i)))
            clearance = check_pod(session, &objects, value_at(pods, i));
    for (size_t i = 0; i < reader.unchecked.count; i++)
        session_report(session, "Not checked: %s", reader.unchecked.items[i]);
    return clearance;
}
