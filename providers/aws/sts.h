/* Temporary keys and identities from STS. */
#pragma once

#include "aws/aws.h"

typedef struct AwsRole {
    const char *arn;
    const char *session_name, *external_id, *source_arn; /* each may be NULL */
} AwsRole;

/* Replaces `keys` with the role's. */
pvl_status aws_assume_role(Aws *aws, pvl_call *call, const AwsRole *role, AwsKeys *keys);
pvl_status aws_assume_role_with_token(Aws *aws, pvl_call *call, const AwsRole *role,
                                      const char *token_file, AwsKeys *ret_keys);
pvl_status aws_caller_identity(Aws *aws, pvl_call *call, const AwsKeys *keys, const char **ret_arn);
