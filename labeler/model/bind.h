/* How pods name their claims, and which PV an unbound claim could get. */
#pragma once

#include "doc/value.h"

#define BETA_CLASS_ANNOTATION "volume.beta.kubernetes.io/storage-class"
#define HIDDEN_CLASS "pv-labeler-held" /* in that annotation, it hides a held PV from claims */
#define NUDGE_ANNOTATION                                                                           \
    "pv-labeler/volume-released-at" /* changed on a claim, it wakes the binder */

/* The claim behind one of the pod's spec.volumes, or NULL if it is another sort of volume. */
const char *pod_volume_claim(Arena *arena, const Value *pod, const Value *volume);
Strings pod_claims(Arena *arena, const Value *pod); /* all of them, as a sorted set */

/* "namespace/name" of a claimRef or a claim's metadata. As for the binder, no part has a default.
 */
const char *claim_reference_title(Arena *arena, const Value *reference);

/* The class that a claim or PV names, by beta annotation or field; NULL if it names none. A hidden
 * PV has the class that it will get back. */
const char *storage_class_of(const Value *object);

typedef enum {
    MATCH_NONE,
    MATCH_POSSIBLE, /* the PV is free, and is what the claim asks for */
    MATCH_RESERVED, /* its claimRef names the claim */
} ClaimMatch;

ClaimMatch claim_match(const Value *claim, const Value *pv);

#define SELECTED_NODE_ANNOTATION "volume.kubernetes.io/selected-node"
#define PROVISIONER_ANNOTATION "volume.kubernetes.io/storage-provisioner"
#define BETA_PROVISIONER_ANNOTATION "volume.beta.kubernetes.io/storage-provisioner"

/* What a claim asks for and a PV is not, as bits. */
enum {
    DIFFERS_IN_CLASS = 1 << 0,
    DIFFERS_IN_LABELS = 1 << 1,
    DIFFERS_IN_SIZE = 1 << 2,
    DIFFERS_IN_ACCESS = 1 << 3,
    DIFFERS_IN_VOLUME_MODE = 1 << 4,
    DIFFERS_IN_ATTRIBUTES = 1 << 5,
    /* These are about the volume itself. The other two only steer the search. */
    DIFFERS_IN_KIND =
        DIFFERS_IN_SIZE | DIFFERS_IN_ACCESS | DIFFERS_IN_VOLUME_MODE | DIFFERS_IN_ATTRIBUTES,
};

unsigned claim_differences(const Value *claim, const Value *pv);
/* Those that keep the two apart. The binder overlooks the selector if the claim names the PV, the
 * class too if the PV names the claim, and everything if each names the other. */
unsigned claim_obstacles(const Value *claim, const Value *pv);

/* Whether the PV's claimRef has the claim's namespace and name, and its uid or none. */
bool claim_is_named_by(const Value *claim, const Value *pv);

bool class_binds_late(const Value *class);
bool class_provisions(const Value *class); /* false for NULL */
bool class_is_default(const Value *class);
/* Whether its allowedTopologies admit a node with these labels. */
bool class_allows(const Value *class, const Value *node_labels);
/* The largest volume that a CSIStorageCapacity offers a node with these labels, or NULL. */
const char *capacity_offered(const Value *capacity, const Value *node_labels);
