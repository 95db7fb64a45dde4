/* The certificate that a server presents. It can be replaced, from any thread, while it serves. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct TlsContext TlsContext;

/* Handshakes fail until it is given a certificate. With `client_ca_file`, which may be NULL,
 * clients must present a certificate signed by one of the authorities in it. */
TlsContext *tls_context_new(const char *client_ca_file, Error *error); /* NULL on failure */
void tls_context_free(TlsContext *tls);                                /* after its server */
DEFINE_CLEANUP(TlsContext *, tls_context_free)

/* PEM text, leaf first. On failure the earlier certificate stays. Both set the metric
 * certificate_expiry_timestamp_seconds. */
bool tls_context_set(TlsContext *tls, const char *chain, const char *key, Error *error);
/* Loads the files, and remembers them for tls_context_reload. */
bool tls_context_load(TlsContext *tls, const char *chain_file, const char *key_file, Error *error);
/* Loads again whichever files changed, and logs the outcome. A server calls it every second. */
void tls_context_reload(TlsContext *tls);

bool tls_context_ready(TlsContext *tls); /* it has a certificate */

/* A new server-side session. */
struct ssl_st *tls_context_accept(TlsContext *tls);
