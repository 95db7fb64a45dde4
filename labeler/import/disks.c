#include "import/disks.h"

#include "base/text.h"
#include "diagnose/inventory.h"

const Driver *driver_of_disk(Arena *arena, const DiskFacts *facts) {
    return driver_of(arena_printf(arena, "csi:%s", facts->driver));
}

const char *claim_name_text(Arena *arena, ClaimName claim) {
    return arena_printf(arena, "%s/%s", claim.name_space, claim.name);
}

bool claim_name_is_valid(ClaimName claim) {
    return is_namespace_name(claim.name_space) && is_object_name(claim.name);
}

const char *import_identity(Arena *arena, const DiskFacts *facts) {
    const char *identity = arena_printf(arena, "%s\n%s", facts->driver, facts->handle);
    bool folds = driver_of_disk(arena, facts)->id_form == ID_ANY_CASE;
    return folds ? text_lower(arena, identity) : identity;
}

ClaimName import_tagged_claim(const DiskFacts *facts) {
    DiskOrigin origin = inventory_origin(facts);
    if (text_empty(origin.name_space) || text_empty(origin.claim))
        return (ClaimName){0};
    return (ClaimName){origin.name_space, origin.claim};
}
