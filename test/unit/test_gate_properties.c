/* Whatever is written or advised does no harm, and advice cures what it is given for.
 *
 * Each scene knows where its nodes and its disk really are, which the rules see only through
 * labels and an answer. Who can mount is judged by the model, which is tested on real kubelets. */
#include <stdio.h>

#include "base/text.h"
#include "diagnose/audit.h"
#include "doc/json.h"
#include "model/affinity.h"
#include "model/migration.h"
#include "repair/migrate.h"
#include "unit.h"

#define PICK(array) ((array)[unit_random(COUNT_OF(array))])
#define HOST_KEY "kubernetes.io/hostname"
#define RACK_KEY "example.com/rack"
#define VSPHERE "topology.csi.vmware.com/"

enum { ROUNDS = 15000, MOST_NODES = 5 };

static const char *const zones[] = {"us-east1-a", "us-east1-b", "us-east1-c"};
static const struct Cloud {
    const char *kind, *zone_key, *region_key;
    bool well_known;
    bool regional; /* the places are regions, and `zone_key` is the driver's key for them */
} clouds[] = {
    {"awsElasticBlockStore", "topology.ebs.csi.aws.com/zone", NULL, true, false},
    {"gcePersistentDisk", "topology.gke.io/zone", NULL, true, false},
    {"azureDisk", "topology.disk.csi.azure.com/zone", NULL, true, false},
    {"cinder", "topology.cinder.csi.openstack.org/zone", NULL, false, false},
    {"vsphereVolume", VSPHERE "k8s-zone", VSPHERE "k8s-region", false, false},
    {"vsphereVolume", VSPHERE "zone", VSPHERE "region", false, false},
    {"csi:csi.hetzner.cloud", "csi.hetzner.cloud/location", NULL, true, true},
    {"csi:dobs.csi.digitalocean.com", "region", NULL, true, true},
};

typedef struct Scene {
    Arena *arena;
    const struct Cloud *cloud;
    const char *node_zones[MOST_NODES]; /* NULL for a node that does not say where it is */
    Strings disk_zones;
    bool renames_regions; /* the standard key has one name for all of a regional cloud's places */
    Answer answer;
    Volume volume;
    Policy policy;
    Site site;
} Scene;

static const char *zone_in(const Scene *scene, const char *place) {
    return scene->cloud->regional ? arena_printf(scene->arena, "%s-dc1", place) : place;
}

static const char *region_of(const Scene *scene, const char *place) {
    return scene->cloud->regional && !scene->renames_regions ? place : "us-east1";
}

static Node some_node(Scene *scene, size_t index, uint32_t usual_shape) {
    Arena *arena = scene->arena;
    const Driver *driver = driver_of(scene->cloud->kind);
    const char *zone = scene->node_zones[index] = PICK(zones);
    Value *labels = value_new(arena, VALUE_OBJECT), *drivers = value_new(arena, VALUE_OBJECT);
    Node node = {.name = arena_printf(arena, "n%zu", index),
                 .labels = labels,
                 .schedulable = !one_in(10),
                 .drivers = drivers};
    uint32_t shape = one_in(5) ? unit_random(8) : usual_shape;
    if (shape != 0 && shape != 1) {
        value_set_text(arena, labels, ZONE_KEY, zone_in(scene, zone));
        if (shape != 2)
            value_set_text(arena, labels, REGION_KEY, region_of(scene, zone));
    }
    if (shape == 1 || shape == 3) {
        value_set_text(arena, labels, BETA_ZONE_KEY, zone_in(scene, zone));
        value_set_text(arena, labels, BETA_REGION_KEY, region_of(scene, zone));
    }
    value_set_text(arena, labels, HOST_KEY, node.name);
    value_set_text(arena, labels, RACK_KEY, zone);
    if (driver->in_tree_plugin)
        strings_append(&node.migrated_plugins, arena, driver->in_tree_plugin);
    bool has_driver = !one_in(6),
         has_topology = has_driver && (scene->cloud->regional || !one_in(8));
    if (has_driver)
        value_set(arena, drivers, driver->name, value_new(arena, VALUE_ARRAY));
    if (has_topology)
        value_set_text(arena, labels, scene->cloud->zone_key, zone);
    if (has_topology && scene->cloud->region_key)
        value_set_text(arena, labels, scene->cloud->region_key, "us-east1");
    if (shape == 0 && !has_topology)
        scene->node_zones[index] = NULL;
    return node;
}

static Strings likely_zones(const Scene *scene) {
    Strings chosen = one_in(2) ? strings_copy(scene->arena, scene->disk_zones) : (Strings){0};
    while (chosen.count == 0 || one_in(6))
        strings_insert(&chosen, scene->arena, PICK(zones));
    return chosen;
}

static const Value *some_term(const Scene *scene) {
    static const char *const others[][2] = {{REGION_KEY, "us-east1"},
                                            {REGION_KEY, "far"},
                                            {BETA_REGION_KEY, "us-east1"},
                                            {HOST_KEY, "n0"},
                                            {RACK_KEY, "us-east1-a"}};
    Arena *arena = scene->arena;
    const char *keys[] = {ZONE_KEY, ZONE_KEY, BETA_ZONE_KEY, scene->cloud->zone_key};
    const Value *term = NULL;
    const char *regional_keys[] = {ZONE_KEY, REGION_KEY, BETA_REGION_KEY, scene->cloud->zone_key};
    const char *key = scene->cloud->regional ? PICK(regional_keys) : PICK(keys);
    Strings places = likely_zones(scene);
    /* Now and then a region's name is taken for a zone's. */
    for (size_t i = 0; text_equal(key, ZONE_KEY) && i < places.count && !one_in(4); i++)
        places.items[i] = zone_in(scene, places.items[i]);
    if (!one_in(5))
        term = term_with(arena, term, expression_new_in(arena, key, places));
    if (!term || one_in(3)) {
        size_t other = unit_random(COUNT_OF(others));
        term = term_with(arena, term,
                         expression_new_in(arena, others[other][0],
                                           strings_split(arena, others[other][1], ",")));
    }
    return term;
}

static const Value *some_pv(const Scene *scene) {
    Arena *arena = scene->arena;
    const char *kind = scene->cloud->kind;
    Value *labels = value_new(arena, VALUE_OBJECT), *terms = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < STANDARD_KEY_COUNT; i++)
        if (one_in(ga_key_of(standard_keys[i]) ? 8 : 3))
            value_set_text(
                arena, labels, standard_keys[i],
                is_zone_key(NULL, standard_keys[i])
                    ? label_of_zones(arena, likely_zones(scene))
                    : (one_in(5) ? "far" : region_of(scene, scene->disk_zones.items[0])));
    while (one_in(value_count(terms) > 0 ? 5 : 2))
        value_append(arena, terms, some_term(scene));
    const char *fields[][2] = {{"metadata.name", "data"},
                               {"metadata.uid", "u"},
                               {"status.phase", one_in(2) ? "Bound" : "Available"},
                               {scene->cloud->regional || one_in(3)
                                    ? "spec.csi.driver"
                                    : arena_printf(arena, "spec.%s.id", kind),
                                driver_of(kind)->name}};
    Value *pv = value_with(arena, NULL, "metadata.labels", labels);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        pv = value_with(arena, pv, fields[i][0], value_new_string(arena, fields[i][1]));
    return value_count(terms) == 0 ? pv
                                   : value_with(arena, pv, "spec.nodeAffinity",
                                                affinity_with_terms(arena, NULL, terms));
}

static bool mounts(const Scene *scene, const Pv *pv, size_t node) {
    Demands demands = demands_of(scene->arena, pv);
    return strings_contain(scene->disk_zones, scene->node_zones[node]) &&
           demands_fit(&demands, &scene->site.nodes.items[node]) == FIT_ALLOWED;
}

static void fill_scene(Scene *scene) {
    Arena *arena = scene->arena;
    scene->cloud = &PICK(clouds);
    do
        strings_insert(&scene->disk_zones, arena, PICK(zones));
    while (!scene->cloud->regional && one_in(6));
    scene->renames_regions = one_in(5);
    scene->answer =
        (Answer){.status = one_in(10) ? PVL_UNAVAILABLE : PVL_OK,
                 .zones = scene->disk_zones,
                 .region = !scene->cloud->well_known && one_in(4) ? "RegionOne" : "us-east1",
                 .well_known_zones = scene->cloud->well_known};
    if (scene->cloud->regional) {
        scene->answer.zones = (Strings){0};
        scene->answer.region = scene->disk_zones.items[0];
    }
    scene->policy = (Policy){
        .on_conflict = unit_random(3), .on_failure = ON_FAILURE_ALLOW, .pin = unit_random(3)};
    Nodes nodes = {0};
    uint32_t usual_shape = unit_random(8);
    for (size_t count = 1 + unit_random(MOST_NODES); nodes.count < count;)
        nodes_append(&nodes, arena, some_node(scene, nodes.count, usual_shape));
    scene->site = site_of(arena, &scene->policy, nodes);
    scene->volume =
        (Volume){.pv = pv_read(arena, some_pv(scene)), .answer = one_in(8) ? NULL : &scene->answer};
    if (one_in(2) && mounts(scene, &scene->volume.pv, 0))
        scene->volume.attached = (Nodes){nodes.items, 1};
}

/* NULL, or the harm that the change does. */
static const char *harm_of(const Scene *scene, const Value *object, bool stored) {
    const Pv *before = &scene->volume.pv;
    Pv after = pv_read(scene->arena, object);
    bool permanent = !value_equal(before->affinity, after.affinity), someone_mounts = false;
    bool someone_mounted = false;
    for (size_t i = 0; i < scene->site.nodes.count; i++) {
        const Node *node = &scene->site.nodes.items[i];
        bool attached = stored && i < scene->volume.attached.count;
        bool idle = !attached && !node->schedulable && !node_label(node, scene->cloud->zone_key);
        someone_mounts |= mounts(scene, &after, i);
        someone_mounted |= mounts(scene, before, i) && !idle;
        if (!idle && mounts(scene, before, i) && !mounts(scene, &after, i))
            return "a node can no longer mount it";
    }
    if (someone_mounted && !someone_mounts)
        return "no node can mount it";
    if (permanent && scene->volume.answer && (scene->answer.status || scene->answer.outdated))
        return "a pin rests on a bad answer";
    if (stored && scene->volume.attached.count > 0 &&
        !text_equal(migration_address(before), migration_address(&after)))
        return "an attached disk's address changed";
    const char *zone = pv_label(&after, ZONE_KEY);
    if (scene->cloud->regional && zone && !text_equal(zone, pv_label(before, ZONE_KEY)) &&
        !terms_use_key(before->terms, ZONE_KEY))
        return "a region was written as a zone";
    Volume volume = scene->volume;
    volume.attached.count *= stored;
    Gate gate = site_gate(scene->arena, &scene->site, &volume);
    return object == before->object ? NULL : gate_check(&gate, &after).refusal;
}

static void fail(const Scene *scene, int round, const char *why, const Value *after) {
    Arena *arena = scene->arena;
    printf("\nround %d: %s\ndisk in %s, %s, answer %s, attached %zu\n%s\nbecame\n%s\n", round, why,
           strings_join(arena, scene->disk_zones, ","), scene->answer.region,
           scene->volume.answer ? status_name(scene->answer.status) : "none",
           scene->volume.attached.count, json_format(arena, scene->volume.pv.object),
           json_format(arena, after));
    for (size_t i = 0; i < scene->site.nodes.count; i++) {
        const Node *node = &scene->site.nodes.items[i];
        printf("node %s %s%s\n", json_format(arena, node->labels),
               json_format(arena, node->drivers), node->schedulable ? "" : " cordoned");
    }
    CU_FAIL("the property does not hold");
}

static void no_write_does_harm(void) {
    size_t pins = 0, labels = 0, withheld = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(arena);
        Scene scene = {.arena = arena};
        fill_scene(&scene);
        scene.answer.outdated = one_in(12);
        PlanInput input = site_plan_input(&scene.site, &scene.volume);
        input.stored = one_in(2);
        input.attached.count *= input.stored;
        Plan plan = plan_pv(arena, &input, &scene.policy);
        Change change = migrate_volume(arena, &scene.site, &scene.volume);
        const Value *object = plan.object;
        const char *harm = harm_of(&scene, object, input.stored);
        if (!harm && change.object)
            harm = harm_of(&scene, object = change.object, true);
        if (harm) {
            fail(&scene, round, harm, object);
            return;
        }
        pins += plan_changes_affinity(&plan, input.pv);
        labels += plan.object != input.pv->object;
        withheld += plan.outcome == OUTCOME_NO_NODE;
    }
    CU_ASSERT(pins > ROUNDS / 10 && labels > pins + ROUNDS / 20 && withheld > ROUNDS / 20);
}

/* Whatever other labels the nodes have, none included. */
static void a_regional_disk_is_pinned_to_just_its_region(void) {
    size_t pins = 0;
    for (int round = 0; round < ROUNDS / 8; round++) {
        SCRATCH(arena);
        Scene scene = {.arena = arena};
        fill_scene(&scene);
        if (!scene.cloud->regional || scene.volume.pv.affinity || scene.answer.status != PVL_OK)
            continue;
        scene.volume = (Volume){.pv = pv_read(arena, value_with(arena, scene.volume.pv.object,
                                                                "metadata.labels", NULL)),
                                .answer = &scene.answer};
        PlanInput input = site_plan_input(&scene.site, &scene.volume);
        input.stored = false;
        Pv after = pv_read(arena, plan_pv(arena, &input, &scene.policy).object);
        Demands demands = demands_of(arena, &after);
        bool right = terms_use_key(after.terms, scene.cloud->zone_key);
        for (size_t i = 0; i < scene.site.nodes.count; i++)
            right &= (demands_fit(&demands, &scene.site.nodes.items[i]) == FIT_ALLOWED) ==
                     mounts(&scene, &scene.volume.pv, i);
        if (!right) {
            fail(&scene, round, "it is not pinned to its region by the driver's key", after.object);
            return;
        }
        pins++;
    }
    CU_ASSERT(pins > ROUNDS / 200);
}

static const Value *merged(Arena *arena, const Value *object, const Value *patch) {
    if (value_type(patch) != VALUE_OBJECT)
        return patch;
    Value *result = value_edit(arena, object, VALUE_OBJECT);
    for (size_t i = 0; i < value_count(patch); i++) {
        const char *key = value_key_at(patch, i);
        if (value_type(value_at(patch, i)) == VALUE_NULL)
            value_remove(result, key);
        else
            value_set(arena, result, key,
                      merged(arena, value_get(object, key), value_at(patch, i)));
    }
    return result;
}

typedef enum { BY_WORDS, BY_LABELS, BY_RECREATION, BY_MIGRATE, BY_CONTROLLER, WAY_COUNT } Way;

/* The PV after an operator has done what the finding prints. */
static Way follow(const Scene *scene, const Finding *finding, const Value **ret_object) {
    Arena *arena = scene->arena;
    const Value *object = *ret_object = scene->volume.pv.object;
    if (text_starts_with(finding->commands, "pv-labeler repair ")) {
        CU_ASSERT_PTR_NOT_NULL(finding->wanted);
        *ret_object = finding->wanted;
        return BY_RECREATION;
    }
    if (finding->commands) {
        const char *start = strchr(strstr(finding->commands, "--type merge"), '\'') + 1;
        const Value *patch = NULL;
        Error error;
        CU_ASSERT(json_parse(arena, "patch", start, strcspn(start, "'"), &patch, &error));
        *ret_object = merged(arena, object, patch);
        *ret_object = value_with(arena, *ret_object, "status", value_get(object, "status"));
        return BY_LABELS;
    }
    bool needs_answer = strstr(finding->fix, " cloud's ");
    if (needs_answer && (!scene->volume.answer || scene->answer.status != PVL_OK))
        return BY_WORDS;
    if (strstr(finding->fix, "run `pv-labeler migrate")) {
        const Value *changed = migrate_volume(arena, &scene->site, &scene->volume).object;
        /* A rename changes nothing else; labels that it makes possible are the controller's. */
        Volume migrated = scene->volume;
        migrated.pv = pv_read(arena, changed ? changed : object);
        migrated.answer = scene->answer.status == PVL_OK ? migrated.answer : NULL;
        *ret_object = value_with(arena, migrated.pv.object, "metadata.labels",
                                 site_labels_for(arena, &scene->site, migrated, false));
        return BY_MIGRATE;
    }
    if (!strstr(finding->fix, "Run the controller"))
        return BY_WORDS;
    PlanInput input = site_plan_input(&scene->site, &scene->volume);
    if (scene->answer.status != PVL_OK)
        input.answer = NULL; /* the cloud's return is another finding's fix */
    Policy policy = {.pin = PIN_NONE};
    *ret_object = plan_pv(arena, &input, &policy).object;
    return BY_CONTROLLER;
}

static const Finding *find_like(Findings findings, const Finding *finding) {
    for (size_t i = 0; i < findings.count; i++)
        if (text_equal(cause_code(findings.items[i].cause), cause_code(finding->cause)))
            return &findings.items[i];
    return NULL;
}

/* NULL, or what is left or new after the fix. A fix may say that the pod will still wait. */
static const char *leftover(Scene *scene, Findings before, const Finding *fixed,
                            const Value *object) {
    Volume volume = scene->volume;
    volume.pv = pv_read(scene->arena, object);
    Findings after = audit_volume(scene->arena, &scene->site, &volume);
    bool announced = strstr(fixed->fix, "will wait even so");
    for (size_t i = 0; i < after.count; i++) {
        const Finding *finding = &after.items[i], *earlier = find_like(before, finding);
        bool raised = !earlier || finding->severity < earlier->severity;
        bool about_nodes =
            finding->severity == SEVERITY_ERROR && !strstr(finding->message, "but its disk is in");
        if ((finding->cause == fixed->cause || raised) && !(announced && about_nodes))
            return finding->message;
    }
    return NULL;
}

static void advice_does_no_harm_and_cures(void) {
    size_t followed[WAY_COUNT] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(arena);
        Scene scene = {.arena = arena};
        fill_scene(&scene);
        Findings findings = audit_volume(arena, &scene.site, &scene.volume);
        const char *fault = NULL;
        for (size_t i = 0; !fault && i < findings.count; i++) {
            const Finding *finding = &findings.items[i];
            const Value *object;
            Way way = follow(&scene, finding, &object);
            followed[way]++;
            if (way == BY_WORDS)
                continue;
            fault =
                text_or(harm_of(&scene, object, true), leftover(&scene, findings, finding, object));
            if (fault)
                fail(&scene, round,
                     arena_printf(arena, "%s\nfix: %s\nthen: %s", finding->message, finding->fix,
                                  fault),
                     object);
        }
        site_done(&scene.site);
        if (fault)
            return;
    }
    for (Way way = 0; way < WAY_COUNT; way++)
        CU_ASSERT(followed[way] > ROUNDS / 50);
}

UNIT_MAIN(TEST(no_write_does_harm), TEST(a_regional_disk_is_pinned_to_just_its_region),
          TEST(advice_does_no_harm_and_cures))
