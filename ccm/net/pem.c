#include "net/pem.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/clock.h"
#include "base/text.h"

DEFINE_CLEANUP(BIO *, BIO_free)

/* Given as the passphrase, it keeps OpenSSL from asking for one on the terminal. */
static char no_passphrase[] = "";

void certificates_free(Certificates *certificates) {
    sk_X509_pop_free(certificates, X509_free);
}

Certificates *pem_read_certificates(const char *text) {
    AUTO(BIO_free) BIO *input = BIO_new_mem_buf(text_or(text, ""), -1);
    AUTO(certificates_free) Certificates *all = sk_X509_new_null();
    for (X509 *next; (next = PEM_read_bio_X509(input, NULL, NULL, no_passphrase));)
        sk_X509_push(all, next);
    bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    return at_end && sk_X509_num(all) > 0 ? TAKE(all) : NULL;
}

EVP_PKEY *pem_read_key(const char *text) {
    AUTO(BIO_free) BIO *input = BIO_new_mem_buf(text_or(text, ""), -1);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(input, NULL, NULL, no_passphrase);
    ERR_clear_error();
    return key;
}

static char *written_text(Arena *arena, BIO *output) {
    char *bytes = NULL;
    long length = BIO_get_mem_data(output, &bytes);
    return arena_copy(arena, bytes, (size_t)MAX_OF(length, 0));
}

char *pem_write_certificate(Arena *arena, const X509 *certificate) {
    AUTO(BIO_free) BIO *output = BIO_new(BIO_s_mem());
    PEM_write_bio_X509(output, certificate);
    return written_text(arena, output);
}

char *pem_write_key(Arena *arena, const EVP_PKEY *key) {
    AUTO(BIO_free) BIO *output = BIO_new(BIO_s_mem());
    PEM_write_bio_PrivateKey(output, key, NULL, NULL, 0, NULL, NULL);
    return written_text(arena, output);
}

static int64_t unix_ms(const ASN1_TIME *time) {
    struct tm parts;
    return ASN1_TIME_to_tm(time, &parts) ? timegm(&parts) * SECOND_MS : 0;
}

int64_t certificate_expiry_unix_ms(const X509 *certificate) {
    return unix_ms(X509_get0_notAfter(certificate));
}

int64_t certificate_start_unix_ms(const X509 *certificate) {
    return unix_ms(X509_get0_notBefore(certificate));
}
