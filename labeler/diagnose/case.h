/* A pod, or a claim by itself, with all that the diagnosis may look at. */
#pragma once

#include "diagnose/finding.h"
#include "model/objects.h"
#include "rules/site.h"

enum { POD_MOST_CLAIMS = 256 };
/* Begins the name of an inline volume's made-up PV. No real PV's name has a colon. */
#define INLINE_PREFIX "inline:"

typedef struct Claim {
    const char *name;
    const char *volume_name; /* in the pod's spec.volumes */
    const Value *object;     /* NULL if there is no such claim */
    const Value *pv;         /* the one that it has or waits for; NULL if none is known */
    bool bound;
} Claim;

typedef struct PodVolumes {
    Claim *claims;
    size_t count;
    /* Each PV once, then the disks and CSI volumes that are written in the pod. Those have an
     * `inline_name` and no claim; diagnose_case rewords what the stages say of their "PV". */
    Volumes volumes;
} PodVolumes;

/* Fills in each volume's answer and attached nodes. */
typedef struct VolumeAsker {
    void (*ask)(void *context, Arena *arena, Volumes volumes); /* may be NULL */
    void *context;
} VolumeAsker;

typedef struct Case {
    Arena *arena;
    Site *site;
    const ObjectSource *objects;
    const Value *pod; /* NULL for a claim by itself */
    const char *name_space;
    PodVolumes volumes;
    int64_t now_unix_ms;
    VolumeAsker asker; /* for the other volumes of the pods that wait for a claim */
} Case;

const char *claim_title(const Case *subject, const Claim *claim); /* "namespace/name" */
/* Whether the timestamp, which may be NULL, is less than `span_ms` ago. */
bool happened_within(const Case *subject, const char *timestamp, int64_t span_ms);

/* One object that must be known. One that does not exist is no error, but NULL. */
bool case_fetch(const ObjectSource *objects, Kind kind, const char *name_space, const char *name,
                const Value **ret_object, Error *error);

/* Both borrow from the source, and fail if a claim or its PV cannot be read. */
bool pod_volumes_add_claim(PodVolumes *volumes, const ObjectSource *objects, Arena *arena,
                           const char *name_space, const char *name, Error *error);
bool pod_volumes_add_pod(PodVolumes *volumes, const ObjectSource *objects, Arena *arena,
                         const Value *pod, Error *error);

/* A made-up PV for one of a pod's spec.volumes; NULL unless that is a disk or a CSI volume. */
const Value *inline_volume_as_pv(Arena *arena, const Value *volume);
/* Whether pod_volumes_add_pod would find anything. */
bool pod_has_volumes(const Value *pod);
