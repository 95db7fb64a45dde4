/* Volumes named by a first-class disk's UUID. That is unique, so the first find is the answer. */
#include <string.h>

#include "cns.h"
#include "facts.h"
#include "fcd.h"
#include "kit/answer.h"
#include "kit/text.h"
#include "lookup.h"

typedef struct OpenDisks {
    Question **questions;
    pvl_volume **volumes;
    size_t count;
} OpenDisks;

static OpenDisks open_disks(const Lookup *lookup) {
    size_t room = lookup->question_count + 1;
    OpenDisks open = {.questions = kit_host->alloc(lookup->call, room * sizeof *open.questions),
                      .volumes = kit_host->alloc(lookup->call, room * sizeof *open.volumes)};
    for (size_t i = 0; i < lookup->question_count; i++) {
        if (vc_is_open(&lookup->questions[i], FORM_DISK)) {
            open.questions[open.count] = &lookup->questions[i];
            open.volumes[open.count++] = lookup->questions[i].volume;
        }
    }
    return open;
}

static void note_failure(pvl_call *call, const OpenDisks *open, pvl_status status) {
    for (size_t i = 0; i < open->count; i++)
        vc_note_failure(call, open->questions[i], status);
}

/* NULL, with the cause noted, if vCenter does not show it. */
static const Datastore *find_datastore(Visit *visit, Question *question, const char *url) {
    const Datastore *datastore = vc_datastore_at(visit->inventory, url);
    pvl_status status = datastore ? PVL_OK : vc_inventory_refresh(visit);
    datastore = datastore ? datastore : vc_datastore_at(visit->inventory, url);
    if (datastore)
        return datastore;
    if (status == PVL_OK)
        status = kit_host->fail(visit->call, PVL_CONFIG, vc_describe_unseen(visit, url));
    vc_note_failure(visit->call, question, status);
    return NULL;
}

/* `status` is that of reading the facts. */
static void answer_disk(pvl_call *call, Question *question, PlacedDisk disk, pvl_status status) {
    if (status != PVL_OK) {
        vc_refuse(call, question, status, kit_host->failure(call));
        return;
    }
    if (kit_wants_facts(call))
        kit_volume_set_facts(question->volume, *disk.facts);
    vc_answer(call, question, disk.datastore);
}

static void ask_cns(const Lookup *lookup, Visit *visit) {
    pvl_call *call = lookup->call;
    OpenDisks open = open_disks(lookup);
    if (open.count == 0)
        return;
    CnsVolume *wanted = kit_host->alloc(call, open.count * sizeof *wanted);
    for (size_t i = 0; i < open.count; i++)
        wanted[i].id = open.questions[i]->id.uuid;
    pvl_status status = vc_inventory_get(visit);
    if (status == PVL_OK)
        status = vc_cns_find(visit, open.volumes, wanted, open.count);
    if (status != PVL_OK)
        note_failure(call, &open, status);

    PlacedDisk *disks = kit_host->alloc(call, open.count * sizeof *disks);
    Question **placed = kit_host->alloc(call, open.count * sizeof *placed);
    size_t count = 0;
    for (size_t i = 0; i < open.count; i++) {
        const Datastore *datastore =
            wanted[i].url ? find_datastore(visit, open.questions[i], wanted[i].url) : NULL;
        if (datastore) {
            placed[count] = open.questions[i];
            disks[count++] = (PlacedDisk){&wanted[i].facts, datastore};
        }
    }
    status = kit_wants_facts(call) ? vc_read_attachments(visit, disks, count) : PVL_OK;
    for (size_t i = 0; i < count; i++)
        answer_disk(call, placed[i], disks[i], status);
}

static bool holds(const DiskList *list, const Question *question) {
    return !question->is_finished && list->status == PVL_OK &&
           strstr(list->text, question->id.uuid);
}

/* A kept list may say that a disk is absent, since that is asked again later. That it is present
 * may become a pin, so the list is then read anew unless it is late enough for the volume. */
static DiskList list_for(Visit *visit, Datastore *datastore, const OpenDisks *open) {
    DiskList list = vc_list_disks(visit, datastore, 0);
    int64_t read_after_ms = 0;
    for (size_t i = 0; i < open->count; i++) {
        int64_t wanted_ms = kit_volume_read_after(open->volumes[i]);
        if (wanted_ms > read_after_ms && holds(&list, open->questions[i]))
            read_after_ms = wanted_ms;
    }
    return read_after_ms > list.asked_ms ? vc_list_disks(visit, datastore, read_after_ms) : list;
}

/* Gives the number of disks found. */
static size_t scan_datastore(Visit *visit, Datastore *datastore, const OpenDisks *open) {
    pvl_call *call = visit->call;
    DiskList list = list_for(visit, datastore, open);
    if (list.status != PVL_OK) {
        kit_fail_within(call, list.status,
                        "CNS does not know it, and the disks of datastore %s cannot be listed",
                        kit_printable(call, datastore->name));
        note_failure(call, open, list.status);
        return 0;
    }
    size_t found = 0;
    for (size_t i = 0; i < open->count; i++) {
        Question *question = open->questions[i];
        if (!holds(&list, question)) {
            if (question->missed_ms == 0 || list.asked_ms < question->missed_ms)
                question->missed_ms = list.asked_ms;
            continue;
        }
        pvl_disk_facts facts = {0};
        pvl_status status = kit_wants_facts(call)
                                ? vc_read_fcd_facts(visit, datastore, question->id.uuid, &facts)
                                : PVL_OK;
        kit_volume_set_read_time(question->volume, list.asked_ms);
        answer_disk(call, question, (PlacedDisk){&facts, datastore}, status);
        found++;
    }
    return found;
}

static void scan_datastores(const Lookup *lookup, Visit *visit) {
    OpenDisks open = open_disks(lookup);
    size_t left = open.count;
    if (left == 0)
        return;
    pvl_status status = vc_inventory_get(visit);
    for (size_t i = 0; status == PVL_OK && left > 0 && i < visit->inventory->datastore_count; i++) {
        left -= scan_datastore(visit, &visit->inventory->datastores[i], &open);
        status = vc_still_usable(visit);
    }
    /* A disk may be on a datastore that was not reached, so it must not be called missing. */
    if (status != PVL_OK)
        note_failure(lookup->call, &open, status);
}

void vc_look_up_disks(const Lookup *lookup) {
    for (size_t v = 0; v < lookup->visit_count; v++)
        ask_cns(lookup, &lookup->visits[v]);
    for (size_t v = 0; v < lookup->visit_count; v++)
        scan_datastores(lookup, &lookup->visits[v]);

    OpenDisks open = open_disks(lookup);
    for (size_t i = 0; i < open.count; i++) {
        Question *question = open.questions[i];
        if (question->missed_ms > 0)
            kit_volume_set_read_time(question->volume, question->missed_ms);
        if (question->status != PVL_OK)
            vc_refuse(lookup->call, question, question->status, question->cause);
        else
            vc_refuse(lookup->call, question, PVL_NOT_FOUND,
                      kit_printf(lookup->call,
                                 "NotFound: no CNS volume or first-class disk in %s has this id",
                                 vc_all_scopes(lookup)));
    }
}
