#include "base/text.h"
#include "doc/gcfg.h"
#include "doc/json.h"
#include "unit.h"

static Error error;
static Strings warnings;

static const Value *parse(const char *text) {
    const Value *value = NULL;
    return gcfg_parse(test_arena, "in", text, strlen(text), &value, &warnings, &error) ? value
                                                                                       : NULL;
}

static const Value *first_value(const Value *config) {
    return value_at(value_at(value_at(value_at(config, 0), 0), 0), 0);
}

/* What `key =` followed by this text gives, or the error. */
static const char *value_of(const char *text) {
    const Value *config = parse(arena_printf(test_arena, "[Global]\nkey =%s", text));
    return config ? value_text(first_value(config)) : error.message;
}

static void sections_subsections_and_keys(void) {
    const Value *config = parse("\xef\xbb\xbf; note\r\n[Global]\r\n  Auth-URL = a\r\nflag # on\r\n"
                                "[ VirtualCenter  \"Host.\\\"1\" ] ; c\r\nx=\r\n"
                                "[GLOBAL]\r\nauth-url=b");
    ASSERT_TEXT(json_format(test_arena, config),
                "{\"global\":{\"\":{\"auth-url\":[\"a\",\"b\"],\"flag\":[null]}},"
                "\"virtualcenter\":{\"Host.\\\"1\":{\"x\":[\"\"]}}}");
    CU_ASSERT_EQUAL(first_value(config)->line, 3);
}

static void values_are_read_as_go_reads_them(void) {
    static const char *const pairs[][2] = {
        {" a  b \t# note", "a  b"},
        {" \" a \"b\" c \" ", " a b c "},
        {"\"red$fox#42\"", "red$fox#42"},
        {" \"LAB\\\\svc\"", "LAB\\svc"},
        {" \"a\\\"b<&c\"#note", "a\"b<&c"},
        {" \"a\\n\\tb\"", "a\n\tb"},
        {" a\\\"b", "a\"b"},
        {" a \\\r\n b", "a  b"},
        {" ; unset", ""},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        ASSERT_TEXT(value_of(pairs[i][0]), pairs[i][1]);
        CU_ASSERT_EQUAL(warnings.count, 0);
    }
}

static void slips_draw_a_warning_without_the_value(void) {
    static const char *const slips[][3] = {
        {"red$fox#42", "red$fox", "in:2: # or ;"},
        {" fox;", "fox", "in:2: # or ;"},
        {" #fox", "", "in:2: # or ;"},
        {" \u201cfox\u201d", "\u201cfox\u201d", "in:2: curly quotes"},
        {"\u00a0fox", "\u00a0fox", "in:2: a no-break space"},
        {" 'fox'", "'fox'", "in:2: single quotes"},
    };
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        ASSERT_TEXT(value_of(slips[i][0]), slips[i][1]);
        const char *said = strings_join(test_arena, warnings, "\n");
        ASSERT_CONTAINS(said, slips[i][2]);
        CU_ASSERT_PTR_NULL(strstr(said, "fox"));
    }
}

static void errors_give_line_and_fix_without_the_value(void) {
    static const char *const pairs[][2] = {
        {"[a]\nuser = \"fox\\svc\"", "double the backslash"},
        {"[a]\nuser = fox\\svc", "double the backslash"},
        {"[a]\nuser = \"fox\nb = \"", "not closed"},
        {"[a]\nfox_url = 1", "write a hyphen"},
        {"[a]\nuser: fox", "expected ="},
        {"\nuser = fox", "before any section"},
        {"\n[a.fox]", "[section \"subsection\"]"},
        {"\n[a \"\"]", "is empty"},
        {"\n[a \u201cfox\u201d]", "curly quotes"},
        {"\n[a] fox", "only a comment"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        CU_ASSERT_PTR_NULL(parse(pairs[i][0]));
        ASSERT_CONTAINS(error.message, "in:2: ");
        ASSERT_CONTAINS(error.message, pairs[i][1]);
        CU_ASSERT_PTR_NULL(strstr(error.message, "fox"));
    }
}

static void size_is_bounded(void) {
    AUTO(buffer_done) Buffer text = {0};
    size_t count = 0;
    while (text.length < MIB - 20)
        buffer_printf(&text, "[s%zu]\nk=v#\n", count++);
    CU_ASSERT_EQUAL(value_count(parse(text.bytes)), count);
    CU_ASSERT_EQUAL(warnings.count, 20);
    buffer_printf(&text, "%*s", 10 << 20, "");
    CU_ASSERT_PTR_NULL(parse(text.bytes));
    ASSERT_CONTAINS(error.message, "limit of 1 MiB");
}

UNIT_MAIN(TEST(sections_subsections_and_keys), TEST(values_are_read_as_go_reads_them),
          TEST(slips_draw_a_warning_without_the_value),
          TEST(errors_give_line_and_fix_without_the_value), TEST(size_is_bounded))
