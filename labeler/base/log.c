#include "base/log.h"

#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

enum { LONGEST_MESSAGE = 8 * 1024 };

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static LogLevel lowest_level = LOG_LEVEL_INFO;
static LogFormat line_format = LOG_FORMAT_PLAIN;

void log_configure(LogLevel level, LogFormat format) {
    lowest_level = level;
    line_format = format;
}

static void format_json(Buffer *line, Arena *arena, LogLevel level, const char *pv,
                        const char *message) {
    buffer_printf(line, "{\"time\":\"%s\",\"level\":\"%s\",",
                  timestamp_format(arena, clock_unix_ms(), 3), level_names[level]);
    if (pv) {
        buffer_add(line, "\"pv\":");
        buffer_add_json_string(line, pv, strlen(pv));
        buffer_add_char(line, ',');
    }
    buffer_add(line, "\"msg\":");
    buffer_add_json_string(line, message, strlen(message));
    buffer_add_char(line, '}');
}

static void format_text(Buffer *line, Arena *arena, LogLevel level, const char *pv,
                        const char *message) {
    if (line_format == LOG_FORMAT_TEXT)
        buffer_printf(line, "%s %s: ", timestamp_format(arena, clock_unix_ms(), 3),
                      level_names[level]);
    else if (level == LOG_LEVEL_INFO)
        buffer_add(line, "pv-labeler: ");
    else
        buffer_printf(line, "pv-labeler: %s: ", level_names[level]);
    if (pv)
        buffer_printf(line, "PV %s: ", text_printable(arena, pv));
    buffer_add(line, text_printable(arena, message));
}

void log_write(LogLevel level, const char *pv, const char *format, ...) {
    if (level < lowest_level)
        return;
    SCRATCH(arena);
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(arena, format, arguments);
    va_end(arguments);

    AUTO(buffer_done) Buffer line = {0};
    (line_format == LOG_FORMAT_JSON ? format_json : format_text)(
        &line, arena, level, pv ? text_shorten(arena, pv, 256) : NULL,
        text_shorten(arena, message, LONGEST_MESSAGE));
    buffer_add_char(&line, '\n');
    fwrite(line.bytes, 1, line.length, stderr);
}
