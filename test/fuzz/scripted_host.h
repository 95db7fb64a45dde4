/* Runs a linked-in provider on the real host, with a function in place of the network and sleeps
 * that take no time. */
#pragma once

#include "core/answer.h"
#include "net/http_client.h"

typedef struct Script {
    const pvl_provider *(*entry)(const pvl_host *host); /* pvl_provider_v1 */
    const char *config;                                 /* NULL: no file */
    size_t config_length;                               /* 0: up to its NUL */
    uint64_t call_flags;                                /* PVL_CALL_* */
    /* If set, a request to any URL that does not start so aborts the program. */
    const char *url_prefix;
    /* The reply is copied. Its headers and body may be NULL, and the body needs no NUL. A status
     * of 0 is a broken connection, as is every request if this is NULL. */
    HttpResponse (*respond)(void *context, const HttpRequest *request);
    void *context;
} Script;

/* Opens an instance, asks in one call, and closes it. If open fails, that is every answer. The call
 * is cancelled after 200 requests. */
Answer *scripted_look_up(Arena *arena, const Script *script, const Question *questions,
                         size_t count);

/* A question whose source has one field: ("cinder", "volumeID", ...) or ("csi:DRIVER",
 * "volumeHandle", ...). */
Question scripted_question(Arena *arena, const char *kind, const char *field, const void *id,
                           size_t length);
