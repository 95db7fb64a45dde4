#include "net/cancel.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

struct Cancel {
    atomic_bool requested;
    int descriptor; /* -1 if the process had none left: waiters then notice within a second */
};

Cancel *cancel_new(void) {
    Cancel *cancel = xcalloc(1, sizeof *cancel);
    cancel->descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return cancel;
}

void cancel_free(Cancel *cancel) {
    if (cancel && cancel->descriptor >= 0)
        close(cancel->descriptor);
    free(cancel);
}

void cancel_request(Cancel *cancel) {
    cancel->requested = true;
    eventfd_write(cancel->descriptor, 1);
}

bool cancel_requested(const Cancel *cancel) {
    return cancel && cancel->requested;
}

int cancel_descriptor(const Cancel *cancel) {
    return cancel ? cancel->descriptor : -1;
}

bool cancel_sleep(const Cancel *cancel, int64_t ms) {
    int64_t started_ms = clock_now_ms();
    for (int64_t left = ms; left > 0 && !cancel_requested(cancel);
         left = ms - (clock_now_ms() - started_ms)) {
        struct pollfd wake = {.fd = cancel_descriptor(cancel), .events = POLLIN};
        poll(&wake, 1, (int)MIN_OF(left, SECOND_MS));
    }
    return !cancel_requested(cancel);
}
