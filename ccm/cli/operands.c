#include "cli/operands.h"

#include <strings.h>

static const struct {
    Kind kind;
    const char *spellings;
} kinds[] = {
    {KIND_POD, "po pod pods"},
    {KIND_CLAIM, "pvc pvcs persistentvolumeclaim persistentvolumeclaims"},
    {KIND_PV, "pv pvs persistentvolume persistentvolumes"},
    {KIND_STATEFUL_SET, "sts statefulset statefulsets statefulset.apps"},
    {KIND_DEPLOYMENT, "deploy deployment deployments deployment.apps"},
};

bool operand_parse(Arena *arena, const char *text, Operand *ret_operand) {
    Strings parts = strings_split(arena, text, "/");
    for (size_t i = 0; parts.count == 2 && *parts.items[1] && i < COUNT_OF(kinds); i++) {
        Strings spellings = strings_split(arena, kinds[i].spellings, " ");
        for (size_t j = 0; j < spellings.count; j++) {
            if (strcasecmp(spellings.items[j], parts.items[0]) != 0)
                continue;
            *ret_operand = (Operand){kinds[i].kind, parts.items[1]};
            return true;
        }
    }
    return false;
}
