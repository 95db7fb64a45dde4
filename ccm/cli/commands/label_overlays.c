#include "cli/commands/label_overlays.h"

#include <ctype.h>
#include <sys/stat.h>

#include "base/text.h"

enum { MOST_LAYERS = 100 };

typedef struct Kustomization {
    const char *path;  /* NULL for a folder that has none */
    const Value *spec; /* NULL if it cannot be read */
    bool followed, followed_under_patches;
} Kustomization;

static const char *const patch_lists[] = {"patches", "patchesStrategicMerge", "patchesJson6902"};

/* NULL if there is no such file. `folder` may be NULL. */
static char *real_path(Arena *arena, const char *folder, const char *path) {
    if (folder && path && *path != '/')
        path = arena_printf(arena, "%s/%s", folder, path);
    AUTO(free) char *real = path ? realpath(path, NULL) : NULL;
    return real ? arena_strdup(arena, real) : NULL;
}

/* Cuts off a real path's last name, which makes "" of the root. False if none is left. */
static bool go_up(char *path) {
    char *slash = path ? strrchr(path, '/') : NULL;
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static Kustomization *kustomization_in(Overlays *overlays, const char *folder) {
    static const char *const names[] = {"kustomization.yaml", "kustomization.yml", "Kustomization"};
    Arena *arena = overlays->arena;
    Kustomization *found = map_get(&overlays->kustomizations, folder);
    if (found)
        return found;
    found = arena_array(arena, 1, sizeof *found);
    map_put(&overlays->kustomizations, arena_strdup(arena, folder), found);
    for (size_t i = 0; !found->path && i < COUNT_OF(names); i++) {
        const char *path = arena_printf(arena, "%s/%s", folder, names[i]);
        struct stat status;
        ManifestFile file;
        Error ignored;
        if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        found->path = path;
        if (manifest_read(arena, path, &file, &ignored))
            found->spec = file.count > 0 ? file.items[0].object : value_new(arena, VALUE_OBJECT);
    }
    return found;
}

static void merge_use(OverlayUse *use, OverlayUse more) {
    use->lister = text_or(use->lister, more.lister);
    use->patcher = text_or(use->patcher, more.patcher);
    use->patch_of = text_or(use->patch_of, more.patch_of);
    use->too_deep = text_or(use->too_deep, more.too_deep);
}

/* A folder's use is that of every file in it. Takes a NULL path. */
static void note_use(Overlays *overlays, const char *real, OverlayUse more) {
    if (!real)
        return;
    OverlayUse *use = map_get(&overlays->uses, real);
    if (!use) {
        use = arena_array(overlays->arena, 1, sizeof *use);
        map_put(&overlays->uses, arena_strdup(overlays->arena, real), use);
    }
    merge_use(use, more);
}

static bool names_pv_kind(const char *text) {
    static const char kind[] = "PersistentVolume";
    while ((text = strstr(text, kind))) {
        text += strlen(kind);
        if (!isalpha((unsigned char)*text))
            return true;
    }
    return false;
}

/* An entry is a patch's text, a file's name, or a mapping with one of them and perhaps a target. */
static bool patch_may_reach_pv(const Value *entry) {
    const char *kind = value_path_text(entry, "target.kind");
    if (!text_empty(kind))
        return names_pv_kind(kind) || strpbrk(kind, ".*[(\\"); /* it is a regular expression */
    const char *text = text_or(value_get_text(entry, "patch"), value_text(entry));
    return value_get(entry, "target") || !text || !strstr(text, "kind") || !strchr(text, ':') ||
           names_pv_kind(text);
}

static bool may_patch_pv(const Value *spec) {
    static const char *const opaque[] = {"components", "replacements", "transformers"};
    for (size_t i = 0; i < COUNT_OF(opaque); i++)
        if (value_count(value_get(spec, opaque[i])) > 0)
            return true;
    for (size_t i = 0; i < COUNT_OF(patch_lists); i++) {
        const Value *patches = value_get(spec, patch_lists[i]);
        for (size_t j = 0; j < value_count(patches); j++)
            if (patch_may_reach_pv(value_at(patches, j)))
                return true;
    }
    return false;
}

static void note_patch_files(Overlays *overlays, const char *folder, const Kustomization *own) {
    for (size_t i = 0; i < COUNT_OF(patch_lists); i++) {
        const Value *patches = value_get(own->spec, patch_lists[i]);
        for (size_t j = 0; j < value_count(patches); j++) {
            const Value *entry = value_at(patches, j);
            const char *path = text_or(value_get_text(entry, "path"), value_text(entry));
            if (!text_empty(path))
                note_use(overlays, real_path(overlays->arena, folder, path),
                         (OverlayUse){.patch_of = own->path});
        }
    }
    /* Either may name any file here as a resource or a patch, and we cannot tell which. */
    if (!own->spec || value_count(value_get(own->spec, "transformers")) > 0)
        note_use(overlays, folder, (OverlayUse){.patcher = own->path});
}

/* `patcher` is a kustomization that builds on this folder's, and patches it. */
static void follow(Overlays *overlays, const char *folder, const char *patcher, size_t depth) {
    static const char *const resource_lists[] = {"resources", "bases", "components"};
    Kustomization *own = kustomization_in(overlays, folder);
    if (!own->path || own->followed_under_patches || (own->followed && !patcher))
        return;
    if (depth > MOST_LAYERS) {
        note_use(overlays, "", (OverlayUse){.too_deep = own->path});
        return;
    }
    patcher = may_patch_pv(own->spec) ? own->path : patcher;
    own->followed = true;
    own->followed_under_patches = patcher != NULL;
    note_patch_files(overlays, folder, own);
    for (size_t i = 0; i < COUNT_OF(resource_lists); i++) {
        const Value *resources = value_get(own->spec, resource_lists[i]);
        for (size_t j = 0; j < value_count(resources); j++) {
            const char *real =
                real_path(overlays->arena, folder, value_text(value_at(resources, j)));
            if (real && kustomization_in(overlays, real)->path)
                follow(overlays, real, patcher, depth + 1);
            else
                note_use(overlays, real, (OverlayUse){.lister = own->path, .patcher = patcher});
        }
    }
}

static void follow_those_above(Overlays *overlays, char *real) {
    while (go_up(real))
        follow(overlays, real, NULL, 0);
}

/* Its path starts at the repository's root. That is the nearest folder above it that has .git, or
 * failing that, any one above it. */
static void follow_flux(Overlays *overlays, const Manifest *manifest, char *folder) {
    Arena *arena = overlays->arena;
    const Value *spec = value_get(value_unpack(arena, manifest->object), "spec");
    if (!text_starts_with(manifest->api_version, "kustomize.toolkit.fluxcd.io/") ||
        !may_patch_pv(spec))
        return;
    const char *path = arena_printf(arena, "./%s", text_or(value_get_text(spec, "path"), ""));
    for (bool at_root = false; !at_root && go_up(folder);) {
        at_root = real_path(arena, folder, ".git") != NULL;
        const char *real = real_path(arena, folder, path);
        note_use(overlays, real, (OverlayUse){.patcher = manifest->file});
        if (real)
            follow(overlays, real, manifest->file, 0);
    }
}

Overlays overlays_find(Arena *arena, LabelInputs inputs) {
    Overlays overlays = {.arena = arena};
    for (size_t i = 0; i < inputs.folders.count; i++) {
        const char *real = real_path(arena, NULL, inputs.folders.items[i]);
        if (real)
            follow(&overlays, real, NULL, 0);
    }
    for (size_t i = 0; i < inputs.count; i++) {
        const char *path = inputs.paths.items[i], *slash = strrchr(path, '/');
        char *real = text_equal(path, "-") ? NULL : real_path(arena, NULL, path);
        if (!real)
            continue;
        for (size_t j = 0; j < inputs.files[i].count; j++)
            if (text_equal(inputs.files[i].items[j].kind, "Kustomization"))
                follow_flux(&overlays, &inputs.files[i].items[j], arena_strdup(arena, real));
        follow_those_above(&overlays, real);
        /* A symbolic link has folders of its own above it. */
        const char *folder =
            real_path(arena, NULL, slash ? arena_copy(arena, path, (size_t)(slash - path)) : ".");
        follow_those_above(&overlays, folder ? arena_printf(arena, "%s/", folder) : NULL);
    }
    return overlays;
}

void overlays_done(Overlays *overlays) {
    map_done(&overlays->uses, NULL);
    map_done(&overlays->kustomizations, NULL);
}

OverlayUse overlays_use_of(const Overlays *overlays, const char *path) {
    OverlayUse use = {0};
    char *real = real_path(overlays->arena, NULL, path);
    for (bool more = real != NULL; more; more = go_up(real)) {
        const OverlayUse *noted = map_get(&overlays->uses, real);
        if (noted)
            merge_use(&use, *noted);
    }
    return use;
}

/* The API server would refuse it as a PV. */
static bool is_fragment(const Pv *pv) {
    const Value *parts[] = {pv->object, value_get(pv->object, "spec"), pv->source};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (value_get(parts[i], "$patch") || value_get(parts[i], "$retainKeys"))
            return true;
    return !pv->source || (pv_is_csi(pv) && (!value_get(pv->source, "driver") ||
                                             !value_get(pv->source, "volumeHandle")));
}

const char *overlays_hazard(Arena *arena, OverlayUse use, const Pv *pv, bool in_place) {
    if (use.patch_of)
        return arena_printf(arena, "it is a patch of %s", use.patch_of);
    if (use.patcher)
        return arena_printf(arena, "the patches of %s may give it another disk", use.patcher);
    if (use.too_deep)
        return arena_printf(arena,
                            "%s lies under more kustomizations than the limit of %d, so what they "
                            "patch is not known",
                            use.too_deep, MOST_LAYERS);
    const Value *spec = value_get(pv->object, "spec");
    bool is_bare = !value_get(spec, "capacity") && !value_get(spec, "accessModes");
    if (is_fragment(pv) || (is_bare && in_place))
        return "it is only part of a PV, like a patch";
    /* What is printed is a whole PV, and right as it stands. What is saved goes into overlays. */
    if (use.lister && in_place)
        return arena_printf(arena, "%s lists it, so an overlay may give it another disk",
                            use.lister);
    return NULL;
}
