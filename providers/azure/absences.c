#include "azure/absences.h"

#include <stdlib.h>

#include "kit/placements.h"
#include "kit/text.h"

#define ABSENT "!"      /* precedes a cause in the table */
#define LISTED "listed" /* replaces it when a sweep shows the disk */

enum {
    MAX_SUBSCRIPTIONS = 16,
    SWEEP_LIFETIME_MS = 3000,
    DEMAND_MEMORY_MS = 8000,
    DEMAND_TO_SWEEP = 16,
    PAGE_PRICE = 2, /* requests that a page must stand in for */
    REST_AFTER_FAILURE_MS = 5000,
    LONG_REST_MS = 60000,
    /* A listing may lag or be filtered, so one disk in so many is asked for all the same. */
    RECHECK_SHARE = 64,
    RECHECK_AGE_MS = 10000,
    TABLE_LIFETIME_MS = 24 * 3600 * 1000,
};

/* The missing disks of one subscription. */
typedef struct Watch {
    AzureAbsences *absences;
    char *subscription;
    char *scope; /* the group that they share, else the subscription */
    KitPlacements table;
    size_t demand; /* recent questions about them */
    int64_t demand_at;
    bool sweeping;
    int64_t page_asked_at;
    int64_t swept_from, swept_until, rest_until;
    size_t pages;          /* of the last whole sweep */
    size_t demand_to_wake; /* ends a rest early, as it pays for a longer sweep; or 0 */
} Watch;

struct AzureAbsences {
    pthread_mutex_t lock;
    pthread_cond_t swept;
    Watch watches[MAX_SUBSCRIPTIONS];
};

AzureAbsences *azure_absences_new(void) {
    AzureAbsences *absences = kit_calloc(1, sizeof *absences);
    pthread_mutex_init(&absences->lock, NULL);
    pthread_cond_init(&absences->swept, NULL);
    return absences;
}

void azure_absences_free(AzureAbsences *absences) {
    if (!absences)
        return;
    for (Watch *watch = absences->watches; watch < absences->watches + MAX_SUBSCRIPTIONS; watch++) {
        kit_placements_clear(&watch->table);
        free(watch->subscription);
        free(watch->scope);
    }
    pthread_cond_destroy(&absences->swept);
    pthread_mutex_destroy(&absences->lock);
    free(absences);
}

/* The subscription's watch, else an unused one, else NULL. */
static Watch *watch_of(AzureAbsences *absences, const char *subscription) {
    for (Watch *watch = absences->watches; watch < absences->watches + MAX_SUBSCRIPTIONS; watch++)
        if (!watch->subscription || kit_equal(watch->subscription, subscription))
            return watch;
    return NULL;
}

static void cover(Watch *watch, const AzureDiskId *id) {
    const char *scope = watch->table.count == 0 || kit_equal(watch->scope, id->group)
                            ? id->group
                            : id->subscription;
    if (kit_equal(watch->scope, scope))
        return;
    free(watch->scope);
    watch->scope = kit_strdup(scope);
    watch->swept_until = 0;
}

void azure_absences_note(AzureAbsences *absences, pvl_call *call, const AzureDiskId *id,
                         const char *cause) {
    KIT_LOCKED(&absences->lock);
    Watch *watch = watch_of(absences, id->subscription);
    int64_t now = kit_host->now_unix_ms(call), read_at = 0;
    if (!watch || (!cause && !kit_placements_get(&watch->table, id->key, &read_at)))
        return;
    if (!watch->subscription)
        *watch = (Watch){.absences = absences, .subscription = kit_strdup(id->subscription)};
    if (watch->table.count == KIT_MAX_PLACED_VOLUMES ||
        llabs(now - watch->table.first_read_at) > TABLE_LIFETIME_MS)
        kit_placements_clear(&watch->table);
    cover(watch, id);
    kit_placements_put(&watch->table, id->key, cause ? kit_printf(call, ABSENT "%s", cause) : NULL,
                       now);
}

/* Sweeping */

static void note_listed(void *context, const char *key, const char *placement) {
    (void)placement;
    Watch *watch = context;
    KIT_LOCKED(&watch->absences->lock);
    int64_t read_at = 0;
    if (kit_placements_get(&watch->table, key, &read_at) && read_at < watch->page_asked_at)
        kit_placements_put(&watch->table, key, LISTED, watch->page_asked_at);
}

/* Sets *ret_pages only if the listing ended. Half of the call's time is kept for asking by id. */
static pvl_status read_pages(Watch *watch, AzureArm *arm, const char *scope, size_t most_pages,
                             size_t *ret_pages) {
    pvl_call *call = arm->session.call;
    int64_t reserve_ms = kit_host->remaining_ms(call) / 2;
    KitPage page = {0};
    for (size_t pages = 1; pages <= most_pages && kit_host->remaining_ms(call) > reserve_ms;
         pages++) {
        watch->page_asked_at = kit_host->now_unix_ms(call);
        KIT_TRY(azure_list_page(arm, scope, &page, note_listed, watch));
        page.cursor = page.next_cursor;
        if (!page.cursor) {
            *ret_pages = pages;
            break;
        }
    }
    return PVL_OK;
}

/* Called with the lock held, which it gives up during the requests. */
static pvl_status sweep(Watch *watch, AzureArm *arm) {
    pvl_call *call = arm->session.call;
    const char *scope = kit_printf(call, "%s", watch->scope);
    size_t demand = watch->demand, pages = 0;
    int64_t began = kit_host->now_unix_ms(call);
    watch->sweeping = true;
    pthread_mutex_unlock(&watch->absences->lock);
    pvl_status status = read_pages(watch, arm, scope, demand / PAGE_PRICE, &pages);
    pthread_mutex_lock(&watch->absences->lock);
    watch->sweeping = false;
    pthread_cond_broadcast(&watch->absences->swept);

    int64_t now = kit_host->now_unix_ms(call);
    if (pages > 0 && kit_equal(scope, watch->scope)) {
        watch->swept_from = began;
        watch->swept_until = now;
        watch->pages = pages;
        watch->rest_until = 0;
    } else if (pages == 0) {
        bool lasting = status == PVL_OK || status == PVL_DENIED;
        watch->rest_until = now + (lasting ? LONG_REST_MS : REST_AFTER_FAILURE_MS);
        watch->demand_to_wake = status == PVL_OK ? 2 * demand : 0;
    }
    return status == PVL_THROTTLED || status == PVL_CANCELLED ? status : PVL_OK;
}

static bool is_within(int64_t then, int64_t now, int64_t ms) {
    return then <= now && now - then <= ms;
}

static bool is_worth_sweeping(Watch *watch, size_t questions, int64_t now) {
    size_t kept_ms = is_within(watch->demand_at, now, DEMAND_MEMORY_MS)
                         ? (size_t)(DEMAND_MEMORY_MS - (now - watch->demand_at))
                         : 0;
    watch->demand = watch->demand * kept_ms / DEMAND_MEMORY_MS + questions;
    watch->demand_at = now;
    bool rests = is_within(now, watch->rest_until, LONG_REST_MS) &&
                 (watch->demand_to_wake == 0 || watch->demand < watch->demand_to_wake);
    return watch->demand >= DEMAND_TO_SWEEP && watch->demand >= watch->pages * PAGE_PRICE && !rests;
}

/* Answering */

static void conclude(Watch *watch, pvl_call *call, AzureSighting *sighting) {
    const char *entry = kit_placements_get(&watch->table, sighting->id->key, &sighting->read_at);
    const char *cause = kit_after(entry, ABSENT);
    if (cause && is_within(watch->swept_until, kit_host->now_unix_ms(call), SWEEP_LIFETIME_MS))
        sighting->cause = kit_printf(call, "%s", cause);
}

static void leave_oldest_to_be_asked(AzureSighting **members, size_t count, int64_t now) {
    for (size_t spared = 0; spared * RECHECK_SHARE < count; spared++) {
        AzureSighting *oldest = NULL;
        for (size_t i = 0; i < count; i++)
            if (members[i]->cause && (!oldest || members[i]->read_at < oldest->read_at))
                oldest = members[i];
        if (oldest && !is_within(oldest->read_at, now, RECHECK_AGE_MS))
            oldest->cause = NULL;
    }
}

static pvl_status review(Watch *watch, AzureArm *arm, AzureSighting **members, size_t count) {
    pvl_call *call = arm->session.call;
    bool worthwhile = is_worth_sweeping(watch, count, kit_host->now_unix_ms(call));
    bool waited = watch->sweeping;
    while (watch->sweeping)
        if (!kit_wait(call, &watch->absences->swept, &watch->absences->lock))
            return PVL_OK;
    if (worthwhile && !waited &&
        !is_within(watch->swept_until, kit_host->now_unix_ms(call), SWEEP_LIFETIME_MS))
        KIT_TRY(sweep(watch, arm));
    for (size_t i = 0; i < count; i++)
        conclude(watch, call, members[i]);
    leave_oldest_to_be_asked(members, count, kit_host->now_unix_ms(call));
    for (size_t i = 0; i < count; i++)
        if (members[i]->cause && members[i]->read_at < watch->swept_from)
            members[i]->read_at = watch->swept_from;
    return PVL_OK;
}

pvl_status azure_absences_review(AzureAbsences *absences, AzureArm *arm, AzureSighting *sightings,
                                 size_t count) {
    AzureSighting **members = kit_host->alloc(arm->session.call, count * sizeof *members);
    KIT_LOCKED(&absences->lock);
    for (Watch *watch = absences->watches;
         watch < absences->watches + MAX_SUBSCRIPTIONS && watch->subscription; watch++) {
        size_t missing = 0;
        for (AzureSighting *each = sightings; each < sightings + count; each++) {
            if (kit_equal(each->id->subscription, watch->subscription) &&
                kit_placements_get(&watch->table, each->id->key, &each->read_at)) {
                each->was_missing = true;
                members[missing++] = each;
            }
        }
        if (missing > 0)
            KIT_TRY(review(watch, arm, members, missing));
    }
    return PVL_OK;
}
