#include "base/text.h"
#include "kube/config.h"
#include "loopback.h"
#include "unit.h"

#define SERVER "server: 'https://api.test/'"

static KubeConfig config;
static Error error;

static const char *config_text(const char *cluster, const char *user) {
    return arena_printf(test_arena,
                        "current-context: c\n"
                        "contexts: [{name: c, context: {cluster: k, user: u}}]\n"
                        "clusters: [{name: k, cluster: {%s}}]\n"
                        "users: [{name: u, user: {%s}}]\n",
                        cluster, user);
}

static const char *load_text(const char *text, const char *context) {
    return kube_config_load(test_arena, test_file("config", text), context, &config, &error)
               ? ""
               : error.message;
}

static const char *load(const char *cluster, const char *user) {
    return load_text(config_text(cluster, user), NULL);
}

static void resolves_paths_beside_the_file(void) {
    ASSERT_TEXT(load(SERVER ", certificate-authority: ca", "tokenFile: /run/token"), "");
    ASSERT_TEXT(config.server, "https://api.test");
    ASSERT_TEXT(config.name_space, "default");
    ASSERT_TEXT(config.tls.ca_file, test_file("ca", ""));
    ASSERT_TEXT(config.token_file, "/run/token");

    ASSERT_TEXT(load(SERVER,
                     "exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, "
                     "args: [--port, 8000], env: [{name: A, value: b}]}"),
                "");
    ASSERT_TEXT(strings_join(test_arena, config.exec.command, " "),
                arena_printf(test_arena, "%s --port 8000", test_file("./login", "")));
    ASSERT_TEXT(strings_join(test_arena, config.exec.environment, " "), "A=b");
}

static void the_first_file_to_say_something_wins(void) {
    const char *first = test_file("first", "contexts: [{name: c, context: {cluster: k, user: v, "
                                           "namespace: storage}}]\n"
                                           "users: [{name: v, user: {token: mine}}]");
    const char *second = test_file("second", config_text(SERVER, "token: theirs"));
    setenv("KUBECONFIG", arena_printf(test_arena, "/nonexistent::%s:%s", first, second), 1);
    CU_ASSERT(kube_config_load(test_arena, NULL, NULL, &config, &error));
    ASSERT_TEXT(config.token, "mine");
    ASSERT_TEXT(config.name_space, "storage");
    ASSERT_TEXT(config.server, "https://api.test");

    setenv("KUBECONFIG", "/nonexistent", 1);
    CU_ASSERT_FALSE(kube_config_load(test_arena, NULL, NULL, &config, &error));
    ASSERT_CONTAINS(error.message, "no such file");
}

static void turns_identities_into_headers(void) {
    ASSERT_TEXT(load(SERVER, "username: a, password: b, as: me, as-groups: [x, y2], "
                             "as-user-extra: {a.io/b: [c]}"),
                "");
    ASSERT_TEXT(strings_join(test_arena, config.headers, "|"),
                "Impersonate-User: me|Impersonate-Group: x|Impersonate-Group: y2|"
                "Impersonate-Extra-a.io%2Fb: c|Authorization: Basic YTpi");
}

static void sends_no_credentials_in_the_clear(void) {
    ASSERT_TEXT(load("server: 'localhost:8001'", "token: secret"), "");
    ASSERT_TEXT(config.server, "http://localhost:8001");
    CU_ASSERT_PTR_NULL(config.token);
}

static void names_the_line_and_the_cause(void) {
    ASSERT_CONTAINS(load("", ""), "/config:3: cluster \"k\": server is missing");
    ASSERT_CONTAINS(load("server: 'ftp://x'", ""), "must start with https://");
    ASSERT_CONTAINS(load("server: 'https://a:b@x'", ""), "must not hold a user name");
    ASSERT_CONTAINS(load(SERVER ", certificate-authority-data: DATA+OMITTED", ""), "is not PEM");
    ASSERT_CONTAINS(load(SERVER ", certificate-authority: a, insecure-skip-tls-verify: true", ""),
                    "cannot be combined");
    ASSERT_CONTAINS(load(SERVER, "client-certificate: a"), ":4: user \"u\": client-key is missing");
    ASSERT_CONTAINS(load(SERVER, "exec: {command: a}"), "needs the apiVersion");
    ASSERT_CONTAINS(load(SERVER, "auth-provider: {name: gcp}"), "use an exec plugin");
    ASSERT_CONTAINS(load_text(config_text(SERVER, ""), "prod"), "no context \"prod\" (found: c)");
    ASSERT_CONTAINS(load_text("", NULL), "choose one with --context");
    ASSERT_CONTAINS(load_text("a-token", NULL), "is not a kubeconfig");
}

static void limits_the_size_of_a_file(void) {
    size_t padding = KUBE_FILE_LIMIT - KIB;
    const char *comment = memset(arena_alloc(test_arena, padding + 1), '#', padding);
    const char *text = arena_printf(test_arena, "%s%s", config_text(SERVER, ""), comment);
    ASSERT_TEXT(load_text(text, NULL), "");
    ASSERT_CONTAINS(load_text(arena_printf(test_arena, "%s%s", text, comment), NULL),
                    "limit of 16 MiB");
}

UNIT_MAIN(TEST(resolves_paths_beside_the_file), TEST(the_first_file_to_say_something_wins),
          TEST(turns_identities_into_headers), TEST(sends_no_credentials_in_the_clear),
          TEST(names_the_line_and_the_cause), TEST(limits_the_size_of_a_file))
