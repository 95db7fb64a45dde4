#include "cluster/object_reader.h"

#include "base/clock.h"
#include "base/text.h"
#include "cluster/object_essentials.h"
#include "model/pv.h"

/* A budget's terms, in objects. */
enum { BUDGET_BURST = 20000, BUDGET_PER_SECOND = 100, REQUEST_COST = 20, LONGEST_LISTING = 5000 };
enum { OVERSIZED_KEPT = 64, SMALL_PAGE = 50 };
#define OVERSIZED_PAUSE_MS (10 * MINUTE_MS)

/* For LIST_IF_BUSY, in requests. */
enum { BUSY_EFFORT = 32, SCAN_EFFORT = 16 };

static const struct {
    const char *kind, *collection;
    const char *selectable; /* the one path by which the API server can select them */
    bool only_listed;       /* even by name, so that the right to list them is enough */
} kinds[KIND_COUNT] = {
    [KIND_POD] = {"Pod", KUBE_PODS, "spec.nodeName", false},
    [KIND_CLAIM] = {"PersistentVolumeClaim", KUBE_CLAIMS, NULL, false},
    [KIND_PV] = {"PersistentVolume", KUBE_PVS, NULL, false},
    [KIND_NODE] = {"Node", KUBE_NODES, NULL, true},
    [KIND_NAMESPACE] = {"Namespace", KUBE_NAMESPACES, NULL, true},
    [KIND_EVENT] = {"Event", KUBE_EVENTS, "involvedObject.name", true},
    [KIND_CSI_NODE] = {"CSINode", KUBE_CSI_NODES, NULL, true},
    [KIND_CSI_DRIVER] = {"CSIDriver", KUBE_CSI_DRIVERS, NULL, true},
    [KIND_CLASS] = {"StorageClass", KUBE_STORAGE_CLASSES, NULL, false},
    [KIND_CAPACITY] = {"CSIStorageCapacity", KUBE_CAPACITIES, NULL, true},
    [KIND_ATTACHMENT] = {"VolumeAttachment", KUBE_ATTACHMENTS, NULL, true},
    [KIND_STATEFUL_SET] = {"StatefulSet", KUBE_STATEFUL_SETS, NULL, false},
    [KIND_DEPLOYMENT] = {"Deployment", KUBE_DEPLOYMENTS, NULL, false},
};

/* The answer to one query. */
typedef struct Reading {
    const Value *objects; /* NULL if they are not known */
    const char *failure;
    bool passing; /* the failure */
    Map indexes;  /* by path: a Map of arrays, by the text at that path */
} Reading;

/* One query's requests to the API server. */
typedef struct Fetch {
    ObjectReader *reader;
    const Query *query;
    Arena *arena;
    Value *objects;
    size_t seen;
    bool failed, passing;
    Error error;
} Fetch;

ReadBudget read_budget_make(void) {
    return (ReadBudget){token_bucket_full(BUDGET_PER_SECOND, BUDGET_BURST, clock_now_ms()),
                        recent_cache_make(OVERSIZED_KEPT, sizeof(int64_t), free)};
}

void read_budget_done(ReadBudget *budget) {
    recent_cache_done(&budget->oversized);
}

static bool matches(Arena *scratch, const Query *query, const Value *object) {
    return (!query->name_space || text_equal(query->name_space, object_namespace(object))) &&
           (!query->name || text_equal(query->name, object_name(object))) &&
           (!query->path ||
            strings_contain(query_texts(scratch, object, query->path), query->text));
}

static bool has_room(Fetch *fetch) {
    const ObjectReader *reader = fetch->reader;
    size_t size = arena_size(fetch->arena), limit = 0;
    if (reader->budget && fetch->seen > LONGEST_LISTING)
        return FAIL(&fetch->error, "there are more than the limit of %d", LONGEST_LISTING);
    if (reader->most_query_bytes && size > reader->most_query_bytes)
        limit = reader->most_query_bytes;
    else if (!fetch->query->essential && reader->held_bytes + size > reader->most_bytes)
        limit = reader->most_bytes;
    return limit == 0 ||
           FAIL(&fetch->error, "they are more than the limit of %zu MiB", limit / MIB);
}

static void keep(void *context, Arena *scratch, const Value *object) {
    Fetch *fetch = context;
    fetch->seen++;
    fetch->failed = fetch->failed || !has_room(fetch);
    if (fetch->failed || !matches(scratch, fetch->query, object))
        return;
    object = object_essentials(scratch, fetch->query->kind, object);
    value_append(fetch->arena, fetch->objects, value_copy(fetch->arena, object));
}

static void fail_request(Fetch *fetch, int status, const Error *error) {
    fetch->failed = true;
    fetch->passing = status != 403 && status != 404;
    fetch->error = *error;
}

static void get_one(Fetch *fetch) {
    SCRATCH(arena);
    const Query *query = fetch->query;
    const char *path =
        kube_path(arena, kinds[query->kind].collection, query->name_space, query->name);
    KubeReply reply = {0};
    Error error;
    if (kube_get(fetch->reader->kube, arena, path, fetch->reader->cancel, &reply, &error))
        keep(fetch, arena, reply.body);
    else if (reply.status != 404)
        fail_request(fetch, reply.status, &error);
}

/* A text with the selector's own punctuation is left to `matches`. */
static const char *field_selector(Arena *arena, const Query *query) {
    const char *path = query->name ? "metadata.name" : query->path;
    const char *text = query->name ? query->name : query->text;
    bool selectable = query->name || (path && text_equal(path, kinds[query->kind].selectable));
    return selectable && !strpbrk(text, ",=\\") ? arena_printf(arena, "%s=%s", path, text) : NULL;
}

static void list_some(Fetch *fetch) {
    SCRATCH(arena);
    ObjectReader *reader = fetch->reader;
    const Query *query = fetch->query;
    bool bulky = query->kind == KIND_NODE || (query->kind == KIND_POD && reader->budget);
    KubeCollection collection = {
        .path = kube_path(arena, kinds[query->kind].collection, query->name_space, NULL),
        .field_selector = field_selector(arena, query),
        .label_selector = text_equal(query->path, PATH_HELD) && text_equal(query->text, "true")
                              ? HELD_LABEL "=true"
                              : NULL,
        .page_size = bulky ? SMALL_PAGE : 0,
        .stop = &fetch->failed,
    };
    int64_t *paused_until_ms = reader->budget
                                   ? recent_cache_item(&reader->budget->oversized,
                                                       kube_collection_query(arena, &collection))
                                   : NULL;
    if (paused_until_ms && clock_now_ms() < *paused_until_ms) {
        fetch->failed = !FAIL(&fetch->error, "they were lately more than the limit");
        return;
    }
    KubeListing listing;
    Error error;
    if (!kube_list(reader->kube, &collection, reader->cancel, keep, fetch, &listing, &error))
        fail_request(fetch, listing.status, &error);
    if (paused_until_ms && fetch->seen > LONGEST_LISTING)
        *paused_until_ms = clock_now_ms() + OVERSIZED_PAUSE_MS;
}

static void release_arena(void *arena) {
    arena_free(arena);
}

static Reading read_cluster(ObjectReader *reader, const Query *query) {
    TokenBucket *budget = reader->budget && !query->essential ? &reader->budget->objects : NULL;
    if (budget && token_bucket_wait_ms(budget, REQUEST_COST, clock_now_ms()) > 0)
        return (Reading){.failure = "too many have been read lately", .passing = true};
    Arena *arena = arena_new();
    Fetch fetch = {reader, query, arena, .objects = value_new(arena, VALUE_ARRAY)};
    if (query->name && !kinds[query->kind].only_listed)
        get_one(&fetch);
    else
        list_some(&fetch);
    if (budget)
        budget->tokens -= (double)(REQUEST_COST + fetch.seen);
    if (fetch.failed) {
        arena_free(arena);
        return (Reading){.failure = arena_strdup(reader->arena, fetch.error.message),
                         .passing = fetch.passing};
    }
    reader->held_bytes += arena_size(arena);
    arena_hold(reader->arena, release_arena, arena);
    return (Reading){.objects = fetch.objects};
}

/* All of a kind; of an object that is there twice, the first. A dump with none of a kind was most
 * likely made without it. */
static Reading read_dumps(ObjectReader *reader, Kind kind) {
    SCRATCH(scratch);
    bool is_core = text_starts_with(kinds[kind].collection, "/api/");
    Value *objects = value_new(reader->arena, VALUE_ARRAY);
    Map seen = {0};
    for (size_t file = 0; file < reader->file_count; file++) {
        for (size_t i = 0; i < reader->files[file].count; i++) {
            const Manifest *item = &reader->files[file].items[i];
            if (is_core ? !manifest_is(item, kinds[kind].kind)
                        : !text_equal(item->kind, kinds[kind].kind))
                continue;
            const char *name = object_name(item->object);
            char *key = arena_printf(scratch, "%s/%s", object_namespace(item->object), name);
            if (!*name || !map_put(&seen, key, key))
                value_append(reader->arena, objects, item->object);
        }
    }
    map_done(&seen, NULL);
    return value_count(objects) ? (Reading){.objects = objects}
                                : (Reading){.failure = "the dump has none"};
}

static const Map *index_of(Arena *arena, Reading *listing, const char *path) {
    Map *index = map_get(&listing->indexes, path);
    if (index)
        return index;
    index = arena_alloc(arena, sizeof *index);
    map_put(&listing->indexes, arena_strdup(arena, path), index);
    for (size_t i = 0; i < value_count(listing->objects); i++) {
        const Value *object = value_at(listing->objects, i);
        Strings texts = query_texts(arena, object, path);
        for (size_t j = 0; j < texts.count; j++) {
            Value *same = map_get(index, texts.items[j]);
            if (!same) {
                same = value_new(arena, VALUE_ARRAY);
                map_put(index, texts.items[j], same);
            }
            value_append(arena, same, object);
        }
    }
    return index;
}

static Reading select_from(Arena *arena, Reading *listing, const Query *query) {
    SCRATCH(scratch);
    const Value *near = listing->objects;
    if (query->name)
        near = map_get(index_of(arena, listing, "metadata.name"), query->name);
    else if (query->path)
        near = map_get(index_of(arena, listing, query->path), query->text);
    else if (query->name_space)
        near = map_get(index_of(arena, listing, "metadata.namespace"), query->name_space);
    Value *objects = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(near); i++)
        if (matches(scratch, query, value_at(near, i)))
            value_append(arena, objects, value_at(near, i));
    return (Reading){.objects = objects};
}

static const char *key_of(Arena *arena, const Query *query) {
    return arena_printf(arena, "%d\n%s\n%s\n%s\n%s", query->kind, text_or(query->name_space, "*"),
                        text_or(query->name, "*"), text_or(query->path, "*"),
                        text_or(query->text, "*"));
}

static Reading *recall(const ObjectReader *reader, const Query *query) {
    SCRATCH(scratch);
    return map_get(&reader->readings, key_of(scratch, query));
}

static Reading *remember(ObjectReader *reader, const Query *query, Reading reading) {
    Reading *kept = arena_alloc(reader->arena, sizeof *kept);
    *kept = reading;
    map_put(&reader->readings, key_of(reader->arena, query), kept);
    return kept;
}

/* All of a kind in a namespace, or in every one. NULL unless it has been read or is `wanted`. */
static Reading *listing_of(ObjectReader *reader, Kind kind, const char *name_space, bool wanted) {
    Query query = {.kind = kind, .name_space = name_space};
    Reading *listing = recall(reader, &query);
    if (listing || !wanted)
        return listing;
    return remember(reader, &query,
                    reader->kube ? read_cluster(reader, &query) : read_dumps(reader, kind));
}

static Reading *read_anew(ObjectReader *reader, const Query *query) {
    SCRATCH(scratch);
    bool whole = !query->name && !query->path;
    Reading *listing =
        listing_of(reader, query->kind, NULL,
                   !reader->kube || reader->habit == LIST_AT_ONCE || (whole && !query->name_space));
    if (!reader->kube && !listing->objects)
        return listing;
    if (!listing || !listing->objects) {
        bool busy = reader->habit != LIST_NEVER && reader->effort[query->kind] >= BUSY_EFFORT;
        listing = listing_of(reader, query->kind, query->name_space, whole || busy);
    }
    if (recall(reader, query))
        return listing;
    if (listing && listing->objects)
        return remember(reader, query, select_from(reader->arena, listing, query));
    reader->effort[query->kind] += field_selector(scratch, query) ? 1 : SCAN_EFFORT;
    return remember(reader, query, read_cluster(reader, query));
}

static void note_failure(ObjectReader *reader, Kind kind, const Reading *reading) {
    SCRATCH(scratch);
    const char *prefix = arena_printf(scratch, "%s objects: ", kinds[kind].kind);
    reader->last_failure = reading->failure;
    reader->passing_failures += reading->passing;
    for (size_t i = 0; i < reader->unchecked.count; i++)
        if (text_starts_with(reader->unchecked.items[i], prefix))
            return;
    strings_append(&reader->unchecked, reader->arena,
                   arena_printf(reader->arena, "%s%s", prefix, reading->failure));
}

static const Value *find(void *context, const Query *query) {
    ObjectReader *reader = context;
    if (!reader->arena)
        reader->arena = arena_new();
    const Reading *reading = recall(reader, query);
    if (!reading)
        reading = read_anew(reader, query);
    else if (query->essential && reading->passing)
        reading = remember(reader, query, read_cluster(reader, query));
    if (!reading->objects)
        note_failure(reader, query->kind, reading);
    return reading->objects;
}

static const char *last_failure(void *context) {
    return ((const ObjectReader *)context)->last_failure;
}

ObjectSource object_reader_source(ObjectReader *reader) {
    return (ObjectSource){find, reader, last_failure};
}

static void index_done(void *index) {
    map_done(index, NULL);
}

static void reading_done(void *reading) {
    map_done(&((Reading *)reading)->indexes, index_done);
}

void object_reader_done(ObjectReader *reader) {
    map_done(&reader->readings, reading_done);
    reader->unchecked = (Strings){0};
    reader->last_failure = NULL;
    reader->held_bytes = 0;
    memset(reader->effort, 0, sizeof reader->effort);
    arena_free(TAKE(reader->arena));
}
