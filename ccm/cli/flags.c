#include "cli/flags.h"

#include "base/clock.h"
#include "base/text.h"

enum { HELP_COLUMN = 34, HELP_WIDTH = 100, LONGEST_QUOTE = 80 };

const char *closest_word(const char *word, Strings candidates) {
    const char *closest = NULL;
    size_t best = MAX_OF(strlen(word) / 3, 1) + 1;
    for (size_t i = 0; i < candidates.count; i++) {
        const char *candidate = candidates.items[i];
        bool abbreviates = strlen(word) >= 3 && strcasestr(candidate, word);
        size_t distance = MIN_OF(text_distance(word, candidate), abbreviates ? 1 : SIZE_MAX);
        if (distance < best) {
            best = distance;
            closest = candidate;
        }
    }
    return closest;
}

static bool parse_bool(const char *text, bool *ret_truth) {
    static const char *const spellings[] = {"false", "true", "0", "1", "f", "t"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (strcasecmp(text, spellings[i]) == 0) {
            *ret_truth = i % 2;
            return true;
        }
    }
    return false;
}

static bool parse_choice(Arena *arena, const Flag *flag, const char *text) {
    Strings choices = strings_split(arena, flag->argument, "|");
    for (size_t i = 0; i < choices.count; i++) {
        if (strcasecmp(text, choices.items[i]) == 0) {
            *(int *)flag->target = (int)i;
            return true;
        }
    }
    return false;
}

static bool parse_number(const Flag *flag, const char *text) {
    char *end;
    double number = strtod(text, &end);
    if (*end || end == text || !(number >= 0 && number <= FLAG_LARGEST_NUMBER))
        return false;
    if (flag->type == FLAG_RATE) {
        *(double *)flag->target = number;
        return true;
    }
    *(int64_t *)flag->target = (int64_t)number;
    return (double)(int64_t)number == number;
}

/* NULL on success, else what the flag takes. */
static const char *assign(Arena *arena, const Flag *flag, const char *text) {
    switch (flag->type) {
    case FLAG_TEXT:
        *(const char **)flag->target = text;
        return NULL;
    case FLAG_LIST:
        strings_append(flag->target, arena, text);
        return NULL;
    case FLAG_BOOL:
        return parse_bool(text, flag->target) ? NULL : "true or false";
    case FLAG_CHOICE:
        return parse_choice(arena, flag, text) ? NULL : flag->argument;
    case FLAG_DURATION:
        return duration_parse(text, flag->target) ? NULL : "a duration such as 90s or 1h30m";
    default:
        return parse_number(flag, text)
                   ? NULL
                   : arena_printf(arena, "a %snumber from 0 to %d",
                                  flag->type == FLAG_COUNT ? "whole " : "", FLAG_LARGEST_NUMBER);
    }
}

static const Flag *find(const Flag *const *tables, const char *name, char letter) {
    for (; *tables; tables++)
        for (const Flag *flag = *tables; flag->name; flag++)
            if (name ? text_equal(flag->name, name) : flag->letter == letter)
                return flag;
    return NULL;
}

static bool fail_unknown(Arena *arena, const Flag *const *tables, const char *word,
                         const char *name, Error *error) {
    Strings names = {0};
    for (; *tables; tables++)
        for (const Flag *flag = *tables; flag->name; flag++)
            strings_append(&names, arena, flag->name);
    const char *meant = strlen(name) > 1 ? closest_word(name, names) : NULL;
    /* Without its value, which may be a secret meant for another program. */
    const char *shown =
        text_shorten(arena, arena_copy(arena, word, strcspn(word, "=")), LONGEST_QUOTE);
    if (meant)
        return FAIL(error, "unknown flag %s; did you mean --%s?", shown, meant);
    return FAIL(error, "unknown flag %s", shown);
}

/* Takes the flag at words.items[*at], and its value. As in Go, one dash will do. */
static bool parse_flag(Arena *arena, const Flag *const *tables, Strings words, size_t *at,
                       Error *error) {
    const char *word = words.items[*at];
    bool one_dash = word[1] != '-';
    const char *start = word + (one_dash ? 1 : 2), *end = strchrnul(start, '=');
    const char *name = arena_copy(arena, start, (size_t)(end - start));
    const char *text = *end ? end + 1 : NULL;
    const Flag *flag = find(tables, name, 0);
    if (!flag && one_dash && (flag = find(tables, NULL, *start)) && strlen(name) > 1) {
        text = start + 1; /* -ojson */
        flag = flag->type == FLAG_BOOL ? NULL : flag;
    }
    if (!flag)
        return fail_unknown(arena, tables, word, name, error);

    if (!text && flag->type == FLAG_BOOL)
        text = "true";
    if (!text && *at + 1 < words.count && !text_starts_with(words.items[*at + 1], "--"))
        text = words.items[++*at];
    if (!text)
        return FAIL(error, "--%s needs a value: %s", flag->name, flag->argument);
    const char *expected = assign(arena, flag, text);
    return !expected || FAIL(error, "--%s takes %s, not \"%s\"", flag->name, expected,
                             text_shorten(arena, text, LONGEST_QUOTE));
}

bool flags_parse(Arena *arena, const Flag *const *tables, Strings words, Strings *ret_operands,
                 Error *error) {
    for (const Flag *const *table = tables; *table; table++)
        for (const Flag *flag = *table; flag->name; flag++)
            if (flag->initial && assign(arena, flag, flag->initial))
                return FAIL(error, "the default of --%s is not valid", flag->name);

    Strings operands = {0};
    bool flags_ended = false;
    for (size_t at = 0; at < words.count; at++) {
        const char *word = words.items[at];
        if (flags_ended || word[0] != '-' || word[1] == '\0')
            strings_append(&operands, arena, word);
        else if (text_equal(word, "--"))
            flags_ended = true;
        else if (!parse_flag(arena, tables, words, &at, error))
            return false;
    }
    *ret_operands = operands;
    return true;
}

static void print_wrapped(FILE *out, Arena *arena, const char *text, size_t column) {
    Strings words = strings_split(arena, text, " ");
    for (size_t i = 0; i < words.count; i++) {
        bool overlong_name = i == 0 && column + 2 > HELP_COLUMN;
        if (overlong_name || column + 1 + strlen(words.items[i]) > HELP_WIDTH) {
            fputc('\n', out);
            column = 0;
        }
        size_t gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        fprintf(out, "%*s%s", (int)gap, "", words.items[i]);
        column += gap + strlen(words.items[i]);
    }
    fputc('\n', out);
}

void flags_print(FILE *out, const Flag *table) {
    SCRATCH(arena);
    for (const Flag *flag = table; flag->name; flag++) {
        const char *letter = flag->letter ? arena_printf(arena, "-%c, ", flag->letter) : "";
        const char *usage = arena_printf(arena, "  %s--%s%s%s", letter, flag->name,
                                         flag->argument ? " " : "", text_or(flag->argument, ""));
        bool has_default = !text_empty(flag->initial) && !text_equal(flag->initial, "false");
        fputs(usage, out);
        print_wrapped(out, arena,
                      has_default
                          ? arena_printf(arena, "%s (default %s)", flag->help, flag->initial)
                          : flag->help,
                      strlen(usage));
    }
}
