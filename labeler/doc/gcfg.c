#include "doc/gcfg.h"

#include <ctype.h>

#include "base/map.h"
#include "base/text.h"
#include "doc/encoding.h"

#define NO_BREAK_SPACE "\u00a0"
enum { MAX_MIB = 1, MAX_WARNINGS = 20 };

typedef struct Reader {
    Arena *arena, *scratch;
    Error *error;
    const char *name;
    const char *at; /* in a text that ends with NUL and has only \n for line ends */
    uint32_t line;
    Value *root, *section;
    Map children; /* by parent and key, so that a long file takes linear time */
    Strings warnings;
    Buffer word; /* the value or subsection being read */
} Reader;

static bool fail(Reader *reader, const char *cause) {
    return FAIL(reader->error, "%s:%u: %s", reader->name, reader->line, cause);
}

static void warn(Reader *reader, const char *cause) {
    if (reader->warnings.count < MAX_WARNINGS)
        strings_append(&reader->warnings, reader->arena,
                       arena_printf(reader->arena, "%s:%u: %s", reader->name, reader->line, cause));
}

static bool is_blank(char character) {
    return character == ' ' || character == '\t';
}

static bool is_comment(char character) {
    return character == '#' || character == ';';
}

static bool ends_line(char character) {
    return !character || character == '\n' || is_comment(character);
}

static void skip_blanks(Reader *reader) {
    while (is_blank(*reader->at))
        reader->at++;
}

static bool starts_with_curly_quote(const char *text) {
    static const char *const quotes[] = {"\u2018", "\u2019", "\u201c", "\u201d", "\u201e"};
    for (size_t i = 0; i < COUNT_OF(quotes); i++)
        if (strncmp(text, quotes[i], strlen(quotes[i])) == 0)
            return true;
    return false;
}

/* Finds or adds a member. */
static Value *child(Reader *reader, Value *parent, const char *key, ValueType type) {
    const char *path = arena_printf(reader->scratch, "%p %s", (void *)parent, key);
    Value *value = map_get(&reader->children, path);
    if (!value) {
        value = value_new(reader->arena, type);
        value->line = reader->line;
        value_append(reader->arena, parent, value);
        parent->members[parent->length - 1].key = arena_strdup(reader->arena, key);
        map_put(&reader->children, path, value);
    }
    return value;
}

static bool read_name(Reader *reader, const char *expectation, const char **ret_name) {
    const char *start = reader->at;
    while (isalnum((unsigned char)*reader->at) || *reader->at == '-')
        reader->at++;
    if (*reader->at == '_')
        return fail(reader, "a name cannot hold an underscore; write a hyphen");
    if (!isalpha((unsigned char)*start))
        return fail(reader, expectation);
    char *name = arena_copy(reader->scratch, start, (size_t)(reader->at - start));
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    *ret_name = name;
    skip_blanks(reader);
    return true;
}

/* Adds a quoted piece to the word. `escapes` are the letters that may follow a backslash. */
static bool read_quoted(Reader *reader, const char *escapes) {
    for (reader->at++; *reader->at != '"'; reader->at++) {
        char character = *reader->at;
        if (!character || character == '\n')
            return fail(reader, "a double quote is not closed; write \\\" for one inside a value");
        if (character == '\\') {
            character = *++reader->at;
            if (!character || !strchr(escapes, character))
                return fail(reader, "unknown escape; double the backslash");
            character = (char)(character == 'n' ? '\n' : character == 't' ? '\t' : character);
        }
        buffer_add_char(&reader->word, character);
    }
    reader->at++;
    return true;
}

static bool read_header(Reader *reader) {
    const char *name;
    reader->at++;
    skip_blanks(reader);
    if (!read_name(reader, "expected a section's name after [", &name))
        return false;
    buffer_truncate(&reader->word, 0);
    if (*reader->at == '"') {
        if (!read_quoted(reader, "\\\""))
            return false;
        if (reader->word.length == 0)
            return fail(reader, "a subsection's name is empty; name it or remove the quotes");
        skip_blanks(reader);
    }
    if (starts_with_curly_quote(reader->at))
        return fail(reader, "the subsection is in curly quotes; use straight ones (\")");
    if (*reader->at != ']')
        return fail(reader, "expected [section] or [section \"subsection\"]");
    reader->at++;
    skip_blanks(reader);
    reader->section = child(reader, child(reader, reader->root, name, VALUE_OBJECT),
                            buffer_text(&reader->word), VALUE_OBJECT);
    return ends_line(*reader->at) || fail(reader, "only a comment may follow a section's ]");
}

/* These are read as the cloud controller reads them, which is seldom what their writer meant. */
static void warn_of_slips(Reader *reader, const char *start) {
    const char *end = reader->at;
    bool cut = end == start ? !ends_line(end[*end != '\0']) && !is_blank(end[1])
                            : !is_blank(end[-1]) && end[-1] != '"';
    if (is_comment(*end) && cut)
        warn(reader, "# or ; starts a comment, which cuts this value short; "
                     "put the value in double quotes to keep all of it");
    const Buffer *word = &reader->word;
    if (text_starts_with(start, NO_BREAK_SPACE) || text_ends_with(word->bytes, NO_BREAK_SPACE))
        warn(reader, "a no-break space becomes part of the value; type a plain space");
    else if (starts_with_curly_quote(start))
        warn(reader, "curly quotes become part of the value; use straight ones (\")");
    else if (*start == '\'' && word->length > 1 && word->bytes[word->length - 1] == '\'')
        warn(reader, "single quotes become part of the value; use double ones (\")");
}

static bool read_value(Reader *reader, Value *value) {
    skip_blanks(reader);
    const char *start = reader->at;
    size_t kept = 0; /* the word without the blanks at its end */
    buffer_truncate(&reader->word, 0);
    while (!ends_line(*reader->at)) {
        char character = *reader->at;
        if (character == '"') {
            if (!read_quoted(reader, "\\\"nt"))
                return false;
        } else if (character != '\\') {
            buffer_add_char(&reader->word, *reader->at++);
        } else if (reader->at[1] == '"') {
            buffer_add_char(&reader->word, '"');
            reader->at += 2;
        } else if (reader->at[1] == '\n') {
            reader->line++;
            reader->at += 2;
        } else {
            return fail(reader, "a backslash outside quotes; "
                                "put the value in double quotes and double the backslash");
        }
        kept = is_blank(character) ? kept : reader->word.length;
    }
    buffer_truncate(&reader->word, kept);
    warn_of_slips(reader, start);
    value->type = VALUE_STRING;
    value->text = buffer_copy(&reader->word, reader->arena);
    value->length = kept;
    return true;
}

static bool read_setting(Reader *reader) {
    const char *key;
    if (!read_name(reader, "expected [section] or key = value", &key))
        return false;
    if (*reader->at != '=' && !ends_line(*reader->at))
        return fail(reader, "expected = after the key");
    if (!reader->section)
        return fail(reader, "a key comes before any section; start with one such as [Global]");
    Value *value = value_new(reader->arena, VALUE_NULL);
    value->line = reader->line;
    value_append(reader->arena, child(reader, reader->section, key, VALUE_ARRAY), value);
    if (*reader->at != '=')
        return true;
    reader->at++;
    return read_value(reader, value);
}

static bool read_lines(Reader *reader) {
    for (;; reader->at++, reader->line++) {
        skip_blanks(reader);
        if (!ends_line(*reader->at) &&
            !(*reader->at == '[' ? read_header(reader) : read_setting(reader)))
            return false;
        reader->at = strchrnul(reader->at, '\n');
        if (!*reader->at)
            return true;
    }
}

static char *with_plain_line_ends(Arena *arena, Text text) {
    char *plain = arena_alloc(arena, text.length + 1);
    bool has_line_feeds = memchr(text.bytes, '\n', text.length) != NULL;
    for (size_t from = 0, to = 0; from < text.length; from++) {
        if (text.bytes[from] != '\r')
            plain[to++] = text.bytes[from];
        else if (!has_line_feeds)
            plain[to++] = '\n';
    }
    return plain;
}

bool gcfg_parse(Arena *arena, const char *name, const char *text, size_t length,
                const Value **ret_value, Strings *ret_warnings, Error *error) {
    if (length > MAX_MIB * MIB)
        return FAIL(error, "%s is larger than the limit of %d MiB", name, MAX_MIB);
    Text decoded;
    if (!text_decode(arena, name, text, length, &decoded, error))
        return false;
    const char *nul = memchr(decoded.bytes, '\0', decoded.length);
    if (nul)
        return FAIL(error, "%s:%u: the text holds a NUL byte", name,
                    text_line_at(&decoded, (size_t)(nul - decoded.bytes)));

    SCRATCH(scratch);
    Reader reader = {.arena = arena,
                     .scratch = scratch,
                     .error = error,
                     .name = name,
                     .at = with_plain_line_ends(scratch, decoded),
                     .line = 1,
                     .root = value_new(arena, VALUE_OBJECT)};
    bool parsed = read_lines(&reader);
    if (reader.word.bytes)
        explicit_bzero(reader.word.bytes, reader.word.capacity);
    buffer_done(&reader.word);
    map_done(&reader.children, NULL);
    arena_wipe(scratch);
    if (parsed)
        *ret_value = reader.root;
    if (parsed && ret_warnings)
        *ret_warnings = reader.warnings;
    return parsed;
}
