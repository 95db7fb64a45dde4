/* What the rules need to know about nodes. */
#pragma once

#include "doc/value.h"
#include "model/drivers.h"
#include "model/topology.h"

#define MIGRATED_ANNOTATION "storage.alpha.kubernetes.io/migrated-plugins"

typedef struct Node {
    const char *name;
    const Value *labels;
    bool schedulable;         /* not cordoned */
    Strings migrated_plugins; /* from its CSINode */
    /* The CSI drivers that run on it, each with its topology keys. NULL if it has no CSINode. */
    const Value *drivers;
} Node;

typedef struct Nodes {
    Node *items;
    size_t count;
} Nodes;

/* Gives every node, with all its labels, to code that was handed only the distinct ones. */
typedef struct NodeSource {
    Nodes (*list)(void *context, Arena *arena); /* NULL if there are no others */
    void *context;
} NodeSource;

/* Borrows from both objects. `csi_node` may be NULL. */
Node node_read(Arena *arena, const Value *object, const Value *csi_node);
/* The parts of a Node or CSINode that node_read uses, for a store to keep. They borrow too. */
const Value *node_essentials(Arena *arena, const Value *object);
const Value *csi_node_essentials(Arena *arena, const Value *csi_node);
NodeSource nodes_source(const Nodes *nodes); /* borrows them */
void nodes_append(Nodes *nodes, Arena *arena, Node node);

const char *node_label(const Node *node, const char *key);
bool node_meets(const Node *node, const Value *expression);
/* Whether its CSINode says that this driver labels it with the key. */
bool node_driver_has_key(const Node *node, const char *driver, const char *key);
/* Whether it has a label that the driver sets. Those stay while the driver restarts. */
bool node_has_label_of(const Node *node, const Driver *driver);
bool node_has_standard_label(const Node *node);
/* Its GA region, else its beta one; NULL with none. */
const char *node_region(const Node *node);
/* Its GA zone, else its beta one, else a driver's; NULL with none. */
const char *node_zone(const Node *node, const Vocabulary *vocabulary);

bool nodes_contain(Nodes nodes, const char *name);
/* Whether the CSINode of any lists the driver, which may be NULL. */
bool nodes_have_driver(Nodes nodes, const char *driver);
/* The sorted set of what they have under the key. */
Strings nodes_label_values(Arena *arena, Nodes nodes, const char *key);
/* The sorted set of node_zone over the nodes. */
Strings nodes_zones(Arena *arena, Nodes nodes, const Vocabulary *vocabulary);

/* The sorted set of their GA, else beta, region labels. */
Strings nodes_regions(Arena *arena, Nodes nodes);
/* The one region that they name; NULL with none or several. */
const char *nodes_common_region(Nodes nodes);

/* Equal for nodes that the labelling rules cannot tell apart. */
const char *node_signature(Arena *arena, const Node *node, const Vocabulary *vocabulary);
/* One node for each signature: all that plan_pv needs, however large the cluster. */
Nodes nodes_distinct(Arena *arena, Nodes nodes, const Vocabulary *vocabulary);
