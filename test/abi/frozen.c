/* A provider built against the first release's header, standing in for those that others have
 * shipped. It uses every host service, and gives back what it saw. */
#include <stdio.h>
#include <string.h>

#include <pvl/provider.h>

static const pvl_host *host;

static pvl_status frozen_open(pvl_call *call, const char *config_name, const char *config,
                              size_t config_len, void **ret_self) {
    const pvl_value *file;
    pvl_status status = host->parse(call, PVL_FORMAT_YAML, config_name, config, config_len, &file);
    const char *key = NULL;
    const pvl_value *first = status == PVL_OK ? host->value_at(file, 0, &key) : NULL;
    if (host->value_type(first) != PVL_VALUE_STRING || host->value_count(file) != 1 ||
        host->value_line(first) != 1)
        return host->fail(call, PVL_CONFIG, "expected one key");
    host->declare_key(call, PVL_KEY_ZONE, key);
    host->declare_key(call, PVL_KEY_REGION, host->value_text(first));
    *ret_self = &host;
    return PVL_OK;
}

static pvl_status frozen_get(void *self, pvl_call *call, pvl_volume *const *volumes, size_t count) {
    const char *url = host->value_text(host->value_get(host->volume_source(volumes[0]), "url"));
    pvl_http_request request = {.struct_size = sizeof request,
                                .method = "POST",
                                .url = url,
                                .body = "asked",
                                .body_len = strlen("asked"),
                                .flags = PVL_HTTP_NO_PROXY};
    const pvl_http_response *response;
    pvl_status status = host->http(call, &request, &response);
    if (status != PVL_OK || self != &host || count != 1)
        return status;
    host->volume_add_zone(volumes[0], response->body);
    host->volume_set_region(volumes[0], host->volume_hint(volumes[0], PVL_HINT_AFFINITY, 0));

    char *seen = host->alloc(call, 100);
    snprintf(seen, 100, "%s %d %s %d", host->volume_kind(volumes[0]), (int)response->status,
             response->headers[0], (int)host->call_flags(call));
    host->http_release(call, response);
    host->volume_warn(volumes[0], seen);
    host->volume_finish(volumes[0], PVL_OK, NULL);
    return PVL_OK;
}

static pvl_status frozen_check(void *self, pvl_call *call) {
    (void)self;
    const char *text;
    size_t length;
    const pvl_value *secret;
    if (host->read_file(call, "/nonexistent/file", &text, &length) == PVL_NOT_FOUND)
        host->report(call, host->failure(call));
    if (host->read_secret(call, "space", "name", &secret) == PVL_OK)
        host->report(call, host->value_text(host->value_get(secret, "key")));
    int64_t started = host->now_unix_ms(call);
    pvl_status status = host->sleep_ms(call, host->remaining_ms(call));
    return host->now_unix_ms(call) > started ? status : PVL_INTERNAL;
}

static void frozen_close(void *self, pvl_call *call) {
    (void)self;
    host->log(call, PVL_LOG_INFO, "closed");
}

static size_t frozen_region_length(const char *zone) {
    return strcspn(zone, "-");
}

static const char *const kinds[] = {"nfs", NULL};

static const pvl_provider provider = {
    .struct_size = sizeof provider,
    .name = "frozen",
    .version = "1",
    .volume_kinds = kinds,
    .flags = PVL_PROVIDER_WELL_KNOWN_ZONES | PVL_PROVIDER_USES_HINTS,
    .max_batch = 2,
    .max_concurrency = 3,
    .default_qps = 4,
    .default_burst = 5,
    .open = frozen_open,
    .get_volume_labels = frozen_get,
    .close = frozen_close,
    .check = frozen_check,
    .region_length = frozen_region_length,
};

const pvl_provider *pvl_provider_v1(const pvl_host *offered_host) {
    host = offered_host;
    return offered_host->struct_size >= sizeof *offered_host ? &provider : NULL;
}
