/* Fixes that change a PV. Each passes the gate before it is printed; if it does not, the finding
 * says why instead, and gets no commands. They set the finding's `fix` and `commands`, and are true
 * if the fix can be followed. */
#pragma once

#include "diagnose/finding.h"
#include "rules/site.h"

/* `labels` are all that the PV should have. */
bool advise_labels(Arena *arena, const Site *site, const Volume *volume, const Value *labels,
                   Finding *finding);
/* The same, for labels that the controller writes by itself. */
void advise_controller(Arena *arena, const Site *site, const Volume *volume, const Value *labels,
                       Finding *finding);
/* For an affinity that has to change. */
bool advise_recreation(Arena *arena, const Site *site, const Volume *volume, Finding *finding);
/* The same, when the caller knows what the PV should be. */
bool advise_replacement(Arena *arena, const Site *site, const Volume *volume, const Pv *after,
                        Finding *finding);
/* For a Bound PV that is being deleted. */
void advise_revival(Arena *arena, const Site *site, const Pv *pv, Finding *finding);
/* By `migrate` if the PV has no affinity yet, else by `repair`. */
bool advise_pin(Arena *arena, const Site *site, const Volume *volume, Finding *finding);
bool advise_rename(Arena *arena, const Site *site, const Volume *volume, Finding *finding);

/* A sentence, after a space, on how `move` takes the disk to one of `zones`, which may be unknown.
 * It is "" unless the PV has a claim and its driver is known to restore in another zone. */
const char *move_advice(Arena *arena, const Site *site, const Pv *pv, Strings zones);

/* A fix that deletes the pod, followed by what would be lost with it. */
const char *with_cost_of_deletion(Arena *arena, const char *fix, const Value *pod);
