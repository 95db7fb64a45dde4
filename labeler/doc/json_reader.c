#include "doc/json_reader.h"

#include <yajl/yajl_parse.h>

#include "base/text.h"
#include "doc/builder.h"

typedef struct Reader {
    Builder *builder;
    yajl_handle parser;
    bool at_end;   /* yajl has had all of the text */
    size_t offset; /* past the last token */
    uint32_t line;
    /* For a text in pieces, of which the builder's text is the latest: */
    uint32_t lines_before;
    bool in_token; /* one may have begun in an earlier piece */
} Reader;

static bool is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

/* yajl tells only where a token ends; it starts after the punctuation that follows the last. */
static inline Place take_token(Reader *reader) {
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
    reader->in_token = false;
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

/* yajl unescapes a lone \udc00 into three bytes that are not UTF-8. They become U+FFFD, as in Go.
 */
static const char *mend_unescaped(Arena *arena, const char *text, size_t length) {
    if (utf8_valid_length(text, length) == length)
        return text;
    char *copy = arena_copy(arena, text, length);
    for (size_t at = 0; (at += utf8_valid_length(copy + at, length - at)) < length;) {
        bool is_surrogate = copy[at] == '\xed' && length - at >= 3;
        memcpy(copy + at, is_surrogate ? "\xef\xbf\xbd" : "?", is_surrogate ? 3 : 1);
    }
    return copy;
}

/* What lies within the text was checked with it. */
static inline const char *well_formed(const Reader *reader, const unsigned char *bytes,
                                      size_t length) {
    const char *text = (const char *)bytes;
    const Text *whole = &reader->builder->text;
    bool had_escapes = (uintptr_t)text - (uintptr_t)whole->bytes >= whole->length;
    return had_escapes ? mend_unescaped(reader->builder->arena, text, length) : text;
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

static uint32_t line_at(const Reader *reader, size_t offset) {
    return reader->lines_before + text_line_at(&reader->builder->text, offset);
}

static bool fail_syntax(Reader *reader) {
    /* The short form, "lexical error: cause.\n", quotes nothing. */
    unsigned char *message = yajl_get_error(reader->parser, 0, NULL, 0);
    const char *cause = message ? strstr((const char *)message, ": ") : NULL;
    cause = cause ? cause + 2 : "syntax error";
    const Text *text = &reader->builder->text;
    size_t consumed = yajl_get_bytes_consumed(reader->parser);
    error_format(reader->builder->error, "%s:%u: not valid JSON: %.*s", text->name,
                 line_at(reader, consumed), (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(reader->parser, message);
    return false;
}

static bool read_piece(Reader *reader) {
    const Text *text = &reader->builder->text;
    yajl_status status =
        yajl_parse(reader->parser, (const unsigned char *)text->bytes, text->length);
    return status == yajl_status_error ? fail_syntax(reader) : status == yajl_status_ok;
}

/* Passes over what follows the last token. */
static void finish_piece(Reader *reader) {
    const Text *text = &reader->builder->text;
    for (size_t at = reader->offset; at < text->length; at++) {
        reader->line += text->bytes[at] == '\n';
        reader->in_token |= !is_space(text->bytes[at]);
    }
}

static bool take_piece(Reader *reader, const Pieces *pieces) {
    Builder *builder = reader->builder;
    Text *text = &builder->text;
    finish_piece(reader);
    if (!pieces->next(pieces->context, text, reader->offset == 0, builder->error))
        return false;
    reader->offset = 0;
    reader->lines_before = reader->line - 1;
    builder_set_budget(builder, *pieces->length);
    size_t valid = utf8_valid_length(text->bytes, text->length);
    return valid == text->length ||
           builder_fail(builder, line_at(reader, valid), "the text is not valid UTF-8");
}

static bool read_all(Reader *reader, const Pieces *pieces) {
    Builder *builder = reader->builder;
    if (!read_piece(reader))
        return false;
    while (pieces && !*pieces->ended)
        if (!take_piece(reader, pieces) || !read_piece(reader))
            return false;
    reader->at_end = true;
    if (yajl_complete_parse(reader->parser) == yajl_status_client_canceled)
        return false;

    /* yajl overlooks an unfinished token after a whole value. */
    finish_piece(reader);
    return (builder->depth == 0 && !reader->in_token) ||
           builder_fail(builder, line_at(reader, builder->text.length - 1),
                        "not valid JSON: it ends in the middle of a value");
}

static bool build(Builder *builder, const Pieces *pieces, Source *ret_source) {
    Reader reader = {.builder = builder, .line = 1};
    reader.parser = yajl_alloc(&callbacks, NULL, &reader);
    if (!reader.parser)
        abort();
    yajl_config(reader.parser, yajl_allow_multiple_values, 1);
    yajl_config(reader.parser, yajl_dont_validate_strings, 1);
    bool parsed = read_all(&reader, pieces);
    yajl_free(reader.parser);
    if (pieces)
        builder->text = (Text){builder->text.name, "", 0, builder->text.encoding};
    if (parsed)
        *ret_source = builder_finish(builder, true);
    return parsed;
}

bool source_parse_json(Arena *arena, Text text, SourceOptions options, Packer *packer,
                       Source *ret_source, Error *error) {
    AUTO(builder_done) Builder builder = builder_start(arena, text, options, packer, error);
    return build(&builder, NULL, ret_source);
}

bool source_parse_json_pieces(Arena *arena, Text first, Pieces pieces, Packer *packer,
                              Source *ret_source, Error *error) {
    AUTO(builder_done)
    Builder builder = builder_start(arena, first, SOURCE_VALUES_ONLY, packer, error);
    return build(&builder, &pieces, ret_source);
}
