#include "diagnose/scheduling.h"

#include "base/buffer.h"
#include "base/text.h"
#include "diagnose/advice.h"
#include "diagnose/nodes_place.h"
#include "diagnose/pod.h"
#include "diagnose/scheduling_claims.h"
#include "diagnose/scheduling_obstacles.h"

enum {
    MOST_INSPECTED = 16,
    MOST_THOROUGH = 3, /* with more nodes than this, one obstacle on each will do */
    MOST_COMPARED = 4, /* of the nodes that the volumes rule out */
    MOST_TOLD = 4,
};

/* The nodes that the volumes and the pod's selector allow, and what was found on some of them. */
typedef struct Survey {
    Reach reach;
    Nodes candidates;
    PodRules rules;
    Inspection blocked[MOST_INSPECTED];
    size_t count;
} Survey;

/* Nodes of one pool have like names, so a sample is taken from all along the list. */
static const Node *sample(Nodes nodes, size_t index, size_t size) {
    return &nodes.items[nodes.count <= size ? index : index * nodes.count / size];
}

/* False if some node would take the pod. A node that cannot be judged is left out. */
static bool find_obstacles(const Case *subject, Survey *survey) {
    bool namespace_read = false;
    for (size_t i = 0; i < MIN_OF(survey->candidates.count, (size_t)MOST_INSPECTED); i++) {
        Inspection inspection =
            inspect_node(subject, &survey->rules, sample(survey->candidates, i, MOST_INSPECTED),
                         survey->candidates.count <= MOST_THOROUGH);
        /* A pod on another node of the zone can repel this one too. */
        if (inspection.count == 0 && !namespace_read) {
            namespace_read = true;
            Query query = {KIND_POD, .name_space = subject->name_space};
            pod_rules_add_theirs(&survey->rules, objects_find(subject->objects, query));
            inspect_rules(subject, &survey->rules, &inspection);
        }
        if (inspection.count > 0)
            survey->blocked[survey->count++] = inspection;
        else if (!inspection.incomplete)
            return false;
    }
    for (size_t i = 0; i < survey->count; i++)
        inspect_rules(subject, &survey->rules, &survey->blocked[i]);
    return survey->count > 0;
}

static size_t count_with(const Survey *survey, const char *kind) {
    size_t count = 0;
    for (size_t i = 0; i < survey->count; i++)
        count += inspection_find(&survey->blocked[i], kind) != NULL;
    return count;
}

static bool is_down(const Inspection *inspection) {
    return inspection->count > 0 && inspection->obstacles->cause == CAUSE_ZONE_DOWN;
}

/* Whether the nodes that the volumes rule out have it too, as far as they are up. */
static bool is_everywhere(const Case *subject, Survey *survey, const Obstacle *obstacle) {
    Nodes others = survey->reach.ruled_out;
    if (obstacle->cause == CAUSE_ATTACH_LIMIT || count_with(survey, obstacle->kind) < survey->count)
        return false;
    bool in_node_itself = text_starts_with(obstacle->kind, "taint"), shared = false;
    for (size_t i = 0; i < MIN_OF(others.count, (size_t)MOST_COMPARED); i++) {
        Inspection other = inspect_node(subject, &survey->rules, sample(others, i, MOST_COMPARED),
                                        !in_node_itself);
        if (inspection_find(&other, obstacle->kind))
            shared = true;
        else if (!is_down(&other))
            return false;
    }
    return shared;
}

static bool volumes_play_a_part(const Case *subject, Survey *survey) {
    bool limit_alone = false;
    for (size_t i = 0; i < survey->count; i++)
        limit_alone |= survey->blocked[i].count == 1 &&
                       survey->blocked[i].obstacles->cause == CAUSE_ATTACH_LIMIT;
    if (limit_alone || survey->reach.ruled_out.count == 0)
        return limit_alone;
    for (size_t i = 0; i < survey->blocked->count; i++)
        if (is_everywhere(subject, survey, &survey->blocked->obstacles[i]))
            return false;
    return true;
}

/* What is least in the way is easiest to clear; a node that is down comes last. */
static const Inspection *most_promising(const Survey *survey) {
    const Inspection *best = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < survey->count; i++) {
        const Inspection *inspection = &survey->blocked[i];
        Cause first = inspection->obstacles->cause;
        size_t effort = 2 * inspection->count + (first != CAUSE_ATTACH_LIMIT) +
                        (is_down(inspection) ? 1000 : 0);
        if (effort < least) {
            least = effort;
            best = inspection;
        }
    }
    return best;
}

static void tell_obstacles(Buffer *text, Arena *arena, const Survey *survey,
                           const Inspection *inspection, Strings *told) {
    for (size_t i = 0; i < inspection->count && told->count < MOST_TOLD; i++) {
        const Obstacle *obstacle = &inspection->obstacles[i];
        if (strings_contain(*told, obstacle->kind))
            continue;
        buffer_printf(text, "%snode %s %s", told->count ? "; " : "", inspection->node->name,
                      obstacle->words);
        size_t more = count_with(survey, obstacle->kind) - 1;
        if (more > 0)
            buffer_printf(text, " (likewise %zu more node%s)", more, more == 1 ? "" : "s");
        strings_append(told, arena, obstacle->kind);
    }
}

static const char *pv_names(const Case *subject, const Survey *survey, Finding *finding) {
    Strings names = survey->reach.limiting;
    for (size_t i = 0; !survey->reach.limiting.count && i < subject->volumes.volumes.count; i++)
        strings_append(&names, subject->arena, subject->volumes.volumes.items[i].pv.name);
    finding->pv = names.count ? names.items[0] : NULL;
    if (names.count > 1)
        finding->other_pvs = (Strings){names.items + 1, names.count - 1};
    return names.count ? arena_printf(subject->arena, "PV %s", list_in_words(subject->arena, names))
                       : "its new volumes";
}

static const char *cause_in_words(const Case *subject, const Survey *survey, const Inspection *best,
                                  const char *pvs) {
    AUTO(buffer_done) Buffer text = {0};
    if (survey->reach.limiting.count > 0)
        buffer_printf(&text, "%s keeps the pod to %s, where ", pvs, survey->reach.place);
    else
        buffer_printf(&text, "No node can take the pod with %s: ", pvs);
    Strings told = {0};
    tell_obstacles(&text, subject->arena, survey, best, &told);
    for (size_t i = 0; i < survey->count; i++)
        tell_obstacles(&text, subject->arena, survey, &survey->blocked[i], &told);
    if (survey->count < survey->candidates.count)
        buffer_printf(&text, "; only %zu of the %zu nodes that it may use were looked at",
                      survey->count, survey->candidates.count);
    return buffer_copy(&text, subject->arena);
}

/* An obstacle that a new node would meet as well, wherever the volumes allow it to be. */
static const Obstacle *lasting_obstacle(const Survey *survey, const Inspection *best) {
    for (size_t i = 0; i < best->count; i++)
        if (best->obstacles[i].meets_new_nodes &&
            count_with(survey, best->obstacles[i].kind) == survey->count)
            return &best->obstacles[i];
    return NULL;
}

/* A disk that is attached to a node which is down does not follow the pod by itself. */
static void warn_of_attachment(Buffer *text, const Case *subject, const Survey *survey) {
    Volumes volumes = subject->volumes.volumes;
    for (size_t i = 0; i < survey->count; i++) {
        const char *name = survey->blocked[i].node->name;
        for (size_t j = 0; j < volumes.count; j++) {
            if (!is_down(&survey->blocked[i]) || !nodes_contain(volumes.items[j].attached, name))
                continue;
            buffer_printf(
                text,
                " PV %s is still attached to node %s: force it off only once that machine "
                "is known to be powered off.",
                volumes.items[j].pv.name, name);
            return;
        }
    }
}

/* `move` itself asks for the pod's other claims. */
static void offer_move(Buffer *text, const Case *subject, const Survey *survey, bool is_down) {
    const char *advice = "";
    for (size_t i = 0; i < subject->volumes.volumes.count; i++) {
        const Pv *pv = &subject->volumes.volumes.items[i].pv;
        if (!strings_contain(survey->reach.limiting, pv->name))
            continue;
        advice = move_advice(subject->arena, subject->site, pv, (Strings){0});
        if (!*advice)
            return;
    }
    buffer_add(text, advice);
    if (*advice && is_down)
        buffer_add(text, " While the zone is down, that needs --from-snapshot.");
}

static const char *fix_in_words(const Case *subject, const Survey *survey, const Inspection *best) {
    AUTO(buffer_done) Buffer text = {0};
    for (size_t i = 0; i < MIN_OF(best->count, (size_t)MOST_TOLD); i++)
        buffer_printf(&text, "%s%s", i ? ", and " : "", best->obstacles[i].remedy);
    bool on_one_host = false;
    for (size_t i = 0; i < subject->volumes.volumes.count; i++)
        on_one_host |= pv_names_its_hosts(subject->site, &subject->volumes.volumes.items[i].pv);
    if (on_one_host)
        buffer_add(&text, ". No other node can use the volume.");
    else if (lasting_obstacle(survey, best))
        buffer_add(&text, ". Another node in the same place cannot help; a copy of the disk in a "
                          "place that the rule allows can.");
    else if (survey->reach.limiting.count > 0)
        buffer_printf(&text,
                      "; or add a node that can take the pod in %s. Nodes elsewhere cannot help.",
                      survey->reach.zones);
    else
        buffer_add(&text, "; or add a node.");
    bool is_down = best->obstacles[0].cause == CAUSE_ZONE_DOWN;
    if (!on_one_host && (is_down || lasting_obstacle(survey, best)))
        offer_move(&text, subject, survey, is_down);
    warn_of_attachment(&text, subject, survey);
    char *fix = buffer_copy(&text, subject->arena);
    fix[0] = (char)(fix[0] - 'a' + 'A');
    return fix;
}

/* It waits for its gates to be lifted, or for the pods that it has pre-empted to go. */
static bool awaits_its_turn(const Value *pod) {
    return value_count(value_path(pod, "spec.schedulingGates")) > 0 ||
           !text_empty(value_path_text(pod, "status.nominatedNodeName"));
}

void diagnose_scheduling(const Case *subject, Findings *findings) {
    const Value *pod = subject->pod;
    if (findings_root_cause(*findings) || subject->volumes.count == 0 || awaits_its_turn(pod) ||
        diagnose_single_pod_claims(subject, findings))
        return;
    Survey survey = {.reach =
                         volumes_reach(subject->arena, subject->site, subject->volumes.volumes)};
    survey.candidates = nodes_selected_by(subject->arena, pod, survey.reach.allowed);
    survey.rules = pod_rules_read(subject->arena, subject->objects, pod, subject->site->nodes,
                                  subject->site->index);
    if (!find_obstacles(subject, &survey))
        return;
    /* Short of proof, the scheduler's own refusal is needed. */
    const char *scheduler =
        text_or(value_path_text(pod, "spec.schedulerName"), "default-scheduler");
    bool proven =
        survey.count == survey.candidates.count && text_equal(scheduler, "default-scheduler");
    if ((!proven && !pod_was_refused(pod)) || !volumes_play_a_part(subject, &survey))
        return;

    const Inspection *best = most_promising(&survey);
    const Obstacle *lasting = lasting_obstacle(&survey, best);
    Finding finding = {.cause = (lasting ? lasting : best->obstacles)->cause,
                       .fix = fix_in_words(subject, &survey, best)};
    finding.message = cause_in_words(subject, &survey, best, pv_names(subject, &survey, &finding));
    findings_append(findings, subject->arena, finding);
}
