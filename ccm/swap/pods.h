/* The pods and attachments of a swap's volumes: getting them off the disks, and seeing that they
 * stay off. */
#pragma once

#include "swap/work.h"

/* Those that use any of the claims, scheduled or not, ended or not. */
bool pods_of_claims(Session *session, Arena *arena, const char *name_space, Strings claims,
                    const Value **ret_pods);
/* Through the Eviction API, so a PodDisruptionBudget may refuse it with the status 429. */
bool pod_evict(Session *session, const Value *pod, bool dry_run);
/* The VolumeAttachments of the swaps that are pending. */
bool attachments_of_swaps(Work *work, const Value **ret_attachments);

Progress step_evict(Work *work);
/* Starts over if a pod may have used a disk since step_evict. The fence binds only the scheduler.
 */
Progress pods_stay_off(Work *work);
Progress disks_stay_detached(Work *work);
