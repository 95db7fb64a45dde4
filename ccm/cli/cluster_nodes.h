/* The cluster's nodes, with what their CSINodes say, for the commands. */
#pragma once

#include "cli/context.h"

/* All of them, in context->arena. Needs the cluster open; sets context->error on failure. */
bool cluster_nodes_list(Context *context, Nodes *ret_nodes);
