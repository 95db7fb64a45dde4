"""What each failure of EC2 is taken for, and what the operator is told."""

import pytest

from bed.lookups import admit_source, label_sources, lookup_classes, provider_flags
from bed.objects import ebs
from fakes.ec2 import DENIED, FAILING, THROTTLED, error_body
from fakes.server import Fault

AWS = provider_flags("aws")
HTML = "<html><body>Not Found</body></html>"


def reply(content):
    return Fault(200, f"<DescribeVolumesResponse>{content}</DescribeVolumesResponse>")


ENTITY = '<!DOCTYPE a [<!ENTITY set "<volumeSet/>">]>' + reply("&set;").body
FAULTS = {
    "401": (Fault(401, error_body("AuthFailure")), "denied", "keys from the environment are wrong"),
    "403": (DENIED, "denied", "UnauthorizedOperation"),
    "expired": (Fault(400, error_body("RequestExpired")), "denied", "RequestExpired"),
    "404": (Fault(404, HTML), "unavailable", "HTTP 404; check the endpoint"),
    "429": (Fault(429, retry_after=120), "throttled", "--cloud-qps"),
    "throttle": (THROTTLED, "throttled", "RequestLimitExceeded"),
    "500": (FAILING, "unavailable", "InternalError"),
    "redirect": (Fault(307, headers={"Location": "/other"}), "unavailable", "are not followed"),
    "cut off": (Fault(cut_off=True), "unavailable", "EC2 DescribeVolumes"),
    "garbage": (Fault(garbage=True), "unavailable", "malformed"),
    "html": (Fault(200, HTML), "unavailable", "malformed"),
    "no set": (reply(""), "unavailable", "no volumeSet"),
    "no id": (reply("<volumeSet><item/></volumeSet>"), "unavailable", "a volume has no id"),
    "doctype": (Fault(200, ENTITY), "unavailable", "malformed"),
    "deep": (
        reply("<volumeSet/>" + "<a>" * 100_000 + "</a>" * 100_000),
        "unavailable",
        "malformed",
    ),
    "wide": (reply("<volumeSet/>" + "<a/>" * 2_000_000), "unavailable", "too large"),
    "endless": (reply("<volumeSet/><nextToken>a</nextToken>"), "unavailable", "after 50 pages"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(account, serve, name):
    fault, expected_class, message = FAULTS[name]
    account.fail(fault)
    replica = serve(*AWS, "--controller=false", env=account.environment())
    assert message in admit_source(replica, ebs(account.add_volume("us-west-2a")))
    assert lookup_classes(replica) == {expected_class}
    assert {request.path for request in account.requests} == {"/"}


def test_the_last_page_allowed_is_read(ec2):
    volume_id = ec2.add_volume("us-west-2b")
    ec2.fail(reply("<volumeSet/><nextToken>a</nextToken>"), times=49)
    item = f"<item><volumeId>{volume_id}</volumeId><availabilityZone>us-west-2b</availabilityZone>"
    ec2.fail(reply(f"<volumeSet>{item}</item></volumeSet>"), times=1)
    result = label_sources([*AWS, "--cloud-qps=0"], [ebs(volume_id)], ec2.environment())
    assert result.zones == ["us-west-2b"] and ec2.calls == 50


def test_an_oversized_reply_is_refused(account):
    account.fail(reply("<volumeSet/>" + " " * (80 << 20)))
    result = label_sources(AWS, [ebs("vol-1")], account.environment(), expect=1)
    assert "EC2 DescribeVolumes" in result.stderr
    assert "NotFound" not in result.stderr


def test_a_hang_is_answered_in_time_and_leaves_the_server_working(account, serve):
    account.fail(Fault(hang=True))
    replica = serve(*AWS, "--controller=false", env=account.environment())
    assert f"no reply yet from {account.address}" in admit_source(replica, ebs("vol-1"), "2s")
    account.heal()
    assert "us-west-2b" in admit_source(replica, ebs(account.add_volume("us-west-2b")))


def test_a_passing_failure_is_retried(account):
    account.fail(FAILING, times=1)
    result = label_sources(AWS, [ebs(account.add_volume("us-west-2a"))], account.environment())
    assert result.zones == ["us-west-2a"]


@pytest.mark.parametrize("hours", [-3, 3])
def test_a_wrong_clock_is_corrected(account, hours):
    account.clock_skew = hours * 3600
    result = label_sources(AWS, [ebs(account.add_volume("us-west-2a"))], account.environment())
    assert result.zones == ["us-west-2a"]
    assert "this machine's clock is" in result.stderr
