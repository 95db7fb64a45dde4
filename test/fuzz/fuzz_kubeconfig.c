/* Each YAML document stands for one file of a KUBECONFIG list. Merging opens no file and runs no
 * plugin. */
#include "base/text.h"
#include "doc/yaml.h"
#include "fuzz.h"
#include "kube/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    SCRATCH(arena);
    const Value *documents;
    Error error;
    Arena *parsed = arena_new();
    KubeConfig config;
    bool merged = yaml_parse_all(parsed, "config", (const char *)data, size, &documents, &error);
    if (merged) {
        KubeConfigFile *files = arena_array(parsed, value_count(documents), sizeof *files);
        for (size_t i = 0; i < value_count(documents); i++)
            files[i] = (KubeConfigFile){"folder/config", value_at(documents, i)};
        merged = kube_config_merge(arena, files, value_count(documents), NULL, &config, &error);
    }
    arena_free(parsed); /* the configuration must not point into the files */
    if (!merged) {
        REQUIRE(*error.message);
        return 0;
    }

    REQUIRE(*config.name_space && strncasecmp(config.server, "http", 4) == 0);
    bool identified = !text_empty(config.token) || !text_empty(config.token_file) ||
                      !text_empty(config.tls.key_data) || !text_empty(config.tls.key_file) ||
                      *strings_join(arena, config.headers, "") ||
                      *strings_join(arena, config.exec.command, "");
    REQUIRE(!identified || strncasecmp(config.server, "https://", 8) == 0);
    REQUIRE(!config.tls.insecure || (!config.tls.ca_file && !config.tls.ca_data));
    return 0;
}
