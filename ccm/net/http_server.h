/* An HTTP/1.1 server on the caller's event loop. Call everything on the loop's thread, and ignore
 * SIGPIPE. */
#pragma once

#include "net/tls_context.h"

struct event_base;

typedef struct HttpServer HttpServer;

/* A request that awaits its reply. It is valid until then, even if the client has gone. */
typedef struct HttpExchange {
    const char *method;
    const char *path;
    const char *query; /* after the "?", not decoded; "" if there is none */
    const char *body;  /* NOT NUL-terminated; never NULL */
    size_t body_length;
} HttpExchange;

typedef struct HttpServerOptions {
    const char *address; /* ":9443", "127.0.0.1:9443", "[::1]:9443"; port 0 picks a free one */
    TlsContext *tls;     /* NULL: plain HTTP */
    /* Must lead to exactly one http_exchange_reply, now or later. */
    void (*handle)(void *context, HttpExchange *exchange);
    void *context;
    size_t body_limit;       /* 0: 7 MiB */
    size_t connection_limit; /* 0: 512. At the limit the longest idle or slow one is dropped */
    size_t buffered_limit;   /* of all requests that are still arriving; 0: 32 MiB */
} HttpServerOptions;

HttpServer *http_server_new(struct event_base *base, const HttpServerOptions *options,
                            Error *error); /* NULL on failure */
/* Closes every connection. Exchanges that await a reply must not be used afterwards. */
void http_server_free(HttpServer *server);
DEFINE_CLEANUP(HttpServer *, http_server_free)

int http_server_port(const HttpServer *server);

/* Stops listening, closes each connection once it is idle, and calls `drained` from the loop when
 * none is left, or after `timeout_ms`. */
void http_server_drain(HttpServer *server, int64_t timeout_ms, void (*drained)(void *context),
                       void *context);

/* Copies the body, and frees the exchange. */
void http_exchange_reply(HttpExchange *exchange, int status, const char *content_type,
                         const char *body, size_t length);
