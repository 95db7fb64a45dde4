/* Watch streams and list pages. The first byte chooses how the stream is cut into pieces. */
#include <string.h>

#include "doc/json.h"
#include "fuzz.h"
#include "kube/framing.h"

enum { LINE_LIMIT = 300 };

static bool note_line(void *context, const char *text, size_t length) {
    REQUIRE(length > 0 && length <= LINE_LIMIT && !memchr(text, '\n', length));
    buffer_append(context, text, length);
    buffer_add_char(context, '\n');
    return true;
}

static bool frame(const char *text, size_t length, size_t piece, Buffer *lines) {
    LineFramer framer = {.limit = LINE_LIMIT, .on_line = note_line, .context = lines};
    Error error;
    bool fits = true;
    for (size_t at = 0; fits && at < length; at += piece)
        fits = line_framer_feed(&framer, text + at, MIN_OF(piece, length - at), &error);
    line_framer_done(&framer);
    return fits;
}

static void check_stream(const char *text, size_t length, size_t piece) {
    AUTO(buffer_done) Buffer whole = {0};
    AUTO(buffer_done) Buffer pieced = {0};
    REQUIRE(frame(text, length, length, &whole) == frame(text, length, piece, &pieced));
    REQUIRE(whole.length == pieced.length &&
            memcmp(buffer_text(&whole), buffer_text(&pieced), whole.length) == 0);
}

typedef struct Items {
    Arena *arena;
    Value *all;
} Items;

static bool note_item(void *context, const char *text, size_t length) {
    Items *items = context;
    const Value *item;
    Error error;
    if (!json_parse(items->arena, "item", text, length, &item, &error))
        return false;
    value_append(items->arena, items->all, item);
    return true;
}

/* A page in the server's own spelling splits into the items that parsing it whole gives. */
static void check_page(const char *text, size_t length) {
    SCRATCH(arena);
    AUTO(buffer_done) Buffer envelope = {0};
    Items items = {arena, value_new(arena, VALUE_ARRAY)};
    bool split = list_page_split(text, length, note_item, &items, &envelope);
    const Value *page, *rest;
    Error error;
    if (!json_parse(arena, "page", text, length, &page, &error))
        return;
    REQUIRE(split);
    if (value_type(value_get(page, "items")) != VALUE_ARRAY)
        return;

    const char *plain = json_format(arena, page);
    items.all = value_new(arena, VALUE_ARRAY);
    buffer_truncate(&envelope, 0);
    REQUIRE(list_page_split(plain, strlen(plain), note_item, &items, &envelope));
    REQUIRE(json_parse(arena, "rest", buffer_text(&envelope), envelope.length, &rest, &error));
    REQUIRE(value_equal(value_with(arena, rest, "items", items.all), page));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size > 0) {
        check_stream((const char *)data + 1, size - 1, 1 + data[0] % 32);
        check_page((const char *)data + 1, size - 1);
    }
    return 0;
}
