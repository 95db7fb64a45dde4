#include "repair/journal.h"

#include <openssl/sha.h>

#include "base/clock.h"
#include "base/text.h"
#include "doc/json.h"
#include "model/names.h"
#include "model/objects.h"
#include "model/pv.h"

enum { LONGEST_PLAIN_NAME = 200, LONGEST_ID = 16, MOST_ATTEMPTS = 1000000 };

static const char *const operations[] = {"repair", "move", "rollback"};
static const char *const steps[] = {"discard", "retain", "evict", "snapshot", "restore", "keep",
                                    "replace", "bind",   "free",  "finish",   "clean",   "done"};

const char *operation_name(Operation operation) {
    return operations[operation];
}

const char *step_name(Step step) {
    return steps[step];
}

const char *swap_pv(const Swap *swap) {
    return object_name(swap->before);
}

static const char *bound_field(const Swap *swap, const char *field) {
    const Value *reference = value_path(swap->before, "spec.claimRef");
    return text_empty(value_get_text(reference, "uid")) ? NULL : value_get_text(reference, field);
}

const char *swap_claim(const Swap *swap) {
    return bound_field(swap, "name");
}

const char *swap_namespace(const Swap *swap) {
    return bound_field(swap, "namespace");
}

static int index_of(const char *const *names, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (text_equal(names[i], name))
            return i;
    return -1;
}

static bool check_pv(const Value *pv, const char *field, Error *error) {
    if (!pv_validate(pv, error))
        return FAIL(error, "%s: %s", field, error->message);
    return is_object_name(value_path_text(pv, "metadata.name")) ||
           FAIL(error, "%s has no name", field);
}

static bool check_move(const Journal *journal, const Swap *swap, Error *error) {
    if (!value_get_text(swap->class, "provisioner"))
        return FAIL(error, "it has no StorageClass");
    if (!is_object_name(text_or(swap->snapshot, swap->snapshot_class)))
        return FAIL(error, "it has neither a snapshot nor a snapshot class");
    return swap->donor || swap->given_up || journal->step < STEP_KEEP ||
           FAIL(error, "it has no copy");
}

/* Whoever edits a journal must not get another volume, or another claim, under a PV's name. */
static bool check_successor(const Journal *journal, const Swap *swap, Error *error) {
    SCRATCH(arena);
    Pv before = pv_read(arena, swap->before), after = pv_read(arena, swap->after);
    bool same = text_equal(before.kind, after.kind) &&
                (pv_is_csi(&before) ? value_equal(value_get(before.source, "volumeHandle"),
                                                  value_get(after.source, "volumeHandle"))
                                    : value_equal(before.source, after.source));
    bool may_differ = !swap->given_up && pv_is_csi(&after) &&
                      text_equal(pv_driver_name(&before), pv_driver_name(&after)) &&
                      (journal->operation != OPERATION_REPAIR || !pv_is_csi(&before));
    if (!same && !may_differ)
        return FAIL(error, "after names another volume than before");
    return swap->given_up ||
           text_equal(text_or(pv_claim_name(arena, &before), ""),
                      text_or(pv_claim_name(arena, &after), "")) ||
           FAIL(error, "after names another claim than before");
}

static bool check_swap(const Journal *journal, const Swap *swap, Error *error) {
    if (!check_pv(swap->before, "before", error) ||
        (swap->after && !check_pv(swap->after, "after", error)) ||
        (swap->donor && !check_pv(swap->donor, "donor", error)))
        return false;
    if (text_empty(value_path_text(swap->before, "metadata.uid")))
        return FAIL(error, "before has no uid");
    if (swap->after && !text_equal(object_name(swap->after), swap_pv(swap)))
        return FAIL(error, "before and after have different names");
    if (swap->after && !check_successor(journal, swap, error))
        return false;
    if (!swap->after && (journal->operation != OPERATION_MOVE || journal->step >= STEP_KEEP))
        return FAIL(error, "after is missing");
    if (swap->attempt < 0 || swap->attempt > MOST_ATTEMPTS)
        return FAIL(error, "attempt is out of range");
    if ((journal->stops_pods || swap_claim(swap) || swap_namespace(swap)) &&
        !(is_object_name(swap_claim(swap)) && is_object_name(swap_namespace(swap))))
        return FAIL(error, "before names no claim");
    if (journal->stops_pods && !text_equal(swap_namespace(swap), swap_namespace(journal->swaps)))
        return FAIL(error, "its claim is in another namespace than the first");
    if (journal->operation == OPERATION_ROLLBACK && !swap->donor)
        return FAIL(error, "donor is missing");
    return journal->operation != OPERATION_MOVE || check_move(journal, swap, error);
}

static Swap read_swap(const Value *entry) {
    return (Swap){
        .before = value_get(entry, "before"),
        .after = value_get(entry, "after"),
        .donor = value_get(entry, "donor"),
        .class = value_get(entry, "class"),
        .snapshot = value_get_text(entry, "snapshot"),
        .snapshot_class = value_get_text(entry, "snapshotClass"),
        .attempt = value_integer(value_get(entry, "attempt"), -1),
        .sealed = value_is_true(value_get(entry, "sealed")),
        .replaced = value_is_true(value_get(entry, "replaced")),
        .given_up = value_is_true(value_get(entry, "givenUp")),
    };
}

static bool read_swaps(Arena *arena, const Value *entries, Journal *journal, Error *error) {
    size_t count = value_type(entries) == VALUE_ARRAY ? value_count(entries) : 0;
    size_t most = journal->operation == OPERATION_REPAIR ? 1 : JOURNAL_MOST_VOLUMES;
    if (count == 0 || count > most)
        return FAIL(error, "it has %zu volumes, not 1 to %zu", count, most);
    journal->swaps = arena_array(arena, count, sizeof *journal->swaps);
    for (; journal->count < count; journal->count++) {
        Swap *swap = &journal->swaps[journal->count];
        *swap = read_swap(value_at(entries, journal->count));
        if (!check_swap(journal, swap, error))
            return FAIL(error, "volume %zu: %s", journal->count + 1, error->message);
        if (journal_find_pv(journal, swap_pv(swap)))
            return FAIL(error, "it has PV %s twice", swap_pv(swap));
    }
    return true;
}

static bool read_record(Arena *arena, const Value *record, Journal *journal, Error *error) {
    int operation = index_of(operations, COUNT_OF(operations), value_get_text(record, "operation"));
    int step = index_of(steps, STEP_DONE, value_get_text(record, "step"));
    if (operation < 0 || step < 0)
        return FAIL(error, "its %s is unknown", operation < 0 ? "operation" : "step");
    *journal = (Journal){
        .operation = (Operation)operation,
        .step = (Step)step,
        .id = value_get_text(record, "id"),
        .stops_pods =
            operation != OPERATION_REPAIR || value_is_true(value_get(record, "stopsPods")),
        .zone = value_get_text(record, "zone"),
        .node_labels = value_get(record, "nodeLabels"),
        .pod = value_get_text(record, "pod"),
        .failure = value_get_text(record, "failure"),
    };
    if (!is_object_name(journal->id) || strlen(journal->id) > LONGEST_ID)
        return FAIL(error, "its id is malformed");
    if (journal->operation == OPERATION_MOVE &&
        !(is_label_value(journal->zone) && value_type(journal->node_labels) == VALUE_OBJECT))
        return FAIL(error, "it has no target zone");
    return read_swaps(arena, value_get(record, "volumes"), journal, error);
}

static bool read_data(Arena *arena, const Value *config_map, Journal *journal, Error *error) {
    const Value *data = value_get(config_map, "data"), *record;
    const char *text = text_or(value_get_text(data, "journal"), "");
    if (strlen(text) > JOURNAL_MOST_BYTES)
        return FAIL(error, "it is larger than the limit of %d KiB", JOURNAL_MOST_BYTES / 1024);
    if (!json_parse(arena, "data.journal", text, strlen(text), &record, error))
        return false;
    if (value_integer(value_get(record, "version"), 0) != JOURNAL_VERSION)
        return FAIL(error, "it has version %.20s, not %d; use the pv-labeler that wrote it",
                    text_or(value_get_text(record, "version"), "none"), JOURNAL_VERSION);
    if (!read_record(arena, record, journal, error))
        return false;
    if (!text_equal(object_name(config_map), journal_name(arena, journal)))
        return FAIL(error, "its name is not that of its first PV's journal");
    journal->holder = text_or(value_get_text(data, "holder"), "");
    return timestamp_parse(text_or(value_get_text(data, "heartbeat"), ""),
                           &journal->heartbeat_unix_ms) ||
           FAIL(error, "its heartbeat is no time");
}

bool journal_read(Arena *arena, const Value *config_map, Journal *ret_journal, Error *error) {
    Journal journal = {0};
    if (!read_data(arena, config_map, &journal, error))
        return FAIL(error, "the journal " JOURNAL_NAMESPACE "/%s cannot be used: %s",
                    object_name(config_map), error->message);
    *ret_journal = journal;
    return true;
}

static void set_value(Arena *arena, Value *object, const char *key, const Value *value) {
    if (value)
        value_set(arena, object, key, value);
}

static void set_text(Arena *arena, Value *object, const char *key, const char *text) {
    if (text)
        value_set_text(arena, object, key, text);
}

static const Value *write_swap(Arena *arena, const Swap *swap) {
    Value *entry = value_new(arena, VALUE_OBJECT);
    value_set(arena, entry, "attempt", value_new_integer(arena, swap->attempt));
    value_set(arena, entry, "sealed", value_new_bool(arena, swap->sealed));
    value_set(arena, entry, "replaced", value_new_bool(arena, swap->replaced));
    value_set(arena, entry, "givenUp", value_new_bool(arena, swap->given_up));
    set_text(arena, entry, "snapshot", swap->snapshot);
    set_text(arena, entry, "snapshotClass", swap->snapshot_class);
    set_value(arena, entry, "before", swap->before);
    set_value(arena, entry, "after", swap->after);
    set_value(arena, entry, "donor", swap->donor);
    set_value(arena, entry, "class", swap->class);
    return entry;
}

static const Value *write_record(Arena *arena, const Journal *journal) {
    Value *record = value_new(arena, VALUE_OBJECT), *entries = value_new(arena, VALUE_ARRAY);
    value_set(arena, record, "version", value_new_integer(arena, JOURNAL_VERSION));
    set_text(arena, record, "operation", operation_name(journal->operation));
    set_text(arena, record, "step", step_name(journal->step));
    set_text(arena, record, "id", journal->id);
    value_set(arena, record, "stopsPods", value_new_bool(arena, journal->stops_pods));
    set_text(arena, record, "zone", journal->zone);
    set_text(arena, record, "pod", journal->pod);
    set_text(arena, record, "failure", journal->failure);
    set_value(arena, record, "nodeLabels", journal->node_labels);
    for (size_t i = 0; i < journal->count; i++)
        value_append(arena, entries, write_swap(arena, &journal->swaps[i]));
    value_set(arena, record, "volumes", entries);
    return record;
}

const Value *journal_write(Arena *arena, const Journal *journal, Error *error) {
    const char *text = json_format(arena, write_record(arena, journal));
    if (strlen(text) > JOURNAL_MOST_BYTES) {
        error_format(error, "the journal would be larger than the limit of %d KiB",
                     JOURNAL_MOST_BYTES / 1024);
        return NULL;
    }
    Value *object = value_new(arena, VALUE_OBJECT), *metadata = value_new(arena, VALUE_OBJECT);
    Value *labels = value_new(arena, VALUE_OBJECT), *data = value_new(arena, VALUE_OBJECT);
    set_text(arena, labels, JOURNAL_LABEL, operation_name(journal->operation));
    set_text(arena, metadata, "name", journal_name(arena, journal));
    set_text(arena, metadata, "namespace", JOURNAL_NAMESPACE);
    value_set(arena, metadata, "labels", labels);
    set_text(arena, data, "holder", text_or(journal->holder, ""));
    set_text(arena, data, "heartbeat", timestamp_format(arena, journal->heartbeat_unix_ms, 0));
    set_text(arena, data, "journal", text);
    set_text(arena, object, "apiVersion", "v1");
    set_text(arena, object, "kind", "ConfigMap");
    value_set(arena, object, "metadata", metadata);
    value_set(arena, object, "data", data);
    return object;
}

const char *journal_name(Arena *arena, const Journal *journal) {
    const char *pv = swap_pv(journal->swaps);
    if (strlen(pv) <= LONGEST_PLAIN_NAME)
        return arena_printf(arena, "pv-labeler-swap-%s", pv);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)pv, strlen(pv), digest);
    const char *name = "pv-labeler-swap.";
    for (size_t i = 0; i < sizeof digest / 2; i++)
        name = arena_printf(arena, "%s%02x", name, digest[i]);
    return name;
}

const Swap *journal_find_pv(const Journal *journal, const char *pv) {
    for (size_t i = 0; i < journal->count; i++)
        if (text_equal(swap_pv(&journal->swaps[i]), pv))
            return &journal->swaps[i];
    return NULL;
}

const Swap *journal_find_claim(const Journal *journal, const char *claim) {
    SCRATCH(arena);
    for (size_t i = 0; i < journal->count; i++) {
        const Swap *swap = &journal->swaps[i];
        if (swap_claim(swap) &&
            text_equal(arena_printf(arena, "%s/%s", swap_namespace(swap), swap_claim(swap)), claim))
            return swap;
    }
    return NULL;
}

bool journal_is_running(const Journal *journal, int64_t now_unix_ms) {
    return !text_empty(journal->holder) &&
           now_unix_ms - journal->heartbeat_unix_ms < JOURNAL_SILENCE_MS;
}

typedef enum { ALL_CLAIMS, GIVEN_UP_CLAIMS, REPLACED_CLAIMS } Claims;

static const char *move_command(Arena *arena, const Journal *journal, Claims which,
                                const char *mode, const char *cluster_flags) {
    Strings claims = {0};
    for (const Swap *swap = journal->swaps; swap < journal->swaps + journal->count; swap++)
        if (which == ALL_CLAIMS || (which == GIVEN_UP_CLAIMS ? swap->given_up : swap->replaced))
            strings_append(&claims, arena, arena_printf(arena, "pvc/%s", swap_claim(swap)));
    return arena_printf(arena, "pv-labeler move %s -n %s %s --apply%s",
                        strings_join(arena, claims, " "), swap_namespace(journal->swaps), mode,
                        cluster_flags);
}

const char *journal_command(Arena *arena, const Journal *journal, const char *cluster_flags) {
    if (journal->operation == OPERATION_REPAIR)
        return arena_printf(arena, "pv-labeler repair pv/%s --apply%s", swap_pv(journal->swaps),
                            cluster_flags);
    if (journal->operation == OPERATION_ROLLBACK)
        return move_command(arena, journal, ALL_CLAIMS, "--rollback", cluster_flags);
    /* A claim that was moved may be in use again, and going on must not roll it back. */
    if (journal->failure)
        return move_command(arena, journal, GIVEN_UP_CLAIMS, "--rollback", cluster_flags);
    const char *mode = arena_printf(arena, "--to-zone %s", journal->zone);
    for (size_t i = 0; i < journal->count; i++)
        if (journal->swaps[i].snapshot)
            mode = arena_printf(arena, "%s --from-snapshot %s", mode, journal->swaps[i].snapshot);
    return move_command(arena, journal, ALL_CLAIMS, mode, cluster_flags);
}

const char *journal_undo_command(Arena *arena, const Journal *journal, const char *cluster_flags) {
    return journal->operation == OPERATION_MOVE && !journal->failure &&
                   journal->step <= STEP_REPLACE
               ? move_command(arena, journal, ALL_CLAIMS, "--rollback", cluster_flags)
               : NULL;
}

const char *journal_rollback_command(Arena *arena, const Journal *journal,
                                     const char *cluster_flags) {
    return move_command(arena, journal, REPLACED_CLAIMS, "--rollback", cluster_flags);
}
