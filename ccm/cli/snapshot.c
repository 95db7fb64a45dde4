#include "cli/snapshot.h"

#include "base/text.h"
#include "cli/answers.h"
#include "cli/printed_flags.h"
#include "cli/provider_hint.h"
#include "cli/terminal.h"
#include "cluster/dump.h"
#include "diagnose/audit.h"
#include "doc/dump_file.h"

enum { PVS_PER_PAGE = 500, MOST_NAMED_NODES = 5, FEW_ATTACHMENTS = 500 };

/* What goes unchecked without each part of the view. */
static const char *const part_uses[VIEW_PART_COUNT] = {
    [VIEW_CSI_NODES] = "CSI migration",
    [VIEW_NODES] = "nodes",
    [VIEW_ATTACHMENTS] = "attached nodes",
};

void snapshot_note_unchecked(Snapshot *snapshot, const char *what, const char *why) {
    Arena *arena = snapshot->context->arena;
    strings_insert(&snapshot->unchecked, arena, arena_printf(arena, "%s: %s", what, why));
}

static const Value *without_bulk(Arena *arena, const Value *object) {
    static const char last_applied[] = "kubectl.kubernetes.io/last-applied-configuration";
    static const char *const paths[] = {"metadata.managedFields", "status.images"};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (value_path(object, paths[i]))
            object = value_with(arena, object, paths[i], NULL);
    if (!value_get(value_path(object, "metadata.annotations"), last_applied))
        return object;
    Value *annotations =
        value_edit(arena, value_path(object, "metadata.annotations"), VALUE_OBJECT);
    value_remove(annotations, last_applied);
    return value_with(arena, object, "metadata.annotations", annotations);
}

/* A PV that is in two dumps counts once. */
static bool is_new_pv(Snapshot *snapshot, const char *lasting_name) {
    return text_empty(lasting_name) || !map_put(&snapshot->pvs_by_name, lasting_name, snapshot);
}

static void keep_packed_pv(Snapshot *snapshot, const Value *packed) {
    PackedPvs *pvs = &snapshot->pvs;
    pvs->items = arena_grow(snapshot->context->arena, pvs->items, pvs->count, sizeof(Value *));
    pvs->items[pvs->count++] = packed;
}

static void keep_pv(void *context, Arena *scratch, const Value *object) {
    Snapshot *snapshot = context;
    Arena *arena = snapshot->context->arena;
    if (!is_new_pv(snapshot, arena_strdup(arena, value_path_text(object, "metadata.name"))))
        return;
    if (snapshot->packer)
        keep_packed_pv(snapshot, value_pack(snapshot->packer, object));
    else
        volumes_append(&snapshot->volumes, arena, value_copy(arena, without_bulk(scratch, object)));
}

static bool list_part(Snapshot *snapshot, ViewPart part, unsigned flags) {
    Context *context = snapshot->context;
    KubeListing listing;
    if (cluster_view_list(snapshot->view, context->kube, part, &listing, &context->error))
        return true;
    if (listing.status != 403 || (flags & SNAPSHOT_WHOLE))
        return false;
    snapshot_note_unchecked(snapshot, part_uses[part], context->error.message);
    return true;
}

typedef struct Sample {
    ReflectorOptions feed;
    size_t count;
    bool full;
} Sample;

static void add_to_sample(void *context, Arena *scratch, const Value *object) {
    Sample *sample = context;
    sample->feed.upsert(sample->feed.context, scratch, object);
    sample->full = ++sample->count >= FEW_ATTACHMENTS;
}

/* False on any failure, which the whole listing then reports. */
static bool list_few_attachments(Snapshot *snapshot) {
    Sample sample = {.feed = cluster_view_feed(snapshot->view, VIEW_ATTACHMENTS)};
    sample.feed.collection.page_size = FEW_ATTACHMENTS;
    sample.feed.collection.stop = &sample.full;
    Error unused;
    bool listed = kube_list(snapshot->context->kube, &sample.feed.collection, NULL, add_to_sample,
                            &sample, NULL, &unused);
    snapshot->lacks_attachments = listed && sample.full;
    return listed;
}

static bool read_cluster(Snapshot *snapshot, unsigned flags, Nodes *ret_nodes) {
    static const KubeCollection pvs = {.path = KUBE_PVS, .page_size = PVS_PER_PAGE};
    Context *context = snapshot->context;
    if (!context_open_cluster(context) || !list_part(snapshot, VIEW_CSI_NODES, flags) ||
        !list_part(snapshot, VIEW_NODES, flags))
        return false;
    *ret_nodes = node_store_all(snapshot->view->nodes, context->arena);
    if (ret_nodes->count == 0 && snapshot->unchecked.count == 0)
        snapshot_note_unchecked(snapshot, part_uses[VIEW_NODES], "the cluster has none");
    /* Attachments last, as they change most often. */
    return (!(flags & SNAPSHOT_PVS) ||
            kube_list(context->kube, &pvs, NULL, keep_pv, snapshot, NULL, &context->error)) &&
           (((flags & SNAPSHOT_FEW_ATTACHMENTS) && list_few_attachments(snapshot)) ||
            list_part(snapshot, VIEW_ATTACHMENTS, flags));
}

static bool keep_pvs_of(Snapshot *snapshot, const ManifestFile *file) {
    Error *error = &snapshot->context->error;
    for (size_t i = 0; i < file->count; i++) {
        const Manifest *manifest = &file->items[i];
        if (!manifest_is(manifest, "PersistentVolume"))
            continue;
        SCRATCH(scratch);
        const Value *object = value_unpack(scratch, manifest->object);
        if (!pv_validate(object, error))
            return FAIL(error, "%s:%u: %s", manifest->file, manifest->line, error->message);
        if (!value_is_packed(manifest->object))
            keep_pv(snapshot, scratch, object);
        else if (is_new_pv(snapshot, value_path_text(object, "metadata.name")))
            keep_packed_pv(snapshot, manifest->object);
    }
    return true;
}

/* What is passed over would seem not to exist, and its disks to be orphans. */
static bool check_dump(const ManifestFile *file, const char *name, Error *error) {
    if (value_count(file->source.documents) == 0)
        return FAIL(error, "%s is empty; make it with: kubectl get pv,nodes -o json", name);
    if (file->source.run_on_line)
        return FAIL(error,
                    "%s:%u: a second apiVersion in one document would hide the objects above it; "
                    "put a line with --- between them",
                    name, file->source.run_on_line);
    /* A List names its kind after its items, and YAML that is cut short still parses. */
    for (size_t i = 0; i < file->count; i++)
        if (text_empty(file->items[i].kind))
            return FAIL(error,
                        "%s:%u: this object has no kind, so the dump may be cut short; make it "
                        "with: kubectl get pv,nodes -o json",
                        name, file->items[i].line);
    return true;
}

static bool read_dumps(Snapshot *snapshot, Strings dumps, unsigned flags, Nodes *ret_nodes) {
    SCRATCH(passing);
    Arena *arena = flags & SNAPSHOT_DUMPS ? snapshot->context->arena : passing;
    Error *error = &snapshot->context->error;
    ManifestFile *files = arena_array(arena, dumps.count, sizeof *files);
    if (flags & SNAPSHOT_DUMPS) {
        snapshot->files = files;
        snapshot->file_count = dumps.count;
    }
    size_t object_count = 0;
    for (size_t i = 0; i < dumps.count; i++) {
        if (!dump_file_read(arena, dumps.items[i], snapshot->packer, &files[i], error) ||
            !check_dump(&files[i], manifest_file_name(dumps.items[i]), error))
            return false;
        object_count += files[i].count;
    }
    for (size_t i = 0; i < dumps.count; i++)
        if (!keep_pvs_of(snapshot, &files[i]))
            return false;
    DumpContents contents = dump_fill_view(snapshot->view, files, dumps.count);
    if (object_count > 0 && snapshot->volumes.count + snapshot->pvs.count == 0 &&
        !contents.has[VIEW_NODES])
        return FAIL(error, "%s holds no PV and no node; make it with: kubectl get pv,nodes -o json",
                    manifest_file_name(dumps.items[0]));
    if (!contents.has[VIEW_NODES])
        snapshot_note_unchecked(snapshot, part_uses[VIEW_NODES],
                                "the dump has none (kubectl get pv,nodes,csinodes)");
    else if (!contents.has[VIEW_CSI_NODES])
        snapshot_note_unchecked(snapshot, part_uses[VIEW_CSI_NODES],
                                "the dump has no CSINodes (kubectl get pv,nodes,csinodes)");
    if ((flags & SNAPSHOT_WHOLE) && !contents.has[VIEW_ATTACHMENTS])
        snapshot_note_unchecked(snapshot, part_uses[VIEW_ATTACHMENTS],
                                "the dump has no VolumeAttachments");
    *ret_nodes = node_store_all(snapshot->view->nodes, snapshot->context->arena);
    return true;
}

bool snapshot_take(Snapshot *snapshot, Context *context, Strings dumps, unsigned flags) {
    *snapshot = (Snapshot){.context = context};
    if (!context_open_resolver(context))
        return false;
    snapshot->view = cluster_view_new(context->policy.vocabulary);
    if (flags & SNAPSHOT_PACKED)
        snapshot->packer = packer_new(context->arena, without_bulk);
    Nodes nodes = {0};
    if (!(dumps.count ? read_dumps(snapshot, dumps, flags, &nodes)
                      : read_cluster(snapshot, flags, &nodes)))
        return false;
    snapshot->site = site_of(context->arena, &context->policy, nodes);
    snapshot->site.cluster_flags = printed_cluster_flags(context);
    snapshot->site.cloud_flags = printed_cloud_flags(context);
    resolver_set_cluster_region(context->resolver, nodes_common_region(nodes));
    return true;
}

void snapshot_done(Snapshot *snapshot) {
    site_done(&snapshot->site);
    map_done(&snapshot->pvs_by_name, NULL);
    cluster_view_free(snapshot->view);
}

/* As cluster_view_attached, but the volumes share the site's copy of each node. */
Nodes snapshot_attached(const Snapshot *snapshot, Arena *arena, const char *pv) {
    Strings names = attachments_nodes_of(snapshot->view->attachments, arena, pv);
    if (names.count == 0)
        return (Nodes){0};
    Nodes nodes = {arena_array(arena, names.count, sizeof(Node)), names.count};
    for (size_t i = 0; i < names.count; i++) {
        const Node *known = site_node(&snapshot->site, names.items[i]);
        nodes.items[i] =
            known ? *known : node_store_get(snapshot->view->nodes, arena, names.items[i]);
    }
    return nodes;
}

const Answer **snapshot_answers(Snapshot *snapshot, VolumeSource volumes) {
    const Answer **answers = answers_about(
        snapshot->context, (Inquest){.volumes = volumes,
                                     .verify = true,
                                     .flags = snapshot->wants_facts ? ASK_FACTS : ASK_BACKGROUND,
                                     .shows_progress = true});
    for (size_t i = 0; i < volumes.count; i++)
        if (answers[i] && answers[i]->status == PVL_NOT_MINE)
            answers[i] = NULL;
    return answers;
}

static void insert_copy(Strings *set, Arena *arena, const char *text) {
    if (!strings_contain(*set, text))
        strings_insert(set, arena, arena_strdup(arena, text));
}

void snapshot_find_gaps(const Snapshot *snapshot, const Volume *volume, SnapshotGaps *gaps) {
    Arena *arena = snapshot->context->arena;
    for (size_t i = 0; snapshot->site.nodes.count > 0 && i < volume->attached.count; i++)
        if (!site_node(&snapshot->site, volume->attached.items[i].name))
            strings_insert(&gaps->unknown_nodes, arena,
                           arena_strdup(arena, volume->attached.items[i].name));
    if (audit_lacks_provider(volume)) {
        insert_copy(&gaps->unasked_kinds, arena, volume->pv.kind);
        gaps->unasked++;
    }
}

void snapshot_note_gaps(Snapshot *snapshot, const SnapshotGaps *gaps) {
    SCRATCH(arena);
    Strings named = {gaps->unknown_nodes.items,
                     MIN_OF(gaps->unknown_nodes.count, MOST_NAMED_NODES)};
    size_t more = gaps->unknown_nodes.count - named.count;
    if (named.count > 0)
        snapshot_note_unchecked(
            snapshot, part_uses[VIEW_ATTACHMENTS],
            arena_printf(arena, "no Node was found for %s%s, so no pin is taken to fit there",
                         strings_join(arena, named, ", "),
                         more ? arena_printf(arena, " and %zu more", more) : ""));
    const char *plural = gaps->unasked > 1 ? "s" : "";
    if (gaps->unasked > 0)
        snapshot_note_unchecked(
            snapshot, arena_printf(arena, "the disk%s of %zu PV%s", plural, gaps->unasked, plural),
            arena_printf(arena, "no --cloud-provider answers for %s%s",
                         strings_join(arena, gaps->unasked_kinds, ", "),
                         provider_hint(arena, gaps->unasked_kinds, snapshot->context->providers)));
}

static void find_attached_nodes(Snapshot *snapshot, Volumes volumes) {
    SnapshotGaps gaps = {0};
    for (Volume *volume = volumes.items; volume && volume < volumes.items + volumes.count;
         volume++) {
        volume->attached =
            snapshot_attached(snapshot, snapshot->context->arena, text_or(volume->pv.name, ""));
        snapshot_find_gaps(snapshot, volume, &gaps);
    }
    snapshot_note_gaps(snapshot, &gaps);
}

void snapshot_ask(Snapshot *snapshot, Volumes volumes) {
    const Answer **answers = snapshot_answers(snapshot, volumes_source(&volumes));
    for (size_t i = 0; i < volumes.count; i++)
        if (answers[i])
            volumes.items[i].answer = answers[i];
    find_attached_nodes(snapshot, volumes);
}

bool snapshot_read_attachments(Snapshot *snapshot, Volumes volumes, unsigned flags) {
    if (!list_part(snapshot, VIEW_ATTACHMENTS, flags))
        return false;
    snapshot->lacks_attachments = false;
    find_attached_nodes(snapshot, volumes);
    return true;
}

void snapshot_print_unchecked(const Snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->unchecked.count; i++)
        print_line(STYLE_YELLOW, "Not checked: %s", snapshot->unchecked.items[i]);
}
