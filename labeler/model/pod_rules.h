/* The scheduler's InterPodAffinity and PodTopologySpread filters: where other pods let a pod go. */
#pragma once

#include "model/node_index.h"
#include "model/objects.h"

typedef enum {
    RULE_ANTI_AFFINITY,
    RULE_THEIR_ANTI_AFFINITY, /* of a pod that is there already */
    RULE_AFFINITY,
    RULE_SPREAD,
} RuleSort;

typedef struct Resident {
    const Value *pod;
    const Node *node;
} Resident;

/* A required term or constraint, with the pods that count for it. */
typedef struct PodRule {
    RuleSort sort;
    const char *key;
    const Value *term;
    Resident *residents;
    size_t count;
    /* For a spread: the fewest such pods in any domain, and that domain, unless some are missing.
     */
    size_t fewest;
    const char *emptiest;
} PodRule;

typedef struct PodRules {
    Arena *arena;
    const ObjectSource *source;
    const Value *pod;
    Nodes nodes;      /* all of the cluster */
    NodeIndex *index; /* of those */
    PodRule *items;
    size_t count;
    bool incomplete; /* a rule was left out, as its pods could not be read */
} PodRules;

/* The pod's own rules. Reads nothing for a pod that has none. */
PodRules pod_rules_read(Arena *arena, const ObjectSource *source, const Value *pod, Nodes nodes,
                        NodeIndex *index);
/* Adds the anti-affinity that any of these pods has against it. */
void pod_rules_add_theirs(PodRules *rules, const Value *pods);

typedef struct Breach {
    const PodRule *rule;   /* NULL if the node is allowed; valid until rules are added */
    const char *domain;    /* the node's value for the rule's key; NULL if it lacks the label */
    const Resident *other; /* the pod in the way or, for an affinity, one elsewhere; or NULL */
    size_t present, skew;  /* for a spread: the pods in the domain, and the skew with this one */
} Breach;

Breach pod_rule_breach(const PodRules *rules, const PodRule *rule, const Node *node);
