/* What must hold of the rules for any PV, answer, nodes and policy. */
#include <stdio.h>

#include "base/text.h"
#include "controller/pv_record.h"
#include "doc/json.h"
#include "model/affinity.h"
#include "model/fit.h"
#include "rules/patch.h"
#include "rules/plan.h"
#include "rules/update.h"
#include "unit.h"

#define PICK(array) ((array)[unit_random(COUNT_OF(array))])
#define LONG_ZONE "a-zone-whose-name-is-too-long-to-be-joined-with-any-other-zones"

enum { ROUNDS = 20000 };

static const char *const zones[] = {"r-a", "r-b", "r-c", "odd__zone", LONG_ZONE};
static const char *const zone_keys[] = {ZONE_KEY, ZONE_KEY, BETA_ZONE_KEY,
                                        "topology.ebs.csi.aws.com/zone"};
static const char *const regions[] = {"r", "r", "r", "elsewhere"};

typedef struct Scene {
    Pv pv;
    Answer answer;
    Nodes nodes;
    PlanInput input;
    Policy policy;
} Scene;

static Strings some_zones(Arena *arena) {
    Strings chosen = {0};
    do
        strings_insert(&chosen, arena, zones[unit_random(one_in(8) ? COUNT_OF(zones) : 3)]);
    while (one_in(4));
    return chosen;
}

static const Value *some_term(Arena *arena) {
    static const char *const relations[] = {"In", "In", "In", "In", "NotIn", "Exists"};
    Value *expressions = value_new(arena, VALUE_ARRAY);
    for (uint32_t left = 1 + unit_random(2); left > 0; left--) {
        Strings other = {0};
        strings_append(&other, arena, PICK(regions));
        Value *expression = one_in(2)
                                ? expression_new_in(arena, PICK(zone_keys), some_zones(arena))
                                : expression_new_in(arena, one_in(2) ? REGION_KEY : "disk", other);
        value_set_text(arena, expression, "operator", PICK(relations));
        value_append(arena, expressions, expression);
    }
    return value_with(arena, NULL, "matchExpressions", expressions);
}

static void maybe_set(Arena *arena, Value *map, uint32_t odds, const char *key, const char *text) {
    if (one_in(odds))
        value_set_text(arena, map, key, text);
}

static const Value *some_pv(Arena *arena) {
    static const char *const sources[] = {"spec.awsElasticBlockStore.volumeID", "spec.csi.driver",
                                          "spec.gcePersistentDisk.pdName"};
    static const char *const phases[] = {"Available", "Bound", "Released"};
    static const char *const zone_labels[] = {"r-a", "r-b", "r-b__r-a", "", "a____b"};
    Value *labels = value_new(arena, VALUE_OBJECT), *annotations = value_new(arena, VALUE_OBJECT);
    maybe_set(arena, labels, 4, ZONE_KEY, PICK(zone_labels));
    maybe_set(arena, labels, 4, REGION_KEY, PICK(regions));
    maybe_set(arena, labels, 6, BETA_ZONE_KEY, PICK(zone_labels));
    maybe_set(arena, labels, 6, BETA_REGION_KEY, PICK(regions));
    maybe_set(arena, labels, 8, RESTORE_LABEL, "x");
    maybe_set(arena, labels, 2, "team", "db");
    maybe_set(arena, annotations, 4, PROVISIONED_BY_ANNOTATION, "x");
    maybe_set(arena, annotations, 30, IGNORE_KEY, "true");
    if (one_in(6)) {
        value_set_text(arena, labels, HELD_LABEL, "true");
        value_set_text(arena, labels, REGION_KEY, HELD_REGION);
        maybe_set(arena, annotations, 2, HELD_REGION_ANNOTATION, PICK(regions));
    }
    Value *pv = value_with(arena, NULL, PICK(sources), value_new_string(arena, "ebs.csi.aws.com"));
    pv = value_with(arena, pv, "metadata.resourceVersion", value_new_string(arena, "1"));
    pv = value_with(arena, pv, "metadata.labels", labels);
    pv = value_with(arena, pv, "metadata.annotations", annotations);
    pv = value_with(arena, pv, "status.phase", value_new_string(arena, PICK(phases)));
    if (one_in(3))
        pv = value_with(arena, pv, "spec.claimRef.name", value_new_string(arena, "claim"));

    Value *terms = value_new(arena, VALUE_ARRAY);
    while (one_in(value_count(terms) > 0 ? 4 : 2))
        value_append(arena, terms, some_term(arena));
    return value_count(terms) > 0
               ? value_with(arena, pv, "spec.nodeAffinity", affinity_with_terms(arena, NULL, terms))
               : pv;
}

static Node some_node(Arena *arena) {
    Value *labels = value_new(arena, VALUE_OBJECT);
    const char *zone = zones[unit_random(3)];
    for (size_t i = 0; i < COUNT_OF(zone_keys); i++)
        maybe_set(arena, labels, 2, zone_keys[i], zone);
    if (!one_in(5))
        value_set_text(arena, labels, REGION_KEY, "r");
    maybe_set(arena, labels, 2, "disk", "r");
    Node node = {.name = "node", .labels = labels, .schedulable = true};
    if (one_in(3))
        strings_append(&node.migrated_plugins, arena, "kubernetes.io/aws-ebs");
    return node;
}

static Plan plan_scene(Arena *arena, const Scene *scene, const Value *object) {
    Pv pv = pv_read(arena, object);
    PlanInput input = scene->input;
    input.pv = &pv;
    input.answer = plan_wants_answer(&pv, NULL, false) ? &scene->answer : NULL;
    return plan_pv(arena, &input, &scene->policy);
}

static void fill_scene(Arena *arena, Scene *scene) {
    static const pvl_status statuses[] = {PVL_OK,        PVL_OK,      PVL_OK,      PVL_OK,
                                          PVL_NOT_FOUND, PVL_INVALID, PVL_NOT_MINE};
    scene->pv = pv_read(arena, some_pv(arena));
    scene->answer = (Answer){.status = PICK(statuses),
                             .zones = one_in(6) ? (Strings){0} : some_zones(arena),
                             .region = one_in(6) ? NULL : "r",
                             .well_known_zones = one_in(2)};
    for (uint32_t left = unit_random(4); left > 0; left--)
        nodes_append(&scene->nodes, arena, some_node(arena));
    scene->input.stored = one_in(2);
    scene->input.nodes = one_in(4) ? NULL : &scene->nodes;
    if (scene->input.stored && scene->input.nodes && scene->nodes.count > 0 && one_in(3))
        scene->input.attached = (Nodes){scene->nodes.items, 1};
    scene->policy = (Policy){
        .on_conflict = unit_random(3), .on_failure = unit_random(3), .pin = unit_random(3)};
}

typedef bool Property(Arena *arena, const Scene *scene, const Plan *plan);

static void check(Property *holds) {
    size_t changed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCRATCH(arena);
        Scene scene = {0};
        fill_scene(arena, &scene);
        Plan plan = plan_scene(arena, &scene, scene.pv.object);
        changed += plan.object != scene.pv.object;
        if (holds(arena, &scene, &plan))
            continue;
        printf("\nround %d, stored %d, answer %s [%s], attached %zu\n%s\nbecame\n%s\n", round,
               scene.input.stored, status_name(scene.answer.status),
               strings_join(arena, scene.answer.zones, ","), scene.input.attached.count,
               json_format(arena, scene.pv.object), json_format(arena, plan.object));
        for (size_t i = 0; scene.input.nodes && i < scene.nodes.count; i++)
            printf("node %s %s\n", json_format(arena, scene.nodes.items[i].labels),
                   strings_join(arena, scene.nodes.items[i].migrated_plugins, ","));
        CU_FAIL("the property does not hold");
        return;
    }
    CU_ASSERT(changed > ROUNDS / 4);
}

static bool is_idempotent(Arena *arena, const Scene *scene, const Plan *plan) {
    return plan_scene(arena, scene, plan->object).object == plan->object;
}

static bool writes_only_legal_values(Arena *arena, const Scene *scene, const Plan *plan) {
    Pv after = pv_read(arena, plan->object);
    for (size_t i = 0; i < value_count(after.labels); i++) {
        const char *key = value_key_at(after.labels, i), *before = pv_label(&scene->pv, key);
        if (!text_equal(before, pv_label(&after, key)) &&
            (!is_label_value(pv_label(&after, key)) || (ga_key_of(key) && !before)))
            return false;
    }
    for (size_t i = 0; i < value_count(after.terms); i++) {
        const Value *expressions = term_expressions(value_at(after.terms, i));
        if (value_count(expressions) == 0)
            return false;
        for (size_t j = 0; j < value_count(expressions); j++)
            if (!is_label_value(
                    value_text(value_at(value_get(value_at(expressions, j), "values"), 0))))
                return false;
    }
    return true;
}

static const Value *untouchable_part(Arena *arena, const Scene *scene, const Value *object) {
    object = value_with(arena, object, "metadata.annotations", NULL);
    object = value_with(arena, object, "metadata.labels",
                        value_get(value_path(object, "metadata.labels"), "team"));
    bool may_pin = !scene->input.stored || !scene->pv.affinity;
    return may_pin ? value_with(arena, object, "spec.nodeAffinity", NULL) : object;
}

static bool keeps_a_stored_affinity_and_all_else(Arena *arena, const Scene *scene,
                                                 const Plan *plan) {
    return value_equal(untouchable_part(arena, scene, scene->pv.object),
                       untouchable_part(arena, scene, plan->object));
}

static bool fits(Arena *arena, const Value *object, const Node *node) {
    Pv pv = pv_read(arena, object);
    Demands demands = demands_of(arena, &pv);
    return demands_fit(&demands, node) == FIT_ALLOWED;
}

/* Judged by the model of the scheduler, which is tested against the real one. */
static bool shuts_out_no_node_that_can_use_the_disk(Arena *arena, const Scene *scene,
                                                    const Plan *plan) {
    if (!scene->input.nodes || plan->outcome == OUTCOME_HELD || scene->pv.held)
        return true;
    bool asked = plan_wants_answer(&scene->pv, NULL, false) && scene->answer.status == PVL_OK;
    for (size_t i = 0; i < scene->nodes.count; i++) {
        const Node *node = &scene->nodes.items[i];
        bool can_use = !asked || i < scene->input.attached.count ||
                       strings_contain(scene->answer.zones, node_zone(node, NULL));
        if (can_use && fits(arena, scene->pv.object, node) && !fits(arena, plan->object, node) &&
            scene->policy.on_conflict != ON_CONFLICT_CORRECT)
            return false;
    }
    return true;
}

static bool survives_the_original_manifest(Arena *arena, const Scene *scene, const Plan *plan) {
    Pv stored = pv_read(arena, plan->object);
    if (scene->input.stored || scene->policy.on_conflict == ON_CONFLICT_CORRECT)
        return true;
    Pv updated = pv_read(arena, plan_update(arena, &stored, &scene->pv, false));
    return value_equal(updated.affinity, stored.affinity) && (updated.held || !stored.held);
}

static bool needs_no_more_than_the_controller_keeps(Arena *arena, const Scene *scene,
                                                    const Plan *plan) {
    if (!scene->input.stored)
        return true;
    AUTO(free) char *packed = pv_record_pack(arena, scene->pv.object);
    const Value *record = pv_record_read(&(PvRecord){packed, .version = 1}, arena, "(unnamed)");
    Plan from_record = plan_scene(arena, scene, record);
    return value_equal(patch_for_update(arena, record, from_record.object),
                       patch_for_update(arena, scene->pv.object, plan->object)) &&
           pv_record_digest(arena, from_record.object) == pv_record_digest(arena, plan->object);
}

#define PROPERTY(name)                                                                             \
    static void name##_always(void) {                                                              \
        check(name);                                                                               \
    }
PROPERTY(is_idempotent)
PROPERTY(writes_only_legal_values)
PROPERTY(keeps_a_stored_affinity_and_all_else)
PROPERTY(shuts_out_no_node_that_can_use_the_disk)
PROPERTY(survives_the_original_manifest)
PROPERTY(needs_no_more_than_the_controller_keeps)

UNIT_MAIN(TEST(is_idempotent_always), TEST(writes_only_legal_values_always),
          TEST(keeps_a_stored_affinity_and_all_else_always),
          TEST(shuts_out_no_node_that_can_use_the_disk_always),
          TEST(survives_the_original_manifest_always),
          TEST(needs_no_more_than_the_controller_keeps_always))
