#include "azure/lookup.h"

#include <strings.h>

#include "azure/disk_id.h"
#include "azure/placement.h"
#include "kit/answer.h"
#include "kit/text.h"

/* Up to so many admissions are asked about directly, also on a host that does not say how
 * new a reading must be. */
enum { MAX_DIRECT = 4 };
/* So many of a batch in one group are sought there, and not in the whole subscription. */
enum { DENSE_GROUP = 8 };

typedef struct Lookup {
    pvl_volume *volume;
    const char *given_id;
    AzureDiskId id;
    const char *scope; /* the listing to try next; NULL if there is none */
    bool finished;
} Lookup;

typedef struct Batch {
    pvl_call *call;
    AzureListings *listings;
    AzureAbsences *absences;
    Lookup *lookups;
    size_t count;
    /* Room for one scope's share. */
    Lookup **members;
    pvl_volume **volumes;
    const char **keys, **placements;
} Batch;

static bool is_blob(const char *id) {
    return strncasecmp(id, "https://", 8) == 0 || strncasecmp(id, "http://", 7) == 0;
}

static Batch read_ids(pvl_call *call, pvl_volume *const *volumes, size_t count) {
    Batch batch = {
        .call = call,
        .lookups = kit_host->alloc(call, count * sizeof *batch.lookups),
        .members = kit_host->alloc(call, count * sizeof *batch.members),
        .volumes = kit_host->alloc(call, count * sizeof *batch.volumes),
        .keys = kit_host->alloc(call, count * sizeof *batch.keys),
        .placements = kit_host->alloc(call, count * sizeof *batch.placements),
    };
    for (size_t i = 0; i < count; i++) {
        Lookup lookup = {.volume = volumes[i], .given_id = kit_volume_id(volumes[i], "diskURI")};
        if (is_blob(lookup.given_id)) {
            kit_volume_answer(lookup.volume, NULL, NULL);
        } else if (azure_disk_id_parse(call, lookup.given_id, &lookup.id)) {
            batch.lookups[batch.count++] = lookup;
        } else {
            kit_volume_fail(call, lookup.volume, PVL_INVALID,
                            "\"%s\" is not an Azure managed disk's id; write /subscriptions/ID/"
                            "resourceGroups/GROUP/providers/Microsoft.Compute/disks/NAME",
                            kit_printable(call, lookup.given_id));
        }
    }
    return batch;
}

static void answer(pvl_call *call, Lookup *lookup, const char *placement) {
    azure_placement_answer(call, lookup->volume, lookup->given_id, placement);
    lookup->finished = true;
}

static pvl_status find_in_scope(Batch *batch, const char *scope) {
    size_t count = 0;
    for (Lookup *lookup = batch->lookups; lookup < batch->lookups + batch->count; lookup++) {
        if (kit_equal(lookup->scope, scope)) {
            batch->members[count] = lookup;
            batch->volumes[count] = lookup->volume;
            batch->placements[count] = NULL;
            batch->keys[count++] = lookup->id.key;
        }
    }
    bool denied = false;
    pvl_status status = azure_listings_find(batch->listings, batch->call, scope, batch->volumes,
                                            batch->keys, count, batch->placements, &denied);
    for (size_t i = 0; i < count; i++) {
        Lookup *lookup = batch->members[i];
        if (batch->placements[i])
            answer(batch->call, lookup, batch->placements[i]);
        bool try_group = denied && !lookup->finished && !kit_equal(scope, lookup->id.group);
        lookup->scope = try_group ? lookup->id.group : NULL;
    }
    return status;
}

static void fail(pvl_call *call, Lookup *lookup, pvl_status status, const char *cause) {
    kit_volume_fail(call, lookup->volume, status, "Azure disk %s: %s",
                    kit_printable(call, lookup->given_id), cause);
    lookup->finished = true;
}

static pvl_status ask_directly(AzureArm *arm, Batch *batch, Lookup *lookup) {
    pvl_call *call = arm->session.call;
    const char *placement = NULL;
    pvl_volume *facts_for = kit_wants_facts(call) ? lookup->volume : NULL;
    pvl_status status = azure_get_placement(arm, lookup->id.disk, facts_for, &placement);
    if (status == PVL_OK || status == PVL_NOT_FOUND) {
        azure_listings_forget(batch->listings, call, &lookup->id);
        azure_absences_note(batch->absences, call, &lookup->id,
                            status == PVL_OK ? NULL : kit_host->failure(call));
    }
    if (status == PVL_OK) {
        answer(call, lookup, placement);
        return PVL_OK;
    }
    fail(call, lookup, status, kit_host->failure(call));
    const char *shut_out = kit_session_shut_out(&arm->session);
    for (Lookup *other = lookup; shut_out && other < batch->lookups + batch->count; other++)
        if (!other->finished && kit_equal(other->id.group, lookup->id.group))
            fail(call, other, PVL_DENIED, shut_out);
    return kit_session_carries_on(&arm->session, status) ? PVL_OK : status;
}

static const char *first_scope(const Batch *batch, const AzureDiskId *id) {
    size_t neighbours = 0;
    for (size_t i = 0; i < batch->count && neighbours < DENSE_GROUP; i++)
        neighbours += kit_equal(batch->lookups[i].id.group, id->group);
    return neighbours == DENSE_GROUP || neighbours == batch->count ||
                   azure_listings_has(batch->listings, id->group)
               ? id->group
               : id->subscription;
}

/* Those that were missing before are kept from the listings, which are older than that news. */
static pvl_status review_absences(AzureArm *arm, Batch *batch) {
    AzureSighting *sightings = kit_host->alloc(batch->call, batch->count * sizeof *sightings);
    for (size_t i = 0; i < batch->count; i++)
        sightings[i] = (AzureSighting){.id = &batch->lookups[i].id};
    KIT_TRY(azure_absences_review(batch->absences, arm, sightings, batch->count));
    for (size_t i = 0; i < batch->count; i++) {
        Lookup *lookup = &batch->lookups[i];
        const AzureSighting *sighting = &sightings[i];
        if (sighting->was_missing)
            lookup->scope = NULL;
        if (sighting->cause) {
            kit_volume_set_read_time(lookup->volume, sighting->read_at);
            fail(batch->call, lookup, PVL_NOT_FOUND, sighting->cause);
        }
    }
    return PVL_OK;
}

static pvl_status find_by_listing(AzureArm *arm, Batch *batch, bool background) {
    KIT_TRY(kit_session_log_in(&arm->session)); /* so that its failure is not a listing's */
    for (size_t i = 0; i < batch->count; i++)
        batch->lookups[i].scope = first_scope(batch, &batch->lookups[i].id);
    if (background && !kit_wants_facts(batch->call))
        KIT_TRY(review_absences(arm, batch));
    for (size_t i = 0; i < batch->count; i++)
        while (batch->lookups[i].scope)
            KIT_TRY(find_in_scope(batch, batch->lookups[i].scope));
    return PVL_OK;
}

pvl_status azure_look_up(AzureArm *arm, AzureListings *listings, AzureAbsences *absences,
                         pvl_volume *const *volumes, size_t count) {
    pvl_call *call = arm->session.call;
    Batch batch = read_ids(call, volumes, count);
    batch.listings = listings;
    batch.absences = absences;
    bool background = kit_in_background(call);
    if (batch.count > (background ? 0 : MAX_DIRECT))
        KIT_TRY(find_by_listing(arm, &batch, background));
    for (size_t i = 0; i < batch.count; i++)
        if (!batch.lookups[i].finished)
            KIT_TRY(ask_directly(arm, &batch, &batch.lookups[i]));
    return PVL_OK;
}
