/* Comparing, checking and encoding text. */
#pragma once

#include <string.h>

#include "base/arena.h"
#include "base/utf8.h"

/* These take NULL, which equals only NULL and has no prefix or suffix. */
static inline bool text_equal(const char *a, const char *b) {
    return a == b || (a && b && *a == *b && strcmp(a, b) == 0);
}
static inline bool text_empty(const char *text) {
    return !text || !*text;
}
static inline const char *text_or(const char *text, const char *fallback) {
    return text ? text : fallback;
}
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

char *text_trim(Arena *arena, const char *text, size_t length);
char *text_lower(Arena *arena, const char *text); /* a copy; NULL for NULL */
/* At most `limit` bytes, cut between characters and ending in "..." if it was longer. */
const char *text_shorten(Arena *arena, const char *text, size_t limit);
/* Safe for one line of a terminal or log: control characters and bad bytes become \xNN. */
const char *text_printable(Arena *arena, const char *text);
/* Edits, swaps included, between two short words; for "did you mean". */
size_t text_distance(const char *a, const char *b);

/* Percent-encodes all but RFC 3986's unreserved characters. */
char *url_escape(Arena *arena, const char *text);
char *base64_encode(Arena *arena, const void *bytes, size_t length);
/* Ignores white space. NUL-terminated; NULL if it is not base64. `ret_length` may be NULL. */
char *base64_decode(Arena *arena, const char *text, size_t *ret_length);
