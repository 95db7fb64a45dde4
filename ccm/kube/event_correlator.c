#include "kube/event_correlator.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

/* client-go's numbers, but for the budget of Normal Events, which it does not have. */
enum {
    KEYS_KEPT = 4096,
    SIMILAR_MESSAGES = 10,
    SPAM_BURST = 25,
    SPAM_REFILL_SECONDS = 300,
    NORMAL_BURST = 100,
    NORMAL_PER_SECOND = 1,
};
#define SIMILAR_WINDOW_MS (10 * MINUTE_MS)

/* The messages that one object has had for one reason. */
typedef struct Group {
    uint32_t messages[SIMILAR_MESSAGES - 1];
    uint32_t count;
    int64_t last_ms;
} Group;

/* Keys are hashes, so that the memory kept does not depend on the texts. */
typedef struct Record {
    char key[17];
    union {
        TokenBucket allowance;
        Group group;
        EventSeries series;
    };
} Record;

static uint64_t mix(uint64_t hash, const char *text) {
    return (hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) + map_hash(text_or(text, ""));
}

/* A new record is zeroed. */
static Record *recall(RecentKeys *recent, uint64_t hash) {
    Record blank = {0};
    snprintf(blank.key, sizeof blank.key, "%" PRIx64, hash);
    Record *record = map_get(&recent->young, blank.key);
    if (record)
        return record;
    record = map_remove(&recent->old, blank.key);
    if (!record)
        record = memcpy(xmalloc(sizeof blank), &blank, sizeof blank);
    if (recent->young.count >= KEYS_KEPT / 2) {
        map_done(&recent->old, free);
        *recent = (RecentKeys){.old = recent->young};
    }
    map_put(&recent->young, record->key, record);
    return record;
}

EventCorrelator event_correlator_make(int64_t now_ms) {
    return (EventCorrelator){.normal_budget =
                                 token_bucket_full(NORMAL_PER_SECOND, NORMAL_BURST, now_ms)};
}

void event_correlator_done(EventCorrelator *correlator) {
    RecentKeys *all[] = {&correlator->sources, &correlator->groups, &correlator->series};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        map_done(&all[i]->young, free);
        map_done(&all[i]->old, free);
    }
}

static bool is_one_too_many(Group *group, const Occurrence *occurrence) {
    if (occurrence->now_ms - group->last_ms > SIMILAR_WINDOW_MS)
        group->count = 0;
    group->last_ms = occurrence->now_ms;
    uint32_t message = (uint32_t)map_hash(occurrence->message);
    for (size_t i = 0; i < group->count; i++) {
        if (group->messages[i] == message)
            return false;
    }
    if (group->count == COUNT_OF(group->messages))
        return true;
    group->messages[group->count++] = message;
    return false;
}

bool event_correlate(EventCorrelator *correlator, const Occurrence *occurrence,
                     EventSeries *ret_series) {
    bool budgeted = occurrence->level == EVENT_NORMAL;
    if (budgeted && token_bucket_wait_ms(&correlator->normal_budget, 1, occurrence->now_ms) > 0)
        return false;

    const EventObject *object = &occurrence->object;
    uint64_t source = mix(occurrence->level, object->kind);
    source = mix(mix(mix(source, object->name_space), object->name), object->uid);
    uint64_t group = mix(source, occurrence->reason);
    bool combined = is_one_too_many(&recall(&correlator->groups, group)->group, occurrence);

    EventSeries *series =
        &recall(&correlator->series, combined ? group : mix(group, occurrence->message))->series;
    if (series->count++ == 0) {
        correlator->last_stamp =
            MAX_OF(correlator->last_stamp + 1,
                   occurrence->now_unix_ms * 1000000 + (int64_t)(source % 1000000));
        series->stamp = correlator->last_stamp;
        series->first_unix_ms = occurrence->now_unix_ms;
        series->combined = combined;
    }
    *ret_series = *series;

    TokenBucket *allowance = &recall(&correlator->sources, source)->allowance;
    if (allowance->burst == 0)
        *allowance = token_bucket_full(1.0 / SPAM_REFILL_SECONDS, SPAM_BURST, occurrence->now_ms);
    return token_bucket_take(allowance, occurrence->now_ms) &&
           (!budgeted || token_bucket_take(&correlator->normal_budget, occurrence->now_ms));
}
