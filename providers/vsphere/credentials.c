#include "credentials.h"

#include <dirent.h>
#include <string.h>

#include "kit/text.h"

#define SERVER_PREFIX "server_"

/* A Secret, or the folder where one is mounted. */
typedef struct Store {
    pvl_call *call;
    const pvl_value *secret;
    const char *directory;
    pvl_status status; /* of a file that exists but cannot be read */
} Store;

/* Without the line ending that `echo` and editors leave; NULL if it is absent or empty. */
static const char *read_entry(Store *store, const char *key) {
    const char *text = kit_host->value_text(kit_host->value_get(store->secret, key));
    if (store->directory && store->status == PVL_OK) {
        size_t size;
        const char *path = kit_printf(store->call, "%s/%s", store->directory, key);
        pvl_status status = kit_host->read_file(store->call, path, &text, &size);
        store->status = status == PVL_NOT_FOUND ? PVL_OK : status;
    }
    text = kit_skip_bom(text);
    size_t length = text ? strlen(text) : 0;
    length -= length > 0 && text[length - 1] == '\n';
    length -= length > 0 && text[length - 1] == '\r';
    return length > 0 ? kit_copy(store->call, text, length) : NULL;
}

static const char *suffix_if_server(Store *store, const char *key, const char *server) {
    const char *suffix = kit_after(key, SERVER_PREFIX);
    return suffix && kit_equal(read_entry(store, key), server) ? kit_trim(store->call, suffix)
                                                               : NULL;
}

/* A key cannot hold an IPv6 address, so server_X may name the server of username_X. Gives X. */
static const char *find_suffix(Store *store, const char *server) {
    const char *suffix = NULL;
    for (size_t i = 0; !suffix && i < kit_host->value_count(store->secret); i++) {
        const char *key = NULL;
        kit_host->value_at(store->secret, i, &key);
        suffix = suffix_if_server(store, key, server);
    }
    DIR *directory = store->directory ? opendir(store->directory) : NULL;
    if (directory) {
        for (const struct dirent *entry; !suffix && (entry = readdir(directory));)
            suffix = suffix_if_server(store, entry->d_name, server);
        closedir(directory);
    }
    return suffix;
}

static pvl_status read_store(Store *store, const char *server, Credentials *found) {
    pvl_call *call = store->call;
    const char *suffix = find_suffix(store, server);
    found->user = read_entry(store, suffix ? kit_printf(call, "username_%s", suffix)
                                           : kit_printf(call, "%s.username", server));
    found->password = read_entry(store, suffix ? kit_printf(call, "password_%s", suffix)
                                               : kit_printf(call, "%s.password", server));
    KIT_TRY(store->status);
    if (!found->user || !found->password)
        return kit_fail(call, PVL_DENIED,
                        "no credentials for vCenter %s: %s lacks %s.username or %s.password",
                        server, found->source, server, server);
    return PVL_OK;
}

/* With no `directory`, from the Secret. */
static pvl_status read_from(pvl_call *call, const VcenterConfig *config, const char *directory,
                            Credentials *ret_found) {
    Credentials found = {0};
    Store store = {.call = call, .directory = directory};
    if (!directory) {
        found.source =
            kit_printf(call, "the Secret %s/%s", config->secret_namespace, config->secret_name);
        pvl_status status = kit_host->read_secret(call, config->secret_namespace,
                                                  config->secret_name, &store.secret);
        /* A missing Secret must not pass for a missing volume. */
        if (status != PVL_OK)
            return kit_fail_within(call, status == PVL_NOT_FOUND ? PVL_DENIED : status,
                                   "no credentials for vCenter %s from %s", config->server,
                                   found.source);
    } else {
        found.source = kit_printf(call, "the folder %s", store.directory);
    }
    KIT_TRY(read_store(&store, config->server, &found));
    *ret_found = found;
    return PVL_OK;
}

static pvl_status read_stored(pvl_call *call, const VcenterConfig *config, Credentials *ret_found) {
    pvl_status status = config->secret_name ? read_from(call, config, NULL, ret_found) : PVL_CONFIG;
    return status != PVL_OK && config->secrets_directory
               ? read_from(call, config, config->secrets_directory, ret_found)
               : status;
}

pvl_status vc_credentials(pvl_call *call, const Vcenter *vcenter, Credentials *ret_found) {
    const VcenterConfig *config = vcenter->config;
    Credentials found = {config->user, config->password,
                         config->is_from_govc ? "the GOVC_* variables" : "the configuration"};
    if (!config->password || config->prefers_store || vcenter->is_password_refused) {
        pvl_status status = read_stored(call, config, &found);
        if (status != PVL_OK && !config->password)
            return status;
    }
    if (strstr(found.user, "-----BEGIN"))
        return kit_fail(call, PVL_CONFIG,
                        "%s holds a certificate as the user of vCenter %s; only a user name and a "
                        "password are supported",
                        found.source, config->server);
    *ret_found = found;
    return PVL_OK;
}

bool vc_turn_to_stored_credentials(pvl_call *call, Vcenter *vcenter, const Credentials *refused) {
    const VcenterConfig *config = vcenter->config;
    if (refused->password != config->password ||
        (!config->secret_name && !config->secrets_directory))
        return false;
    vcenter->is_password_refused = true;
    const char *cause = kit_printf(call, "%s", kit_host->failure(call));
    Credentials stored;
    bool differs =
        read_stored(call, config, &stored) == PVL_OK &&
        !(kit_equal(stored.user, refused->user) && kit_equal(stored.password, refused->password));
    kit_host->fail(call, PVL_DENIED, cause);
    return differs;
}
