#include "doc/json.h"

#include <yajl/yajl_parse.h>

#include "base/text.h"
#include "doc/builder.h"
#include "doc/writer.h"

typedef struct Reader {
    Builder *builder;
    yajl_handle parser;
    bool at_end;   /* yajl has had all of the text */
    size_t offset; /* past the last token */
    uint32_t line;
} Reader;

static bool is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

/* yajl tells only where a token ends; it starts after the punctuation that follows the last. */
static Place take_token(Reader *reader) {
    const Text *text = &reader->builder->text;
    size_t start = reader->offset;
    size_t end = reader->at_end ? text->length : yajl_get_bytes_consumed(reader->parser);
    for (; start < end; start++) {
        char character = text->bytes[start];
        if (!is_space(character) && character != ',' && character != ':')
            break;
        reader->line += character == '\n';
    }
    reader->offset = end;
    return (Place){start, end, reader->line};
}

static int add_scalar(Reader *reader, ValueType type, const char *text, size_t length) {
    return builder_scalar(reader->builder, type, text, length, take_token(reader));
}

static int on_null(void *reader) {
    return add_scalar(reader, VALUE_NULL, "", 0);
}

static int on_bool(void *reader, int truth) {
    return add_scalar(reader, VALUE_BOOL, truth ? "true" : "false", truth ? 4 : 5);
}

static int on_number(void *reader, const char *text, size_t length) {
    return add_scalar(reader, VALUE_NUMBER, text, length);
}

/* The text was checked as a whole, but yajl unescapes a lone \udc00 into three bytes that are not
 * UTF-8. They become U+FFFD, as in Go. */
static const char *well_formed(const Reader *reader, const unsigned char *bytes, size_t length) {
    const char *text = (const char *)bytes;
    const Text *whole = &reader->builder->text;
    bool had_escapes = (uintptr_t)text - (uintptr_t)whole->bytes >= whole->length;
    if (!had_escapes || utf8_valid_length(text, length) == length)
        return text;
    char *copy = arena_copy(reader->builder->arena, text, length);
    for (size_t at = 0; (at += utf8_valid_length(copy + at, length - at)) < length;) {
        bool is_surrogate = copy[at] == '\xed' && length - at >= 3;
        memcpy(copy + at, is_surrogate ? "\xef\xbf\xbd" : "?", is_surrogate ? 3 : 1);
    }
    return copy;
}

static int on_string(void *reader, const unsigned char *text, size_t length) {
    return add_scalar(reader, VALUE_STRING, well_formed(reader, text, length), length);
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    Reader *reader = context;
    return builder_key(reader->builder, well_formed(reader, text, length), length,
                       take_token(reader));
}

static int on_object(void *context) {
    Reader *reader = context;
    return builder_open(reader->builder, VALUE_OBJECT, SPAN_FLOW, take_token(reader));
}

static int on_array(void *context) {
    Reader *reader = context;
    return builder_open(reader->builder, VALUE_ARRAY, SPAN_FLOW, take_token(reader));
}

static int on_close(void *context) {
    Reader *reader = context;
    return builder_close(reader->builder, take_token(reader));
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_bool,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

static bool fail_syntax(Reader *reader) {
    /* The short form, "lexical error: cause.\n", quotes nothing. */
    unsigned char *message = yajl_get_error(reader->parser, 0, NULL, 0);
    const char *cause = message ? strstr((const char *)message, ": ") : NULL;
    cause = cause ? cause + 2 : "syntax error";
    const Text *text = &reader->builder->text;
    size_t consumed = yajl_get_bytes_consumed(reader->parser);
    error_format(reader->builder->error, "%s:%u: not valid JSON: %.*s", text->name,
                 text_line_at(text, consumed), (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(reader->parser, message);
    return false;
}

static bool read_all(Reader *reader) {
    Builder *builder = reader->builder;
    const Text *text = &builder->text;
    yajl_status status =
        yajl_parse(reader->parser, (const unsigned char *)text->bytes, text->length);
    if (status == yajl_status_error)
        return fail_syntax(reader);
    reader->at_end = true;
    if (status != yajl_status_ok ||
        yajl_complete_parse(reader->parser) == yajl_status_client_canceled)
        return false;

    /* yajl overlooks an unfinished token after a whole value. */
    size_t rest = reader->offset;
    while (rest < text->length && is_space(text->bytes[rest]))
        rest++;
    return (builder->depth == 0 && rest == text->length) ||
           builder_fail(builder, text_line_at(text, text->length - 1),
                        "not valid JSON: it ends in the middle of a value");
}

bool source_parse_json(Arena *arena, Text text, SourceOptions options, Source *ret_source,
                       Error *error) {
    AUTO(builder_done) Builder builder = builder_start(arena, text, options, error);
    Reader reader = {.builder = &builder, .line = 1};
    reader.parser = yajl_alloc(&callbacks, NULL, &reader);
    if (!reader.parser)
        abort();
    yajl_config(reader.parser, yajl_allow_multiple_values, 1);
    yajl_config(reader.parser, yajl_dont_validate_strings, 1);
    bool parsed = read_all(&reader);
    yajl_free(reader.parser);
    if (parsed)
        *ret_source = builder_finish(&builder, true);
    return parsed;
}

bool json_parse(Arena *arena, const char *name, const char *text, size_t length,
                const Value **ret_value, Error *error) {
    Text decoded;
    Source source;
    if (!text_decode(arena, name, text, length, &decoded, error) ||
        !source_parse_json(arena, decoded, SOURCE_VALUES_ONLY, &source, error))
        return false;
    if (value_count(source.documents) == 0)
        return FAIL(error, "%s:1: not valid JSON: it is empty", name);
    const Value *second = value_at(source.documents, 1);
    if (second)
        return FAIL(error, "%s:%u: not valid JSON: more follows the first value", name,
                    second->line);
    *ret_value = value_at(source.documents, 0);
    return true;
}

void json_write(Buffer *out, const Value *value) {
    write_flow(out, &(Style){.is_json = true}, value, NULL);
}

void json_write_indented(Buffer *out, const Value *value, unsigned indent_width) {
    SCRATCH(arena);
    const Style style = {.is_json = true,
                         .spaced = true,
                         .newline = "\n",
                         .step = arena_printf(arena, "%*s", (int)indent_width, "")};
    write_flow(out, &style, value, &(Margin){0});
}

char *json_format(Arena *arena, const Value *value) {
    AUTO(buffer_done) Buffer text = {0};
    json_write(&text, value);
    return buffer_copy(&text, arena);
}
