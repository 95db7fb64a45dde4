#include "cli/commands/explain_survey.h"

#include "base/text.h"
#include "diagnose/standing.h"
#include "model/workload.h"
#include "repair/journal.h"

enum { MOST_NOTES = 10 };

typedef struct Surveyor {
    Explainer *explainer;
    Arena *arena;
    Survey *survey;
    Explanation *suspects;
    size_t suspect_count, unjudged;
} Surveyor;

static void note_unjudged(Surveyor *surveyor, const Explanation *suspect, const char *why) {
    Snapshot *snapshot = surveyor->explainer->snapshot;
    Arena *arena = snapshot->context->arena;
    surveyor->survey->incomplete = true;
    if (surveyor->unjudged++ < MOST_NOTES)
        strings_insert(&snapshot->unchecked, arena,
                       arena_printf(arena, "%s in namespace %s: %s", suspect->subject,
                                    suspect->name_space, why));
}

static void suspect(Surveyor *surveyor, Kind kind, const Value *object) {
    Explanation opened;
    Error error;
    if (!explanation_open(surveyor->explainer, surveyor->arena, kind, object_namespace(object),
                          object_name(object), &opened, &error)) {
        note_unjudged(surveyor, &opened, error.message);
        return;
    }
    surveyor->suspects =
        arena_grow(surveyor->arena, surveyor->suspects, surveyor->suspect_count, sizeof opened);
    surveyor->suspects[surveyor->suspect_count++] = opened;
}

/* The suspects' volumes are moved into one list, so that the clouds are asked in batches. */
static void ask_about_all(Surveyor *surveyor) {
    size_t total = 0;
    for (size_t i = 0; i < surveyor->suspect_count; i++)
        total += surveyor->suspects[i].volumes.volumes.count;
    Volumes all = {arena_array(surveyor->arena, total, sizeof(Volume)), 0};
    for (size_t i = 0; i < surveyor->suspect_count; i++) {
        Volumes *own = &surveyor->suspects[i].volumes.volumes;
        for (size_t j = 0; j < own->count; j++)
            all.items[all.count + j] = own->items[j];
        own->items = all.items + all.count;
        all.count += own->count;
    }
    snapshot_ask(surveyor->explainer->snapshot, all);
}

static void add_stuck(Surveyor *surveyor, const char *subject, const char *name_space,
                      Finding cause) {
    Arena *arena = surveyor->arena;
    Survey *survey = surveyor->survey;
    const char **texts[] = {&cause.pv,      &cause.claim, &cause.workload,
                            &cause.message, &cause.fix,   &cause.commands};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = arena_strdup(arena, *texts[i]);
    cause.other_pvs = strings_copy(arena, cause.other_pvs);
    survey->stuck = arena_grow(arena, survey->stuck, survey->count, sizeof *survey->stuck);
    survey->stuck[survey->count++] = (Stuck){subject, name_space, cause};
}

static int compare_stuck(const void *left, const void *right) {
    const Stuck *a = left, *b = right;
    int order = (int)a->cause.cause - (int)b->cause.cause;
    order = order ? order : strcmp(a->cause.message, b->cause.message);
    order = order ? order : strcmp(a->name_space, b->name_space);
    return order ? order : strcmp(a->subject, b->subject);
}

static void judge_all(Surveyor *surveyor) {
    ask_about_all(surveyor);
    for (size_t i = 0; i < surveyor->suspect_count; i++) {
        SCRATCH(scratch);
        const Explanation *each = &surveyor->suspects[i];
        Case subject = explanation_case(surveyor->explainer, scratch, each);
        Findings findings = diagnose_case(&subject);
        const Finding *root = findings_root_cause(findings);
        if (root)
            add_stuck(surveyor, each->subject, each->name_space, *root);
        for (size_t j = 0; j < findings.count; j++)
            if (cause_is_failed_lookup(findings.items[j].cause) && &findings.items[j] != root)
                note_unjudged(surveyor, each, findings.items[j].message);
    }
    Survey *survey = surveyor->survey;
    if (survey->count > 0)
        qsort(survey->stuck, survey->count, sizeof *survey->stuck, compare_stuck);
}

/* A StatefulSet makes no new pod, which would show the trouble, until the old one has gone. */
static bool is_suspect_pod(const Value *pod) {
    return pod_is_waiting(pod) ||
           (object_is_terminating(pod) &&
            text_equal(value_get_text(controller_reference(pod), "kind"), "StatefulSet"));
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* A StatefulSet gets a warning when it cannot make a pod or claim; a Deployment, a condition. */
static void check_creation(Surveyor *surveyor, const Value *workload, size_t pod_count) {
    Arena *arena = surveyor->arena;
    const char *subject = surveyor->survey->subject, *name_space = object_namespace(workload);
    if ((int64_t)pod_count >= value_integer(value_path(workload, "spec.replicas"), 1))
        return;
    const Value *failure = object_condition(workload, "ReplicaFailure", "True");
    if (!failure)
        failure = objects_latest_warning(&surveyor->explainer->objects, workload, "FailedCreate");
    if (!failure)
        return;
    Finding finding = {
        .cause = CAUSE_UNKNOWN,
        .workload = subject,
        .message = arena_printf(arena, "%s cannot make its pods. The cluster's latest warning: %s",
                                subject, text_or(value_get_text(failure, "message"), "")),
        .fix = arena_printf(arena, "Read its Events: kubectl%s describe %s -n %s",
                            surveyor->explainer->snapshot->site.cluster_flags,
                            shell_word(arena, subject), shell_word(arena, name_space)),
    };
    add_stuck(surveyor, subject, name_space, finding);
}

bool survey_workload(Explainer *explainer, Arena *arena, Kind kind, const char *name_space,
                     const char *name, Survey *ret_survey, Error *error) {
    const char *subject =
        arena_printf(arena, "%s/%s", kind == KIND_DEPLOYMENT ? "deployment" : "statefulset", name);
    *ret_survey = (Survey){.subject = subject};
    Surveyor surveyor = {explainer, arena, .survey = ret_survey};
    const Value *pods =
        objects_find(&explainer->objects, (Query){KIND_POD, .name_space = name_space});
    if (!pods)
        return FAIL(error, "cannot read the pods of %s: %s", subject,
                    explainer->reader->last_failure);
    size_t count = 0;
    for (size_t i = 0; i < value_count(pods); i++) {
        const Value *pod = value_at(pods, i);
        if (!text_equal(pod_workload(arena, pod), subject))
            continue;
        count++;
        if (is_suspect_pod(pod))
            suspect(&surveyor, KIND_POD, pod);
    }
    /* Its pods are proof enough of a workload that cannot be read. */
    Lookup workload = objects_get(&explainer->objects, kind, name_space, name);
    if (count == 0 && !workload.known)
        return FAIL(error, "%s has no pods in namespace %s, and cannot be read: %s", subject,
                    name_space, explainer->reader->last_failure);
    if (count == 0 && !workload.object)
        return FAIL(error, "there is no %s in namespace %s; name another with -n", subject,
                    name_space);
    judge_all(&surveyor);
    strings_append(&ret_survey->facts, arena,
                   arena_printf(arena, "%s in namespace %s has %zu pod%s: %zu stuck.", subject,
                                name_space, count, plural(count), ret_survey->count));
    if (workload.object && surveyor.suspect_count == 0)
        check_creation(&surveyor, workload.object, count);
    explainer_note_unchecked(explainer);
    return true;
}

/* A claim that a pod waits for is reported with that pod. */
static bool is_suspect_claim(const ObjectSource *objects, const Value *claim) {
    if (text_equal(value_path_text(claim, "status.phase"), "Bound") &&
        !object_is_terminating(claim))
        return false;
    const Value *pods = objects_pods_of_claim(objects, object_namespace(claim), object_name(claim));
    for (size_t i = 0; i < value_count(pods); i++)
        if (pod_is_waiting(value_at(pods, i)))
            return false;
    return true;
}

/* One may stop no pod as yet, and would then go unmentioned. */
static void list_unfinished(Arena *arena, const Site *site, Strings *facts) {
    for (size_t i = 0; i < site->journal_count; i++) {
        const Journal *journal = &site->journals[i];
        strings_append(facts, arena,
                       arena_printf(arena, "The %s of PV %s is unfinished. To resume it: %s",
                                    operation_name(journal->operation), swap_pv(journal->swaps),
                                    journal_command(arena, journal, site->cluster_flags)));
    }
}

bool survey_cluster(Explainer *explainer, Arena *arena, Survey *ret_survey, Error *error) {
    *ret_survey = (Survey){.subject = "cluster"};
    Surveyor surveyor = {explainer, arena, .survey = ret_survey};
    const ObjectSource *objects = &explainer->objects;
    const Value *pods = objects_find(objects, (Query){.kind = KIND_POD});
    const Value *claims = objects_find(objects, (Query){.kind = KIND_CLAIM});
    /* A dump may well have none of one kind. */
    if (explainer->reader->kube ? !pods || !claims : !pods && !claims)
        return FAIL(error, "cannot read the pods and claims: %s", explainer->reader->last_failure);
    size_t pod_count = 0;
    for (size_t i = 0; i < value_count(pods); i++) {
        const Value *pod = value_at(pods, i);
        if (!pod_has_volumes(pod))
            continue;
        pod_count++;
        if (is_suspect_pod(pod))
            suspect(&surveyor, KIND_POD, pod);
    }
    for (size_t i = 0; i < value_count(claims); i++)
        if (is_suspect_claim(objects, value_at(claims, i)))
            suspect(&surveyor, KIND_CLAIM, value_at(claims, i));
    judge_all(&surveyor);
    strings_append(&ret_survey->facts, arena,
                   arena_printf(arena, "%zu pod%s with volumes and %zu claim%s: %zu stuck.",
                                pod_count, plural(pod_count), value_count(claims),
                                plural(value_count(claims)), ret_survey->count));
    list_unfinished(arena, &explainer->snapshot->site, &ret_survey->facts);
    explainer_note_unchecked(explainer);
    return true;
}
