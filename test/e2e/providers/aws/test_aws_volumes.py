"""Volume ids, the recorded cases, users' reports and the number of calls."""

import random

import pytest

from bed.cases import assert_case, case_name, load_cases
from bed.lookups import admit_source, label_sources, provider_flags
from bed.objects import REGION, ZONE, affinity, csi, ebs, labels_of, pv
from bed.program import run
from fakes.ec2 import DENIED, error_body
from fakes.server import Fault

AWS = provider_flags("aws")


@pytest.mark.parametrize("case", load_cases("aws"), ids=case_name)
def test_case(case, ec2):
    ec2.region = case["cloud_state"]["region"]
    for volume in case["cloud_state"]["volumes"]:
        ec2.add_volume(volume["zone"], volume["id"])
    assert_case(case, run("label", "-f", "-", *AWS, stdin=case["pv"], env=ec2.environment()))


@pytest.mark.parametrize("driver", [None, "ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com"])
def test_a_hand_made_pv_is_labelled_and_pinned(ec2, driver):
    volume_id = ec2.add_volume("eu-west-1c")
    ec2.managed.add(volume_id)
    manifest = pv("data", csi(driver, volume_id) if driver else ebs(volume_id))
    env = ec2.environment() | {"AWS_REGION": "eu-west-1"}
    (printed,) = run("label", "-f", "-", *AWS, stdin=manifest, env=env, expect=0).documents()
    topology = {REGION: "eu-west-1", ZONE: "eu-west-1c"}
    assert labels_of(printed) == topology
    assert printed["spec"]["nodeAffinity"] == affinity(topology)


def test_a_provisioned_pv_needs_no_credentials(ec2):
    pin = affinity({"topology.ebs.csi.aws.com/zone": "us-west-2a"})
    origin = {"pv.kubernetes.io/provisioned-by": "ebs.csi.aws.com"}
    manifest = pv("data", csi("ebs.csi.aws.com", "vol-1"), annotations=origin, nodeAffinity=pin)
    env = {"AWS_ENDPOINT_URL": ec2.url, "AWS_EC2_METADATA_SERVICE_ENDPOINT": ec2.url}
    (printed,) = run("label", "-f", "-", *AWS, stdin=manifest, env=env, expect=0).documents()
    assert labels_of(printed) == {REGION: "us-west-2", ZONE: "us-west-2a"}
    assert printed["spec"]["nodeAffinity"] == pin
    assert not ec2.requests


def test_one_deleted_disk_does_not_fail_its_batch(ec2):
    ids = ec2.add_volumes(50)
    ec2.remove_volume(ids[17])
    result = label_sources(AWS, [ebs(each) for each in ids], ec2.environment(), expect=1)
    assert result.zones == [ec2.volumes.get(each) for each in ids]
    assert result.stderr.count("InvalidVolume.NotFound") == 1
    assert ids[17] in result.stderr
    assert ec2.calls <= 2


@pytest.mark.parametrize("denied", [False, True])
def test_a_labelled_pv_keeps_its_labels_when_the_disk_is_not_seen(ec2, denied):
    if denied:
        ec2.fail(DENIED)
    manifest = pv("data", ebs("vol-1"), labels={ZONE: "us-west-2a", REGION: "us-west-2"})
    result = run("label", "-f", "-", *AWS, stdin=manifest, env=ec2.environment(), expect=1)
    assert result.documents() == [manifest]
    assert ("allow ec2:DescribeVolumes" in result.stderr) == denied
    assert ("NotFound" in result.stderr) != denied


def test_a_wrong_zone_inside_the_id_draws_a_warning(ec2):
    volume_id = ec2.add_volume("us-west-2b")
    result = label_sources(AWS, [ebs(f"aws://us-west-2a/{volume_id}/")], ec2.environment())
    assert result.zones == ["us-west-2b"]
    assert f"says us-west-2a, but {volume_id} is in us-west-2b" in result.stderr


def test_malformed_ids_never_reach_the_cloud(ec2):
    ec2.add_volume("us-west-2a", "vol-1")
    ids = ["vol-", "vol-*", "vol-?", "vol-1&DryRun=true", "vol-1\r\nX: y", "vol-1 ", "vol-1\0"]
    ids += ["aws:///vol-1/../vol-2", "aws://", "vol-é", "vol-" + "1" * 61, "vol-" + "1" * 4000]
    result = label_sources(AWS, [ebs(each) for each in ids], ec2.environment(), expect=1)
    assert result.zones == [None] * len(ids)
    assert len(result.stderr) < 5000
    assert not ec2.requests


def test_a_node_local_handle_is_valid_and_left_alone(ec2):
    manifest = pv("cache", csi("ebs.csi.aws.com", "local-ebs://dev/xvdbz"))
    result = run("label", "-f", "-", *AWS, stdin=manifest, env=ec2.environment(), expect=0)
    assert result.documents() == [manifest] and not ec2.requests
    malformed = [csi("ebs.csi.aws.com", "local-ebs://"), ebs("local-ebs://dev/xvdbz")]
    refused = label_sources(AWS, malformed, ec2.environment(), expect=1)
    assert refused.stderr.count("is not an EBS volume id") == 2


def test_the_longest_id_and_repeated_ids_are_answered(ec2):
    volume_id = ec2.add_volume("us-west-2c", "vol-" + "1" * 60)
    sources = [ebs(volume_id), ebs(f"aws:///{volume_id}"), csi("ebs.csi.aws.com", volume_id)]
    assert label_sources(AWS, sources, ec2.environment()).zones == ["us-west-2c"] * 3


def test_pages_of_a_filter_are_followed_even_when_empty(ec2):
    ec2.filtered_page = 2
    ids = ec2.add_volumes(7)
    ec2.hidden = set(ids[2:4])
    result = label_sources(AWS, [ebs(each) for each in ids], ec2.environment(), expect=1)
    assert result.zones == [None if each in ec2.hidden else ec2.volumes[each] for each in ids]


def test_an_endpoint_that_lacks_managed_resources_is_asked_without(ec2):
    unknown = Fault(400, error_body("UnknownParameter"))
    ec2.fail(unknown, when=lambda request: "IncludeManagedResources" in request.form)
    result = label_sources(AWS, [ebs(ec2.add_volume("us-west-2a"))], ec2.environment())
    assert result.zones == ["us-west-2a"]


def test_a_backfill_takes_under_one_call_for_100_pvs(ec2):
    ids = random.Random(1).sample(ec2.add_volumes(12_000), 10_000)
    result = label_sources(AWS, [ebs(each) for each in ids], ec2.environment())
    assert result.zones == [ec2.volumes[each] for each in ids]
    assert ec2.calls <= 100


@pytest.mark.tsan
def test_a_run_of_admissions_is_answered_by_reading_ahead(ec2, serve):
    ids = random.Random(1).sample(ec2.add_volumes(2000), 200)
    replica = serve(*AWS, "--controller=false", env=ec2.environment())
    for volume_id in ids:
        assert ec2.volumes[volume_id] in admit_source(replica, ebs(volume_id))
    assert ec2.calls < 50
    assert "us-west-2c" in admit_source(replica, ebs(ec2.add_volume("us-west-2c")))
