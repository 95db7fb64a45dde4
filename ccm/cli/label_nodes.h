/* The cluster's nodes, for the node check of `label --kubeconfig`. */
#pragma once

#include "cli/context.h"

/* One node for each that the rules can tell apart. Needs the cluster and the resolver open. */
bool label_list_nodes(Context *context, Nodes *ret_nodes);
