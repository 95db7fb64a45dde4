#include "net/thread.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

pthread_t thread_start(const char *name, void *(*run)(void *context), void *context) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV); /* for a sanitizer's report */
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pthread_t thread;
    int number = pthread_create(&thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (number != 0) {
        log_error("cannot start the %s thread: %s", name, strerror(number));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}
