/* Checking and decoding UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool is_printable_ascii(char character) {
    return character >= ' ' && character <= '~';
}

/* The length of the well-formed character that starts the text, or 0. */
size_t utf8_width(const char *text, size_t length);
/* The code point of a well-formed character of `width` bytes. */
uint32_t utf8_code_point(const char *character, size_t width);
/* The length of the longest prefix that is well-formed UTF-8. */
size_t utf8_valid_length(const char *text, size_t length);
