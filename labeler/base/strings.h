/* A short list of borrowed strings in an arena; `{0}` is empty. Searches are linear. */
#pragma once

#include "base/arena.h"

typedef struct Strings {
    const char **items;
    size_t count;
} Strings;

void strings_append(Strings *list, Arena *arena, const char *text);
/* Keeps the list a sorted set. */
void strings_insert(Strings *set, Arena *arena, const char *text);
Strings strings_copy(Arena *arena, Strings list); /* with the texts */

bool strings_contain(Strings list, const char *text); /* false for NULL */
bool strings_subset(Strings part, Strings whole);
bool strings_overlap(Strings a, Strings b);
bool strings_same_set(Strings a, Strings b);

/* The pieces between separators, trimmed, empty ones included. */
Strings strings_split(Arena *arena, const char *text, const char *separator);
char *strings_join(Arena *arena, Strings list, const char *separator);
