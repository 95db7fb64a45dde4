#include "cli/commands/explain_object.h"

#include "base/text.h"
#include "diagnose/attaching.h"
#include "diagnose/audit.h"
#include "diagnose/lifecycle.h"
#include "diagnose/standing.h"
#include "diagnose/unfinished.h"

/* A PV is explained through its claim, unless that has gone or has another PV. */
static void open_pv(const ObjectSource *objects, Arena *arena, const Value *pv,
                    Explanation *explanation) {
    const char *name_space = value_path_text(pv, "spec.claimRef.namespace");
    const char *name = value_path_text(pv, "spec.claimRef.name");
    PodVolumes *volumes = &explanation->volumes;
    Error unread; /* the reader has noted it */
    if (name_space && name &&
        pod_volumes_add_claim(volumes, objects, arena, name_space, name, &unread) &&
        volumes->claims->object &&
        (!volumes->claims->pv ? !volumes->claims->bound
                              : text_equal(object_name(volumes->claims->pv), object_name(pv))))
        explanation->name_space = name_space;
    else
        *volumes = (PodVolumes){0};
    if (volumes->volumes.count == 0)
        volumes_append(&volumes->volumes, arena, pv);
    strings_append(&explanation->facts, arena,
                   arena_printf(arena, "PV %s is %s.", object_name(pv),
                                text_or(value_path_text(pv, "status.phase"), "Pending")));
}

static bool fail_for_missing_pv(const Site *site, const char *name, Error *error) {
    SCRATCH(arena);
    const Journal *journal = journal_of_pv(site, name);
    if (!journal)
        return FAIL(error, "there is no pv/%s", name);
    return FAIL(error, "there is no pv/%s, since its %s is unfinished; to resume that, run: %s",
                name, operation_name(journal->operation),
                journal_command(arena, journal, site->cluster_flags));
}

bool explanation_open(Explainer *explainer, Arena *arena, Kind kind, const char *name_space,
                      const char *name, Explanation *ret_explanation, Error *error) {
    const ObjectSource *objects = &explainer->objects;
    const char *word = kind == KIND_POD ? "pod" : kind == KIND_CLAIM ? "pvc" : "pv";
    const char *subject = arena_printf(arena, "%s/%s", word, name);
    *ret_explanation = (Explanation){.subject = subject, .name_space = name_space};
    const Value *object = NULL;
    if (!case_fetch(objects, kind, kind == KIND_PV ? NULL : name_space, name, &object, error))
        return FAIL(error, "cannot read %s: %s", subject, error->message);
    if (kind == KIND_PV) {
        if (object)
            open_pv(objects, arena, object, ret_explanation);
        return object || fail_for_missing_pv(&explainer->snapshot->site, name, error);
    }
    if (!object)
        return FAIL(error, "there is no %s in namespace %s; name another with -n", subject,
                    name_space);
    if (kind == KIND_CLAIM)
        return pod_volumes_add_claim(&ret_explanation->volumes, objects, arena, name_space, name,
                                     error);
    ret_explanation->pod = object;
    return pod_volumes_add_pod(&ret_explanation->volumes, objects, arena, object, error);
}

static void ask_snapshot(void *snapshot, Arena *arena, Volumes volumes) {
    (void)arena;
    snapshot_ask(snapshot, volumes);
}

Case explanation_case(Explainer *explainer, Arena *arena, const Explanation *explanation) {
    Case subject = {.arena = arena,
                    .site = &explainer->snapshot->site,
                    .objects = &explainer->objects,
                    .pod = explanation->pod,
                    .name_space = explanation->name_space,
                    .volumes = explanation->volumes,
                    .now_unix_ms = explainer->now_unix_ms,
                    .asker = {ask_snapshot, explainer->snapshot}};
    /* A PV that was named may be one that its claim cannot get. */
    if (!subject.pod && subject.volumes.count > 0 && !subject.volumes.claims->pv)
        subject.volumes.volumes = (Volumes){0};
    return subject;
}

static const char *pod_in_words(const Case *subject, bool has_cause) {
    Arena *arena = subject->arena;
    const Value *pod = subject->pod;
    const char *name = arena_printf(arena, "%s/%s", subject->name_space, object_name(pod));
    const char *node = value_path_text(pod, "spec.nodeName");
    if (text_empty(node)) {
        const char *refusal =
            value_get_text(object_condition(pod, "PodScheduled", "False"), "message");
        return arena_printf(arena, "Pod %s is not scheduled%s%s", name, refusal ? ": " : ".",
                            text_or(refusal, ""));
    }
    const char *state = object_is_terminating(pod) ? "being deleted"
                        : !pod_is_waiting(pod)     ? value_path_text(pod, "status.phase")
                        : has_cause                ? NULL
                                                   : "starting";
    return arena_printf(arena, "Pod %s is on node %s%s%s.", name, node, state ? ", and is " : "",
                        text_or(state, ""));
}

static const char *claim_in_words(const Case *subject, const Claim *claim) {
    Arena *arena = subject->arena;
    const char *pv = value_path_text(claim->pv, "metadata.name");
    const char *wanted = value_path_text(claim->object, "spec.volumeName");
    const char *state = "has no PV yet";
    if (!claim->object)
        state = "does not exist";
    else if (pv)
        state = arena_printf(arena, "%s PV %s", claim->bound ? "is bound to" : "waits for", pv);
    else if (!text_empty(wanted))
        state = arena_printf(arena, "names PV %s, which does not exist", wanted);
    else if (claim_standing(subject, claim) == STANDING_WELL)
        state = "gets its PV once a pod that uses it has found a node";
    return arena_printf(arena, "Claim %s %s.", claim->name, state);
}

static void add_facts(const Case *subject, Explanation *explanation) {
    Arena *arena = subject->arena;
    Strings *facts = &explanation->facts;
    if (subject->pod)
        strings_append(facts, arena,
                       pod_in_words(subject, findings_root_cause(explanation->findings)));
    if (subject->pod && subject->volumes.count == 0)
        strings_append(facts, arena, "It has no claims.");
    for (size_t i = 0; i < subject->volumes.count; i++)
        strings_append(facts, arena, claim_in_words(subject, &subject->volumes.claims[i]));
    for (size_t i = 0; i < subject->volumes.volumes.count; i++) {
        const Volume *volume = &subject->volumes.volumes.items[i];
        if (volume->inline_name)
            strings_append(facts, arena,
                           arena_printf(arena, "Volume %s is written in the pod (%s).",
                                        volume->inline_name, volume->pv.kind));
    }
}

static bool says_the_same(Findings findings, const Finding *finding) {
    for (size_t i = 0; i < findings.count; i++)
        if (text_equal(findings.items[i].pv, finding->pv) &&
            text_equal(cause_code(findings.items[i].cause), cause_code(finding->cause)))
            return true;
    return false;
}

/* What else an audit would say of the PV. Beside a case's own verdict, it stops nothing now. */
static void add_audit(const Case *subject, const Volume *volume, Findings *findings) {
    Arena *arena = subject->arena;
    bool has_verdict = subject->pod || subject->volumes.count > 0;
    Findings more = {0};
    if (!unfinished_check_pv(arena, subject->site, &volume->pv, subject->now_unix_ms, &more))
        more = volume->pv.exempt ? diagnose_volume(arena, subject->site, volume)
                                 : audit_volume(arena, subject->site, volume);
    for (size_t i = 0; i < more.count; i++) {
        Finding *finding = &more.items[i];
        if (has_verdict && says_the_same(*findings, finding))
            continue;
        if (has_verdict && finding->severity == SEVERITY_ERROR)
            finding->severity = SEVERITY_WARNING;
        finding_name_owners(subject, finding);
        findings_append(findings, arena, *finding);
    }
}

/* It may stop no pod, but the PV that was asked about is stuck. */
static void add_stuck_deletion(const Case *subject, const Pv *pv, Findings *findings) {
    Findings own = {0};
    lifecycle_check_pv(subject->arena, subject->site, pv, subject->now_unix_ms, &own);
    if (own.count == 0 || findings_root_cause(*findings) || journal_of_pv(subject->site, pv->name))
        return;
    own.items[0].severity = SEVERITY_ERROR;
    findings_append(findings, subject->arena, own.items[0]);
}

static void diagnose(const Case *subject, Explanation *explanation) {
    Volumes volumes = explanation->volumes.volumes;
    explanation->findings = diagnose_case(subject);
    for (size_t i = 0; i < volumes.count; i++)
        if (!volumes.items[i].inline_name)
            add_audit(subject, &volumes.items[i], &explanation->findings);
    if (text_starts_with(explanation->subject, "pv/"))
        add_stuck_deletion(subject, &volumes.items[0].pv, &explanation->findings);
}

/* Attachments cannot be listed by PV, so all must be read to learn where a volume is in use. That
 * matters to attaching, to a node that is down, and to every fix that passes the gate. */
static bool depends_on_attachments(const Case *subject, Findings findings) {
    for (size_t i = 0; i < findings.count; i++) {
        switch (findings.items[i].cause) {
        case CAUSE_MISSING_DISK:
        case CAUSE_NO_DRIVER:
        case CAUSE_DRIVER_KEY:
        case CAUSE_NODE_GONE:
        case CAUSE_NO_NODE:
        case CAUSE_SPLIT_VOLUMES:
        case CAUSE_POD_SELECTOR:
        case CAUSE_MOUNT_FAILED:
        case CAUSE_UNKNOWN:
        case CAUSE_LOOKUP_FAILED:
            continue;
        default:
            return true;
        }
    }
    return !subject->pod || (!text_empty(value_path_text(subject->pod, "spec.nodeName")) &&
                             pod_standing(subject) != STANDING_WELL && !attaching_is_done(subject));
}

bool explanation_complete(Explainer *explainer, Arena *arena, Explanation *explanation) {
    Snapshot *snapshot = explainer->snapshot;
    snapshot_ask(snapshot, explanation->volumes.volumes);
    Case subject = explanation_case(explainer, arena, explanation);
    diagnose(&subject, explanation);
    if (snapshot->lacks_attachments && depends_on_attachments(&subject, explanation->findings)) {
        if (!snapshot_read_attachments(snapshot, explanation->volumes.volumes, 0))
            return false;
        diagnose(&subject, explanation);
    }
    add_facts(&subject, explanation);
    explainer_note_unchecked(explainer);
    return true;
}

void explainer_note_unchecked(Explainer *explainer) {
    Snapshot *snapshot = explainer->snapshot;
    for (size_t i = 0; i < explainer->reader->unchecked.count; i++)
        strings_insert(&snapshot->unchecked, snapshot->context->arena,
                       explainer->reader->unchecked.items[i]);
}
