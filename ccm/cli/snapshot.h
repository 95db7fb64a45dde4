/* The PVs and nodes that `audit`, `explain` and `migrate` work on, from a cluster or a dump. */
#pragma once

#include "cli/context.h"
#include "cluster/view.h"
#include "diagnose/diagnosis.h"
#include "doc/manifest.h"

/* Nodes, CSINodes and attachments are always read. */
typedef enum {
    SNAPSHOT_PVS = 1,
    SNAPSHOT_WHOLE = 2,  /* for a writer: fail, rather than go on, if a kind may not be listed */
    SNAPSHOT_DUMPS = 4,  /* keep the dumps, for their other objects */
    SNAPSHOT_PACKED = 8, /* pack the dumps' objects, and put the PVs in `pvs`, not in `volumes` */
    SNAPSHOT_FEW_ATTACHMENTS = 16, /* of very many, read only some: see `lacks_attachments` */
} SnapshotFlags;

typedef struct PackedPvs {
    const Value **items;
    size_t count;
} PackedPvs;

/* Lives in the context's arena, but for its view and maps. */
typedef struct Snapshot {
    Context *context;
    ClusterView *view;
    Site site;
    Volumes volumes;
    PackedPvs pvs;
    Packer *packer; /* with SNAPSHOT_PACKED */
    bool lacks_attachments;
    Strings unchecked; /* what could not be checked, and why */
    Map pvs_by_name;
    bool wants_facts;          /* set it for snapshot_ask to get the disks' facts too */
    const ManifestFile *files; /* with SNAPSHOT_DUMPS */
    size_t file_count;
} Snapshot;

/* Reads the dumps, or with none the cluster, and loads the providers. Either way, call
 * snapshot_done. Sets the context's error. */
bool snapshot_take(Snapshot *snapshot, Context *context, Strings dumps, unsigned flags);
void snapshot_done(Snapshot *snapshot);
static inline void snapshot_done_at_exit(Snapshot *snapshot) {
    snapshot_done(snapshot);
}

/* Fills in each volume's answer and attached nodes, and notes in `unchecked` the clouds that have
 * no provider and the attached nodes that are unknown. */
void snapshot_ask(Snapshot *snapshot, Volumes volumes);
/* Ends `lacks_attachments`, for these volumes too. Sets the context's error. Of the flags, only
 * SNAPSHOT_WHOLE counts. */
bool snapshot_read_attachments(Snapshot *snapshot, Volumes volumes, unsigned flags);

/* The steps of snapshot_ask, for volumes that are not all in memory. */
typedef struct SnapshotGaps {
    Strings unknown_nodes, unasked_kinds;
    size_t unasked;
} SnapshotGaps;
const Answer **snapshot_answers(Snapshot *snapshot, VolumeSource volumes);
Nodes snapshot_attached(const Snapshot *snapshot, Arena *arena, const char *pv);
void snapshot_find_gaps(const Snapshot *snapshot, const Volume *volume, SnapshotGaps *gaps);
void snapshot_note_gaps(Snapshot *snapshot, const SnapshotGaps *gaps);

void snapshot_print_unchecked(const Snapshot *snapshot);
void snapshot_note_unchecked(Snapshot *snapshot, const char *what, const char *why);
