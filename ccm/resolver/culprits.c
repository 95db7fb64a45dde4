#include "resolver/culprits.h"

#include "base/clock.h"
#include "base/rate.h"

#define FIRST_WAIT_MS (2 * SECOND_MS)
#define LONGEST_WAIT_MS (5 * MINUTE_MS)

static Culprit *find(const Culprits *culprits, Digest digest) {
    if (culprits->by_key.count == 0)
        return NULL;
    char key[INQUIRY_KEY_SIZE];
    inquiry_key(digest, 0, key);
    return map_get(&culprits->by_key, key);
}

const Culprit *culprits_find(const Culprits *culprits, Digest digest) {
    return find(culprits, digest);
}

static void forget(Culprits *culprits, const Culprit *culprit) {
    if (culprit)
        free(map_remove(&culprits->by_key, culprit->key));
}

static const Culprit *first_due(const Culprits *culprits) {
    const Culprit *first = NULL, *each;
    for (size_t at = 0; (each = map_next(&culprits->by_key, &at));)
        if (!first || each->retry_at_ms < first->retry_at_ms)
            first = each;
    return first;
}

const Culprit *culprits_blame(Culprits *culprits, Digest digest, const Ending *ending,
                              int64_t now_ms) {
    Culprit *culprit = find(culprits, digest);
    if (!culprit) {
        if (culprits->by_key.count == CULPRITS_CAPACITY)
            forget(culprits, first_due(culprits));
        culprit = xcalloc(1, sizeof *culprit);
        inquiry_key(digest, 0, culprit->key);
        map_put(&culprits->by_key, culprit->key, culprit);
    }
    culprit->ending = *ending;
    culprit->retry_at_ms = now_ms + backoff_ms(culprit->failures++, FIRST_WAIT_MS, LONGEST_WAIT_MS);
    return culprit;
}

void culprits_acquit(Culprits *culprits, Digest digest) {
    forget(culprits, find(culprits, digest));
}

void culprits_clear(Culprits *culprits) {
    map_done(&culprits->by_key, free);
}
