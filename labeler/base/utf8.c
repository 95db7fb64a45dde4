#include "base/utf8.h"

#include <string.h>

enum { ASCII_RUN = 32 }; /* bytes that are checked at once */

size_t utf8_width(const char *text, size_t length) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (length == 0 || bytes[0] < 0x80)
        return length > 0;
    size_t width = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || width > length)
        return 0;
    for (size_t i = 1; i < width; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    uint32_t code = utf8_code_point(text, width);
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[width] || code > 0x10ffff || surrogate ? 0 : width;
}

uint32_t utf8_code_point(const char *character, size_t width) {
    uint32_t code = (unsigned char)character[0] & (width == 1 ? 0xffU : 0x7fU >> width);
    for (size_t i = 1; i < width; i++)
        code = code << 6 | ((unsigned char)character[i] & 0x3fU);
    return code;
}

static bool is_ascii_run(const char *text) {
    uint64_t words[ASCII_RUN / sizeof(uint64_t)];
    memcpy(words, text, sizeof words);
    return ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U) == 0;
}

size_t utf8_valid_length(const char *text, size_t length) {
    size_t at = 0;
    while (at < length) {
        if (length - at >= ASCII_RUN && is_ascii_run(text + at)) {
            at += ASCII_RUN;
            continue;
        }
        size_t width = (unsigned char)text[at] < 0x80 ? 1 : utf8_width(text + at, length - at);
        if (width == 0)
            break;
        at += width;
    }
    return at;
}
