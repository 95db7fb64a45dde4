#include "scripted_host.h"

#include <stdio.h>

#include "base/text.h"
#include "host/instance.h"

enum { MOST_REQUESTS = 200 };

typedef struct Stage {
    const Script *script;
    unsigned requests;
} Stage;

static HttpResponse copy_response(Arena *arena, HttpResponse response) {
    Strings headers = {0};
    for (const char *const *header = response.headers; header && *header; header++)
        strings_append(&headers, arena, arena_strdup(arena, *header));
    strings_append(&headers, arena, NULL);
    response.headers = headers.items;
    response.body = arena_copy(arena, response.body, response.body_length);
    return response;
}

static HttpResult send_to_script(void *context, Arena *arena, const HttpRequest *request,
                                 uint64_t flags, HttpResponse *ret_response, Error *error) {
    (void)flags;
    Stage *stage = context;
    const Script *script = stage->script;
    if (script->url_prefix && !text_starts_with(request->url, script->url_prefix)) {
        fprintf(stderr, "a request left %s: %s\n", script->url_prefix, request->url);
        abort();
    }
    error_format(error, "the script gave no reply");
    if (++stage->requests > MOST_REQUESTS)
        return HTTP_CANCELLED;
    HttpResponse response = {0};
    if (script->respond)
        response = script->respond(script->context, request);
    *ret_response = copy_response(arena, response);
    return response.status == 0 ? HTTP_UNREACHABLE : HTTP_DONE;
}

static void drop_log(void *context, int32_t level, const char *message) {
    (void)context, (void)level, (void)message;
}

Answer *scripted_look_up(Arena *arena, const Script *script, const Question *questions,
                         size_t count) {
    Plugin plugin;
    Error error;
    if (!plugin_attach(script->entry, &plugin, &error) || count > plugin.provider.max_batch)
        abort();
    Stage stage = {.script = script};
    Surroundings around = {
        .skips_sleeps = true, .context = &stage, .send = send_to_script, .log = drop_log};
    const char *text = text_or(script->config, "");
    ConfigFile config = {script->config ? "cloud.conf" : "", text,
                         script->config_length ? script->config_length : strlen(text)};

    Answer *answers = arena_array(arena, count, sizeof *answers);
    Instance instance;
    pvl_call call = call_begin(&around, plugin.name, LOOKUP_TIMEOUT_MS);
    pvl_status status = instance_open(&plugin, &call, &config, &instance);
    for (size_t i = 0; status != PVL_OK && i < count; i++)
        answers[i] = (Answer){.status = status, .message = arena_strdup(arena, call.failure)};
    call_done(&call);
    if (status != PVL_OK)
        return answers;

    call = call_begin(&around, plugin.name, LOOKUP_TIMEOUT_MS);
    call.flags = script->call_flags;
    const Answer *given = instance_look_up(&instance, &call, questions, count);
    for (size_t i = 0; i < count; i++)
        answers[i] = answer_copy(arena, &given[i]);
    call_done(&call);
    instance_close(&instance, &around);
    return answers;
}

Question scripted_question(Arena *arena, const char *kind, const char *field, const void *id,
                           size_t length) {
    Value *source = value_new(arena, VALUE_OBJECT);
    if (text_starts_with(kind, "csi:"))
        value_set_text(arena, source, "driver", kind + strlen("csi:"));
    value_set_text(arena, source, field, arena_copy(arena, id, length));
    return (Question){.kind = kind, .source = source};
}
