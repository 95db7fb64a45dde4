/* A long dump, which is read piece by piece, gives what the same text gives when it is read whole.
 * Blanks go before the input, so that the first piece ends inside it. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "doc/dump_file.h"
#include "fuzz.h"

#define FIRST_PIECE (256 * KIB)

static bool read_from_file(Arena *arena, const char *text, size_t length, ManifestFile *ret_file) {
    int descriptor = memfd_create("dump", 0);
    REQUIRE(descriptor >= 0 && write(descriptor, text, length) == (ssize_t)length);
    Error error;
    bool well = dump_file_read(arena, arena_printf(arena, "/proc/self/fd/%d", descriptor),
                               packer_new(arena, NULL), ret_file, &error);
    close(descriptor);
    return well;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0 || size > FIRST_PIECE)
        return 0;
    SCRATCH(arena);
    size_t blanks = FIRST_PIECE - size / 2, length = blanks + size;
    char *text = memset(arena_alloc(arena, length + 1), ' ', blanks);
    memcpy(text + blanks, data, size);

    Error error;
    ManifestFile whole, pieced;
    bool parsed = manifest_parse(arena, "dump", text, length, SOURCE_VALUES_ONLY, &whole, &error);
    REQUIRE(parsed == read_from_file(arena, text, length, &pieced));
    REQUIRE(!parsed || whole.count == pieced.count);
    for (size_t i = 0; parsed && i < whole.count; i++) {
        REQUIRE(whole.items[i].line == pieced.items[i].line);
        REQUIRE(value_equal_unpacked(whole.items[i].object, pieced.items[i].object));
    }
    return 0;
}
