/* Command-line flags, described by tables from which the help is printed too. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/strings.h"

typedef enum {
    FLAG_BOOL,     /* bool */
    FLAG_TEXT,     /* const char * */
    FLAG_LIST,     /* Strings; the flag may be repeated */
    FLAG_CHOICE,   /* int or an enum: the value's place among `argument`'s "a|b|c" */
    FLAG_COUNT,    /* int64_t, from 0 to FLAG_LARGEST_NUMBER */
    FLAG_RATE,     /* double, likewise */
    FLAG_DURATION, /* int64_t milliseconds */
} FlagType;

enum { FLAG_LARGEST_NUMBER = 1000000 };

/* A table ends with {0}. */
typedef struct Flag { // NOLINT(clang-analyzer-optin.performance.Padding): in reading order
    const char *name; /* without dashes */
    FlagType type;
    void *target;
    const char *argument; /* "FILE" */
    const char *initial;  /* the default, as a user would write it; NULL leaves the target alone */
    const char *help;
    char letter; /* its short form, or 0 */
} Flag;

/* `tables` ends with NULL. What is not a flag goes to `ret_operands`. */
bool flags_parse(Arena *arena, const Flag *const *tables, Strings words, Strings *ret_operands,
                 Error *error);
void flags_print(FILE *out, const Flag *table);

/* The candidate that `word` most likely meant, or NULL. */
const char *closest_word(const char *word, Strings candidates);
