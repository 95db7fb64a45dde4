#include "doc/builder.h"

#include "base/map.h"
#include "base/text.h"

#define BASE_BUDGET (16 * MIB)
#define LARGEST_BUDGET (2048 * MIB)
enum { BUDGET_PER_BYTE = 8, VALUE_WEIGHT = 48, FEW_MEMBERS = 24 };
enum { MOST_LEFT_UNPACKED = 1000 }; /* each has taken an arena in vain */

static Span *new_span(Builder *builder, const Value *value, SpanStyle style, Place place) {
    if (!builder->keeps_spans)
        return NULL;
    Span *span = arena_alloc(builder->arena, sizeof *span);
    *span = (Span){.value = value,
                   .style = style,
                   .start = place.start,
                   .end = place.end,
                   .number = builder->span_count++};
    return span;
}

static void start_frame(Builder *builder, ValueType type, SpanStyle style, Place place) {
    Value *container = value_new(builder->arena, type);
    container->line = place.line;
    *builder_top(builder) = (Frame){
        .built = {container, new_span(builder, container, style, place), .height = 1},
        .container = container,
        .first_member = builder->member_count,
        .weight_before = builder->weight,
    };
}

void builder_set_budget(Builder *builder, size_t length) {
    builder->budget = MIN_OF(BASE_BUDGET + BUDGET_PER_BYTE * length, LARGEST_BUDGET);
}

Builder builder_start(Arena *arena, Text text, SourceOptions options, Packer *packer,
                      Error *error) {
    Builder builder = {
        .arena = arena,
        .text = text,
        .error = error,
        .keeps_spans = options == SOURCE_WITH_SPANS,
        .packer = packer,
        .member_capacity = 64,
        .frames = xmalloc((VALUE_MAX_DEPTH + 1) * sizeof(Frame)),
    };
    builder_set_budget(&builder, text.length);
    builder.members = xmalloc(builder.member_capacity * sizeof(Member));
    start_frame(&builder, VALUE_ARRAY, SPAN_BLOCK, (Place){.line = 1});
    return builder;
}

void builder_done(Builder *builder) {
    for (; builder->depth > 0; builder->depth--) {
        if (builder_top(builder)->outer) {
            arena_free(builder->arena);
            builder->arena = builder_top(builder)->outer;
        }
    }
    free(builder->members);
    free(builder->frames);
}

bool builder_fail(Builder *builder, uint32_t line, const char *cause) {
    return FAIL(builder->error, "%s:%u: %s", builder->text.name, line, cause);
}

static bool charge(Builder *builder, size_t weight, uint32_t line) {
    builder->weight += weight;
    return builder->weight <= builder->budget ||
           FAIL(builder->error,
                "%s:%u: too many values or aliases: they would take more than the limit of %zu MiB "
                "for a text of this size",
                builder->text.name, line, builder->budget / MIB);
}

static bool check_depth(Builder *builder, unsigned height, uint32_t line) {
    return builder->depth + height <= VALUE_MAX_DEPTH ||
           FAIL(builder->error, "%s:%u: nested deeper than the limit of %d levels",
                builder->text.name, line, VALUE_MAX_DEPTH);
}

static void push(Builder *builder, const char *key, const Value *value) {
    if (builder->member_count == builder->member_capacity) {
        builder->member_capacity *= 2;
        builder->members = xrealloc(builder->members, builder->member_capacity, sizeof(Member));
    }
    builder->members[builder->member_count++] = (Member){key, value};
}

/* As in Kubernetes: merged keys override those before `<<`, and the first of a list wins. */
static bool merge(Builder *builder, const Value *merged) {
    bool is_list = merged->type == VALUE_ARRAY;
    builder->tangled = true;
    for (size_t left = is_list ? merged->length : 1; left > 0; left--) {
        const Value *mapping = is_list ? value_at(merged, left - 1) : merged;
        if (value_type(mapping) != VALUE_OBJECT)
            return builder_fail(builder, builder_top(builder)->entry.line,
                                "<< takes a mapping or a list of mappings");
        builder_top(builder)->container->tagged |= merged->tagged || mapping->tagged;
        for (size_t i = 0; i < value_count(mapping); i++)
            push(builder, value_key_at(mapping, i), value_at(mapping, i));
    }
    return true;
}

static void link_span(const Frame *frame, Span *span) {
    bool has_entry = frame->entry.line > 0;
    span->entry_start = has_entry ? frame->entry.start : span->start;
    span->entry_end = has_entry ? frame->entry.end : span->start;
    span->key = frame->key;
    span->merges = frame->merges;
    Span *parent = frame->built.span;
    *(parent->last ? &parent->last->next : &parent->first) = span;
    parent->last = span;
}

static bool add(Builder *builder, Built built) {
    Frame *frame = builder_top(builder);
    if (!frame->merges)
        push(builder, frame->key, built.value);
    else if (!merge(builder, built.value))
        return false;
    if (built.span)
        link_span(frame, built.span);
    frame->built.height = MAX_OF(frame->built.height, built.height + 1);
    frame->key = NULL;
    frame->merges = false;
    builder->last = built;
    return true;
}

/* A key is a C string, so one with a NUL must not pass for its prefix. */
static const char *copy_key(Arena *arena, const char *text, size_t length) {
    if (!memchr(text, '\0', length))
        return arena_copy(arena, text, length);
    AUTO(buffer_done) Buffer key = {0};
    for (size_t i = 0; i < length; i++)
        buffer_append(&key, text[i] ? text + i : "\xef\xbf\xbd", text[i] ? 1 : 3);
    return buffer_copy(&key, arena);
}

/* The objects in a list repeat their keys, so recent ones are shared. */
static const char *shared_key(Builder *builder, const char *text, size_t length) {
    if (length == 0)
        return "";
    size_t hash = length * 31 + (size_t)text[0] * 7 + (size_t)text[length / 2] * 3 +
                  (size_t)text[length - 1] * 17;
    const char **slot = &builder->keys[hash % BUILDER_KEY_CACHE];
    if (!*slot || strnlen(*slot, length + 1) != length || memcmp(*slot, text, length) != 0)
        *slot = copy_key(builder->arena, text, length);
    return *slot;
}

bool builder_key(Builder *builder, const char *text, size_t length, Place place) {
    Frame *frame = builder_top(builder);
    frame->key = shared_key(builder, text, length);
    frame->entry = place;
    if (builder->depth == 1 && text_equal(frame->key, "apiVersion")) {
        if (frame->has_api_version && !builder->run_on_line)
            builder->run_on_line = place.line;
        frame->has_api_version = true;
    }
    return charge(builder, length, place.line);
}

bool builder_scalar(Builder *builder, ValueType type, const char *text, size_t length,
                    Place place) {
    size_t weight = VALUE_WEIGHT + length;
    if (!charge(builder, weight, place.line))
        return false;
    Value *value = arena_alloc(builder->arena, sizeof *value + length + 1);
    *value = (Value){.type = type,
                     .line = place.line,
                     .length = length,
                     .text = memcpy(value + 1, text, length)};
    return add(builder, (Built){value, new_span(builder, value, SPAN_SCALAR, place), weight, 0});
}

void builder_tag_scalar(Builder *builder) {
    ((Value *)builder->last.value)->tagged = true;
}

bool builder_alias(Builder *builder, Built anchor, Place place) {
    Built alias = anchor;
    alias.span = new_span(builder, anchor.value, SPAN_ALIAS, place);
    if (alias.span)
        alias.span->anchor = anchor.span;
    return check_depth(builder, anchor.height, place.line) &&
           charge(builder, anchor.weight, place.line) && add(builder, alias);
}

static bool awaits_item(const Builder *builder) {
    const Frame *frames = builder->frames;
    return builder->depth <= 2 && frames[builder->depth].container->type == VALUE_ARRAY &&
           (builder->depth < 2 || text_equal(frames[1].key, "items"));
}

bool builder_open(Builder *builder, ValueType type, SpanStyle style, Place place) {
    if (!check_depth(builder, 1, place.line))
        return false;
    builder->tangled &= builder->depth > 0;
    Arena *outer = NULL;
    if (builder->packer && type == VALUE_OBJECT && awaits_item(builder) && !builder->tangled &&
        builder->left_unpacked < MOST_LEFT_UNPACKED) {
        outer = builder->arena;
        builder->arena = arena_new();
    }
    builder->depth++;
    start_frame(builder, type, style, place);
    builder_top(builder)->outer = outer;
    return charge(builder, VALUE_WEIGHT, place.line);
}

static Member *find_among_few(Member *members, size_t count, const char *key) {
    for (size_t i = 0; i < count; i++)
        if (members[i].key[0] == key[0] && strcmp(members[i].key, key) == 0)
            return &members[i];
    return NULL;
}

/* A repeated key keeps its first place and its last value, as in Go. Returns how many remain. */
static size_t drop_repeated_keys(Member *members, size_t count) {
    Map seen = {0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        Member member = members[i];
        Member *earlier = count <= FEW_MEMBERS ? find_among_few(members, kept, member.key)
                                               : map_get(&seen, member.key);
        if (earlier) {
            earlier->value = member.value;
            continue;
        }
        if (count > FEW_MEMBERS)
            map_put(&seen, member.key, &members[kept]);
        members[kept++] = member;
    }
    map_done(&seen, NULL);
    return kept;
}

static Built finish_frame(Builder *builder) {
    Frame *frame = builder_top(builder);
    Member *members = builder->members + frame->first_member;
    size_t count = builder->member_count - frame->first_member;
    if (frame->container->type == VALUE_OBJECT)
        count = drop_repeated_keys(members, count);
    builder->tangled |= count < builder->member_count - frame->first_member;
    if (count > 0)
        frame->container->members = memcpy(arena_array(builder->arena, count, sizeof *members),
                                           members, count * sizeof *members);
    frame->container->length = count;
    builder->member_count = frame->first_member;
    frame->built.weight = builder->weight - frame->weight_before;
    return frame->built;
}

static void release_arena(void *arena) {
    arena_free(arena);
}

/* Packs the object that was built in an arena of its own, unless it may be a List. */
static void leave_own_arena(Builder *builder, Built *built) {
    Arena *own = builder->arena;
    builder->arena = builder_top(builder)->outer;
    if (builder->tangled || value_type(value_get(built->value, "items")) == VALUE_ARRAY) {
        arena_hold(builder->arena, release_arena, own);
        builder->left_unpacked++;
        return;
    }
    if (built->span) {
        built->value = span_pack(builder->packer, built->span);
        built->span = memcpy(arena_alloc(builder->arena, sizeof(Span)), built->span, sizeof(Span));
        built->span->value = built->value;
        built->span->first = built->span->last = NULL;
    } else {
        built->value = value_pack(builder->packer, built->value);
    }
    memset(builder->keys, 0, sizeof builder->keys);
    arena_free(own);
}

bool builder_close(Builder *builder, Place place) {
    Built built = finish_frame(builder);
    if (built.span)
        built.span->end =
            built.span->style == SPAN_BLOCK && built.span->last ? built.span->last->end : place.end;
    if (builder_top(builder)->outer)
        leave_own_arena(builder, &built);
    builder->depth--;
    return add(builder, built);
}

Source builder_finish(Builder *builder, bool is_json) {
    Built all = finish_frame(builder);
    return (Source){.text = builder->text,
                    .is_json = is_json,
                    .documents = all.value,
                    .spans = all.span,
                    .span_count = builder->span_count,
                    .run_on_line = builder->run_on_line};
}
