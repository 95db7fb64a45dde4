/* What an unquoted YAML scalar means to Kubernetes, whose reader follows YAML 1.1 and Go. */
#pragma once

#include "base/buffer.h"
#include "doc/value.h"

ValueType scalar_type(const char *text);
bool scalar_is_true(const char *text);
/* Appends a number in JSON's spelling: 0644 is 420. JSON has no .inf, so that becomes a string. */
void scalar_write_json_number(Buffer *out, const char *text);
