/* How a text is laid out, so that what is added to it looks the same. */
#pragma once

#include "doc/source.h"
#include "doc/writer.h"

/* The line end that the text uses first; "\n" if it has none. */
const char *habitual_newline(const Text *text);
/* All but the newline, which is the whole text's. */
Style habitual_style(Arena *arena, const Source *source, const Span *document);

static inline bool is_line_break(char character) {
    return character == '\n' || character == '\r';
}
size_t line_start(const Text *text, size_t offset);
/* Where the line's break is, or the text's end. */
size_t line_end(const Text *text, size_t offset);
/* Whether only blanks come before the offset on its line; if so, they are the margin. */
bool starts_line(const Text *text, size_t offset, Margin *ret_margin);
/* The column of a block collection's keys or dashes. */
size_t block_column(const Text *text, const Span *block);
