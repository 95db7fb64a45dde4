#include "kit/read_ahead.h"

#include <stdlib.h>
#include <string.h>

#include "kit/answer.h"
#include "kit/placements.h"
#include "kit/text.h"

enum {
    RUN_TO_START = 8,     /* direct requests in a run before listing starts */
    RUN_GAP_MS = 5000,    /* a longer pause ends a run */
    PAGES_ON_CREDIT = 16, /* the most that one pass can waste, unless pages are small */
    VOLUMES_ON_CREDIT = 16000,
    PAGE_PRICE = 2,  /* direct requests that must be saved to earn one more page */
    DENSE_SHARE = 8, /* direct requests that each answer this part of a page are cheap enough */
    ADMISSIONS_TO_JUDGE = 64,  /* volumes whose hits tell how much of the account has been read */
    MAX_FAILURES_IN_A_ROW = 3, /* then the cursor may have gone bad */
    FRESH_MS = 60000,
    ADMISSION_PAGE_MS = 1500,
    REST_AFTER_FAILURE_MS = 5000,
    LONG_REST_MS = 5 * 60000,
};

/* One walk through the listing. */
typedef struct Pass {
    KitPlacements table;
    char *cursor;
    bool ended;
    size_t credit; /* pages that one large batch has been granted */
    size_t pages, requests_saved, failures_in_a_row;
    size_t admitted, admitted_hits; /* volumes that admissions have sought in it, and found */
    size_t outdated;      /* recent entries that were read too early for their volumes, less hits */
    int64_t last_page_at; /* when it was asked for */
} Pass;

struct KitReadAhead {
    KitListing listing;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool being_listed;
    Pass pass;
    size_t run; /* direct requests that recent misses needed */
    int64_t last_miss_at, rest_until, admissions_rest_until;
};

typedef struct Lookup {
    pvl_call *call;
    pvl_volume *const *volumes;
    const char *const *ids;
    const char **placements;
    size_t count;
    size_t found;    /* so far */
    size_t missing;  /* those that a further page may answer */
    size_t outdated; /* those that the listing has passed, too early for them */
    int64_t max_age_ms;
    bool background, met_stale_entry;
} Lookup;

KitReadAhead *kit_read_ahead_new(KitListing listing) {
    KitReadAhead *index = kit_calloc(1, sizeof *index);
    index->listing = listing;
    pthread_mutex_init(&index->mutex, NULL);
    pthread_cond_init(&index->changed, NULL);
    return index;
}

static void forget_pass(Pass *pass) {
    kit_placements_clear(&pass->table);
    free(pass->cursor);
    *pass = (Pass){0};
}

void kit_read_ahead_free(KitReadAhead *index) {
    if (!index)
        return;
    forget_pass(&index->pass);
    pthread_cond_destroy(&index->changed);
    pthread_mutex_destroy(&index->mutex);
    free(index);
}

void kit_page_add(KitPage *page, const char *id, const char *placement) {
    KitReadAhead *index = page->index;
    KIT_LOCKED(&index->mutex);
    kit_placements_put(&index->pass.table, id, placement, index->pass.last_page_at);
}

static size_t direct_requests(const KitReadAhead *index, size_t volumes) {
    return (volumes + index->listing.ids_per_lookup - 1) / index->listing.ids_per_lookup;
}

static void take_hit(const KitReadAhead *index, Lookup *lookup, size_t i, int64_t now) {
    int64_t read_after = kit_volume_read_after(lookup->volumes[i]);
    int64_t read_at = 0;
    const char *placement = kit_placements_get(&index->pass.table, lookup->ids[i], &read_at);
    /* An entry from the future means that the clock went back, so its age is unknown. */
    if (placement && (read_at > now || now - read_at > lookup->max_age_ms)) {
        lookup->met_stale_entry = true;
        placement = NULL;
    }
    if (placement && read_at >= read_after) {
        lookup->placements[i] = kit_copy(lookup->call, placement, strlen(placement));
        lookup->found++;
        kit_volume_set_read_time(lookup->volumes[i], read_at);
    } else if (lookup->background || read_after == 0) {
        lookup->outdated += placement != NULL;
        lookup->missing += placement == NULL;
    }
}

static void take_hits(KitReadAhead *index, Lookup *lookup) {
    int64_t now = kit_host->now_unix_ms(lookup->call);
    size_t requests_before = direct_requests(index, lookup->count - lookup->found);
    lookup->missing = lookup->outdated = 0;
    for (size_t i = 0; i < lookup->count; i++)
        if (!lookup->placements[i])
            take_hit(index, lookup, i, now);
    index->pass.requests_saved +=
        requests_before - direct_requests(index, lookup->count - lookup->found);
}

/* A few new PVs must not cost a backfill its listing, but a run of them is worth a new one. */
static bool is_outdated(KitReadAhead *index, const Lookup *lookup) {
    size_t outdated = index->pass.outdated + lookup->outdated;
    index->pass.outdated = outdated > lookup->found ? outdated - lookup->found : 0;
    return lookup->outdated > 0 && direct_requests(index, index->pass.outdated) >= RUN_TO_START;
}

static bool can_go_on(const Pass *pass) {
    size_t credit = pass->credit > PAGES_ON_CREDIT ? pass->credit : PAGES_ON_CREDIT;
    return !pass->ended && pass->pages < credit + pass->requests_saved / PAGE_PRICE;
}

/* Drops a pass that has grown too old for this look-up, so that another can start. */
static void retire_pass(KitReadAhead *index, Lookup *lookup, int64_t now) {
    Pass *pass = &index->pass;
    bool outdated = is_outdated(index, lookup);
    if (index->being_listed || pass->pages == 0)
        return;
    if (llabs(now - pass->last_page_at) <= lookup->max_age_ms && !outdated &&
        (!lookup->met_stale_entry || can_go_on(pass)))
        return;
    if (pass->requests_saved < pass->pages && index->rest_until < pass->last_page_at + LONG_REST_MS)
        index->rest_until = pass->last_page_at + LONG_REST_MS;
    forget_pass(pass);
    lookup->missing += lookup->outdated;
}

/* Counts the look-up's misses toward the run, and says whether listing might save requests. */
static bool misses_call_for_listing(KitReadAhead *index, const Lookup *lookup, int64_t now) {
    size_t requests = direct_requests(index, lookup->missing);
    if (requests == 0)
        return false;
    if (lookup->missing * DENSE_SHARE >= requests * index->listing.page_size) {
        /* Such a backfill needs no pages, and beside it each would keep an admission waiting. */
        if (lookup->background && index->admissions_rest_until < now + RUN_GAP_MS)
            index->admissions_rest_until = now + RUN_GAP_MS;
        return false;
    }
    index->run = requests + (now - index->last_miss_at > RUN_GAP_MS ? 0 : index->run);
    index->last_miss_at = now;
    return index->run >= RUN_TO_START;
}

static bool may_list(const KitReadAhead *index, const Lookup *lookup) {
    int64_t now = kit_host->now_unix_ms(lookup->call);
    return can_go_on(&index->pass) && now >= index->rest_until &&
           (lookup->background || now >= index->admissions_rest_until);
}

static void rest_after_failure(KitReadAhead *index, const Lookup *lookup, pvl_status status) {
    int64_t now = kit_host->now_unix_ms(lookup->call);
    kit_log(lookup->call, PVL_LOG_INFO, "cannot list volumes, so asking for them by id: %s",
            kit_host->failure(lookup->call));
    if (status == PVL_TIMEOUT && !lookup->background)
        index->admissions_rest_until = now + LONG_REST_MS;
    else
        index->rest_until = now + (status == PVL_DENIED ? LONG_REST_MS : REST_AFTER_FAILURE_MS);
}

/* Called with the mutex held, which it gives up during the request. */
static pvl_status read_page(KitReadAhead *index, const Lookup *lookup) {
    Pass *pass = &index->pass;
    KitPage page = {.cursor = pass->cursor, .index = index};
    if (!lookup->background) {
        int64_t share = kit_host->remaining_ms(lookup->call) / 3 + 1;
        page.timeout_ms = share < ADMISSION_PAGE_MS ? share : ADMISSION_PAGE_MS;
    }
    index->being_listed = true;
    pass->last_page_at = kit_host->now_unix_ms(lookup->call);
    pthread_mutex_unlock(&index->mutex);
    pvl_status status = index->listing.list_page(index->listing.context, lookup->call, &page);
    pthread_mutex_lock(&index->mutex);
    index->being_listed = false;
    pthread_cond_broadcast(&index->changed);

    pass->pages++;
    pass->failures_in_a_row = status == PVL_OK ? 0 : pass->failures_in_a_row + 1;
    if (status != PVL_OK) {
        pass->ended = pass->failures_in_a_row == MAX_FAILURES_IN_A_ROW;
        rest_after_failure(index, lookup, status);
        return status;
    }
    pass->ended = kit_empty(page.next_cursor) || kit_equal(page.next_cursor, pass->cursor) ||
                  pass->table.count >= KIT_MAX_PLACED_VOLUMES;
    char *cursor = kit_strdup(page.next_cursor);
    free(pass->cursor);
    pass->cursor = cursor;
    return PVL_OK;
}

/* Reads no more pages than asking would take requests, and keeps half of the call's time for the
 * direct requests that may follow. */
static pvl_status list_in_background(KitReadAhead *index, Lookup *lookup) {
    int64_t reserve_ms = kit_host->remaining_ms(lookup->call) / 2;
    size_t pages_left = direct_requests(index, lookup->missing);
    /* A few small pages of a large account hold too few of a batch to earn the next. */
    size_t most_credit = VOLUMES_ON_CREDIT / index->listing.page_size;
    size_t credit = pages_left < most_credit ? pages_left : most_credit;
    if (credit > index->pass.credit)
        index->pass.credit = credit;
    while (lookup->missing > 0 && pages_left > 0 &&
           kit_host->remaining_ms(lookup->call) > reserve_ms) {
        if (index->being_listed) {
            kit_wait(lookup->call, &index->changed, &index->mutex);
        } else if (may_list(index, lookup)) {
            KIT_TRY(read_page(index, lookup));
            pages_left--;
        } else {
            break;
        }
        take_hits(index, lookup);
    }
    return PVL_OK;
}

/* An admission saves its request only if the listing has every volume of its batch. In an account
 * that the credit would cover, even one page has a like share of them. */
static bool is_out_of_reach(const Pass *pass) {
    return pass->admitted > ADMISSIONS_TO_JUDGE + pass->admitted_hits * PAGES_ON_CREDIT;
}

static pvl_status list_for_admission(KitReadAhead *index, Lookup *lookup) {
    if (index->being_listed || !may_list(index, lookup) || is_out_of_reach(&index->pass))
        return PVL_OK;
    KIT_TRY(read_page(index, lookup));
    take_hits(index, lookup);
    return PVL_OK;
}

pvl_status kit_read_ahead_find_volumes(KitReadAhead *index, pvl_call *call,
                                       pvl_volume *const *volumes, const char *const *ids,
                                       size_t count, const char **ret_placements) {
    uint64_t flags = kit_host->call_flags(call);
    Lookup lookup = {.call = call,
                     .volumes = volumes,
                     .ids = ids,
                     .placements = ret_placements,
                     .count = count,
                     .max_age_ms = index->listing.max_age_ms,
                     .background = flags & PVL_CALL_BACKGROUND};
    if ((flags & PVL_CALL_FRESH) && lookup.max_age_ms > FRESH_MS)
        lookup.max_age_ms = FRESH_MS;
    for (size_t i = 0; i < count; i++)
        ret_placements[i] = NULL;
    if (kit_wants_facts(call))
        return PVL_OK;

    KIT_LOCKED(&index->mutex);
    take_hits(index, &lookup);
    if (!lookup.background && index->pass.pages > 0) {
        index->pass.admitted += lookup.found + lookup.missing;
        index->pass.admitted_hits += lookup.found;
    }
    int64_t now = kit_host->now_unix_ms(call);
    retire_pass(index, &lookup, now);
    if (!misses_call_for_listing(index, &lookup, now))
        return PVL_OK;
    pvl_status status =
        lookup.background ? list_in_background(index, &lookup) : list_for_admission(index, &lookup);
    return status == PVL_THROTTLED || status == PVL_CANCELLED ? status : PVL_OK;
}

void kit_read_ahead_forget(KitReadAhead *index, pvl_call *call, const char *id) {
    KIT_LOCKED(&index->mutex);
    int64_t read_at;
    if (index->being_listed || kit_placements_get(&index->pass.table, id, &read_at))
        kit_placements_put(&index->pass.table, id, NULL, kit_host->now_unix_ms(call));
}
