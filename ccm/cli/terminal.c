#include "cli/terminal.h"

#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

/* A longer cell, which no real name makes, sticks out rather than widen every row. */
enum { WIDEST_COLUMN = 253, COLUMN_GAP = 2, BAR_WIDTH = 30, REDRAW_MS = 100 };

static bool is_terminal(int descriptor) {
    return isatty(descriptor) && !text_equal(getenv("TERM"), "dumb");
}

static void put_styled(Style style, const char *safe_text) {
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_RED] = "31", [STYLE_YELLOW] = "33", [STYLE_GREEN] = "32"};
    if (style != STYLE_PLAIN && text_empty(getenv("NO_COLOR")) && is_terminal(STDOUT_FILENO))
        printf("\033[%sm%s\033[0m", codes[style], safe_text);
    else
        fputs(safe_text, stdout);
}

void print_styled(Style style, const char *text) {
    SCRATCH(arena);
    put_styled(style, text_printable(arena, text));
}

void print_line(Style style, const char *format, ...) {
    SCRATCH(arena);
    va_list arguments;
    va_start(arguments, format);
    print_styled(style, arena_vprintf(arena, format, arguments));
    va_end(arguments);
    putchar('\n');
}

void print_indented(int indent, const char *text) {
    SCRATCH(arena);
    Strings lines = strings_split(arena, text, "\n");
    for (size_t i = 0; i < lines.count; i++)
        print_line(STYLE_PLAIN, "%*s%s", indent, "", lines.items[i]);
}

void table_add_row(Table *table, Style style) {
    table->rows = arena_grow(table->arena, table->rows, table->count, sizeof *table->rows);
    table->rows[table->count++] = (TableRow){.style = style};
}

void table_add_cell(Table *table, const char *text) {
    strings_append(&table->rows[table->count - 1].cells, table->arena, text);
}

void table_add_count(Table *table, size_t count) {
    table_add_cell(table, arena_printf(table->arena, "%zu", count));
}

void table_add_heading(Table *table, const char *names_between_spaces) {
    table_add_row(table, STYLE_BOLD);
    table->rows[table->count - 1].cells = strings_split(table->arena, names_between_spaces, " ");
}

/* Names and zones are ASCII by Kubernetes' rules; escaping the rest keeps each byte one column. */
static const char *padded_text(Buffer *buffer, const char *text) {
    buffer_truncate(buffer, 0);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if (*at < ' ' || *at > '~')
            buffer_printf(buffer, "\\x%02x", *at);
        else
            buffer_add_char(buffer, (char)*at);
    return buffer_text(buffer);
}

void table_print(const Table *table) {
    SCRATCH(arena);
    AUTO(buffer_done) Buffer cell = {0};
    size_t padded_count = table->rows[0].cells.count - 1;
    size_t *widths = arena_array(arena, padded_count + 1, sizeof *widths);
    for (size_t i = 0; i < table->count; i++)
        for (size_t j = 0; j < padded_count; j++) {
            size_t width = strlen(padded_text(&cell, table->rows[i].cells.items[j]));
            widths[j] = MAX_OF(widths[j], MIN_OF(width, WIDEST_COLUMN));
        }
    for (size_t i = 0; i < table->count; i++) {
        const TableRow *row = &table->rows[i];
        for (size_t j = 0; j < padded_count; j++) {
            put_styled(i == 0 || j == 0 ? row->style : STYLE_PLAIN,
                       padded_text(&cell, row->cells.items[j]));
            printf("%*s", (int)(widths[j] - MIN_OF(cell.length, widths[j]) + COLUMN_GAP), "");
        }
        print_line(i == 0 ? row->style : STYLE_PLAIN, "%s", row->cells.items[padded_count]);
    }
}

void progress_show(const char *title, size_t done, size_t total) {
    static int64_t drawn_ms;
    if ((done < total && drawn_ms && clock_now_ms() - drawn_ms < REDRAW_MS) ||
        !is_terminal(STDERR_FILENO))
        return;
    drawn_ms = done < total ? clock_now_ms() : 0;
    char bar[BAR_WIDTH + 1] = "";
    if (done < total) {
        memset(bar, '#', done * BAR_WIDTH / total);
        fprintf(stderr, "\r%s [%-*s] %zu/%zu\033[K", title, BAR_WIDTH, bar, done, total);
    } else {
        fputs("\r\033[K", stderr);
    }
}
