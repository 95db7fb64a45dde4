/* Whatever parses as YAML is written as YAML that reads back the same, and as valid JSON. */
#include "base/text.h"
#include "doc/json.h"
#include "doc/manifest.h"
#include "doc/yaml.h"
#include "fuzz.h"

static void check_conversions(Arena *arena, const Value *document, bool was_json) {
    Error error;
    const Value *again;
    AUTO(buffer_done) Buffer text = {0};
    yaml_write(&text, document);
    REQUIRE(yaml_parse(arena, "written", text.bytes, text.length, &again, &error));
    /* JSON allows numbers, such as 1e400, that Kubernetes' YAML takes for strings. */
    REQUIRE(was_json || value_equal(document, again));
    const char *json = json_format(arena, document);
    REQUIRE(json_parse(arena, "converted", json, strlen(json), &again, &error));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(arena);
    Error error;
    ManifestFile file;
    if (!manifest_parse(arena, "input", (const char *)data, size, SOURCE_VALUES_ONLY, &file,
                        &error)) {
        REQUIRE(text_starts_with(error.message, "input:"));
        return 0;
    }
    const Value *documents = file.source.documents;
    REQUIRE(manifest_documents(arena, &file) == documents);
    for (size_t i = 0; i < value_count(documents); i++)
        check_conversions(arena, value_at(documents, i), file.source.is_json);
    return 0;
}
