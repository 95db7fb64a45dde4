/* The cluster's nodes, with what their CSINodes say, for the commands. */
#pragma once

#include "base/map.h"
#include "cli/context.h"

typedef struct NodeLister {
    Arena *arena;
    Map plugins; /* of Strings, by node; for the owner to free */
    Nodes nodes;
} NodeLister;

/* These copy what counts of an object to the NodeLister in `context`. Add the CSINodes first. */
void node_lister_add_csi_node(void *context, Arena *scratch, const Value *object);
void node_lister_add_node(void *context, Arena *scratch, const Value *object);

/* All of them, in context->arena. Needs the cluster open; sets context->error on failure. */
bool cluster_nodes_list(Context *context, Nodes *ret_nodes);
