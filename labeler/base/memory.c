#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static void *or_abort(void *memory) {
    if (!memory) {
        fputs("pv-labeler: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size) {
    return or_abort(malloc(MAX_OF(size, 1)));
}

void *xcalloc(size_t count, size_t size) {
    return or_abort(calloc(MAX_OF(count, 1), size));
}

void *xrealloc(void *memory, size_t count, size_t size) {
    return or_abort(reallocarray(memory, MAX_OF(count, 1), size));
}

char *xstrdup(const char *text) {
    return text ? or_abort(strdup(text)) : NULL;
}
