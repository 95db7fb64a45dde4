/* Background threads. */
#pragma once

#include <pthread.h>

/* The thread takes no signals, and shows under `name` (15 characters at most) in top and gdb. */
pthread_t thread_start(const char *name, void *(*run)(void *context), void *context);
