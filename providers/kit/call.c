#include "kit/call.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "kit/text.h"

/* Declares `message`, made from the enclosing function's `format` and its arguments. */
#define FORMAT_MESSAGE()                                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    const char *message = kit_vprintf(call, format, arguments);                                    \
    va_end(arguments)

struct KitString {
    struct KitString *next;
    char *text;
};

bool kit_wait(pvl_call *call, pthread_cond_t *changed, pthread_mutex_t *mutex) {
    /* Cancellation does not signal the condition, so look again this often. */
    const long slice_ns = 20000000, second_ns = 1000000000;
    if (kit_host->remaining_ms(call) <= 0)
        return false;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + slice_ns) / second_ns;
    until.tv_nsec = (until.tv_nsec + slice_ns) % second_ns;
    pthread_cond_timedwait(changed, mutex, &until);
    return true;
}

pvl_status kit_fail(pvl_call *call, pvl_status status, const char *format, ...) {
    FORMAT_MESSAGE();
    return kit_host->fail(call, status, message);
}

pvl_status kit_fail_within(pvl_call *call, pvl_status status, const char *format, ...) {
    FORMAT_MESSAGE();
    return kit_fail(call, status, "%s: %s", message, kit_host->failure(call));
}

void kit_log(pvl_call *call, int32_t level, const char *format, ...) {
    FORMAT_MESSAGE();
    kit_host->log(call, level, message);
}

void kit_report(pvl_call *call, const char *format, ...) {
    FORMAT_MESSAGE();
    kit_host->report(call, message);
}

void kit_volume_fail(pvl_call *call, pvl_volume *volume, pvl_status status, const char *format,
                     ...) {
    FORMAT_MESSAGE();
    kit_host->volume_finish(volume, status, message);
}

void kit_volume_warn(pvl_call *call, pvl_volume *volume, const char *format, ...) {
    FORMAT_MESSAGE();
    kit_host->volume_warn(volume, message);
}

void kit_volume_answer(pvl_volume *volume, const char *zone, const char *region) {
    if (!kit_empty(zone))
        kit_host->volume_add_zone(volume, zone);
    if (!kit_empty(region))
        kit_host->volume_set_region(volume, region);
    kit_host->volume_finish(volume, PVL_OK, "");
}

const char *kit_volume_id(const pvl_volume *volume, const char *field) {
    const char *key = kit_after(kit_host->volume_kind(volume), "csi:") ? "volumeHandle" : field;
    return kit_or(kit_host->value_text(kit_host->value_get(kit_host->volume_source(volume), key)),
                  "");
}

const char *kit_env(const char *name) {
    return kit_or(getenv(name), NULL);
}

pvl_status kit_read_file(pvl_call *call, const char *path, const char **ret_text,
                         size_t *ret_length) {
    size_t length = 0;
    if (kit_host->read_file(call, path, ret_text, &length) != PVL_OK)
        return PVL_CONFIG;
    if (ret_length)
        *ret_length = length;
    return PVL_OK;
}

pvl_status kit_read_trimmed(pvl_call *call, const char *path, const char **ret_text) {
    const char *text;
    KIT_TRY(kit_read_file(call, path, &text, NULL));
    *ret_text = kit_trim(call, kit_skip_bom(text));
    return PVL_OK;
}

void *kit_calloc(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory)
        abort();
    return memory;
}

char *kit_strdup(const char *text) {
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    return memcpy(kit_calloc(size, 1), text, size);
}

static void free_secret(char *text) {
    if (text)
        OPENSSL_cleanse(text, strlen(text));
    free(text);
}

const char *kit_keep(KitStrings *strings, const char *text) {
    if (!text)
        return NULL;
    struct KitString *kept = kit_calloc(1, sizeof *kept);
    *kept = (struct KitString){strings->first, kit_strdup(text)};
    strings->first = kept;
    return kept->text;
}

void kit_strings_done(KitStrings *strings) {
    while (strings->first) {
        struct KitString *kept = strings->first;
        strings->first = kept->next;
        free_secret(kept->text);
        free(kept);
    }
}

bool kit_in_background(pvl_call *call) {
    return kit_host->call_flags(call) & PVL_CALL_BACKGROUND;
}
