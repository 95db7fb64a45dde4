#include "net/http_session.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"

struct HttpSession {
    CURLM *multi;
    CURL *easy;
    char *identity;
    bool system_roots;
    char *checked_name; /* set when we check the certificate's name, rather than curl */
    bool send_name;
    const EVP_MD *pin_digest;
    unsigned char pin[EVP_MAX_MD_SIZE];
};

/* Parsed roots take about 1 MB, so all connections share one copy. */
static X509_STORE *system_roots;

static void load_system_roots(void) {
    const curl_version_info_data *built = curl_version_info(CURLVERSION_NOW);
    const char *file = getenv("SSL_CERT_FILE"), *folder = getenv("SSL_CERT_DIR");
    file = text_empty(file) ? built->cainfo : file;
    folder = text_empty(folder) ? built->capath : folder;
    system_roots = X509_STORE_new();
    if (!system_roots)
        abort();
    X509_STORE_set_flags(system_roots, X509_V_FLAG_PARTIAL_CHAIN);
    if (file)
        X509_STORE_load_file(system_roots, file);
    if (folder)
        X509_STORE_load_path(system_roots, folder);
}

static void start_curl(void) {
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
}

static const char *source_identity(Arena *arena, const char *file, const char *data) {
    if (!text_empty(data))
        return arena_printf(arena, "%" PRIx64, map_hash(data));
    struct stat status;
    if (text_empty(file) || stat(file, &status) != 0)
        return text_or(file, "");
    return arena_printf(arena, "%s %ju %jd %jd.%ld", file, (uintmax_t)status.st_ino,
                        (intmax_t)status.st_size, (intmax_t)status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec);
}

static const char *name_to_check(const HttpTls *tls, const char *host) {
    if (!text_empty(tls->server_name))
        return tls->server_name;
    return text_empty(tls->pinned_fingerprint) ? NULL : host;
}

const char *http_session_identity(Arena *arena, const HttpTls *tls, const char *host) {
    return arena_printf(
        arena, "%s\n%s\n%s\n%s\n%s\n%d", source_identity(arena, tls->ca_file, tls->ca_data),
        source_identity(arena, tls->cert_file, tls->cert_data),
        source_identity(arena, tls->key_file, tls->key_data), text_or(name_to_check(tls, host), ""),
        text_or(tls->pinned_fingerprint, ""), tls->insecure);
}

static bool parse_pin(HttpSession *session, const char *text, Error *error) {
    size_t digits = 0;
    for (; *text && digits < 2 * sizeof session->pin; text++) {
        if (*text == ':' || isspace((unsigned char)*text))
            continue;
        int nibble = OPENSSL_hexchar2int((unsigned char)*text);
        if (nibble < 0)
            break;
        session->pin[digits / 2] |= (unsigned char)(digits % 2 ? nibble : nibble << 4);
        digits++;
    }
    if (*text || (digits != 40 && digits != 64))
        return FAIL(error, "a certificate fingerprint must be SHA-1 or SHA-256 in hexadecimal");
    session->pin_digest = digits == 40 ? EVP_sha1() : EVP_sha256();
    return true;
}

static bool check_source(const char *what, const char *file, const char *data, Error *error) {
    return !text_empty(data) || text_empty(file) || access(file, R_OK) == 0 ||
           FAIL(error, "cannot read the %s %s: %s", what, file, strerror(errno));
}

HttpSession *http_session_new(const char *identity, const HttpTls *tls, const char *host,
                              Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);

    HttpSession *session = xcalloc(1, sizeof *session);
    if (!check_source("CA file", tls->ca_file, tls->ca_data, error) ||
        !check_source("client certificate", tls->cert_file, tls->cert_data, error) ||
        !check_source("client key", tls->key_file, tls->key_data, error) ||
        (!text_empty(tls->pinned_fingerprint) &&
         !parse_pin(session, tls->pinned_fingerprint, error))) {
        free(session);
        return NULL;
    }
    session->identity = xstrdup(identity);
    session->system_roots = !tls->insecure && text_empty(tls->ca_file) && text_empty(tls->ca_data);
    session->checked_name = xstrdup(name_to_check(tls, host));
    session->send_name = !text_empty(tls->server_name);
    session->multi = curl_multi_init();
    session->easy = curl_easy_init();
    if (!session->multi || !session->easy)
        abort();
    curl_multi_setopt(session->multi, CURLMOPT_MAXCONNECTS, 4L);
    return session;
}

void http_session_free(HttpSession *session) {
    if (!session)
        return;
    curl_easy_cleanup(session->easy);
    curl_multi_cleanup(session->multi);
    free(session->identity);
    free(session->checked_name);
    free(session);
}

bool http_session_is(const HttpSession *session, const char *identity) {
    return session && text_equal(session->identity, identity);
}

CURLM *http_session_multi(HttpSession *session) {
    return session->multi;
}

static int verify_server(X509_STORE_CTX *store, void *context) {
    const HttpSession *session = context;
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length;
    if (session->pin_digest &&
        X509_digest(X509_STORE_CTX_get0_cert(store), session->pin_digest, digest, &length) &&
        memcmp(digest, session->pin, length) == 0)
        return 1;

    X509_VERIFY_PARAM *checks = X509_STORE_CTX_get0_param(store);
    if (!X509_VERIFY_PARAM_set1_ip_asc(checks, session->checked_name) &&
        !X509_VERIFY_PARAM_set1_host(checks, session->checked_name, 0))
        return 0;
    return X509_verify_cert(store) > 0;
}

/* curl has no option for the name that is sent, short of changing the URL and with it the choice
 * of proxy. The start of the handshake is the first moment after it has set its own. */
static void send_server_name(const SSL *ssl, int stage, int value) {
    (void)value;
    const HttpSession *session = SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
    if (stage & SSL_CB_HANDSHAKE_START)
        SSL_set_tlsext_host_name((SSL *)ssl, session->checked_name);
}

static CURLcode adjust_context(CURL *easy, void *ssl_context, void *context) {
    (void)easy;
    HttpSession *session = context;
    SSL_CTX_set_mode(ssl_context, SSL_MODE_RELEASE_BUFFERS);
    if (session->system_roots) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, load_system_roots);
        SSL_CTX_set1_verify_cert_store(ssl_context, system_roots);
    }
    if (session->checked_name)
        SSL_CTX_set_cert_verify_callback(ssl_context, verify_server, session);
    if (session->send_name) {
        SSL_CTX_set_app_data(ssl_context, session);
        SSL_CTX_set_info_callback(ssl_context, send_server_name);
    }
    return CURLE_OK;
}

static void set_source(CURL *easy, CURLoption file_option, const char *file, CURLoption data_option,
                       const char *data) {
    curl_easy_setopt(easy, file_option, text_empty(data) && !text_empty(file) ? file : NULL);
    if (!text_empty(data)) {
        struct curl_blob blob = {(void *)data, strlen(data), CURL_BLOB_NOCOPY};
        curl_easy_setopt(easy, data_option, &blob);
    }
}

CURL *http_session_prepare(HttpSession *session, const HttpTls *tls) {
    CURL *easy = session->easy;
    curl_easy_reset(easy);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    set_source(easy, CURLOPT_CAINFO, tls->ca_file, CURLOPT_CAINFO_BLOB, tls->ca_data);
    set_source(easy, CURLOPT_SSLCERT, tls->cert_file, CURLOPT_SSLCERT_BLOB, tls->cert_data);
    set_source(easy, CURLOPT_SSLKEY, tls->key_file, CURLOPT_SSLKEY_BLOB, tls->key_data);
    curl_easy_setopt(easy, CURLOPT_KEYPASSWD, ""); /* or OpenSSL would ask on the terminal */
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, tls->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST,
                     tls->insecure || session->checked_name ? 0L : 2L);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, adjust_context);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, session);
    return easy;
}
