#include "base/clock.h"
#include "base/map.h"
#include "base/metrics.h"
#include "base/rate.h"
#include "base/recent_cache.h"
#include "base/strings.h"
#include "base/text.h"
#include "unit.h"

static void durations_follow_go(void) {
    static const struct {
        const char *text;
        int64_t ms;
    } good[] = {{"0", 0},       {"90s", 90000}, {"1h30m", 5400000},
                {"1.5s", 1500}, {".1s", 100},   {"250ms", 250}};
    static const char *const bad[] = {"", "5", "-1s", "1d", "s", "1e3s", "1s ", "9999999999h"};
    int64_t ms = -1;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        CU_ASSERT(duration_parse(good[i].text, &ms) && ms == good[i].ms);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CU_ASSERT_FALSE(duration_parse(bad[i], &ms));
    ASSERT_TEXT(duration_format(test_arena, 5401500), "1h30m1.5s");
}

static void timestamps_keep_fraction_and_offset(void) {
    int64_t ms = 0;
    CU_ASSERT(timestamp_parse("2001-09-09T03:46:40.250000+02:00", &ms));
    CU_ASSERT_EQUAL(ms, INT64_C(1000000000250));
    ASSERT_TEXT(timestamp_format(test_arena, ms, 6), "2001-09-09T01:46:40.250000Z");
    CU_ASSERT_FALSE(timestamp_parse("2001-09-09T01:46:40", &ms));
    CU_ASSERT_FALSE(timestamp_parse(NULL, &ms));
}

static void text_stays_text(void) {
    ASSERT_TEXT(text_printable(test_arena, "a\x1b[2J\n\xc2\x9b\xffé"),
                "a\\x1b[2J\\x0a\\xc2\\x9b\\xffé");
    ASSERT_TEXT(text_shorten(test_arena, "ééééé", 8), "éé...");
    ASSERT_TEXT(url_escape(test_arena, "a/../b?c=é"), "a%2F..%2Fb%3Fc%3D%C3%A9");
    CU_ASSERT_EQUAL(utf8_valid_length("ok\xed\xa0\x80", 5), 2);
    CU_ASSERT_EQUAL(utf8_valid_length("\xc0\xaf", 2), 0);

    AUTO(buffer_done) Buffer json = {0};
    buffer_add_json_string(&json, "\"\\\n\0\xff", 5);
    ASSERT_TEXT(buffer_text(&json), "\"\\\"\\\\\\n\\u0000\\ufffd\"");
}

/* Plain text is passed over in runs. */
static void a_bad_byte_is_seen_at_any_place(void) {
    for (int place = 0; place < 100; place++) {
        const char *text = arena_printf(test_arena, "%*s\xff%*s", place, "", 99 - place, "");
        CU_ASSERT_EQUAL(utf8_valid_length(text, 100), (size_t)place);
        ASSERT_TEXT(text_printable(test_arena, text),
                    arena_printf(test_arena, "%*s\\xff%*s", place, "", 99 - place, ""));
        AUTO(buffer_done) Buffer json = {0};
        buffer_add_json_string(&json, text, 100);
        ASSERT_TEXT(buffer_text(&json),
                    arena_printf(test_arena, "\"%*s\\ufffd%*s\"", place, "", 99 - place, ""));
    }
}

static void base64_round_trips(void) {
    char bytes[100];
    for (size_t length = 0; length < sizeof bytes; length++) {
        bytes[length] = (char)unit_random(256);
        size_t decoded_length = SIZE_MAX;
        const char *decoded =
            base64_decode(test_arena, base64_encode(test_arena, bytes, length), &decoded_length);
        CU_ASSERT(decoded && decoded_length == length && memcmp(decoded, bytes, length) == 0);
    }
    CU_ASSERT_PTR_NULL(base64_decode(test_arena, "abc$", NULL));
}

static void map_agrees_with_an_array(void) {
    enum { KEYS = 300 };
    char *keys[KEYS];
    bool present[KEYS] = {false};
    for (int i = 0; i < KEYS; i++)
        keys[i] = arena_printf(test_arena, "%d", i);
    Map map = {0};
    for (int step = 1; step <= 20000; step++) {
        uint32_t i = unit_random(KEYS);
        bool adds = unit_random(3) > 0;
        void *earlier = adds ? map_put(&map, keys[i], keys[i]) : map_remove(&map, keys[i]);
        CU_ASSERT_PTR_EQUAL(earlier, present[i] ? keys[i] : NULL);
        present[i] = adds;
    }
    map_done(&map, NULL);
}

static void bucket_holds_its_rate(void) {
    TokenBucket bucket = token_bucket_full(10, 5, 0);
    int taken = 0;
    for (int64_t now_ms = 0; now_ms < 2050; now_ms++)
        taken += token_bucket_take(&bucket, now_ms);
    CU_ASSERT_EQUAL(taken, 5 + 20);
    int64_t delay_ms = backoff_ms(3, 100, 10000);
    CU_ASSERT(delay_ms > 640 && delay_ms <= 800);
    CU_ASSERT(backoff_ms(1000, 100, 10000) <= 10000);
}

static void metrics_escape_labels_and_add_up(void) {
    static Metric waits = {
        .name = "waits", .help = "Waits.", .type = METRIC_HISTOGRAM, .labels = {"by"}};
    metric_record(&waits, 0.5, "a\"b");
    metric_record(&waits, 99, "a\"b");
    AUTO(buffer_done) Buffer text = {0};
    metrics_render(&text);
    ASSERT_CONTAINS(text.bytes, "pv_labeler_waits_bucket{by=\"a\\\"b\",le=\"0.5\"} 1\n");
    ASSERT_CONTAINS(text.bytes, "pv_labeler_waits_bucket{by=\"a\\\"b\",le=\"+Inf\"} 2\n");
    ASSERT_CONTAINS(text.bytes, "pv_labeler_waits_sum{by=\"a\\\"b\"} 99.5\n");
}

static void a_recent_cache_is_bounded_and_keeps_what_is_in_use(void) {
    enum { KEPT = 64 };
    RecentCache cache = recent_cache_make(KEPT, sizeof(int), free);
    *(int *)recent_cache_item(&cache, "idle") = 1;
    for (int i = 0; i < 10 * KEPT; i++) {
        *(int *)recent_cache_item(&cache, arena_printf(test_arena, "%d", i)) = i;
        ++*(int *)recent_cache_item(&cache, "busy");
    }
    CU_ASSERT(cache.young.count + cache.old.count <= (size_t)2 * KEPT);
    CU_ASSERT_EQUAL(*(int *)recent_cache_item(&cache, "busy"), 10 * KEPT);
    CU_ASSERT_EQUAL(*(int *)recent_cache_item(&cache, "idle"), 0);
    recent_cache_done(&cache);
}

static void a_zeroed_bucket_starts_full_and_refills(void) {
    TokenBucket bucket = {0};
    CU_ASSERT(token_bucket_allows(&bucket, 1, 500, 7000));
    CU_ASSERT_FALSE(token_bucket_allows(&bucket, 1, 500, 7250));
    CU_ASSERT(token_bucket_allows(&bucket, 1, 500, 7500));
}

UNIT_MAIN(TEST(a_recent_cache_is_bounded_and_keeps_what_is_in_use),
          TEST(a_zeroed_bucket_starts_full_and_refills), TEST(durations_follow_go),
          TEST(timestamps_keep_fraction_and_offset), TEST(text_stays_text),
          TEST(a_bad_byte_is_seen_at_any_place), TEST(base64_round_trips),
          TEST(map_agrees_with_an_array), TEST(bucket_holds_its_rate),
          TEST(metrics_escape_labels_and_add_up))
