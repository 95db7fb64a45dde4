#include "diagnose/attaching_request.h"

#include "base/text.h"

enum { QUOTE_LIMIT = 500 };

bool attach_is_overdue(const AttachRequest *request, const char *timestamp) {
    int64_t unix_ms = 0;
    return timestamp_parse(text_or(timestamp, ""), &unix_ms) &&
           request->subject->now_unix_ms - unix_ms > ATTACH_PATIENCE_MS;
}

bool attach_pod_is_overdue(const AttachRequest *request) {
    const Value *pod = request->subject->pod;
    const char *placed =
        value_get_text(object_condition(pod, "PodScheduled", "True"), "lastTransitionTime");
    return attach_is_overdue(request,
                             text_or(placed, value_path_text(pod, "metadata.creationTimestamp")));
}

const char *attach_error(Arena *arena, const Value *attachment, const char *field) {
    const Value *error = value_get(value_get(attachment, "status"), field);
    return value_type(error) == VALUE_OBJECT
               ? quoted_message(arena, value_get_text(error, "message"))
               : NULL;
}

Finding attach_wait(const char *message) {
    return (Finding){.cause = CAUSE_ATTACH_UNDER_WAY,
                     .severity = SEVERITY_INFO,
                     .message = message,
                     .fix = "Wait: the volume reaches the pod's node by itself."};
}

const char *quoted_message(Arena *arena, const char *message) {
    message = text_or(message, "");
    char *line = text_trim(arena, message, strlen(message));
    for (char *at = line; (at = strpbrk(at, "\r\n\t")); at++)
        *at = ' ';
    return arena_printf(arena, "\"%s\"",
                        text_shorten(arena, text_printable(arena, line), QUOTE_LIMIT));
}

bool is_named_in_event(Arena *arena, const Value *event, const char *name) {
    return name && strstr(text_or(value_get_text(event, "message"), ""),
                          arena_printf(arena, "\"%s\"", name));
}

const char *volume_event_name(const Volume *volume) {
    return text_or(volume->inline_name, volume->pv.name);
}
