/* YAML to and from the value tree. Include it as "doc/yaml.h"; <yaml.h> is libyaml's.
 *
 * Scalars have the types that Kubernetes gives them. A number keeps its spelling, and a bool
 * (yes, On, ...) reads "true" or "false". Aliases and `<<` are expanded. JSON is accepted too. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "doc/value.h"

/* One document; blank ones do not count, and with none the value is a null. The tree does not
 * point into `text`. Errors read "name:line: cause" and never quote the text. */
bool yaml_parse(Arena *arena, const char *name, const char *text, size_t length,
                const Value **ret_value, Error *error);
/* An array of the documents that are not blank. */
bool yaml_parse_all(Arena *arena, const char *name, const char *text, size_t length,
                    const Value **ret_documents, Error *error);

/* One document in kubectl's block style, ending in a newline. */
void yaml_write(Buffer *out, const Value *value);
