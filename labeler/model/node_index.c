#include "model/node_index.h"

#include "base/map.h"
#include "model/affinity.h"

/* The nodes, grouped by some text of theirs. */
typedef struct Grouping {
    Map lists; /* of NodeList */
    const Node *first;
} Grouping;

struct NodeIndex {
    Arena *arena;
    Nodes nodes;
    const Vocabulary *vocabulary;
    Grouping by_name, by_signature;
    Map by_key; /* of Grouping */
};

static void grouping_done(void *grouping) {
    map_done(&((Grouping *)grouping)->lists, NULL);
}

static void release_index(void *held) {
    NodeIndex *index = held;
    grouping_done(&index->by_name);
    grouping_done(&index->by_signature);
    map_done(&index->by_key, grouping_done);
}

NodeIndex *node_index_new(Arena *arena, Nodes nodes, const Vocabulary *vocabulary) {
    NodeIndex *index = arena_alloc(arena, sizeof *index);
    *index = (NodeIndex){.arena = arena, .nodes = nodes, .vocabulary = vocabulary};
    arena_hold(arena, release_index, index);
    return index;
}

static void append(NodeList *list, Arena *arena, const Node *node) {
    list->items = arena_grow(arena, list->items, list->count, sizeof(const Node *));
    list->items[list->count++] = node;
}

static void group(Grouping *grouping, Arena *arena, const char *text, const Node *node) {
    if (!text)
        return;
    NodeList *list = map_get(&grouping->lists, text);
    if (!list)
        map_put(&grouping->lists, arena_strdup(arena, text),
                list = arena_alloc(arena, sizeof *list));
    append(list, arena, node);
    grouping->first = grouping->first ? grouping->first : node;
}

static NodeList members(const Grouping *grouping, const char *text) {
    const NodeList *list = text ? map_get(&grouping->lists, text) : NULL;
    return list ? *list : (NodeList){0};
}

static const Node *first_of(NodeList list) {
    return list.count > 0 ? list.items[0] : NULL;
}

const Node *node_index_named(NodeIndex *index, const char *name) {
    for (size_t i = index->by_name.first ? index->nodes.count : 0; i < index->nodes.count; i++)
        group(&index->by_name, index->arena, index->nodes.items[i].name, &index->nodes.items[i]);
    return first_of(members(&index->by_name, name));
}

static const Grouping *by_label(NodeIndex *index, const char *key) {
    Grouping *grouping = map_get(&index->by_key, key);
    if (grouping)
        return grouping;
    grouping = arena_alloc(index->arena, sizeof *grouping);
    map_put(&index->by_key, arena_strdup(index->arena, key), grouping);
    for (size_t i = 0; i < index->nodes.count; i++)
        group(grouping, index->arena, node_label(&index->nodes.items[i], key),
              &index->nodes.items[i]);
    return grouping;
}

const Node *node_index_with_key(NodeIndex *index, const char *key) {
    return by_label(index, key)->first;
}

const Node *node_index_with_label(NodeIndex *index, const char *key, const char *value) {
    return first_of(members(by_label(index, key), value));
}

Strings node_index_values(NodeIndex *index, Arena *arena, const char *key) {
    const Map *groups = &by_label(index, key)->lists;
    Strings values = {0};
    const NodeList *alike;
    for (size_t at = 0; (alike = map_next(groups, &at));)
        strings_insert(&values, arena, node_label(alike->items[0], key));
    return values;
}

static const Grouping *by_signature(NodeIndex *index) {
    for (size_t i = index->by_signature.first ? index->nodes.count : 0; i < index->nodes.count;
         i++) {
        SCRATCH(scratch);
        const Node *node = &index->nodes.items[i];
        group(&index->by_signature, index->arena, node_signature(scratch, node, index->vocabulary),
              node);
    }
    return &index->by_signature;
}

NodeList node_list_of(Arena *arena, Nodes nodes) {
    NodeList list = {arena_array(arena, nodes.count, sizeof(const Node *)), nodes.count};
    for (size_t i = 0; i < nodes.count; i++)
        list.items[i] = &nodes.items[i];
    return list;
}

static int by_place(const void *left, const void *right) {
    const Node *a = *(const Node *const *)left, *b = *(const Node *const *)right;
    return (a > b) - (a < b);
}

static NodeList in_order(NodeList list) {
    if (list.count > 0)
        qsort(list.items, list.count, sizeof(const Node *), by_place);
    return list;
}

/* Adds the nodes whose label has one of the expression's values. False once the list is no shorter
 * than that of all nodes. */
static bool add_listed(NodeIndex *index, Arena *arena, const Value *expression, NodeList *list) {
    const Grouping *grouping = by_label(index, expression_key(expression));
    const Value *values = value_get(expression, "values");
    for (size_t i = 0; i < value_count(values); i++) {
        NodeList listed = members(grouping, value_text(value_at(values, i)));
        if (list->count + listed.count >= index->nodes.count)
            return false;
        for (size_t j = 0; j < listed.count; j++)
            append(list, arena, listed.items[j]);
    }
    return true;
}

/* Adds the nodes that the terms can tell from others of their signature. False if any may be. */
static bool add_singled_out(NodeIndex *index, Arena *arena, const Value *terms, NodeList *list) {
    for (size_t i = 0; i < value_count(terms); i++) {
        const Value *expressions = term_expressions(value_at(terms, i));
        for (size_t j = 0; j < value_count(expressions); j++) {
            const Value *expression = value_at(expressions, j);
            if (!is_topology_key(index->vocabulary, expression_key(expression)) &&
                !(expression_is_in(expression) && add_listed(index, arena, expression, list)))
                return false;
        }
    }
    return true;
}

NodeList node_index_standing_for_all(NodeIndex *index, Arena *arena, const Demands *demands) {
    NodeList list = {0};
    if (!add_singled_out(index, arena, demands->terms, &list) ||
        !add_singled_out(index, arena, demands->migrated_terms, &list))
        return node_list_of(arena, index->nodes);
    NodeList singled_out = in_order(list);
    const Map *groups = &by_signature(index)->lists;
    const NodeList *alike;
    for (size_t at = 0; (alike = map_next(groups, &at));) {
        size_t i = 0;
        while (i < alike->count && singled_out.count > 0 &&
               bsearch(&alike->items[i], singled_out.items, singled_out.count, sizeof(const Node *),
                       by_place))
            i++;
        if (i < alike->count)
            append(&list, arena, alike->items[i]);
    }
    return in_order(list);
}

NodeList node_index_listed_in(NodeIndex *index, Arena *arena, const Value *terms) {
    NodeList list = {0};
    bool narrowed = value_count(terms) > 0;
    for (size_t i = 0; narrowed && i < value_count(terms); i++) {
        const Value *expressions = term_expressions(value_at(terms, i)), *listing = NULL;
        for (size_t j = 0; !listing && j < value_count(expressions); j++)
            if (expression_is_in(value_at(expressions, j)) &&
                !is_topology_key(index->vocabulary, expression_key(value_at(expressions, j))))
                listing = value_at(expressions, j);
        narrowed = listing && add_listed(index, arena, listing, &list);
    }
    return narrowed ? in_order(list) : node_list_of(arena, index->nodes);
}
