/* The flags that every command takes. */
#pragma once

#include "cli/context.h"

extern const Flag common_flags[];

/* After flags_parse: checks their values, fills the context and sets up logging. */
bool common_flags_apply(Context *context, bool long_running);
