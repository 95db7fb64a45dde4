/* One claim of a case, as the files of the binding stage see it. */
#pragma once

#include "diagnose/case.h"

/* Without the flag, persistentVolumeClaimRetentionPolicy can delete the disks of all replicas. */
#define ORPHANING "with --cascade=orphan, or every replica's claim may go with it"
#define PV_BY_HAND "on Retain, with a node affinity for where the disk is and a claimRef"

typedef struct ClaimCase {
    const Case *subject;
    const Claim *claim;
    const char *title; /* "namespace/name" */
    Findings *findings;
} ClaimCase;

/* Adds the finding as an error about this claim. Always true, for "a cause was found". */
bool claim_report(const ClaimCase *claim_case, Finding finding);

/* The pod's volume that the claim is made from, if it is an ephemeral one; else NULL. */
const Value *claim_ephemeral_volume(const ClaimCase *claim_case);
/* The pod's StatefulSet, if the claim is named as its volumeClaimTemplates name theirs. */
const char *claim_stateful_set(const ClaimCase *claim_case);
/* How an unbound claim gets `settings` that cannot be changed in place, in whole sentences. */
const char *claim_recreation_advice(const ClaimCase *claim_case, const char *settings);
/* The claim's StorageClass. Known and NULL if it names none. */
Lookup claim_class(const ClaimCase *claim_case);
/* The nodes that the pod's selector and its bound volumes leave, cordoned ones apart. */
Nodes claim_candidate_nodes(const ClaimCase *claim_case);

/* Whether the object is so new that controllers may not have got to it. */
bool is_brand_new(const Case *subject, const Value *object);
