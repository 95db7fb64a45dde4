/* Text files as editors and shells save them: UTF-8 with or without a BOM, or UTF-16. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

typedef struct Encoding {
    enum { ENCODING_UTF8, ENCODING_UTF16_LE, ENCODING_UTF16_BE } form;
    bool has_bom;
} Encoding;

typedef struct Text {
    const char *name;
    const char *bytes; /* well-formed UTF-8 with no BOM; not NUL-terminated */
    size_t length;
    Encoding encoding; /* as it was saved */
} Text;

/* Borrows `name`, and `bytes` if they are UTF-8. */
bool text_decode(Arena *arena, const char *name, const char *bytes, size_t length, Text *ret_text,
                 Error *error);
/* UTF-16 as NUL-terminated UTF-8; anything else, text or not, as it is. */
Text text_convert_if_utf16(Arena *arena, const char *bytes, size_t length);
/* Appends well-formed UTF-8 as a whole file in that encoding. */
void text_encode(Buffer *out, Encoding encoding, const char *bytes, size_t length);

uint32_t text_line_at(const Text *text, size_t offset);
