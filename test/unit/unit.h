/* A thin layer over CUnit: a test file ends with UNIT_MAIN(TEST(a), TEST(b)). */
#pragma once

#include <CUnit/CUnit.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* Emptied after each test. */
extern Arena *test_arena;

#define TEST(function) ((CU_TestInfo){#function, function})
#define UNIT_MAIN(...)                                                                             \
    int main(void) {                                                                               \
        CU_TestInfo tests[] = {__VA_ARGS__, CU_TEST_INFO_NULL};                                    \
        return unit_run(__FILE__, tests);                                                          \
    }

/* Both print the two texts on failure, and take NULL. */
#define ASSERT_TEXT(actual, expected) unit_assert_text(actual, expected, __FILE__, __LINE__)
#define ASSERT_CONTAINS(actual, part) unit_assert_contains(actual, part, __FILE__, __LINE__)

int unit_run(const char *name, CU_TestInfo *tests);
void unit_assert_text(const char *actual, const char *expected, const char *file, unsigned line);
void unit_assert_contains(const char *actual, const char *part, const char *file, unsigned line);

/* A number below `bound`, from a sequence that starts anew, with one seed, for each test. */
uint32_t unit_random(uint32_t bound);

static inline bool one_in(uint32_t count) {
    return unit_random(count) == 0;
}
