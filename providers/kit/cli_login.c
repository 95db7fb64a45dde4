#include "kit/cli_login.h"

#include <string.h>

#include "kit/text.h"
#include "kit/tree.h"

typedef struct Profile {
    const char *name, *token;
} Profile;

static const char *below(pvl_call *call, const char *variable, const char *folder,
                         const char *file) {
    return file && kit_env(variable) ? kit_printf(call, "%s%s/%s", kit_env(variable), folder, file)
                                     : NULL;
}

/* Leaves both results alone if there is no file. */
static pvl_status find_file(pvl_call *call, const KitCliLogin *login, const char **ret_path,
                            const char **ret_text) {
    if (kit_env(login->file_variable)) {
        *ret_path = kit_env(login->file_variable);
        return kit_read_file(call, *ret_path, ret_text, NULL) == PVL_OK
                   ? PVL_OK
                   : kit_fail_within(call, PVL_CONFIG, "%s", login->file_variable);
    }
    const char *paths[] = {below(call, "HOME", "", login->home_file),
                           below(call, "XDG_CONFIG_HOME", "", login->config_file),
                           below(call, "HOME", "/.config", login->config_file)};
    for (size_t i = 0; i < KIT_COUNT(paths); i++) {
        size_t length;
        pvl_status status =
            paths[i] ? kit_host->read_file(call, paths[i], ret_text, &length) : PVL_NOT_FOUND;
        if (status != PVL_NOT_FOUND) {
            *ret_path = paths[i];
            return status;
        }
    }
    return PVL_OK;
}

static pvl_status read_yaml(pvl_call *call, const KitCliLogin *login, const char *path,
                            const char *text, Profile *profile) {
    const pvl_value *file = NULL;
    KIT_TRY(kit_host->parse(call, PVL_FORMAT_YAML, path, text, strlen(text), &file));
    profile->name = kit_or(profile->name, kit_or(kit_get_text(file, login->active_key), "default"));
    const pvl_value *entry =
        kit_equal(profile->name, "default")
            ? file
            : kit_host->value_get(kit_get(file, login->profiles_key), profile->name);
    profile->token =
        kit_host->value_type(entry) == PVL_VALUE_OBJECT
            ? kit_or(kit_get_text(entry, login->token_key), kit_get_text(file, login->token_key))
            : kit_host->value_text(entry);
    return PVL_OK;
}

/* Cuts the blanks off both ends, in place. */
static char *trimmed(char *text) {
    size_t length = strlen(text);
    while (length > 0 && strchr(" \t", text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

/* What is between its quotes, or else before a comment. */
static char *bare_value(char *text) {
    text = trimmed(text);
    bool quoted = *text == '"' || *text == '\'';
    char *end = quoted ? strchr(text + 1, *text) : strstr(text, " #");
    if (end)
        *end = '\0';
    return trimmed(text + quoted);
}

/* The value of `key` in the section of that name; the top of the file counts as "DEFAULT". */
static const char *section_value(pvl_call *call, const char *text, const char *section,
                                 const char *key) {
    const char *name = "DEFAULT", *value = NULL;
    char *rest = kit_printf(call, "%s", kit_skip_bom(text));
    while (rest) {
        char *line = trimmed(strsep(&rest, "\r\n"));
        if (*line == '[') {
            if (value && kit_equal(name, section))
                return value;
            line[strcspn(line, "]")] = '\0';
            name = line[1] == '[' ? NULL : line + 1;
            value = NULL;
        } else if (strpbrk(line, "=:")) {
            const char *found = trimmed(strsep(&line, "=:"));
            if (kit_equal_fold(found, key))
                value = bare_value(line);
            else if (!name && kit_equal_fold(found, "name"))
                name = bare_value(line);
        }
    }
    return kit_equal(name, section) ? value : NULL;
}

pvl_status kit_cli_token(pvl_call *call, const KitCliLogin *login, const char **ret_token,
                         const char **ret_source) {
    const char *path = NULL, *text = NULL;
    *ret_token = *ret_source = NULL;
    KIT_TRY(find_file(call, login, &path, &text));
    if (!path)
        return PVL_OK;
    Profile profile = {.name = login->profile_variable ? kit_env(login->profile_variable) : NULL};
    if (login->format == KIT_CLI_YAML) {
        KIT_TRY(read_yaml(call, login, path, text, &profile));
    } else {
        profile.name =
            kit_or(profile.name, section_value(call, text, "DEFAULT", login->active_key));
        if (kit_empty(profile.name))
            return kit_fail(call, PVL_CONFIG, "%s has no %s; run `%s`", path, login->active_key,
                            login->command);
        profile.token = section_value(call, text, profile.name, login->token_key);
    }
    const char *source = kit_printf(call, "%s for \"%s\"", path, kit_printable(call, profile.name));
    if (kit_empty(profile.token))
        return kit_fail(call, PVL_CONFIG, "there is no token in %s; run `%s`", source,
                        login->command);
    *ret_token = profile.token;
    *ret_source = source;
    return PVL_OK;
}
