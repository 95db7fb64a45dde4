#include "net/http_server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "net/http_connections.h"
#include "net/listen.h"

#define DEFAULT_BODY_LIMIT (7 * MIB)
enum {
    IDLE_SECONDS = 120, /* above Go's 90, so that the API server is the one that closes */
    /* Closing an idle connection can cross a request on its way. During this grace, a connection
     * that is in use is instead told to close by its next reply. */
    DRAIN_GRACE_MS = 250,
    DRAIN_CHECK_MS = 10,
    TLS_RECORD_BYTES = 16 * 1024,
};

typedef struct Exchange {
    HttpExchange visible;
    LIST_ENTRY(Exchange) link;
    HttpServer *server;
    Connection *connection;
    struct evhttp_request *request;
} Exchange;

struct HttpServer {
    HttpServerOptions options;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *socket; /* NULL once it drains */
    int port;
    Connections *connections;
    LIST_HEAD(, Exchange) pending;
    struct event *each_second;

    struct event *drain_check;
    int64_t drain_started_ms, drain_timeout_ms;
    void (*drained)(void *context);
    void *drained_context;
};

static const char *method_name(enum evhttp_cmd_type method) {
    static const char *const by_bit[] = {"GET",     "POST",  "HEAD",    "PUT",  "DELETE",
                                         "OPTIONS", "TRACE", "CONNECT", "PATCH"};
    return by_bit[__builtin_ctz(method)];
}

static void on_request(struct evhttp_request *request, void *context) {
    HttpServer *server = context;
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    struct evbuffer *body = evhttp_request_get_input_buffer(request);
    Exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (Exchange){
        .visible =
            {
                .method = method_name(evhttp_request_get_command(request)),
                .path = text_or(evhttp_uri_get_path(uri), ""),
                .query = text_or(evhttp_uri_get_query(uri), ""),
                .body = text_or((const char *)evbuffer_pullup(body, -1), ""),
                .body_length = evbuffer_get_length(body),
            },
        .server = server,
        .connection = connection_hold(server->connections, request),
        .request = request,
    };
    LIST_INSERT_HEAD(&server->pending, exchange, link);
    server->options.handle(server->options.context, &exchange->visible);
}

static void exchange_free(Exchange *exchange) {
    connection_release(exchange->connection);
    LIST_REMOVE(exchange, link);
    free(exchange);
}

void http_exchange_reply(HttpExchange *exchange, int status, const char *content_type,
                         const char *body, size_t length) {
    struct evhttp_request *request = ((Exchange *)exchange)->request;
    const HttpServer *server = ((Exchange *)exchange)->server;
    exchange_free((Exchange *)exchange);

    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    if (content_type)
        evhttp_add_header(headers, "Content-Type", content_type);
    if (!server->socket)
        evhttp_add_header(headers, "Connection", "close");
    if (length > 0 && evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body, length);
    /* The request lives until the client has read the reply, which may be never. */
    evbuffer_drain(evhttp_request_get_input_buffer(request), SIZE_MAX);

    struct evhttp_connection *http = evhttp_request_get_connection(request);
    evhttp_send_reply(request, status, NULL, NULL);
    /* Each piece of the output would become a TLS record and a system call of its own. */
    if (http && server->options.tls && length < TLS_RECORD_BYTES)
        evbuffer_pullup(bufferevent_get_output(evhttp_connection_get_bufferevent(http)), -1);
}

static void on_second(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    HttpServer *server = context;
    if (server->options.tls)
        tls_context_reload(server->options.tls);
    connections_resume(server->connections);
}

/* With no descriptor left the socket stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http) {
    (void)http;
    log_warning("cannot accept connections for a second: %s", strerror(errno));
    evconnlistener_disable(listener);
}

HttpServer *http_server_new(struct event_base *base, const HttpServerOptions *options,
                            Error *error) {
    int descriptor = listen_on(options->address, error);
    if (descriptor < 0)
        return NULL;
    HttpServer *server = xmalloc(sizeof *server);
    *server = (HttpServer){.options = *options, .base = base, .port = listen_port(descriptor)};
    server->http = evhttp_new(base);
    struct evconnlistener *listener = evconnlistener_new(
        base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, descriptor);
    if (!server->http || !listener)
        abort();

    size_t body_limit = options->body_limit ? options->body_limit : DEFAULT_BODY_LIMIT;
    evhttp_set_max_body_size(server->http, (ev_ssize_t)body_limit);
    evhttp_set_max_headers_size(server->http, HTTP_SERVER_HEADERS_LIMIT);
    evhttp_set_timeout(server->http, IDLE_SECONDS);
    evhttp_set_default_content_type(server->http, NULL);
    evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_POST | EVHTTP_REQ_HEAD |
                                                 EVHTTP_REQ_PUT | EVHTTP_REQ_DELETE |
                                                 EVHTTP_REQ_OPTIONS | EVHTTP_REQ_PATCH);
    evhttp_set_gencb(server->http, on_request, server);
    server->connections = connections_new(base, server->http, options);
    server->socket = evhttp_bind_listener(server->http, listener);
    evconnlistener_set_error_cb(listener, on_accept_error);
    connections_set_listener(server->connections, listener);

    server->each_second = event_new(base, -1, EV_PERSIST, on_second, server);
    event_add(server->each_second, &(struct timeval){.tv_sec = 1});
    return server;
}

void http_server_free(HttpServer *server) {
    if (!server)
        return;
    for (Exchange *exchange = LIST_FIRST(&server->pending), *next; exchange; exchange = next) {
        next = LIST_NEXT(exchange, link);
        if (!evhttp_request_get_connection(exchange->request))
            evhttp_request_free(exchange->request); /* its client has gone, so it is ours */
        exchange_free(exchange);
    }
    connections_set_listener(server->connections, NULL);
    evhttp_free(server->http);
    connections_free(server->connections);
    event_free(server->each_second);
    if (server->drain_check)
        event_free(server->drain_check);
    free(server);
}

int http_server_port(const HttpServer *server) {
    return server->port;
}

static void on_drain_check(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    HttpServer *server = context;
    int64_t elapsed_ms = clock_now_ms() - server->drain_started_ms;
    if (elapsed_ms >= DRAIN_GRACE_MS)
        connections_close_idle(server->connections);
    if (connections_count(server->connections) == 0 || elapsed_ms >= server->drain_timeout_ms) {
        event_del(server->drain_check);
        server->drained(server->drained_context);
    }
}

void http_server_drain(HttpServer *server, int64_t timeout_ms, void (*drained)(void *context),
                       void *context) {
    if (!server->socket)
        return;
    connections_set_listener(server->connections, NULL);
    evhttp_del_accept_socket(server->http, TAKE(server->socket));
    server->drain_started_ms = clock_now_ms();
    server->drain_timeout_ms = timeout_ms;
    server->drained = drained;
    server->drained_context = context;
    server->drain_check = event_new(server->base, -1, EV_PERSIST, on_drain_check, server);
    event_add(server->drain_check, &(struct timeval){.tv_usec = DRAIN_CHECK_MS * 1000});
}
