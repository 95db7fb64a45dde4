#include "diagnose/binding_pv.h"

#include "base/text.h"
#include "repair/swap_marks.h"

const Value *unbound_pvs(const Case *subject) {
    const Value *all =
        objects_find(subject->objects, (Query){KIND_PV, .path = PATH_UNBOUND, .text = "true"});
    Value *others = all ? value_new(subject->arena, VALUE_ARRAY) : NULL;
    /* What a move has left is for no claim: it may name a disk that is in use. */
    for (size_t i = 0; i < value_count(all); i++)
        if (!value_get(value_path(value_at(all, i), "metadata.labels"), ROLE_LABEL))
            value_append(subject->arena, others, value_at(all, i));
    return others;
}

bool pv_names_claim(const Pv *pv, const ClaimCase *claim_case) {
    return text_equal(value_get_text(pv->claim_ref, "name"), claim_case->claim->name) &&
           text_equal(value_get_text(pv->claim_ref, "namespace"), claim_case->subject->name_space);
}

bool pv_has_stale_ref(const Pv *pv, const ClaimCase *claim_case) {
    const char *uid = value_get_text(pv->claim_ref, "uid");
    if (text_empty(uid))
        return false;
    if (pv_names_claim(pv, claim_case))
        return !text_equal(uid, value_path_text(claim_case->claim->object, "metadata.uid"));
    return pv_is_released(pv);
}

bool pv_names_other_namespace(const Pv *pv, const ClaimCase *claim_case) {
    return !text_equal(value_get_text(pv->claim_ref, "namespace"), claim_case->subject->name_space);
}

const Value *earlier_pvs(const ClaimCase *claim_case) {
    Arena *arena = claim_case->subject->arena;
    const Value *pvs = unbound_pvs(claim_case->subject);
    Value *earlier = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(pvs); i++) {
        const Value *object = value_at(pvs, i);
        if (!text_equal(value_path_text(object, "spec.claimRef.name"), claim_case->claim->name))
            continue;
        Pv pv = pv_read(arena, object);
        if (pv_names_claim(&pv, claim_case) && pv_has_stale_ref(&pv, claim_case))
            value_append(arena, earlier, object);
    }
    return earlier;
}

void leave_choice_of_pv(const ClaimCase *claim_case, const Value *earlier, Finding *finding) {
    Arena *arena = claim_case->subject->arena;
    if (value_count(earlier) < 2)
        return;
    Strings names = {0};
    for (size_t i = 0; i < value_count(earlier); i++)
        strings_append(&names, arena, object_name(value_at(earlier, i)));
    finding->fix = arena_printf(
        arena, "PVs %s each had a claim of that name: find out which has the right data. %s",
        list_in_words(arena, names), finding->fix);
    finding->commands = NULL;
}
