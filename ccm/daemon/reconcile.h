/* One PV's turn: plan, write, tell the user, and decide when to look again. */
#pragma once

#include "daemon/attachments.h"
#include "daemon/node_store.h"
#include "daemon/nudger.h"
#include "daemon/pv_queue.h"

typedef struct Reconciler {
    const Policy *policy;
    int64_t hold_timeout_ms; /* 0: none */
    bool dry_run;
    PvWriter writer;
    EventRecorder *events; /* or NULL */
    NodeStore *nodes;
    Attachments *attachments;
    PvQueue *queue;
    Nudger *nudger;
} Reconciler;

PvResult reconcile(const Reconciler *reconciler, Arena *arena, PvTurn *turn, const Answer *answer);
