/* A flag that one thread raises to end another's sleeps and requests at once. Thread-safe. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

typedef struct Cancel Cancel;

Cancel *cancel_new(void); /* costs one file descriptor */
void cancel_free(Cancel *cancel);
DEFINE_CLEANUP(Cancel *, cancel_free)

/* Safe in a signal handler. It cannot be taken back. */
void cancel_request(Cancel *cancel);

/* These take NULL, which is never cancelled. */
bool cancel_requested(const Cancel *cancel);
/* False if it was cancelled, before or during the sleep. */
bool cancel_sleep(const Cancel *cancel, int64_t ms);
/* Readable once cancelled, for poll(); -1 for NULL. */
int cancel_descriptor(const Cancel *cancel);
