#include <stdatomic.h>

#include "base/clock.h"
#include "base/text.h"
#include "kube/lease.h"
#include "loopback.h"
#include "unit.h"

#define RECORD(holder, seconds)                                                                    \
    "{\"metadata\":{\"resourceVersion\":\"4\"},\"spec\":{\"holderIdentity\":\"" holder             \
    "\",\"leaseDurationSeconds\":" seconds ",\"leaseTransitions\":3,\"acquireTime\":\"then\"}}"

static KubeClient *client;
static atomic_int starts, stops;
static atomic_bool frozen;

static void on_started(void *context) {
    (void)context;
    starts++;
    EVENTUALLY(!frozen);
}

static void on_stopped(void *context) {
    (void)context;
    stops++;
}

static Lease *campaign(int64_t renew_deadline_ms) {
    starts = stops = 0;
    Error error;
    return lease_start(client,
                       &(LeaseOptions){"ns", "lock", "me", HOUR_MS, renew_deadline_ms, 10,
                                       on_started, on_stopped, NULL, NULL},
                       &error);
}

/* A NULL `reply` echoes the request's body. */
static const char *expect(const char *method, int status, const char *reply) {
    Received request = loopback_await();
    ASSERT_TEXT(request.method, method);
    if (status)
        loopback_answer(request, status, text_or(reply, request.body));
    return request.body;
}

static void finish(void) {
    kube_client_free(client);
    loopback_stop();
}

static void creates_renews_and_releases(void) {
    client = loopback_kube_client();
    Lease *lease = campaign(MINUTE_MS);
    expect("GET", 404, "{}");
    CU_ASSERT_FALSE(lease_is_held(lease));
    ASSERT_CONTAINS(expect("POST", 201, RECORD("me", "3600")), "\"leaseTransitions\":0");
    const char *renewal = expect("PUT", 0, NULL);
    ASSERT_CONTAINS(renewal, "\"resourceVersion\":\"4\"");
    ASSERT_CONTAINS(renewal, "\"leaseTransitions\":3,\"acquireTime\":\"then\"");
    CU_ASSERT(lease_is_held(lease) && starts == 1 && stops == 0);

    loopback_queue(200, RECORD("me", "3600"));
    loopback_queue(200, "{}");
    lease_stop(lease);
    CU_ASSERT_EQUAL(stops, 1);
    expect("GET", 0, NULL);
    ASSERT_CONTAINS(expect("PUT", 0, NULL),
                    "\"holderIdentity\":\"\",\"leaseDurationSeconds\":1,\"leaseTransitions\":3");
    finish();
}

static void respects_a_holder_even_if_the_lease_is_deleted(void) {
    client = loopback_kube_client();
    Lease *lease = campaign(MINUTE_MS);
    expect("GET", 200, RECORD("other", "3600"));
    expect("GET", 404, "{}");
    expect("GET", 200, RECORD("", "3600"));
    ASSERT_CONTAINS(expect("PUT", 200, NULL), "\"leaseTransitions\":4");

    expect("PUT", 409, "{}");
    expect("GET", 200, RECORD("other", "3600"));
    expect("GET", 0, NULL);
    CU_ASSERT(!lease_is_held(lease) && starts == 1 && stops == 1);
    lease_stop(lease);
    CU_ASSERT_EQUAL(loopback_unread(), 0); /* nothing to release */
    finish();
}

static void a_frozen_leader_does_not_hold_the_lease(void) {
    frozen = true;
    client = loopback_kube_client();
    loopback_queue(200, RECORD("", "1"));
    loopback_queue(200, RECORD("me", "3600"));
    Lease *lease = campaign(2 * SECOND_MS);
    expect("GET", 0, NULL);
    expect("PUT", 0, NULL);
    EVENTUALLY(starts == 1 && !lease_is_held(lease));
    CU_ASSERT_EQUAL(stops, 0);
    loopback_queue(200, RECORD("other", "3600"));
    frozen = false;
    expect("GET", 0, NULL);
    CU_ASSERT_EQUAL(stops, 1);
    expect("GET", 0, NULL);
    lease_stop(lease);
    finish();
}

static void refuses_timings_that_do_not_fit(void) {
    Error error;
    CU_ASSERT_PTR_NULL(lease_start(NULL, &(LeaseOptions){.duration_ms = 10 * SECOND_MS}, &error));
    CU_ASSERT_PTR_NULL(lease_start(NULL, &(LeaseOptions){.retry_ms = 9 * SECOND_MS}, &error));
    ASSERT_CONTAINS(error.message, "1.2 times the retry period");
}

UNIT_MAIN(TEST(creates_renews_and_releases), TEST(respects_a_holder_even_if_the_lease_is_deleted),
          TEST(a_frozen_leader_does_not_hold_the_lease), TEST(refuses_timings_that_do_not_fit))
