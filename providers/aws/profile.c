#include "aws/profile.h"

#include <string.h>

#include "kit/text.h"

typedef struct Reader {
    pvl_call *call;
    const char *file_name;
    bool is_config, in_section;
    size_t line, key_indent;
    const char *profile; /* NULL in a section that is no profile */
    bool in_block;       /* the last key had no value, so indented lines are its own */
    AwsProfiles *profiles;
} Reader;

static pvl_status fail_line(const Reader *reader, const char *cause) {
    return kit_fail(reader->call, PVL_CONFIG, "%s:%zu: %s", reader->file_name, reader->line, cause);
}

static void add_setting(Reader *reader, const char *key, const char *value) {
    if (!reader->profile)
        return;
    AwsSetting *setting = kit_host->alloc(reader->call, sizeof *setting);
    *setting = (AwsSetting){reader->profile, key, value,
                            kit_printf(reader->call, "%s:%zu", reader->file_name, reader->line),
                            reader->profiles->latest};
    reader->profiles->latest = setting;
}

/* A comment after a value needs a space before it, so # and ; may be a part of one. */
static char *plain_value(pvl_call *call, char *text) {
    for (char *c = text; *c; c++)
        if ((*c == ' ' || *c == '\t') && (c[1] == '#' || c[1] == ';'))
            c[1] = '\0';
    char *value = kit_trim(call, text);
    size_t length = strlen(value);
    if (length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value)
        return kit_copy(call, value + 1, length - 2);
    return value;
}

static pvl_status read_header(Reader *reader, char *line) {
    char *end = strchr(line, ']');
    if (!end)
        return fail_line(reader, "the section's name lacks its closing ]");
    *end = '\0';
    char *name = kit_trim(reader->call, line + 1);
    size_t word = strcspn(name, " \t");
    if (!reader->is_config || kit_equal(name, "default"))
        reader->profile = name;
    else if (name[word] && kit_equal(kit_copy(reader->call, name, word), "profile"))
        reader->profile = plain_value(reader->call, name + word);
    else
        reader->profile = NULL;
    reader->in_section = true;
    reader->in_block = false;
    add_setting(reader, "", ""); /* so that an empty profile exists */
    return PVL_OK;
}

static pvl_status read_line(Reader *reader, const char *text, size_t length) {
    size_t indent = strspn(text, " \t");
    char *line = kit_trim(reader->call, kit_copy(reader->call, text, length));
    if (!*line || *line == '#' || *line == ';')
        return PVL_OK;
    if (*line == '[')
        return read_header(reader, line);
    if (reader->in_block && indent > reader->key_indent)
        return PVL_OK;
    char *equals = strpbrk(line, "=:");
    if (!equals)
        return fail_line(reader, "expected key = value, or [section]");
    if (!reader->in_section)
        return fail_line(reader, "a key stands before any section; add [default] above it");
    *equals = '\0';
    const char *value = plain_value(reader->call, equals + 1);
    add_setting(reader, kit_lower(reader->call, kit_trim(reader->call, line)), value);
    reader->in_block = !*value;
    reader->key_indent = indent;
    return PVL_OK;
}

static pvl_status parse_profiles(pvl_call *call, const char *file_name, const char *text,
                                 bool is_config, AwsProfiles *profiles) {
    Reader reader = {
        .call = call, .file_name = file_name, .is_config = is_config, .profiles = profiles};
    for (text = kit_skip_bom(text); *text;) {
        size_t length = strcspn(text, "\r\n");
        reader.line++;
        KIT_TRY(read_line(&reader, text, length));
        text += length;
        text += kit_after(text, "\r\n") ? 2 : *text != '\0';
    }
    return PVL_OK;
}

static pvl_status read_shared_file(pvl_call *call, const char *variable, const char *name,
                                   AwsProfiles *profiles) {
    const char *named = kit_env(variable), *home = kit_env("HOME");
    if (!named && !home)
        return PVL_OK;
    const char *path = named ? named : kit_printf(call, "%s/.aws/%s", home, name);
    if (home && kit_after(path, "~/"))
        path = kit_printf(call, "%s%s", home, path + 1);
    const char *text;
    size_t length;
    pvl_status status = kit_host->read_file(call, path, &text, &length);
    if (status != PVL_OK) /* a container's HOME is often another user's */
        return status == PVL_NOT_FOUND || !named ? PVL_OK : status;
    if (strlen(text) != length)
        return kit_fail(call, PVL_CONFIG, "%s holds NUL bytes, as UTF-16 does; save it as UTF-8",
                        path);
    return parse_profiles(call, path, text, kit_equal(name, "config"), profiles);
}

pvl_status aws_profiles_read(pvl_call *call, AwsProfiles *ret_profiles) {
    *ret_profiles = (AwsProfiles){0};
    KIT_TRY(read_shared_file(call, "AWS_CONFIG_FILE", "config", ret_profiles));
    return read_shared_file(call, "AWS_SHARED_CREDENTIALS_FILE", "credentials", ret_profiles);
}

const char *aws_profile_chosen(void) {
    return kit_or(kit_env("AWS_PROFILE"), kit_or(kit_env("AWS_DEFAULT_PROFILE"), "default"));
}

static const AwsSetting *find(const AwsProfiles *profiles, const char *profile, const char *key) {
    const AwsSetting *setting = profiles->latest;
    while (setting && !(kit_equal(setting->profile, profile) && kit_equal(setting->key, key)))
        setting = setting->earlier;
    return setting;
}

bool aws_profile_exists(const AwsProfiles *profiles, const char *profile) {
    return find(profiles, profile, "");
}

const AwsSetting *aws_profile_setting(const AwsProfiles *profiles, const char *profile,
                                      const char *key) {
    const AwsSetting *setting = find(profiles, profile, key);
    return setting && *setting->value ? setting : NULL;
}

const char *aws_profile_text(const AwsProfiles *profiles, const char *profile, const char *key) {
    const AwsSetting *setting = aws_profile_setting(profiles, profile, key);
    return setting ? setting->value : NULL;
}
