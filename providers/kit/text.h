/* Text that lives as long as the call. No function here that builds text returns NULL. */
#pragma once

#include <stdarg.h>

#include "kit/host.h"

char *kit_printf(pvl_call *call, const char *format, ...) KIT_PRINTF(2);
char *kit_vprintf(pvl_call *call, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
char *kit_copy(pvl_call *call, const void *bytes, size_t length); /* NUL-terminated */
char *kit_trim(pvl_call *call, const char *text);
char *kit_lower(pvl_call *call, const char *text); /* ASCII only */

/* These take NULL. */
bool kit_empty(const char *text);
bool kit_equal(const char *a, const char *b); /* false if either is NULL */
bool kit_equal_fold(const char *a, const char *b);
const char *kit_after(const char *text, const char *prefix); /* the rest; NULL if no prefix */
const char *kit_or(const char *text, const char *fallback);  /* fallback if NULL or empty */
const char *kit_skip_bom(const char *text);                  /* past UTF-8's byte order mark */
/* Whether it is 1 to `max_length` bytes, each an ASCII letter, a digit or one of `others`. */
bool kit_is_word(const char *text, const char *others, size_t max_length);
bool kit_is_digits(const char *text, size_t max_length);
bool kit_is_uuid(const char *text); /* in either letter case */
/* A positive number of up to 18 digits, without its leading zeros; else NULL. */
const char *kit_decimal_id(const char *text);

char *kit_url_escape(pvl_call *call, const char *text); /* all but RFC 3986's unreserved bytes */
char *kit_json_quote(pvl_call *call, const char *text); /* with the surrounding quotes */
char *kit_xml_escape(pvl_call *call, const char *text); /* for content and attributes */
/* Untrusted text, fit for a message: on one line and at most 300 bytes. Takes NULL. */
char *kit_printable(pvl_call *call, const char *text);
/* The same, with each of `count` secrets (NULL and empty ones are skipped) blanked out first. */
char *kit_redact(pvl_call *call, const char *text, const char *const *secrets, size_t count);

/* A growing string: KitText body = kit_text(call). `data` is always NUL-terminated. */
typedef struct KitText {
    pvl_call *call;
    char *data;
    size_t length, capacity;
} KitText;

KitText kit_text(pvl_call *call);
void kit_add_bytes(KitText *text, const void *bytes, size_t length);
void kit_add(KitText *text, const char *more);
void kit_addf(KitText *text, const char *format, ...) KIT_PRINTF(2);
/* Adds name=value, escaped, to a form or query, after a '&' if needed. Nothing if value is NULL. */
void kit_add_field(KitText *form, const char *name, const char *value);
