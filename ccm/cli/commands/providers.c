#include "base/log.h"
#include "base/text.h"
#include "cli/commands/providers_conformance.h"
#include "cli/commands/providers_disks.h"
#include "cli/terminal.h"
#include "plugin/process/process.h"

static Strings sample_files;
static enum { AS_TABLE, AS_JSON } output;

static const Flag flags[] = {
    {"filename", FLAG_LIST, &sample_files, "FILE", NULL,
     "for test and disks: PersistentVolumes, or - for standard input; may be repeated", 'f'},
    {"output", FLAG_CHOICE, &output, "table|json", "table", "for disks: the format", 'o'},
    {0},
};

static const char *kinds_of(Arena *arena, const Plugin *plugin) {
    Strings kinds = {0};
    for (const char *const *kind = plugin->provider.volume_kinds; *kind; kind++)
        strings_append(&kinds, arena, text_equal(*kind, "*") ? "any" : *kind);
    return strings_join(arena, kinds, ", ");
}

static const char *abilities_of(Arena *arena, const Plugin *plugin) {
    const struct {
        bool has;
        const char *name;
    } abilities[] = {
        {plugin->checks, "check"},
        {plugin->provider.flags & PVL_PROVIDER_HAS_FACTS, "facts"},
        {plugin->lists_disks, "list"},
    };
    Strings names = {0};
    for (size_t i = 0; i < COUNT_OF(abilities); i++)
        if (abilities[i].has)
            strings_append(&names, arena, abilities[i].name);
    return names.count > 0 ? strings_join(arena, names, ",") : "-";
}

static void describe(Table *table, const Plugin *plugin) {
    const pvl_provider *provider = &plugin->provider;
    table_add_row(table, STYLE_PLAIN);
    table_add_cell(table, plugin->name);
    table_add_cell(table, provider->version);
    table_add_cell(table, abilities_of(table->arena, plugin));
    table_add_cell(table, duration_format(table->arena, plugin_answer_lifetime_ms(plugin)));
    table_add_cell(table, provider->flags & PVL_PROVIDER_FIXED_PLACES ? "fixed" : "may-change");
    table_add_cell(table, kinds_of(table->arena, plugin));
}

/* NULL once the failure is logged. */
static ProviderProcess *start(const Context *context, const char *name, Plugin *ret_plugin) {
    static const Surroundings none = {0};
    ProcessOptions options = {name, context->provider_dirs, context->provider_limits};
    AUTO(call_done) pvl_call call = call_begin(&none, name, OPEN_TIMEOUT_MS);
    ProviderProcess *process = process_start(&options, &call, context->arena, ret_plugin);
    if (!process)
        log_error("%s", call.failure);
    return process;
}

static ExitStatus list(Context *context) {
    Arena *arena = context->arena;
    Strings names = context->providers.count > 0 ? context->providers
                                                 : plugin_names(arena, context->provider_dirs);
    if (names.count == 0) {
        log_error("no provider is installed in %s; name their folder with --provider-dir",
                  strings_join(arena, plugin_folders(arena, context->provider_dirs), " or "));
        return EXIT_FINDINGS;
    }
    Table table = {.arena = arena};
    table_add_heading(&table, "NAME VERSION CAN LIFETIME PLACES VOLUMES");
    size_t loaded = 0;
    for (size_t i = 0; i < names.count; i++) {
        Plugin plugin;
        AUTO(process_free) ProviderProcess *process = start(context, names.items[i], &plugin);
        if (process)
            describe(&table, &plugin);
        loaded += process != NULL;
    }
    if (loaded > 0)
        table_print(&table);
    return loaded == names.count ? EXIT_ALL_WELL : EXIT_FINDINGS;
}

static ExitStatus try_credentials(ProviderProcess *process, const Plugin *plugin,
                                  const Surroundings *around) {
    if (!plugin->checks) {
        printf("%s: the configuration is valid; this provider cannot try its credentials\n",
               plugin->name);
        return EXIT_ALL_WELL;
    }
    AUTO(call_done) pvl_call call = call_begin(around, plugin->name, LOOKUP_TIMEOUT_MS);
    pvl_status status = process_check(process, &call);
    for (size_t i = 0; i < call.reports.count; i++)
        printf("%s: %s\n", plugin->name, call.reports.items[i]);
    if (status == PVL_OK) {
        printf("%s: ok\n", plugin->name);
        return EXIT_ALL_WELL;
    }
    fflush(stdout);
    log_error("%s: %s: %s", plugin->name, status_name(status), call_cause(&call, status));
    return status == PVL_CONFIG ? EXIT_BAD_INPUT : EXIT_FINDINGS;
}

static ExitStatus check_one(Context *context, size_t index) {
    AUTO(arena_free_secret) Arena *arena = arena_new();
    Error error;
    Plugin plugin;
    ConfigFile config;
    AUTO(process_free)
    ProviderProcess *process = start(context, context->providers.items[index], &plugin);
    if (!process)
        return EXIT_BAD_INPUT;
    if (!config_file_read(arena, context->cloud_configs.items[index], &config, &error)) {
        log_error("%s", error.message);
        return EXIT_BAD_INPUT;
    }
    Surroundings around = {.secrets = context_resolver_options(context).secrets};
    AUTO(call_done) pvl_call call = call_begin(&around, plugin.name, OPEN_TIMEOUT_MS);
    pvl_status status = process_open(process, &call, &config);
    if (status == PVL_OK)
        return try_credentials(process, &plugin, &around);
    log_error("%s: %s", plugin.name, call_cause(&call, status));
    return EXIT_BAD_INPUT;
}

static ExitStatus check(Context *context) {
    ExitStatus worst = EXIT_ALL_WELL;
    for (size_t i = 0; i < context->providers.count; i++) {
        ExitStatus status = check_one(context, i);
        worst = MAX_OF(worst, status);
    }
    return worst;
}

static bool check_usage(Context *context, Strings operands, const char *action) {
    const char *actions[] = {"list", "check", "disks", "test"};
    Strings known = {actions, COUNT_OF(actions)};
    Error *error = &context->error;
    if (!strings_contain(known, action)) {
        const char *meant = closest_word(action, known);
        return meant ? FAIL(error, "unknown action \"%s\"; did you mean \"%s\"?", action, meant)
                     : FAIL(error, "unknown action \"%s\"; use list, check, disks or test", action);
    }
    if (operands.count > 1)
        return FAIL(error,
                    "unexpected argument \"%s\"; name a provider, or the path of its file, "
                    "with --cloud-provider",
                    operands.items[1]);
    if (!text_equal(action, "list") && context->providers.count == 0)
        return FAIL(error, "name the provider to %s with --cloud-provider",
                    text_equal(action, "disks") ? "ask" : action);
    if (text_equal(action, "test") && sample_files.count == 0)
        return FAIL(error, "name a file of sample PersistentVolumes with -f: some whose volumes "
                           "exist, and some whose volumes do not");
    if (!text_equal(action, "test") && !text_equal(action, "disks") && sample_files.count > 0)
        return FAIL(error, "-f is only for \"providers test\" and \"providers disks\"");
    if (!text_equal(action, "disks") && output != AS_TABLE)
        return FAIL(error, "-o is only for \"providers disks\"");
    return true;
}

static ExitStatus run(Context *context, Strings operands) {
    const char *action = operands.count > 0 ? operands.items[0] : "list";
    if (!check_usage(context, operands, action))
        return EXIT_BAD_INPUT;
    if (text_equal(action, "test"))
        return providers_test(context, sample_files);
    if (text_equal(action, "disks"))
        return providers_disks(context, sample_files, output == AS_JSON);
    return text_equal(action, "check") ? check(context) : list(context);
}

const Command providers_command = {
    .name = "providers",
    .summary = "List the providers, try their credentials, list their disks, or test one",
    .usage = "[list|check|disks|test] [FLAGS]",
    .description =
        "list   shows the installed providers: what each can do, how long its answers are kept,\n"
        "       whether a disk's place may change, and the volumes that it takes.\n"
        "check  reads the configuration, logs in, and says which identity it found and which\n"
        "       permission is missing.\n"
        "disks  lists the cloud's disks, with their place, size, state, attachments and tags.\n"
        "       With -f it shows the disks of those PVs.\n"
        "test   is the conformance run for a provider's author. It looks up the sample PVs in the\n"
        "       cloud, many times, with faults put in at each request.\n"
        "\n"
        "--cloud-provider also takes the path of a .so.\n",
    .examples =
        "  pv-labeler providers\n"
        "  pv-labeler providers check --cloud-provider openstack --cloud-config cloud.conf\n"
        "  pv-labeler providers disks --cloud-provider aws -o json\n"
        "  pv-labeler providers test --cloud-provider ./mine.so --cloud-config mine.yaml "
        "-f pvs.yaml\n",
    .flags = flags,
    .takes_operands = true,
    .run = run,
};
