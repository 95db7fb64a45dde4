#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <openssl/evp.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/invisible.h"

bool text_starts_with(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    return text && strlen(text) >= strlen(suffix) &&
           strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

char *text_trim(Arena *arena, const char *text, size_t length) {
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    size_t start = 0;
    while (start < length && isspace((unsigned char)text[start]))
        start++;
    return arena_copy(arena, text + start, length - start);
}

char *text_lower(Arena *arena, const char *text) {
    char *copy = arena_strdup(arena, text);
    for (char *at = copy; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

const char *text_shorten(Arena *arena, const char *text, size_t limit) {
    if (strnlen(text, limit + 1) <= limit)
        return text;
    size_t kept = limit - strlen("...");
    while (kept > 0 && ((unsigned char)text[kept] & 0xc0) == 0x80)
        kept--;
    return arena_printf(arena, "%.*s...", (int)kept, text);
}

const char *text_printable(Arena *arena, const char *text) {
    size_t at = 0;
    while (is_printable_ascii(text[at]))
        at++;
    if (!text[at])
        return arena_copy(arena, text, at);
    AUTO(buffer_done) Buffer printable = {0};
    buffer_append(&printable, text, at);
    for (size_t length = strlen(text); at < length;) {
        const unsigned char *bytes = (const unsigned char *)text + at;
        size_t width = utf8_width(text + at, length - at);
        if (width == 0 || bytes[0] < 0x20 || bytes[0] == 0x7f ||
            character_is_invisible(text + at, width)) {
            buffer_printf(&printable, "\\x%02x", bytes[0]);
            at++;
        } else {
            buffer_append(&printable, bytes, width);
            at += width;
        }
    }
    return buffer_copy(&printable, arena);
}

size_t text_distance(const char *a, const char *b) {
    enum { LONGEST = 63 };
    size_t rows = strnlen(a, LONGEST), columns = strnlen(b, LONGEST);
    size_t cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = MIN_OF(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN_OF(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN_OF(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

char *url_escape(Arena *arena, const char *text) {
    AUTO(buffer_done) Buffer escaped = {0};
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            buffer_add_char(&escaped, *text);
        else
            buffer_printf(&escaped, "%%%02X", (unsigned char)*text);
    }
    return buffer_copy(&escaped, arena);
}

char *base64_encode(Arena *arena, const void *bytes, size_t length) {
    if (length > INT_MAX / 2)
        abort();
    unsigned char *text = arena_alloc(arena, (length + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(text, bytes, (int)length);
    return (char *)text;
}

DEFINE_CLEANUP(EVP_ENCODE_CTX *, EVP_ENCODE_CTX_free)

char *base64_decode(Arena *arena, const char *text, size_t *ret_length) {
    size_t length = strlen(text);
    AUTO(EVP_ENCODE_CTX_free) EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    /* OpenSSL would take a '-' for the end of a PEM block and drop the rest. */
    if (!decoder || length > INT_MAX || strchr(text, '-'))
        return NULL;
    unsigned char *bytes = arena_alloc(arena, length + 4);
    int body = 0, tail = 0;
    EVP_DecodeInit(decoder);
    if (EVP_DecodeUpdate(decoder, bytes, &body, (const unsigned char *)text, (int)length) < 0 ||
        EVP_DecodeFinal(decoder, bytes + body, &tail) < 0)
        return NULL;
    bytes[body + tail] = '\0';
    if (ret_length)
        *ret_length = (size_t)body + (size_t)tail;
    return (char *)bytes;
}
