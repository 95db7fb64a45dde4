/* What kustomize does with the files that `label` reads. An overlay may give a base's PV another
 * disk, and a pin in the base would then be wrong. */
#pragma once

#include "base/map.h"
#include "cli/commands/label_inputs.h"
#include "model/pv.h"

/* Each is the path of a kustomization, or NULL. */
typedef struct OverlayUse {
    const char *lister;   /* has the file as a resource */
    const char *patcher;  /* builds on it, with patches that may reach a PV */
    const char *patch_of; /* has the file as a patch */
    const char *too_deep; /* lies past the limit of layers, so any file may be patched */
} OverlayUse;

typedef struct Overlays {
    Arena *arena;
    Map uses;           /* by the real path of a file or folder */
    Map kustomizations; /* by the real path of a folder, which may have none */
} Overlays;

/* Reads the kustomizations in and above the inputs' folders, those that they build on, and Flux's
 * Kustomization objects among the inputs. */
Overlays overlays_find(Arena *arena, LabelInputs inputs);
void overlays_done(Overlays *overlays);

OverlayUse overlays_use_of(const Overlays *overlays, const char *path);
/* A clause that says why the PV must not be labelled, or NULL. */
const char *overlays_hazard(Arena *arena, OverlayUse use, const Pv *pv, bool in_place);
