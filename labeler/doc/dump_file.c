#include "doc/dump_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "doc/json_reader.h"

#define PIECE_BYTES (256 * KIB)
/* A text in brackets may be YAML, but a pipe cannot be read again. Past this it must be JSON. */
#define FIRST_PIECE_OF_PIPE (16 * MIB)

typedef struct Input {
    int descriptor;
    const char *name;
    off_t start; /* negative for a pipe */
    Buffer text;
    size_t given; /* the bytes of `text` that are the parser's piece */
    size_t total;
    bool ended, moved_on, failed;
} Input;

static bool fail_to_read(Input *input, Error *error) {
    input->failed = true;
    return FAIL(error, "cannot read %s: %s", input->name, strerror(errno));
}

static bool check_size(Input *input, size_t size, Error *error) {
    input->failed = size > MANIFEST_MAX_BYTES;
    return !input->failed || FAIL(error, "%s is larger than the limit of %zu MiB", input->name,
                                  MANIFEST_MAX_BYTES / MIB);
}

static bool fill(Input *input, size_t length, Error *error) {
    char chunk[16 * KIB];
    while (!input->ended && input->text.length < length) {
        ssize_t got = read(input->descriptor, chunk, sizeof chunk);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return fail_to_read(input, error);
        input->total += (size_t)got;
        if (!check_size(input, input->total, error))
            return false;
        buffer_append(&input->text, chunk, (size_t)got);
        input->ended = got == 0;
    }
    return true;
}

/* The last character may lack its end, so it is left for the next piece. */
static size_t piece_length(const Input *input) {
    size_t length = input->text.length;
    for (size_t back = 1; !input->ended && back <= 4; back++)
        if ((input->text.bytes[length - back] & 0xc0) != 0x80)
            return length - back;
    return length;
}

/* Indentation is most of what kubectl prints, and yajl is slow to pass over it. No token holds a
 * line break. Returns the new length. */
static size_t drop_indentation(char *text, size_t length) {
    char *out = text;
    for (const char *at = text, *end = text + length; at < end;) {
        const char *line_end = memchr(at, '\n', (size_t)(end - at));
        size_t line_length = (size_t)((line_end ? line_end + 1 : end) - at);
        out = (char *)memmove(out, at, line_length) + line_length;
        for (at += line_length; end - at >= 4 && memcmp(at, "    ", 4) == 0;)
            at += 4;
    }
    return (size_t)(out - text);
}

static bool next_piece(void *context, Text *piece, bool stalled, Error *error) {
    Input *input = context;
    size_t wanted = stalled ? input->text.length * 2 : PIECE_BYTES;
    Buffer rest = {0};
    buffer_append(&rest, input->text.bytes + input->given, input->text.length - input->given);
    buffer_done(&input->text);
    input->text = rest;
    input->moved_on = true;
    if (!fill(input, wanted, error))
        return false;
    input->given = piece_length(input);
    piece->bytes = buffer_text(&input->text);
    piece->length = input->given ? drop_indentation(input->text.bytes, input->given) : 0;
    return true;
}

/* False unless the text is long, in UTF-8, and starts as JSON objects do. */
static bool first_piece(Input *input, Text *ret_piece) {
    SCRATCH(scratch);
    Error unused;
    input->given = piece_length(input);
    if (input->ended ||
        !text_decode(scratch, input->name, input->text.bytes, input->given, ret_piece, &unused) ||
        ret_piece->encoding.form != ENCODING_UTF8)
        return false;
    char first = ret_piece->bytes[strspn(ret_piece->bytes, " \t\r\n")];
    return first == '{' || first == '[';
}

static bool start_over(Input *input) {
    if (!input->moved_on)
        return true;
    buffer_truncate(&input->text, 0);
    input->total = 0;
    input->ended = false;
    return !input->failed && input->start >= 0 &&
           lseek(input->descriptor, input->start, SEEK_SET) >= 0;
}

static bool read_input(Arena *arena, Input *input, Packer *packer, ManifestFile *ret_file,
                       Error *error) {
    struct stat status;
    bool regular = fstat(input->descriptor, &status) == 0 && S_ISREG(status.st_mode);
    input->start = regular ? lseek(input->descriptor, 0, SEEK_CUR) : -1;
    if ((regular && !check_size(input, (size_t)status.st_size, error)) ||
        !fill(input, regular ? PIECE_BYTES : FIRST_PIECE_OF_PIPE, error))
        return false;
    Text piece;
    Source source;
    if (first_piece(input, &piece) &&
        source_parse_json_pieces(arena, piece,
                                 (Pieces){next_piece, input, &input->ended, &input->total}, packer,
                                 &source, error))
        return manifest_collect(arena, source, ret_file, error);

    if (!start_over(input) || !fill(input, SIZE_MAX, error) ||
        !manifest_parse_packing(arena, input->name, buffer_text(&input->text), input->text.length,
                                SOURCE_VALUES_ONLY, packer, ret_file, error))
        return false;
    ret_file->source.text.bytes = "";
    ret_file->source.text.length = 0;
    return true;
}

bool dump_file_read(Arena *arena, const char *path, Packer *packer, ManifestFile *ret_file,
                    Error *error) {
    bool piped = text_equal(path, "-");
    Input input = {.name = arena_strdup(arena, manifest_file_name(path))};
    input.descriptor = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (input.descriptor < 0)
        return fail_to_read(&input, error);
    bool well = read_input(arena, &input, packer, ret_file, error);
    buffer_done(&input.text);
    if (!piped)
        close(input.descriptor);
    return well;
}
