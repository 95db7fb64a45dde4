/* The requests that the kit spends, over hours of a moved clock. It prints the figures that
 * docs/providers/token-clouds.md gives. */
#include <stdio.h>

#include "base/text.h"
#include "controller/retry.h"
#include "kit_call.h"
#include "plugin/instance.h"
#include "unit.h"

enum { LIMIT = 3600, PAGE = 50, DISKS = 1000, FIRST_MISSING = 5000, MOST_IN_AN_HOUR = 540 };

static Plugin plugin;
static Instance instance;
static size_t requests;
static int remaining, failing_status;

/* Replaces libc's, so that the retries' jitter, and with it each figure, repeats. */
uint32_t arc4random_uniform(uint32_t bound) {
    return unit_random(bound);
}

static const char *disk_json(Arena *arena, long id) {
    return arena_printf(arena, "{\"id\": %ld, \"location\": {\"name\": \"fsn1\"}}", id);
}

static const char *page_json(Arena *arena, long page) {
    Strings disks = {0};
    for (long id = (page - 1) * PAGE + 1; id <= page * PAGE; id++)
        strings_append(&disks, arena, disk_json(arena, id));
    return arena_printf(arena,
                        "{\"volumes\": [%s], \"meta\": {\"pagination\": {\"next_page\": %s}}}",
                        strings_join(arena, disks, ","),
                        page * PAGE < DISKS ? arena_printf(arena, "%ld", page + 1) : "null");
}

static HttpResult respond(void *context, Arena *arena, const HttpRequest *request, uint64_t flags,
                          HttpResponse *ret_response, Error *error) {
    (void)context, (void)flags, (void)error;
    requests++;
    const char *page = strstr(request->url, "&page=");
    long id = strtol(strrchr(request->url, '/') + 1, NULL, 10);
    const char *body = id > DISKS ? "{\"error\": {\"code\": \"not_found\"}}"
                       : id > 0
                           ? arena_printf(arena, "{\"volume\": %s}", disk_json(arena, id))
                           : page_json(arena, page ? strtol(page + strlen("&page="), NULL, 10) : 1);
    const char **headers = arena_array(arena, 3, sizeof *headers);
    headers[0] = arena_printf(arena, "ratelimit-limit: %d", LIMIT);
    headers[1] = arena_printf(arena, "ratelimit-remaining: %d", remaining);
    int status = id > DISKS ? 404 : 200;
    *ret_response = (HttpResponse){.status = failing_status ? failing_status : status,
                                   .headers = headers,
                                   .body = body,
                                   .body_length = strlen(body)};
    return HTTP_DONE;
}

static void open_provider(void) {
    Error error;
    clearenv();
    setenv("HCLOUD_TOKEN", "t", 1);
    setenv("HCLOUD_ENDPOINT", "http://api.invalid/v1", 1);
    test_surroundings.send = respond;
    test_surroundings.skips_sleeps = true;
    requests = 0, remaining = LIMIT, failing_status = 0;
    CU_ASSERT_FATAL(plugin_attach(pvl_provider_v1, &plugin, &error));
    TEST_CALL(call);
    CU_ASSERT_FATAL(instance_open(&plugin, call, &(ConfigFile){"", "", 0}, &instance) == PVL_OK);
}

/* Asks about `count` disks from the id `first` on, and gives the last one's status. */
static pvl_status look_up(size_t first, size_t count, uint64_t flags) {
    TEST_CALL(call);
    call->flags = flags;
    Question *questions = arena_array(call->arena, count, sizeof *questions);
    for (size_t i = 0; i < count; i++) {
        Value *source = value_new(call->arena, VALUE_OBJECT);
        value_set_text(call->arena, source, "volumeHandle",
                       arena_printf(call->arena, "%zu", first + i));
        questions[i] = (Question){.kind = "csi:csi.hetzner.cloud", .source = source};
    }
    return instance_look_up(&instance, call, questions, count)[count - 1].status;
}

/* The requests in an hour of the controller's retries of held PVs that are `age_ms` old. The last
 * falls on the hour, so that nothing earned in this hour is spent in the next. */
static size_t hour_of_retries(size_t held, int64_t age_ms) {
    size_t before = requests;
    for (int64_t end_ms = age_ms + HOUR_MS;;) {
        Answer answer = {.status = look_up(FIRST_MISSING, held, PVL_CALL_BACKGROUND)};
        CU_ASSERT(answer.status != PVL_OK && answer.status != PVL_THROTTLED);
        if (age_ms == end_ms)
            return requests - before;
        FailedLookup failed = {&answer, .earlier_failures = 9, .held = true, .age_ms = age_ms};
        int64_t delay_ms = retry_lookup(&failed).delay_ms;
        delay_ms = MIN_OF(delay_ms, end_ms - age_ms);
        pass_time(delay_ms);
        age_ms += delay_ms;
    }
}

static void missing_disks_cost_little_and_starve_no_other(void) {
    static const struct {
        size_t held, most_at_first, most_later;
    } cases[] = {{1, 15, 4}, {20, 360, 120}, {100, 360, 181}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_provider();
        size_t first = hour_of_retries(cases[i].held, 0);
        size_t second = hour_of_retries(cases[i].held, HOUR_MS);
        printf("%zu held: %zu requests in the first hour, %zu in the second\n", cases[i].held,
               first, second);
        CU_ASSERT(first <= cases[i].most_at_first && second <= cases[i].most_later && second > 0);
        CU_ASSERT(look_up(1, DISKS, PVL_CALL_BACKGROUND | PVL_CALL_FRESH) == PVL_OK);
        instance_close(&instance, &test_surroundings);
    }
}

static void a_404_does_not_stand_for_an_admission_or_a_resync(void) {
    open_provider();
    hour_of_retries(1, 0);
    size_t before = requests;
    CU_ASSERT(look_up(FIRST_MISSING, 1, 0) == PVL_NOT_FOUND && requests == before + 1);
    pass_time(61 * SECOND_MS);
    CU_ASSERT(look_up(FIRST_MISSING, 1, PVL_CALL_BACKGROUND) == PVL_NOT_FOUND &&
              requests == before + 1);
    CU_ASSERT(look_up(FIRST_MISSING, 1, PVL_CALL_BACKGROUND | PVL_CALL_FRESH) == PVL_NOT_FOUND &&
              requests == before + 2);
    instance_close(&instance, &test_surroundings);
}

static void a_backfill_or_a_resync_reads_each_page_once(void) {
    open_provider();
    for (size_t pass = 1; pass <= 2; pass++) {
        for (size_t first = 1; first < DISKS; first += 250)
            CU_ASSERT(look_up(first, 250, PVL_CALL_BACKGROUND | PVL_CALL_FRESH) == PVL_OK);
        CU_ASSERT(requests == pass * DISKS / PAGE);
        pass_time(6 * HOUR_MS);
    }
    instance_close(&instance, &test_surroundings);
}

static void no_load_or_outage_exceeds_the_share(void) {
    for (int status = 0; status <= 503; status += 503) {
        open_provider();
        failing_status = status;
        for (size_t second = 0; second < 3600; second += 4, pass_time(4 * SECOND_MS))
            look_up(FIRST_MISSING + second, 1, 0);
        printf("admissions without end: %zu requests in the first hour\n", requests);
        CU_ASSERT(requests > MOST_IN_AN_HOUR - 10 && requests <= MOST_IN_AN_HOUR + 2);
        instance_close(&instance, &test_surroundings);
    }
}

static void background_work_leaves_requests_to_admissions(void) {
    open_provider();
    CU_ASSERT(look_up(FIRST_MISSING, 400, PVL_CALL_BACKGROUND) == PVL_UNAVAILABLE);
    CU_ASSERT(requests == 270);
    CU_ASSERT(look_up(FIRST_MISSING - 1, 1, 0) == PVL_NOT_FOUND);
    instance_close(&instance, &test_surroundings);
}

static void the_last_of_the_accounts_requests_are_the_drivers(void) {
    open_provider();
    remaining = LIMIT / 4;
    CU_ASSERT(look_up(1, 2, PVL_CALL_BACKGROUND) == PVL_OK);
    remaining--;
    CU_ASSERT(look_up(3, 2, PVL_CALL_BACKGROUND) == PVL_UNAVAILABLE && requests == 3);
    remaining = LIMIT / 20 - 1;
    CU_ASSERT(look_up(5, 1, 0) == PVL_OK);
    CU_ASSERT(look_up(6, 1, 0) == PVL_THROTTLED && requests == 4);
    remaining = LIMIT;
    pass_time(MINUTE_MS);
    CU_ASSERT(look_up(7, 2, PVL_CALL_BACKGROUND) == PVL_OK);
    instance_close(&instance, &test_surroundings);
}

UNIT_MAIN(TEST(missing_disks_cost_little_and_starve_no_other),
          TEST(a_404_does_not_stand_for_an_admission_or_a_resync),
          TEST(a_backfill_or_a_resync_reads_each_page_once),
          TEST(no_load_or_outage_exceeds_the_share),
          TEST(background_work_leaves_requests_to_admissions),
          TEST(the_last_of_the_accounts_requests_are_the_drivers))
