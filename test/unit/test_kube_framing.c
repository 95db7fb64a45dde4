#include "base/text.h"
#include "kube/framing.h"
#include "unit.h"

static bool note(void *context, const char *text, size_t length) {
    buffer_printf(context, "<%.*s>", (int)length, text);
    return true;
}

static void lines_do_not_depend_on_how_bytes_arrive(void) {
    const char *stream = "one\n\n{\"two\":2}\r\n \nthree\nunfinished";
    for (int round = 0; round < 200; round++) {
        AUTO(buffer_done) Buffer seen = {0};
        LineFramer framer = {.limit = 10, .on_line = note, .context = &seen};
        Error error;
        for (size_t at = 0, piece; stream[at]; at += piece) {
            piece = 1 + unit_random((uint32_t)strlen(stream + at));
            CU_ASSERT(line_framer_feed(&framer, stream + at, piece, &error));
        }
        ASSERT_TEXT(buffer_text(&seen), "<one><{\"two\":2}\r><three>");
        line_framer_done(&framer);
    }
}

static void refuses_a_line_past_the_limit(void) {
    AUTO(buffer_done) Buffer seen = {0};
    LineFramer framer = {.limit = MIB, .on_line = note, .context = &seen};
    const char *bytes = memset(arena_alloc(test_arena, MIB), 'x', MIB);
    Error error;
    CU_ASSERT(line_framer_feed(&framer, bytes, MIB, &error));
    CU_ASSERT_FALSE(line_framer_feed(&framer, bytes, 1, &error));
    ASSERT_CONTAINS(error.message, "limit of 1 MiB");
    line_framer_done(&framer);
}

static const char *split(const char *page) {
    AUTO(buffer_done) Buffer seen = {0};
    AUTO(buffer_done) Buffer envelope = {0};
    CU_ASSERT(list_page_split(page, strlen(page), note, &seen, &envelope));
    return arena_printf(test_arena, "%s %s", buffer_text(&seen), buffer_text(&envelope));
}

static void splits_only_the_top_level_items(void) {
    ASSERT_TEXT(split("{\"items\":[{\"a\":[1,2]},{\"items\":[3]}],\"b\":[4]}"),
                "<{\"a\":[1,2]}><{\"items\":[3]}> {\"items\":[],\"b\":[4]}");
    ASSERT_TEXT(split("{\"items\" : [\"],\\\"\",\"\\\\\"]}"),
                "<\"],\\\"\"><\"\\\\\"> {\"items\" : []}");
    ASSERT_TEXT(split("{\"a\":\"items\",\"b\":[1],\"c\":{\"items\":[2]}}"),
                " {\"a\":\"items\",\"b\":[1],\"c\":{\"items\":[2]}}");
    ASSERT_TEXT(split("{\"items\":[ ]}"), " {\"items\":[]}");
}

UNIT_MAIN(TEST(lines_do_not_depend_on_how_bytes_arrive), TEST(refuses_a_line_past_the_limit),
          TEST(splits_only_the_top_level_items))
