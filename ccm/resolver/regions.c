#include "resolver/regions.h"

#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/rate.h"
#include "net/thread.h"

enum { MOST_ZONES = 1024, CALL_TIMEOUT_MS = 1000 };
#define FAILURE_LIFETIME_MS MINUTE_MS
#define FIRST_SUSPENSION_MS (10 * SECOND_MS)
#define LONGEST_SUSPENSION_MS (5 * MINUTE_MS)

typedef struct KnownZone {
    size_t region_length;
    int64_t expires_ms;
    char name[];
} KnownZone;

struct Regions {
    Supervisor *supervisor;
    const Cancel *cancel;
    int64_t patience_ms;

    pthread_mutex_t lock;
    pthread_cond_t returned;
    Map by_zone;
    KnownZone *sought; /* by the trip under way; else NULL */
    int64_t awaited_until_ms, suspended_until_ms;
    unsigned failures; /* in a row */
    pthread_t thread;
    bool has_thread;
};

Regions *regions_new(Supervisor *supervisor, const Cancel *cancel, int64_t patience_ms) {
    Regions *regions = xmalloc(sizeof *regions);
    *regions = (Regions){.supervisor = supervisor,
                         .cancel = cancel,
                         .patience_ms = patience_ms,
                         .lock = PTHREAD_MUTEX_INITIALIZER};
    cond_init_monotonic(&regions->returned);
    return regions;
}

void regions_free(Regions *regions) {
    if (regions->has_thread)
        pthread_join(regions->thread, NULL);
    map_done(&regions->by_zone, free);
    pthread_cond_destroy(&regions->returned);
    free(regions);
}

static bool measure(Regions *regions, Runner *runner, pvl_call *call) {
    if (!runner)
        return false;
    KnownZone *zone = regions->sought;
    call->deadline_ms = clock_now_ms() + CALL_TIMEOUT_MS;
    pvl_status status =
        process_region_length(runner->process, call, zone->name, &zone->region_length);
    supervisor_release(regions->supervisor, runner);
    return status == PVL_OK;
}

static void end_trip(Regions *regions, bool measured) {
    LOCKED(&regions->lock);
    int64_t now_ms = clock_now_ms();
    KnownZone *zone = TAKE(regions->sought);
    zone->region_length = measured ? zone->region_length : 0;
    zone->expires_ms = measured ? NO_DEADLINE : now_ms + FAILURE_LIFETIME_MS;
    if (measured)
        regions->failures = 0;
    else if (regions->patience_ms > 0)
        regions->suspended_until_ms =
            now_ms + backoff_ms(regions->failures++, FIRST_SUSPENSION_MS, LONGEST_SUSPENSION_MS);
    if (regions->by_zone.count == MOST_ZONES)
        map_done(&regions->by_zone, free);
    free(map_put(&regions->by_zone, zone->name, zone));
    pthread_cond_broadcast(&regions->returned);
}

static void *make_trip(void *context) {
    Regions *regions = context;
    Supervisor *supervisor = regions->supervisor;
    Surroundings around = {.cancel = regions->cancel};
    AUTO(call_done)
    pvl_call call = call_begin(&around, supervisor_plugin(supervisor)->name, OPEN_TIMEOUT_MS);
    /* A second try, with time left, is for a process that some look-up has just ended. */
    bool measured = measure(regions, supervisor_share(supervisor, &call, 0), &call);
    if (!measured && call_remaining_ms(&call) > 0) {
        call.deadline_ms = clock_now_ms() + OPEN_TIMEOUT_MS;
        measured = measure(regions, supervisor_start_apart(supervisor, &call), &call);
    }
    if (!measured && !cancel_requested(regions->cancel))
        log_warning("cannot tell the region of the zone %s: %s", regions->sought->name,
                    call.failure);
    end_trip(regions, measured);
    return NULL;
}

static void begin_trip(Regions *regions, const char *zone) {
    if (regions->has_thread)
        pthread_join(regions->thread, NULL);
    size_t size = strlen(zone) + 1;
    regions->sought = xcalloc(1, sizeof *regions->sought + size);
    memcpy(regions->sought->name, zone, size);
    regions->awaited_until_ms =
        regions->patience_ms > 0 ? clock_now_ms() + regions->patience_ms : NO_DEADLINE;
    regions->thread = thread_start("provider-region", make_trip, regions);
    regions->has_thread = true;
}

size_t regions_length(Regions *regions, const char *zone) {
    if (!supervisor_plugin(regions->supervisor)->knows_regions)
        return 0;
    LOCKED(&regions->lock);
    for (;;) {
        int64_t now_ms = clock_now_ms();
        const KnownZone *known = map_get(&regions->by_zone, zone);
        if (known && now_ms < known->expires_ms)
            return known->region_length;
        if (now_ms < regions->suspended_until_ms)
            return 0;
        if (!regions->sought)
            begin_trip(regions, zone);
        else if (now_ms >= regions->awaited_until_ms)
            return 0;
        cond_wait_until(&regions->returned, &regions->lock, regions->awaited_until_ms);
    }
}
