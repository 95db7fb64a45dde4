#include <stdatomic.h>

#include "kit/placements.h"
#include "kit/read_ahead.h"
#include "kit/text.h"
#include "kit_call.h"
#include "unit.h"

enum { PAGE_SIZE = 500, MAX_AGE_MS = 300000, THREADS = 4, ADMISSION = 0 };

static struct {
    KitReadAhead *index;
    size_t volumes;
    pvl_status outcome;
    const char *missing_meanwhile; /* is found missing while a page is on its way */
    atomic_int pages, listers, overlaps, wrong_answers;
} cloud;

/* What the host knows of a volume's times. The test's pvl_volume pointers point to these. */
typedef struct Times {
    int64_t read_after, read_at;
} Times;

static int64_t read_after_of(const pvl_volume *volume) {
    return ((const Times *)volume)->read_after;
}

static void note_read_time(pvl_volume *volume, int64_t unix_ms) {
    ((Times *)volume)->read_at = unix_ms;
}

/* Like TEST_CALL, on a host that reads Times. */
#define TIMED_CALL(name)                                                                           \
    AUTO(call_done)                                                                                \
    pvl_call name##_storage = call_begin(&test_surroundings, "test", 2 * MINUTE_MS);               \
    pvl_call *name = &name##_storage // NOLINT(bugprone-macro-*)

static const char *zone_of(size_t number) {
    return number % 2 ? "odd" : "even";
}

static pvl_status list_page(void *context, pvl_call *call, KitPage *page) {
    (void)context;
    cloud.pages++;
    if (cloud.outcome != PVL_OK)
        return kit_fail(call, cloud.outcome, "no listing");
    if (cloud.missing_meanwhile)
        kit_read_ahead_forget(cloud.index, call, cloud.missing_meanwhile);
    cloud.overlaps += ++cloud.listers > 1;
    size_t first = page->cursor ? strtoul(page->cursor, NULL, 10) : 0;
    for (size_t i = first; i < first + PAGE_SIZE && i < cloud.volumes; i++)
        kit_page_add(page, kit_printf(call, "%zu", i), zone_of(i));
    if (first + PAGE_SIZE < cloud.volumes)
        page->next_cursor = kit_printf(call, "%zu", first + PAGE_SIZE);
    cloud.listers--;
    return PVL_OK;
}

static void start(size_t volumes, size_t ids_per_lookup) {
    static pvl_host host;
    host = host_table;
    host.volume_read_after = read_after_of;
    host.volume_set_read_time = note_read_time;
    kit_attach(&host);
    kit_read_ahead_free(cloud.index);
    cloud.index =
        kit_read_ahead_new((KitListing){list_page, NULL, PAGE_SIZE, ids_per_lookup, MAX_AGE_MS});
    cloud.volumes = volumes;
    cloud.outcome = PVL_OK;
    cloud.pages = 0;
    cloud.missing_meanwhile = NULL;
}

/* Looks up `count` volumes, scattered over the account, in one call. Returns the misses. */
static size_t find(size_t first, size_t count, uint64_t flags) {
    TIMED_CALL(call);
    call->flags = flags;
    const char **ids = kit_host->alloc(call, count * sizeof *ids);
    const char **found = kit_host->alloc(call, count * sizeof *found);
    pvl_volume **volumes = kit_host->alloc(call, count * sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        ids[i] = kit_printf(call, "%zu", (first + i) * 7919 % cloud.volumes);
        volumes[i] = kit_host->alloc(call, sizeof(Times));
    }
    kit_read_ahead_find_volumes(cloud.index, call, volumes, ids, count, found);
    size_t misses = 0;
    for (size_t i = 0; i < count; i++) {
        misses += !found[i];
        cloud.wrong_answers += found[i] && !kit_equal(found[i], zone_of(strtoul(ids[i], NULL, 10)));
    }
    return misses;
}

static size_t admit(size_t count) {
    size_t misses = 0;
    for (size_t i = 0; i < count; i++) {
        int pages = cloud.pages;
        misses += find(i, 1, ADMISSION);
        CU_ASSERT(cloud.pages - pages <= 1);
    }
    return misses;
}

static void test_a_run_of_admissions_is_answered_by_listing(void) {
    start(5000, 200);
    CU_ASSERT(admit(1000) < 20);
    CU_ASSERT_EQUAL(cloud.pages, 10);
    CU_ASSERT_EQUAL(cloud.wrong_answers, 0);
}

static void test_scattered_misses_and_full_batches_list_nothing(void) {
    start(5000, 200);
    for (size_t i = 0; i < 20; i++) {
        find(i, 1, ADMISSION);
        pass_time(10000);
    }
    for (size_t i = 0; i < 20; i++)
        find(i * 200, 200, PVL_CALL_BACKGROUND);
    CU_ASSERT_EQUAL(cloud.pages, 0);
}

static void test_admissions_read_no_pages_beside_a_backfill_that_asks_by_id(void) {
    start(5000, 200);
    for (size_t i = 0; i < 5; i++) {
        find(i * 200, 200, PVL_CALL_BACKGROUND);
        admit(20);
        pass_time(3000);
    }
    CU_ASSERT_EQUAL(cloud.pages, 0);
    pass_time(3000);
    CU_ASSERT(admit(1000) < 20);
}

static void test_a_huge_account_wastes_few_calls(void) {
    start(200000, 200);
    CU_ASSERT(admit(1000) + (size_t)cloud.pages <= 1000 + 16);
    CU_ASSERT(cloud.pages < 100);
}

static void test_a_burst_lists_only_an_account_that_it_can_finish(void) {
    start(200000, 200);
    for (size_t i = 0; i < 200; i++)
        find(i * 20, 20, ADMISSION);
    CU_ASSERT(cloud.pages <= 6);

    start(7500, 200);
    for (size_t i = 0; i < 30; i++)
        find(i * 20, 20, ADMISSION);
    CU_ASSERT_EQUAL(find(1000, 20, ADMISSION), 0);
    CU_ASSERT_EQUAL(cloud.wrong_answers, 0);
}

typedef struct Share {
    size_t first, misses;
} Share;

static void *backfill(void *context) {
    Share *share = context;
    for (size_t i = 0; i < 10; i++)
        share->misses += find(share->first + i * 250, 250, PVL_CALL_BACKGROUND);
    return NULL;
}

static void test_parallel_backfills_share_one_listing(void) {
    start(12000, 1);
    pthread_t threads[THREADS];
    Share shares[THREADS] = {0};
    for (size_t i = 0; i < THREADS; i++) {
        shares[i].first = i * 2500;
        pthread_create(&threads[i], NULL, backfill, &shares[i]);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        CU_ASSERT_EQUAL(shares[i].misses, 0);
    }
    CU_ASSERT_EQUAL(cloud.pages, 24);
    CU_ASSERT_EQUAL(cloud.overlaps, 0);
    CU_ASSERT_EQUAL(cloud.wrong_answers, 0);
}

static void test_entries_age_and_a_fresh_call_lists_again(void) {
    start(1000, 1);
    find(0, 100, PVL_CALL_BACKGROUND);
    pass_time(2 * MINUTE_MS);
    CU_ASSERT_EQUAL(find(0, 100, PVL_CALL_BACKGROUND), 0);
    CU_ASSERT_EQUAL(cloud.pages, 2);
    CU_ASSERT_EQUAL(find(0, 100, PVL_CALL_BACKGROUND | PVL_CALL_FRESH), 0);
    CU_ASSERT_EQUAL(cloud.pages, 4);
    pass_time(MAX_AGE_MS);
    CU_ASSERT_EQUAL(find(0, 1, ADMISSION), 1);
}

static void test_a_denied_listing_rests_for_minutes(void) {
    start(1000, 1);
    cloud.outcome = PVL_DENIED;
    for (int minute = 0; minute < 4; minute++) {
        CU_ASSERT_EQUAL(find(0, 100, PVL_CALL_BACKGROUND), 100);
        pass_time(MINUTE_MS);
    }
    CU_ASSERT_EQUAL(cloud.pages, 1);
    cloud.outcome = PVL_OK;
    pass_time(2 * MINUTE_MS);
    CU_ASSERT_EQUAL(find(0, 100, PVL_CALL_BACKGROUND), 0);
}

static void test_slow_pages_are_left_to_the_background(void) {
    start(1000, 1);
    cloud.outcome = PVL_TIMEOUT;
    admit(20);
    CU_ASSERT_EQUAL(cloud.pages, 1);
    cloud.outcome = PVL_OK;
    CU_ASSERT_EQUAL(find(0, 100, PVL_CALL_BACKGROUND), 0);
}

static int64_t now(void) {
    TIMED_CALL(call);
    return kit_host->now_unix_ms(call);
}

/* When the entry that answers for the volume was read; 0 if none does. */
static int64_t find_since(int64_t read_after, size_t number, uint64_t flags) {
    TIMED_CALL(call);
    call->flags = flags;
    Times times = {read_after, 0};
    pvl_volume *volume = (pvl_volume *)&times;
    const char *id = kit_printf(call, "%zu", number), *found;
    kit_read_ahead_find_volumes(cloud.index, call, &volume, &id, 1, &found);
    CU_ASSERT_EQUAL(found != NULL, times.read_at != 0);
    return times.read_at;
}

static void test_an_entry_serves_only_volumes_submitted_before_it_was_read(void) {
    start(100, 1);
    int64_t before = now();
    find(0, 100, PVL_CALL_BACKGROUND);
    int64_t after = now();
    pass_time(MINUTE_MS);
    int64_t read_at = find_since(0, 7, ADMISSION);
    CU_ASSERT(read_at >= before && read_at <= after);
    CU_ASSERT_EQUAL(find_since(read_at, 7, PVL_CALL_BACKGROUND), read_at);
    CU_ASSERT_EQUAL(find_since(read_at + 1, 7, PVL_CALL_BACKGROUND), 0);
    CU_ASSERT_EQUAL(find_since(read_at + 1, 7, ADMISSION), 0);
    CU_ASSERT_EQUAL(find_since(0, 7, PVL_CALL_BACKGROUND | PVL_CALL_FACTS), 0);
    pass_time(-2 * MINUTE_MS);
    CU_ASSERT(find_since(0, 7, ADMISSION) < read_at);
}

static void test_admissions_that_need_a_new_reading_list_nothing(void) {
    start(1000, 1);
    for (size_t i = 0; i < 100; i++)
        CU_ASSERT_EQUAL(find_since(now(), i, ADMISSION), 0);
    CU_ASSERT_EQUAL(cloud.pages, 0);
}

static void test_new_volumes_amid_a_backfill_do_not_restart_its_listing(void) {
    start(400, 1);
    int64_t long_ago = now() - 60 * MINUTE_MS;
    for (size_t i = 0; i < 400; i++) {
        pass_time(2);
        bool is_new = i > 20 && i % 10 == 0;
        int64_t read_at = find_since(is_new ? now() : long_ago, i, PVL_CALL_BACKGROUND);
        CU_ASSERT(i < 8 || (read_at == 0) == is_new);
    }
    CU_ASSERT_EQUAL(cloud.pages, 1);
}

static void test_a_run_of_new_volumes_gets_a_new_listing(void) {
    start(400, 1);
    find(0, 400, PVL_CALL_BACKGROUND);
    pass_time(1000);
    int64_t submitted = now();
    size_t misses = 0;
    for (size_t i = 0; i < 400; i++)
        misses += find_since(submitted, i, PVL_CALL_BACKGROUND) < submitted;
    CU_ASSERT(misses <= 16);
    CU_ASSERT_EQUAL(cloud.pages, 2);
}

static void test_a_direct_answer_beats_every_earlier_page(void) {
    start(100, 1);
    cloud.missing_meanwhile = "3";
    CU_ASSERT_EQUAL(find(0, 100, PVL_CALL_BACKGROUND), 1);
    CU_ASSERT_EQUAL(find_since(0, 3, PVL_CALL_BACKGROUND), 0);
    CU_ASSERT_NOT_EQUAL(find_since(0, 4, PVL_CALL_BACKGROUND), 0);
    TIMED_CALL(call);
    kit_read_ahead_forget(cloud.index, call, "4");
    CU_ASSERT_EQUAL(find_since(0, 4, PVL_CALL_BACKGROUND), 0);
}

static void test_the_table_is_bounded(void) {
    TEST_CALL(call);
    KitPlacements table = {0};
    int64_t read_at;
    for (int i = 0; i < KIT_MAX_PLACED_VOLUMES + 1000; i++)
        kit_placements_put(&table, kit_printf(call, "%d", i), "a", 0);
    ASSERT_TEXT(kit_placements_get(&table, "99999", &read_at), "a");
    ASSERT_TEXT(kit_placements_get(&table, "100000", &read_at), NULL);
    CU_ASSERT(table.capacity <= 131072);
    kit_placements_put(&table, "99999", NULL, 1);
    ASSERT_TEXT(kit_placements_get(&table, "99999", &read_at), NULL);
    kit_placements_clear(&table);

    for (int i = 1; i <= 5000; i++)
        kit_placements_put(&table, kit_printf(call, "%d", i), kit_printf(call, "zone-%d", i), 0);
    ASSERT_TEXT(kit_placements_get(&table, "512", &read_at), "zone-512");
    ASSERT_TEXT(kit_placements_get(&table, "513", &read_at), NULL);
    kit_placements_clear(&table);
}

UNIT_MAIN(TEST(test_a_run_of_admissions_is_answered_by_listing),
          TEST(test_scattered_misses_and_full_batches_list_nothing),
          TEST(test_admissions_read_no_pages_beside_a_backfill_that_asks_by_id),
          TEST(test_a_huge_account_wastes_few_calls),
          TEST(test_a_burst_lists_only_an_account_that_it_can_finish),
          TEST(test_parallel_backfills_share_one_listing),
          TEST(test_entries_age_and_a_fresh_call_lists_again),
          TEST(test_a_denied_listing_rests_for_minutes),
          TEST(test_slow_pages_are_left_to_the_background),
          TEST(test_an_entry_serves_only_volumes_submitted_before_it_was_read),
          TEST(test_admissions_that_need_a_new_reading_list_nothing),
          TEST(test_new_volumes_amid_a_backfill_do_not_restart_its_listing),
          TEST(test_a_run_of_new_volumes_gets_a_new_listing),
          TEST(test_a_direct_answer_beats_every_earlier_page), TEST(test_the_table_is_bounded))
