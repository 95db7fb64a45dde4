#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Most arenas need only the first block, which is small enough for glibc to cache per thread. */
enum {
    FIRST_BLOCK = 992,
    SECOND_BLOCK = 4000,
    LARGEST_BLOCK = 64 * 1024,
    ALIGNMENT = alignof(max_align_t)
};

/* Under ASan, a poisoned gap after each allocation keeps overflows visible. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { GAP = 16 };
#else
enum { GAP = 0 };
#endif

typedef struct Block {
    struct Block *next;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
} Block;

typedef struct Hold {
    struct Hold *next;
    void (*release)(void *held);
    void *held;
} Hold;

struct Arena {
    Block *blocks; /* the first is being filled */
    Hold *holds;   /* on the heap, where arena_wipe leaves them alone */
    size_t size;
};

Arena *arena_new(void) {
    Arena *arena = xmalloc(sizeof *arena); /* calloc would pass over the thread's cache */
    *arena = (Arena){0};
    return arena;
}

void arena_free(Arena *arena) {
    if (!arena)
        return;
    for (Hold *hold = arena->holds, *next; hold; hold = next) {
        next = hold->next;
        hold->release(hold->held);
        free(hold);
    }
    for (Block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    free(arena);
}

void arena_wipe(Arena *arena) {
    for (Block *block = arena->blocks; block; block = block->next) {
        ASAN_UNPOISON_MEMORY_REGION(block->bytes, block->used);
        explicit_bzero(block->bytes, block->used);
    }
}

void arena_free_secret(Arena *arena) {
    if (arena)
        arena_wipe(arena);
    arena_free(arena);
}

void arena_hold(Arena *arena, void (*release)(void *held), void *held) {
    Hold *hold = xmalloc(sizeof *hold);
    *hold = (Hold){arena->holds, release, held};
    arena->holds = hold;
}

size_t arena_size(const Arena *arena) {
    return arena->size;
}

__attribute__((noinline)) static Block *add_block(Arena *arena, size_t needed) {
    size_t least = arena->blocks ? SECOND_BLOCK : FIRST_BLOCK;
    size_t usual = MIN_OF(MAX_OF(arena->size, least), (size_t)LARGEST_BLOCK);
    bool oversized = needed > usual / 2;
    size_t capacity = oversized ? needed : usual;
    Block *block = xmalloc(sizeof *block + capacity);
    block->used = 0;
    block->capacity = capacity;
    ASAN_POISON_MEMORY_REGION(block->bytes, capacity);
    arena->size += capacity;

    Block **link = oversized && arena->blocks ? &arena->blocks->next : &arena->blocks;
    block->next = *link;
    *link = block;
    return block;
}

static inline void *reserve(Arena *arena, size_t size) {
    if (size > PTRDIFF_MAX / 2)
        abort();
    size_t needed = (size + GAP + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    Block *block = arena->blocks;
    if (!block || block->capacity - block->used < needed)
        block = add_block(arena, needed);
    void *memory = block->bytes + block->used;
    block->used += needed;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

void *arena_alloc(Arena *arena, size_t size) {
    return memset(reserve(arena, size), 0, size);
}

void *arena_array(Arena *arena, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        abort();
    return arena_alloc(arena, total);
}

void *arena_grow(Arena *arena, void *items, size_t count, size_t size) {
    enum { FIRST_CAPACITY = 4 };
    if (count == 0)
        return arena_array(arena, FIRST_CAPACITY, size);
    bool full = count >= FIRST_CAPACITY && (count & (count - 1)) == 0;
    return full ? memcpy(arena_array(arena, count * 2, size), items, count * size) : items;
}

char *arena_copy(Arena *arena, const void *bytes, size_t length) {
    char *copy = reserve(arena, length + 1);
    if (length > 0)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(Arena *arena, const char *text) {
    return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments) {
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int printed = vsnprintf(small, sizeof small, format, arguments);
    size_t length = printed > 0 ? (size_t)printed : 0;
    char *text = length < sizeof small ? arena_copy(arena, small, length) : NULL;
    if (!text) {
        text = reserve(arena, length + 1);
        vsnprintf(text, length + 1, format, again);
    }
    va_end(again);
    return text;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}
