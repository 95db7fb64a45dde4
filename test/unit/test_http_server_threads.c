#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/text.h"
#include "loopback.h"
#include "net/listen.h"
#include "unit.h"

#define GET "GET / HTTP/1.1\r\nHost: test\r\n\r\n"

static int dial(int port) {
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    place.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60},
               sizeof(struct timeval));
    CU_ASSERT_FATAL(connect(descriptor, (struct sockaddr *)&place, sizeof place) == 0);
    return descriptor;
}

static int say(int descriptor, const char *text) {
    send(descriptor, text, strlen(text), MSG_NOSIGNAL);
    return descriptor;
}

static int call(const char *text) {
    return say(dial(loopback_port()), text);
}

/* "" once the server has closed it. */
static const char *hear(int descriptor) {
    char *text = arena_alloc(test_arena, 4096);
    ssize_t got = recv(descriptor, text, 4095, 0);
    return got < 0 && errno == EAGAIN ? "(silence)" : text;
}

static bool is_closed(int descriptor) {
    char byte;
    ssize_t got = recv(descriptor, &byte, 1, MSG_DONTWAIT | MSG_PEEK);
    return got == 0 || (got < 0 && errno != EAGAIN);
}

static const char *filler(size_t length) {
    return memset(arena_alloc(test_arena, length + 1), 'x', length);
}

static const char *post(size_t declared, size_t sent) {
    return arena_printf(test_arena, "POST / HTTP/1.1\r\nContent-Length: %zu\r\n\r\n%s", declared,
                        filler(sent));
}

static void accepted_sockets_do_not_delay(void) {
    Error error;
    int listener = listen_on("127.0.0.1:0", &error), client = dial(listen_port(listener)), accepted;
    EVENTUALLY((accepted = accept(listener, NULL, NULL)) >= 0);
    int no_delay = 0;
    getsockopt(accepted, IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof no_delay});
    CU_ASSERT(no_delay);

    const char *taken = arena_printf(test_arena, "127.0.0.1:%d", listen_port(listener));
    CU_ASSERT_EQUAL(listen_on(taken, &error), -1);
    ASSERT_CONTAINS(error.message, "Address already in use");
    close(accepted), close(client), close(listener);
}

static void reads_addresses(void) {
    Error error;
    int everywhere = listen_on(":0", &error);
    close(dial(listen_port(everywhere)));
    close(everywhere);
    const char *malformed[] = {"9443", ":", ":65536", ":https", "::1:9443", "127.0.0.1", ":-1"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++) {
        CU_ASSERT_EQUAL(listen_on(malformed[i], &error), -1);
        ASSERT_CONTAINS(error.message, "is not an address such as");
    }
}

static void limits_bodies_and_headers(void) {
    loopback_start((HttpServerOptions){0});
    const char *header = "GET / HTTP/1.1\r\nLong: ";
    loopback_queue(200, "");
    loopback_queue(200, "");
    int clients[] = {
        call(post(7 * MIB, 7 * MIB)),
        call(arena_printf(test_arena, "%s%s\r\n\r\n", header, filler(16 * KIB - 100))),
        call(post(1000 * MIB, 0)),
        call(arena_printf(test_arena, "%s%s\r\n\r\n", header, filler(17 * KIB))),
    };
    ASSERT_CONTAINS(hear(clients[0]), " 200 ");
    ASSERT_CONTAINS(hear(clients[1]), " 200 ");
    ASSERT_CONTAINS(hear(clients[2]), " 413 ");
    ASSERT_CONTAINS(hear(clients[3]), " 400 ");
    CU_ASSERT_EQUAL(loopback_unread(), 2);
    loopback_stop();
}

static void a_flood_displaces_only_itself(void) {
    enum { LIMIT = 8, FLOOD = 60 };
    loopback_start((HttpServerOptions){.connection_limit = LIMIT});
    int waiting = call(GET);
    Received pending = loopback_await();
    loopback_queue(200, "");
    int regular = call(GET);
    ASSERT_CONTAINS(hear(regular), " 200 ");

    int flood[FLOOD];
    for (size_t i = 0; i < FLOOD; i++)
        flood[i] = call(i % 2 ? "" : "GET / HT");
    loopback_queue(201, "");
    ASSERT_CONTAINS(hear(call(GET)), " 201 ");
    size_t survivors = 0;
    for (size_t i = 0; i < FLOOD; i++)
        survivors += !is_closed(flood[i]);
    CU_ASSERT(survivors == LIMIT - 3 && is_closed(flood[0]));

    loopback_queue(202, "");
    ASSERT_CONTAINS(hear(say(regular, GET)), " 202 ");
    loopback_answer(pending, 203, "");
    ASSERT_CONTAINS(hear(waiting), " 203 ");
    loopback_stop();
}

static void newcomers_wait_while_all_await_replies(void) {
    enum { LIMIT = 2, CLIENTS = 6 };
    loopback_start((HttpServerOptions){.connection_limit = LIMIT});
    int clients[CLIENTS];
    Received pending[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        clients[i] = call(GET);
        if (i <= LIMIT)
            pending[i] = loopback_await();
    }
    for (size_t i = 0; i < CLIENTS; i++) {
        if (i > LIMIT)
            pending[i] = loopback_await();
        loopback_answer(pending[i], 200, "");
        ASSERT_CONTAINS(hear(clients[i]), " 200 ");
    }
    loopback_stop();
}

static void bounds_the_bytes_of_unfinished_requests(void) {
    loopback_start((HttpServerOptions){.buffered_limit = MIB});
    int idle = call(""), stalled = call(post(MIB, 600 * KIB));
    loopback_queue(200, "");
    ASSERT_CONTAINS(hear(call(GET)), " 200 "); /* by now the stalled one is the older */
    loopback_queue(200, "");
    ASSERT_CONTAINS(hear(call(post(600 * KIB, 600 * KIB))), " 200 ");
    ASSERT_TEXT(hear(stalled), "");
    for (int i = 0; i < 4; i++) {
        loopback_queue(200, "");
        ASSERT_CONTAINS(hear(say(idle, post(600 * KIB, 600 * KIB))), " 200 ");
    }
    loopback_stop();
}

static void short_headers_count_at_their_cost_in_memory(void) {
    loopback_start((HttpServerOptions){.buffered_limit = 256 * KIB});
    int client = call("GET / HTTP/1.1\r\n");
    for (int i = 0; i < 3000; i++)
        say(client, "a:\r\n");
    ASSERT_TEXT(hear(client), "");
    loopback_stop();
}

static void replies_to_a_client_that_left(void) {
    loopback_start((HttpServerOptions){0});
    close(call(GET));
    close(call(GET));
    loopback_answer(loopback_await(), 200, filler(MIB));
    loopback_await(); /* never answered: freeing the server must not leak it */
    loopback_queue(200, "");
    ASSERT_CONTAINS(hear(call(GET)), " 200 ");
    loopback_stop();
}

static void drains_after_the_last_reply(void) {
    loopback_start((HttpServerOptions){0});
    int idle = call(""), waiting = call(GET);
    Received pending = loopback_await();
    loopback_drain();
    ASSERT_TEXT(hear(idle), "");
    CU_ASSERT_FALSE(loopback_drained());
    loopback_answer(pending, 200, "");
    ASSERT_CONTAINS(hear(waiting), "Connection: close");
    EVENTUALLY(loopback_drained());
    loopback_stop();
}

UNIT_MAIN(TEST(accepted_sockets_do_not_delay), TEST(reads_addresses),
          TEST(limits_bodies_and_headers), TEST(a_flood_displaces_only_itself),
          TEST(newcomers_wait_while_all_await_replies),
          TEST(bounds_the_bytes_of_unfinished_requests),
          TEST(short_headers_count_at_their_cost_in_memory), TEST(replies_to_a_client_that_left),
          TEST(drains_after_the_last_reply))
