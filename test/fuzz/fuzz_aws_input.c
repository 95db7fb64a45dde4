/* A volume id, a cloud config and the shared AWS files. No id adds a parameter or a wildcard. */
#include <string.h>

#include "base/text.h"
#include "cloud_script.h"
#include "fuzz.h"

static void inspect(const char *url, const char *body) {
    REQUIRE(text_starts_with(url, "http://") || text_starts_with(url, "https://"));
    const char *value = strstr(body, "Filter.1.Value.1=");
    if (value) {
        REQUIRE(!strchr(value, '%'));
        REQUIRE(strcmp(strchr(value, '&'), "&IncludeManagedResources=true") == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(arena);
    clearenv();
    setenv("HOME", "/nonexistent", 1);
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    Strings parts = cloud_script_parts(arena, data, size);
    CloudScript script = {.config_name = "cloud.conf",
                          .config = parts.count > 1 ? parts.items[1] : "",
                          .file = parts.count > 2 ? parts.items[2] : NULL,
                          .kind = "csi:ebs.csi.aws.com",
                          .inspect = inspect};
    strings_append(&script.handles, arena, parts.items[0]);
    cloud_script_run(arena, &script);
    return 0;
}
