#include "doc/value.h"

#include <errno.h>

#include "base/text.h"

static size_t key_count(const Value *object) {
    return value_type(object) == VALUE_OBJECT ? object->length : 0;
}

/* The first byte rules out most keys without a call. */
static Member *find(const Value *object, const char *key, size_t key_length) {
    char first = *(key_length > 0 ? key : "");
    for (size_t i = 0, count = key_count(object); i < count; i++) {
        const char *candidate = object->members[i].key;
        if (*candidate == first && strncmp(candidate, key, key_length) == 0 &&
            candidate[key_length] == '\0')
            return &object->members[i];
    }
    return NULL;
}

const Value *value_get(const Value *object, const char *key) {
    size_t count = key_count(object);
    if (count == 0)
        return NULL;
    char first = *key;
    for (const Member *member = object->members, *end = member + count; member < end; member++)
        if (*member->key == first && strcmp(member->key, key) == 0)
            return member->value;
    return NULL;
}

const Value *value_get_near(const Value *object, const char *key, size_t *cursor) {
    size_t count = key_count(object);
    for (size_t step = 0; step < count; step++) {
        size_t at = (*cursor + step) % count;
        if (text_equal(object->members[at].key, key)) {
            *cursor = at + 1;
            return object->members[at].value;
        }
    }
    return NULL;
}

const Value *value_path(const Value *object, const char *dotted_path) {
    const char *end = strchrnul(dotted_path, '.');
    const Member *member = find(object, dotted_path, (size_t)(end - dotted_path));
    if (!member)
        return NULL;
    return *end ? value_path(member->value, end + 1) : member->value;
}

static bool has_text(const Value *value) {
    return value_type(value) > VALUE_NULL && value_type(value) < VALUE_ARRAY;
}

const char *value_text(const Value *value) {
    return has_text(value) && strlen(value->text) == value->length ? value->text : NULL;
}

const char *value_get_text(const Value *object, const char *key) {
    return value_text(value_get(object, key));
}

const char *value_path_text(const Value *object, const char *dotted_path) {
    return value_text(value_path(object, dotted_path));
}

bool value_is_true(const Value *value) {
    return text_equal(value_text(value), "true");
}

int64_t value_integer(const Value *value, int64_t fallback) {
    const char *text = value_text(value);
    if (text_empty(text))
        return fallback;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    return *end || errno ? fallback : number;
}

Strings value_strings(Arena *arena, const Value *array) {
    Strings texts = {0};
    for (size_t i = 0; value_type(array) == VALUE_ARRAY && i < array->length; i++)
        if (value_text(value_at(array, i)))
            strings_append(&texts, arena, value_text(value_at(array, i)));
    return texts;
}

bool value_equal(const Value *a, const Value *b) {
    if (a == b)
        return true;
    if (value_type(a) != value_type(b) || value_count(a) != value_count(b))
        return false;
    if (has_text(a))
        return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
    for (size_t i = 0, cursor = 0; i < value_count(a); i++) {
        const char *key = value_key_at(a, i);
        const Value *other = key ? value_get_near(b, key, &cursor) : value_at(b, i);
        if (!other || !value_equal(value_at(a, i), other))
            return false;
    }
    return true;
}

Value *value_new(Arena *arena, ValueType type) {
    Value *value = arena_alloc(arena, sizeof *value);
    value->type = type;
    return value;
}

static Value *new_scalar(Arena *arena, ValueType type, const char *text) {
    Value *value = value_new(arena, type);
    value->text = text;
    value->length = strlen(text);
    return value;
}

Value *value_new_string(Arena *arena, const char *text) {
    return new_scalar(arena, VALUE_STRING, text);
}

Value *value_new_bool(Arena *arena, bool truth) {
    return new_scalar(arena, VALUE_BOOL, truth ? "true" : "false");
}

Value *value_new_integer(Arena *arena, int64_t number) {
    return new_scalar(arena, VALUE_NUMBER, arena_printf(arena, "%lld", (long long)number));
}

Value *value_new_strings(Arena *arena, Strings texts) {
    Value *array = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < texts.count; i++)
        value_append(arena, array, value_new_string(arena, texts.items[i]));
    return array;
}

static void add_member(Arena *arena, Value *container, const char *key, const Value *value) {
    container->members = arena_grow(arena, container->members, container->length, sizeof(Member));
    container->members[container->length++] = (Member){key, value};
}

Value *value_edit(Arena *arena, const Value *value, ValueType type) {
    Value *copy = value_new(arena, type);
    for (size_t i = 0; value_type(value) == type && i < value_count(value); i++)
        add_member(arena, copy, value_key_at(value, i), value_at(value, i));
    return copy;
}

Value *value_copy(Arena *arena, const Value *value) {
    if (!value)
        return NULL;
    Value *copy = value_new(arena, value->type);
    copy->tagged = value->tagged;
    copy->line = value->line;
    if (has_text(value)) {
        copy->text = arena_copy(arena, value->text, value->length);
        copy->length = value->length;
    }
    for (size_t i = 0; i < value_count(value); i++)
        add_member(arena, copy, arena_strdup(arena, value_key_at(value, i)),
                   value_copy(arena, value_at(value, i)));
    return copy;
}

void value_append(Arena *arena, Value *array, const Value *item) {
    add_member(arena, array, NULL, item);
}

void value_set(Arena *arena, Value *object, const char *key, const Value *value) {
    Member *member = find(object, key, strlen(key));
    if (member)
        member->value = value;
    else
        add_member(arena, object, key, value);
}

void value_set_text(Arena *arena, Value *object, const char *key, const char *text) {
    value_set(arena, object, key, value_new_string(arena, text));
}

void value_remove(Value *object, const char *key) {
    Member *member = find(object, key, strlen(key));
    if (member) {
        const Member *end = object->members + object->length--;
        memmove(member, member + 1, (size_t)(end - member - 1) * sizeof *member);
    }
}

Value *value_with(Arena *arena, const Value *object, const char *dotted_path, const Value *value) {
    const char *end = strchrnul(dotted_path, '.');
    const char *key = arena_copy(arena, dotted_path, (size_t)(end - dotted_path));
    Value *copy = value_edit(arena, object, VALUE_OBJECT);
    if (*end)
        value_set(arena, copy, key, value_with(arena, value_get(object, key), end + 1, value));
    else if (value)
        value_set(arena, copy, key, value);
    else
        value_remove(copy, key);
    return copy;
}
