/* Finding a batch of disks in few requests.
 *
 * Names can be used again in another zone, so nothing is remembered between calls: one listing,
 * filtered by many names, shows each disk and all its namesakes as they are now. */
#pragma once

#include "gce/account.h"

pvl_status gce_look_up(GceAccount *account, pvl_call *call, pvl_volume *const *volumes,
                       size_t count);
