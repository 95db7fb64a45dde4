#include "rules/hold.h"

#include "base/text.h"
#include "model/affinity.h"
#include "model/answer.h"
#include "model/bind.h"

bool hold_hides(const Pv *pv) {
    return text_equal(value_get_text(pv->annotations, BETA_CLASS_ANNOTATION), HIDDEN_CLASS);
}

bool hold_has_marks(const Pv *pv) {
    return pv->held || text_equal(pv_label(pv, REGION_KEY), HELD_REGION) || hold_hides(pv) ||
           value_get(pv->annotations, HELD_REGION_ANNOTATION) ||
           value_get(pv->annotations, HELD_REASON_ANNOTATION) ||
           value_get(pv->annotations, BINDABLE_ANNOTATION);
}

/* A class annotation of the PV's own is never replaced, so no way out of a hold can lose it. */
static void set_hidden(Draft *draft, bool hidden) {
    const char *present = value_get_text(draft->annotations, BETA_CLASS_ANNOTATION);
    if (!present || text_equal(present, HIDDEN_CLASS))
        draft_annotate(draft, BETA_CLASS_ANNOTATION, hidden ? HIDDEN_CLASS : NULL);
}

static void keep_binding_marks(Draft *draft, const Pv *from) {
    draft_annotate(draft, BINDABLE_ANNOTATION,
                   value_get_text(from->annotations, BINDABLE_ANNOTATION));
    set_hidden(draft, hold_hides(from));
}

void hold_apply(Draft *draft, const char *reason) {
    const char *region = value_get_text(draft->labels, REGION_KEY);
    if (!text_empty(region) && !text_equal(region, HELD_REGION))
        draft_annotate(draft, HELD_REGION_ANNOTATION, region);
    draft_annotate(draft, HELD_REASON_ANNOTATION, reason);
    draft_label(draft, HELD_LABEL, "true");
    draft_label(draft, REGION_KEY, HELD_REGION);
    keep_binding_marks(draft, draft->pv);
}

void hold_remove(Draft *draft) {
    const char *region = value_get_text(draft->labels, REGION_KEY);
    const char *replaced = value_get_text(draft->annotations, HELD_REGION_ANNOTATION);
    bool restorable = is_label_value(replaced) && !text_equal(replaced, HELD_REGION);
    if (!region || text_equal(region, HELD_REGION))
        draft_label(draft, REGION_KEY, restorable ? replaced : NULL);
    draft_label(draft, HELD_LABEL, NULL);
    draft_annotate(draft, HELD_REGION_ANNOTATION, NULL);
    draft_annotate(draft, HELD_REASON_ANNOTATION, NULL);
    draft_annotate(draft, BINDABLE_ANNOTATION, NULL);
    set_hidden(draft, false);
}

void hold_restore(Draft *draft, const Pv *stored) {
    hold_apply(draft, value_get_text(stored->annotations, HELD_REASON_ANNOTATION));
    keep_binding_marks(draft, stored);
    /* The mark was given for the class that the PV had. */
    if (!text_equal(storage_class_of(draft->pv->object), storage_class_of(stored->object)))
        draft_annotate(draft, BINDABLE_ANNOTATION, NULL);
}

const Value *hold_unhide(Arena *arena, const Pv *pv) {
    if (!hold_hides(pv))
        return pv->object;
    Draft draft = draft_of(arena, pv);
    set_hidden(&draft, false);
    draft_annotate(&draft, BINDABLE_ANNOTATION, NULL);
    return draft_finish(&draft);
}

bool hold_is_reserved(const Pv *pv) {
    return pv->claim_ref && text_empty(value_get_text(pv->claim_ref, "uid"));
}

static bool labels_repeat_affinity(Arena *arena, const Pv *pv) {
    Strings keys = terms_keys(arena, pv->terms);
    for (size_t i = 0; i < keys.count; i++)
        if (!is_standard_key(keys.items[i]) || !pv_label(pv, keys.items[i]))
            return false;
    return true;
}

const Value *hold_pin_ahead(Arena *arena, const Pv *held, const Pv *released) {
    bool bound = held->claim_ref && !hold_is_reserved(held);
    if (!held->held || !bound || held->affinity || labels_repeat_affinity(arena, released))
        return NULL;
    Draft draft = draft_of(arena, held);
    draft.affinity = released->affinity;
    draft_annotate(&draft, ADDED_ANNOTATION,
                   value_get_text(released->annotations, ADDED_ANNOTATION));
    return draft_finish(&draft);
}

bool claim_is_with_provisioner(const Value *claim) {
    const Value *annotations = value_path(claim, "metadata.annotations");
    return value_get(annotations, SELECTED_NODE_ANNOTATION) ||
           value_get(annotations, PROVISIONER_ANNOTATION) ||
           value_get(annotations, BETA_PROVISIONER_ANNOTATION);
}

bool claim_is_selecting(const Value *claim) {
    return value_path(claim, "spec.selector") &&
           text_empty(value_path_text(claim, "spec.volumeName"));
}

static const Value *class_of(const HoldFacts *facts, const Value *object) {
    return value_get(facts->classes, text_or(storage_class_of(object), ""));
}

bool labels_hold_pods_back(const Nodes *nodes) {
    if (!nodes || nodes->count == 0)
        return false;
    for (size_t i = 0; i < nodes->count; i++)
        if (!node_has_standard_label(&nodes->items[i]))
            return false;
    return true;
}

/* A scheduler that has chosen a node for a provisioner starts the pod there as soon as the claim is
 * bound to anything. It does so whenever it misses the PV, as it does one of another class. */
static bool is_safe_to_bind(const Pv *pv, const HoldFacts *facts) {
    const Value *claim = facts->claim;
    const char *wanted = value_path_text(claim, "spec.volumeName");
    if (!claim || claim_is_with_provisioner(claim))
        return false;
    if (!text_empty(wanted))
        return text_equal(wanted, pv->name);
    return !class_binds_late(class_of(facts, claim)) ||
           text_equal(storage_class_of(claim), storage_class_of(pv->object));
}

/* Only in such a class can a scheduler be waiting to start a pod once some claim is bound, and any
 * claim may name the PV. Kubernetes takes a class that does not exist to bind at once. */
static bool may_wait_for_pod(const Pv *pv, const HoldFacts *facts) {
    return facts->classes ? class_binds_late(class_of(facts, pv->object))
                          : !text_empty(storage_class_of(pv->object));
}

static const char *bindable_mark(const Pv *pv, const HoldFacts *facts) {
    if (pv->claim_ref && !hold_is_reserved(pv))
        return value_get_text(pv->annotations, BINDABLE_ANNOTATION); /* too late to matter */
    /* A zone label that is part of the disk's address is not written while the PV is Bound. */
    if (!labels_hold_pods_back(facts->nodes) || (pv->driver->label_is_address && !pv_is_csi(pv)))
        return NULL;
    if (!pv->claim_ref)
        return may_wait_for_pod(pv, facts) ? NULL : "true";
    return is_safe_to_bind(pv, facts) ? value_path_text(facts->claim, "metadata.resourceVersion")
                                      : NULL;
}

static bool is_held_for(const Pv *pv, pvl_status status) {
    return text_starts_with(value_get_text(pv->annotations, HELD_REASON_ANNOTATION),
                            status_name(status));
}

/* Hiding sends the PV's claim elsewhere. A provisioner would give it an empty disk, or none at all
 * if it has a selector, so that is risked only for a PV that seems to be mistaken. */
static bool is_safe_to_hide(const Pv *pv, const HoldFacts *facts) {
    const Value *class = class_of(facts, pv->object);
    bool mistaken = is_held_for(pv, PVL_NOT_FOUND) || is_held_for(pv, PVL_AMBIGUOUS);
    if (class_provisions(class) && !(mistaken && class_binds_late(class)))
        return false;
    for (size_t i = 0; i < value_count(facts->selecting_claims); i++)
        if (claim_match(value_at(facts->selecting_claims, i), pv->object) != MATCH_NONE)
            return false;
    return true;
}

const Value *hold_spare_bystanders(Arena *arena, const Pv *pv, const HoldFacts *facts) {
    if (!pv->held)
        return pv->object;
    Draft draft = draft_of(arena, pv);
    const char *bindable = bindable_mark(pv, facts);
    draft_annotate(&draft, BINDABLE_ANNOTATION, bindable);
    set_hidden(&draft,
               facts->may_hide && !pv->claim_ref && !bindable && is_safe_to_hide(pv, facts));
    return draft_finish(&draft);
}
