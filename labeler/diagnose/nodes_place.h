/* Affinities that name a place which the nodes do not know: a host that has gone, a storage zone,
 * a value of a driver's own key, or a node by a field that is never looked at. */
#pragma once

#include "diagnose/finding.h"
#include "rules/site.h"

bool pv_is_on_host(const Pv *pv);
/* Whether each of its terms lists single nodes, so that no new node can meet it. */
bool pv_names_its_hosts(const Site *site, const Pv *pv);

/* Each of these is false, and leaves the finding alone, unless that is the cause. */
bool explain_gone_host(Arena *arena, const Site *site, const Pv *pv, Finding *finding);
/* `values` are the zones that the PV asks for, and no node is in. */
bool explain_storage_zone(Arena *arena, const Site *site, const Volume *volume, Strings values,
                          Finding *finding);
bool explain_driver_place(Arena *arena, const Site *site, const Pv *pv, const Value *expression,
                          Finding *finding);

/* The nodes that the terms name by matchFields; none unless each term names some. */
Strings terms_named_nodes(Arena *arena, const Value *terms);
/* Adds a finding if the PV counts on matchFields. `node` is its pod's, or NULL. */
void diagnose_match_fields(Arena *arena, const Site *site, const Volume *volume, const Node *node,
                           Findings *findings);
