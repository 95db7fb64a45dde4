#include "base/strings.h"

#include "base/buffer.h"
#include "base/text.h"

void strings_append(Strings *list, Arena *arena, const char *text) {
    list->items = arena_grow(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = text;
}

void strings_insert(Strings *set, Arena *arena, const char *text) {
    size_t place = 0;
    for (size_t end = set->count; place < end;) {
        size_t middle = (place + end) / 2;
        int order = strcmp(set->items[middle], text);
        if (order == 0)
            return;
        if (order < 0)
            place = middle + 1;
        else
            end = middle;
    }
    strings_append(set, arena, text);
    memmove(set->items + place + 1, set->items + place, (set->count - 1 - place) * sizeof text);
    set->items[place] = text;
}

Strings strings_copy(Arena *arena, Strings list) {
    Strings copy = {0};
    for (size_t i = 0; i < list.count; i++)
        strings_append(&copy, arena, arena_strdup(arena, list.items[i]));
    return copy;
}

bool strings_contain(Strings list, const char *text) {
    for (size_t i = 0; text && i < list.count; i++)
        if (text_equal(list.items[i], text))
            return true;
    return false;
}

bool strings_subset(Strings part, Strings whole) {
    for (size_t i = 0; i < part.count; i++)
        if (!strings_contain(whole, part.items[i]))
            return false;
    return true;
}

bool strings_overlap(Strings a, Strings b) {
    for (size_t i = 0; i < a.count; i++)
        if (strings_contain(b, a.items[i]))
            return true;
    return false;
}

bool strings_same_set(Strings a, Strings b) {
    return strings_subset(a, b) && strings_subset(b, a);
}

Strings strings_split(Arena *arena, const char *text, const char *separator) {
    Strings pieces = {0};
    for (const char *end; (end = strstr(text, separator)); text = end + strlen(separator))
        strings_append(&pieces, arena, text_trim(arena, text, (size_t)(end - text)));
    strings_append(&pieces, arena, text_trim(arena, text, strlen(text)));
    return pieces;
}

char *strings_join(Arena *arena, Strings list, const char *separator) {
    AUTO(buffer_done) Buffer joined = {0};
    for (size_t i = 0; i < list.count; i++) {
        buffer_add(&joined, i > 0 ? separator : "");
        buffer_add(&joined, list.items[i]);
    }
    return buffer_copy(&joined, arena);
}
