#include "base/clock.h"

#include <ctype.h>
#include <time.h>

#include "base/buffer.h"
#include "base/text.h"

static int64_t read_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_us(void) {
    return read_us(CLOCK_MONOTONIC);
}

int64_t clock_now_ms(void) {
    return clock_now_us() / 1000;
}

int64_t clock_unix_ms(void) {
    return read_us(CLOCK_REALTIME) / 1000;
}

void cond_init_monotonic(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ms) {
    if (deadline_ms == NO_DEADLINE)
        return pthread_cond_wait(condition, mutex) == 0;
    struct timespec until = {deadline_ms / 1000, deadline_ms % 1000 * 1000000};
    return pthread_cond_timedwait(condition, mutex, &until) == 0;
}

/* Reads digits with an optional fraction; unlike strtod, no sign, exponent or "inf". */
static bool read_decimal(const char **text, double *ret_number) {
    double number = 0, place = 1;
    bool any = false;
    for (; isdigit((unsigned char)**text); ++*text, any = true)
        number = number * 10 + (**text - '0');
    if (**text == '.')
        for (++*text; isdigit((unsigned char)**text); ++*text, any = true)
            number += (**text - '0') * (place /= 10);
    *ret_number = number;
    return any;
}

bool duration_parse(const char *text, int64_t *ret_ms) {
    static const struct {
        const char *name;
        double ms;
    } units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1},
                 {"s", 1e3},   {"m", 6e4},   {"h", 3.6e6}};
    const double longest_ms = 9e12; /* about Go's limit, 290 years */
    double total = 0;
    for (bool done = text_equal(text, "0"); !done; done = !*text) {
        double number;
        if (!read_decimal(&text, &number))
            return false;
        size_t unit = 0;
        while (unit < COUNT_OF(units) && !text_starts_with(text, units[unit].name))
            unit++;
        if (unit == COUNT_OF(units))
            return false;
        total += number * units[unit].ms;
        text += strlen(units[unit].name);
    }
    if (total > longest_ms)
        return false;
    *ret_ms = (int64_t)(total + 1e-3);
    return true;
}

char *duration_format(Arena *arena, int64_t ms) {
    AUTO(buffer_done) Buffer text = {0};
    if (ms >= HOUR_MS)
        buffer_printf(&text, "%lldh", (long long)(ms / HOUR_MS));
    if (ms % HOUR_MS >= MINUTE_MS)
        buffer_printf(&text, "%dm", (int)(ms % HOUR_MS / MINUTE_MS));
    if (ms % MINUTE_MS != 0 || ms == 0)
        buffer_printf(&text, "%gs", (double)(ms % MINUTE_MS) / 1000);
    return buffer_copy(&text, arena);
}

bool timestamp_parse(const char *text, int64_t *ret_unix_ms) {
    struct tm fields = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &fields) : NULL;
    double fraction = 0;
    if (!rest || (*rest == '.' && !read_decimal(&rest, &fraction)))
        return false;
    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return false;
    *ret_unix_ms = (timegm(&fields) - zone.tm_gmtoff) * 1000 + (int64_t)(fraction * 1000 + 1e-6);
    return true;
}

char *timestamp_format(Arena *arena, int64_t unix_ms, int fraction_digits) {
    time_t seconds = unix_ms / 1000;
    struct tm fields;
    char whole[40] = "";
    if (gmtime_r(&seconds, &fields))
        strftime(whole, sizeof whole, "%Y-%m-%dT%H:%M:%S", &fields);
    if (fraction_digits == 0)
        return arena_printf(arena, "%sZ", whole);
    return arena_printf(arena, "%s.%03d%sZ", whole, (int)(unix_ms % 1000),
                        fraction_digits > 3 ? "000" : "");
}
