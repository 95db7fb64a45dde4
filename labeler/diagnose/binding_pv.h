/* The unbound PVs, and what their claimRefs say about a claim. */
#pragma once

#include "diagnose/binding_claim.h"

/* Every PV that is not Bound; NULL if they are not known. */
const Value *unbound_pvs(const Case *subject);
/* Those that an earlier claim of this one's name has left. */
const Value *earlier_pvs(const ClaimCase *claim_case);
/* If they are several, says so and takes the commands away: only a person knows which is meant. */
void leave_choice_of_pv(const ClaimCase *claim_case, const Value *earlier, Finding *finding);

/* Whether its claimRef has the claim's namespace and name, whatever the uid. */
bool pv_names_claim(const Pv *pv, const ClaimCase *claim_case);
bool pv_names_other_namespace(const Pv *pv, const ClaimCase *claim_case);
/* Whether the claim in its claimRef is gone. */
bool pv_has_stale_ref(const Pv *pv, const ClaimCase *claim_case);
