#include "aws/metadata.h"
#include "aws/names.h"
#include "kit_call.h"
#include "unit.h"

static void test_regions_of_zones(void) {
    TEST_CALL(call);
    static const char *const cases[][2] = {
        {"us-west-2a", "us-west-2"},
        {"us-west-2-lax-1a", "us-west-2"},
        {"us-east-1-wl1-bos-wlz-1", "us-east-1"},
        {"us-gov-west-1a", "us-gov-west-1"},
        {"eusc-de-east-1b", "eusc-de-east-1"},
        {"us-west-2", NULL},
        {"europe-west1-b", NULL},
        {"northeurope-2", NULL},
        {"rack-1a", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < KIT_COUNT(cases); i++)
        ASSERT_TEXT(aws_region_of(call, cases[i][0]), cases[i][1]);
}

static void test_endpoints_of_partitions(void) {
    TEST_CALL(call);
    static const char *const cases[][2] = {
        {"us-west-2", "amazonaws.com"},       {"us-gov-west-1", "amazonaws.com"},
        {"cn-north-1", "amazonaws.com.cn"},   {"eusc-de-east-1", "amazonaws.eu"},
        {"us-iso-east-1", "c2s.ic.gov"},      {"us-isob-east-1", "sc2s.sgov.gov"},
        {"eu-isoe-west-1", "cloud.adc-e.uk"}, {"us-isof-south-1", "csp.hci.ic.gov"},
    };
    for (size_t i = 0; i < KIT_COUNT(cases); i++)
        ASSERT_TEXT(aws_public_endpoint(call, "ec2", cases[i][0], false, false),
                    arena_printf(test_arena, "https://ec2.%s.%s", cases[i][0], cases[i][1]));
    ASSERT_TEXT(aws_public_endpoint(call, "sts", "us-east-1", true, false),
                "https://sts-fips.us-east-1.amazonaws.com");
    ASSERT_TEXT(aws_public_endpoint(call, "ec2", "us-gov-east-1", true, false),
                "https://ec2.us-gov-east-1.amazonaws.com");
    ASSERT_TEXT(aws_public_endpoint(call, "ec2", "eu-west-1", false, true),
                "https://ec2.eu-west-1.api.aws");
}

static void test_where_a_container_token_may_go(void) {
    TEST_CALL(call);
    static const char *const allowed[] = {"http://169.254.170.23/v1/credentials",
                                          "http://[fd00:ec2::23]:80/v1", "http://127.0.0.2:9/x?y",
                                          "http://localhost/", "https://keys.test/"};
    static const char *const refused[] = {"http://keys.test/", "http://127.0.0.1.keys.test/",
                                          "http://169.254.170.2@keys.test/",
                                          "http://169.254.170.2.keys.test", "file:///keys"};
    for (size_t i = 0; i < KIT_COUNT(allowed); i++)
        CU_ASSERT(aws_is_container_url(call, allowed[i]));
    for (size_t i = 0; i < KIT_COUNT(refused); i++)
        CU_ASSERT_FALSE(aws_is_container_url(call, refused[i]));
}

UNIT_MAIN(TEST(test_regions_of_zones), TEST(test_endpoints_of_partitions),
          TEST(test_where_a_container_token_may_go))
