/* EC2's DescribeVolumes. */
#pragma once

#include "aws/aws.h"

enum { AWS_MAX_FILTER_VALUES = 200, AWS_PAGE_SIZE = 500 };

/* Asks about the ids whose zone is NULL, and sets the zones of those that exist. After a failure
 * the zones that are set still hold. */
pvl_status aws_find_zones(Aws *aws, pvl_call *call, const char *const *ids, const char **zones,
                          size_t count);
KitListPage aws_list_page;
pvl_status aws_try_describe(Aws *aws, pvl_call *call);
