/* PVs and claims that are released, lost, or on their way out. */
#pragma once

#include "diagnose/finding.h"
#include "rules/site.h"

Finding lifecycle_released(Arena *arena, const Volume *volume);

/* Each adds a finding unless all is well. An unused PV that was only just deleted gets none. */
void lifecycle_check_pv(Arena *arena, const Site *site, const Pv *pv, int64_t now_unix_ms,
                        Findings *findings);
void lifecycle_check_claim(Arena *arena, const Site *site, const Value *claim, Findings *findings);
