"""What audit and migrate make of PVs on which a careless fix would do harm."""

import json
import shlex

import pytest

from bed import objects
from bed.objects import BETA_REGION, BETA_ZONE, PROVISIONED_BY, REGION, ZONE, affinity, list_of
from bed.program import run
from fakes.azure import Azure
from fakes.server import Fault

HOST = "kubernetes.io/hostname"
NODES = [objects.node(f"n-{zone}", zone, "dc1") for zone in "ab"]
INVENTORY = {
    "version": 1,
    "volumes": [
        {"nfs": {"server": "other-region"}, "zone": "a", "region": "RegionOne"},
        {"nfs": {"server": "in-a"}, "zone": "a", "region": "dc1"},
        {"nfs": {"server": "in-b"}, "zone": "b", "region": "dc1"},
    ],
}


def bound(source, labels=None, *terms, **fields):
    pin = affinity(*terms) if terms else None
    volume = objects.pv("data", source, labels, nodeAffinity=pin, **fields)
    volume["metadata"]["uid"] = "6f1d"
    return volume | {"status": {"phase": "Bound"}}


def audit(*items, flags=(), env=None):
    result = run("audit", "-f-", "-ojson", *flags, stdin=list_of(*items), env=env)
    findings = result.json()["findings"]
    assert result.returncode == bool(findings)
    return findings


def verdicts(findings):
    return [(each["code"], each["severity"]) for each in findings]


@pytest.fixture
def static(tmp_path):
    (path := tmp_path / "inventory.yaml").write_text(json.dumps(INVENTORY))
    return ["--cloud-provider=static", f"--cloud-config={path}"]


def test_no_repair_is_advised_that_would_leave_the_pv_with_no_node(static):
    volume = bound(objects.nfs("in-b"), None, {ZONE: "a", HOST: "n-a"})
    (finding,) = audit(*NODES, volume, flags=static)
    assert verdicts([finding]) == [("wrong-zone", "error")]
    assert "\n" not in finding["fix"] and f"{HOST} In [n-a]" in finding["fix"]


def test_no_repair_is_advised_for_a_volume_that_is_attached_where_it_is_pinned(static):
    volume = bound(objects.nfs("in-b"), None, {ZONE: "a"})
    spec = {"attacher": "x", "nodeName": "n-a", "source": {"persistentVolumeName": "data"}}
    attachment = objects.resource(
        "storage.k8s.io/v1", "VolumeAttachment", "a", spec=spec, status={"attached": True}
    )
    assert "\npv-labeler repair pv/data --apply" in audit(*NODES, volume, flags=static)[0]["fix"]
    (finding,) = audit(*NODES, volume, attachment, flags=static)
    assert "\n" not in finding["fix"] and "node n-a, which the volume is" in finding["fix"]


def test_commands_need_the_uid_and_for_a_sites_names_the_nodes(static):
    volume = bound(objects.nfs("in-b"), None, {ZONE: "a"})
    (finding,) = audit(volume, flags=static)
    assert "\n" not in finding["fix"] and "the nodes are not known" in finding["fix"]
    volume = bound(objects.nfs("in-b"), {ZONE: "a", REGION: "dc1"}, {ZONE: "b"})
    del volume["metadata"]["uid"]
    (finding,) = audit(*NODES, volume, flags=static)
    assert "\n" not in finding["fix"] and "metadata.uid" in finding["fix"]


def test_the_repair_command_has_the_flags_of_this_run(static, tmp_path):
    volume = bound(objects.nfs("in-b"), None, {ZONE: "a"})
    (tmp_path / "inventory.yaml").rename(config := tmp_path / "it's here.yaml")
    flags = ["--cloud-provider=static,aws", f"--cloud-config=static={config.name}"]
    flags += ["--zone-map=x=a,b", "--context=prod"]
    command = ["audit", "-f-", "-ojson", *flags]
    result = run(
        *command, stdin=list_of(*NODES, volume), cwd=tmp_path, env={"AWS_REGION": "us-west-2"}
    )
    assert shlex.split(result.json()["findings"][0]["fix"].partition("\n")[2]) == [
        *["pv-labeler", "repair", "pv/data", "--apply", "--cloud-provider=static"],
        *[f"--cloud-config=static={config}", "--cloud-provider=aws", *flags[2:]],
    ]
    config.rename(tmp_path / "inventory.yaml")
    volume["metadata"]["name"] = "x; rm -rf"
    assert "\n" not in audit(*NODES, volume, flags=static)[0]["fix"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (objects.csi("ebs.csi.aws.com", "vol-1"), "`pv-labeler move pvc/db -n shop --to-zone a`."),
        (objects.ebs("vol-1"), "`pv-labeler repair pv/data --to-csi`, then run `pv-labeler move"),
        (objects.csi("cinder.csi.openstack.org", "1"), "--to-zone a`, with a snapshot class of"),
        (objects.csi("csi.hetzner.cloud", "1"), None),
        (objects.csi("example.com", "1"), None),
    ],
)
def test_move_is_named_where_the_driver_can_restore_elsewhere(source, words):
    volume = bound(source, None, {ZONE: "gone"}, claimRef={"namespace": "shop", "name": "db"})
    fix = audit(NODES[0], volume)[0]["fix"]
    assert fix.startswith("Add a node in gone")
    assert words in fix if words else "pv-labeler move" not in fix


@pytest.mark.parametrize(
    ("labels", "zones"),
    [({ZONE: "gone", REGION: "dc2"}, "gone"), (None, ["gone", "lost"])],
    ids=["another-region", "two-zones"],
)
def test_move_is_not_named_where_it_cannot_succeed(labels, zones):
    source, claim = objects.csi("pd.csi.storage.gke.io", "d"), {"namespace": "shop", "name": "db"}
    fix = audit(NODES[0], bound(source, labels, {ZONE: zones}, claimRef=claim))[0]["fix"]
    assert fix.startswith("Add a node in gone") and "pv-labeler move" not in fix


@pytest.mark.parametrize(
    ("labels", "term"),
    [({ZONE: "a", REGION: "dc1"}, {ZONE: "a"}), ({ZONE: "a"}, {ZONE: "a", REGION: "dc1"})],
    ids=["label", "affinity"],
)
def test_a_region_name_that_no_node_uses_is_no_conflict(static, labels, term):
    assert audit(*NODES, bound(objects.nfs("other-region"), labels, term), flags=static) == []


@pytest.mark.parametrize(
    "terms", [[{ZONE: "a"}, {ZONE: "b"}], [{ZONE: ["a", "b"]}]], ids=["two-terms", "one-term"]
)
def test_equal_affinities_get_one_verdict(static, terms):
    volume = bound(objects.nfs("in-a"), {ZONE: "a", REGION: "dc1"}, *terms)
    assert verdicts(audit(*NODES, volume, flags=static)) == [("unpinned", "warning")]


def test_migrate_renames_nothing_while_the_cloud_does_not_answer(ec2):
    zone = f"{ec2.region}a"
    volume = bound(objects.ebs(ec2.add_volume(zone)), None, {BETA_ZONE: zone})
    document = list_of(objects.node("a", zone, ec2.region), volume)
    command = ("migrate", "-f-", "--cloud-provider=aws")
    assert "To change: 1" in run(*command, stdin=document, env=ec2.environment(), expect=0).stdout
    ec2.fail(Fault(403, ""))
    report = run(*command, stdin=document, env=ec2.environment(), expect=1).stdout
    assert "refused: its disk could not be looked up: EC2" in report and "To change: 0" in report


@pytest.mark.parametrize("with_csi_node", [False, True])
@pytest.mark.parametrize("driver", ["blockvolume.csi.oraclecloud.com", "vpc.block.csi.ibm.io"])
def test_beta_keys_are_left_to_a_driver_that_still_sets_them(driver, with_csi_node):
    beta = {BETA_ZONE: "a", BETA_REGION: "dc1"}
    volume = bound(
        objects.csi(driver, "d"),
        {ZONE: "a", REGION: "dc1"},
        beta,
        annotations={PROVISIONED_BY: "x"},
    )

    def cluster(labels):
        csi_nodes = [objects.csi_node("a", {driver: list(labels)})] * with_csi_node
        return [objects.node("a", "a", "dc1", labels), *csi_nodes, volume]

    assert audit(*cluster(beta)) == []
    assert (
        "Nothing to change" in run("migrate", "-f-", stdin=list_of(*cluster(beta)), expect=0).stdout
    )
    assert verdicts(audit(*cluster({}))) == [("beta-keys", "error")]


def test_a_pin_by_the_zones_id_or_auto_modes_key_counts(ec2):
    zone, key = f"{ec2.region}b", "topology.ebs.csi.eks.amazonaws.com/zone"
    own = {key: zone, "topology.k8s.aws/zone-id": "usw2-az1"}
    source = objects.csi("ebs.csi.eks.amazonaws.com", ec2.add_volume(zone, zone_id="usw2-az1"))
    cloud = {"flags": ["--cloud-provider=aws"], "env": ec2.environment()}
    node = objects.node("b", zone, ec2.region, own)
    for key, right in own.items():
        labels = {ZONE: zone, REGION: ec2.region}
        assert audit(node, bound(source, labels, {key: right}), **cloud) == []
        (finding,) = audit(node, bound(source, labels, {key: "elsewhere"}), **cloud)
        assert finding["code"] == "wrong-zone"
        assert f"{key} In [{right}]" in finding["fix"]


def test_a_corrected_pin_keeps_the_drivers_key_beside_a_node_that_lacks_it(ec2):
    zone, key = f"{ec2.region}b", "topology.ebs.csi.aws.com/zone"
    nodes = [
        objects.node("auto", zone, ec2.region),
        objects.node("b", zone, ec2.region, {key: zone}),
    ]
    volume = bound(objects.csi("ebs.csi.aws.com", ec2.add_volume(zone)), None, {key: "elsewhere"})
    (finding,) = audit(*nodes, volume, flags=["--cloud-provider=aws"], env=ec2.environment())
    assert f"{key} In [{zone}]" in finding["fix"]


def test_a_pv_that_its_kubelet_refuses_is_unmountable():
    source = {"vsphereVolume": {"volumePath": "[ds] d.vmdk"}}
    key = "topology.csi.vmware.com/k8s-zone"
    node = objects.node("a", "a", "dc1", {key: "a"})
    (finding,) = audit(node, bound(source, {ZONE: "a"}, {key: "a"}))
    assert verdicts([finding]) == [("unmountable", "error")]
    assert f'"{ZONE}":null' in finding["fix"]
    assert audit(node, bound(source, None, {key: "a"})) == []


def test_an_azure_pv_pinned_to_fault_domains_gets_no_zone_label(tmp_path):
    with Azure() as azure:
        source = objects.csi("disk.csi.azure.com", azure.add_disk("d"))
        terms = [{ZONE: domain} for domain in "012"]
        volume = bound(source, None, *terms, annotations={PROVISIONED_BY: "disk.csi.azure.com"})
        volume["spec"]["capacity"] = {"storage": "10Gi"}
        (labelled,) = run("label", "-f-", stdin=volume, expect=0).documents()
        assert ZONE not in objects.labels_of(labelled)
        nodes = [objects.node(domain, domain, azure.location) for domain in "012"]
        findings = audit(*nodes, labelled, flags=azure.flags(tmp_path), env=azure.environment())
    assert [each["code"] for each in findings] == ["unlabelled"]
    assert findings[0]["message"].endswith(f"lacks the label {REGION}={azure.location}")
