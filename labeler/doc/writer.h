/* Writes values in a given style: whole documents, and pieces that must fit into a user's file. */
#pragma once

#include "base/buffer.h"
#include "doc/value.h"

typedef struct Style {
    bool is_json;
    bool spaced; /* in brackets, a space follows each colon and comma */
    const char *newline;
    const char *step;   /* one level of indentation */
    size_t dash_indent; /* in a block, how far a sequence's dashes stand in from their key */
} Style;

/* How a line inside brackets starts: these bytes, then so many steps. */
typedef struct Margin {
    const char *bytes;
    size_t length, steps;
} Margin;

/* In brackets, with an entry a line; all on one line if `margin` is NULL. */
void write_flow(Buffer *out, const Style *style, const Value *value, const Margin *margin);
/* What follows a comma: any line break or space, the key unless it is NULL, and the value. */
void write_flow_entry(Buffer *out, const Style *style, Member entry, const Margin *margin);

/* None of the block writers ends its last line. `column` is that of the entry's key or dash. */
void write_block_break(Buffer *out, const Style *style, size_t column);
/* "key: value", or "- value" if the key is NULL. */
void write_block_entry(Buffer *out, const Style *style, Member entry, size_t column);
/* What follows the colon or dash. */
void write_block_value(Buffer *out, const Style *style, Member entry, size_t column);
/* A value that starts right here, at `column`. */
void write_block(Buffer *out, const Style *style, const Value *value, size_t column);
