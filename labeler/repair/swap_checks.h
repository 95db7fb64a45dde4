/* What stands in the way of a swap. Each gives the reason as a clause, or NULL if nothing does. */
#pragma once

#include "model/pv.h"

/* Of a PV that is about to be changed. */
const char *swap_check_pv(Arena *arena, const Pv *pv);
/* Whether `claim`, which may be NULL, is the PV's very claim, and is not being deleted. */
bool swap_claim_lives(const Value *pv, const Value *claim);
/* The same, and it is not being resized. With `stops_pods`, it must also outlive its pods. */
const char *swap_check_claim(Arena *arena, const Value *pv, const Value *claim, bool stops_pods);
/* `claims` are all those of the pod's namespace. */
const char *swap_check_eviction(Arena *arena, const Value *pod, const Value *claims);

/* Whether the pod was created with its spec.nodeName, and so went round the scheduler. */
bool pod_names_its_node(const Value *pod);

typedef struct QuotaNeeds {
    double claims, snapshots, bytes;
} QuotaNeeds;

const char *swap_check_quotas(Arena *arena, const Value *quotas, QuotaNeeds needs);
/* Whether the driver, with this class, can restore a snapshot in the zone. */
const char *swap_check_restoring(Arena *arena, const Pv *pv, const Value *class, const char *zone);
/* The class called `wanted` or, for NULL, the driver's default or only one that will do. */
const char *swap_choose_snapshot_class(Arena *arena, const Pv *pv, const Value *classes,
                                       const char *wanted, const char **ret_name);
