#include "diagnose/scheduling_claims.h"

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/advice.h"
#include "model/room.h"
#include "model/workload.h"

static const Value *find_holder(const Case *subject, const Claim *claim) {
    Strings modes = value_strings(subject->arena, value_path(claim->object, "spec.accessModes"));
    if (!strings_contain(modes, "ReadWriteOncePod"))
        return NULL;
    const Value *pods = objects_pods_of_claim(subject->objects, subject->name_space, claim->name);
    for (size_t i = 0; i < value_count(pods); i++)
        if (pod_takes_room(value_at(pods, i)) &&
            !text_equal(object_name(value_at(pods, i)), object_name(subject->pod)))
            return value_at(pods, i);
    return NULL;
}

/* A pod's deletionTimestamp is the end of its grace period. */
static bool is_leaving_in_time(const Case *subject, const Value *pod) {
    return happened_within(subject, value_path_text(pod, "metadata.deletionTimestamp"), MINUTE_MS);
}

static const char *replica_set_of(const Value *pod) {
    const Value *owner = value_at(value_path(pod, "metadata.ownerReferences"), 0);
    return text_equal(value_get_text(owner, "kind"), "ReplicaSet") ? value_get_text(owner, "name")
                                                                   : NULL;
}

/* A Deployment names its ReplicaSets after itself, a dash and a hash. */
static bool of_one_deployment(const char *a, const char *b) {
    const char *dash = strrchr(a, '-');
    size_t length = dash ? (size_t)(dash - a) + 1 : 0;
    return dash && strncmp(a, b, length) == 0 && !strchr(b + length, '-');
}

static const char *way_out(const Case *subject, const Claim *claim, const Value *holder) {
    const char *own = replica_set_of(subject->pod), *theirs = replica_set_of(holder);
    const Value *owner = controller_reference(claim->object);
    if (text_equal(value_get_text(owner, "kind"), "Pod") &&
        text_equal(value_get_text(owner, "name"), object_name(holder)))
        return arena_printf(subject->arena,
                            "Give this pod a claim of its own. It cannot take over: the claim is "
                            "deleted with pod %s, which owns it.",
                            object_name(holder));
    if (object_is_terminating(holder))
        return arena_printf(subject->arena,
                            "See what keeps pod %s from going: its node, or a finalizer. Delete it "
                            "by force only once its containers have stopped or node %s is powered "
                            "off, as two writers can corrupt the volume.",
                            object_name(holder), value_path_text(holder, "spec.nodeName"));
    if (own && text_equal(own, theirs))
        return "Replicas cannot share this claim: give each its own, as a StatefulSet's "
               "volumeClaimTemplates do.";
    if (own && theirs && of_one_deployment(own, theirs))
        return "A rolling update waits for the new pod, which waits for the old one: set the "
               "Deployment's strategy to Recreate.";
    const char *fix =
        arena_printf(subject->arena,
                     "Give this pod a claim of its own or, if it is to take over, delete pod %s.",
                     object_name(holder));
    return with_cost_of_deletion(subject->arena, fix, holder);
}

bool diagnose_single_pod_claims(const Case *subject, Findings *findings) {
    bool held = false;
    for (size_t i = 0; i < subject->volumes.count; i++) {
        const Claim *claim = &subject->volumes.claims[i];
        const Value *holder = find_holder(subject, claim);
        held |= holder != NULL;
        if (!holder || is_leaving_in_time(subject, holder))
            continue;
        Finding finding = {
            .cause = CAUSE_SINGLE_POD,
            .pv = value_path_text(claim->pv, "metadata.name"),
            .claim = claim_title(subject, claim),
            .fix = way_out(subject, claim, holder),
        };
        finding.message = arena_printf(
            subject->arena, "Claim %s is ReadWriteOncePod, and pod %s on node %s uses it%s",
            finding.claim, object_name(holder), value_path_text(holder, "spec.nodeName"),
            object_is_terminating(holder) ? ", though it should have terminated" : "");
        findings_append(findings, subject->arena, finding);
    }
    return held;
}
