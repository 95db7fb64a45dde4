/* Listening sockets. */
#pragma once

#include "base/error.h"

/* A non-blocking socket for "HOST:PORT", or -1. With no host it takes IPv4 and IPv6 clients. */
int listen_on(const char *address, Error *error);
int listen_port(int descriptor);
