/* Whatever parses as JSON is written as JSON that reads back the same. */
#include "base/text.h"
#include "doc/json.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(arena);
    Error error;
    const Value *value, *again;
    if (!json_parse(arena, "input", (const char *)data, size, &value, &error)) {
        REQUIRE(text_starts_with(error.message, "input:"));
        return 0;
    }
    const char *compact = json_format(arena, value);
    REQUIRE(json_parse(arena, "compact", compact, strlen(compact), &again, &error));
    REQUIRE(value_equal(value, again));

    AUTO(buffer_done) Buffer indented = {0};
    json_write_indented(&indented, value, 1);
    REQUIRE(json_parse(arena, "indented", indented.bytes, indented.length, &again, &error));
    REQUIRE(value_equal(value, again));
    return 0;
}
