/* A vCenter's two sessions, SOAP and REST. Each is opened when first needed, shared by all calls,
 * and opened again once if it has expired. */
#pragma once

#include "soap.h"

void vc_sessions_init(Vcenter *vcenter);
/* Logs out, since vCenter caps the number of sessions. */
void vc_sessions_done(Vcenter *vcenter, pvl_call *call);

/* A failure that is no fault of the one method abandons the visit. */
pvl_status vc_soap(Visit *visit, SoapRequest request, SoapReply *reply);
pvl_status vc_root_folder(Visit *visit, const char **ret_id);

/* A GET, or a POST of `body`, below the tagging service. Gives the reply's `value`, or NULL when
 * `may_be_gone` and the server has no such object. */
pvl_status vc_tagging(const Visit *visit, const char *path, const char *body, bool may_be_gone,
                      const pvl_value **ret_value);
