#include "volume_id.h"

#include <string.h>

#include "kit/text.h"

#define EXTENSION ".vmdk"
#define PATH_FORM "\"[datastore] folder/disk.vmdk\""

enum { MAX_ID_LENGTH = 1024 };

/* XML cannot carry these, so one of them would spoil a request that other volumes share. */
static bool has_unsendable(const char *text) {
    for (const char *c = text; *c; c++) {
        if ((unsigned char)*c < ' ')
            return true;
    }
    return strstr(text, "\xEF\xBF\xBE") || strstr(text, "\xEF\xBF\xBF");
}

static const char *split_file(pvl_call *call, const char *path, VolumeId *id) {
    if (strstr(kit_printf(call, "/%s/", path), "/../"))
        return "a path must not hold \"..\"";
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    if (kit_empty(file))
        return "it names no file; write " PATH_FORM;
    id->folder = kit_copy(call, path, slash ? (size_t)(slash - path) : 0);
    /* The in-tree plugin attaches "disk" as "disk.vmdk", and its documentation wrote paths so. */
    id->file =
        kit_equal(strrchr(file, '.'), EXTENSION) ? file : kit_printf(call, "%s" EXTENSION, file);
    return NULL;
}

static const char *parse_path(pvl_call *call, const char *text, VolumeId *id) {
    const char *end = strchr(text, ']');
    if (text[0] != '[' || !end)
        return "it is not of the form " PATH_FORM;
    if (has_unsendable(text))
        return "it holds a control character";
    id->datastore_path = kit_copy(call, text + 1, (size_t)(end - text - 1));
    const char *slash = strrchr(id->datastore_path, '/');
    id->datastore = slash ? slash + 1 : id->datastore_path;
    if (kit_empty(id->datastore))
        return "it names no datastore; write " PATH_FORM;
    return split_file(call, kit_trim(call, end + 1), id);
}

bool vc_is_file_share(const char *handle) {
    return kit_after(handle, "file:") || kit_after(handle, "fv:");
}

const char *vc_parse_volume_id(pvl_call *call, const char *text, bool is_csi, VolumeId *ret_id) {
    if (strlen(text) > MAX_ID_LENGTH)
        return "it is longer than the limit of 1024 bytes";
    VolumeId id = {.form = FORM_PATH};
    const char *complaint = NULL;
    if (!is_csi || strstr(text, EXTENSION))
        complaint = parse_path(call, kit_trim(call, text), &id);
    else if (vc_is_file_share(text))
        id.form = FORM_FILE_SHARE;
    else if (kit_is_uuid(text))
        id = (VolumeId){.form = FORM_DISK, .uuid = kit_lower(call, text)};
    else
        complaint = "it is neither a disk's UUID, file:ID nor " PATH_FORM;
    if (!complaint)
        *ret_id = id;
    return complaint;
}
