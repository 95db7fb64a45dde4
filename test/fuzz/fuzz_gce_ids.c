/* An id, then its zone hints. None of it may shape a URL. */
#include "base/text.h"
#include "cloud_script.h"
#include "fuzz.h"

#define WORD "[a-z][-a-z0-9]*"

static void inspect(const char *url, const char *body) {
    (void)body;
    if (text_starts_with(url, "http://169.254.169.254/computeMetadata/v1/instance/service-acc"))
        return;
    REQUIRE(cloud_script_url_fits(
        url, "^http://api\\.invalid/projects/[a-z0-9][-.:a-z0-9]*/("
             "(zones|regions)/" WORD "/disks/" WORD "\\?fields=[a-zA-Z,]*|"
             "aggregated/disks\\?filter=name%20eq%20%27%28" WORD "(%7C" WORD ")*%29%27"
             "&returnPartialSuccess=true&fields=[%a-zA-Z0-9]*)$"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(arena);
    clearenv();
    Strings parts = cloud_script_parts(arena, data, size);
    CloudScript script = {
        .config_name = "gce.conf",
        .config = "[global]\nproject-id=p\nlocal-zone=us-east1-b\napi-endpoint=http://api.invalid",
        .kind = "csi:pd.csi.storage.gke.io",
        .handles = {parts.items, 1},
        .inspect = inspect};
    for (size_t i = 1; i < parts.count; i++)
        strings_insert(&script.hints[(i - 1) % COUNT_OF(script.hints)], arena, parts.items[i]);
    strings_append(&script.replies, arena, "200\n\n{\"access_token\":\"t\"}");
    strings_append(&script.replies, arena, "404\n\n{\"error\":{\"status\":\"notFound\"}}");
    cloud_script_run(arena, &script);
    script.kind = "gcePersistentDisk";
    script.field = "pdName";
    cloud_script_run(arena, &script);
    return 0;
}
