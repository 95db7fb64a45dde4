#include "doc/manifest.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "doc/source_parse.h"

/* What a List holds, or NULL if it is not one. A bare array, as `jq .items` prints, counts. */
static const Value *items_of(const Value *value) {
    if (value_type(value) == VALUE_ARRAY)
        return value;
    const Value *items = value_get(value, "items");
    return text_ends_with(value_get_text(value, "kind"), "List") && value_type(items) == VALUE_ARRAY
               ? items
               : NULL;
}

static size_t count_items(const Value *value) {
    const Value *items = items_of(value);
    size_t count = !items && value_type(value) == VALUE_OBJECT;
    for (size_t i = 0; i < value_count(items); i++)
        count += count_items(value_at(items, i));
    return count;
}

static bool collect(Arena *arena, ManifestFile *file, const Value *value, Manifest implied,
                    Error *error) {
    Manifest manifest = {
        .object = value,
        .kind = text_or(object_kind(value), implied.kind),
        .api_version = text_or(object_api_version(value), implied.api_version),
        .file = implied.file,
        .line = value->line,
    };
    const Value *items = items_of(value);
    if (items) {
        /* The API server leaves the kind out of a PersistentVolumeList's items. */
        if (items != value)
            manifest.kind =
                arena_copy(arena, manifest.kind, strlen(manifest.kind) - strlen("List"));
        for (size_t i = 0; i < items->length; i++)
            if (!collect(arena, file, items->members[i].value, manifest, error))
                return false;
    } else if (value_type(value) == VALUE_OBJECT) {
        file->items[file->count++] = manifest;
    } else if (value_type(value) != VALUE_NULL) {
        return FAIL(error, "%s:%u: expected a Kubernetes object, but found plain text",
                    manifest.file, value->line);
    }
    return true;
}

bool manifest_collect(Arena *arena, Source source, ManifestFile *ret_file, Error *error) {
    ManifestFile file = {.items =
                             arena_array(arena, count_items(source.documents), sizeof(Manifest)),
                         .source = source};
    if (!collect(arena, &file, source.documents,
                 (Manifest){.kind = "", .api_version = "", .file = source.text.name}, error))
        return false;
    *ret_file = file;
    return true;
}

bool manifest_parse_packing(Arena *arena, const char *name, const char *text, size_t length,
                            SourceOptions options, Packer *packer, ManifestFile *ret_file,
                            Error *error) {
    Text decoded;
    Source source;
    return text_decode(arena, name, text, length, &decoded, error) &&
           source_parse(arena, decoded, options, packer, &source, error) &&
           manifest_collect(arena, source, ret_file, error);
}

bool manifest_parse(Arena *arena, const char *name, const char *text, size_t length,
                    SourceOptions options, ManifestFile *ret_file, Error *error) {
    return manifest_parse_packing(arena, name, text, length, options, NULL, ret_file, error);
}

const char *manifest_file_name(const char *path) {
    return text_equal(path, "-") ? "standard input" : path;
}

bool manifest_load(Arena *arena, const char *path, const char **ret_name, char **ret_text,
                   size_t *ret_length, Error *error) {
    bool piped = text_equal(path, "-");
    *ret_name = manifest_file_name(path);
    return piped ? file_read_descriptor(arena, STDIN_FILENO, *ret_name, MANIFEST_MAX_BYTES,
                                        ret_text, ret_length, error)
                 : file_read(arena, path, MANIFEST_MAX_BYTES, ret_text, ret_length, error);
}

bool manifest_read(Arena *arena, const char *path, ManifestFile *ret_file, Error *error) {
    SCRATCH(scratch);
    const char *name;
    char *text;
    size_t length;
    if (!manifest_load(scratch, path, &name, &text, &length, error) ||
        !manifest_parse(arena, arena_strdup(arena, name), text, length, SOURCE_VALUES_ONLY,
                        ret_file, error))
        return false;
    ret_file->source.text.bytes = "";
    ret_file->source.text.length = 0;
    return true;
}

bool manifest_is(const Manifest *manifest, const char *kind) {
    return text_equal(manifest->kind, kind) && !strchr(manifest->api_version, '/');
}

/* Walks as collect did. What holds no new object stays the very same value. */
static const Value *substitute(Arena *arena, const Value *value, const Manifest **next) {
    const Value *items = items_of(value);
    if (!items)
        return value_type(value) == VALUE_OBJECT ? (*next)++->object : value;
    Value *new_items = value_new(arena, VALUE_ARRAY);
    bool changed = false;
    for (size_t i = 0; i < items->length; i++) {
        value_append(arena, new_items, substitute(arena, value_at(items, i), next));
        changed |= value_at(new_items, i) != value_at(items, i);
    }
    if (!changed)
        return value;
    return items == value ? new_items : value_with(arena, value, "items", new_items);
}

const Value *manifest_documents(Arena *arena, const ManifestFile *file) {
    const Manifest *next = file->items;
    return substitute(arena, file->source.documents, &next);
}
