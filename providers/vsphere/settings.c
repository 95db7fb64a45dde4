#include "settings.h"

#include <string.h>

#include "kit/text.h"
#include "kit/tree.h"

/* Past blank lines and comments, an INI file starts with a [section] and a YAML one cannot. */
static bool looks_like_ini(const char *text) {
    text = kit_skip_bom(text);
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (*text != '#')
            return *text == '[' || *text == ';' || *text == '\0';
        text += strcspn(text, "\r\n");
    }
}

pvl_status vc_settings_parse(pvl_call *call, const char *name, const char *text, size_t length,
                             SettingsFile *ret_file) {
    SettingsFile file = {.call = call, .name = name, .is_ini = looks_like_ini(text)};
    KIT_TRY(kit_host->parse(call, file.is_ini ? PVL_FORMAT_GCFG : PVL_FORMAT_YAML, name, text,
                            length, &file.root));
    if (!file.is_ini && kit_host->value_type(file.root) != PVL_VALUE_OBJECT)
        return kit_fail_config(call, name, file.root,
                               "this is neither INI, which starts with a section such as [Global], "
                               "nor YAML with the keys global, vcenter and labels");
    *ret_file = file;
    return PVL_OK;
}

const pvl_value *vc_section(const SettingsFile *file, const char *name) {
    return file->is_ini ? kit_ini_section(file->root, name, "") : kit_get_fold(file->root, name);
}

const pvl_value *vc_vcenter_sections(const SettingsFile *file) {
    return kit_get_fold(file->root, file->is_ini ? "virtualcenter" : "vcenter");
}

/* Text pasted from a web page has no-break spaces where it shows spaces. */
static const char *tidy(pvl_call *call, const char *text) {
    static const char NO_BREAK_SPACE[] = "\xC2\xA0";
    KitText plain = kit_text(call);
    for (const char *found; (found = strstr(text, NO_BREAK_SPACE));
         text = found + strlen(NO_BREAK_SPACE)) {
        kit_add_bytes(&plain, text, (size_t)(found - text));
        kit_add(&plain, " ");
    }
    kit_add(&plain, text);
    return kit_trim(call, plain.data);
}

static const char *text_of(pvl_call *call, const pvl_value *value) {
    if (kit_host->value_type(value) != PVL_VALUE_ARRAY)
        return kit_host->value_text(value);
    KitText list = kit_text(call);
    KIT_EACH(item, value) {
        kit_addf(&list, "%s%s", list.length > 0 ? "," : "", kit_or(kit_host->value_text(item), ""));
    }
    return list.data;
}

Setting vc_setting(const SettingsFile *file, const pvl_value *section, SettingName name) {
    Setting setting = {.name = file->is_ini ? name.ini : name.yaml};
    setting.value =
        file->is_ini ? kit_ini_value(section, name.ini) : kit_get_fold(section, name.yaml);
    const char *text = kit_or(text_of(file->call, setting.value), "");
    setting.text = kit_or(kit_equal(name.ini, "password") ? text : tidy(file->call, text), NULL);
    return setting;
}

Setting vc_overridable_setting(const SettingsFile *file, const pvl_value *section,
                               SettingName name) {
    const char *text = kit_env(name.variable);
    return text ? (Setting){.text = text, .name = name.variable} : vc_setting(file, section, name);
}

pvl_status vc_fail_setting(const SettingsFile *file, Setting setting, const char *complaint) {
    if (!setting.value)
        return kit_fail(file->call, PVL_CONFIG, "%s %s", setting.name, complaint);
    return kit_fail_config(file->call, file->name, setting.value, "%s %s", setting.name, complaint);
}

const char *vc_next_item(pvl_call *call, const char **list) {
    while (!kit_empty(*list)) {
        size_t length = strcspn(*list, ",");
        const char *item = kit_trim(call, kit_copy(call, *list, length));
        *list += length + ((*list)[length] == ',');
        if (!kit_empty(item))
            return item;
    }
    return NULL;
}
