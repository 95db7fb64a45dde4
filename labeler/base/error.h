/* Why something failed, in a sentence for the user. Libraries return errors; the program logs. */
#pragma once

#include "base/memory.h"

typedef struct Error {
    char message[1024];
} Error;

/* The arguments may include the error's own message, to put context before it. */
void error_format(Error *error, const char *format, ...) PRINTF_LIKE(2);

/* Sets the error and is false, so that reporting and returning is one statement. */
#define FAIL(error, ...) (error_format(error, __VA_ARGS__), false)
