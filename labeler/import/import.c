#include "import/import.h"

#include <ctype.h>
#include <openssl/sha.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/inventory.h"
#include "diagnose/unfinished.h"
#include "import/manifests.h"
#include "model/quantity.h"

enum { LONGEST_NAME_STEM = 40, LONGEST_QUOTE = 100 };

/* Each is keyed by a name, or by "namespace/name". */
typedef struct Indexes {
    Map pvs;          /* of Pv: those in the cluster */
    Map reservations; /* of Pv: those that wait for a claim of that name */
    Map claimants;    /* of Claimants */
    Map pv_names;     /* of ImportDisk: the names that are given out */
    Map copies;       /* of ImportDisk, by namespace: the largest of a move's, of unknown claim */
} Indexes;

/* The disks that are meant for one claim. */
typedef struct Claimants {
    Strings all; /* in words */
    size_t named;
    const ImportDisk *favourite; /* one that was named */
} Claimants;

static void indexes_done_at_exit(Indexes *indexes) {
    map_done(&indexes->pvs, NULL);
    map_done(&indexes->reservations, NULL);
    map_done(&indexes->claimants, NULL);
    map_done(&indexes->pv_names, NULL);
    map_done(&indexes->copies, NULL);
}

static bool is_open(const ImportDisk *disk) {
    return !disk->skipped && !disk->refusal;
}

/* A tag that many clusters' disks carry must not hand them all to this one. */
static bool check_one_cluster(const Import *import, Error *error) {
    Strings clusters = {0};
    for (const ImportDisk *disk = import->disks; disk < import->disks + import->count; disk++) {
        DiskOrigin origin = inventory_origin(disk->answer->facts);
        if (!disk->named && !disk->skipped && origin.cluster)
            strings_insert(&clusters, import->arena, origin.cluster);
    }
    return clusters.count <= 1 ||
           FAIL(error,
                "these disks belong to %zu clusters (%s); add a --tag that only one cluster's "
                "have, or name them by id. To see their tags: pv-labeler providers disks -o json",
                clusters.count, list_in_words(import->arena, clusters));
}

static const Pv *existing_pv(const Import *import, const Indexes *indexes, const DiskUses *uses,
                             const DiskFacts *facts) {
    const DiskUse *use = disk_uses_find(uses, disk_id_of_facts(facts));
    if (use)
        return &import->volumes.items[use->user].pv;
    const Pv *namesake = map_get(&indexes->pvs, text_or(inventory_origin(facts).pv, ""));
    return namesake && disk_id_is_opaque(namesake) ? namesake : NULL;
}

static const char *state_refusal(const Import *import, const DiskFacts *facts) {
    Arena *arena = import->arena;
    const Driver *driver = driver_of_disk(arena, facts);
    if (driver->share_prefix && text_starts_with(facts->handle, driver->share_prefix))
        return "it is a file share, not a disk";
    if (facts->state == PVL_DISK_BUSY || facts->state == PVL_DISK_FAILED)
        return arena_printf(arena, "its state is %s; run this again once it is available",
                            text_or(facts->state_name, disk_state_name(facts->state)));
    if (facts->size_bytes == 0)
        return "its provider does not know its size";
    bool attached = facts->state == PVL_DISK_ATTACHED || facts->attached_to.count > 0;
    if (attached && !import->options.allow_attached)
        return arena_printf(
            arena,
            "it is attached to %s, so another cluster or a machine may be writing to it; detach "
            "it, or pass --allow-attached and detach it before its pod starts",
            facts->attached_to.count ? list_in_words(arena, facts->attached_to) : "a machine");
    if (facts->state == PVL_DISK_UNKNOWN && !import->options.allow_attached)
        return "its provider cannot tell whether it is attached; if you know that no machine "
               "writes to it, pass --allow-attached";
    return NULL;
}

/* In the middle of a swap a disk may have no PV, and get one when the command is resumed. */
static const Journal *journal_of_disk(const Site *site, const DiskFacts *facts) {
    SCRATCH(arena);
    DiskId id = disk_id_of_facts(facts);
    for (const Journal *journal = site->journals; journal < site->journals + site->journal_count;
         journal++) {
        for (const Swap *swap = journal->swaps; swap < journal->swaps + journal->count; swap++) {
            const Value *pvs[] = {swap->before, swap->after, swap->donor};
            for (size_t i = 0; i < COUNT_OF(pvs); i++) {
                Pv pv = pv_read(arena, pvs[i]);
                if (disk_id_matches(disk_id_of(&pv, NULL), id))
                    return journal;
            }
        }
    }
    return NULL;
}

static const char *resume_first(const Import *import, const char *what, const Journal *journal) {
    return arena_printf(import->arena, "%s is in an unfinished %s; resume that: %s", what,
                        operation_name(journal->operation),
                        journal_command(import->arena, journal, import->site->cluster_flags));
}

static void skip_unwanted(Import *import, const Indexes *indexes) {
    AUTO(disk_uses_done) DiskUses uses = inventory_uses(import->volumes);
    for (ImportDisk *disk = import->disks; disk < import->disks + import->count; disk++) {
        const Pv *pv = existing_pv(import, indexes, &uses, disk->answer->facts);
        DiskOrigin origin = inventory_origin(disk->answer->facts);
        const Journal *journal = pv ? NULL : journal_of_disk(import->site, disk->answer->facts);
        if (pv)
            disk->skipped = arena_printf(import->arena, "it has the PV %s", pv->name);
        else if (journal)
            disk->refusal = resume_first(import, "it", journal);
        else if (!disk->named && origin.of_machine && !origin.made_by_driver)
            disk->skipped = "no CSI driver made it, and its tags are a node's, so it may be a boot "
                            "disk; to import it, name it by id";
    }
}

static bool may_be_cut_short(Arena *arena, const ImportDisk *disk) {
    size_t length = driver_of_disk(arena, disk->answer->facts)->cut_tag_length;
    return !disk->claim_given && length > 0 && strlen(disk->claim.name) >= length;
}

static void find_claim_name(Arena *arena, ImportDisk *disk) {
    disk->claim_given = disk->claim.name != NULL;
    if (!disk->claim_given)
        disk->claim = import_tagged_claim(disk->answer->facts);
    if (!disk->claim.name || (claim_name_is_valid(disk->claim) && !may_be_cut_short(arena, disk)))
        return;
    if (is_open(disk))
        disk->refusal =
            arena_printf(arena, "its tags name \"%s\", which %s; name one: ID=NAMESPACE/CLAIM",
                         text_shorten(arena, claim_name_text(arena, disk->claim), LONGEST_QUOTE),
                         claim_name_is_valid(disk->claim) ? "may be only the end of a claim's name"
                                                          : "cannot be a claim");
    disk->claim = (ClaimName){0};
}

/* A disk that is attached or has a PV counts too: it may well be the copy that is up to date. */
static void add_claimant(Arena *arena, Indexes *indexes, const ImportDisk *disk) {
    const char *key = claim_name_text(arena, disk->claim);
    Claimants *claimants = map_get(&indexes->claimants, key);
    if (!claimants)
        map_put(&indexes->claimants, key, claimants = arena_alloc(arena, sizeof *claimants));
    const DiskFacts *facts = disk->answer->facts;
    strings_append(&claimants->all, arena,
                   facts->created_unix_ms
                       ? arena_printf(arena, "%s made %s", facts->handle,
                                      timestamp_format(arena, facts->created_unix_ms, 0))
                       : facts->handle);
    claimants->named += disk->named;
    if (disk->named)
        claimants->favourite = disk;
}

/* The newest is not always the right one: a move may have been rolled back. */
static void settle_contest(Arena *arena, const Indexes *indexes, ImportDisk *disk) {
    const char *claim = claim_name_text(arena, disk->claim);
    const Claimants *claimants = map_get(&indexes->claimants, claim);
    if (claimants->all.count == 1 || (claimants->named == 1 && disk->named))
        return;
    if (claimants->named == 1)
        disk->skipped = arena_printf(arena, "%s was named for its claim %s",
                                     claimants->favourite->answer->facts->handle, claim);
    else
        disk->refusal = arena_printf(
            arena, "%zu disks are for the claim %s (%s); name only the right one by its id",
            claimants->all.count, claim, list_in_words(arena, claimants->all));
}

/* The tags of a disk that `move` made name its scratch claim, while those of the disk that it
 * replaced still name the real one. */
static void note_copy(Arena *arena, Indexes *indexes, ImportDisk *disk) {
    const ImportDisk *other = map_get(&indexes->copies, disk->claim.name_space);
    if (!other || other->answer->facts->size_bytes < disk->answer->facts->size_bytes)
        map_put(&indexes->copies, disk->claim.name_space, disk);
    disk->refusal = arena_printf(arena,
                                 "`pv-labeler move` made it, so its tags do not tell its claim; "
                                 "name that: ID=%s/CLAIM",
                                 disk->claim.name_space);
}

static void doubt_original(Arena *arena, const Indexes *indexes, ImportDisk *disk) {
    const ImportDisk *copy = map_get(&indexes->copies, disk->claim.name_space);
    if (copy && !disk->named && disk->answer->facts->size_bytes <= copy->answer->facts->size_bytes)
        disk->refusal = arena_printf(
            arena, "it may be the outdated disk that %s replaced; first name the claim of that one",
            copy->answer->facts->handle);
}

/* The same disk always gets the same name, so that applying twice makes no second PV. */
static const char *name_after_disk(Arena *arena, const DiskFacts *facts) {
    const char *slash = strrchr(facts->handle, '/'), *last = slash ? slash + 1 : facts->handle;
    char *stem = arena_copy(arena, last, MIN_OF(strlen(last), (size_t)LONGEST_NAME_STEM));
    for (char *at = stem; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '-';
    const char *identity = import_identity(arena, facts);
    unsigned char digest[SHA256_DIGEST_LENGTH] = {0};
    SHA256((const unsigned char *)identity, strlen(identity), digest);
    return arena_printf(arena, "disk-%s-%02x%02x%02x%02x", stem, digest[0], digest[1], digest[2],
                        digest[3]);
}

static bool is_free_name(const Indexes *indexes, const char *name) {
    return is_object_name(name) && !map_get(&indexes->pvs, name) &&
           !map_get(&indexes->pv_names, name);
}

/* The PV's old name is kept where it can be, since manifests in Git may refer to it. */
static void name_pv(Arena *arena, Indexes *indexes, ImportDisk *disk) {
    const char *asked_for = value_path_text(disk->stored_claim, "spec.volumeName");
    const char *tagged = inventory_origin(disk->answer->facts).pv;
    const char *name = !text_empty(asked_for) ? asked_for
                       : is_free_name(indexes, tagged)
                           ? tagged
                           : name_after_disk(arena, disk->answer->facts);
    if (!is_free_name(indexes, name)) {
        disk->refusal = arena_printf(arena, "another disk's PV has the name %s", name);
        return;
    }
    disk->pv_name = name;
    map_put(&indexes->pv_names, name, disk);
}

/* Kubernetes would attach its PV to several nodes at once. */
static bool shares_a_file_system(Arena *arena, const Value *claim) {
    return !text_equal(value_path_text(claim, "spec.volumeMode"), "Block") &&
           strings_contain(value_strings(arena, value_path(claim, "spec.accessModes")),
                           "ReadWriteMany");
}

static const char *claim_refusal(const Import *import, const Indexes *indexes,
                                 const ImportDisk *disk) {
    Arena *arena = import->arena;
    const Value *claim = disk->stored_claim;
    const DiskFacts *facts = disk->answer->facts;
    const char *name = claim_name_text(arena, disk->claim);
    const char *asked_for = value_path_text(claim, "spec.volumeName");
    const char *request = value_path_text(claim, "spec.resources.requests.storage");
    const Pv *rival = map_get(&indexes->pvs, text_or(asked_for, ""));
    rival = rival ? rival : map_get(&indexes->reservations, name);
    const Journal *journal = journal_of_claim(import->site, name);
    if (journal)
        return resume_first(import, arena_printf(arena, "its claim %s", name), journal);
    if (rival)
        return arena_printf(arena,
                            "its claim %s has the PV %s, on another disk; to compare them, import "
                            "this one under another claim: ID=NAMESPACE/CLAIM",
                            name, rival->name);
    if (object_is_terminating(claim))
        return arena_printf(arena, "its claim %s is being deleted", name);
    if (!text_empty(asked_for) && !disk->claim_given &&
        !text_equal(asked_for, inventory_origin(facts).pv))
        return arena_printf(arena,
                            "its claim %s asks for the PV %s, which this disk was not made for; "
                            "if it is the right disk, say so: ID=%s",
                            name, asked_for, name);
    if (!disk->claim_given && shares_a_file_system(arena, claim))
        return arena_printf(arena,
                            "its claim %s is ReadWriteMany, and two nodes that mount one disk "
                            "corrupt it; if only one will, say so: ID=%s",
                            name, name);
    if (quantity_read(request) > (double)facts->size_bytes)
        return arena_printf(arena, "its claim %s asks for %s, and the disk has only %s", name,
                            request, quantity_of_bytes(arena, facts->size_bytes));
    if (import->options.block && claim &&
        !text_equal(value_path_text(claim, "spec.volumeMode"), "Block"))
        return arena_printf(arena, "its claim %s is not of volumeMode Block", name);
    return NULL;
}

static bool check_claim(Import *import, const Indexes *indexes, ImportDisk *disk, Error *error) {
    const ObjectSource *objects = &import->objects;
    Lookup found = objects_get(objects, KIND_CLAIM, disk->claim.name_space, disk->claim.name);
    if (objects->find && !found.known)
        return FAIL(error, "cannot tell whether the claim %s exists: %s",
                    claim_name_text(import->arena, disk->claim),
                    objects->last_failure ? objects->last_failure(objects->context) : "no reply");
    disk->stored_claim = found.object;
    disk->refusal = claim_refusal(import, indexes, disk);
    if (!import->site->journals_known &&
        text_equal(value_path_text(found.object, "status.phase"), "Lost"))
        strings_append(&disk->warnings, import->arena,
                       arena_printf(import->arena, "its claim is Lost, which its PV mends.%s",
                                    unfinished_doubt(import->site)));
    return true;
}

/* A PV with no claimRef goes to the first claim of any namespace that fits it. */
static void reserve_under_own_name(Arena *arena, ImportDisk *disk) {
    disk->claim = (ClaimName){"default", name_after_disk(arena, disk->answer->facts)};
    strings_append(&disk->warnings, arena,
                   arena_printf(arena,
                                "its tags name no claim, so its PV is reserved for %s; to choose "
                                "the claim, pass ID=NAMESPACE/CLAIM",
                                claim_name_text(arena, disk->claim)));
}

static bool plan_disk(Import *import, Indexes *indexes, ImportDisk *disk, Error *error) {
    if (is_open(disk))
        disk->refusal = state_refusal(import, disk->answer->facts);
    if (is_open(disk) && disk->claim.name)
        settle_contest(import->arena, indexes, disk);
    else if (is_open(disk))
        reserve_under_own_name(import->arena, disk);
    if (is_open(disk))
        doubt_original(import->arena, indexes, disk);
    if (is_open(disk) && !check_claim(import, indexes, disk, error))
        return false;
    if (is_open(disk))
        name_pv(import->arena, indexes, disk);
    if (is_open(disk))
        manifests_build(import, disk);
    return true;
}

static void index_volumes(const Import *import, Indexes *indexes) {
    for (size_t i = 0; i < import->volumes.count; i++) {
        Pv *pv = &import->volumes.items[i].pv;
        map_put(&indexes->pvs, pv->name, pv);
        const char *claim = pv_claim_name(import->arena, pv);
        if (claim && !pv_is_released(pv))
            map_put(&indexes->reservations, claim, pv);
    }
}

bool import_plan(Import *import, Error *error) {
    AUTO(indexes_done) Indexes indexes = {0};
    index_volumes(import, &indexes);
    skip_unwanted(import, &indexes);
    if (!check_one_cluster(import, error))
        return false;
    for (ImportDisk *disk = import->disks; disk < import->disks + import->count; disk++) {
        find_claim_name(import->arena, disk);
        if (is_open(disk) && !disk->claim_given && is_scratch_name(disk->claim.name))
            note_copy(import->arena, &indexes, disk);
        else if (disk->claim.name)
            add_claimant(import->arena, &indexes, disk);
    }
    for (size_t i = 0; i < import->count; i++)
        if (!plan_disk(import, &indexes, &import->disks[i], error))
            return false;
    return true;
}
