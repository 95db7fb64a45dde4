#include "unit.h"

#include <CUnit/Basic.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

Arena *test_arena;
static unsigned short random_state[3];

static void set_up(void) {
    test_arena = arena_new();
    memcpy(random_state, "seeded", sizeof random_state);
}

static void tear_down(void) {
    arena_free(test_arena);
}

int unit_run(const char *name, CU_TestInfo *tests) {
    CU_SuiteInfo suites[] = {{name, NULL, NULL, set_up, tear_down, tests}, CU_SUITE_INFO_NULL};
    if (CU_initialize_registry() != CUE_SUCCESS || CU_register_suites(suites) != CUE_SUCCESS)
        return EXIT_FAILURE;
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    bool passed = CU_get_number_of_failures() == 0 && CU_get_number_of_asserts() > 0;
    CU_cleanup_registry();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void report(bool passed, const char *actual, const char *relation, const char *wanted,
                   const char *file, unsigned line) {
    const char *message =
        passed ? ""
               : arena_printf(test_arena, "\"%s\" %s \"%s\"", text_or(actual, "(null)"), relation,
                              text_or(wanted, "(null)"));
    CU_assertImplementation(passed, line, message, file, "", CU_FALSE);
}

void unit_assert_text(const char *actual, const char *expected, const char *file, unsigned line) {
    report(text_equal(actual, expected), actual, "should be", expected, file, line);
}

void unit_assert_contains(const char *actual, const char *part, const char *file, unsigned line) {
    report(actual && strstr(actual, part), actual, "should contain", part, file, line);
}

uint32_t unit_random(uint32_t bound) {
    return (uint32_t)nrand48(random_state) % bound;
}
