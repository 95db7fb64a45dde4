/* azure.json, then whichever file it needs: Azure Stack's endpoints, a token or a certificate. */
#include "cloud_script.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(arena);
    clearenv();
    Strings parts = cloud_script_parts(arena, data, size);
    if (parts.count > 1)
        setenv("AZURE_ENVIRONMENT_FILEPATH", "stack.json", 1);
    CloudScript script = {.config_name = "azure.json",
                          .config = parts.items[0],
                          .file = parts.count > 1 ? parts.items[1] : NULL,
                          .kind = "csi:disk.csi.azure.com"};
    strings_append(&script.replies, arena, "200\n\n{\"access_token\":\"t\"}");
    cloud_script_run(arena, &script);
    return 0;
}
