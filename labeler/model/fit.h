/* A volume's way to a pod on one node: bind, schedule, attach, mount. It is tested against the
 * real binder, scheduler and kubelet. Where the disk itself is, placement.h says. */
#pragma once

#include "model/node.h"
#include "model/pv.h"

typedef struct ZoneLabel {
    const char *key;
    Strings values;
} ZoneLabel;

/* All that a PV asks of a node. */
typedef struct Demands {
    const Driver *driver;
    const char *driver_name; /* NULL if no CSI driver serves it */
    bool in_tree;
    const Value *terms;
    const Value *migrated_terms; /* the terms after CSI migration has rewritten them */
    const char *untranslatable;  /* the key of a label that makes that rewriting fail, or NULL */
    ZoneLabel labels[STANDARD_KEY_COUNT];
    size_t label_count;
} Demands;

/* In the order in which a pod meets them. */
typedef enum {
    FIT_ALLOWED,
    FIT_UNTRANSLATABLE,
    FIT_AFFINITY_CONFLICT, /* the scheduler's VolumeBinding filter */
    FIT_ZONE_CONFLICT,     /* its VolumeZone filter */
    FIT_NO_DRIVER,         /* the volume's CSI driver does not run on the node */
    FIT_UNMOUNTABLE,       /* the kubelet refuses what the scheduler allows */
} Fit;

Demands demands_of(Arena *arena, const Pv *pv);

/* Bind: whether the scheduler may pick the PV for a WaitForFirstConsumer claim on this node. */
bool demands_bind_on(const Demands *demands, const Node *node);
/* Schedule, attach and mount, for a PV that is bound. */
Fit demands_fit(const Demands *demands, const Node *node);
/* Attach and mount alone, for a pod that is on the node already. */
Fit demands_fit_placed(const Demands *demands, const Node *node);
/* All four, for the pod that makes the scheduler bind the PV. Its labels do not count yet. */
Fit demands_fit_unbound(const Demands *demands, const Node *node);

/* The terms that the scheduler matches this node against; none admit every node. */
const Value *demands_scheduler_terms(const Demands *demands, const Node *node);
bool demands_migrated_on(const Demands *demands, const Node *node);
/* False only if the node's CSINode shows that the driver is absent. */
bool demands_driver_runs_on(const Demands *demands, const Node *node);
bool zone_label_allows(const ZoneLabel *label, const Node *node);
/* The key of a label or expression that the node fails at some stage, or NULL. */
const char *demands_unmet_key(const Demands *demands, const Node *node);

/* The terms of a pod's required node affinity. */
const Value *pod_node_terms(const Value *pod);
/* Whether a pod's own nodeSelector and required node affinity allow the node. */
bool pod_selects_node(const Value *pod, const Node *node);
