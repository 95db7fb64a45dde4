#include <openssl/evp.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/text.h"
#include "loopback.h"
#include "net/http_client.h"
#include "net/pem.h"
#include "net/thread.h"
#include "unit.h"

static HttpClient *client;
static TlsContext *tls;
static const char *url;
static HttpResponse response;
static Error error;

static void start(const CertPair *pair) {
    if (pair) {
        tls = tls_context_new(NULL, &error);
        CU_ASSERT_FATAL(tls && tls_context_set(tls, pair->chain, pair->key, &error));
    }
    url = loopback_start((HttpServerOptions){.tls = tls});
    client = http_client_new();
}

static void stop(void) {
    http_client_free(client);
    loopback_stop();
    tls_context_free(TAKE(tls));
}

static HttpResult send_request(HttpRequest request) {
    request.url = text_or(request.url, url);
    return http_client_send(client, test_arena, &request, &response, &error);
}

static HttpResult send_with(HttpTls profile) {
    loopback_queue(200, "");
    return send_request((HttpRequest){.tls = profile});
}

static void carries_a_request_and_its_reply(void) {
    start(NULL);
    loopback_queue(418, "teapot");
    HttpRequest request = {.method = "PATCH", .body = "body", .body_length = 4};
    request.url = arena_printf(test_arena, "%s/a/../b?x=%%20", url);
    CU_ASSERT_EQUAL_FATAL(send_request(request), HTTP_DONE);
    CU_ASSERT_EQUAL(response.status, 418);
    ASSERT_TEXT(response.body, "teapot");
    ASSERT_TEXT(http_response_header(&response, "content-TYPE"), "text/plain");
    Received received = loopback_await();
    ASSERT_TEXT(received.method, "PATCH");
    ASSERT_TEXT(received.path, "/a/../b");
    ASSERT_TEXT(received.query, "x=%20");
    ASSERT_TEXT(received.body, "body");

    loopback_queue(200, "");
    CU_ASSERT_EQUAL(send_request((HttpRequest){0}), HTTP_DONE);
    received = loopback_await();
    ASSERT_TEXT(received.method, "GET");
    ASSERT_TEXT(received.body, "");
    stop();
}

static void refuses_bad_requests_without_quoting_them(void) {
    start(NULL);
    const char *address = url + strlen("http://");
    const HttpRequest requests[] = {
        {.url = arena_printf(test_arena, "file://%s", test_file("secret", "x"))},
        {.url = arena_printf(test_arena, "http://me:secret@%s", address)},
        {.url = arena_printf(test_arena, "%s/secret\r\nX: y", url)},
        {.method = "GET /secret"},
        {.headers = (const char *[]){"Token: secret\r\nX: y", NULL}},
        {.headers = (const char *[]){"secret", NULL}},
        {.tls.pinned_fingerprint = "abcd"},
        {.tls.ca_file = "/nonexistent/ca.crt"},
    };
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        CU_ASSERT_EQUAL(send_request(requests[i]), HTTP_INVALID);
        CU_ASSERT_PTR_NULL(strstr(error.message, "secret"));
    }
    const char *proxy = arena_printf(test_arena, "odd://me:secret@%s", address);
    CU_ASSERT_NOT_EQUAL(send_request((HttpRequest){.proxy = proxy}), HTTP_DONE);
    CU_ASSERT_PTR_NULL(strstr(error.message, "secret"));
    CU_ASSERT_EQUAL(loopback_unread(), 0);
    stop();
}

static bool collect(void *context, const char *bytes, size_t length) {
    buffer_append(context, bytes, length);
    return true;
}

static void caps_a_reply_unless_it_streams(void) {
    start(NULL);
    const char *body = memset(arena_alloc(test_arena, MIB + 1), 'x', MIB);
    for (int i = 0; i < 3; i++)
        loopback_queue(200, body);
    CU_ASSERT_EQUAL(send_request((HttpRequest){.body_limit = MIB}), HTTP_DONE);
    CU_ASSERT_EQUAL(send_request((HttpRequest){.body_limit = KIB}), HTTP_TOO_LARGE);
    ASSERT_CONTAINS(error.message, "limit of 1 KiB");

    AUTO(buffer_done) Buffer streamed = {0};
    HttpRequest streaming = {.body_limit = KIB, .on_body = collect, .context = &streamed};
    CU_ASSERT_EQUAL(send_request(streaming), HTTP_DONE);
    CU_ASSERT_EQUAL(streamed.length, MIB);
    loopback_queue(500, body);
    CU_ASSERT_EQUAL(send_request(streaming), HTTP_TOO_LARGE);
    CU_ASSERT_EQUAL(streamed.length, MIB);
    stop();
}

static void *cancel_on_arrival(void *cancel) {
    loopback_await();
    cancel_request(cancel);
    return NULL;
}

static void gives_up_on_a_silent_server(void) {
    start(NULL);
    AUTO(cancel_free) Cancel *cancel = cancel_new();
    pthread_t thread = thread_start("cancel", cancel_on_arrival, cancel);
    CU_ASSERT_EQUAL(send_request((HttpRequest){.deadline_ms = NO_DEADLINE, .cancel = cancel}),
                    HTTP_CANCELLED);
    pthread_join(thread, NULL);
    CU_ASSERT_FALSE(cancel_sleep(cancel, HOUR_MS));
    CU_ASSERT_EQUAL(send_request((HttpRequest){.deadline_ms = clock_now_ms() + 30}),
                    HTTP_TIMED_OUT);
    CU_ASSERT_EQUAL(send_request((HttpRequest){.deadline_ms = NO_DEADLINE, .idle_timeout_ms = 30}),
                    HTTP_TIMED_OUT);
    stop();
}

static void verifies_the_server(void) {
    CertPair pair = test_certificate("webhook.test");
    const char *authority = test_authority(pair);
    start(&pair);
    CU_ASSERT_EQUAL(send_with((HttpTls){.insecure = true}), HTTP_DONE);
    CU_ASSERT_EQUAL(send_with((HttpTls){.ca_data = authority, .server_name = "webhook.test"}),
                    HTTP_DONE);
    /* None of these may ride on the connections that are open by now. */
    CU_ASSERT_EQUAL(send_with((HttpTls){.server_name = "webhook.test"}), HTTP_UNTRUSTED);
    CU_ASSERT_EQUAL(send_with((HttpTls){.ca_data = authority}), HTTP_UNTRUSTED);
    CU_ASSERT_EQUAL(send_with((HttpTls){.ca_data = authority, .server_name = "other.test"}),
                    HTTP_UNTRUSTED);
    CU_ASSERT_EQUAL(send_with((HttpTls){.ca_data = "junk"}), HTTP_INVALID);
    CU_ASSERT_EQUAL(loopback_unread(), 2);
    stop();
}

static const char *fingerprint(CertPair pair, const EVP_MD *kind, const char *separator) {
    AUTO(certificates_free) Certificates *chain = pem_read_certificates(pair.chain);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length;
    X509_digest(sk_X509_value(chain, 0), kind, digest, &length);
    Strings bytes = {0};
    for (unsigned i = 0; i < length; i++)
        strings_append(&bytes, test_arena, arena_printf(test_arena, "%02X", digest[i]));
    return strings_join(test_arena, bytes, separator);
}

static void trusts_a_pinned_certificate(void) {
    CertPair pair = test_certificate("vcenter.test"), other = test_certificate("127.0.0.1");
    HttpTls wrong = {.pinned_fingerprint = fingerprint(other, EVP_sha256(), "")};
    start(&pair);
    CU_ASSERT_EQUAL(send_with((HttpTls){.pinned_fingerprint = fingerprint(pair, EVP_sha1(), ":")}),
                    HTTP_DONE);
    CU_ASSERT_EQUAL(send_with((HttpTls){.pinned_fingerprint = fingerprint(pair, EVP_sha256(), "")}),
                    HTTP_DONE);
    CU_ASSERT_EQUAL(send_with(wrong), HTTP_UNTRUSTED);
    ASSERT_CONTAINS(error.message, "fingerprint");
    wrong.ca_data = test_authority(pair); /* the right CA, but not for this host */
    CU_ASSERT_EQUAL(send_with(wrong), HTTP_UNTRUSTED);

    CertPair renewed = test_certificate("127.0.0.1");
    CU_ASSERT(tls_context_set(tls, renewed.chain, renewed.key, &error));
    wrong.ca_data = test_authority(renewed);
    CU_ASSERT_EQUAL(send_with(wrong), HTTP_DONE);
    stop();
}

static void follows_a_rotated_ca_file(void) {
    CertPair first = test_certificate("127.0.0.1"), second = test_certificate("127.0.0.1");
    start(&first);
    HttpTls profile = {.ca_file = test_file("ca.crt", test_authority(first))};
    CU_ASSERT_EQUAL(send_with(profile), HTTP_DONE);
    CU_ASSERT_FALSE(tls_context_set(tls, second.chain, first.key, &error));
    ASSERT_CONTAINS(error.message, "is not the key of");
    CU_ASSERT(tls_context_set(tls, second.chain, second.key, &error));
    CU_ASSERT_EQUAL(send_with(profile), HTTP_DONE); /* so the connection was kept alive */

    test_file("ca.crt", test_authority(second));
    CU_ASSERT_EQUAL(send_with(profile), HTTP_DONE);
    test_file("ca.crt", test_authority(first));
    CU_ASSERT_EQUAL(send_with(profile), HTTP_UNTRUSTED);
    stop();
}

static void serves_once_it_has_a_certificate(void) {
    tls = tls_context_new(NULL, &error);
    start(NULL);
    CU_ASSERT_FALSE(tls_context_ready(tls));
    CU_ASSERT_EQUAL(send_with((HttpTls){.insecure = true}), HTTP_UNREACHABLE);
    CertPair pair = test_certificate("127.0.0.1");
    CU_ASSERT(tls_context_set(tls, pair.chain, pair.key, &error) && tls_context_ready(tls));
    CU_ASSERT_EQUAL(send_with((HttpTls){.insecure = true}), HTTP_DONE);
    stop();
}

static int64_t pause_for(const char *header, const char *another) {
    HttpResponse reply = {.headers = (const char *[]){header, another, NULL}};
    return http_retry_after_ms(&reply, INT64_C(1445412470000));
}

static void reads_retry_after(void) {
    const char *date = "Retry-After: Wed, 21 Oct 2015 07:28:00 GMT";
    CU_ASSERT_EQUAL(pause_for("retry-after: 3", NULL), 3000);
    CU_ASSERT_EQUAL(pause_for("Retry-After: 3", "x-ms-retry-after-ms: 250"), 250);
    CU_ASSERT_EQUAL(pause_for("Retry-After-Ms:0", NULL), 0);
    CU_ASSERT_EQUAL(pause_for(date, NULL), 10000);
    CU_ASSERT_EQUAL(pause_for(date, "Date: Wed, 21 Oct 2015 07:27:00 GMT"), 60000);
    CU_ASSERT_EQUAL(pause_for(date, "Date: Wed, 21 Oct 2015 08:00:00 GMT"), 0);
    CU_ASSERT_EQUAL(pause_for("Retry-After: 99999999999999999999999", NULL), 24 * HOUR_MS);
    CU_ASSERT_EQUAL(pause_for("Retry-After: -1", NULL), -1);
    CU_ASSERT_EQUAL(pause_for("Retry-After: soon", NULL), -1);
    CU_ASSERT_EQUAL(pause_for(NULL, NULL), -1);
}

UNIT_MAIN(TEST(carries_a_request_and_its_reply), TEST(refuses_bad_requests_without_quoting_them),
          TEST(caps_a_reply_unless_it_streams), TEST(gives_up_on_a_silent_server),
          TEST(verifies_the_server), TEST(trusts_a_pinned_certificate),
          TEST(follows_a_rotated_ca_file), TEST(serves_once_it_has_a_certificate),
          TEST(reads_retry_after))
