/* The INI dialect of Go's gcfg, in which cloud controller managers are configured. */
#pragma once

#include "base/error.h"
#include "doc/value.h"

/* Gives {section: {subsection: {key: [values]}}}. Sections and keys are in lower case, a plain
 * [section] has the subsection "", and a bare key has the value null. Every value has its line.
 * Errors and warnings read "name:line: cause" and never show a value. `ret_warnings` may be NULL.
 */
bool gcfg_parse(Arena *arena, const char *name, const char *text, size_t length,
                const Value **ret_value, Strings *ret_warnings, Error *error);
