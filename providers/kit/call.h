/* The host's services with printf formats, and small helpers for scopes and owned strings.
 * Every name in this folder starts with kit_, since tests link providers beside the program. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "kit/host.h"

#define KIT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* A NULL-terminated list of strings that lives until the end of the enclosing block. */
#define KIT_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Returns from the calling function unless `expression` gives PVL_OK. */
#define KIT_TRY(expression)                                                                        \
    do {                                                                                           \
        pvl_status tried = (expression);                                                           \
        if (tried != PVL_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

static inline pthread_mutex_t *kit_lock(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}
static inline void kit_unlock(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}
/* Holds the mutex until the end of the scope. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define KIT_LOCKED(mutex)                                                                          \
    __attribute__((cleanup(kit_unlock), unused)) pthread_mutex_t *kit_held = kit_lock(mutex)
// NOLINTEND(bugprone-macro-parentheses)

/* Waits briefly on `changed`; call it in a loop. False once the call has no time left. */
bool kit_wait(pvl_call *call, pthread_cond_t *changed, pthread_mutex_t *mutex);

/* Both return `status`. kit_fail_within puts "<text>: " before the cause already recorded. */
pvl_status kit_fail(pvl_call *call, pvl_status status, const char *format, ...) KIT_PRINTF(3);
pvl_status kit_fail_within(pvl_call *call, pvl_status status, const char *format, ...)
    KIT_PRINTF(3);
void kit_log(pvl_call *call, int32_t level, const char *format, ...) KIT_PRINTF(3);
void kit_report(pvl_call *call, const char *format, ...) KIT_PRINTF(2);

void kit_volume_fail(pvl_call *call, pvl_volume *volume, pvl_status status, const char *format, ...)
    KIT_PRINTF(4);
void kit_volume_warn(pvl_call *call, pvl_volume *volume, const char *format, ...) KIT_PRINTF(3);
/* Finishes with PVL_OK. A zone or region that is NULL or empty is left out. */
void kit_volume_answer(pvl_volume *volume, const char *zone, const char *region);
/* volumeHandle of a CSI volume, else the in-tree source's `field`; "" if absent. Untrusted. */
const char *kit_volume_id(const pvl_volume *volume, const char *field);

/* An environment variable; NULL if unset or empty. */
const char *kit_env(const char *name);
/* The host's read_file, except that any failure is PVL_CONFIG. The host's PVL_NOT_FOUND, passed on
 * by a look-up, would say that the volume is missing. `ret_length` may be NULL. */
pvl_status kit_read_file(pvl_call *call, const char *path, const char **ret_text,
                         size_t *ret_length);
/* A file's text without surrounding white space, as for a token. Any failure is PVL_CONFIG. */
pvl_status kit_read_trimmed(pvl_call *call, const char *path, const char **ret_text);

/* Memory that outlives a call. Running out of it aborts. */
__attribute__((returns_nonnull)) void *kit_calloc(size_t count, size_t size); /* zeroed */
char *kit_strdup(const char *text);                                           /* NULL for NULL */

/* Strings that live as long as a provider instance. Start from zero. Not thread-safe. */
typedef struct KitStrings {
    struct KitString *first;
} KitStrings;

const char *kit_keep(KitStrings *strings, const char *text); /* a copy; NULL for NULL */
void kit_strings_done(KitStrings *strings);                  /* wipes and frees them all */

/* Whether no admission waits for this call. */
bool kit_in_background(pvl_call *call);
