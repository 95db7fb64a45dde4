/* Whatever parses as gcfg has the shape that providers rely on, and a line for every value. */
#include "base/text.h"
#include "doc/gcfg.h"
#include "fuzz.h"

enum { KEY_DEPTH = 3 };

static void check_shape(const Value *value, unsigned depth) {
    if (depth < KEY_DEPTH)
        REQUIRE(value->type == VALUE_OBJECT);
    else if (depth == KEY_DEPTH)
        REQUIRE(value->type == VALUE_ARRAY && value->length > 0);
    else
        REQUIRE(value->line > 0 && (value->type == VALUE_NULL || value_text(value)));
    for (size_t i = 0; i < value_count(value); i++) {
        const char *key = value_key_at(value, i);
        REQUIRE(depth == KEY_DEPTH || value_get(value, key) == value_at(value, i));
        check_shape(value_at(value, i), depth + 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(arena);
    Error error;
    Strings warnings;
    const Value *value;
    if (gcfg_parse(arena, "input", (const char *)data, size, &value, &warnings, &error))
        check_shape(value, 0);
    else
        REQUIRE(text_starts_with(error.message, "input"));
    return 0;
}
