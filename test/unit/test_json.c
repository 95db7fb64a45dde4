#include "base/text.h"
#include "doc/json.h"
#include "unit.h"

static Error error;

static const Value *parse_bytes(const char *text, size_t length) {
    const Value *value = NULL;
    return json_parse(test_arena, "in", text, length, &value, &error) ? value : NULL;
}

static const Value *parse(const char *text) {
    return parse_bytes(text, strlen(text));
}

/* The compact form, or the error. */
static const char *reread(const char *text) {
    const Value *value = parse(text);
    return value ? json_format(test_arena, value) : error.message;
}

static void values_keep_order_spelling_and_line(void) {
    const char *text = "{\"z\":[1.50,-0,1e400,true,null],\"a\":\"\u00e9\\n\",\"e\":{}}";
    ASSERT_TEXT(reread(text), text);
    ASSERT_TEXT(reread("\xef\xbb\xbf 12"), "12");
    const Value *value = parse("\n{\"a\":\r\n [\n\n7]}");
    CU_ASSERT_EQUAL(value->line, 2);
    CU_ASSERT_EQUAL(value_at(value_get(value, "a"), 0)->line, 5);

    AUTO(buffer_done) Buffer out = {0};
    json_write_indented(&out, parse("{\"a\":[1,{}]}"), 2);
    ASSERT_TEXT(out.bytes, "{\n  \"a\": [\n    1,\n    {}\n  ]\n}");
}

static void the_last_repeated_key_wins(void) {
    ASSERT_TEXT(reread("{\"a\":1,\"b\":2,\"a\":3}"), "{\"a\":3,\"b\":2}");
    AUTO(buffer_done) Buffer text = {0};
    for (int i = 0; i < 200000; i++)
        buffer_printf(&text, "%c\"key%d\":%d", i ? ',' : '{', i % 150000, i);
    buffer_add_char(&text, '}');
    const Value *value = parse(text.bytes);
    CU_ASSERT_EQUAL(value_count(value), 150000);
    ASSERT_TEXT(value_get_text(value, "key7"), "150007");
}

static void odd_escapes_neither_cut_nor_corrupt_text(void) {
    const Value *value = parse("{\"a\\u0000x\":1,\"b\":\"c\\u0000d\",\"e\":\"\\udc00\"}");
    CU_ASSERT_PTR_NULL(value_get(value, "a"));
    CU_ASSERT_PTR_NULL(value_get_text(value, "b"));
    ASSERT_TEXT(json_format(test_arena, value_get(value, "b")), "\"c\\u0000d\"");
    ASSERT_TEXT(value_get_text(value, "e"), "\ufffd");
}

static void errors_give_the_line_and_never_the_text(void) {
    static const char *const texts[] = {
        "\n{\"hunter2\"}",
        "\n{\"a\":hunter2}",
        "{}\n\"hunter2",
        "{}\n{\"hunter2\":1}",
        "\n/*hunter2*/{}",
        "\n[\"hunter2\",]",
        "\n{\"hunter2\":[1",
        "\n\"hunter2\xc0\x80\"",
        "\n\"hunter2\xed\xa0\x80\"",
        "{}\n,",
        "[]\ntru",
        "{}\n-",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        ASSERT_CONTAINS(reread(texts[i]), "in:2: ");
        CU_ASSERT_PTR_NULL(strstr(error.message, "hunter"));
    }
    ASSERT_CONTAINS(reread(" "), "empty");
}

static void every_truncation_is_refused(void) {
    const char *text = "{\"a\": [1.5, true, null, \"x\\u00e9\"], \"b\": {}}";
    for (size_t length = 0; length < strlen(text); length++)
        CU_ASSERT_PTR_NULL(parse_bytes(text, length));
}

static const char *nested(size_t depth) {
    char *text = arena_alloc(test_arena, 2 * depth + 1);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    return text;
}

static const char *zeros(size_t count) {
    char *text = arena_alloc(test_arena, 2 * count + 2);
    for (size_t i = 0; i < count; i++)
        memcpy(text + 2 * i, i ? ",0" : "[0", 2);
    text[2 * count] = ']';
    return text;
}

static void depth_and_memory_are_bounded(void) {
    CU_ASSERT_PTR_NOT_NULL(parse(nested(100)));
    ASSERT_CONTAINS(reread(nested(101)), "limit of 100 levels");
    ASSERT_CONTAINS(reread(nested(1000000)), "limit of 100 levels");
    CU_ASSERT_EQUAL(value_count(parse(zeros(500000))), 500000);
    ASSERT_CONTAINS(reread(zeros(3000000)), "too many values");
}

UNIT_MAIN(TEST(values_keep_order_spelling_and_line), TEST(the_last_repeated_key_wins),
          TEST(odd_escapes_neither_cut_nor_corrupt_text),
          TEST(errors_give_the_line_and_never_the_text), TEST(every_truncation_is_refused),
          TEST(depth_and_memory_are_bounded))
