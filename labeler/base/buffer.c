#include "base/buffer.h"

#include <stdio.h>
#include <string.h>

#include "base/invisible.h"
#include "base/utf8.h"

void buffer_done(Buffer *buffer) {
    free(buffer->bytes);
    *buffer = (Buffer){0};
}

__attribute__((noinline)) static void grow(Buffer *buffer, size_t needed) {
    buffer->capacity = MAX_OF(needed, buffer->capacity * 2 + 256);
    buffer->bytes = xrealloc(buffer->bytes, buffer->capacity, 1);
}

static inline char *extend(Buffer *buffer, size_t length) {
    size_t needed = buffer->length + length + 1;
    if (!buffer->bytes || needed > buffer->capacity)
        grow(buffer, needed);
    char *added = buffer->bytes + buffer->length;
    buffer->length += length;
    added[length] = '\0';
    return added;
}

void buffer_append(Buffer *buffer, const void *bytes, size_t length) {
    if (length > 0)
        memcpy(extend(buffer, length), bytes, length);
}

void buffer_add(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_add_char(Buffer *buffer, char character) {
    *extend(buffer, 1) = character;
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    if (length > 0)
        vsnprintf(extend(buffer, (size_t)length), (size_t)length + 1, format, again);
    va_end(again);
    va_end(arguments);
}

static void add_json_escape(Buffer *buffer, unsigned char byte) {
    static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    const char *known = byte ? strchr(plain, byte) : NULL;
    if (known)
        buffer_append(buffer, (char[]){'\\', escaped[known - plain]}, 2);
    else
        buffer_printf(buffer, "\\u%04x", byte < 0x80 ? byte : 0xfffdU);
}

/* The bytes at the start that are ASCII and need no escape. */
static size_t json_plain_length(const char *text, size_t length) {
    size_t at = 0;
    while (at < length && is_printable_ascii(text[at]) && text[at] != '"' && text[at] != '\\')
        at++;
    return at;
}

void buffer_add_json_string(Buffer *buffer, const char *text, size_t length) {
    buffer_add_char(buffer, '"');
    size_t copied = 0;
    for (size_t at = 0; (at += json_plain_length(text + at, length - at)) < length;) {
        unsigned char byte = (unsigned char)text[at];
        size_t width = byte >= 0x80 ? utf8_width(text + at, length - at) : 0;
        /* Four bytes would need a surrogate pair, which YAML does not take. */
        if (width == 4 || (width > 0 && !character_is_invisible(text + at, width))) {
            at += width;
            continue;
        }
        buffer_append(buffer, text + copied, at - copied);
        if (width > 0)
            buffer_printf(buffer, "\\u%04x", utf8_code_point(text + at, width));
        else
            add_json_escape(buffer, byte);
        at += MAX_OF(width, 1);
        copied = at;
    }
    buffer_append(buffer, text + copied, length - copied);
    buffer_add_char(buffer, '"');
}

void buffer_truncate(Buffer *buffer, size_t length) {
    if (length < buffer->length) {
        buffer->length = length;
        buffer->bytes[length] = '\0';
    }
}

const char *buffer_text(const Buffer *buffer) {
    return buffer->bytes ? buffer->bytes : "";
}

char *buffer_copy(const Buffer *buffer, Arena *arena) {
    return arena_copy(arena, buffer_text(buffer), buffer->length);
}
