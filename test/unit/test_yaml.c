#include "base/text.h"
#include "doc/json.h"
#include "doc/manifest.h"
#include "doc/yaml.h"
#include "unit.h"

static Error error;

static const Value *parse_bytes(const char *text, size_t length) {
    const Value *value = NULL;
    return yaml_parse(test_arena, "in", text, length, &value, &error) ? value : NULL;
}

static const Value *parse(const char *text) {
    return parse_bytes(text, strlen(text));
}

/* The document as JSON, or the error. */
static const char *as_json(const char *text) {
    const Value *value = parse(text);
    return value ? json_format(test_arena, value) : error.message;
}

static void scalars_have_the_types_of_kubernetes(void) {
    ASSERT_TEXT(as_json("[yes, N, Off, tRue, ~, Null, 'yes', !!str 1, !!int '2']"),
                "[true,false,false,\"tRue\",null,null,\"yes\",\"1\",2]");
    ASSERT_TEXT(as_json("[0644, 0x1F, 0o17, -0b11, 1_000, +1, .5, 1e3, 089]"),
                "[420,31,15,-3,1000,1,0.5,1e3,89]");
    ASSERT_TEXT(as_json("[10Gi, 1.2.3, 2024-01-01, '1', 0x, 1e, +]"),
                "[\"10Gi\",\"1.2.3\",\"2024-01-01\",\"1\",\"0x\",\"1e\",\"+\"]");
    ASSERT_TEXT(value_get_text(parse("password: 0123"), "password"), "0123");
}

static void aliases_and_merges_are_expanded(void) {
    ASSERT_TEXT(as_json("- &a {x: 1, z: 1}\n- &b {x: 2, w: 2}\n- {<<: [*a, *b], z: 3, '<<': 4}"),
                "[{\"x\":1,\"z\":1},{\"x\":2,\"w\":2},{\"x\":1,\"w\":2,\"z\":3,\"<<\":4}]");
    ASSERT_CONTAINS(as_json("a: &a [*a]"), "inside its own anchor");
    ASSERT_CONTAINS(as_json("\npassword: *secret"), "in:2: an alias has no anchor");
    CU_ASSERT_PTR_NULL(strstr(error.message, "secret"));
    ASSERT_CONTAINS(as_json("<<: 1"), "takes a mapping");
}

/* Level N holds `width` aliases of level N - 1. */
static const char *alias_tower(int levels, int width) {
    AUTO(buffer_done) Buffer text = {0};
    buffer_add(&text, "a0: &a0 x\n");
    for (int level = 1; level <= levels; level++) {
        buffer_printf(&text, "a%d: &a%d [", level, level);
        for (int i = 0; i < width; i++)
            buffer_printf(&text, "*a%d,", level - 1);
        buffer_add(&text, "]\n");
    }
    return buffer_copy(&text, test_arena);
}

static const char *with_tags(int count) {
    AUTO(buffer_done) Buffer text = {0};
    for (int i = 0; i < count; i++)
        buffer_printf(&text, "%%TAG !t%d! tag:t\n", i);
    return arena_printf(test_arena, "%s--- 1", text.bytes);
}

static void expansion_depth_and_directives_are_bounded(void) {
    CU_ASSERT_PTR_NOT_NULL(parse(alias_tower(5, 10)));
    ASSERT_CONTAINS(as_json(alias_tower(30, 10)), "too many values or aliases");
    CU_ASSERT_PTR_NOT_NULL(parse(alias_tower(99, 1)));
    ASSERT_CONTAINS(as_json(alias_tower(100, 1)), "limit of 100 levels");
    ASSERT_TEXT(as_json(with_tags(1000)), "1");
    ASSERT_CONTAINS(as_json(with_tags(100000)), "limit of 1000 %TAG");
}

static void one_document_is_expected(void) {
    ASSERT_TEXT(as_json("---\n# nothing\n---\na: 1\n---\n"), "{\"a\":1}");
    ASSERT_TEXT(as_json(""), "null");
    ASSERT_CONTAINS(as_json("a: 1\n---\nb: 2"), "in:3: a second document");
    ASSERT_TEXT(as_json("{\n\t\"a\": \"\\ud83d\\ude00\"\n}"), "{\"a\":\"\U0001F600\"}");
}

static void errors_name_the_line_and_cause(void) {
    ASSERT_CONTAINS(as_json("a:\n\tb: 1"), "in:2: not valid YAML: a tab");
    ASSERT_CONTAINS(as_json("a: 1\nb: \"open\nc: 1\n"), "starts on line 2");
    ASSERT_CONTAINS(as_json("a: 1\nb: caf\xe9\n"), "in:2: the text is not valid UTF-8");
    ASSERT_CONTAINS(as_json("a:\u00a01\r\nb: 2"), "no-break space");
    ASSERT_CONTAINS(as_json("```yaml\na: 1\n```"), "in:1: not valid YAML: a Markdown fence");
    ASSERT_CONTAINS(as_json("name: {{ .Values.name }}"), "render it first");
    ASSERT_CONTAINS(as_json("{\"a\": 1\n\"b\": 2}"), "in:2: not valid JSON");
}

static void every_encoding_reads_alike(void) {
    const char *text = "a: \u00e9\U0001F600\r\nb: |\r\n  c\r\n";
    for (unsigned i = 0; i < 6; i++) {
        AUTO(buffer_done) Buffer saved = {0};
        text_encode(&saved, (Encoding){i / 2, i % 2}, text, strlen(text));
        ASSERT_TEXT(json_format(test_arena, parse_bytes(saved.bytes, saved.length)),
                    "{\"a\":\"\u00e9\U0001F600\",\"b\":\"c\\n\"}");
    }
    CU_ASSERT_PTR_NULL(parse_bytes("\xff\xfex\0:", 5));
    ASSERT_CONTAINS(error.message, "not valid UTF-16");
}

static void the_writer_quotes_what_would_change_type(void) {
    AUTO(buffer_done) Buffer out = {0};
    yaml_write(&out, parse("{a: [{b: '1', 'on': 'no', d: 10Gi}, [], ['', '2024-01-01']], e: {f: "
                           "\"x\\Ly: z\", g: 1}}"));
    ASSERT_TEXT(out.bytes, "a:\n- b: \"1\"\n  \"on\": \"no\"\n  d: 10Gi\n- []\n- - \"\"\n"
                           "  - \"2024-01-01\"\ne:\n  f: \"x\\u2028y: z\"\n  g: 1\n");
}

static const char *objects_in(const char *text) {
    ManifestFile file;
    if (!manifest_parse(test_arena, "in", text, strlen(text), SOURCE_VALUES_ONLY, &file, &error))
        return error.message;
    Strings found = {0};
    for (const Manifest *item = file.items; item < file.items + file.count; item++)
        strings_append(&found, test_arena,
                       arena_printf(test_arena, "%s%s@%u", item->kind,
                                    manifest_is(item, "Node") ? "!" : "", item->line));
    return strings_join(test_arena, found, " ");
}

static void manifests_come_out_of_documents_streams_and_lists(void) {
    ASSERT_TEXT(objects_in("kind: A\n---\n---\nkind: List\nitems:\n- kind: Node\n- kind: NodeList\n"
                           "  items: [{}]\n- {kind: Node, apiVersion: longhorn.io/v1}\n"),
                "A@1 Node!@6 Node!@8 Node@9");
    ASSERT_TEXT(objects_in("{\"kind\":\"A\"}\n{\"kind\":\"B\"}\n[{\"kind\":\"C\"}]"),
                "A@1 B@2 C@3");
    ASSERT_CONTAINS(objects_in("kind: A\n---\nhello"), "in:3: expected a Kubernetes object");
}

UNIT_MAIN(TEST(scalars_have_the_types_of_kubernetes), TEST(aliases_and_merges_are_expanded),
          TEST(expansion_depth_and_directives_are_bounded), TEST(one_document_is_expected),
          TEST(errors_name_the_line_and_cause), TEST(every_encoding_reads_alike),
          TEST(the_writer_quotes_what_would_change_type),
          TEST(manifests_come_out_of_documents_streams_and_lists))
