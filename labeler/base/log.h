/* One line per message on standard error, with every value escaped. Thread-safe. */
#pragma once

#include "base/memory.h"

typedef enum { LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR } LogLevel;
typedef enum {
    LOG_FORMAT_PLAIN, /* "pv-labeler: warning: ...", for commands */
    LOG_FORMAT_TEXT,  /* with a time, for the server */
    LOG_FORMAT_JSON,
} LogFormat;

/* Call before any thread starts. */
void log_configure(LogLevel level, LogFormat format);

/* `pv` names the PersistentVolume that the message is about, or is NULL. */
void log_write(LogLevel level, const char *pv, const char *format, ...) PRINTF_LIKE(3);

#define log_debug(...) log_write(LOG_LEVEL_DEBUG, NULL, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, NULL, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, NULL, __VA_ARGS__)
#define log_error(...) log_write(LOG_LEVEL_ERROR, NULL, __VA_ARGS__)
