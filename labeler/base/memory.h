/* Heap memory and scope-bound cleanup. Inputs are bounded, so running out of memory aborts. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* After DEFINE_CLEANUP(T *, destroy), `AUTO(destroy) T *x` is destroyed, unless NULL, on leaving
 * its scope. TAKE(x) hands it on instead. */
#define AUTO(destroy) __attribute__((cleanup(destroy##_at_exit)))
#define DEFINE_CLEANUP(type, destroy)                                                              \
    __attribute__((unused)) static inline void destroy##_at_exit(__typeof__(type) *pointer) {      \
        if (*pointer)                                                                              \
            destroy(*pointer);                                                                     \
    }
#define TAKE(pointer)                                                                              \
    __extension__({                                                                                \
        __typeof__(pointer) taken = (pointer);                                                     \
        (pointer) = NULL;                                                                          \
        taken;                                                                                     \
    })

static inline void free_at_exit(void *pointer) {
    free(*(void **)pointer);
}

static inline pthread_mutex_t *mutex_locked(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}
DEFINE_CLEANUP(pthread_mutex_t *, pthread_mutex_unlock)

/* Holds the mutex until the end of the scope. */
#define LOCKED(mutex)                                                                              \
    AUTO(pthread_mutex_unlock)                                                                     \
    __attribute__((unused)) pthread_mutex_t *scope_lock = mutex_locked(mutex)

__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *memory, size_t count, size_t size);
char *xstrdup(const char *text); /* NULL for NULL */
