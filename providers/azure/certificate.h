/* Proving a client's identity with its certificate. */
#pragma once

#include "azure/config.h"

/* Signs a client assertion with the configured PEM or PKCS#12 file, read afresh. */
pvl_status azure_certificate_assertion(pvl_call *call, const AzureConfig *config,
                                       const char *token_url, bool adfs, const char **ret_jwt);
