/* A text of JSON values or YAML documents and, for editing it, where each value stands. */
#pragma once

#include "doc/encoding.h"
#include "doc/value.h"

typedef enum {
    SPAN_SCALAR,
    SPAN_ALIAS,
    SPAN_FLOW,  /* in brackets, as is every collection in JSON */
    SPAN_BLOCK, /* by indentation */
} SpanStyle;

/* A value as it is written. Unlike the tree, spans show repeated keys, aliases and `<<`. */
typedef struct Span {
    const Value *value;
    SpanStyle style;
    size_t start, end;         /* in bytes, with any anchor or tag */
    size_t entry_start;        /* of its key, or of its dash in a block sequence; else `start` */
    size_t entry_end;          /* of that key or dash */
    const char *key;           /* NULL unless its parent is a mapping */
    bool merges;               /* its key is `<<` */
    size_t number;             /* counts the text's spans from 0 */
    const struct Span *anchor; /* what an alias stands for */
    struct Span *first, *last, *next;
} Span;

typedef enum { SOURCE_VALUES_ONLY, SOURCE_WITH_SPANS } SourceOptions;

typedef struct Source {
    Text text;
    bool is_json;
    const Value *documents; /* an array; a blank document is a null */
    const Span *spans;      /* of that array; NULL unless asked for */
    size_t span_count;
    uint32_t run_on_line; /* where a document first repeats its apiVersion, or 0 */
} Source;
