/* Cinder's volumes. Zones come as Cinder spells them, and are "" for a volume that has none. */
#pragma once

#include "openstack/openstack.h"

enum { CINDER_PAGE_SIZE = 1000 };

/* The id in lower case; NULL unless it is a UUID. Anything else could name another resource. */
const char *cinder_parse_id(pvl_call *call, const char *text);

pvl_status cinder_get_zone(OpenStack *cloud, pvl_call *call, const char *id, const char **ret_zone);
KitListPage cinder_list_page;
/* Reports which of the two permissions the identity has. */
pvl_status cinder_check(OpenStack *cloud, pvl_call *call);
