#include "kit/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MAX_PRINTABLE = 300 };

char *kit_vprintf(pvl_call *call, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    size_t size = length > 0 ? (size_t)length + 1 : 1;
    char *text = kit_host->alloc(call, size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *kit_printf(pvl_call *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = kit_vprintf(call, format, arguments);
    va_end(arguments);
    return text;
}

char *kit_copy(pvl_call *call, const void *bytes, size_t length) {
    char *copy = kit_host->alloc(call, length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

char *kit_trim(pvl_call *call, const char *text) {
    static const char space[] = " \t\r\n";
    text += strspn(text, space);
    size_t length = strlen(text);
    while (length > 0 && strchr(space, text[length - 1]))
        length--;
    return kit_copy(call, text, length);
}

char *kit_lower(pvl_call *call, const char *text) {
    char *lower = kit_copy(call, text, strlen(text));
    for (char *c = lower; *c; c++)
        if (*c >= 'A' && *c <= 'Z')
            *c = (char)(*c - 'A' + 'a');
    return lower;
}

bool kit_empty(const char *text) {
    return !text || !*text;
}

bool kit_equal(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

bool kit_equal_fold(const char *a, const char *b) {
    return a && b && strcasecmp(a, b) == 0;
}

const char *kit_after(const char *text, const char *prefix) {
    size_t length = strlen(prefix);
    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *kit_skip_bom(const char *text) {
    const char *rest = kit_after(text, "\xEF\xBB\xBF");
    return rest ? rest : text;
}

const char *kit_or(const char *text, const char *fallback) {
    return kit_empty(text) ? fallback : text;
}

static bool is_word_byte(char c, const char *others) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           strchr(others, c);
}

bool kit_is_word(const char *text, const char *others, size_t max_length) {
    if (kit_empty(text))
        return false;
    for (size_t i = 0; text[i]; i++)
        if (i == max_length || !is_word_byte(text[i], others))
            return false;
    return true;
}

static void add_url_escaped(KitText *escaped, const char *text) {
    static const char digits[] = "0123456789ABCDEF";
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (is_word_byte(*text, "-._~"))
            kit_add_bytes(escaped, text, 1);
        else
            kit_add_bytes(escaped, (char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3);
    }
}

bool kit_is_digits(const char *text, size_t max_length) {
    return kit_is_word(text, "", max_length) && !text[strspn(text, "0123456789")];
}

bool kit_is_uuid(const char *text) {
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    if (!text || strlen(text) != strlen(shape))
        return false;
    for (size_t i = 0; shape[i]; i++)
        if (!strchr(shape[i] == '-' ? "-" : "0123456789abcdefABCDEF", text[i]))
            return false;
    return true;
}

const char *kit_decimal_id(const char *text) {
    const char *id = text ? text + strspn(text, "0") : NULL;
    return kit_is_digits(id, 18) ? id : NULL;
}

char *kit_url_escape(pvl_call *call, const char *text) {
    KitText escaped = kit_text(call);
    add_url_escaped(&escaped, text);
    return escaped.data;
}

char *kit_json_quote(pvl_call *call, const char *text) {
    KitText quoted = kit_text(call);
    kit_add(&quoted, "\"");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            kit_addf(&quoted, "\\%c", *text);
        else if ((unsigned char)*text < ' ')
            kit_addf(&quoted, "\\u%04x", (unsigned)*text);
        else
            kit_add_bytes(&quoted, text, 1);
    }
    kit_add(&quoted, "\"");
    return quoted.data;
}

char *kit_xml_escape(pvl_call *call, const char *text) {
    KitText escaped = kit_text(call);
    for (; *text; text++) {
        if (*text == '&')
            kit_add(&escaped, "&amp;");
        else if (*text == '<')
            kit_add(&escaped, "&lt;");
        else if (*text == '>')
            kit_add(&escaped, "&gt;");
        else if (strchr("\"'\t\r\n", *text))
            kit_addf(&escaped, "&#%d;", *text);
        else if ((unsigned char)*text < ' ') /* XML 1.0 cannot hold these, even escaped */
            kit_add(&escaped, "\xEF\xBF\xBD");
        else
            kit_add_bytes(&escaped, text, 1);
    }
    return escaped.data;
}

char *kit_printable(pvl_call *call, const char *text) {
    return kit_redact(call, text, NULL, 0);
}

static size_t longest_secret_at(const char *text, const char *const *secrets, size_t count) {
    size_t longest = 0;
    for (size_t i = 0; i < count; i++)
        if (secrets[i] && kit_after(text, secrets[i]) && strlen(secrets[i]) > longest)
            longest = strlen(secrets[i]);
    return longest;
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xC0) == 0x80;
}

char *kit_redact(pvl_call *call, const char *text, const char *const *secrets, size_t count) {
    KitText shown = kit_text(call);
    text = kit_or(text, "");
    while (*text && shown.length < MAX_PRINTABLE - strlen("[secret]...")) {
        size_t length = longest_secret_at(text, secrets, count);
        if (length > 0) {
            kit_add(&shown, "[secret]");
        } else {
            for (length = 1; length < 4 && continues_character(text[length]);)
                length++;
            if ((unsigned char)*text < ' ' || *text == 0x7F)
                kit_add(&shown, " ");
            else
                kit_add_bytes(&shown, text, length);
        }
        text += length;
    }
    if (*text)
        kit_add(&shown, "...");
    return shown.data;
}

KitText kit_text(pvl_call *call) {
    const size_t capacity = 64;
    return (KitText){.call = call, .data = kit_host->alloc(call, capacity), .capacity = capacity};
}

void kit_add_bytes(KitText *text, const void *bytes, size_t length) {
    if (length == 0)
        return;
    if (text->length + length >= text->capacity) {
        text->capacity = 2 * (text->length + length);
        text->data = memcpy(kit_host->alloc(text->call, text->capacity), text->data, text->length);
    }
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void kit_add(KitText *text, const char *more) {
    kit_add_bytes(text, more, strlen(more));
}

void kit_addf(KitText *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    kit_add(text, kit_vprintf(text->call, format, arguments));
    va_end(arguments);
}

void kit_add_field(KitText *form, const char *name, const char *value) {
    if (!value)
        return;
    if (form->length > 0 && form->data[form->length - 1] != '?')
        kit_add(form, "&");
    add_url_escaped(form, name);
    kit_add(form, "=");
    add_url_escaped(form, value);
}
