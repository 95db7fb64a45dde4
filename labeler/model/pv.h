/* What the rules need to know about a PersistentVolume, read once from its tree. */
#pragma once

#include "base/error.h"
#include "doc/value.h"
#include "model/drivers.h"
#include "model/topology.h"

#define FIELD_MANAGER "pv-labeler" /* marks our own writes */
#define IGNORE_KEY "pv-labeler/ignore"
#define HELD_LABEL "pv-labeler/held"
#define HELD_REGION "pv-labeler-held"                   /* a region that no node is in */
#define HELD_REGION_ANNOTATION "pv-labeler/held-region" /* the region label that it replaced */
#define HELD_REASON_ANNOTATION "pv-labeler/held-reason" /* why the look-up failed */
#define ADDED_ANNOTATION "pv-labeler/added"             /* what we appended to the affinity */
#define PROVISIONED_BY_ANNOTATION "pv.kubernetes.io/provisioned-by"
#define RESTORE_LABEL "velero.io/restore-name"

typedef struct Pv {
    const Value *object;
    const char *name;  /* never NULL: generateName, or "(unnamed)", before it has one */
    const char *phase; /* "" in a manifest */
    const Value *labels, *annotations, *claim_ref;
    const Value *affinity; /* spec.nodeAffinity */
    const Value *terms;    /* its required.nodeSelectorTerms */
    const char *kind;      /* "awsElasticBlockStore", "csi:ebs.csi.aws.com"; "" with no source */
    const Driver *driver;  /* never NULL */
    const Value *source;   /* spec.awsElasticBlockStore, spec.csi */
    bool exempt;           /* opted out, being deleted, or a provisioner's placeholder */
    bool placeholder;      /* its id stands for a disk that is yet to be made */
    bool dynamic;          /* provisioned dynamically, and not a restore */
    bool held;
} Pv;

/* Takes any tree: a field of the wrong type reads as absent. */
Pv pv_read(Arena *arena, const Value *object);
/* Refuses a PV whose labels, annotations, source or affinity have the wrong shape or size. */
bool pv_validate(const Value *object, Error *error);

const char *pv_label(const Pv *pv, const char *key);
bool pv_is_ignored(const Pv *pv);       /* exempt, and not just because it is being deleted */
bool pv_deletes_its_disk(const Pv *pv); /* once its claim goes */
bool pv_is_retained(const Pv *pv);
/* Whether its claim has gone, so that no pod can come to it, wherever the nodes are. */
bool pv_is_released(const Pv *pv);
/* "namespace/name", or NULL if it names none. A missing namespace reads as "default". */
const char *pv_claim_name(Arena *arena, const Pv *pv);
bool pv_is_csi(const Pv *pv);
bool pv_is_translated_at_mount(const Pv *pv); /* see TRANSLATE_AT_MOUNT */
/* The CSI driver that serves it, after migration if it is in-tree; NULL if there is none. */
const char *pv_driver_name(const Pv *pv);

typedef enum {
    AUTHOR_UNKNOWN, /* a webhook wrote it, or the PV is older than the record of who wrote what */
    AUTHOR_LABELER,
    AUTHOR_OTHER,
} Author;

Author pv_label_author(const Pv *pv, const char *key);
/* The part of metadata.managedFields that the rules ask pv_label_author about, or NULL. */
const Value *pv_label_authors(Arena *arena, const Pv *pv);
