/* Choosing, among the disks of one name, the one that a PV means. */
#pragma once

#include "gce/address.h"
#include "gce/compute.h"

/* The disk at an exact address, or NULL. */
const GceDisk *gce_disk_at(const GceAddress *address, const GceDisk *disks);

/* Finishes the volume. `disks` may hold others too, and must hold every one that fits the address,
 * whose project and region are filled in. */
void gce_choose(pvl_call *call, pvl_volume *volume, const GceAddress *address,
                const GceDisk *disks);
