#include "model/workload.h"
#include "scene.h"
#include "unit.h"

#define JUST_NOW "creationTimestamp: '2026-01-01T11:59:50Z'"
#define NODE(name, zone)                                                                           \
    "---\n{kind: Node, metadata: {name: " name ", labels: {" ZONE_KEY ": " zone "}}, "             \
    "status: {allocatable: {pods: 110}, conditions: [{type: Ready, status: 'True'}]}}\n"
#define BOUND(name, zone)                                                                          \
    "---\n{kind: PersistentVolume, metadata: {name: pv-" name "}, status: {phase: Bound}, "        \
    "spec: {nfs: {server: f}, claimRef: {namespace: default, name: " name "}, "                    \
    "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: "                            \
    "[{key: " ZONE_KEY ", operator: In, values: [" zone "]}]}]}}}}\n"                              \
    "---\n{kind: PersistentVolumeClaim, metadata: {name: " name "}, "                              \
    "spec: {volumeName: pv-" name "}, status: {phase: Bound}}\n"
#define USES(claim) "{name: " claim ", persistentVolumeClaim: {claimName: " claim "}}"
#define POD(metadata, spec, status)                                                                \
    "---\n{kind: Pod, metadata: {name: app, " metadata "}, "                                       \
    "spec: {" spec "}, status: {" status "}}\n"
#define PLACED "nodeName: one, volumes: [" USES("data") "]"
#define UNPLACED "volumes: [" USES("data") "]"
#define REFUSED "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]"
#define EVENT(type, reason, second)                                                                \
    "---\n{kind: Event, metadata: {name: e" second "}, involvedObject: {kind: Pod, name: app}, "   \
    "type: " type ", reason: " reason ", message: its words, "                                     \
    "lastTimestamp: '2026-01-01T11:59:" second "Z'}\n"
#define FRESH_CLAIM(mode)                                                                          \
    "---\n{kind: StorageClass, metadata: {name: c}, provisioner: p, volumeBindingMode: " mode      \
    "}\n---\n{kind: PersistentVolumeClaim, metadata: {name: data, " JUST_NOW "}, "                 \
    "spec: {storageClassName: c}}\n"
#define OWNER(kind, name) "ownerReferences: [{kind: " kind ", name: " name ", controller: true}]"
#define SOUND NODE("one", "a") BOUND("data", "a")
#define STRANDED NODE("one", "a") BOUND("data", "b")

static const char *pod(const char *yaml) {
    return scene_explain(yaml, "pod/app");
}

static const char *claim(const char *yaml) {
    return scene_explain(yaml, "pvc/data");
}

static void a_pod_that_needs_nothing_has_no_cause(void) {
    ASSERT_CONTAINS(pod(STRANDED POD("", UNPLACED, REFUSED)), "VolumeNoNode");
    ASSERT_TEXT(pod(STRANDED POD("", PLACED, "phase: Running")), "");
    ASSERT_TEXT(pod(STRANDED POD("", PLACED, "phase: Succeeded")), "");
    ASSERT_TEXT(pod(STRANDED POD("deletionTimestamp: '" SCENE_NOW "'", UNPLACED, REFUSED)), "");
}

static void a_pod_is_starting_until_it_is_old_or_warned_about(void) {
    ASSERT_TEXT(pod(SOUND POD(JUST_NOW, UNPLACED, "")), "");
    ASSERT_TEXT(pod(SOUND POD(JUST_NOW, PLACED, "")), "");
    ASSERT_TEXT(pod(SOUND POD(JUST_NOW, PLACED, "") EVENT("Warning", "FailedScheduling", "51")),
                "");
    ASSERT_CONTAINS(pod(SOUND POD("", PLACED, "")), "No warning about it was found");
    ASSERT_CONTAINS(pod(SOUND POD(JUST_NOW, PLACED, "") EVENT("Warning", "Odd", "51")),
                    "VolumeCauseUnknown: Pod app is stuck, and no cause is known in its volumes. "
                    "The cluster's latest warning: Odd: its words");
}

static void a_pod_that_pulls_its_image_is_past_its_volumes(void) {
    ASSERT_TEXT(pod(SOUND POD("", PLACED, "") EVENT("Warning", "FailedMount", "51")
                        EVENT("Normal", "Pulling", "52")),
                "");
}

static void a_missing_image_is_not_blamed_on_a_volume(void) {
    const char *scene = STRANDED POD(
        "", PLACED,
        "containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: denied}}}]");
    ASSERT_CONTAINS(pod(scene),
                    "VolumeCauseUnknown: Pod app is stuck, but its volumes are mounted");
    ASSERT_CONTAINS(pod(scene), "ErrImagePull: denied");
    ASSERT_TEXT(claim(scene), "");
}

static void a_failed_sandbox_shows_that_the_volumes_are_mounted(void) {
    const char *scene = SOUND POD("", PLACED, "") EVENT("Warning", "FailedMount", "51")
        EVENT("Warning", "FailedCreatePodSandBox", "52");
    ASSERT_CONTAINS(pod(scene), "VolumeCauseUnknown: Pod app is stuck, but its volumes are");
    ASSERT_CONTAINS(pod(scene), "FailedCreatePodSandBox: its words");
    ASSERT_TEXT(claim(scene), "");
}

static void the_hosts_address_is_no_sign_of_mounted_volumes(void) {
#define ADDRESSED(spec) SOUND POD("", spec, "podIP: 10.0.0.1") EVENT("Warning", "FailedMount", "51")
    ASSERT_TEXT(pod(ADDRESSED(PLACED)), "");
    ASSERT_CONTAINS(pod(ADDRESSED("hostNetwork: true, " PLACED)), "VolumeMountFailed");
}

#define REBOOTED(time)                                                                             \
    SOUND POD("", PLACED,                                                                          \
              "phase: Running, conditions: [{type: PodReadyToStartContainers, status: 'False', "   \
              "lastTransitionTime: '2026-01-01T" time "Z'}]")

static void a_running_pod_can_be_stuck_after_a_reboot(void) {
    const char *scene =
        REBOOTED("11:59:30") EVENT("Normal", "Pulled", "10") EVENT("Warning", "FailedMount", "51");
    ASSERT_CONTAINS(pod(scene), "VolumeMountFailed");
    ASSERT_CONTAINS(claim(scene), "VolumeMountFailed");
    ASSERT_CONTAINS(pod(REBOOTED("11:00:00")), "VolumeCauseUnknown");
    ASSERT_TEXT(pod(REBOOTED("11:59:30") EVENT("Warning", "FailedMount", "10")), "");
    ASSERT_TEXT(pod(REBOOTED("11:00:00") EVENT("Normal", "Pulling", "52")), "");
}

static void a_pod_that_never_ends_is_stuck_but_its_claim_is_not(void) {
    const char *scene =
        SOUND POD("deletionTimestamp: '2026-01-01T11:00:00Z'", PLACED, "phase: Running");
    ASSERT_CONTAINS(pod(scene), "should have ended at 2026-01-01T11:00:00Z");
    ASSERT_CONTAINS(pod(scene), "only once that machine is powered off");
    ASSERT_TEXT(claim(scene), "");
}

static void a_claim_that_is_being_provisioned_has_no_cause(void) {
    ASSERT_TEXT(claim(NODE("one", "a") FRESH_CLAIM("Immediate")), "");
    ASSERT_TEXT(pod(NODE("one", "a") FRESH_CLAIM("Immediate") POD(JUST_NOW, UNPLACED, REFUSED)),
                "");
}

static void a_claim_that_binds_late_is_stuck_only_with_its_pod(void) {
    Case unused = scene_case(NODE("one", "a") FRESH_CLAIM("WaitForFirstConsumer"), "pvc/data");
    unused.now_unix_ms *= 2;
    ASSERT_TEXT(scene_verdict(&unused), "");
    ASSERT_CONTAINS(
        claim(NODE("one", "a") FRESH_CLAIM("WaitForFirstConsumer") POD("", UNPLACED, REFUSED)),
        "Volume");
}

static void a_bound_claim_is_judged_through_its_pods(void) {
    ASSERT_TEXT(claim(SOUND), "");
    ASSERT_CONTAINS(claim(STRANDED), "VolumeNoNode");
    ASSERT_TEXT(claim(STRANDED POD("", PLACED, "phase: Running")), "");
#define BOTH POD("", "volumes: [" USES("data") ", " USES("logs") "]", REFUSED)
    ASSERT_CONTAINS(claim(SOUND NODE("two", "b") BOUND("logs", "b") BOTH), "VolumeZonesDiffer");
    ASSERT_TEXT(claim(SOUND BOUND("logs", "b") BOTH), "");
}

static void an_inline_disk_gets_no_advice_about_a_pv(void) {
    Case subject = scene_case(
        NODE("one", "a") POD(
            "", "nodeName: one, volumes: [{name: own, awsElasticBlockStore: {volumeID: v}}]", ""),
        "pod/app");
    Answer answer = {.provider = "p", .region = "r", .well_known_zones = true};
    strings_append(&answer.zones, test_arena, "b");
    subject.volumes.volumes.items[0].answer = &answer;
    const Finding *root = findings_root_cause(diagnose_case(&subject));
    ASSERT_TEXT(root->message,
                "The disk of inline volume own is in b, but the pod is on node one in a");
    ASSERT_CONTAINS(root->fix, "Give the pod a nodeSelector");
    CU_ASSERT(!root->pv && !root->commands);
}

static const char *fix_on_wrong_node(const char *scene) {
    Case subject = scene_case(scene, "pod/app");
    Answer answer = {.provider = "p", .region = "r", .well_known_zones = true};
    strings_append(&answer.zones, test_arena, "b");
    subject.volumes.volumes.items[0].answer = &answer;
    return findings_root_cause(diagnose_case(&subject))->fix;
}

static void advice_to_delete_a_pod_says_what_is_lost(void) {
#define ASTRAY STRANDED NODE("two", "b")
#define WITH_EPHEMERAL "nodeName: one, volumes: [" USES("data") ", {name: tmp, ephemeral: {}}]"
    ASSERT_TEXT(fix_on_wrong_node(ASTRAY POD(OWNER("StatefulSet", "db"), PLACED, "")),
                "The PV is pinned by now. Delete the pod, so that it is scheduled anew.");
    ASSERT_CONTAINS(fix_on_wrong_node(ASTRAY POD("", PLACED, "")), "No controller makes pod app");
    Case subject = scene_case(ASTRAY BOUND("app-tmp", "a") POD("", WITH_EPHEMERAL, ""), "pod/app");
    const char *fixes = "";
    Findings findings = diagnose_case(&subject);
    for (size_t i = 0; i < findings.count; i++)
        fixes = arena_printf(test_arena, "%s %s", fixes, findings.items[i].fix);
    ASSERT_CONTAINS(fixes, "Pod app takes its ephemeral claims with it, and their data: app-tmp.");
}

static const char *workload_of(const char *metadata) {
    const char *scene = arena_printf(test_arena, POD("%s", "", ""), metadata);
    return pod_workload(test_arena, scene_case(scene, "pod/app").pod);
}

static void findings_name_their_claim_and_workload(void) {
    Case subject = scene_case(STRANDED POD(OWNER("StatefulSet", "db"), UNPLACED, ""), "pod/app");
    const Finding *root = findings_root_cause(diagnose_case(&subject));
    ASSERT_TEXT(root->claim, "default/data");
    ASSERT_TEXT(root->workload, "statefulset/db");
    ASSERT_TEXT(workload_of("labels: {pod-template-hash: f7}, " OWNER("ReplicaSet", "web-f7")),
                "deployment/web");
    ASSERT_TEXT(workload_of(OWNER("ReplicaSet", "web-f7")), "replicaset/web-f7");
    ASSERT_TEXT(workload_of(""), "pod/app");
}

UNIT_MAIN(TEST(a_pod_that_needs_nothing_has_no_cause),
          TEST(a_pod_is_starting_until_it_is_old_or_warned_about),
          TEST(a_pod_that_pulls_its_image_is_past_its_volumes),
          TEST(a_missing_image_is_not_blamed_on_a_volume),
          TEST(a_failed_sandbox_shows_that_the_volumes_are_mounted),
          TEST(the_hosts_address_is_no_sign_of_mounted_volumes),
          TEST(a_running_pod_can_be_stuck_after_a_reboot),
          TEST(a_pod_that_never_ends_is_stuck_but_its_claim_is_not),
          TEST(a_claim_that_is_being_provisioned_has_no_cause),
          TEST(a_claim_that_binds_late_is_stuck_only_with_its_pod),
          TEST(a_bound_claim_is_judged_through_its_pods),
          TEST(an_inline_disk_gets_no_advice_about_a_pv),
          TEST(advice_to_delete_a_pod_says_what_is_lost),
          TEST(findings_name_their_claim_and_workload))
