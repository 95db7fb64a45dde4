#include "diagnose/diagnosis.h"

#include "base/buffer.h"
#include "base/text.h"
#include "diagnose/advice.h"
#include "diagnose/attaching.h"
#include "diagnose/binding.h"
#include "diagnose/mounting.h"
#include "diagnose/pod.h"
#include "diagnose/scheduling.h"
#include "diagnose/standing.h"
#include "diagnose/unfinished.h"
#include "model/workload.h"

enum { MOST_WAITING_PODS = 8 };

static const char *replace_all(Arena *arena, const char *text, const char *old, const char *with) {
    AUTO(buffer_done) Buffer out = {0};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        buffer_append(&out, text, (size_t)(at - text));
        buffer_add(&out, with);
    }
    buffer_add(&out, text);
    return buffer_copy(&out, arena);
}

static const char *inline_words(Arena *arena, const char *text) {
    const char *words = text_starts_with(text, "PV ") ? "Inline volume " : "inline volume ";
    text = replace_all(arena, text, "PV " INLINE_PREFIX, words);
    return replace_all(arena, text, INLINE_PREFIX, "");
}

/* The stages speak of PVs, but an inline volume has none to name or to edit. */
static void reword_inline(Arena *arena, Finding *finding) {
    if (!text_starts_with(finding->pv, INLINE_PREFIX))
        return;
    finding->pv = NULL;
    finding->message = inline_words(arena, finding->message);
    finding->fix = inline_words(arena, finding->fix);
    if (finding->cause == CAUSE_WRONG_NODE)
        finding->fix = "The scheduler does not know where an inline volume is. Give the pod a "
                       "nodeSelector for the disk's zone, or use the disk through a PV and claim.";
    else if (finding->cause == CAUSE_MISSING_DISK || strstr(finding->fix, "PV"))
        finding->fix = "The volume is written in the pod: check its id and settings there, or in "
                       "the workload's template.";
    else
        return;
    finding->commands = NULL;
    finding->deletes_pod = false;
}

bool finding_is_about(const Case *subject, const Finding *finding, const Claim *claim) {
    const char *pv = object_name(claim->pv);
    return text_equal(finding->claim, claim_title(subject, claim)) || text_equal(finding->pv, pv) ||
           strings_contain(finding->other_pvs, pv);
}

void finding_name_owners(const Case *subject, Finding *finding) {
    for (size_t i = 0; !finding->claim && finding->pv && i < subject->volumes.count; i++)
        if (text_equal(object_name(subject->volumes.claims[i].pv), finding->pv))
            finding->claim = claim_title(subject, &subject->volumes.claims[i]);
    const Value *pod = subject->pod;
    if (!pod && subject->volumes.count > 0)
        pod = value_at(objects_pods_of_claim(subject->objects, subject->name_space,
                                             subject->volumes.claims->name),
                       0);
    if (!finding->workload && pod)
        finding->workload = pod_workload(subject->arena, pod);
}

static void demote(Findings findings) {
    for (size_t i = 0; i < findings.count; i++)
        if (findings.items[i].severity == SEVERITY_ERROR)
            findings.items[i].severity = SEVERITY_WARNING;
}

static Finding unknown_cause(const Case *subject, const char *kind, const char *name,
                             const char *verdict, const char *complaint) {
    Arena *arena = subject->arena;
    return (Finding){
        .cause = CAUSE_UNKNOWN,
        .message = arena_printf(arena, "%s. %s%s", verdict,
                                complaint ? "The cluster's latest warning: "
                                          : "No warning about it was found",
                                text_or(complaint, "")),
        .fix = arena_printf(arena, "Read its Events: kubectl%s describe %s %s -n %s",
                            subject->site->cluster_flags, kind, shell_word(arena, name),
                            shell_word(arena, subject->name_space)),
    };
}

/* A claim's own warning says more than the scheduler's about that claim. */
static Finding unknown_pod_cause(const Case *subject, Standing standing) {
    const char *name = object_name(subject->pod), *complaint = NULL;
    for (size_t i = 0; !complaint && i < subject->volumes.count; i++)
        complaint = claim_complaint(subject, &subject->volumes.claims[i]);
    const char *verdict =
        arena_printf(subject->arena, "Pod %s is stuck, %s", name,
                     standing == STANDING_STUCK_ELSEWHERE
                         ? "but its volumes are mounted, so the cause is not known"
                         : "and no cause is known in its volumes");
    return unknown_cause(subject, "pod", name, verdict,
                         complaint ? complaint : pod_complaint(subject));
}

static Finding overdue_deletion(const Case *subject) {
    Arena *arena = subject->arena;
    const Value *pod = subject->pod;
    Finding finding = unknown_cause(
        subject, "pod", object_name(pod),
        arena_printf(arena, "Pod %s should have ended at %s, and is still on node %s",
                     object_name(pod), value_path_text(pod, "metadata.deletionTimestamp"),
                     text_or(value_path_text(pod, "spec.nodeName"), "(none)")),
        pod_complaint(subject));
    finding.fix = arena_printf(arena,
                               "See whether its node is Ready, and whether it has finalizers. "
                               "Force its deletion only once that machine is powered off: until "
                               "then it may still write to its volumes. %s",
                               finding.fix);
    return finding;
}

static Findings run_stages(const Case *subject) {
    Findings findings =
        diagnose_pod(subject->arena, subject->site, subject->pod, subject->volumes.volumes);
    diagnose_binding(subject, &findings);
    if (text_empty(value_path_text(subject->pod, "spec.nodeName"))) {
        diagnose_scheduling(subject, &findings);
    } else {
        diagnose_attaching(subject, &findings);
        diagnose_mounting(subject, &findings);
    }
    return findings;
}

/* What `repair` or `move` is at work on is half changed, and any other cause would mislead. */
static bool find_unfinished(const Case *subject, bool stuck, Findings *findings) {
    if (!unfinished_check_case(subject, findings))
        return false;
    for (size_t i = 0; stuck && i < findings->count; i++)
        findings->items[i].severity = SEVERITY_ERROR;
    return true;
}

static Findings judge_pod(const Case *subject) {
    Standing standing = pod_standing(subject);
    Findings findings = {0};
    if ((standing == STANDING_STARTING || standing == STANDING_STUCK) &&
        !find_unfinished(subject, standing == STANDING_STUCK, &findings))
        findings = run_stages(subject);
    if (standing == STANDING_STUCK_ENDING)
        findings_append(&findings, subject->arena, overdue_deletion(subject));
    if (standing >= STANDING_STUCK && !findings_root_cause(findings) &&
        !attaching_is_under_way(findings))
        findings_append(&findings, subject->arena, unknown_pod_cause(subject, standing));
    for (size_t i = 0; i < findings.count; i++) {
        reword_inline(subject->arena, &findings.items[i]);
        if (findings.items[i].deletes_pod)
            findings.items[i].fix =
                with_cost_of_deletion(subject->arena, findings.items[i].fix, subject->pod);
        finding_name_owners(subject, &findings.items[i]);
    }
    return findings;
}

/* The case of a pod that uses the claim. What is known of the claim's PV is not asked again. */
static bool open_pod_case(const Case *subject, const Value *pod, Case *ret_case) {
    *ret_case = *subject;
    ret_case->pod = pod;
    ret_case->volumes = (PodVolumes){0};
    Error error;
    if (!pod_volumes_add_pod(&ret_case->volumes, subject->objects, subject->arena, pod, &error))
        return false;
    const Volumes known = subject->volumes.volumes, volumes = ret_case->volumes.volumes;
    if (volumes.count == 1 && known.count == 1 &&
        text_equal(volumes.items[0].pv.name, known.items[0].pv.name))
        volumes.items[0] = known.items[0];
    else if (subject->asker.ask)
        subject->asker.ask(subject->asker.context, subject->arena, volumes);
    return true;
}

static void add_once(Findings *findings, Arena *arena, const Finding *finding) {
    for (size_t i = 0; i < findings->count; i++)
        if (text_equal(findings->items[i].message, finding->message))
            return;
    findings_append(findings, arena, *finding);
}

/* A Bound claim is not to blame for its pod's other volumes, nor for a missing image. */
static bool concerns(const Case *pod_case, const Claim *claim, Findings all,
                     const Finding *finding) {
    if (!claim->bound || finding_is_about(pod_case, finding, claim))
        return true;
    return !finding->claim && finding == findings_root_cause(all) &&
           pod_standing(pod_case) != STANDING_STUCK_ELSEWHERE;
}

/* What the pods that use a claim make of it. */
typedef struct Users {
    size_t waiting, running;
    Findings findings;
} Users;

static Users judge_users(const Case *subject, const Claim *claim) {
    Arena *arena = subject->arena;
    const Value *pods = objects_pods_of_claim(subject->objects, subject->name_space, claim->name);
    Users users = {0};
    for (size_t i = 0; i < value_count(pods); i++) {
        const Value *pod = value_at(pods, i);
        users.running += text_equal(value_path_text(pod, "status.phase"), "Running");
        Case pod_case;
        if (!pod_is_waiting(pod) || users.waiting == MOST_WAITING_PODS ||
            !open_pod_case(subject, pod, &pod_case))
            continue;
        users.waiting++;
        Findings found = judge_pod(&pod_case);
        for (size_t j = 0; j < found.count; j++)
            if (concerns(&pod_case, claim, found, &found.items[j]))
                add_once(&users.findings, arena, &found.items[j]);
    }
    return users;
}

static Findings judge_claim(const Case *subject, const Claim *claim) {
    Arena *arena = subject->arena;
    Users users = judge_users(subject, claim);
    Standing standing = claim->object ? claim_standing(subject, claim) : STANDING_STUCK;
    bool is_broken = object_is_terminating(claim->object) || (claim->bound && !claim->pv);
    if (users.waiting > 0 && (!is_broken || findings_root_cause(users.findings)))
        return users.findings;

    Findings findings = {0};
    bool unfinished = find_unfinished(subject, standing == STANDING_STUCK, &findings);
    if (!unfinished && subject->volumes.volumes.count > 0)
        findings = diagnose_volume(arena, subject->site, &subject->volumes.volumes.items[0]);
    /* With no pod to show otherwise, a Bound claim is as well as its PV. */
    if (users.running > 0)
        demote(findings);
    if (!unfinished)
        diagnose_binding(subject, &findings);
    if (standing == STANDING_WELL && (!claim->bound || users.running > 0))
        demote(findings);
    if (standing == STANDING_STUCK && !findings_root_cause(findings))
        findings_append(
            &findings, arena,
            unknown_cause(
                subject, "pvc", claim->name,
                arena_printf(arena, "Claim %s is stuck, and no cause is known", claim->name),
                claim_complaint(subject, claim)));
    for (size_t i = 0; i < findings.count; i++) {
        findings.items[i].claim = text_or(findings.items[i].claim, claim_title(subject, claim));
        finding_name_owners(subject, &findings.items[i]);
    }
    return findings;
}

Findings diagnose_case(const Case *subject) {
    if (subject->pod)
        return judge_pod(subject);
    return subject->volumes.count ? judge_claim(subject, subject->volumes.claims) : (Findings){0};
}
