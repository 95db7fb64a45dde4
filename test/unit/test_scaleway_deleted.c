/* A 410 says that one volume is gone, and nothing about the rest of its batch. */
#include "base/text.h"
#include "kit_call.h"
#include "plugin/instance.h"
#include "unit.h"

#define UUID_START "11111111-2222-3333-4444-55555555555"
#define LIVING UUID_START "5"

enum { DELETED = 5 };

static HttpResult respond(void *context, Arena *arena, const HttpRequest *request, uint64_t flags,
                          HttpResponse *ret_response, Error *error) {
    (void)context, (void)arena, (void)flags, (void)error;
    bool lives = text_ends_with(request->url, LIVING);
    const char *body = lives ? "{\"id\": \"" LIVING "\", \"zone\": \"fr-par-1\"}" : "{}";
    *ret_response = (HttpResponse){lives ? 200 : 410, NULL, body, strlen(body)};
    return HTTP_DONE;
}

static void deleted_volumes_do_not_end_a_batch(void) {
    clearenv();
    setenv("SCW_SECRET_KEY", "t", 1);
    setenv("SCW_API_URL", "http://127.0.0.1:1", 1);
    test_surroundings.send = respond;
    Plugin plugin;
    Instance instance;
    Error error;
    TEST_CALL(call);
    CU_ASSERT_FATAL(plugin_attach(pvl_provider_v1, &plugin, &error));
    CU_ASSERT_FATAL(instance_open(&plugin, call, &(ConfigFile){"", "", 0}, &instance) == PVL_OK);
    instance.spreads_verdicts = true; /* as the first release's host does */

    Question questions[DELETED + 1];
    for (size_t i = 0; i <= DELETED; i++) {
        Value *source = value_new(test_arena, VALUE_OBJECT);
        value_set_text(test_arena, source, "volumeHandle",
                       arena_printf(test_arena, "fr-par-1/" UUID_START "%zu", i));
        questions[i] = (Question){.kind = "csi:csi.scaleway.com", .source = source};
    }
    const Answer *answers = instance_look_up(&instance, call, questions, DELETED + 1);
    for (size_t i = 0; i <= DELETED; i++)
        CU_ASSERT_EQUAL(answers[i].status, i < DELETED ? PVL_NOT_FOUND : PVL_OK);
    instance_close(&instance, &test_surroundings);
}

UNIT_MAIN(TEST(deleted_volumes_do_not_end_a_batch))
