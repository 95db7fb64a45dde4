#include "openstack/settings.h"

#include <string.h>

#include "kit/http.h"
#include "kit/text.h"
#include "kit/tree.h"
#include "openstack/clouds_file.h"

/* As for the openstack CLI, variables supply what the file leaves open. They replace nothing. */
static pvl_status read_as_cli(Reader *reader, const char *file_name, const pvl_value *file) {
    reader->takes_region_variable = true;
    KIT_TRY(file_name ? openstack_read_clouds(reader, file_name, file, kit_env("OS_CLOUD"))
                      : openstack_find_clouds(reader, NULL, NULL));
    if (!reader->settings->values[OS_TOKEN]) /* which a password would beat */
        openstack_offer_variable(reader, OS_PASSWORD);
    openstack_offer_variable(reader, OS_APPLICATION_SECRET);
    openstack_offer_variable(reader, OS_TOKEN);
    return PVL_OK;
}

/* OS_CLOUD may be meant for clouds.yaml, so it need name a section only if none is unnamed. */
static pvl_status choose_global(Reader *reader, const char *file_name, const pvl_value *file,
                                const pvl_value **ret_global) {
    const pvl_value *all = kit_get(file, "global"), *unnamed = kit_ini_section(file, "global", "");
    const char *name = kit_env("OS_CLOUD");
    bool has_named = kit_host->value_count(all) > (unnamed ? 1U : 0U);
    bool is_named = name && kit_host->value_get(all, name);
    *ret_global = unnamed;
    reader->settings->has_other_clouds = has_named && unnamed && !is_named;
    if (!has_named || reader->settings->has_other_clouds)
        return PVL_OK;
    KIT_TRY(openstack_choose(reader->call, file_name, all, &name));
    *ret_global = kit_ini_section(file, "global", name);
    return PVL_OK;
}

/* The in-tree provider's way, which OpenShift's installer writes. */
static pvl_status read_secret(Reader *reader, const char *name_space, const char *name,
                              const char *cloud) {
    pvl_call *call = reader->call;
    const char *source = kit_printf(call, "the Secret %s/%s", name_space, name);
    const pvl_value *data, *file;
    pvl_status status = kit_host->read_secret(call, name_space, name, &data);
    if (status != PVL_OK) /* A missing Secret must not pass for a missing volume. */
        return kit_fail_within(call, status == PVL_NOT_FOUND ? PVL_DENIED : status,
                               "no credentials from %s", source);
    const char *ini = kit_host->value_text(kit_host->value_get(data, "clouds.conf"));
    const char *text = kit_or(ini, kit_host->value_text(kit_host->value_get(data, "clouds.yaml")));
    if (!text)
        return kit_fail(call, PVL_CONFIG, "%s has neither clouds.conf nor clouds.yaml", source);
    bool is_ini = text == ini;
    KIT_TRY(kit_host->parse(call, is_ini ? PVL_FORMAT_GCFG : PVL_FORMAT_YAML, source, text,
                            strlen(text), &file));
    reader->settings->source = source;
    if (is_ini) {
        openstack_offer_section(reader, source, kit_ini_section(file, "global", ""));
        return PVL_OK;
    }
    KIT_TRY(openstack_choose(call, source, kit_get(file, "clouds"), &cloud));
    return openstack_offer_cloud(reader, source,
                                 kit_host->value_get(kit_get(file, "clouds"), cloud));
}

/* With no login in cloud.conf, or no file at all. */
static pvl_status read_surroundings(Reader *reader) {
    const char *cloud = kit_env("OS_CLOUD");
    if (kit_env("OS_AUTH_URL") && (!cloud || kit_equal(cloud, "envvars"))) {
        openstack_offer_environment(reader);
        return PVL_OK;
    }
    if (!cloud && !kit_empty(reader->settings->source))
        return PVL_OK;
    pvl_status status = read_as_cli(reader, NULL, NULL);
    return status == PVL_NOT_FOUND && !cloud ? PVL_OK : status;
}

static pvl_status read_ini(Reader *reader, const char *file_name, const pvl_value *file,
                           bool is_opening) {
    pvl_call *call = reader->call;
    OpenStackSettings *settings = reader->settings;
    const pvl_value *global;
    KIT_TRY(choose_global(reader, file_name, file, &global));
    openstack_offer_section(reader, file_name, global);
    settings->insecure = kit_equal(kit_ini_text(global, "tls-insecure"), "true");
    settings->source = file_name;
    bool use_clouds = false;
    KIT_TRY(kit_ini_bool(call, file_name, global, "use-clouds", &use_clouds));
    KIT_TRY(kit_ini_bool(call, file_name, kit_ini_section(file, "blockstorage", ""),
                         "ignore-volume-az", &settings->ignore_volume_zone));
    if (settings->ignore_volume_zone || (settings->values[OS_AUTH_URL] && !use_clouds))
        return PVL_OK;
    const char *secret = kit_ini_text(global, "secret-name");
    const char *path = kit_ini_text(global, "clouds-file"), *cloud = kit_ini_text(global, "cloud");
    if (use_clouds || (kit_env("OS_CLOUD") && (path || cloud)))
        return openstack_find_clouds(reader, path, cloud);
    if (!secret || kit_env("OS_AUTH_URL") || kit_env("OS_CLOUD"))
        return read_surroundings(reader);
    const char *name_space = kit_ini_text(global, "secret-namespace");
    if (!name_space)
        return kit_fail_config(call, file_name, kit_ini_value(global, "secret-name"),
                               "secret-name needs secret-namespace too");
    settings->uses_secret = true;
    return is_opening ? PVL_OK : read_secret(reader, name_space, secret, cloud);
}

static pvl_status fail_setting(const Reader *reader, OpenStackKey key, const char *cause) {
    const Origin *origin = &reader->origins[key];
    return kit_fail_config(reader->call, origin->file_name, origin->value, "%s %s", origin->name,
                           cause);
}

static pvl_status settle_endpoints(Reader *reader) {
    pvl_call *call = reader->call;
    const char **values = reader->settings->values;
    if (!values[OS_AUTH_URL])
        return kit_fail_config(call, reader->settings->source, NULL,
                               "no Keystone address: set auth-url under [Global] in the cloud "
                               "config, auth_url in clouds.yaml, or OS_AUTH_URL");
    static const OpenStackKey urls[] = {OS_AUTH_URL, OS_CINDER_URL};
    for (size_t i = 0; i < KIT_COUNT(urls); i++) {
        const char *url = kit_endpoint(call, values[urls[i]]);
        if (values[urls[i]] && !url)
            return fail_setting(reader, urls[i],
                                "must be http(s)://host[:port][/path], with no user or query");
        values[urls[i]] = url;
    }
    const char *last_segment = strrchr(values[OS_AUTH_URL], '/');
    if (kit_equal(last_segment, "/v2.0"))
        return fail_setting(reader, OS_AUTH_URL, "names Keystone v2.0; end it with /v3");
    if (!kit_equal(last_segment, "/v3"))
        values[OS_AUTH_URL] = kit_printf(call, "%s/v3", values[OS_AUTH_URL]);

    static const char *const interfaces[] = {"public", "internal", "admin"};
    const char *said = kit_lower(call, kit_or(values[OS_INTERFACE], "public"));
    for (size_t i = 0; i < KIT_COUNT(interfaces); i++)
        if (kit_equal(said, interfaces[i]) || kit_equal(kit_after(said, interfaces[i]), "url")) {
            values[OS_INTERFACE] = interfaces[i];
            return PVL_OK;
        }
    return fail_setting(reader, OS_INTERFACE, "must be public, internal or admin");
}

/* A shell may hold the remains of several openrc files, so the type says which of them count. */
static pvl_status settle_auth_type(Reader *reader) {
    const char **values = reader->settings->values;
    const char *type = values[OS_AUTH_TYPE], *method = kit_or(kit_after(type, "v3"), type);
    if (!type || kit_equal(method, "applicationcredential"))
        return PVL_OK;
    bool is_password = kit_equal(method, "password");
    if (!is_password && !kit_equal(method, "token") && !values[OS_TOKEN])
        return fail_setting(
            reader, OS_AUTH_TYPE,
            kit_printf(reader->call,
                       "%s is not supported; use an application credential, or export "
                       "OS_TOKEN=$(openstack token issue -f value -c id)",
                       kit_printable(reader->call, type)));
    if (is_password ? values[OS_PASSWORD] : values[OS_TOKEN]) {
        values[OS_APPLICATION_ID] = values[OS_APPLICATION_NAME] = NULL;
        values[is_password ? OS_TOKEN : OS_PASSWORD] = NULL;
    }
    return PVL_OK;
}

static pvl_status settle_credentials(Reader *reader) {
    const char **values = reader->settings->values;
    if (values[OS_TRUST_ID] && values[OS_TRUSTEE_ID]) {
        values[OS_USER_ID] = values[OS_TRUSTEE_ID];
        reader->origins[OS_USER_ID] = reader->origins[OS_TRUSTEE_ID];
    }
    if (values[OS_TRUST_ID])
        values[OS_PASSWORD] = kit_or(values[OS_TRUSTEE_PASSWORD], values[OS_PASSWORD]);
    bool has_user = values[OS_USER_ID] || values[OS_USER_NAME];
    if (values[OS_KEY_FILE] && !values[OS_CERT_FILE])
        return fail_setting(reader, OS_KEY_FILE, "needs a client certificate beside it");
    if (values[OS_APPLICATION_ID] || values[OS_APPLICATION_NAME]) {
        OpenStackKey named = values[OS_APPLICATION_ID] ? OS_APPLICATION_ID : OS_APPLICATION_NAME;
        if (!values[OS_APPLICATION_SECRET])
            return fail_setting(reader, named, "needs the application credential's secret");
        if (named == OS_APPLICATION_NAME && !has_user)
            return fail_setting(reader, named, "needs the name or id of the user who owns it");
        return PVL_OK;
    }
    if (values[OS_TOKEN] || (has_user && values[OS_PASSWORD]))
        return PVL_OK;
    if (has_user)
        return fail_setting(reader, values[OS_USER_ID] ? OS_USER_ID : OS_USER_NAME,
                            "needs a password; the commands also take it from OS_PASSWORD");
    return kit_fail_config(
        reader->call, reader->settings->source, NULL,
        "no credentials: give an application credential, or a user and password");
}

static bool is_clouds_yaml(const char *file_name, const char *text) {
    const char *extension = strrchr(file_name, '.');
    return kit_equal_fold(extension, ".yaml") || kit_equal_fold(extension, ".yml") ||
           kit_equal_fold(extension, ".json") || kit_after(kit_skip_bom(text), "clouds:") ||
           strstr(text, "\nclouds:");
}

pvl_status openstack_settings_read(pvl_call *call, const char *file_name, const char *text,
                                   size_t length, bool is_opening,
                                   OpenStackSettings *ret_settings) {
    *ret_settings = (OpenStackSettings){0};
    Reader reader = {.call = call, .settings = ret_settings};
    bool is_yaml = is_clouds_yaml(file_name, text);
    const pvl_value *file;
    KIT_TRY(kit_host->parse(call, is_yaml ? PVL_FORMAT_YAML : PVL_FORMAT_GCFG, file_name, text,
                            length, &file));
    pvl_status status = is_yaml ? read_as_cli(&reader, file_name, file)
                                : read_ini(&reader, file_name, file, is_opening);
    if (status != PVL_OK)
        return status == PVL_NOT_FOUND ? PVL_CONFIG : status;
    if (ret_settings->ignore_volume_zone || (ret_settings->uses_secret && is_opening))
        return PVL_OK;
    KIT_TRY(settle_endpoints(&reader));
    KIT_TRY(settle_auth_type(&reader));
    return settle_credentials(&reader);
}
