/* The cluster's other objects, read on demand from the API server or a dump. */
#pragma once

#include "doc/value.h"

typedef enum {
    KIND_POD,
    KIND_CLAIM,
    KIND_PV,
    KIND_NODE,
    KIND_NAMESPACE,
    KIND_EVENT,
    KIND_CSI_NODE,
    KIND_CSI_DRIVER,
    KIND_CLASS,
    KIND_CAPACITY,
    KIND_ATTACHMENT,
    KIND_STATEFUL_SET,
    KIND_DEPLOYMENT,
} Kind;
enum { KIND_COUNT = KIND_DEPLOYMENT + 1 };

/* Paths that no object has, but that a Query may name. */
#define PATH_CLAIMS "(claims)"   /* of a pod: the name of each claim that it uses */
#define PATH_UNBOUND "(unbound)" /* of a PV: "true" unless its phase is Bound */
#define PATH_HELD "(held)"       /* of a PV: "true" if it is held */

/* Each member that is NULL narrows nothing. Ask for as little as will do. */
typedef struct Query {
    Kind kind;
    const char *name_space, *name;
    const char *path, *text; /* only objects with this text at this dotted path */
    bool essential;          /* it is asked even by a source that is saving requests */
} Query;

/* What the object has at a Query's path. A missing field reads as "". */
Strings query_texts(Arena *arena, const Value *object, const char *path);

typedef struct ObjectSource {
    /* An array, which lives as long as the source's readings do. NULL if it cannot be known: the
     * kind may not be read, is not in the dump, or has too many objects. */
    const Value *(*find)(void *context, const Query *query);
    void *context;
    const char *(*last_failure)(void *context); /* why `find` last gave NULL; may be NULL */
} ObjectSource;

/* These take a source with no `find`, which knows nothing. */
const Value *objects_find(const ObjectSource *source, Query query);

typedef struct Lookup {
    bool known;          /* if not, nothing may be concluded from `object` */
    const Value *object; /* NULL if there is none */
} Lookup;

Lookup objects_get(const ObjectSource *source, Kind kind, const char *name_space, const char *name);
const Value *objects_pods_of_claim(const ObjectSource *source, const char *name_space,
                                   const char *claim);
/* Its Events that are not pv-labeler's own, nor about an earlier object of its name. */
const Value *objects_events_about(const ObjectSource *source, Arena *arena, const Value *object);
/* The latest of those that is a Warning, or NULL. With `reason`, the latest with that reason. */
const Value *objects_latest_warning(const ObjectSource *source, const Value *object,
                                    const char *reason);

/* The same for a Normal Event. */
const Value *objects_latest_notice(const ObjectSource *source, const Value *object,
                                   const char *reason);

const char *object_name(const Value *object);      /* never NULL */
const char *object_namespace(const Value *object); /* "default" if it names none */
const char *object_annotation(const Value *object, const char *key);
bool object_is_terminating(const Value *object);
/* Its condition of this type, if that has this status; else NULL. */
const Value *object_condition(const Value *object, const char *type, const char *status);
const char *object_title(Arena *arena, const Value *object); /* "namespace/name" */
/* As value_with, but a NULL text leaves the object as it is. */
const Value *object_with_text(Arena *arena, const Value *object, const char *path,
                              const char *text);

bool pod_has_ended(const Value *pod);
bool pod_was_refused(const Value *pod); /* by the scheduler */

bool is_our_event(const Value *event);
int64_t last_seen_unix_ms_of(const Value *event);
