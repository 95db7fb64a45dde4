/* What every fuzz target defines, and how it states a property. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* Returns 0. `data` is not NUL-terminated. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);
