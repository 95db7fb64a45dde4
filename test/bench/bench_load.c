/* bench_load URL CA_FILE TOKEN CONNECTIONS SECONDS EXPECTED < requests
 *
 * Sends each input line, "METHOD\tPATH\tBODY", over keep-alive HTTP/1.1 connections, and starts no
 * more after SECONDS. For each it prints the line's number, the status, whether the reply holds
 * EXPECTED, and when it began and ended in microseconds. One thread, to leave the server its CPU.
 */
#include <curl/curl.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"

typedef struct Connection {
    CURL *curl;
    char *line;
    size_t capacity, number;
    int64_t began_us;
    Buffer reply;
} Connection;

typedef struct Load {
    const char *url, *expected;
    CURLM *multi;
    struct curl_slist *post_headers, *patch_headers;
    int64_t deadline_ms;
    size_t sent, active;
} Load;

static size_t on_reply(char *bytes, size_t size, size_t count, void *reply) {
    buffer_append(reply, bytes, size * count);
    return size * count;
}

static void send_next(Load *load, Connection *connection) {
    if (clock_now_ms() >= load->deadline_ms ||
        getline(&connection->line, &connection->capacity, stdin) < 0)
        return;
    SCRATCH(arena);
    char *body = connection->line;
    const char *method = strsep(&body, "\t"), *path = strsep(&body, "\t");
    CURL *curl = connection->curl;
    curl_easy_setopt(curl, CURLOPT_URL, arena_printf(arena, "%s%s", load->url, text_or(path, "")));
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, text_or(body, ""));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER,
                     text_equal(method, "PATCH") ? load->patch_headers : load->post_headers);
    buffer_truncate(&connection->reply, 0);
    connection->number = load->sent++;
    connection->began_us = clock_now_us();
    curl_multi_add_handle(load->multi, curl);
    load->active++;
}

static void finish(Load *load, CURL *curl) {
    Connection *connection;
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_PRIVATE, (char **)&connection);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    printf("%zu %ld %d %lld %lld\n", connection->number, status,
           strstr(buffer_text(&connection->reply), load->expected) != NULL,
           (long long)connection->began_us, (long long)clock_now_us());
    curl_multi_remove_handle(load->multi, curl);
    load->active--;
    send_next(load, connection);
}

static struct curl_slist *headers(Arena *arena, const char *token, const char *type) {
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    list = curl_slist_append(list, arena_printf(arena, "Authorization: Bearer %s", token));
    return curl_slist_append(list, arena_printf(arena, "Content-Type: application/%s", type));
}

static void connection_open(Connection *connection, const char *ca_file) {
    CURL *curl = connection->curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &connection->reply);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, connection);
}

int main(int count, char **arguments) {
    if (count != 7) {
        fputs("usage: bench_load URL CA_FILE TOKEN CONNECTIONS SECONDS EXPECTED\n", stderr);
        return 2;
    }
    SCRATCH(arena);
    size_t connection_count = strtoul(arguments[4], NULL, 10);
    Load load = {.url = arguments[1],
                 .expected = arguments[6],
                 .multi = curl_multi_init(),
                 .post_headers = headers(arena, arguments[3], "json"),
                 .patch_headers = headers(arena, arguments[3], "merge-patch+json"),
                 .deadline_ms = clock_now_ms() + strtol(arguments[5], NULL, 10) * SECOND_MS};
    curl_multi_setopt(load.multi, CURLMOPT_MAXCONNECTS, (long)connection_count);
    Connection *connections = arena_array(arena, connection_count, sizeof *connections);
    for (size_t i = 0; i < connection_count; i++) {
        connection_open(&connections[i], arguments[2]);
        send_next(&load, &connections[i]);
    }
    while (load.active > 0) {
        int ignored;
        curl_multi_poll(load.multi, NULL, 0, 100, NULL);
        curl_multi_perform(load.multi, &ignored);
        for (CURLMsg *message; (message = curl_multi_info_read(load.multi, &ignored));)
            finish(&load, message->easy_handle);
    }
    return 0;
}
