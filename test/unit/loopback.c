#include "loopback.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <ftw.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "net/thread.h"
#include "unit.h"

enum { POLL_MS = 2, MOST_REQUESTS = 2000 };

typedef struct Reply {
    HttpExchange *exchange;
    int status;
    const char *body;
} Reply;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct Loopback {
    Arena *arena;
    struct event_base *base;
    HttpServer *server;
    pthread_t thread;
    Received received[MOST_REQUESTS];
    Reply queued[MOST_REQUESTS];
    size_t received_count, read_count, queued_count, used_count;
    atomic_bool drained;
} loopback;

static void require(bool succeeded, const char *message) {
    if (succeeded)
        return;
    fprintf(stderr, "cannot go on: %s\n", message);
    abort();
}

void test_pause(int polls, const char *condition) {
    require(polls < MINUTE_MS / POLL_MS, condition);
    cancel_sleep(NULL, POLL_MS);
}

static void on_request(void *context, HttpExchange *exchange) {
    (void)context;
    LOCKED(&mutex);
    Arena *arena = loopback.arena;
    bool queued = loopback.used_count < loopback.queued_count;
    require(loopback.received_count < MOST_REQUESTS, "too many requests");
    loopback.received[loopback.received_count++] = (Received){
        exchange->method,
        arena_strdup(arena, exchange->path),
        arena_strdup(arena, exchange->query),
        arena_copy(arena, exchange->body, exchange->body_length),
        queued ? NULL : exchange,
    };
    if (queued) {
        const Reply *reply = &loopback.queued[loopback.used_count++];
        http_exchange_reply(exchange, reply->status, "text/plain", reply->body,
                            strlen(reply->body));
    }
}

static void *run_loop(void *base) {
    event_base_dispatch(base);
    return NULL;
}

const char *loopback_start(HttpServerOptions options) {
    signal(SIGPIPE, SIG_IGN);
    evthread_use_pthreads();
    loopback = (struct Loopback){.arena = arena_new(), .base = event_base_new()};
    options.address = "127.0.0.1:0";
    options.handle = on_request;
    Error error;
    loopback.server = http_server_new(loopback.base, &options, &error);
    require(loopback.server, error.message);
    loopback.thread = thread_start("loopback", run_loop, loopback.base);
    return arena_printf(test_arena, "http%s://127.0.0.1:%d", options.tls ? "s" : "",
                        loopback_port());
}

void loopback_stop(void) {
    event_base_loopexit(loopback.base, NULL);
    pthread_join(loopback.thread, NULL);
    http_server_free(loopback.server);
    event_base_free(loopback.base);
    arena_free(loopback.arena);
}

int loopback_port(void) {
    return http_server_port(loopback.server);
}

void loopback_queue(int status, const char *body) {
    LOCKED(&mutex);
    loopback.queued[loopback.queued_count++] =
        (Reply){.status = status, .body = arena_strdup(loopback.arena, body)};
}

size_t loopback_unread(void) {
    LOCKED(&mutex);
    return loopback.received_count - loopback.read_count;
}

Received loopback_await(void) {
    EVENTUALLY(loopback_unread() > 0);
    LOCKED(&mutex);
    return loopback.received[loopback.read_count++];
}

static void on_answer(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what;
    const Reply *reply = context;
    http_exchange_reply(reply->exchange, reply->status, NULL, reply->body, strlen(reply->body));
}

void loopback_answer(Received request, int status, const char *body) {
    Reply *reply = arena_alloc(test_arena, sizeof *reply);
    *reply = (Reply){request.exchange, status, body};
    event_base_once(loopback.base, -1, EV_TIMEOUT, on_answer, reply, NULL);
}

static void on_drained(void *context) {
    (void)context;
    loopback.drained = true;
}

static void on_drain(evutil_socket_t unused, short what, void *context) {
    (void)unused, (void)what, (void)context;
    http_server_drain(loopback.server, HOUR_MS, on_drained, NULL);
}

void loopback_drain(void) {
    event_base_once(loopback.base, -1, EV_TIMEOUT, on_drain, NULL, NULL);
}

bool loopback_drained(void) {
    return loopback.drained;
}

KubeClient *loopback_kube_client(void) {
    const char *config = arena_printf(test_arena,
                                      "current-context: c\n"
                                      "contexts: [{name: c, context: {cluster: c}}]\n"
                                      "clusters: [{name: c, cluster: {server: '%s'}}]\n",
                                      loopback_start((HttpServerOptions){0}));
    Error error;
    KubeClient *client =
        kube_client_new(&(KubeOptions){.kubeconfig = test_file("kubeconfig", config)}, &error);
    require(client, error.message);
    return client;
}

CertPair test_certificate(const char *host) {
    return cert_issue(test_arena, (Strings){&host, 1}, clock_unix_ms(), HOUR_MS);
}

const char *test_authority(CertPair pair) {
    return cert_inspect(test_arena, pair, clock_unix_ms()).authority;
}

static char folder[] = "/tmp/pvl-unit-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *test_file(const char *name, const char *content) {
    static bool made;
    if (!made)
        require(mkdtemp(folder) && atexit(remove_folder) == 0, folder);
    made = true;
    /* Renamed into place, so that a reader sees a whole file and a new inode. */
    const char *path = arena_printf(test_arena, "%s/%s", folder, name);
    const char *draft = arena_printf(test_arena, "%s.new", path);
    FILE *file = fopen(draft, "we");
    require(file && fputs(content, file) >= 0 && fclose(file) == 0 && rename(draft, path) == 0,
            path);
    return path;
}
