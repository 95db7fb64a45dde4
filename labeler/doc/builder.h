/* Turns a parser's events into a tree, within the limits on depth and memory. */
#pragma once

#include "doc/packed.h"

enum { BUILDER_KEY_CACHE = 128 };

/* Where a token stands. The offsets count only when spans are kept. */
typedef struct Place {
    size_t start, end;
    uint32_t line;
} Place;

/* A finished value, with what it costs to use it again through an alias. */
typedef struct Built {
    const Value *value;
    Span *span; /* NULL unless spans are kept */
    size_t weight;
    unsigned height;
} Built;

typedef struct Frame {
    Built built;
    Value *container;
    size_t first_member, weight_before;
    const char *key; /* of the value to come; NULL while a key is awaited, and in an array */
    bool merges, has_api_version;
    Place entry;  /* of that key, or of the dash of the item to come */
    Arena *outer; /* the arena to go back to, if it is built in one of its own, to be packed */
} Frame;

typedef struct Builder {
    Arena *arena;
    Text text;
    Error *error;
    bool keeps_spans;
    size_t span_count;
    size_t weight, budget; /* roughly the bytes that the tree takes with its aliases expanded */
    Member *members;       /* of all open containers */
    size_t member_count, member_capacity;
    Built last; /* the value that was finished most recently */
    const char *keys[BUILDER_KEY_CACHE];
    unsigned depth;
    Frame *frames; /* the first holds the documents */
    /* If set, it packs each object that is a document or an item of a List. */
    Packer *packer;
    bool tangled; /* the document has had an anchor, `<<` or repeated key: no more is packed */
    size_t left_unpacked;
    uint32_t run_on_line; /* see Source */
} Builder;

/* `packer` may be NULL. */
Builder builder_start(Arena *arena, Text text, SourceOptions options, Packer *packer, Error *error);
/* For a text that comes in pieces, and has this length so far. */
void builder_set_budget(Builder *builder, size_t length);
void builder_done(Builder *builder);
static inline void builder_done_at_exit(Builder *builder) {
    builder_done(builder);
}

static inline Frame *builder_top(Builder *builder) {
    return &builder->frames[builder->depth];
}

/* Sets the error to "name:line: cause" and is false, as are those below when they fail. */
bool builder_fail(Builder *builder, uint32_t line, const char *cause);

bool builder_key(Builder *builder, const char *text, size_t length, Place place);
bool builder_scalar(Builder *builder, ValueType type, const char *text, size_t length, Place place);
void builder_tag_scalar(Builder *builder); /* the one that was just added */
bool builder_alias(Builder *builder, Built anchor, Place place);
bool builder_open(Builder *builder, ValueType type, SpanStyle style, Place place);
bool builder_close(Builder *builder, Place place);

Source builder_finish(Builder *builder, bool is_json);
