/* Growing text on the heap: `AUTO(buffer_done) Buffer text = {0};`. */
#pragma once

#include "base/arena.h"

typedef struct Buffer {
    char *bytes; /* NUL-terminated once anything was added */
    size_t length, capacity;
} Buffer;

void buffer_done(Buffer *buffer);
static inline void buffer_done_at_exit(Buffer *buffer) {
    buffer_done(buffer);
}

void buffer_append(Buffer *buffer, const void *bytes, size_t length);
void buffer_add(Buffer *buffer, const char *text);
void buffer_add_char(Buffer *buffer, char character);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* A quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void buffer_add_json_string(Buffer *buffer, const char *text, size_t length);
void buffer_truncate(Buffer *buffer, size_t length);

const char *buffer_text(const Buffer *buffer); /* never NULL */
char *buffer_copy(const Buffer *buffer, Arena *arena);
