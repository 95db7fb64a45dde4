/* Finds nodes by name or label without a look at each. It is built as it is asked. Not thread-safe.
 */
#pragma once

#include "model/fit.h"

typedef struct NodeIndex NodeIndex;

/* It lives in the arena, and borrows the rest. */
NodeIndex *node_index_new(Arena *arena, Nodes nodes, const Vocabulary *vocabulary);

/* These give the first such node, or NULL. */
const Node *node_index_named(NodeIndex *index, const char *name);
const Node *node_index_with_key(NodeIndex *index, const char *key);
const Node *node_index_with_label(NodeIndex *index, const char *key, const char *value);
/* The values that the nodes have for a label, sorted. */
Strings node_index_values(NodeIndex *index, Arena *arena, const char *key);

typedef struct NodeList {
    const Node **items;
    size_t count;
} NodeList;

/* In their order, all the nodes but some that meet and fail the demands just as an earlier one
 * does. For a PV that names its host, those are few. */
NodeList node_index_standing_for_all(NodeIndex *index, Arena *arena, const Demands *demands);
/* In their order, all the nodes but some that the terms shut out by a list of values. */
NodeList node_index_listed_in(NodeIndex *index, Arena *arena, const Value *terms);
NodeList node_list_of(Arena *arena, Nodes nodes);
