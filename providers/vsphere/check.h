/* `providers check`: logs in to a vCenter and tries each privilege. */
#pragma once

#include "vcenter.h"

pvl_status vc_check(Vcenter *vcenter, pvl_call *call);
