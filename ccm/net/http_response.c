#include <ctype.h>
#include <curl/curl.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/http_client.h"

#define LONGEST_PAUSE_MS (24 * HOUR_MS)

const char *http_response_header(const HttpResponse *response, const char *name) {
    size_t length = strlen(name);
    for (const char *const *header = response->headers; header && *header; header++) {
        if (strncasecmp(*header, name, length) == 0 && (*header)[length] == ':')
            return *header + length + 1 + strspn(*header + length + 1, " \t");
    }
    return NULL;
}

static int64_t parse_pause(const char *text, int64_t unit_ms) {
    if (!text || !isdigit((unsigned char)*text) || text[strspn(text, "0123456789.")] != '\0')
        return -1;
    double ms = strtod(text, NULL) * (double)unit_ms;
    return ms < (double)LONGEST_PAUSE_MS ? (int64_t)ms : LONGEST_PAUSE_MS;
}

static int64_t parse_date_ms(const char *text) {
    return text ? (int64_t)curl_getdate(text, NULL) * SECOND_MS : -1;
}

int64_t http_response_unix_ms(const HttpResponse *response) {
    return parse_date_ms(http_response_header(response, "Date"));
}

int64_t http_retry_after_ms(const HttpResponse *response, int64_t now_unix_ms) {
    const char *standard = http_response_header(response, "Retry-After");
    int64_t pause = parse_pause(http_response_header(response, "retry-after-ms"), 1);
    if (pause < 0)
        pause = parse_pause(http_response_header(response, "x-ms-retry-after-ms"), 1);
    if (pause < 0)
        pause = parse_pause(standard, SECOND_MS);
    if (pause >= 0)
        return pause;

    int64_t until = parse_date_ms(standard);
    if (until < 0)
        return -1;
    /* The server's own clock, where it gives it, keeps skew out of the sum. */
    int64_t sent = http_response_unix_ms(response);
    pause = until - (sent < 0 ? now_unix_ms : sent);
    return MIN_OF(MAX_OF(pause, 0), LONGEST_PAUSE_MS);
}
