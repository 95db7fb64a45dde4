/* Limits that the tests of their own modules do not reach. */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "doc/json.h"
#include "plugin/loader.h"
#include "plugin/volume.h"
#include "unit.h"
#include "webhook/review.h"

static const char *logged(int length) {
    FILE *capture = tmpfile();
    int original = dup(STDERR_FILENO);
    CU_ASSERT_FATAL(capture && original >= 0);
    dup2(fileno(capture), STDERR_FILENO);
    log_info("%*s", length, "end");
    dup2(original, STDERR_FILENO);
    close(original);

    char *line = NULL;
    Error error;
    lseek(fileno(capture), 0, SEEK_SET);
    CU_ASSERT(
        file_read_descriptor(test_arena, fileno(capture), "log", 9 * KIB, &line, NULL, &error));
    fclose(capture);
    return text_or(line, "");
}

static void a_log_message_is_cut(void) {
    CU_ASSERT(text_ends_with(logged(8 << 10), "end\n"));
    CU_ASSERT(text_ends_with(logged(8 << 20), "...\n"));
}

static void the_timeout_of_a_review_is_bounded(void) {
    int64_t longest_ms = review_budget_ms(test_arena, "timeout=30s");
    CU_ASSERT(review_budget_ms(test_arena, "timeout=29s") < longest_ms);
    CU_ASSERT(longest_ms < 30 * SECOND_MS);
    CU_ASSERT_EQUAL(review_budget_ms(test_arena, "timeout=1000h"), longest_ms);
}

static const Value *response_with(int warning_length, int refusal_length) {
    ReviewResponse response = {.refusal = arena_printf(test_arena, "%0*d", refusal_length, 1)};
    strings_append(&response.warnings, test_arena,
                   arena_printf(test_arena, "%0*d", warning_length, 1));
    AUTO(buffer_done) Buffer body = {0};
    review_write_response(&body, test_arena, &(Review){.api_version = "v1", .uid = "u"}, &response);
    const Value *document = NULL;
    Error error;
    CU_ASSERT(body.length < 6 * KIB);
    CU_ASSERT_FATAL(json_parse(test_arena, "reply", body.bytes, body.length, &document, &error));
    return value_get(document, "response");
}

static bool texts_end_in(const Value *response, const char *end) {
    return text_ends_with(value_text(value_at(value_get(response, "warnings"), 0)), end) &&
           text_ends_with(value_path_text(response, "status.message"), end);
}

static void warnings_and_refusals_are_cut(void) {
    CU_ASSERT(texts_end_in(response_with(1024, 4096), "01"));
    CU_ASSERT(texts_end_in(response_with(1 << 20, 1 << 20), "..."));
}

static bool takes_kinds(size_t count, Error *error) {
    const char **kinds = arena_array(test_arena, count + 1, sizeof *kinds);
    for (size_t i = 0; i < count; i++)
        kinds[i] = "nfs";
    return plugin_complete(&(pvl_provider){.name = "p", .volume_kinds = kinds}, error);
}

static int64_t lifetime_taken_for(int64_t stated_ms) {
    Error error;
    pvl_provider provider = {.name = "p",
                             .volume_kinds = (const char *const[]){"nfs", NULL},
                             .answer_lifetime_ms = stated_ms};
    CU_ASSERT(plugin_complete(&provider, &error));
    return provider.answer_lifetime_ms;
}

static void a_descriptor_is_bounded(void) {
    Error error;
    CU_ASSERT(takes_kinds(256, &error));
    CU_ASSERT(!takes_kinds(257, &error));
    ASSERT_CONTAINS(error.message, "limit of 256 volume_kinds");
    CU_ASSERT_EQUAL(lifetime_taken_for(HOUR_MS - 1), HOUR_MS - 1);
    CU_ASSERT_EQUAL(lifetime_taken_for(INT64_MAX), HOUR_MS);
}

static Answer answer_with_labels(pvl_call *call, int count) {
    pvl_volume volume = {.call = call};
    for (int i = 0; i < count; i++)
        volume_add_topology(&volume, PVL_TOPOLOGY_REQUIRED,
                            arena_printf(test_arena, "example.com/key-%d", i), "value");
    volume_finish(&volume, PVL_OK, NULL);
    return volume.answer;
}

static void further_topology_labels_are_bounded(void) {
    AUTO(call_done) pvl_call call = call_begin(&(Surroundings){0}, "p", MINUTE_MS);
    CU_ASSERT_EQUAL(answer_with_labels(&call, 8).segments.count, 8);
    Answer refused = answer_with_labels(&call, 9);
    CU_ASSERT_EQUAL(refused.status, PVL_CONFIG);
    ASSERT_CONTAINS(refused.message, "limit of 8 further topology labels");
}

UNIT_MAIN(TEST(a_descriptor_is_bounded), TEST(further_topology_labels_are_bounded),
          TEST(a_log_message_is_cut), TEST(warnings_and_refusals_are_cut),
          TEST(the_timeout_of_a_review_is_bounded))
