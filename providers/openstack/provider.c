/* The provider for OpenStack Cinder. */
#include <stdlib.h>
#include <string.h>

#include "kit/answer.h"
#include "kit/text.h"
#include "kit/tree.h"
#include "openstack/cinder.h"
#include "openstack/keystone.h"
#include "openstack/settings.h"

/* Short, because a retype can move a volume to another zone. */
enum { ANSWER_LIFETIME_MS = 2 * 60000, MAX_LABEL_LENGTH = 63 };

static pvl_status open_cloud(pvl_call *call, const char *config_name, const char *config,
                             size_t config_len, void **ret_self) {
    OpenStackSettings settings;
    KIT_TRY(openstack_settings_read(call, config_name, config, config_len, true, &settings));
    if (settings.has_other_clouds)
        kit_log(call, PVL_LOG_WARNING,
                "%s has several clouds, and only the unnamed one is asked, so volumes in the "
                "others will seem to be missing; choose one with OS_CLOUD",
                config_name);
    const char *region = settings.values[OS_REGION];
    if (region && kit_env("OS_REGION_NAME") && !kit_equal(region, kit_env("OS_REGION_NAME")))
        kit_log(call, PVL_LOG_WARNING, "OS_REGION_NAME is ignored, since %s names the region %s",
                settings.source, kit_printable(call, region));
    if (settings.insecure)
        kit_log(call, PVL_LOG_WARNING, "%s switches off the check of TLS certificates",
                settings.source);
    OpenStack *cloud = kit_calloc(1, sizeof *cloud);
    KitStrings *kept = &cloud->strings;
    cloud->config_name = kit_keep(kept, config_name);
    cloud->config = kit_keep(kept, config);
    cloud->region = kit_keep(kept, settings.values[OS_REGION]);
    cloud->tls_request = (pvl_http_request){
        .ca_file = kit_keep(kept, settings.values[OS_CA_FILE]),
        .client_cert_file = kit_keep(kept, settings.values[OS_CERT_FILE]),
        .client_key_file =
            kit_keep(kept, kit_or(settings.values[OS_KEY_FILE], settings.values[OS_CERT_FILE])),
        .flags = PVL_HTTP_IDEMPOTENT | (settings.insecure ? PVL_HTTP_INSECURE : 0)};
    cloud->ignore_volume_zone = settings.ignore_volume_zone;
    cloud->uses_secret = settings.uses_secret;
    cloud->tokens = kit_token_cache_new(keystone_login(cloud));
    cloud->read_ahead = kit_read_ahead_new((KitListing){.list_page = cinder_list_page,
                                                        .context = cloud,
                                                        .page_size = CINDER_PAGE_SIZE,
                                                        .ids_per_lookup = 1,
                                                        .max_age_ms = ANSWER_LIFETIME_MS});
    kit_host->declare_key(call, PVL_KEY_ZONE, "topology.cinder.csi.openstack.org/zone");
    *ret_self = cloud;
    return PVL_OK;
}

static void close_cloud(void *self, pvl_call *call) {
    (void)call;
    OpenStack *cloud = self;
    kit_read_ahead_free(cloud->read_ahead);
    kit_token_cache_free(cloud->tokens);
    kit_strings_done(&cloud->strings);
    free(cloud);
}

/* The name that the cloud controller manager puts on a node of this zone. */
static const char *zone_label(pvl_call *call, const char *zone) {
    KitText label = kit_text(call);
    bool in_gap = false;
    for (; *zone; zone++) {
        bool is_legal = kit_is_word((char[]){*zone, '\0'}, "-_.", 1);
        if (is_legal || !in_gap)
            kit_add_bytes(&label, is_legal ? zone : "-", 1);
        in_gap = !is_legal;
    }
    const char *start = label.data + strspn(label.data, "-_.");
    size_t length = strnlen(start, MAX_LABEL_LENGTH);
    while (length > 0 && strchr("-_.", start[length - 1]))
        length--;
    return kit_copy(call, start, length);
}

static pvl_status find_region(OpenStack *cloud, pvl_call *call, const char **ret_region) {
    KitToken token = {.parts[KEYSTONE_REGION] = cloud->region};
    if (cloud->uses_secret)
        KIT_TRY(kit_token_get(cloud->tokens, call, &token));
    *ret_region = token.parts[KEYSTONE_REGION];
    return PVL_OK;
}

static void answer(pvl_call *call, pvl_volume *volume, const char *id, const char *zone,
                   const char *region) {
    const char *label = zone_label(call, zone);
    if (*zone && !*label)
        kit_volume_warn(call, volume, "volume %s is in the zone \"%s\", which no label can hold",
                        id, kit_printable(call, zone));
    kit_volume_answer(volume, label, region);
}

static pvl_status find_zone(OpenStack *cloud, pvl_call *call, pvl_volume *volume, const char *id,
                            const char **ret_zone) {
    KIT_TRY(kit_read_ahead_find_volumes(cloud->read_ahead, call, &volume, &id, 1, ret_zone));
    if (*ret_zone)
        return PVL_OK;
    pvl_status status =
        cinder_get_zone(cloud, call, id, kit_wants_facts(call) ? volume : NULL, ret_zone);
    if (status == PVL_OK || status == PVL_NOT_FOUND)
        kit_read_ahead_forget(cloud->read_ahead, call, id);
    return status;
}

static void look_up(OpenStack *cloud, pvl_call *call, pvl_volume *volume) {
    if (cloud->ignore_volume_zone) {
        kit_volume_answer(volume, NULL, NULL);
        return;
    }
    const char *text = kit_volume_id(volume, "volumeID"), *zone, *region = NULL;
    const char *id = cinder_parse_id(call, text);
    if (!id) {
        kit_volume_fail(call, volume, PVL_INVALID,
                        "\"%s\" is not a Cinder volume id; write the volume's UUID, not its name",
                        kit_printable(call, text));
        return;
    }
    pvl_status status = find_zone(cloud, call, volume, id, &zone);
    if (status == PVL_OK)
        status = find_region(cloud, call, &region);
    if (status == PVL_OK)
        answer(call, volume, id, zone, region);
    else
        kit_volume_fail(call, volume, status, "volume %s: %s", id, kit_host->failure(call));
}

static pvl_status get_volume_labels(void *self, pvl_call *call, pvl_volume *const *volumes,
                                    size_t count) {
    for (size_t i = 0; i < count; i++)
        look_up(self, call, volumes[i]);
    return PVL_OK;
}

static pvl_status list_disks(void *self, pvl_call *call, const char *cursor,
                             const char **ret_next_cursor) {
    OpenStack *cloud = self;
    const pvl_value *disks = NULL;
    const char *region = NULL;
    KIT_TRY(find_region(cloud, call, &region));
    KIT_TRY(cinder_list_volumes(cloud, call, cursor, &disks, ret_next_cursor));
    KIT_EACH(disk, disks) {
        pvl_disk_facts facts = cinder_facts_of(call, disk);
        const char *id = cinder_parse_id(call, facts.handle);
        const char *zone = cinder_zone_of(disk);
        if (!id || !zone)
            return kit_fail(call, PVL_UNAVAILABLE,
                            "Cinder listed a volume without its id or its availability_zone");
        pvl_volume *volume = kit_listing_add(call, facts);
        if (cloud->ignore_volume_zone)
            kit_volume_answer(volume, NULL, NULL);
        else
            answer(call, volume, id, zone, region);
    }
    return PVL_OK;
}

static pvl_status check(void *self, pvl_call *call) {
    OpenStack *cloud = self;
    if (cloud->ignore_volume_zone) {
        kit_report(call, "ignore-volume-az is set: no volume is looked up or labelled");
        return PVL_OK;
    }
    KitToken token;
    KIT_TRY(kit_token_get(cloud->tokens, call, &token));
    kit_report(call, "identity: %s", token.parts[KEYSTONE_IDENTITY]);
    kit_report(call, "region: %s",
               kit_or(token.parts[KEYSTONE_REGION], "none is set, so none is written"));
    kit_report(call, "endpoint: %s", token.parts[KEYSTONE_CINDER_URL]);
    return cinder_check(cloud, call);
}

const pvl_provider *pvl_provider_v1(const pvl_host *host) {
    static const char *const kinds[] = {"cinder", "csi:" CINDER_DRIVER, NULL};
    static const pvl_provider provider = {
        .struct_size = sizeof provider,
        .name = "openstack",
        .version = PVL_VERSION,
        .volume_kinds = kinds,
        .flags = PVL_PROVIDER_HAS_FACTS,
        .max_batch = 1, /* Cinder has no batch call; read-ahead spans calls */
        .max_concurrency = 8,
        .default_qps = 20,
        .default_burst = 40,
        .open = open_cloud,
        .get_volume_labels = get_volume_labels,
        .close = close_cloud,
        .check = check,
        .answer_lifetime_ms = ANSWER_LIFETIME_MS,
        .list_disks = list_disks,
    };
    return kit_attach(host) ? &provider : NULL;
}
