#include "net/http_connections.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <string.h>
#include <sys/queue.h>

#include "base/metrics.h"

enum {
    DEFAULT_CONNECTION_LIMIT = 512,
    /* Any line may be a header, for which evhttp allocates this much however short it is. */
    LINE_COST = 128,
    MOST_HEADER_LINES = HTTP_SERVER_HEADERS_LIMIT / 2,
};
#define DEFAULT_BUFFERED_LIMIT (32 * MIB)

TAILQ_HEAD(ConnectionList, Connection);

struct Connection {
    TAILQ_ENTRY(Connection) link;
    Connections *all;
    struct bufferevent *stream;
    struct evhttp_connection *http; /* NULL before adoption, and once closed */
    size_t descriptor;
    size_t received; /* of the request that is arriving */
    size_t lines;
    size_t charge; /* its share of `buffered` */
    bool held;
    bool proven; /* it has sent a whole request */
};

struct Connections {
    struct evconnlistener *listener;
    TlsContext *tls;
    struct event *tidy;
    struct ConnectionList fresh; /* accepted, but not yet matched with evhttp's connection */
    struct ConnectionList open;  /* the longest in its present state first */
    Connection **by_descriptor;
    size_t descriptor_count;
    size_t count, unproven, limit;
    size_t buffered, buffered_limit;
    bool paused;
};

static Metric dropped_metric = {
    .name = "connections_dropped_total",
    .help = "Idle or slow clients that were dropped to stay within a limit.",
    .type = METRIC_COUNTER,
    .labels = {"limit"},
};

static void tidy_soon(Connections *all) {
    event_active(all->tidy, EV_TIMEOUT, 0);
}

static void set_charge(Connection *connection, size_t charge) {
    Connections *all = connection->all;
    all->buffered = all->buffered - connection->charge + charge;
    connection->charge = charge;
    if (all->buffered > all->buffered_limit)
        tidy_soon(all);
}

static void move_to_back(Connection *connection) {
    TAILQ_REMOVE(&connection->all->open, connection, link);
    TAILQ_INSERT_TAIL(&connection->all->open, connection, link);
}

static size_t count_lines(struct evbuffer *input, size_t last_bytes, size_t most) {
    struct evbuffer_ptr at;
    evbuffer_ptr_set(input, &at, evbuffer_get_length(input) - last_bytes, EVBUFFER_PTR_SET);
    size_t lines = 0;
    while (lines < most && (at = evbuffer_search(input, "\n", 1, &at)).pos >= 0) {
        lines++;
        evbuffer_ptr_set(input, &at, 1, EVBUFFER_PTR_ADD);
    }
    return lines;
}

static void add_received(Connection *connection, size_t bytes) {
    if (bytes > 0 && connection->lines < MOST_HEADER_LINES)
        connection->lines += count_lines(bufferevent_get_input(connection->stream), bytes,
                                         MOST_HEADER_LINES - connection->lines);
    connection->received += bytes;
    set_charge(connection, connection->received + connection->lines * LINE_COST);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context) {
    Connection *connection = context;
    if (change->n_added == 0)
        return;
    if (connection->received == 0)
        move_to_back(connection);
    add_received(connection, MIN_OF(change->n_added, evbuffer_get_length(input)));
}

static void forget(Connection *connection) {
    Connections *all = connection->all;
    all->count--;
    all->unproven -= !connection->proven;
    set_charge(connection, 0);
    if (all->paused)
        tidy_soon(all);
    free(connection);
}

static void on_close(struct evhttp_connection *http, void *context) {
    (void)http;
    Connection *connection = context;
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), on_input, connection);
    TAILQ_REMOVE(&connection->all->open, connection, link);
    connection->all->by_descriptor[connection->descriptor] = NULL;
    connection->http = NULL;
    if (!connection->held)
        forget(connection);
}

/* evhttp announces no connections, but makes each the argument of its stream's callbacks. This
 * runs in the turn of the loop that accepted it, so before any of its bytes are read. */
static void adopt(Connections *all, Connection *connection) {
    TAILQ_REMOVE(&all->fresh, connection, link);
    struct bufferevent *stream = connection->stream;
    bufferevent_getcb(stream, NULL, NULL, NULL, (void **)&connection->http);
    int descriptor = bufferevent_getfd(stream);
    bufferevent_decref(stream);
    if (!connection->http || descriptor < 0) {
        forget(connection);
        return;
    }
    connection->descriptor = (size_t)descriptor;
    if (connection->descriptor >= all->descriptor_count) {
        size_t known = all->descriptor_count;
        all->descriptor_count = 2 * connection->descriptor + 1;
        all->by_descriptor = xrealloc(all->by_descriptor, all->descriptor_count, sizeof(void *));
        memset(all->by_descriptor + known, 0, (all->descriptor_count - known) * sizeof(void *));
    }
    all->by_descriptor[descriptor] = connection;
    TAILQ_INSERT_TAIL(&all->open, connection, link);
    evhttp_connection_set_closecb(connection->http, on_close, connection);
    evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection);
}

static bool is_writing(const Connection *connection) {
    return evbuffer_get_length(bufferevent_get_output(connection->stream)) > 0;
}

/* While many clients have never sent a request, they go before the API server's idle connections.
 * The few newest of them are spared, so that a real client has time for its handshake. A reply
 * that is being written goes last, and only so that a client that never reads cannot stay. */
static Connection *choose_for_room(const Connections *all) {
    bool flooded = all->unproven > MAX_OF(all->limit / 4, (size_t)1);
    Connection *connection, *writer = NULL;
    TAILQ_FOREACH(connection, &all->open, link) {
        if (connection->held || (flooded && connection->proven))
            continue;
        if (!is_writing(connection) && (connection->proven || all->unproven > 1))
            return connection;
        if (!writer && is_writing(connection))
            writer = connection;
    }
    return writer;
}

static Connection *choose_for_memory(const Connections *all) {
    Connection *connection;
    TAILQ_FOREACH(connection, &all->open, link) {
        if (!connection->held && connection->charge > 0)
            return connection;
    }
    return NULL;
}

static bool drop(Connection *connection, const char *limit) {
    if (!connection)
        return false;
    metric_record(&dropped_metric, 1, limit);
    evhttp_connection_free(connection->http);
    return true;
}

static void pause_listener(Connections *all, bool paused) {
    if (all->listener && paused != all->paused)
        (paused ? evconnlistener_disable : evconnlistener_enable)(all->listener);
    all->paused = paused;
}

static void on_tidy(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    Connections *all = context;
    while (!TAILQ_EMPTY(&all->fresh))
        adopt(all, TAILQ_FIRST(&all->fresh));
    while (all->buffered > all->buffered_limit && drop(choose_for_memory(all), "bytes"))
        continue;
    while (all->count > all->limit && drop(choose_for_room(all), "connections"))
        continue;
    pause_listener(all, all->count > all->limit);
}

/* Never NULL, which evhttp would take for a wish to speak plain HTTP. */
static struct bufferevent *on_accept(struct event_base *base, void *context) {
    Connections *all = context;
    struct bufferevent *stream =
        all->tls ? bufferevent_openssl_socket_new(base, -1, tls_context_accept(all->tls),
                                                  BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
                 : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (!stream)
        abort();
    if (all->tls)
        bufferevent_openssl_set_allow_dirty_shutdown(stream, 1);
    bufferevent_incref(stream);

    Connection *connection = xmalloc(sizeof *connection);
    *connection = (Connection){.all = all, .stream = stream};
    TAILQ_INSERT_TAIL(&all->fresh, connection, link);
    all->unproven++;
    if (++all->count > all->limit)
        pause_listener(all, true);
    tidy_soon(all);
    return stream;
}

Connections *connections_new(struct event_base *base, struct evhttp *http,
                             const HttpServerOptions *options) {
    Connections *all = xcalloc(1, sizeof *all);
    all->tls = options->tls;
    all->limit = options->connection_limit ? options->connection_limit : DEFAULT_CONNECTION_LIMIT;
    all->buffered_limit =
        options->buffered_limit ? options->buffered_limit : DEFAULT_BUFFERED_LIMIT;
    all->tidy = event_new(base, -1, 0, on_tidy, all);
    TAILQ_INIT(&all->fresh);
    TAILQ_INIT(&all->open);
    evhttp_set_bevcb(http, on_accept, all);
    return all;
}

void connections_free(Connections *all) {
    for (Connection *connection = TAILQ_FIRST(&all->fresh), *next; connection; connection = next) {
        next = TAILQ_NEXT(connection, link);
        bufferevent_decref(connection->stream);
        free(connection);
    }
    event_free(all->tidy);
    free(all->by_descriptor);
    free(all);
}

void connections_set_listener(Connections *all, struct evconnlistener *listener) {
    all->listener = listener;
}

void connections_resume(Connections *all) {
    if (all->listener && !all->paused)
        evconnlistener_enable(all->listener);
}

void connections_close_idle(Connections *all) {
    for (Connection *connection = TAILQ_FIRST(&all->open), *next; connection; connection = next) {
        next = TAILQ_NEXT(connection, link);
        if (!connection->held && connection->received == 0 && !is_writing(connection))
            evhttp_connection_free(connection->http);
    }
}

size_t connections_count(const Connections *all) {
    return all->count;
}

Connection *connection_hold(Connections *all, struct evhttp_request *request) {
    struct evhttp_connection *http = evhttp_request_get_connection(request);
    Connection *connection =
        all->by_descriptor[bufferevent_getfd(evhttp_connection_get_bufferevent(http))];
    all->unproven -= !connection->proven;
    connection->proven = connection->held = true;
    return connection;
}

void connection_release(Connection *connection) {
    if (!connection->http) {
        forget(connection);
        return;
    }
    connection->held = false;
    connection->received = connection->lines = 0;
    add_received(connection, evbuffer_get_length(bufferevent_get_input(connection->stream)));
    move_to_back(connection);
    if (connection->all->paused) /* a moment later, when the reply has left */
        event_add(connection->all->tidy, &(struct timeval){.tv_usec = 10000});
}
