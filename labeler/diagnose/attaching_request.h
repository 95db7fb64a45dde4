/* A volume that its pod's node waits for: what the files of the attach stage share. */
#pragma once

#include "base/clock.h"
#include "diagnose/case.h"

/* How long a step may take before it is a fault. The attach-detach controller waits as long. */
#define ATTACH_PATIENCE_MS (2 * MINUTE_MS)

typedef struct AttachRequest {
    const Case *subject;
    const Volume *volume;
    const char *node;     /* the pod's */
    const char *driver;   /* NULL for an in-tree plugin that attaches by itself */
    const Value *own;     /* the VolumeAttachment for that node, or NULL */
    const Value *warning; /* the FailedAttachVolume Event about this volume, or NULL */
} AttachRequest;

/* Whether a time lies more than ATTACH_PATIENCE_MS back. False if there is none. */
bool attach_is_overdue(const AttachRequest *request, const char *timestamp);
/* Whether the pod has been on its node for that long. */
bool attach_pod_is_overdue(const AttachRequest *request);
/* The driver's words in "attachError" or "detachError", in quotes; NULL with no such error. */
const char *attach_error(Arena *arena, const Value *attachment, const char *field);
/* No fault: the volume will arrive by itself. */
Finding attach_wait(const char *message);

/* Another program's message, in quotes, on one line and of a length that fits in an Event. */
const char *quoted_message(Arena *arena, const char *message);
/* Whether an Event's message has the name in quotes, as every version has a volume's. */
bool is_named_in_event(Arena *arena, const Value *event, const char *name);
/* What Kubernetes' messages call the volume: its PV's name, or an inline volume's own. */
const char *volume_event_name(const Volume *volume);
