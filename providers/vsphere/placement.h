/* The rule that gives a datastore its zones: those whose hosts all mount it, or failing that,
 * those where some do. A host's zone and region are the nearest tags at or above it. */
#pragma once

#include "entities.h"
#include "inventory.h"

/* Fills in the inventory's datastores and its counts of hosts. */
pvl_status vc_place_datastores(const Visit *visit, const Entities *entities, Inventory *inventory);
