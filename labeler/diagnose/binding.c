#include "diagnose/binding.h"

#include "base/text.h"
#include "diagnose/binding_lifetime.h"
#include "diagnose/binding_match.h"
#include "diagnose/binding_provision.h"
#include "model/bind.h"

/* Until then, a PV may be missing from the unbound ones because the claim has just got it. */
static bool search_has_failed(const ClaimCase *claim_case, const Value *class) {
    const Case *subject = claim_case->subject;
    const Value *claim = claim_case->claim->object;
    if (class_binds_late(class))
        return subject->pod &&
               (pod_was_refused(subject->pod) || !is_brand_new(subject, subject->pod));
    return !is_brand_new(subject, claim) ||
           objects_latest_notice(subject->objects, claim, "FailedBinding") ||
           objects_latest_warning(subject->objects, claim, "ProvisioningFailed");
}

/* For a claim that names no PV. */
static bool diagnose_search(const ClaimCase *claim_case) {
    const Case *subject = claim_case->subject;
    const Value *claim = claim_case->claim->object, *pv = claim_case->claim->pv;
    bool has_match = pv && !object_is_terminating(pv);
    if (has_match && claim_is_named_by(claim, pv))
        return false;
    if (diagnose_selected_node(claim_case))
        return true;
    Lookup class = claim_class(claim_case);
    bool needs_node =
        class_binds_late(class.object) && !object_annotation(claim, SELECTED_NODE_ANNOTATION);
    if (needs_node && !text_empty(value_path_text(subject->pod, "spec.nodeName")))
        return diagnose_bypassed_scheduler(claim_case, class.object);
    /* Once a node is selected, the claim no longer takes a PV that happens to be free. */
    if ((has_match && (needs_node || !class_binds_late(class.object))) ||
        (needs_node && !subject->pod))
        return false;
    if (!class.known)
        return diagnose_provisioner(claim_case, NULL);

    bool searched = search_has_failed(claim_case, class.object);
    if (!class_provisions(class.object))
        return searched && diagnose_static_claim(claim_case, class.object);
    if (needs_node && searched && diagnose_no_place(claim_case, class.object))
        return true;
    /* Provisioners refuse a selector, but only the one at hand can say so. */
    if (value_path(claim, "spec.selector") &&
        objects_latest_warning(subject->objects, claim, "ProvisioningFailed") &&
        diagnose_static_claim(claim_case, class.object))
        return true;
    return diagnose_provisioner(claim_case, class.object);
}

static bool diagnose_claim(const ClaimCase *claim_case) {
    const Claim *claim = claim_case->claim;
    if (!claim->object)
        return diagnose_missing_claim(claim_case);
    const Value *pod = claim_case->subject->pod;
    if (claim_ephemeral_volume(claim_case) && diagnose_foreign_claim(claim_case))
        return true;
    if (object_is_terminating(claim->object)) {
        /* An earlier pod's ephemeral claim makes way by itself. */
        bool makes_way =
            claim_ephemeral_volume(claim_case) && is_brand_new(claim_case->subject, pod);
        return !makes_way && diagnose_terminating_claim(claim_case);
    }
    if (text_equal(value_path_text(claim->object, "status.phase"), "Lost"))
        return diagnose_lost_claim(claim_case);
    if (claim->bound)
        return diagnose_terminating_pv(claim_case);
    if (!text_empty(value_path_text(claim->object, "spec.volumeName")))
        return diagnose_named_pv(claim_case);
    return diagnose_search(claim_case);
}

static bool is_repeat(const PodVolumes *volumes, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (text_equal(volumes->claims[i].name, volumes->claims[index].name))
            return true;
    return false;
}

void diagnose_binding(const Case *subject, Findings *findings) {
    for (size_t i = 0; i < subject->volumes.count; i++) {
        const Claim *claim = &subject->volumes.claims[i];
        const char *title = claim_title(subject, claim);
        if (!is_repeat(&subject->volumes, i))
            diagnose_claim(&(ClaimCase){subject, claim, title, findings});
    }
}
