#include "kit/rest_budget.h"

#include <stdlib.h>
#include <string.h>

#include "kit/encoding.h"
#include "kit/http.h"
#include "kit/placements.h"
#include "kit/text.h"

enum { HOUR_MS = 3600000, FRESH_MS = 60000 };
/* A process starts with a tenth of the budget and earns a twentieth an hour. Background work leaves
 * a quarter of that tenth to admissions. */
enum { SAVINGS_SHARE = 10, INCOME_SHARE = 20, ADMISSIONS_SHARE = 4 };
/* With less than these parts of the account's limit left, background work waits, then all does. */
enum { LOW_SHARE = 4, SPENT_SHARE = 20, LONGEST_PAUSE_MS = 60000 };
enum { HOST_RETRIES = 2, LARGEST_BUDGET = 10000000 };
enum { FIRST_MISSING_MS = 2000, MOST_DOUBLINGS = 9, MISSING_TABLE_LIFE_MS = 7 * 24 * HOUR_MS };

struct KitBudget {
    const char *service;
    bool limited;
    pthread_mutex_t mutex;
    int64_t hourly;
    double spent; /* of the savings, at `counted_at` */
    int64_t counted_at;

    int64_t limit, remaining; /* by the last reply's headers */
    int64_t heard_at, pause_ms;

    KitPlacements missing; /* each "placement" is the number of doublings */
};

KitBudget *kit_budget_new(const char *service, int64_t hourly) {
    KitBudget *budget = kit_calloc(1, sizeof *budget);
    *budget = (KitBudget){.service = service, .limited = hourly > 0, .hourly = hourly};
    pthread_mutex_init(&budget->mutex, NULL);
    return budget;
}

void kit_budget_free(KitBudget *budget) {
    kit_placements_clear(&budget->missing);
    pthread_mutex_destroy(&budget->mutex);
    free(budget);
}

/* A time in the future means that the clock went back. */
static bool is_recent(int64_t then, int64_t now, int64_t span_ms) {
    return then <= now && now - then < span_ms;
}

static pvl_status check_account(const KitBudget *budget, pvl_call *call, int64_t now) {
    bool spent = budget->remaining < budget->limit / SPENT_SHARE;
    bool low = kit_in_background(call) && budget->remaining < budget->limit / LOW_SHARE;
    if (!(spent || low) || !is_recent(budget->heard_at, now, budget->pause_ms))
        return PVL_OK;
    return kit_fail(call, spent ? PVL_THROTTLED : PVL_UNAVAILABLE,
                    "%s has only %lld of its %lld requests left, and those are kept for the CSI "
                    "driver; try again in %lld s",
                    budget->service, (long long)budget->remaining, (long long)budget->limit,
                    (long long)(budget->heard_at + budget->pause_ms - now) / 1000 + 1);
}

static void add_income(KitBudget *budget, int64_t now) {
    if (now > budget->counted_at)
        budget->spent -=
            (double)(now - budget->counted_at) * (double)budget->hourly / INCOME_SHARE / HOUR_MS;
    budget->spent = budget->spent > 0 ? budget->spent : 0;
    budget->counted_at = now;
}

pvl_status kit_budget_take(KitBudget *budget, pvl_call *call) {
    if (!budget->limited)
        return PVL_OK;
    KIT_LOCKED(&budget->mutex);
    int64_t now = kit_host->now_unix_ms(call), income = budget->hourly / INCOME_SHARE;
    KIT_TRY(check_account(budget, call, now));
    add_income(budget, now);
    int64_t savings = budget->hourly / SAVINGS_SHARE;
    int64_t usable = kit_in_background(call) ? savings - savings / ADMISSIONS_SHARE : savings;
    if (budget->spent + 1 > (double)usable)
        return kit_fail(call, kit_in_background(call) ? PVL_UNAVAILABLE : PVL_THROTTLED,
                        "pv-labeler has used its share of the requests that %s allows, and goes on "
                        "at %lld an hour; the rest is kept for the CSI driver",
                        budget->service, (long long)income);
    budget->spent++;
    return PVL_OK;
}

/* RateLimit-NAME or X-RateLimit-NAME; -1 if neither is a number. */
static int64_t rate_header(pvl_call *call, const pvl_http_response *response, const char *name) {
    const char *header = kit_printf(call, "X-RateLimit-%s", name);
    const char *text = kit_or(kit_header(response, header + 2), kit_header(response, header));
    return kit_is_digits(text, 12) ? strtoll(text, NULL, 10) : -1;
}

static void hear_headers(KitBudget *budget, pvl_call *call, const pvl_http_response *response) {
    int64_t limit = rate_header(call, response, "Limit");
    int64_t remaining = rate_header(call, response, "Remaining");
    if (limit <= 0 || remaining < 0)
        return;
    budget->limit = limit;
    budget->remaining = remaining;
    if (limit > budget->hourly && limit <= LARGEST_BUDGET) /* the vendor has raised it */
        budget->hourly = limit;
    /* Requests come back one by one before the reset, so one a minute looks how many have. */
    int64_t sent_at = budget->heard_at = kit_host->now_unix_ms(call);
    kit_parse_http_date(kit_header(response, "Date"), &sent_at);
    int64_t reset_ms = rate_header(call, response, "Reset") * 1000 - sent_at;
    budget->pause_ms = reset_ms > 0 && reset_ms < LONGEST_PAUSE_MS ? reset_ms : LONGEST_PAUSE_MS;
}

void kit_budget_settle(KitBudget *budget, pvl_call *call, pvl_status status,
                       const pvl_http_response *response) {
    if (!budget->limited)
        return;
    KIT_LOCKED(&budget->mutex);
    /* No account pays for a request that did not arrive, or whose token is unknown. */
    if (response ? response->status == 401 : status != PVL_TIMEOUT)
        budget->spent--;
    else if (response && (response->status == 429 || response->status >= 500))
        budget->spent += HOST_RETRIES;
    if (response && response->status != 401)
        hear_headers(budget, call, response);
}

/* The table keeps only a digest of this. */
static const char *missing_key(pvl_call *call, const char *token, const char *path) {
    return kit_printf(call, "%s %s", path, token);
}

void kit_budget_note_disk(KitBudget *budget, pvl_call *call, const char *token, const char *path,
                          bool missing) {
    if (!budget->limited)
        return;
    KIT_LOCKED(&budget->mutex);
    int64_t now = kit_host->now_unix_ms(call), read_at;
    if (!is_recent(budget->missing.first_read_at, now, MISSING_TABLE_LIFE_MS))
        kit_placements_clear(&budget->missing);
    const char *key = missing_key(call, token, path);
    const char *earlier = kit_placements_get(&budget->missing, key, &read_at);
    long doublings = earlier ? strtol(earlier, NULL, 10) : -1;
    doublings += doublings < MOST_DOUBLINGS;
    if (missing || earlier)
        kit_placements_put(&budget->missing, key,
                           missing ? kit_printf(call, "%ld", doublings) : NULL, now);
}

int64_t kit_budget_missing_at(KitBudget *budget, pvl_call *call, const char *token,
                              const char *path, size_t *asked_again) {
    KIT_LOCKED(&budget->mutex);
    if (budget->missing.count == 0 || !kit_in_background(call))
        return 0;
    int64_t now = kit_host->now_unix_ms(call), read_at = 0;
    const char *doublings =
        kit_placements_get(&budget->missing, missing_key(call, token, path), &read_at);
    bool must_be_fresh = kit_host->call_flags(call) & PVL_CALL_FRESH;
    if (!doublings || (must_be_fresh && !is_recent(read_at, now, FRESH_MS)))
        return 0;
    add_income(budget, now);
    double spare = (double)budget->hourly / SAVINGS_SHARE / 2 - budget->spent;
    if (spare < (double)*asked_again + 1 ||
        is_recent(read_at, now, (int64_t)FIRST_MISSING_MS << strtol(doublings, NULL, 10)))
        return read_at;
    ++*asked_again;
    return 0;
}
