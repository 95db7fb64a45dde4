/* Certificates and keys as PEM text. */
#pragma once

#include <openssl/x509.h>

#include "base/arena.h"

typedef STACK_OF(X509) Certificates;

void certificates_free(Certificates *certificates);
DEFINE_CLEANUP(Certificates *, certificates_free)
DEFINE_CLEANUP(X509 *, X509_free)
DEFINE_CLEANUP(EVP_PKEY *, EVP_PKEY_free)

/* The readers take NULL, and return NULL if the text holds none, or a damaged one. */
Certificates *pem_read_certificates(const char *text);
EVP_PKEY *pem_read_key(const char *text);

char *pem_write_certificate(Arena *arena, const X509 *certificate);
char *pem_write_key(Arena *arena, const EVP_PKEY *key);

int64_t certificate_expiry_unix_ms(const X509 *certificate);
int64_t certificate_start_unix_ms(const X509 *certificate);
