/* Follows a collection on a thread of its own: lists, watches, and lists again when the watch has
 * expired. It keeps no objects, retries for ever, and logs its failures. */
#pragma once

#include "kube/client.h"

typedef struct Reflector Reflector;

/* Callbacks run on the reflector's thread; an object and `scratch` last until the return. Any may
 * be NULL. A listing that fails gets no list_end, and is followed by another list_begin. */
typedef struct ReflectorOptions {
    KubeCollection collection; /* copied */
    void (*list_begin)(void *context);
    void (*upsert)(void *context, Arena *scratch, const Value *object);
    void (*remove)(void *context, Arena *scratch, const Value *object);
    /* Whatever had no upsert since list_begin is gone. */
    void (*list_end)(void *context);
    void *context;
    /* A watch that is silent for this long is taken for cut, and opened anew; 0: 75 s. The server
     * is asked to end each watch sooner than that. */
    int64_t silence_limit_ms;
} ReflectorOptions;

Reflector *reflector_start(KubeClient *client, const ReflectorOptions *options);
/* Waits for a running callback, ends the thread and frees it. Takes NULL. */
void reflector_stop(Reflector *reflector);
