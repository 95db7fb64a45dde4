/* Time, in milliseconds unless a name says otherwise. Deadlines are on the monotonic clock. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define NO_DEADLINE INT64_MAX

int64_t clock_now_ms(void); /* monotonic */
int64_t clock_now_us(void); /* monotonic */
int64_t clock_unix_ms(void);

/* Waits for a signal or the deadline; false once the deadline has passed. */
void cond_init_monotonic(pthread_cond_t *condition);
bool cond_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ms);

/* Go's syntax: "90s", "1h30m", "0". No negative durations. */
bool duration_parse(const char *text, int64_t *ret_ms);
char *duration_format(Arena *arena, int64_t ms);

/* RFC 3339. Output is UTC, with 0, 3 or 6 digits of fraction. */
bool timestamp_parse(const char *text, int64_t *ret_unix_ms);
char *timestamp_format(Arena *arena, int64_t unix_ms, int fraction_digits);
