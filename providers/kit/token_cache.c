#include "kit/token_cache.h"

#include <stdlib.h>
#include <string.h>

#include "kit/encoding.h"
#include "kit/http.h"
#include "kit/program.h"
#include "kit/text.h"
#include "pvl/renewal.h"

enum {
    MINUTE_MS = 60000,
    RENEW_EARLY_MS = 5 * MINUTE_MS,
    /* The longest that a call with a valid token waits for a new one. */
    ADMISSION_PATIENCE_MS = 1000,
    BACKGROUND_PATIENCE_MS = 5000,
    EXPIRY_MARGIN_MS = 10000,
    FIRST_BACK_OFF_MS = 2 * MINUTE_MS,
    LONGEST_BACK_OFF_MS = 8 * MINUTE_MS,
};

struct KitTokenCache {
    KitLogin login;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    Renewal renewal;
    KitToken token;
    KitStrings token_texts;
    pvl_status failure; /* of the latest attempt */
    char *cause;

    /* These belong to whichever caller is logging in. */
    int64_t back_off_ms, refused_until;
    uint8_t refused_material[KIT_SHA256_SIZE];
    char *refusal;
};

KitTokenCache *kit_token_cache_new(KitLogin login) {
    KitTokenCache *cache = kit_calloc(1, sizeof *cache);
    cache->login = login;
    pthread_mutex_init(&cache->mutex, NULL);
    pthread_cond_init(&cache->changed, NULL);
    return cache;
}

void kit_token_cache_free(KitTokenCache *cache) {
    if (!cache)
        return;
    kit_strings_done(&cache->token_texts);
    pthread_cond_destroy(&cache->changed);
    pthread_mutex_destroy(&cache->mutex);
    free(cache->cause);
    free(cache->refusal);
    free(cache);
}

static void copy_token(const KitTokenCache *cache, pvl_call *call, KitToken *ret_token) {
    *ret_token = cache->token;
    ret_token->serial = cache->renewal.serial;
    for (size_t i = 0; i < KIT_TOKEN_PARTS; i++)
        if (ret_token->parts[i])
            ret_token->parts[i] = kit_copy(call, ret_token->parts[i], strlen(ret_token->parts[i]));
}

static int64_t at_most(int64_t value, int64_t limit) {
    return value < limit ? value : limit;
}

static void store_token(KitTokenCache *cache, const KitToken *token, int64_t now) {
    kit_strings_done(&cache->token_texts);
    for (size_t i = 0; i < KIT_TOKEN_PARTS; i++)
        cache->token.parts[i] = kit_keep(&cache->token_texts, token->parts[i]);
    cache->token.expires_unix_ms = token->expires_unix_ms;
    if (token->expires_unix_ms == 0) {
        renewal_succeeded(&cache->renewal, INT64_MAX, INT64_MAX);
        return;
    }
    /* A token that is born expired means that our clock is ahead, not that it is useless. */
    int64_t life = token->expires_unix_ms > now ? token->expires_unix_ms - now : MINUTE_MS;
    renewal_succeeded(&cache->renewal, now + life - at_most(life / 2, RENEW_EARLY_MS),
                      now + life - at_most(life / 10, EXPIRY_MARGIN_MS));
}

static pvl_status log_in_unless_refused(KitTokenCache *cache, pvl_call *call, KitToken *ret_token) {
    const KitLogin *login = &cache->login;
    const char *text = kit_or(login->material ? login->material(login->context, call) : NULL, "");
    uint8_t material[KIT_SHA256_SIZE];
    kit_sha256(text, strlen(text), material);
    int64_t wait_ms = cache->refused_until - kit_host->now_unix_ms(call);
    if (wait_ms > 0 && wait_ms <= cache->back_off_ms &&
        memcmp(material, cache->refused_material, sizeof material) == 0)
        return kit_host->fail(call, PVL_DENIED, cache->refusal);

    pvl_status status = login->log_in(login->context, call, ret_token);
    if (status == PVL_NOT_FOUND) /* what a login misses is a file or a Secret, never the volume */
        status = PVL_CONFIG;
    if (status == PVL_OK)
        cache->back_off_ms = 0;
    if (status == PVL_DENIED) {
        cache->back_off_ms = cache->back_off_ms
                                 ? at_most(2 * cache->back_off_ms, LONGEST_BACK_OFF_MS)
                                 : FIRST_BACK_OFF_MS;
        cache->refused_until = kit_host->now_unix_ms(call) + cache->back_off_ms;
        memcpy(cache->refused_material, material, sizeof material);
        free(cache->refusal);
        cache->refusal = kit_strdup(kit_host->failure(call));
        kit_log(call, kit_in_command(call) ? PVL_LOG_DEBUG : PVL_LOG_INFO,
                "the login failed; the next try is in %d minutes, or when the credentials change",
                (int)(cache->back_off_ms / MINUTE_MS));
    }
    return status;
}

/* Called with the mutex held, which it gives up during the login. */
static pvl_status renew(KitTokenCache *cache, pvl_call *call) {
    KitToken token = {0};
    pthread_mutex_unlock(&cache->mutex);
    pvl_status status = log_in_unless_refused(cache, call, &token);
    pthread_mutex_lock(&cache->mutex);
    cache->failure = status;
    free(cache->cause);
    cache->cause = status == PVL_OK ? NULL : kit_strdup(kit_host->failure(call));
    int64_t now = kit_host->now_unix_ms(call);
    if (status == PVL_OK)
        store_token(cache, &token, now);
    else
        renewal_failed(&cache->renewal, now, status != PVL_TIMEOUT && status != PVL_CANCELLED, 0);
    pthread_cond_broadcast(&cache->changed);
    return status;
}

/* A provider starts no thread, so some call has to carry the renewal, but only for a moment. */
static void renew_early(KitTokenCache *cache, pvl_call *call) {
    bool background = kit_in_background(call);
    kit_http_limit(call, background ? BACKGROUND_PATIENCE_MS : ADMISSION_PATIENCE_MS);
    if (renew(cache, call) != PVL_OK)
        kit_log(call, PVL_LOG_WARNING, "cannot renew the login, which is about to expire: %s",
                cache->cause);
    kit_http_lift_limit();
}

pvl_status kit_token_get(KitTokenCache *cache, pvl_call *call, KitToken *ret_token) {
    KIT_LOCKED(&cache->mutex);
    uint64_t attempts = cache->renewal.attempts;
    for (;;) {
        switch (renewal_next(&cache->renewal, attempts, kit_host->now_unix_ms(call))) {
        case RENEWAL_USE:
            copy_token(cache, call, ret_token);
            return PVL_OK;
        case RENEWAL_WAIT:
            if (!kit_wait(call, &cache->changed, &cache->mutex))
                return kit_fail(call, PVL_TIMEOUT, "timed out waiting for the login to the cloud");
            break;
        case RENEWAL_RUN:
            KIT_TRY(renew(cache, call));
            break;
        case RENEWAL_RUN_EARLY:
            renew_early(cache, call);
            break;
        case RENEWAL_FAIL:
            return kit_host->fail(call, cache->failure, cache->cause);
        }
    }
}

void kit_token_reject(KitTokenCache *cache, const KitToken *token) {
    KIT_LOCKED(&cache->mutex);
    renewal_refused(&cache->renewal, token->serial);
}

bool kit_token_peek(KitTokenCache *cache, pvl_call *call, KitToken *ret_token) {
    KIT_LOCKED(&cache->mutex);
    if (cache->renewal.in_hand)
        copy_token(cache, call, ret_token);
    return cache->renewal.in_hand;
}
