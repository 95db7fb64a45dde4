#include "model/objects.h"

#include "base/clock.h"
#include "base/text.h"
#include "model/bind.h"
#include "model/pv.h"

Strings query_texts(Arena *arena, const Value *object, const char *path) {
    if (text_equal(path, PATH_CLAIMS))
        return pod_claims(arena, object);
    const char *text = value_path_text(object, path);
    if (text_equal(path, PATH_UNBOUND))
        text = text_equal(value_path_text(object, "status.phase"), "Bound") ? "false" : "true";
    else if (text_equal(path, PATH_HELD))
        text = value_get_text(value_path(object, "metadata.labels"), HELD_LABEL);
    else if (text_equal(path, "metadata.namespace"))
        text = object_namespace(object);
    Strings texts = {0};
    strings_append(&texts, arena, text_or(text, ""));
    return texts;
}

const Value *objects_find(const ObjectSource *source, Query query) {
    return source->find ? source->find(source->context, &query) : NULL;
}

Lookup objects_get(const ObjectSource *source, Kind kind, const char *name_space,
                   const char *name) {
    if (text_empty(name))
        return (Lookup){.known = true};
    const Value *found = objects_find(source, (Query){kind, name_space, .name = name});
    return (Lookup){found != NULL, value_at(found, 0)};
}

const Value *objects_pods_of_claim(const ObjectSource *source, const char *name_space,
                                   const char *claim) {
    return objects_find(source, (Query){KIND_POD, name_space, .path = PATH_CLAIMS, .text = claim});
}

const Value *objects_events_about(const ObjectSource *source, Arena *arena, const Value *object) {
    const char *uid = value_path_text(object, "metadata.uid");
    const Value *events =
        objects_find(source, (Query){KIND_EVENT, object_namespace(object),
                                     .path = "involvedObject.name", .text = object_name(object)});
    Value *own = value_new(arena, VALUE_ARRAY);
    for (size_t i = 0; i < value_count(events); i++) {
        const Value *event = value_at(events, i);
        const char *about = value_path_text(event, "involvedObject.uid");
        if (!is_our_event(event) && (!uid || text_empty(about) || text_equal(uid, about)))
            value_append(arena, own, event);
    }
    return own;
}

static const Value *latest_event(const ObjectSource *source, const Value *object, const char *type,
                                 const char *reason) {
    SCRATCH(arena);
    const Value *events = objects_events_about(source, arena, object), *latest = NULL;
    for (size_t i = 0; i < value_count(events); i++) {
        const Value *event = value_at(events, i);
        if (!text_equal(value_get_text(event, "type"), type) ||
            (reason && !text_equal(reason, value_get_text(event, "reason"))))
            continue;
        if (!latest || last_seen_unix_ms_of(event) >= last_seen_unix_ms_of(latest))
            latest = event;
    }
    return latest;
}

const Value *objects_latest_warning(const ObjectSource *source, const Value *object,
                                    const char *reason) {
    return latest_event(source, object, "Warning", reason);
}

const Value *objects_latest_notice(const ObjectSource *source, const Value *object,
                                   const char *reason) {
    return latest_event(source, object, "Normal", reason);
}

const char *object_name(const Value *object) {
    return text_or(value_path_text(object, "metadata.name"), "");
}

const char *object_namespace(const Value *object) {
    return text_or(value_path_text(object, "metadata.namespace"), "default");
}

const char *object_annotation(const Value *object, const char *key) {
    return value_get_text(value_path(object, "metadata.annotations"), key);
}

bool object_is_terminating(const Value *object) {
    return value_path_text(object, "metadata.deletionTimestamp") != NULL;
}

const Value *object_condition(const Value *object, const char *type, const char *status) {
    const Value *conditions = value_path(object, "status.conditions");
    for (size_t i = 0; i < value_count(conditions); i++) {
        const Value *condition = value_at(conditions, i);
        if (text_equal(value_get_text(condition, "type"), type) &&
            text_equal(value_get_text(condition, "status"), status))
            return condition;
    }
    return NULL;
}

const char *object_title(Arena *arena, const Value *object) {
    return arena_printf(arena, "%s/%s", object_namespace(object), object_name(object));
}

const Value *object_with_text(Arena *arena, const Value *object, const char *path,
                              const char *text) {
    return text ? value_with(arena, object, path, value_new_string(arena, text)) : object;
}

bool pod_has_ended(const Value *pod) {
    const char *phase = value_path_text(pod, "status.phase");
    return text_equal(phase, "Succeeded") || text_equal(phase, "Failed");
}

bool pod_was_refused(const Value *pod) {
    return text_equal(value_get_text(object_condition(pod, "PodScheduled", "False"), "reason"),
                      "Unschedulable");
}

bool is_our_event(const Value *event) {
    return text_equal(value_path_text(event, "source.component"), FIELD_MANAGER) ||
           text_equal(value_get_text(event, "reportingComponent"), FIELD_MANAGER);
}

int64_t last_seen_unix_ms_of(const Value *event) {
    static const char *const paths[] = {"series.lastObservedTime", "lastTimestamp", "eventTime",
                                        "metadata.creationTimestamp"};
    int64_t unix_ms = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (timestamp_parse(text_or(value_path_text(event, paths[i]), ""), &unix_ms))
            break;
    return unix_ms;
}
