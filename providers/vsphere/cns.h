/* Cloud Native Storage, which knows the datastore of each disk that the CSI driver has met. */
#pragma once

#include "vcenter.h"

KitReadAhead *vc_cns_index_new(Vcenter *vcenter);
/* Sets each of the zeroed `urls` whose id CNS knows to its datastore's URL; after a failure, those
 * learnt before it. */
pvl_status vc_cns_find(Visit *visit, const char *const *ids, size_t count, const char **urls);
