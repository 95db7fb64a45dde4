/* Cinder's volumes. Zones come as Cinder spells them, and are "" for a volume that has none. */
#pragma once

#include "openstack/openstack.h"

#define CINDER_DRIVER "cinder.csi.openstack.org"

enum { CINDER_PAGE_SIZE = 1000 };

/* The id in lower case; NULL unless it is a UUID. Anything else could name another resource.
 * Takes NULL. */
const char *cinder_parse_id(pvl_call *call, const char *text);

/* `facts_for`, unless it is NULL, gets the volume's facts. */
pvl_status cinder_get_zone(OpenStack *cloud, pvl_call *call, const char *id, pvl_volume *facts_for,
                           const char **ret_zone);
KitListPage cinder_list_page;
/* One page of the project's volumes, as an array. */
pvl_status cinder_list_volumes(OpenStack *cloud, pvl_call *call, const char *cursor,
                               const pvl_value **ret_volumes, const char **ret_next_cursor);
/* NULL if the volume does not say. */
const char *cinder_zone_of(const pvl_value *volume);
pvl_disk_facts cinder_facts_of(pvl_call *call, const pvl_value *volume);
/* Fails unless the identity may list the volumes, and read the first. */
pvl_status cinder_check(OpenStack *cloud, pvl_call *call);
