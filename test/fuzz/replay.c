/* Stands in for libFuzzer in ordinary builds: gives a target each file of its corpus once. */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "fuzz.h"

static bool replay(const char *path) {
    SCRATCH(arena);
    Error error;
    char *text;
    size_t length;
    fprintf(stderr, "%s\n", path);
    if (!file_read(arena, path, MIB, &text, &length, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return false;
    }
    /* With no NUL after it, so that ASan sees a read past the end. */
    AUTO(free) uint8_t *data = memcpy(xmalloc(length), text, length);
    return LLVMFuzzerTestOneInput(data, length) == 0;
}

int main(int count, char **arguments) {
    SCRATCH(arena);
    glob_t found;
    if (count != 2 || glob(arena_printf(arena, "%s/*", arguments[1]), 0, NULL, &found) != 0) {
        fprintf(stderr, "usage: %s CORPUS, a folder with at least one file\n", arguments[0]);
        return EXIT_FAILURE;
    }
    bool passed = true;
    for (size_t i = 0; i < found.gl_pathc; i++)
        passed &= replay(found.gl_pathv[i]);
    globfree(&found);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
