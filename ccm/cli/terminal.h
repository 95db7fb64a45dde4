/* Reports on standard output. Whatever goes through here is made safe for a terminal; colour and
 * progress appear only on one. */
#pragma once

#include "base/strings.h"

typedef enum { STYLE_PLAIN, STYLE_BOLD, STYLE_RED, STYLE_YELLOW, STYLE_GREEN } Style;

void print_styled(Style style, const char *text);
void print_line(Style style, const char *format, ...) PRINTF_LIKE(2);
/* Each line of the text, after `indent` spaces. */
void print_indented(int indent, const char *text);

typedef struct TableRow {
    Strings cells;
    Style style; /* of the first cell */
} TableRow;

/* The first row is the heading. `{arena}` is empty. */
typedef struct Table {
    Arena *arena;
    TableRow *rows;
    size_t count;
} Table;

void table_add_row(Table *table, Style style);
void table_add_cell(Table *table, const char *text); /* borrowed */
void table_add_count(Table *table, size_t count);
void table_add_heading(Table *table, const char *names_between_spaces);
void table_print(const Table *table);

/* Draws a bar on standard error, which goes once `done` reaches `total`. */
void progress_show(const char *title, size_t done, size_t total);
