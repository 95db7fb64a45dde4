#include "diagnose/unfinished.h"

#include "base/text.h"

#define SCRATCH_PREFIX "pv-labeler-"
#define KEEP_THE_CLAIM "Keep the claim, and do not change the PV by hand."

const Journal *journal_of_pv(const Site *site, const char *pv) {
    for (size_t i = 0; i < site->journal_count; i++)
        if (journal_find_pv(&site->journals[i], pv))
            return &site->journals[i];
    return NULL;
}

bool is_scratch_name(const char *name) {
    if (!text_starts_with(name, SCRATCH_PREFIX))
        return false;
    SCRATCH(arena);
    Strings parts = strings_split(arena, name + strlen(SCRATCH_PREFIX), "-");
    for (size_t i = 1; i < parts.count; i++)
        if (!*parts.items[i] || parts.items[i][strspn(parts.items[i], "0123456789")])
            return false;
    return parts.count == 3;
}

static bool has_scratch_claim(const Journal *journal, const char *claim) {
    SCRATCH(arena);
    const char *name_space = swap_namespace(journal->swaps);
    return name_space && text_starts_with(claim, arena_printf(arena, "%s/" SCRATCH_PREFIX "%s-",
                                                              name_space, journal->id));
}

const Journal *journal_of_claim(const Site *site, const char *claim) {
    for (size_t i = 0; claim && i < site->journal_count; i++)
        if (journal_find_claim(&site->journals[i], claim) ||
            has_scratch_claim(&site->journals[i], claim))
            return &site->journals[i];
    return NULL;
}

const char *unfinished_doubt(const Site *site) {
    return site->journals_known ? ""
                                : " But if a `pv-labeler repair` or `move` of it was interrupted, "
                                  "only run that command again.";
}

Finding unfinished_swap(Arena *arena, const Site *site, const Journal *journal, const Swap *swap,
                        const Pv *pv, int64_t now_unix_ms) {
    bool running = journal_is_running(journal, now_unix_ms);
    const char *effect = !pv ? ": the PV is being replaced, and does not exist meanwhile"
                         : pv_role(pv) == ROLE_FENCED ? ": the PV is fenced, so no pod is scheduled"
                                                      : "";
    const char *undo = journal_undo_command(arena, journal, site->cluster_flags);
    return (Finding){
        .cause = CAUSE_UNFINISHED,
        .severity = *effect ? SEVERITY_ERROR : SEVERITY_WARNING,
        .pv = swap_pv(swap),
        .claim = swap_claim(swap)
                     ? arena_printf(arena, "%s/%s", swap_namespace(swap), swap_claim(swap))
                     : NULL,
        .message = arena_printf(arena, "The %s of PV %s %s at the step \"%s\"%s",
                                operation_name(journal->operation), swap_pv(swap),
                                running ? "is under way," : "has stopped", step_name(journal->step),
                                effect),
        .fix = arena_printf(arena, "%s " KEEP_THE_CLAIM "%s",
                            running ? "Wait for it; if it stops, resume it, from any machine."
                                    : "Resume it, from any machine.",
                            undo ? arena_printf(arena, " To give it up instead, run `%s`.", undo)
                                 : ""),
        .commands = journal_command(arena, journal, site->cluster_flags),
    };
}

static Finding marked_pv(Arena *arena, const Site *site, const Pv *pv) {
    bool fenced = pv_role(pv) == ROLE_FENCED;
    Finding finding = {
        .cause = CAUSE_UNFINISHED,
        .severity = fenced ? SEVERITY_ERROR : SEVERITY_WARNING,
        .pv = pv->name,
        .message = arena_printf(arena, "PV %s is %s a pv-labeler repair or move that has not ended",
                                pv->name, fenced ? "fenced off from new pods by" : "in"),
        .fix = arena_printf(
            arena,
            "Wait for it; if it has stopped, run the same command again. " KEEP_THE_CLAIM
            " For that command, run `pv-labeler explain %s%s` as one who may list the ConfigMaps "
            "of " JOURNAL_NAMESPACE ".",
            shell_word(arena, arena_printf(arena, "pv/%s", pv->name)), site->cluster_flags),
    };
    if (site->journals_known)
        finding.fix = "It has no journal, so it may have just begun or ended: look again. If this "
                      "stays, the journal was deleted. Then keep the PV on Retain, remove its "
                      "annotations " SWAP_ANNOTATION " and " IGNORE_KEY " and any label with the "
                      "value " FENCE_REGION ", and run audit.";
    return finding;
}

static Finding kept_pv(Arena *arena, const Pv *pv, const char *moved) {
    Finding finding = {.cause = CAUSE_KEPT_PV, .severity = SEVERITY_INFO, .pv = pv->name};
    if (pv_role(pv) == ROLE_SCRATCH) {
        finding.message = arena_printf(
            arena, "PV %s is left over from the move of PV %s, and names its live disk", pv->name,
            moved);
        finding.fix = "Keep it on Retain, bind no claim to it, and never delete its disk. Delete "
                      "this PV only once the driver's provisioner has been restarted: until then "
                      "it may create the PV again, and delete the disk.";
        return finding;
    }
    bool rolled_back = pv_role(pv) == ROLE_ROLLED_BACK;
    finding.message = arena_printf(arena, "PV %s keeps the disk that PV %s had before its %s",
                                   pv->name, moved, rolled_back ? "rollback" : "move");
    finding.fix = arena_printf(
        arena,
        "%sOnly if nobody needs that data, no move of PV %s is unfinished, and no other PV names "
        "the disk: set this PV's reclaim policy to Delete.",
        rolled_back ? "It alone has what was written between the move and the rollback. "
                    : "`pv-labeler move --rollback` goes back to it, without what was written "
                      "since, if the moved PV's annotation " MOVED_FROM_ANNOTATION " names it. ",
        moved);
    return finding;
}

bool unfinished_check_pv(Arena *arena, const Site *site, const Pv *pv, int64_t now_unix_ms,
                         Findings *findings) {
    const Journal *journal = journal_of_pv(site, pv->name);
    Role role = pv_role(pv);
    if (journal) {
        findings_append(findings, arena,
                        unfinished_swap(arena, site, journal, journal_find_pv(journal, pv->name),
                                        pv, now_unix_ms));
        return true;
    }
    if (role == ROLE_FENCED || role == ROLE_SWAPPING) {
        findings_append(findings, arena, marked_pv(arena, site, pv));
        return true;
    }
    /* Until a move ends, the disk of any PV that it has made may be, or become, the live one. */
    const char *moved = text_or(value_get_text(pv->annotations, ROLE_FOR_ANNOTATION), "(unnamed)");
    if (site->journal_count > 0 && ((role != ROLE_NONE && journal_of_pv(site, moved)) ||
                                    journal_of_claim(site, pv_claim_name(arena, pv))))
        return true;
    /* One that is being dropped, or that someone has put to use, is a PV like any other. */
    if (role == ROLE_NONE || pv_deletes_its_disk(pv) ||
        (role != ROLE_SCRATCH && text_equal(pv->phase, "Bound")))
        return false;
    findings_append(findings, arena, kept_pv(arena, pv, moved));
    return true;
}

static bool check_claim(const Case *subject, const Claim *claim, Findings *findings) {
    Arena *arena = subject->arena;
    const char *title = claim_title(subject, claim);
    const Journal *journal = journal_of_claim(subject->site, title);
    const Swap *swap = journal ? journal_find_claim(journal, title) : NULL;
    Pv pv = pv_read(arena, claim->pv);
    if (!journal)
        return claim->pv &&
               unfinished_check_pv(arena, subject->site, &pv, subject->now_unix_ms, findings);
    /* A scratch claim stands for the first volume, of which it says only that it is in a move. */
    findings_append(findings, arena,
                    unfinished_swap(arena, subject->site, journal, swap ? swap : journal->swaps,
                                    claim->pv || !swap ? &pv : NULL, subject->now_unix_ms));
    return true;
}

bool unfinished_check_case(const Case *subject, Findings *findings) {
    bool found = false;
    for (size_t i = 0; i < subject->volumes.count; i++)
        found |= check_claim(subject, &subject->volumes.claims[i], findings);
    return found;
}
