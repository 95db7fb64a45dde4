/* What the diagnosis says about a PV: a cause, and the fix. */
#pragma once

#include "base/strings.h"

/* From the most specific to the least. */
typedef enum {
    CAUSE_UNFINISHED, /* a repair or move */
    CAUSE_HELD,
    CAUSE_MISSING_DISK,
    CAUSE_WRONG_PIN,
    CAUSE_WRONG_LABEL,
    /* Bind and provision */
    CAUSE_MISSING_CLAIM,
    CAUSE_LOST_CLAIM,
    CAUSE_TERMINATING,
    CAUSE_STALE_CLAIM_REF,
    CAUSE_CLASS,
    CAUSE_CLAIM_MISMATCH,
    CAUSE_SELECTED_NODE_GONE,
    CAUSE_PROVISIONING_TOPOLOGY,
    CAUSE_PROVISIONING_FAILED,
    CAUSE_NO_PROVISIONER,
    /* Schedule */
    CAUSE_BETA_KEY,
    CAUSE_UNMOUNTABLE,
    CAUSE_NO_DRIVER,
    CAUSE_DRIVER_KEY,
    CAUSE_UNZONED_DISK,
    CAUSE_NODE_GONE,
    CAUSE_STORAGE_ZONE,
    CAUSE_NO_NODE,
    CAUSE_SPLIT_VOLUMES,
    CAUSE_WRONG_NODE,
    CAUSE_PINS_NOTHING,
    CAUSE_POD_SELECTOR,
    CAUSE_SINGLE_POD,
    CAUSE_ZONE_DOWN,
    CAUSE_ATTACH_LIMIT,
    CAUSE_POD_RULES,
    CAUSE_ZONE_FULL,
    /* Attach and mount */
    CAUSE_HELD_BY_POD,
    CAUSE_HELD_BY_NODE,
    CAUSE_DETACH_FAILED,
    CAUSE_HELD_OUTSIDE,
    CAUSE_ATTACH_FAILED,
    CAUSE_MOUNT_FAILED,
    CAUSE_ATTACH_UNDER_WAY, /* never an error */
    CAUSE_UNKNOWN,
    /* What only an audit looks for */
    CAUSE_DUPLICATE_DISK,
    CAUSE_STRANDED,
    CAUSE_WRONG_REGION,
    CAUSE_LOOKUP_FAILED,
    CAUSE_UNPINNED,
    CAUSE_UNLABELLED,
    CAUSE_SIZE_MISMATCH,
    CAUSE_RELEASED,
    CAUSE_KEPT_PV, /* by a move */
    CAUSE_ORPHAN_DISK,
} Cause;
enum { CAUSE_COUNT = CAUSE_ORPHAN_DISK + 1 };

/* Audit's code, which some causes share, and the reason of an Event. */
const char *cause_code(Cause cause);
const char *cause_reason(Cause cause);
/* Whether it only says that the disk could not be looked up. */
bool cause_is_failed_lookup(Cause cause);

typedef enum {
    SEVERITY_ERROR, /* a pod cannot run */
    SEVERITY_WARNING,
    SEVERITY_INFO, /* waste */
} Severity;

const char *severity_name(Severity severity);

typedef struct Finding {
    Cause cause;
    Severity severity;
    const char *pv;       /* NULL if it is about a claim or pod that has none */
    const char *claim;    /* "namespace/name", or NULL */
    const char *workload; /* "statefulset/db", or NULL */
    Strings other_pvs;    /* when it is about several */
    const char *message;  /* the cause, in one line that names the objects */
    const char *fix;      /* one line, which is of use without the commands */
    const char *commands; /* for a POSIX shell, on several lines; or NULL */
    bool deletes_pod;     /* the fix does */
    /* The PV as the fix leaves it, if that has passed the gate; `repair` makes it so. Or NULL. */
    const struct Value *wanted;
} Finding;

typedef struct Findings {
    Finding *items;
    size_t count;
} Findings;

void findings_append(Findings *findings, Arena *arena, Finding finding);
void findings_drop(Findings *findings, Cause cause);
/* The error with the most specific cause, or NULL. */
const Finding *findings_root_cause(Findings findings);
/* Whether any is an error about this PV. */
bool findings_blame(Findings findings, const char *pv);

/* The text as one word for a POSIX shell. */
const char *shell_word(Arena *arena, const char *text);

/* "a, b, c", cut to a length that fits in a message; "none" if empty. */
const char *list_in_words(Arena *arena, Strings list);
