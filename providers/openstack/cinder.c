#include "openstack/cinder.h"

#include <string.h>

#include "kit/answer.h"
#include "kit/encoding.h"
#include "kit/http.h"
#include "kit/text.h"
#include "kit/tree.h"
#include "openstack/keystone.h"

/* Cinder takes seconds over a full page, which an admission cannot spare. */
enum { ADMISSION_PAGE_SIZE = 250, FULL_PAGE_TIMEOUT_MS = 30000 };

typedef struct Request {
    const char *path;
    const char *policy; /* the rule that guards it */
    int64_t timeout_ms;
} Request;

const char *cinder_parse_id(pvl_call *call, const char *text) {
    return kit_is_uuid(text) ? kit_lower(call, text) : NULL;
}

/* A fault is {"itemNotFound": {"message": ...}}, with its name as the only key. */
static pvl_status fail_reply(pvl_call *call, const Request *request, const KitToken *token,
                             const pvl_http_response *response) {
    const char *name = NULL, *advice = NULL;
    const pvl_value *fault = kit_host->value_at(kit_json_or_null(call, response), 0, &name);
    const char *message = kit_get_text(fault, "message");
    pvl_status status = kit_classify(response);
    if (response->status == 404 && kit_equal(name, "itemNotFound")) {
        status = PVL_NOT_FOUND;
        advice =
            "check the id, the region and the project, as another project's volumes are hidden";
    } else if (response->status == 413 || response->status == 498) {
        status = PVL_THROTTLED;
    } else if (response->status == 403) {
        advice = kit_printf(call, "Cinder's policy %s must allow %s", request->policy,
                            token->parts[KEYSTONE_IDENTITY]);
    } else if (response->status == 401) {
        advice = "it refuses even a new token; check Cinder's own link to Keystone";
    }
    const char *const *secret = &token->parts[KEYSTONE_TOKEN];
    return kit_fail_reply(call, status, response, "Cinder",
                          message ? kit_redact(call, name, secret, 1) : NULL,
                          kit_redact(call, message, secret, 1), advice);
}

static pvl_status send_request(OpenStack *cloud, pvl_call *call, const Request *request,
                               KitToken *ret_token, const pvl_http_response **ret_response) {
    KIT_TRY(kit_token_get(cloud->tokens, call, ret_token));
    pvl_http_request http = cloud->tls_request;
    http.url = kit_printf(call, "%s%s", ret_token->parts[KEYSTONE_CINDER_URL], request->path);
    http.headers = KIT_LIST("Accept: application/json",
                            kit_printf(call, "X-Auth-Token: %s", ret_token->parts[KEYSTONE_TOKEN]));
    http.timeout_ms = request->timeout_ms;
    pvl_status status = kit_http(call, http, ret_response);
    return status == PVL_OK ? status : kit_fail_within(call, status, "Cinder");
}

static pvl_status get(OpenStack *cloud, pvl_call *call, Request request,
                      const pvl_http_response **ret_response, const pvl_value **ret_reply) {
    KitToken token;
    KIT_TRY(send_request(cloud, call, &request, &token, ret_response));
    if ((*ret_response)->status == 401) {
        kit_token_reject(cloud->tokens, &token);
        KIT_TRY(send_request(cloud, call, &request, &token, ret_response));
    }
    if (!kit_succeeded(*ret_response))
        return fail_reply(call, &request, &token, *ret_response);
    return kit_json(call, *ret_response, "Cinder", ret_reply);
}

/* A null zone is Cinder's way to say none. */
const char *cinder_zone_of(const pvl_value *volume) {
    const pvl_value *zone = kit_get(volume, "availability_zone");
    return zone && kit_host->value_type(zone) == PVL_VALUE_NULL ? "" : kit_host->value_text(zone);
}

pvl_disk_facts cinder_facts_of(pvl_call *call, const pvl_value *volume) {
    static const KitState states[] = {
        {"available", PVL_DISK_AVAILABLE}, {"in-use", PVL_DISK_ATTACHED}, {0}};
    pvl_disk_facts facts = {.driver = CINDER_DRIVER,
                            .handle = kit_get_text(volume, "id"),
                            .size_bytes = kit_size_bytes(kit_get_int(volume, "size", 0), KIT_GIB)};
    kit_facts_set_state(&facts, kit_get_text(volume, "status"), states);
    /* Each of Cinder's many other states is an operation under way, or "error" and its name. */
    if (facts.state_name && facts.state == PVL_DISK_UNKNOWN)
        facts.state = kit_after(facts.state_name, "error") ? PVL_DISK_FAILED : PVL_DISK_BUSY;
    kit_parse_time(kit_get_text(volume, "created_at"), &facts.created_unix_ms);
    KIT_EACH(attachment, kit_get(volume, "attachments")) {
        kit_facts_add_machine(call, &facts, kit_get_text(attachment, "server_id"));
    }
    kit_facts_add_tags(call, &facts, kit_get(volume, "metadata"));
    return facts;
}

pvl_status cinder_get_zone(OpenStack *cloud, pvl_call *call, const char *id, pvl_volume *facts_for,
                           const char **ret_zone) {
    const pvl_http_response *response;
    const pvl_value *reply;
    KIT_TRY(get(cloud, call, (Request){kit_printf(call, "/volumes/%s", id), "volume:get", 0},
                &response, &reply));
    const pvl_value *volume = kit_get(reply, "volume");
    *ret_zone = cinder_zone_of(volume);
    if (!*ret_zone || !kit_equal_fold(kit_get_text(volume, "id"), id))
        return kit_fail(call, PVL_UNAVAILABLE,
                        "the reply from Cinder is malformed: it lacks this volume or its "
                        "availability_zone");
    if (facts_for)
        kit_volume_set_facts(facts_for, cinder_facts_of(call, volume));
    return PVL_OK;
}

static Request listing(pvl_call *call, int limit, const char *marker, int64_t timeout_ms) {
    KitText path = kit_text(call);
    kit_addf(&path, "/volumes/detail?limit=%d", limit);
    kit_add_field(&path, "marker", marker);
    return (Request){path.data, "volume:get_all", timeout_ms};
}

/* The next link is only a sign that more follows. Its address is never used: it could name any
 * host, and behind a proxy it often names the wrong one. */
static pvl_status get_page(OpenStack *cloud, pvl_call *call, Request request,
                           const pvl_http_response **ret_response, const pvl_value **ret_volumes,
                           const char **ret_next_cursor) {
    const pvl_value *reply, *last = NULL;
    KIT_TRY(get(cloud, call, request, ret_response, &reply));
    *ret_volumes = kit_get(reply, "volumes");
    if (kit_host->value_type(*ret_volumes) != PVL_VALUE_ARRAY)
        return kit_fail(call, PVL_UNAVAILABLE, "the reply from Cinder is no list of volumes");
    kit_item(*ret_volumes, kit_host->value_count(*ret_volumes) - 1, &last);
    KIT_EACH(link, kit_get(reply, "volumes_links")) {
        if (kit_equal(kit_get_text(link, "rel"), "next"))
            *ret_next_cursor = cinder_parse_id(call, kit_get_text(last, "id"));
    }
    return PVL_OK;
}

pvl_status cinder_list_page(void *context, pvl_call *call, KitPage *page) {
    const pvl_http_response *response;
    const pvl_value *volumes;
    Request request = page->timeout_ms
                          ? listing(call, ADMISSION_PAGE_SIZE, page->cursor, page->timeout_ms)
                          : listing(call, CINDER_PAGE_SIZE, page->cursor, FULL_PAGE_TIMEOUT_MS);
    KIT_TRY(get_page(context, call, request, &response, &volumes, &page->next_cursor));
    KIT_EACH(volume, volumes) {
        if (cinder_zone_of(volume))
            kit_page_add(page, kit_or(kit_get_text(volume, "id"), ""), cinder_zone_of(volume));
    }
    kit_host->http_release(call, response);
    return PVL_OK;
}

pvl_status cinder_list_volumes(OpenStack *cloud, pvl_call *call, const char *cursor,
                               const pvl_value **ret_volumes, const char **ret_next_cursor) {
    const pvl_http_response *response;
    return get_page(cloud, call, listing(call, CINDER_PAGE_SIZE, cursor, FULL_PAGE_TIMEOUT_MS),
                    &response, ret_volumes, ret_next_cursor);
}

pvl_status cinder_check(OpenStack *cloud, pvl_call *call) {
    const pvl_http_response *response;
    const pvl_value *volumes = NULL, *first = NULL;
    const char *next_cursor;
    /* Cinder applies volume:get only to a volume that exists, so only a listing can show a right.
     */
    KIT_TRY(get_page(cloud, call, listing(call, 1, NULL, 0), &response, &volumes, &next_cursor));
    kit_report(call, "volume:get_all: allowed");
    if (!kit_item(volumes, 0, &first)) {
        kit_report(call, "volume:get: not tried, as the project has no volume; if the cluster has "
                         "some, this is the wrong project or region");
        return PVL_OK;
    }
    const char *id = cinder_parse_id(call, kit_get_text(first, "id")), *zone;
    if (!id)
        return kit_fail(call, PVL_UNAVAILABLE, "Cinder listed a volume without its id");
    pvl_status status = cinder_get_zone(cloud, call, id, NULL, &zone);
    /* A policy that hides a volume answers as if there were none. */
    if (status == PVL_NOT_FOUND)
        return kit_fail(call, PVL_DENIED,
                        "Cinder lists the volume %s but does not show it; unless it was just "
                        "deleted, its policy volume:get must allow this user",
                        id);
    KIT_TRY(status);
    kit_report(call, "volume:get: allowed");
    return PVL_OK;
}
