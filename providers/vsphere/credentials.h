/* A vCenter's user and password, read anew for each login so that rotation needs no restart. */
#pragma once

#include "config.h"

typedef struct Credentials {
    const char *user, *password;
    const char *source; /* where they were found, for messages */
} Credentials;

pvl_status vc_credentials(pvl_call *call, const VcenterConfig *config, Credentials *ret_found);
