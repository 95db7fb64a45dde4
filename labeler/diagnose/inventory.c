#include "diagnose/inventory.h"

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/recipe.h"
#include "model/quantity.h"
#include "repair/swap_marks.h"

enum { MOST_NAMED_RIVALS = 10 };
#define CLUSTER_TAG_PREFIX "kubernetes.io/cluster/" /* the name is in the key */
/* Clouds round a size up to whole GiB. */
#define ROUNDING_BYTES (1024.0 * 1024 * 1024)

DiskUse inventory_use_of(const Pv *pv, const Answer *answer, size_t user) {
    bool is_idle = pv_role(pv) == ROLE_SCRATCH && pv_is_released(pv) && !pv_deletes_its_disk(pv);
    return is_idle ? (DiskUse){0} : disk_use_of(pv, answer, user);
}

DiskUses inventory_uses(Volumes volumes) {
    DiskUses uses = {0};
    for (size_t i = 0; i < volumes.count; i++)
        disk_uses_add(&uses, inventory_use_of(&volumes.items[i].pv, volumes.items[i].answer, i));
    disk_uses_sort(&uses);
    return uses;
}

Severity inventory_duplicate_severity(DiskUse use, DiskUse first_rival) {
    return use.kind == USE_DELETES || first_rival.kind == USE_DELETES ? SEVERITY_ERROR
                                                                      : SEVERITY_WARNING;
}

static Pv pv_of_use(Arena *arena, VolumeSource volumes, DiskUse use) {
    return volumes.at(volumes.context, arena, use.user).pv;
}

/* For each that deletes the disk, since any may be the spare one. NULL unless all have a uid. */
static const char *retain_all(Arena *arena, const Site *site, VolumeSource volumes, DiskUse use,
                              const DiskUse *rivals, size_t count) {
    Strings commands = {0};
    for (size_t i = 0; i <= count; i++) {
        DiskUse each = i == 0 ? use : rivals[i - 1];
        if (each.kind != USE_DELETES)
            continue;
        Pv pv = pv_of_use(arena, volumes, each);
        const char *command = recipe_retain(arena, site->cluster_flags, &pv);
        if (!command)
            return NULL;
        strings_insert(&commands, arena, command);
    }
    return strings_join(arena, commands, " &&\n");
}

bool inventory_check_duplicate(Arena *arena, const Site *site, VolumeSource volumes,
                               const DiskUses *uses, const Volume *volume, size_t place,
                               Findings *findings) {
    const Pv *pv = &volume->pv;
    DiskUse use = inventory_use_of(pv, volume->answer, place), rivals[MOST_NAMED_RIVALS];
    size_t count = disk_uses_rivals(uses, use, rivals, MOST_NAMED_RIVALS);
    if (count == 0)
        return false;
    Finding finding = {.cause = CAUSE_DUPLICATE_DISK,
                       .severity = inventory_duplicate_severity(use, rivals[0]),
                       .pv = pv->name};
    const char *swapping = NULL;
    for (size_t i = 0; i < count; i++) {
        Pv rival = pv_of_use(arena, volumes, rivals[i]);
        strings_append(&finding.other_pvs, arena, rival.name);
        if (pv_role(&rival) == ROLE_FENCED || pv_role(&rival) == ROLE_SWAPPING)
            swapping = rival.name;
    }
    const char *danger = "two pods that write through them can corrupt it";
    finding.fix = "Keep each of them on Retain. Once no pod uses the spare PV, delete that PV and "
                  "its claim, and keep the disk.";
    if (finding.severity == SEVERITY_ERROR) {
        Pv rival = pv_of_use(arena, volumes, rivals[0]);
        const Pv *deleter = use.kind == USE_DELETES ? pv : &rival;
        danger =
            pv_is_released(deleter)
                ? arena_printf(arena,
                               "it may be deleted at any moment, since the claim of %s has gone",
                               deleter->name)
                : arena_printf(arena, "it is deleted when the claim of %s goes", deleter->name);
        finding.fix = "First set each of these PVs to Retain. Only then, and once no pod uses the "
                      "spare PV, delete that PV and its claim, and keep the disk.";
        finding.commands = retain_all(arena, site, volumes, use, rivals, count);
    }
    /* No pod uses a fenced PV, so it would pass for the spare one. */
    if (swapping)
        finding.fix = arena_printf(
            arena,
            "Keep each of them on Retain, and delete no PV and no claim: PV %s is in a pv-labeler "
            "repair or move, which may give a disk two PVs for a while. Look again once that has "
            "ended.",
            swapping);
    finding.message = arena_printf(arena, "PV %s names the same disk as %s (%s), and %s", pv->name,
                                   list_in_words(arena, finding.other_pvs),
                                   text_shorten(arena, disk_id_text(pv), 200), danger);
    findings_append(findings, arena, finding);
    return true;
}

void inventory_check_size(Arena *arena, const Pv *pv, int64_t disk_bytes, Findings *findings) {
    const char *capacity = value_path_text(pv->object, "spec.capacity.storage");
    double promised = quantity_read(capacity), real = (double)disk_bytes;
    if (disk_bytes <= 0 || promised <= 0 || (real >= promised && real < promised + ROUNDING_BYTES))
        return;
    Finding finding = {
        .cause = CAUSE_SIZE_MISMATCH,
        .severity = real < promised ? SEVERITY_WARNING : SEVERITY_INFO,
        .pv = pv->name,
        .message = arena_printf(arena, "PV %s has a capacity of %s, but its disk has %s%s",
                                pv->name, capacity, real < promised ? "only " : "",
                                quantity_describe(arena, "storage", real)),
        .fix = real < promised
                   ? "Check that the PV names the right disk. If so, grow the disk and its file "
                     "system: it fills up sooner than its claim expects."
                   : "Check that the PV names the right disk. If so, expand its claim to the "
                     "disk's size, so that the file system uses what you pay for.",
    };
    findings_append(findings, arena, finding);
}

DiskOrigin inventory_origin(const DiskFacts *facts) {
    DiskOrigin origin = {0};
    for (size_t i = 0; i < facts->tags.count; i += 2) {
        const char *key = facts->tags.items[i], *value = facts->tags.items[i + 1];
        TagMeaning meaning = driver_tag_meaning(key);
        if (meaning == TAG_UNKNOWN)
            meaning = driver_own_tag_meaning(facts->driver, key, value);
        if (text_starts_with(key, CLUSTER_TAG_PREFIX) && text_equal(value, "owned")) {
            meaning = TAG_CLUSTER_OF_ANYTHING;
            value = key + strlen(CLUSTER_TAG_PREFIX);
        }
        bool of_machine = meaning == TAG_MACHINE || meaning == TAG_CLUSTER_OF_ANYTHING;
        origin.of_machine |= of_machine;
        origin.made_by_driver |= meaning != TAG_UNKNOWN && !of_machine;
        if (meaning == TAG_PV)
            origin.pv = value;
        else if (meaning == TAG_CLAIM)
            origin.claim = value;
        else if (meaning == TAG_NAMESPACE)
            origin.name_space = value;
        else if (meaning == TAG_CLUSTER || meaning == TAG_CLUSTER_OF_ANYTHING)
            origin.cluster = value;
    }
    return origin;
}

static const char *age_in_words(Arena *arena, int64_t created_unix_ms, int64_t now_unix_ms) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"day", 24 * HOUR_MS}, {"hour", HOUR_MS}, {"minute", MINUTE_MS}};
    if (created_unix_ms == 0)
        return "age unknown";
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        long long count = (now_unix_ms - created_unix_ms) / units[i].ms;
        if (count > 0)
            return arena_printf(arena, "%lld %s%s old", count, units[i].name, count > 1 ? "s" : "");
    }
    return "so new that its PV may be yet to come";
}

static const char *orphan_fix(Arena *arena, bool in_use, OrphanDoubts doubts) {
    if (doubts.claim)
        return arena_printf(arena,
                            "Do not delete it: claim %s still asks for the PV that it was made "
                            "for, so it may hold that claim's data.",
                            doubts.claim);
    if (in_use)
        return "Do not delete it: it is attached, so another cluster or a machine most likely "
               "uses it.";
    return arena_printf(arena,
                        "Another cluster in this account may own it, even while it is detached%s. "
                        "Only once you know that none does: take a snapshot, then delete the disk "
                        "in the cloud.",
                        doubts.from_dump ? ", and so may a PV that the dump lacks" : "");
}

Finding inventory_orphan(Arena *arena, const Answer *disk, OrphanDoubts doubts,
                         int64_t now_unix_ms) {
    const DiskFacts *facts = disk->facts;
    DiskOrigin origin = inventory_origin(facts);
    Strings about = {0};
    strings_append(&about, arena,
                   facts->size_bytes
                       ? quantity_describe(arena, "storage", (double)facts->size_bytes)
                       : "size unknown");
    strings_append(&about, arena, age_in_words(arena, facts->created_unix_ms, now_unix_ms));
    if (disk->zones.count > 0)
        strings_append(&about, arena,
                       arena_printf(arena, "in %s", list_in_words(arena, disk->zones)));
    else if (disk->region)
        strings_append(&about, arena, arena_printf(arena, "in region %s", disk->region));
    if (origin.pv)
        strings_append(&about, arena, arena_printf(arena, "made for PV %s", origin.pv));
    if (origin.cluster)
        strings_append(&about, arena, arena_printf(arena, "of cluster %s", origin.cluster));
    bool in_use = facts->attached_to.count > 0 || facts->state == PVL_DISK_ATTACHED;
    if (in_use)
        strings_append(&about, arena,
                       arena_printf(arena, "attached to %s",
                                    facts->attached_to.count
                                        ? list_in_words(arena, facts->attached_to)
                                        : "a machine"));
    return (Finding){
        .cause = CAUSE_ORPHAN_DISK,
        .severity = SEVERITY_INFO,
        .claim = origin.name_space && origin.claim
                     ? arena_printf(arena, "%s/%s", origin.name_space, origin.claim)
                     : NULL,
        .message = arena_printf(arena, "No PV here names the disk %s: %s", facts->handle,
                                strings_join(arena, about, ", ")),
        .fix = orphan_fix(arena, in_use, doubts),
    };
}
