/* Why no node takes a PV. The node that comes closest tells: what it lacks is the cause. */
#pragma once

#include "diagnose/finding.h"
#include "rules/site.h"

/* Equal for PVs that make the same demands of a node. */
const char *demands_key(Arena *arena, const Pv *pv);

/* Adds why the kubelet of `node` cannot mount the volume, if it cannot. */
void diagnose_own_node(Arena *arena, const Site *site, const Volume *volume, const Node *node,
                       Findings *findings);
/* Adds why the PV fits on no schedulable node, if that is so. */
void diagnose_nodes(Arena *arena, Site *site, const Volume *volume, Findings *findings);
