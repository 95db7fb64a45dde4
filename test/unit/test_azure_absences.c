/* What a listing may say in place of ARM about disks that were missing. */
#include "base/text.h"
#include "kit_call.h"
#include "plugin/instance.h"
#include "unit.h"

#define CONFIG                                                                                     \
    "{resourceManagerEndpoint: 'http://127.0.0.1:1', tenantId: t, aadClientId: c, "                \
    "aadClientSecret: s}"

enum { DISKS = 40, LARGE_PAGES = 30 };

static Plugin plugin;
static Instance instance;
static size_t requests_by_id;

static const char *page_of_large(Arena *arena, const char *url) {
    const char *mark = strstr(url, "&page=");
    long page = mark ? strtol(mark + strlen("&page="), NULL, 10) : 1;
    int start = (int)(mark ? (size_t)(mark - url) : strlen(url));
    return page == LARGE_PAGES
               ? "{\"value\": []}"
               : arena_printf(arena, "{\"value\": [], \"nextLink\": \"%.*s&page=%ld\"}", start, url,
                              page + 1);
}

/* The subscription "full" has every disk that is asked for. Any other has none. */
static HttpResult respond(void *context, Arena *arena, const HttpRequest *request, uint64_t flags,
                          HttpResponse *ret_response, Error *error) {
    (void)context, (void)flags, (void)error;
    bool by_id = strstr(request->url, "/disks/");
    bool missing = by_id && !strstr(request->url, "/subscriptions/full/");
    const char *body = "{\"authentication\": {\"loginEndpoint\": \"http://127.0.0.1:1\"},"
                       " \"access_token\": \"t\", \"value\": []}";
    if (by_id)
        body = missing ? "{\"error\": {\"code\": \"ResourceNotFound\"}}"
                       : "{\"location\": \"eastus\", \"zones\": [\"2\"]}";
    else if (strstr(request->url, "/subscriptions/large/"))
        body = page_of_large(arena, request->url);
    requests_by_id += by_id;
    *ret_response = (HttpResponse){missing ? 404 : 200, NULL, body, strlen(body)};
    return HTTP_DONE;
}

static void open_provider(void) {
    Error error;
    clearenv();
    test_surroundings.send = respond;
    CU_ASSERT_FATAL(plugin_attach(pvl_provider_v1, &plugin, &error));
    TEST_CALL(call);
    ConfigFile config = {"azure.json", CONFIG, strlen(CONFIG)};
    CU_ASSERT_FATAL(instance_open(&plugin, call, &config, &instance) == PVL_OK);
}

/* Asks about the same groups and names in any subscription. Gives how many have this status. */
static size_t count_answers(const char *subscription, pvl_status status) {
    TEST_CALL(call);
    call->flags = PVL_CALL_BACKGROUND;
    Question questions[DISKS];
    for (size_t i = 0; i < DISKS; i++) {
        const char *id = arena_printf(
            call->arena,
            "/subscriptions/%s/resourceGroups/g/providers/Microsoft.Compute/disks/d%zu",
            subscription, i);
        Value *source = value_new(call->arena, VALUE_OBJECT);
        value_set_text(call->arena, source, "diskURI", id);
        questions[i] = (Question){.kind = "azureDisk", .source = source};
    }
    requests_by_id = 0;
    const Answer *answers = instance_look_up(&instance, call, questions, DISKS);
    size_t count = 0;
    for (size_t i = 0; i < DISKS; i++)
        count += answers[i].status == status;
    return count;
}

static void a_sweep_stands_in_for_asking_again(void) {
    open_provider();
    CU_ASSERT_EQUAL(count_answers("empty", PVL_NOT_FOUND), DISKS);
    CU_ASSERT_EQUAL(requests_by_id, DISKS);
    CU_ASSERT_EQUAL(count_answers("empty", PVL_NOT_FOUND), DISKS);
    CU_ASSERT(requests_by_id <= 1);
    instance_close(&instance, &test_surroundings);
}

static void a_sweep_that_was_too_short_is_tried_again_as_more_pvs_wait(void) {
    open_provider();
    count_answers("large", PVL_NOT_FOUND);
    count_answers("large", PVL_NOT_FOUND);
    CU_ASSERT_EQUAL(requests_by_id, DISKS);
    count_answers("large", PVL_NOT_FOUND);
    CU_ASSERT_EQUAL(count_answers("large", PVL_NOT_FOUND), DISKS);
    CU_ASSERT(requests_by_id <= 1);
    instance_close(&instance, &test_surroundings);
}

/* As after a resource group has moved, and its PVs were made anew. */
static void namesakes_in_another_subscription_are_not_missing(void) {
    open_provider();
    CU_ASSERT_EQUAL(count_answers("empty", PVL_NOT_FOUND), DISKS);
    CU_ASSERT_EQUAL(count_answers("full", PVL_OK), DISKS);
    instance_close(&instance, &test_surroundings);
}

UNIT_MAIN(TEST(a_sweep_stands_in_for_asking_again),
          TEST(a_sweep_that_was_too_short_is_tried_again_as_more_pvs_wait),
          TEST(namesakes_in_another_subscription_are_not_missing))
