/* The AWS SDKs' chain of credential sources, then the cloud config's RoleARN. */
#pragma once

#include "aws/aws.h"

KitLogin aws_login(Aws *aws);
/* `ret_token` is for kit_token_reject. */
pvl_status aws_keys(Aws *aws, pvl_call *call, AwsKeys *ret_keys, KitToken *ret_token);
