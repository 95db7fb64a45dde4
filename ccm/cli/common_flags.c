#include "cli/common_flags.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "plugin/call_program.h"

static struct {
    Context context;
    Strings providers, configs, zone_maps;
    int64_t provider_memory_mib;
    LogLevel log_level;
    enum { AS_TEXT, AS_JSON } log_format;
} given = {.context.cloud_qps = -1};

const Flag common_flags[] = {
    {"cloud-provider", FLAG_LIST, &given.providers, "NAME[,NAME]", NULL,
     "aws, azure, gce, openstack, vsphere, hetzner, digitalocean, linode, scaleway, static, or one "
     "of your own",
     0},
    {"cloud-config", FLAG_LIST, &given.configs, "[NAME=]FILE", NULL,
     "the file that the cloud's controller manager reads; with several providers, one each", 0},
    {"provider-dir", FLAG_LIST, &given.context.provider_dirs, "DIR", NULL,
     "look here for NAME.so before the installed providers", 0},
    {"provider-hang-limit", FLAG_DURATION, &given.context.provider_limits.hang_ms, "DURATION",
     "10s", "how long a provider may show no sign of life before it is ended", 0},
    {"provider-memory-limit", FLAG_COUNT, &given.provider_memory_mib, "MIB", NULL,
     "the most that a provider may use (default: 512, or half of the container's limit)", 0},
    {"cloud-qps", FLAG_RATE, &given.context.cloud_qps, "RATE", NULL,
     "requests a second to each cloud; 0 is no limit (default: the provider's)", 0},
    {"cloud-burst", FLAG_COUNT, &given.context.cloud_burst, "N", NULL,
     "requests allowed at once above that rate (default: the provider's)", 0},
    {"zone-map", FLAG_LIST, &given.zone_maps, "FROM=TO[,TO]", NULL,
     "the nodes' names for a storage zone; may be repeated", 0},
    {"on-conflict", FLAG_CHOICE, &given.context.policy.on_conflict, "warn|deny|correct", "warn",
     "when a new PV's affinity excludes its disk", 0},
    {"kubeconfig", FLAG_TEXT, &given.context.kubeconfig, "FILE", NULL,
     "the cluster to use (default: $KUBECONFIG, the pod's own, ~/.kube/config)", 0},
    {"context", FLAG_TEXT, &given.context.kube_context, "NAME", NULL, "the kubeconfig's context",
     0},
    {"kube-api-qps", FLAG_RATE, &given.context.kube_api_qps, "RATE", "50",
     "requests a second to the API server; 0 is no limit", 0},
    {"log-level", FLAG_CHOICE, &given.log_level, "debug|info|warning|error", "info",
     "the least that is logged", 0},
    {"log-format", FLAG_CHOICE, &given.log_format, "text|json", "text", "of standard error", 0},
    {0},
};

static const char *provider_name(Arena *arena, const char *text, size_t length) {
    const char *name = arena_copy(arena, text, length);
    bool is_path = strchr(name, '/') || text_ends_with(name, ".so");
    return is_path ? name : text_lower(arena, name);
}

static void read_providers(Context *context) {
    Arena *arena = context->arena;
    Strings names = strings_split(arena, strings_join(arena, given.providers, ","), ",");
    for (size_t i = 0; i < names.count; i++) {
        const char *name = provider_name(arena, names.items[i], strlen(names.items[i]));
        if (*name && !strings_contain(context->providers, name)) {
            strings_append(&context->providers, arena, name);
            strings_append(&context->cloud_configs, arena, "");
        }
    }
}

static bool read_config(Context *context, const char *text) {
    Strings providers = context->providers;
    const char *equals = strchr(text, '=');
    bool named = equals && !memchr(text, '/', (size_t)(equals - text)) && access(text, F_OK) != 0;
    const char *name = named ? provider_name(context->arena, text, (size_t)(equals - text)) : NULL;
    if (!named && providers.count > 1)
        return FAIL(&context->error,
                    "with several providers, say whose file it is: "
                    "--cloud-config %s=%s",
                    providers.items[0], text);

    for (size_t i = 0; i < providers.count; i++) {
        if (named && !text_equal(providers.items[i], name))
            continue;
        if (*context->cloud_configs.items[i])
            return FAIL(&context->error, "--cloud-config is given twice for %s",
                        providers.items[i]);
        context->cloud_configs.items[i] = named ? equals + 1 : text;
        return true;
    }
    return FAIL(&context->error, "--cloud-config %s needs --cloud-provider %s", text,
                text_or(name, "NAME"));
}

static bool read_zone_mapping(Context *context, const char *text, ZoneMapping *ret_mapping) {
    Strings sides = strings_split(context->arena, text, "=");
    if (sides.count != 2)
        return FAIL(&context->error,
                    "--zone-map takes FROM=TO[,TO], not \"%s\"; repeat the flag for each zone",
                    text);
    *ret_mapping =
        (ZoneMapping){sides.items[0], strings_split(context->arena, sides.items[1], ",")};
    for (size_t i = 0; i <= ret_mapping->to.count; i++) {
        const char *zone = i == 0 ? ret_mapping->from : ret_mapping->to.items[i - 1];
        if (!is_label_value(zone))
            return FAIL(&context->error,
                        "--zone-map %s: \"%s\" is not a zone's name as labels have it: 1 to 63 "
                        "letters and digits, with -, _ or . between them",
                        text, zone);
    }
    return true;
}

static bool read_zone_map(Context *context) {
    size_t count = given.zone_maps.count;
    ZoneMapping *map = arena_array(context->arena, count, sizeof *map);
    for (size_t i = 0; i < count; i++) {
        if (!read_zone_mapping(context, given.zone_maps.items[i], &map[i]))
            return false;
        for (size_t j = 0; j < i; j++)
            if (text_equal(map[j].from, map[i].from))
                return FAIL(&context->error, "--zone-map has %s twice; write %s=TO,TO instead",
                            map[i].from, map[i].from);
    }
    context->policy.zone_map = map;
    context->policy.zone_map_count = count;
    return true;
}

bool common_flags_apply(Context *context, bool long_running) {
    LogFormat text_format = long_running ? LOG_FORMAT_TEXT : LOG_FORMAT_PLAIN;
    log_configure(given.log_level, given.log_format == AS_JSON ? LOG_FORMAT_JSON : text_format);

    if (!long_running)
        calls_mark_as_command();
    given.context.arena = context->arena;
    *context = given.context;
    if (text_empty(context->kubeconfig))
        context->kubeconfig = NULL;
    if (text_empty(context->kube_context))
        context->kube_context = NULL;
    context->provider_limits.memory_bytes = (size_t)given.provider_memory_mib * MIB;
    if (context->provider_limits.hang_ms < SECOND_MS)
        return FAIL(&context->error, "--provider-hang-limit must be at least 1s");
    read_providers(context);
    for (size_t i = 0; i < given.configs.count; i++)
        if (*given.configs.items[i] && !read_config(context, given.configs.items[i]))
            return false;
    return read_zone_map(context);
}
