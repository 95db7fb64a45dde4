#include "doc/encoding.h"

#include "base/text.h"

enum { BOM = 0xfeff, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_MASK = 0xfc00 };
#define UTF8_BOM "\xef\xbb\xbf"

/* With no BOM, UTF-16 shows by the zero bytes in its first two characters. */
static Encoding detect(const char *bytes, size_t length) {
    if (length >= 3 && memcmp(bytes, UTF8_BOM, 3) == 0)
        return (Encoding){ENCODING_UTF8, true};
    if (length >= 2 && memcmp(bytes, "\xff\xfe", 2) == 0)
        return (Encoding){ENCODING_UTF16_LE, true};
    if (length >= 2 && memcmp(bytes, "\xfe\xff", 2) == 0)
        return (Encoding){ENCODING_UTF16_BE, true};
    if (length >= 4 && bytes[0] && !bytes[1] && bytes[2] && !bytes[3])
        return (Encoding){ENCODING_UTF16_LE, false};
    if (length >= 4 && !bytes[0] && bytes[1] && !bytes[2] && bytes[3])
        return (Encoding){ENCODING_UTF16_BE, false};
    return (Encoding){ENCODING_UTF8, false};
}

static uint32_t unit_at(const char *bytes, Encoding encoding) {
    uint32_t first = (unsigned char)bytes[0], second = (unsigned char)bytes[1];
    return encoding.form == ENCODING_UTF16_LE ? second << 8 | first : first << 8 | second;
}

static size_t put_utf8(char *out, uint32_t code) {
    static const unsigned char leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t width = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = width - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3f));
    out[0] = (char)(leads[width] | code);
    return width;
}

/* On failure, the text is what came before the fault. */
static bool convert_utf16(Arena *arena, Text *text) {
    const char *in = text->bytes, *end = in + text->length;
    char *out = arena_alloc(arena, text->length / 2 * 3 + 1);
    text->bytes = out;
    text->length = 0;
    for (; end - in >= 2; in += 2) {
        uint32_t code = unit_at(in, text->encoding);
        uint32_t next = end - in >= 4 ? unit_at(in + 2, text->encoding) : 0;
        if ((code & SURROGATE_MASK) == HIGH_SURROGATE && (next & SURROGATE_MASK) == LOW_SURROGATE) {
            code = 0x10000 + ((code - HIGH_SURROGATE) << 10) + (next - LOW_SURROGATE);
            in += 2;
        } else if (code == 0 || (code >= HIGH_SURROGATE && code <= 0xdfff)) {
            return false;
        }
        text->length += put_utf8(out + text->length, code);
    }
    return in == end;
}

bool text_decode(Arena *arena, const char *name, const char *bytes, size_t length, Text *ret_text,
                 Error *error) {
    Encoding encoding = detect(bytes, length);
    size_t bom = !encoding.has_bom ? 0 : encoding.form == ENCODING_UTF8 ? 3 : 2;
    Text text = {name, length > 0 ? bytes + bom : "", length - bom, encoding};
    bool converted = encoding.form == ENCODING_UTF8 || convert_utf16(arena, &text);
    size_t valid = utf8_valid_length(text.bytes, text.length);
    if (!converted || valid < text.length)
        return FAIL(error, "%s:%u: the text is not valid %s", name, text_line_at(&text, valid),
                    converted ? "UTF-8" : "UTF-16");
    *ret_text = text;
    return true;
}

Text text_convert_if_utf16(Arena *arena, const char *bytes, size_t length) {
    Text text;
    Error unused;
    if (detect(bytes, length).form == ENCODING_UTF8 ||
        !text_decode(arena, "", bytes, length, &text, &unused))
        return (Text){.bytes = bytes, .length = length};
    return text;
}

static void add_unit(Buffer *out, Encoding encoding, uint32_t unit) {
    bool little = encoding.form == ENCODING_UTF16_LE;
    buffer_add_char(out, (char)(little ? unit : unit >> 8));
    buffer_add_char(out, (char)(little ? unit >> 8 : unit));
}

void text_encode(Buffer *out, Encoding encoding, const char *bytes, size_t length) {
    if (encoding.form == ENCODING_UTF8) {
        buffer_add(out, encoding.has_bom ? UTF8_BOM : "");
        buffer_append(out, bytes, length);
        return;
    }
    if (encoding.has_bom)
        add_unit(out, encoding, BOM);
    for (size_t at = 0, width; at < length; at += width) {
        width = MAX_OF(utf8_width(bytes + at, length - at), 1);
        uint32_t code = utf8_code_point(bytes + at, width);
        if (code >= 0x10000)
            add_unit(out, encoding, HIGH_SURROGATE + ((code - 0x10000) >> 10));
        add_unit(out, encoding, code >= 0x10000 ? LOW_SURROGATE + (code & 0x3ff) : code);
    }
}

uint32_t text_line_at(const Text *text, size_t offset) {
    uint32_t line = 1;
    for (size_t i = 0; i < MIN_OF(offset, text->length); i++)
        line += text->bytes[i] == '\n';
    return line;
}
