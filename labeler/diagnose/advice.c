#include "diagnose/advice.h"

#include "base/text.h"
#include "diagnose/recipe.h"
#include "model/affinity.h"
#include "model/bind.h"
#include "model/migration.h"
#include "model/names.h"
#include "model/objects.h"
#include "model/workload.h"
#include "repair/migrate.h"

enum { LONGEST_AFFINITY = 200 };

static bool decline(Arena *arena, Finding *finding, const char *action, const char *reason) {
    finding->fix = arena_printf(arena, "It is not safe to %s as things stand: %s.", action, reason);
    finding->commands = NULL;
    finding->wanted = NULL;
    return false;
}

static const char *caveat_in_words(Arena *arena, const char *caveat) {
    return caveat ? arena_printf(arena, " Its pod will wait even so: %s.", caveat) : "";
}

static const char *commands_note(const Finding *finding) {
    return finding->commands ? ""
                             : " The commands are printed for a PV that has its metadata.uid, as "
                               "it comes from the cluster.";
}

/* A site's names for its zones mean nothing until they are compared with the nodes'. */
static Verdict judge(Arena *arena, const Site *site, const Volume *volume, const Pv *after) {
    Gate gate = site_gate(arena, site, volume);
    if (!gate.nodes && gate.placement->site_defined)
        return (Verdict){.refusal = "the nodes are not known, and may have other names for the "
                                    "zones; run this again with them"};
    return gate_check(&gate, after);
}

static const char *label_changes_in_words(Arena *arena, const Pv *before, const Pv *after) {
    Strings set = {0}, removed = {0};
    for (size_t i = 0; i < STANDARD_KEY_COUNT; i++) {
        const char *key = standard_keys[i], *value = pv_label(after, key);
        if (!text_equal(value, pv_label(before, key)))
            strings_append(value ? &set : &removed, arena,
                           value ? arena_printf(arena, "%s=%s", key, value) : key);
    }
    Strings labels = set.count ? set : removed;
    return arena_printf(arena, "%s the label%s %s%s%s", set.count ? "Set" : "Remove",
                        labels.count > 1 ? "s" : "", strings_join(arena, labels, ", "),
                        set.count && removed.count ? ", and remove " : "",
                        set.count ? strings_join(arena, removed, ", ") : "");
}

static Pv with_labels(Arena *arena, const Pv *pv, const Value *labels) {
    return pv_read(arena, value_with(arena, pv->object, "metadata.labels", labels));
}

bool advise_labels(Arena *arena, const Site *site, const Volume *volume, const Value *labels,
                   Finding *finding) {
    const Pv *pv = &volume->pv;
    /* With whatever labels can be added once these are right, so that one fix is enough. */
    Volume fixed = *volume;
    fixed.pv = with_labels(arena, pv, labels);
    Pv after = with_labels(arena, pv, site_labels_for(arena, site, fixed, false));
    Verdict verdict = judge(arena, site, volume, &after);
    if (verdict.refusal)
        return decline(arena, finding, "change its labels", verdict.refusal);
    finding->wanted = after.object;
    bool readdresses = !text_equal(migration_address(pv), migration_address(&after));
    finding->commands = recipe_relabel(arena, site->cluster_flags, pv, after.object);
    finding->fix = arena_printf(
        arena, "%s%s.%s%s", label_changes_in_words(arena, pv, &after),
        readdresses ? ", at a time when no pod uses the PV: its zone label is part of the disk's "
                      "address"
                    : "",
        caveat_in_words(arena, verdict.caveat), commands_note(finding));
    return true;
}

void advise_controller(Arena *arena, const Site *site, const Volume *volume, const Value *labels,
                       Finding *finding) {
    Pv after = with_labels(arena, &volume->pv, labels);
    Gate gate = site_gate(arena, site, volume);
    Verdict verdict = gate_check(&gate, &after);
    finding->wanted = verdict.refusal ? NULL : after.object;
    finding->fix = arena_printf(arena, "Run the controller (pv-labeler serve).%s",
                                caveat_in_words(arena, verdict.caveat));
}

static bool decline_recreation(Arena *arena, const Site *site, const Plan *plan, Finding *finding) {
    decline(arena, finding, "recreate it",
            text_or(plan->obstacle, "no corrected affinity would leave it a node"));
    finding->fix = arena_printf(
        arena,
        "%s If the nodes have another name for the disk's zone, pass --zone-map (their zones: "
        "%s). Set the PV to Retain before any change by hand.",
        finding->fix, list_in_words(arena, site->zones));
    return false;
}

bool advise_recreation(Arena *arena, const Site *site, const Volume *volume, Finding *finding) {
    const Pv *pv = &volume->pv;
    if (!volume->answer || volume->answer->status != PVL_OK) {
        finding->fix = "Its affinity cannot be edited; once this cloud's provider has found the "
                       "disk, `pv-labeler repair` can replace the PV.";
        return false;
    }
    Plan plan = plan_afresh(arena, site, volume);
    if (!plan_changes_affinity(&plan, pv))
        return decline_recreation(arena, site, &plan, finding);
    Pv after = pv_read(arena, plan.object);
    return advise_replacement(arena, site, volume, &after, finding);
}

static const char *affinity_in_words(Arena *arena, const Pv *pv) {
    Strings terms = {0};
    for (size_t i = 0; i < value_count(pv->terms); i++)
        strings_append(&terms, arena, term_describe(arena, value_at(pv->terms, i)));
    if (terms.count == 0)
        return "no affinity";
    return text_shorten(arena, strings_join(arena, terms, ", or "), LONGEST_AFFINITY);
}

/* `repair` judges the PV anew, so its command does no harm if it is pasted late. */
static void advise_repair(Arena *arena, const Site *site, const Pv *pv, const char *words,
                          Finding *finding) {
    bool ignored = pv_is_ignored(pv);
    finding->fix = arena_printf(
        arena,
        "%s The disk and the claim stay; without --apply it only shows its steps. Do not scale "
        "the workload down, which can delete the claim and the disk.%s",
        words, ignored ? " First remove the PV's mark " IGNORE_KEY ", then look again." : "");
    finding->commands = ignored || !is_object_name(pv->name)
                            ? NULL
                            : arena_printf(arena, "pv-labeler repair pv/%s --apply%s%s", pv->name,
                                           site->cloud_flags, site->cluster_flags);
}

void advise_revival(Arena *arena, const Site *site, const Pv *pv, Finding *finding) {
    advise_repair(arena, site, pv,
                  "A deletion cannot be undone, but `pv-labeler repair` replaces the PV with one "
                  "that is not being deleted.",
                  finding);
}

bool advise_replacement(Arena *arena, const Site *site, const Volume *volume, const Pv *after,
                        Finding *finding) {
    const Pv *pv = &volume->pv;
    Verdict verdict = judge(arena, site, volume, after);
    if (verdict.refusal)
        return decline(arena, finding, "recreate it", verdict.refusal);
    finding->wanted = after->object;

    advise_repair(arena, site, pv,
                  arena_printf(arena,
                               "Affinity cannot be edited, so `pv-labeler repair` replaces the PV "
                               "with one that has %s.%s",
                               affinity_in_words(arena, after),
                               caveat_in_words(arena, verdict.caveat)),
                  finding);
    return true;
}

/* What cannot be checked here, `migrate` checks against the cluster before it writes. */
static bool advise_migration(Arena *arena, const Site *site, const Volume *volume, ChangeKind kind,
                             Finding *finding) {
    bool pins = kind == CHANGE_PIN;
    Change change = site->nodes.count ? migrate_volume(arena, site, volume) : (Change){0};
    if (change.refusal)
        return decline(arena, finding, pins ? "pin it" : "rename its keys", change.refusal);
    finding->wanted = change.object;
    finding->fix = arena_printf(
        arena, "%s in place: run `pv-labeler migrate%s%s`%s, then again with --apply.%s",
        pins ? "Pin the PV" : "Rename the keys to the GA ones",
        site->fleet
            ? ""
            : arena_printf(arena, " %s",
                           shell_word(arena, arena_printf(arena, "pv/%s", volume->pv.name))),
        site->cluster_flags, pins || volume->answer ? " with the cloud's flags" : "",
        caveat_in_words(arena, change.caveat));
    return true;
}

bool advise_pin(Arena *arena, const Site *site, const Volume *volume, Finding *finding) {
    return volume->pv.affinity ? advise_recreation(arena, site, volume, finding)
                               : advise_migration(arena, site, volume, CHANGE_PIN, finding);
}

bool advise_rename(Arena *arena, const Site *site, const Volume *volume, Finding *finding) {
    return advise_migration(arena, site, volume, CHANGE_RENAME, finding);
}

/* A move makes a disk in one zone, from a snapshot that stays in its region. */
static bool is_beyond_a_move(Arena *arena, const Site *site, const Pv *pv) {
    const char *region = pv_label(pv, REGION_KEY), *of_nodes = nodes_common_region(site->distinct);
    return affinity_zones(arena, site->policy->vocabulary, pv->terms).count > 1 ||
           (!text_empty(region) && of_nodes && !text_equal(region, of_nodes));
}

const char *move_advice(Arena *arena, const Site *site, const Pv *pv, Strings zones) {
    const char *claim = value_get_text(pv->claim_ref, "name");
    const char *name_space = value_get_text(pv->claim_ref, "namespace");
    Restoring restoring = driver_restoring(pv_driver_name(pv));
    if ((restoring != RESTORING_ANY_ZONE && restoring != RESTORING_BY_BACKUP) || pv->exempt ||
        !text_equal(pv->phase, "Bound") || !is_object_name(claim) ||
        !is_namespace_name(name_space) || !is_object_name(pv->name) ||
        is_beyond_a_move(arena, site, pv))
        return "";
    const char *move = arena_printf(
        arena, "`pv-labeler move pvc/%s -n %s --to-zone %s%s`%s", claim, name_space,
        zones.count == 1 ? shell_word(arena, zones.items[0]) : "ZONE", site->cluster_flags,
        restoring == RESTORING_BY_BACKUP ? ", with a snapshot class of `type: backup`" : "");
    if (pv_is_csi(pv))
        return arena_printf(arena, " To preview moving the disk, run %s.", move);
    return arena_printf(arena,
                        " To move the disk, first make the PV a CSI one with `pv-labeler repair "
                        "pv/%s --to-csi%s%s`, then run %s; each previews until you add --apply.",
                        pv->name, site->cloud_flags, site->cluster_flags, move);
}

const char *with_cost_of_deletion(Arena *arena, const char *fix, const Value *pod) {
    if (!controller_reference(pod))
        fix = arena_printf(arena, "%s No controller makes pod %s again: keep its manifest.", fix,
                           object_name(pod));
    Strings claims = {0};
    const Value *volumes = value_path(pod, "spec.volumes");
    for (size_t i = 0; i < value_count(volumes); i++)
        if (value_get(value_at(volumes, i), "ephemeral"))
            strings_append(&claims, arena, pod_volume_claim(arena, pod, value_at(volumes, i)));
    if (claims.count == 0)
        return fix;
    return arena_printf(arena, "%s Pod %s takes its ephemeral claims with it, and their data: %s.",
                        fix, object_name(pod), list_in_words(arena, claims));
}
