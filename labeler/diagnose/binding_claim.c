#include "diagnose/binding_claim.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/bind.h"
#include "model/fit.h"
#include "model/workload.h"

#define TWO_BINDER_ROUNDS_MS (30 * SECOND_MS)

bool claim_report(const ClaimCase *claim_case, Finding finding) {
    finding.severity = SEVERITY_ERROR;
    finding.claim = claim_case->title;
    findings_append(claim_case->findings, claim_case->subject->arena, finding);
    return true;
}

const Value *claim_ephemeral_volume(const ClaimCase *claim_case) {
    const Value *volumes = value_path(claim_case->subject->pod, "spec.volumes");
    for (size_t i = 0; i < value_count(volumes); i++) {
        const Value *volume = value_at(volumes, i);
        if (value_get(volume, "ephemeral") &&
            text_equal(value_get_text(volume, "name"), claim_case->claim->volume_name))
            return volume;
    }
    return NULL;
}

const char *claim_stateful_set(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    const Value *owner = controller_reference(subject->pod);
    const char *templated =
        arena_printf(subject->arena, "%s-%s", text_or(claim_case->claim->volume_name, ""),
                     object_name(subject->pod));
    return text_equal(value_get_text(owner, "kind"), "StatefulSet") &&
                   text_equal(claim_case->claim->name, templated)
               ? value_get_text(owner, "name")
               : NULL;
}

const char *claim_recreation_advice(const ClaimCase *claim_case, const char *settings) {
    Arena *arena = claim_case->subject->arena;
    const char *set = claim_stateful_set(claim_case);
    if (claim_ephemeral_volume(claim_case))
        return arena_printf(arena,
                            "create the pod again with %s in the volumeClaimTemplate of its volume "
                            "%s. The claim goes with the pod; it is unbound and holds no data.",
                            settings, claim_case->claim->volume_name);
    const char *advice = arena_printf(arena,
                                      "create the claim again with %s, as it cannot be edited. "
                                      "Deleting it is safe while it is unbound: it holds no data.",
                                      settings);
    return set ? arena_printf(arena,
                              "%s StatefulSet %s brings it back as it was, so correct its "
                              "volumeClaimTemplates first. That means creating it again: delete it "
                              "only " ORPHANING ".",
                              advice, set)
               : advice;
}

Lookup claim_class(const ClaimCase *claim_case) {
    return objects_get(claim_case->subject->objects, KIND_CLASS, NULL,
                       storage_class_of(claim_case->claim->object));
}

Nodes claim_candidate_nodes(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    Arena *arena = subject->arena;
    Demands *bound = arena_array(arena, subject->volumes.count, sizeof *bound);
    size_t bound_count = 0;
    for (size_t i = 0; i < subject->volumes.count; i++) {
        const Claim *claim = &subject->volumes.claims[i];
        if (claim->bound && claim->pv) {
            Pv pv = pv_read(arena, claim->pv);
            bound[bound_count++] = demands_of(arena, &pv);
        }
    }
    Nodes candidates = {0};
    for (size_t i = 0; i < subject->site->nodes.count; i++) {
        const Node *node = &subject->site->nodes.items[i];
        bool usable = node->schedulable && pod_selects_node(subject->pod, node);
        for (size_t j = 0; usable && j < bound_count; j++)
            usable = demands_fit(&bound[j], node) == FIT_ALLOWED;
        if (usable)
            nodes_append(&candidates, arena, *node);
    }
    return candidates;
}

bool is_brand_new(const Case *subject, const Value *object) {
    return happened_within(subject, value_path_text(object, "metadata.creationTimestamp"),
                           TWO_BINDER_ROUNDS_MS);
}
