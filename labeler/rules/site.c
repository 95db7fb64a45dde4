#include "rules/site.h"

#include "model/migration.h"

Site site_of(Arena *arena, const Policy *policy, Nodes nodes) {
    Nodes distinct = nodes_distinct(arena, nodes, policy->vocabulary);
    return (Site){
        .arena = arena,
        .policy = policy,
        .nodes = nodes,
        .index = node_index_new(arena, nodes, policy->vocabulary),
        .distinct = distinct,
        .candidates = nodes,
        .zones = nodes_zones(arena, distinct, policy->vocabulary),
        .cluster_flags = "",
        .cloud_flags = "",
    };
}

void site_done(Site *site) {
    map_done(&site->nearest, NULL);
}

const Node *site_node(const Site *site, const char *name) {
    return node_index_named(site->index, name);
}

static Volume volume_at(const void *volumes, Arena *arena, size_t place) {
    (void)arena;
    return ((const Volumes *)volumes)->items[place];
}

VolumeSource volumes_source(const Volumes *volumes) {
    return (VolumeSource){volume_at, volumes, volumes->count};
}

void volumes_append(Volumes *volumes, Arena *arena, const Value *pv_object) {
    volumes->items = arena_grow(arena, volumes->items, volumes->count, sizeof *volumes->items);
    volumes->items[volumes->count++] = (Volume){.pv = pv_read(arena, pv_object)};
}

Strings volume_disk_zones(Arena *arena, const Site *site, const Volume *volume) {
    if (!volume->answer || volume->answer->status != PVL_OK)
        return (Strings){0};
    return policy_map_zones(arena, site->policy, volume->answer->zones);
}

const char *volume_disk_region(Arena *arena, const Site *site, const Volume *volume,
                               const char **ret_key) {
    const Answer *answer = volume->answer;
    *ret_key = NULL;
    if (!answer || answer->status != PVL_OK || answer->zones.count > 0)
        return NULL;
    Placement placement = placement_of_answer(arena, site->policy->vocabulary, &volume->pv, answer,
                                              (Strings){0}, &site->distinct);
    *ret_key = placement.region_key;
    return placement.driver_region;
}

PlanInput site_plan_input(const Site *site, const Volume *volume) {
    return (PlanInput){.pv = &volume->pv,
                       .stored = true,
                       .answer = volume->answer,
                       .nodes = site->nodes.count ? &site->distinct : NULL,
                       .every_node = nodes_source(&site->nodes),
                       .attached = volume->attached,
                       .distrust = true};
}

const Value *site_labels_for(Arena *arena, const Site *site, Volume volume, bool idle) {
    Policy policy = *site->policy;
    policy.pin = PIN_NONE;
    if (idle && migration_address(&volume.pv)) {
        volume.pv.phase = "Available";
        volume.attached = (Nodes){0};
    }
    PlanInput input = site_plan_input(site, &volume);
    input.distrust = false;
    return value_path(plan_pv(arena, &input, &policy).object, "metadata.labels");
}

Plan plan_afresh(Arena *arena, const Site *site, const Volume *volume) {
    Policy policy = *site->policy;
    policy.on_conflict = ON_CONFLICT_CORRECT;
    policy.on_failure = ON_FAILURE_ALLOW;
    PlanInput input = site_plan_input(site, volume);
    input.stored = false;
    return plan_pv(arena, &input, &policy);
}

Gate site_gate(Arena *arena, const Site *site, const Volume *volume) {
    PlanInput input = site_plan_input(site, volume);
    Gate gate = plan_gate(arena, &input, site->policy);
    gate.in_use = volume->attached.count > 0;
    return gate;
}
