/* First-class disks that CNS has not met, such as that of a new static PV. vim25 can only list
 * them datastore by datastore. */
#pragma once

#include "inventory.h"

/* The ids of a datastore's disks, in lower case and each between newlines. */
pvl_status vc_list_disks(Visit *visit, Datastore *datastore, const char **ret_ids);
