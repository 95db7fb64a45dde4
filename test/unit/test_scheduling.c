#include "base/buffer.h"
#include "base/text.h"
#include "scene.h"
#include "unit.h"

#define ZONE "topology.kubernetes.io/zone"
#define HOST "kubernetes.io/hostname"
#define REFUSED "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]"
#define TAINT(key) "taints: [{key: " key ", effect: NoSchedule}]"
#define CPU(amount) "containers: [{resources: {requests: {cpu: " amount "}}}]"
#define PIN(key, value)                                                                            \
    "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " key                 \
    ", operator: In, values: [" value "]}]}]}}"
#define DISK "csi: {driver: disks, volumeHandle: data}, "
#define RULE(sort, key, more)                                                                      \
    "affinity: {" sort ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " key    \
    ", labelSelector: {matchLabels: {app: db}}, " more "}]}}"
#define SPREAD(more)                                                                               \
    "topologySpreadConstraints: [{topologyKey: " ZONE ", maxSkew: 1, whenUnsatisfiable: "          \
    "DoNotSchedule, labelSelector: {matchLabels: {app: db}}, " more "}]"
#define USES(claim) "volumes: [{name: v, persistentVolumeClaim: {claimName: " claim "}}]"

static Buffer yaml;

static void node_with(const char *name, const char *zone, const char *spec, const char *status) {
    buffer_printf(&yaml,
                  "---\n{kind: Node, metadata: {name: %s, labels: {" HOST ": %s, " ZONE ": %s}}, "
                  "spec: {%s}, status: {allocatable: {cpu: 2, memory: 4Gi, pods: 3}, %s}}\n",
                  name, name, zone, spec, status);
}

static void node(const char *name, const char *zone, const char *spec) {
    node_with(name, zone, spec, "");
}

static void volume(const char *name, const char *mode, const char *spec) {
    buffer_printf(&yaml,
                  "---\n{kind: PersistentVolume, metadata: {name: %s, uid: u}, spec: {%s}, status: "
                  "{phase: Bound}}\n---\n{kind: PersistentVolumeClaim, metadata: {name: %s}, spec: "
                  "{volumeName: %s, accessModes: [%s]}, status: {phase: Bound}}\n",
                  name, spec, name, name, mode);
}

static void limit(const char *name, int count) {
    buffer_printf(&yaml,
                  "---\n{apiVersion: storage.k8s.io/v1, kind: CSINode, metadata: {name: %s}, spec: "
                  "{drivers: [{name: disks, allocatable: {count: %d}}]}}\n",
                  name, count);
}

static void pod(const char *metadata, const char *spec, const char *status) {
    buffer_printf(&yaml,
                  "---\n{kind: Pod, metadata: {labels: {app: db}, %s}, spec: {%s}, status: {%s}}\n",
                  metadata, spec, status);
}

static void resident(const char *spec) {
    pod("name: old", spec, "phase: Running");
}

/* Node a in zone a, and the PV `data` in zone b. */
static void two_zones(void) {
    node("a", "a", "");
    limit("a", 9);
    volume("data", "ReadWriteOnce", DISK PIN(ZONE, "b"));
}

/* Ends the scene. */
static const char *explain_app(void) {
    const char *scene = buffer_copy(&yaml, test_arena);
    buffer_done(&yaml);
    yaml = (Buffer){0};
    return scene_explain(scene, "pod/app");
}

static const char *verdict_with(const char *spec, const char *status) {
    pod("name: app", arena_printf(test_arena, USES("data") ", %s", spec), status);
    return explain_app();
}

static const char *verdict(const char *spec) {
    return verdict_with(spec, REFUSED);
}

static const char *verdict_on_b(const char *node_spec, const char *other, const char *spec) {
    two_zones();
    node("b", "b", node_spec);
    if (other)
        resident(other);
    return verdict(spec);
}

#define ASSERT_NO_CAUSE(text) ASSERT_CONTAINS(text, "VolumeCauseUnknown: ")

static void only_untolerated_taints_are_in_the_way(void) {
    const char *taint = "taints: [{key: gpu, value: big, effect: NoExecute}]";
    const char *tolerated[] = {"{operator: Exists}", "{key: gpu, operator: Exists}",
                               "{key: gpu, value: big, effect: NoExecute}"};
    const char *not_tolerated[] = {"{key: gpu}", "{key: gpu, value: big, effect: NoSchedule}",
                                   "{key: tpu, operator: Exists}"};
    for (size_t i = 0; i < COUNT_OF(tolerated); i++) {
        ASSERT_NO_CAUSE(
            verdict_on_b(taint, NULL, arena_printf(test_arena, "tolerations: [%s]", tolerated[i])));
        ASSERT_CONTAINS(
            verdict_on_b(taint, NULL,
                         arena_printf(test_arena, "tolerations: [%s]", not_tolerated[i])),
            "node b has the taint gpu=big:NoExecute");
    }
    ASSERT_NO_CAUSE(verdict_on_b("taints: [{key: gpu, effect: PreferNoSchedule}]", NULL, ""));
    ASSERT_CONTAINS(verdict_on_b(TAINT("node.kubernetes.io/disk-pressure"), NULL, ""),
                    "| Clear the state");
}

static void a_zone_is_down_only_if_all_its_nodes_are(void) {
    const char *down = TAINT("node.kubernetes.io/unreachable");
    buffer_add(&yaml, "---\n{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: "
                      "{name: x}, spec: {nodeName: b, source: {persistentVolumeName: data}}, "
                      "status: {attached: true}}\n");
    const char *alone = verdict_on_b(down, NULL, "");
    ASSERT_CONTAINS(alone, "VolumeZoneDown: PV data keeps the pod to b, where node b is unreach");
    ASSERT_CONTAINS(alone, "only once that machine is known to be powered off");
    node("b2", "b", TAINT("gpu"));
    const char *mixed = verdict_on_b(down, NULL, "");
    ASSERT_CONTAINS(mixed, "VolumeZoneFull: ");
    ASSERT_CONTAINS(mixed, "does not tolerate; node b is unreachable");
    node("b2", "b", "");
    ASSERT_NO_CAUSE(verdict_on_b(down, NULL, ""));
}

static void requests_add_up_as_the_scheduler_adds_them(void) {
    const char *half = "nodeName: b, " CPU("1100m");
    ASSERT_NO_CAUSE(verdict_on_b("", half, CPU("900m")));
    ASSERT_CONTAINS(verdict_on_b("", half, CPU("901m")),
                    "has 900m of its 2 cpu free, and the pod requests 901m");
    ASSERT_NO_CAUSE(verdict_on_b(
        "", half, "initContainers: [{resources: {requests: {cpu: 800m}}}], " CPU("800m")));
    ASSERT_CONTAINS(verdict_on_b("", half,
                                 "initContainers: [{restartPolicy: Always, resources: {requests: "
                                 "{cpu: 500m}}}], overhead: {cpu: 100m}, " CPU("400m")),
                    "the pod requests 1 |");
    pod("name: done", "nodeName: b, " CPU("2"), "phase: Succeeded");
    ASSERT_NO_CAUSE(verdict_on_b("", NULL, CPU("1")));
    pod("name: one", "nodeName: b", "");
    pod("name: two", "nodeName: b", "");
    ASSERT_CONTAINS(verdict_on_b("", "nodeName: b", ""), "is at its limit of 3 pods");
}

static void the_volumes_are_not_blamed_for_what_every_node_has(void) {
    ASSERT_NO_CAUSE(verdict_on_b("", NULL, CPU("3")));
    node("a", "a", TAINT("gpu"));
    node("b", "b", TAINT("gpu"));
    volume("data", "ReadWriteOnce", DISK PIN(ZONE, "b"));
    ASSERT_NO_CAUSE(verdict(""));
    node("b", "b", TAINT("gpu"));
    volume("data", "ReadWriteOnce", DISK PIN(ZONE, "b"));
    ASSERT_NO_CAUSE(verdict(""));
    ASSERT_NO_CAUSE(verdict_on_b("", NULL, RULE("podAffinity", ZONE, "namespaces: [other]")));
}

static void a_pod_that_awaits_its_turn_gets_no_obstacle(void) {
    two_zones();
    node("b", "b", "");
    resident("nodeName: b, " CPU("2"));
    CU_ASSERT(!strstr(verdict_with(CPU("1"), "nominatedNodeName: b, " REFUSED), "VolumeZoneFull"));
    CU_ASSERT(!strstr(verdict_on_b(TAINT("gpu"), NULL, "schedulingGates: [{name: g}]"), "gpu"));
}

static void another_node_cures_anti_affinity_by_host_alone(void) {
    ASSERT_CONTAINS(verdict_on_b("", "nodeName: b", RULE("podAntiAffinity", HOST, "")),
                    "or add a node that can take the pod in b");
    node("b2", "b", "");
    const char *zonal = verdict_on_b("", "nodeName: b", RULE("podAntiAffinity", ZONE, ""));
    ASSERT_CONTAINS(zonal, "VolumeAgainstPodRules: ");
    ASSERT_CONTAINS(zonal, "(likewise 1 more node)");
    ASSERT_CONTAINS(zonal, "Another node in the same place cannot help");
    const char *both = verdict_on_b(TAINT("gpu"), "nodeName: b", RULE("podAntiAffinity", ZONE, ""));
    ASSERT_CONTAINS(both, "such nodes, and make the pod's anti-affinity preferred");
    ASSERT_CONTAINS(both, "cannot help; a copy");
}

static void anti_affinity_keeps_to_its_namespaces_and_works_both_ways(void) {
    pod("name: far, namespace: other", "nodeName: b", "");
    ASSERT_NO_CAUSE(verdict_on_b("", NULL, RULE("podAntiAffinity", ZONE, "")));
    pod("name: far, namespace: other", "nodeName: b", "");
    ASSERT_CONTAINS(verdict_on_b("", NULL, RULE("podAntiAffinity", ZONE, "namespaceSelector: {}")),
                    "with pod other/far");
    node("b2", "b", "");
    ASSERT_CONTAINS(verdict_on_b("", "nodeName: b2, " RULE("podAntiAffinity", ZONE, ""),
                                 "nodeSelector: {" HOST ": b}"),
                    "with pod default/old, which that pod's anti-affinity forbids");
}

static void replicas_that_repel_each_other_are_one_obstacle(void) {
    const char *mutual = verdict_on_b("", "nodeName: b, " RULE("podAntiAffinity", ZONE, ""),
                                      RULE("podAntiAffinity", ZONE, ""));
    ASSERT_CONTAINS(mutual, "which the pod's anti-affinity forbids | ");
    ASSERT_CONTAINS(mutual, "for this pod and pod default/old, and recreate both");
}

static void the_first_pod_of_a_group_may_go_anywhere(void) {
    ASSERT_NO_CAUSE(verdict_on_b("", NULL, RULE("podAffinity", ZONE, "")));
    ASSERT_CONTAINS(verdict_on_b("", "nodeName: a", RULE("podAffinity", ZONE, "")),
                    "(pod default/old is in a)");
}

static void a_spread_counts_zones_that_the_disk_cannot_reach(void) {
    ASSERT_CONTAINS(verdict_on_b("", "nodeName: b", SPREAD("")), "1 is in b and 0 in a");
    pod("name: even", "nodeName: a", "");
    ASSERT_NO_CAUSE(verdict_on_b("", "nodeName: b", SPREAD("")));
    pod("name: leaving, deletionTimestamp: '" SCENE_NOW "'", "nodeName: b", "");
    ASSERT_NO_CAUSE(verdict_on_b("", NULL, SPREAD("")));
    ASSERT_NO_CAUSE(verdict_on_b("", "nodeName: b", SPREAD("") ", nodeSelector: {" ZONE ": b}"));
    ASSERT_CONTAINS(
        verdict_on_b("", "nodeName: b", SPREAD("minDomains: 2") ", nodeSelector: {" ZONE ": b}"),
        "that minDomains asks for");
    const char *policies[] = {SPREAD("nodeTaintsPolicy: Honor"), SPREAD("")};
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        node("c", "c", TAINT("gpu"));
        pod("name: even", "nodeName: a", "");
        ASSERT_CONTAINS(verdict_on_b("", "nodeName: b", policies[i]),
                        i ? "and 0 in c" : "VolumeCauseUnknown");
    }
}

static void an_attach_limit_counts_each_disk_once(void) {
    limit("b", 1);
    ASSERT_NO_CAUSE(verdict_on_b("", "nodeName: b, " USES("data"), ""));
    limit("b", 1);
    volume("logs", "ReadWriteOnce", "csi: {driver: other, volumeHandle: logs}");
    ASSERT_NO_CAUSE(verdict_on_b("", "nodeName: b, " USES("logs"), ""));
    node_with("b", "b", "", "volumesAttached: [{name: 'kubernetes.io/csi/disks^left-behind'}]");
    limit("b", 2);
    volume("logs", "ReadWriteOnce", "csi: {driver: disks, volumeHandle: logs}");
    volume("data", "ReadWriteOnce", DISK);
    resident("nodeName: b, " USES("logs"));
    ASSERT_CONTAINS(verdict(""), "VolumeAttachLimit: No node can take the pod with PV data: node b "
                                 "has an attach limit of 2 volumes for disks, with 2 in use");
}

static void a_large_zone_is_sampled_and_then_needs_the_schedulers_word(void) {
    for (int refused = 0; refused < 2; refused++) {
        two_zones();
        for (int i = 0; i < 2000; i++)
            node(arena_printf(test_arena, "b%d", i), "b", TAINT("gpu"));
        ASSERT_CONTAINS(verdict_with("", refused ? REFUSED : ""),
                        refused ? "only 16 of the 2000 nodes" : "VolumeCauseUnknown");
    }
}

static const char *verdict_beside(const char *metadata, const char *status) {
    node("b", "b", "");
    volume("data", "ReadWriteOncePod", DISK);
    pod(metadata, "nodeName: b, " USES("data"), status);
    return verdict("");
}

static void a_single_pod_claim_is_held_until_its_pod_has_gone(void) {
    ASSERT_CONTAINS(verdict_beside("name: old", "phase: Running"), "pod old on node b uses it");
    ASSERT_CONTAINS(verdict_beside("name: old", "phase: Running"), "No controller makes pod old");
    ASSERT_NO_CAUSE(verdict_beside("name: old", "phase: Failed"));
    CU_ASSERT(
        !strstr(verdict_beside("name: old, deletionTimestamp: '" SCENE_NOW "'", ""), "InUse"));
    ASSERT_CONTAINS(verdict_beside("name: old, deletionTimestamp: '2026-01-01T11:00:00Z'", ""),
                    "or node b is powered off");
}

static void pods_of_one_deployment_are_not_told_to_delete_each_other(void) {
    const char *cases[][2] = {{"web-1", "volumeClaimTemplates"},
                              {"web-2", "strategy to Recreate"},
                              {"web-admin-1", "delete pod old"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        node("b", "b", "");
        volume("data", "ReadWriteOncePod", DISK);
        pod(arena_printf(test_arena, "name: old, ownerReferences: [{kind: ReplicaSet, name: %s}]",
                         cases[i][0]),
            "nodeName: b, " USES("data"), "");
        pod("name: app, ownerReferences: [{kind: ReplicaSet, name: web-1}]", USES("data"), REFUSED);
        ASSERT_CONTAINS(explain_app(), cases[i][1]);
    }
}

static void a_pod_that_owns_the_claim_is_not_to_be_deleted(void) {
    node("b", "b", "");
    buffer_add(&yaml, "---\n{kind: PersistentVolume, metadata: {name: data}, spec: {" DISK "}}\n"
                      "---\n{kind: PersistentVolumeClaim, metadata: {name: data, ownerReferences: "
                      "[{kind: Pod, name: old, controller: true}]}, spec: {volumeName: data, "
                      "accessModes: [ReadWriteOncePod]}, status: {phase: Bound}}\n");
    resident("nodeName: b, " USES("data"));
    ASSERT_CONTAINS(verdict(""), "the claim is deleted with pod old");
}

static void a_new_node_is_advised_only_if_it_could_meet_the_selector(void) {
    ASSERT_CONTAINS(verdict_on_b("", NULL, "nodeSelector: {pool: db}"), "with pool=db in b");
    ASSERT_CONTAINS(verdict_on_b("", NULL, "nodeSelector: {" ZONE ": e}"),
                    "| Change the pod's selector");
    node("b2", "b", "unschedulable: true");
    ASSERT_CONTAINS(verdict_on_b("", NULL, "nodeSelector: {" HOST ": b2}"), "| Uncordon node b2");
}

static const char *verdict_for_pv(const char *pv_spec, const char *spec) {
    node("a", "a", "");
    node("b", "b", TAINT("gpu"));
    volume("data", "ReadWriteOnce", pv_spec);
    return verdict(spec);
}

static void a_local_volume_is_bound_to_its_machine(void) {
    ASSERT_CONTAINS(verdict_for_pv("local: {path: /d}, " PIN(HOST, "b"), ""),
                    "No other node can use the volume");
    const char *gone = verdict_for_pv(
        "local: {path: /d}, persistentVolumeReclaimPolicy: Delete, " PIN(HOST, "c"), "");
    ASSERT_CONTAINS(gone, "VolumeNodeGone: PV data is local to node c");
    ASSERT_CONTAINS(gone, "the data is lost but for backups; to start empty, set the PV to Retain");
    ASSERT_CONTAINS(verdict_for_pv("nfs: {server: s}, " PIN(HOST, "c"), ""), "VolumeNoNode");
}

static void a_pv_is_never_to_be_recreated_without_its_pin(void) {
    ASSERT_CONTAINS(verdict_for_pv("local: {path: /d}, " PIN("rack", "r1"), ""),
                    "Only if other nodes reach the same data");
    ASSERT_CONTAINS(
        verdict_for_pv("local: {path: /d}, nodeAffinity: {required: {nodeSelectorTerms: [{}]}}",
                       ""),
        "with an affinity for where the disk is");
}

#define CINDER "csi: {driver: cinder.csi.openstack.org, volumeHandle: data}, "

static void only_the_default_name_is_taken_for_a_storage_zone(void) {
    ASSERT_CONTAINS(verdict_for_pv(CINDER PIN(ZONE, "nova"), ""), "VolumeStorageZone");
    ASSERT_CONTAINS(verdict_for_pv(DISK PIN(ZONE, "nova"), ""), "VolumeNoNode");
    ASSERT_CONTAINS(verdict_for_pv(CINDER PIN(ZONE, "ssd"), ""), "| Add a node in ssd");
}

#define BY_FIELD(name)                                                                             \
    "nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: " \
    "In, values: [" name "]}]}]}}"

static void match_fields_are_a_cause_only_away_from_the_data(void) {
    ASSERT_CONTAINS(verdict_for_pv("local: {path: /d}, " BY_FIELD("b"), "nodeName: a"),
                    "VolumePinsNothing: PV data names node b by matchFields");
    ASSERT_NO_CAUSE(verdict_for_pv("local: {path: /d}, " BY_FIELD("a"), "nodeName: a"));
    ASSERT_NO_CAUSE(verdict_for_pv("nfs: {server: s}, " BY_FIELD("b"), "nodeName: a"));
    ASSERT_CONTAINS(verdict_for_pv("local: {path: /d}, " BY_FIELD("c"), "nodeName: a"),
                    "VolumeNodeGone");
}

UNIT_MAIN(TEST(a_pod_that_owns_the_claim_is_not_to_be_deleted),
          TEST(a_pv_is_never_to_be_recreated_without_its_pin),
          TEST(only_untolerated_taints_are_in_the_way),
          TEST(a_zone_is_down_only_if_all_its_nodes_are),
          TEST(requests_add_up_as_the_scheduler_adds_them),
          TEST(the_volumes_are_not_blamed_for_what_every_node_has),
          TEST(a_pod_that_awaits_its_turn_gets_no_obstacle),
          TEST(another_node_cures_anti_affinity_by_host_alone),
          TEST(anti_affinity_keeps_to_its_namespaces_and_works_both_ways),
          TEST(replicas_that_repel_each_other_are_one_obstacle),
          TEST(only_the_default_name_is_taken_for_a_storage_zone),
          TEST(pods_of_one_deployment_are_not_told_to_delete_each_other),
          TEST(the_first_pod_of_a_group_may_go_anywhere),
          TEST(a_spread_counts_zones_that_the_disk_cannot_reach),
          TEST(an_attach_limit_counts_each_disk_once),
          TEST(a_large_zone_is_sampled_and_then_needs_the_schedulers_word),
          TEST(a_single_pod_claim_is_held_until_its_pod_has_gone),
          TEST(a_new_node_is_advised_only_if_it_could_meet_the_selector),
          TEST(a_local_volume_is_bound_to_its_machine),
          TEST(match_fields_are_a_cause_only_away_from_the_data))
