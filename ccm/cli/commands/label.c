/* `pv-labeler label`: adds topology to manifests, as the webhook would on CREATE. */
#include <malloc.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/answers.h"
#include "cli/command.h"
#include "cli/commands/label_output.h"
#include "cli/commands/label_overlays.h"
#include "cli/commands/label_templates.h"
#include "cli/provider_hint.h"
#include "cluster/view.h"
#include "model/placement.h"

static struct {
    Strings paths;
    LabelFormat format;
    bool in_place, check;
} options = {.format = LABEL_AS_INPUT};

static const Flag flags[] = {
    {"filename", FLAG_LIST, &options.paths, "FILE|DIR|-", NULL,
     "manifests in YAML or JSON; may be repeated", 'f'},
    {"output", FLAG_CHOICE, &options.format, "yaml|json", NULL,
     "what to print (default: the format that was read)", 'o'},
    {"in-place", FLAG_BOOL, &options.in_place, NULL, NULL,
     "rewrite the files that change, and print no manifests", 'i'},
    {"check", FLAG_BOOL, &options.check, NULL, NULL,
     "write and print nothing; the exit status is 1 if a file would change", 0},
    {0},
};

/* A PV among the manifests. */
typedef struct Candidate {
    Manifest *manifest;
    const char *unfinished; /* why this is not the PV that will be applied, or NULL */
    bool has_placeholder;   /* so it is no use asking about it */
    const char *lister;     /* a kustomization that has it as a resource, or NULL */
} Candidate;

typedef struct Candidates {
    Candidate *items;
    size_t count;
} Candidates;

static bool check_usage(Strings operands, Error *error) {
    if (operands.count > 0)
        return FAIL(error, "each file or folder needs its own -f: -f %s", operands.items[0]);
    if (options.paths.count == 0)
        return FAIL(error, "label needs manifests: -f FILE, -f DIR, or -f - for standard input");
    if (options.check && (options.in_place || options.format != LABEL_AS_INPUT))
        return FAIL(error, "--check writes and prints nothing, so it cannot go with %s",
                    options.in_place ? "-i" : "-o");
    if (!options.in_place)
        return true;
    if (options.format != LABEL_AS_INPUT)
        return FAIL(error, "-i keeps each file's own format, so it cannot go with -o");
    for (size_t i = 0; i < options.paths.count; i++) {
        const char *path = options.paths.items[i];
        struct stat status;
        if (text_equal(path, "-"))
            return FAIL(error, "-i cannot rewrite standard input");
        if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
            return FAIL(error, "-i cannot rewrite %s, which is not a regular file", path);
    }
    return true;
}

static bool find_in_file(Arena *arena, const ManifestFile *file, const char *path,
                         const Overlays *overlays, Candidates *candidates, Error *error) {
    bool piped = text_equal(path, "-");
    OverlayUse use = piped ? (OverlayUse){0} : overlays_use_of(overlays, path);
    /* Rendering may leave the template's comments in its output. */
    Directives directives = piped ? (Directives){0} : template_directives(arena, file);
    if (file->source.run_on_line)
        log_warning("%s:%u: a second apiVersion in one document hides the object above it, from "
                    "kubectl too; put a line with --- between them",
                    manifest_file_name(path), file->source.run_on_line);
    for (Manifest *manifest = file->items; manifest < file->items + file->count; manifest++) {
        SCRATCH(scratch);
        const Value *object = value_unpack(scratch, manifest->object);
        const char *directive = template_take_directive(scratch, &directives, object);
        if (!manifest_is(manifest, "PersistentVolume"))
            continue;
        Pv pv = pv_read(scratch, object);
        const char *placeholder = text_or(template_placeholder(scratch, object), directive);
        if (!placeholder && !pv_validate(object, error))
            return FAIL(error, "%s:%u: %s: %s", manifest->file, manifest->line,
                        text_shorten(scratch, pv.name, 253), error->message);
        const char *hazard = overlays_hazard(scratch, use, &pv, options.in_place);
        candidates->items[candidates->count++] = (Candidate){
            .manifest = manifest,
            .unfinished = arena_strdup(arena, text_or(placeholder, hazard)),
            .has_placeholder = placeholder != NULL,
            .lister = use.lister,
        };
    }
    return true;
}

static bool find_candidates(Arena *arena, LabelInputs inputs, Candidates *candidates,
                            Error *error) {
    size_t most = 0;
    for (size_t i = 0; i < inputs.count; i++)
        most += inputs.files[i].count;
    candidates->items = arena_array(arena, most, sizeof(Candidate));
    Overlays overlays = overlays_find(arena, inputs);
    bool found = true;
    for (size_t i = 0; found && i < inputs.count; i++)
        found = find_in_file(arena, &inputs.files[i], inputs.paths.items[i], &overlays, candidates,
                             error);
    overlays_done(&overlays);
    return found;
}

static Pv pv_of(Arena *arena, const Candidate *candidate) {
    return pv_read(arena, value_unpack(arena, candidate->manifest->object));
}

static Volume volume_to_ask_about(const void *candidates, Arena *arena, size_t place) {
    const Candidate *candidate = &((const Candidates *)candidates)->items[place];
    return (Volume){.pv = candidate->has_placeholder ? (Pv){0} : pv_of(arena, candidate)};
}

static void report(LogLevel level, const Candidate *candidate, const char *message) {
    SCRATCH(arena);
    log_write(level, NULL, "%s:%u: %s: %s", candidate->manifest->file, candidate->manifest->line,
              pv_of(arena, candidate).name, message);
}

static bool refuse_unfinished(Arena *arena, const Candidate *candidate) {
    report(LOG_LEVEL_ERROR, candidate,
           arena_printf(arena, "not labelled, as %s; " RENDER_FIRST, candidate->unfinished));
    return false;
}

/* Puts the labelled object in its manifest. False if the PV needs labels and does not get them. */
static bool label_candidate(Context *context, Packer *packer, const Candidate *candidate,
                            PlanInput input) {
    SCRATCH(arena);
    const Pv read = pv_of(arena, candidate), *pv = &read;
    if (candidate->has_placeholder) {
        /* The placeholder may stand for the very source or driver. */
        bool is_ours = !pv->source || pv->affinity || template_holds_placeholder(pv->kind) ||
                       resolver_claims(context->resolver, pv->kind);
        return pv->exempt || !is_ours || refuse_unfinished(arena, candidate);
    }
    input.pv = pv;
    Plan plan = plan_pv(arena, &input, &context->policy);
    bool well = plan.outcome == OUTCOME_LEFT_ALONE || plan.outcome == OUTCOME_PLACED;
    bool changes = well && !value_equal(plan.object, pv->object);
    for (size_t i = 0; i < plan.warnings.count; i++)
        report(LOG_LEVEL_WARNING, candidate, plan.warnings.items[i]);
    if (plan.problem)
        report(LOG_LEVEL_ERROR, candidate, plan.problem);
    if (candidate->unfinished && (changes || !well))
        return refuse_unfinished(arena, candidate);
    if (candidate->lister && (changes || value_get(pv->annotations, ADDED_ANNOTATION)))
        report(LOG_LEVEL_WARNING, candidate,
               arena_printf(arena,
                            "%s lists this file, and its pin is wrong in any overlay that gives it "
                            "another disk; to be safe, " RENDER_FIRST,
                            candidate->lister));
    if (changes && options.check) {
        report(LOG_LEVEL_ERROR, candidate,
               arena_printf(arena, "would be labelled %s %s",
                            plan_changes_affinity(&plan, pv) ? "and pinned to" : "with",
                            placement_describe(arena, plan.zones, plan.region)));
        return false;
    }
    if (changes)
        candidate->manifest->object = value_pack(packer, plan.object);
    return well;
}

static void warn_of_no_provider(Arena *arena, Candidates candidates) {
    Strings kinds = {0};
    for (size_t i = 0; i < candidates.count; i++) {
        SCRATCH(scratch);
        Pv pv = pv_of(scratch, &candidates.items[i]);
        if (pv.driver->provider && !strings_contain(kinds, pv.kind))
            strings_insert(&kinds, arena, arena_strdup(arena, pv.kind));
    }
    log_warning("with no --cloud-provider, only PVs that are pinned already get labels%s",
                provider_hint(arena, kinds, (Strings){0}));
}

static ExitStatus run(Context *context, Strings operands) {
    /* Once a large text is freed, glibc would grow the next in its heap, and keep each old copy. */
    mallopt(M_MMAP_THRESHOLD, 96 * 1024);
    Arena *arena = context->arena;
    LabelInputs inputs;
    Candidates candidates = {0};
    Nodes nodes = {0};
    bool has_cluster = context->kubeconfig != NULL;
    if (!check_usage(operands, &context->error) ||
        (has_cluster && !context_open_cluster(context)) || !context_open_resolver(context) ||
        !label_inputs_read(arena, options.paths, &inputs, &context->error) ||
        !find_candidates(arena, inputs, &candidates, &context->error) ||
        (has_cluster && !cluster_list_nodes(context->kube, arena, &nodes, &context->error)))
        return EXIT_BAD_INPUT;
    if (candidates.count == 0)
        log_warning("the input holds no PersistentVolume");
    else if (context->providers.count == 0)
        warn_of_no_provider(arena, candidates);

    resolver_set_cluster_region(context->resolver, nodes_common_region(nodes));
    const Answer **answers = answers_about(
        context, (Inquest){.volumes = {volume_to_ask_about, &candidates, candidates.count},
                           .verify = policy_verifies_new_pvs(&context->policy),
                           .flags = ASK_BACKGROUND});
    context->policy.on_failure = ON_FAILURE_ALLOW;
    Nodes distinct = nodes_distinct(arena, nodes, context->policy.vocabulary);
    PlanInput site = {.nodes = has_cluster ? &distinct : NULL, .every_node = nodes_source(&nodes)};
    bool all_well = true;
    for (size_t i = 0; i < candidates.count; i++) {
        site.answer = answers[i];
        all_well &= label_candidate(context, inputs.packer, &candidates.items[i], site);
    }

    ExitStatus status = all_well ? EXIT_ALL_WELL : EXIT_FINDINGS;
    if (options.check)
        return status;
    bool delivered = options.in_place ? label_rewrite(arena, inputs, &context->error)
                                      : label_print(arena, inputs, options.format, &context->error);
    return delivered ? status : EXIT_BAD_INPUT;
}

const Command label_command = {
    .name = "label",
    .summary = "Add zone labels and node affinity to PersistentVolume manifests",
    .usage = "-f FILE|DIR|- [-o yaml|json | -i | --check] [flags]",
    .description =
        "Prints the manifests with topology added, as the webhook would on creation. Other\n"
        "objects, comments and layout stay as they are. A PV with no answer or a conflict is\n"
        "left unchanged, and the exit status is then 1. So is one that a template or a\n"
        "kustomize overlay may yet change: render it first. A cluster is used only with\n"
        "--kubeconfig, to check the zones against its nodes.\n",
    .examples = "  pv-labeler label --cloud-provider aws -f pv.yaml | kubectl apply -f -\n"
                "  pv-labeler label --cloud-provider static --cloud-config inventory.yaml -i -f .\n"
                "  pv-labeler label --cloud-provider aws --check -f clusters/prod\n"
                "  helm template ./chart | pv-labeler label --cloud-provider gce -f -\n",
    .flags = flags,
    .takes_operands = true,
    .run = run,
};
