/* A value is a head, then its text and a NUL, or its members. The head is a number: odd for a word,
 * which is a text that was seen so often that the packer keeps it; else the length and the type. */
#include "doc/packed.h"

#include "base/buffer.h"
#include "base/text.h"

enum { SLOT_BITS = 14, SIGHTINGS_OF_A_WORD = 3 };
enum { HEAD_WORD = 1, HEAD_TAGGED = 2, HEAD_TYPE_SHIFT = 2, HEAD_LENGTH_SHIFT = 5 };

/* Texts that hash alike share one, which costs only memory. */
typedef struct Slot {
    uint32_t word;      /* from 1 */
    uint16_t candidate; /* part of the hash of the latest other text */
    uint16_t sightings;
} Slot;

struct Packer {
    Arena *arena;
    Thinner *thin;
    Buffer bytes; /* of the object at hand */
    Value *words;
    size_t word_count;
    Slot slots[1 << SLOT_BITS];
};

typedef struct Packed {
    Value value;
    Member member; /* its only one, whose value holds the bytes */
    Value bytes;
    const Packer *packer;
    const char *kind, *api_version;
} Packed;

static const char values_key[] = "(packed)", spans_key[] = "(packed with spans)";

static void release_packer(void *packer) {
    buffer_done(&((Packer *)packer)->bytes);
    free(packer);
}

Packer *packer_new(Arena *arena, Thinner *thin) {
    Packer *packer = xcalloc(1, sizeof *packer);
    packer->arena = arena;
    packer->thin = thin;
    arena_hold(arena, release_packer, packer);
    return packer;
}

/* Packing */

static void put_number(Packer *packer, size_t number) {
    for (; number >= 0x80; number >>= 7)
        buffer_add_char(&packer->bytes, (char)(number | 0x80));
    buffer_add_char(&packer->bytes, (char)number);
}

static uint64_t quick_hash(const char *text, size_t length) {
    uint64_t hash = length, part = 0;
    for (size_t i = 0; length < sizeof part && i < length; i++)
        hash = hash << 8 | (unsigned char)text[i];
    for (size_t i = 0; length >= sizeof part && i < 3; i++) {
        memcpy(&part, text + (length - sizeof part) * i / 2, sizeof part);
        hash = (hash ^ hash >> 29 ^ part) * 0x9e3779b97f4a7c15U;
    }
    return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15U;
}

/* NULL while the scalar is too rare to be one. */
static const Value *word_for(Packer *packer, const Value *scalar) {
    uint64_t hash = quick_hash(scalar->text, scalar->length);
    Slot *slot = &packer->slots[hash >> (64 - SLOT_BITS)];
    const Value *word = slot->word ? &packer->words[slot->word - 1] : NULL;
    if (word && word->type == scalar->type && word->length == scalar->length &&
        memcmp(word->text, scalar->text, scalar->length) == 0)
        return word;
    uint16_t candidate = (uint16_t)(hash >> 32);
    slot->sightings = slot->candidate == candidate ? slot->sightings + 1 : 1;
    slot->candidate = candidate;
    if (slot->sightings < SIGHTINGS_OF_A_WORD)
        return NULL;
    packer->words = arena_grow(packer->arena, packer->words, packer->word_count, sizeof(Value));
    packer->words[packer->word_count++] =
        (Value){.type = scalar->type,
                .length = scalar->length,
                .text = arena_copy(packer->arena, scalar->text, scalar->length)};
    *slot = (Slot){.word = (uint32_t)packer->word_count};
    return &packer->words[slot->word - 1];
}

static void put_head(Packer *packer, const Value *value) {
    bool has_text = value->type > VALUE_NULL && value->type < VALUE_ARRAY;
    const Value *word = has_text && !value->tagged ? word_for(packer, value) : NULL;
    if (word) {
        put_number(packer, (size_t)(word - packer->words) << 1 | HEAD_WORD);
        return;
    }
    put_number(packer, value->length << HEAD_LENGTH_SHIFT | (size_t)value->type << HEAD_TYPE_SHIFT |
                           (value->tagged ? HEAD_TAGGED : 0));
    if (value->type < VALUE_ARRAY) {
        buffer_append(&packer->bytes, value->text, value->length);
        buffer_add_char(&packer->bytes, '\0');
    }
}

static Value string_of(const char *text) {
    return (Value){.type = VALUE_STRING, .length = strlen(text), .text = text};
}

/* Each is counted from something near it, so most take one byte. */
static void put_place(Packer *packer, const Span *span, const Span *parent) {
    put_number(packer, span->value->line - parent->value->line);
    put_number(packer, span->style);
    put_number(packer, span->start - parent->start);
    put_number(packer, span->end - span->start);
    put_number(packer, span->start - span->entry_start);
    put_number(packer, span->entry_end - span->entry_start);
}

static void put_value(Packer *packer, const Value *value, const Span *span) {
    static const Value null = {0};
    value = value ? value : &null;
    put_head(packer, value);
    const Span *child = span ? span->first : NULL;
    for (size_t i = 0; i < value_count(value); i++) {
        if (value->type == VALUE_OBJECT) {
            Value key = string_of(value->members[i].key);
            put_head(packer, &key);
        }
        if (child)
            put_place(packer, child, span);
        put_value(packer, value->members[i].value, child);
        child = child ? child->next : NULL;
    }
}

static const char *kept_text(Packer *packer, const char *text) {
    if (!text)
        return NULL;
    Value scalar = string_of(text);
    const Value *word = word_for(packer, &scalar);
    return word ? word->text : arena_strdup(packer->arena, text);
}

static const Value *pack(Packer *packer, const Value *object, const Span *span, uint32_t line) {
    buffer_truncate(&packer->bytes, 0);
    put_value(packer, object, span);
    size_t length = packer->bytes.length;
    Packed *packed = arena_alloc(packer->arena, sizeof *packed + length + 1);
    *packed = (Packed){
        .value = {.type = VALUE_OBJECT, .line = line, .length = 1, .members = &packed->member},
        .member = {span ? spans_key : values_key, &packed->bytes},
        .bytes = {.type = VALUE_STRING,
                  .length = length,
                  .text = memcpy(packed + 1, packer->bytes.bytes, length)},
        .packer = packer,
        .kind = kept_text(packer, object_kind(object)),
        .api_version = kept_text(packer, object_api_version(object)),
    };
    return &packed->value;
}

const Value *value_pack(Packer *packer, const Value *object) {
    SCRATCH(scratch);
    return pack(packer, packer->thin ? packer->thin(scratch, object) : object, NULL, object->line);
}

const Value *span_pack(Packer *packer, const Span *object) {
    return pack(packer, object->value, object, object->value->line);
}

/* Unpacking */

bool value_is_packed(const Value *value) {
    const char *key = value_key_at(value, 0);
    return key == values_key || key == spans_key;
}

const char *object_kind(const Value *object) {
    return value_is_packed(object) ? ((const Packed *)object)->kind
                                   : value_get_text(object, "kind");
}

const char *object_api_version(const Value *object) {
    return value_is_packed(object) ? ((const Packed *)object)->api_version
                                   : value_get_text(object, "apiVersion");
}

typedef struct Unpacker {
    Arena *arena;
    const Value *words;
    const char *at;
    bool has_places;
    size_t last_number; /* of a span */
} Unpacker;

static inline size_t take_number(Unpacker *unpacker) {
    size_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        unsigned char digit = (unsigned char)*unpacker->at++;
        number |= (size_t)(digit & 0x7f) << shift;
        if (digit < 0x80)
            return number;
    }
}

static inline Value take_head(Unpacker *unpacker) {
    size_t head = take_number(unpacker);
    if (head & HEAD_WORD)
        return unpacker->words[head >> 1];
    Value value = {.type = (ValueType)(head >> HEAD_TYPE_SHIFT & 7),
                   .tagged = head & HEAD_TAGGED,
                   .length = head >> HEAD_LENGTH_SHIFT};
    if (value.type < VALUE_ARRAY) {
        value.text = unpacker->at;
        unpacker->at += value.length + 1;
    }
    return value;
}

/* Adds the span to its parent's, unless that is NULL. */
static Span *take_place(Unpacker *unpacker, Span *parent, Member member) {
    Span place = {.value = member.value, .key = member.key, .number = ++unpacker->last_number};
    place.style = (SpanStyle)take_number(unpacker);
    place.start = (parent ? parent->start : 0) + take_number(unpacker);
    place.end = place.start + take_number(unpacker);
    place.entry_start = place.start - take_number(unpacker);
    place.entry_end = place.entry_start + take_number(unpacker);
    if (!parent)
        return NULL;
    Span *span = arena_alloc(unpacker->arena, sizeof *span);
    *span = place;
    *(parent->last ? &parent->last->next : &parent->first) = span;
    return parent->last = span;
}

static void take_value(Unpacker *unpacker, Value *value, uint32_t line, Span *span) {
    *value = take_head(unpacker);
    value->line = line;
    if (value_count(value) == 0)
        return;
    value->members = arena_array(unpacker->arena, value->length, sizeof(Member) + sizeof(Value));
    Value *children = (Value *)(value->members + value->length);
    for (size_t i = 0; i < value->length; i++) {
        Member member = {value->type == VALUE_OBJECT ? take_head(unpacker).text : NULL,
                         &children[i]};
        value->members[i] = member;
        uint32_t lines_down = unpacker->has_places ? (uint32_t)take_number(unpacker) : 0;
        Span *child = unpacker->has_places ? take_place(unpacker, span, member) : NULL;
        take_value(unpacker, &children[i], line + lines_down, child);
    }
}

static const Value *unpack(Arena *arena, const Packed *packed, Span *span) {
    Unpacker unpacker = {.arena = arena,
                         .words = packed->packer->words,
                         .at = packed->bytes.text,
                         .has_places = packed->member.key == spans_key,
                         .last_number = span ? span->number : 0};
    Value *value = arena_alloc(arena, sizeof *value);
    take_value(&unpacker, value, packed->value.line, span);
    return value;
}

const Value *value_unpack(Arena *arena, const Value *value) {
    if (value_is_packed(value))
        return unpack(arena, (const Packed *)value, NULL);
    Value *copy = NULL;
    for (size_t i = 0; i < value_count(value); i++) {
        const Value *member = value_unpack(arena, value_at(value, i));
        if (member == value_at(value, i))
            continue;
        if (!copy) {
            copy = value_edit(arena, value, value->type);
            copy->tagged = value->tagged;
            copy->line = value->line;
        }
        copy->members[i].value = member;
    }
    return copy ? copy : value;
}

const Span *span_unpack(Arena *arena, const Span *span) {
    if (!value_is_packed(span->value))
        return span;
    Span *whole = arena_alloc(arena, sizeof *whole);
    *whole = *span;
    whole->value = unpack(arena, (const Packed *)span->value, whole);
    return whole;
}

bool value_equal_unpacked(const Value *a, const Value *b) {
    if (value_is_packed(a) || value_is_packed(b)) {
        SCRATCH(scratch);
        return value_equal(value_unpack(scratch, a), value_unpack(scratch, b));
    }
    if (value_count(a) == 0 || value_type(a) != value_type(b) || a->length != b->length)
        return value_equal(a, b);
    for (size_t i = 0, cursor = 0; i < a->length; i++) {
        const char *key = value_key_at(a, i);
        const Value *other = key ? value_get_near(b, key, &cursor) : value_at(b, i);
        if (!other || !value_equal_unpacked(value_at(a, i), other))
            return false;
    }
    return true;
}
