/* Whole files. Errors name the file. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Reads at most `limit` bytes, NUL-terminated; "-" is not special. On failure errno tells why.
 * `ret_length` may be NULL. */
bool file_read(Arena *arena, const char *path, size_t limit, char **ret_text, size_t *ret_length,
               Error *error);
bool file_read_descriptor(Arena *arena, int descriptor, const char *name, size_t limit,
                          char **ret_text, size_t *ret_length, Error *error);

/* Replaces an existing file's content in one step, keeping its mode, owner and any link to it. */
bool file_replace(const char *path, const char *text, size_t length, Error *error);
