/* A command of the program. Each is defined in its own file and listed in dispatch.c. */
#pragma once

#include "cli/context.h"
#include "cli/flags.h"

typedef enum {
    EXIT_ALL_WELL = 0,
    EXIT_FINDINGS = 1,  /* some PV has no answer, a malformed id, a conflict or a finding */
    EXIT_BAD_INPUT = 2, /* usage, configuration or input */
} ExitStatus;

typedef struct Command {
    const char *name;
    const char *summary;     /* one line */
    const char *usage;       /* after "pv-labeler NAME " */
    const char *description; /* wrapped, ending in a newline */
    const char *examples;    /* indented, ending in a newline */
    const Flag *flags;       /* its own, or NULL; the common ones are always taken */
    bool takes_operands;
    bool long_running; /* its log lines carry a time */
    /* With EXIT_BAD_INPUT, the caller prints context->error unless it is empty. */
    ExitStatus (*run)(Context *context, Strings operands);
} Command;

extern const Command audit_command;
extern const Command explain_command;
extern const Command import_command;
extern const Command label_command;
extern const Command migrate_command;
extern const Command move_command;
extern const Command repair_command;
extern const Command release_command;
extern const Command serve_command;
extern const Command providers_command;
extern const Command version_command;
/* Runs when flags come with no command, as they do for cloud-pv-admission-labeler. */
extern const Command stand_in_command;

/* Runs the command line that follows the program's name. */
ExitStatus commands_run(Arena *arena, Strings words);
