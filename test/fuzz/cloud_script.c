#include "cloud_script.h"

#include <regex.h>
#include <string.h>

#include "fuzz.h"
#include "host/instance.h"

enum { MOST_REQUESTS = 1000 };

static const CloudScript *current;
static size_t requests;

Strings cloud_script_parts(Arena *arena, const uint8_t *data, size_t size) {
    return strings_split(arena, arena_copy(arena, data, size), "\n====\n");
}

static pvl_status read_file(pvl_call *call, const char *path, const char **ret_text,
                            size_t *ret_length) {
    if (!current->file)
        return call_fail(call, PVL_NOT_FOUND, "there is no %s", path);
    *ret_text = current->file;
    *ret_length = strlen(current->file);
    return PVL_OK;
}

static HttpResult answer(void *context, Arena *arena, const HttpRequest *request, uint64_t flags,
                         HttpResponse *ret_response, Error *error) {
    (void)context, (void)flags;
    REQUIRE(++requests <= MOST_REQUESTS);
    for (const char *const *header = request->headers; header && *header; header++)
        REQUIRE(!strpbrk(*header, "\r\n"));
    if (current->inspect)
        current->inspect(request->url, arena_copy(arena, request->body ? request->body : "",
                                                  request->body_length));
    if (current->replies.count == 0) {
        error_format(error, "connection refused");
        return HTTP_UNREACHABLE;
    }
    const char *reply = current->replies.items[(requests - 1) % current->replies.count];
    const char *gap = strstr(reply, "\n\n"), *body = gap ? gap + 2 : "";
    Strings lines = strings_split(
        arena, arena_copy(arena, reply, gap ? (size_t)(gap - reply) : strlen(reply)), "\n");
    strings_append(&lines, arena, NULL);
    *ret_response = (HttpResponse){.status = (int)(strtoul(reply, NULL, 10) % 600),
                                   .headers = lines.items + 1,
                                   .body = arena_strdup(arena, body),
                                   .body_length = strlen(body)};
    return HTTP_DONE;
}

static void check_message(void *context, int32_t level, const char *message) {
    (void)context, (void)level;
    if (!message || !current->secret || !strstr(message, current->secret))
        return;
    bool was_told = false;
    for (size_t i = 0; i < current->replies.count; i++)
        was_told = was_told || strstr(current->replies.items[i], current->secret);
    REQUIRE(was_told);
}

static const Surroundings around = {.skips_sleeps = true, .send = answer, .log = check_message};

static void look_up(Arena *arena, const Instance *instance, Strings handles) {
    AUTO(call_done) pvl_call call = call_begin(&around, "fuzz", LOOKUP_TIMEOUT_MS);
    call.flags = current->together ? PVL_CALL_BACKGROUND : 0;
    Question *questions = arena_array(arena, handles.count, sizeof *questions);
    for (size_t i = 0; i < handles.count; i++) {
        Value *source = value_new(arena, VALUE_OBJECT);
        value_set_text(arena, source, current->field ? current->field : "volumeHandle",
                       handles.items[i]);
        questions[i] = (Question){.kind = current->kind, .source = source};
        memcpy(questions[i].hints, current->hints, sizeof current->hints);
    }
    const Answer *results = instance_look_up(instance, &call, questions, handles.count);
    for (const Answer *result = results; result < results + handles.count; result++) {
        REQUIRE(result->status == PVL_OK || (result->message && *result->message));
        check_message(NULL, 0, result->message);
    }
}

void cloud_script_run(Arena *arena, const CloudScript *script) {
    static pvl_host host;
    host = host_table;
    host.read_file = read_file;
    current = script;
    requests = 0;
    Plugin plugin = {.name = "fuzz", .provider = *pvl_provider_v1(&host)};

    AUTO(call_done) pvl_call opening = call_begin(&around, "fuzz", LOOKUP_TIMEOUT_MS);
    ConfigFile config = {script->config_name, script->config, strlen(script->config)};
    Instance instance;
    if (instance_open(&plugin, &opening, &config, &instance) != PVL_OK) {
        REQUIRE(*opening.failure);
        return;
    }
    size_t batch = script->together ? script->handles.count : 1;
    for (size_t i = 0; i < script->handles.count; i += batch)
        look_up(arena, &instance, (Strings){script->handles.items + i, batch});
    AUTO(call_done) pvl_call checking = call_begin(&around, "fuzz", LOOKUP_TIMEOUT_MS);
    if (plugin.provider.check(instance.self, &checking) != PVL_OK)
        check_message(NULL, 0, checking.failure);
    instance_close(&instance, &around);
}

bool cloud_script_url_fits(const char *url, const char *pattern) {
    static regex_t compiled;
    static bool ready;
    if (!ready)
        REQUIRE(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) == 0);
    ready = true;
    return regexec(&compiled, url, 0, NULL, 0) == 0;
}
