"""audit and migrate on dumps."""

import contextlib
import json
import os
import pty
import re
import subprocess

import pytest
import yaml

from bed import objects
from bed.objects import BETA_ZONE, HELD, REGION, ZONE, affinity, list_of
from bed.program import PROGRAM, clean_environment, run
from bed.stuck_pods import DRIVER, REGION_NAME, A, B, E
from fakes.azure import Azure
from fakes.ec2 import DENIED

NODES = [objects.node(zone[-1], zone, REGION_NAME) for zone in (A, B)]


def placed(name, source, zone, **labels):
    labels = {ZONE: zone, REGION: REGION_NAME, **labels}
    return objects.pv(name, source, labels, nodeAffinity=affinity({ZONE: zone}))


def audit(document, *flags, ec2=None, expect=1):
    cloud = ["--cloud-provider=aws"] if ec2 else []
    env = ec2 and ec2.environment()
    return run("audit", "-f-", *cloud, *flags, stdin=document, env=env, expect=expect)


def codes(result):
    return {(each["pv"], each["code"], each["severity"]) for each in result.json()["findings"]}


def test_every_code(ec2):
    def disk(zone):
        return objects.csi(DRIVER, ec2.add_volume(zone))

    beta = placed("beta", disk(A), A)
    beta["spec"]["nodeAffinity"] = affinity({BETA_ZONE: A})
    wide = placed("wide", disk(A), A)
    wide["spec"]["nodeAffinity"] = affinity({ZONE: [A, B]})
    reason = {"pv-labeler/held-reason": "denied: UnauthorizedOperation"}
    document = list_of(
        *NODES,
        beta,
        wide,
        placed("fine", disk(A), A),
        placed("ignored", disk(B), A, **{"pv-labeler/ignore": "true"}),
        objects.pv("share", objects.nfs("filer")),
        objects.pv("bare", disk(B)),
        objects.pv("held", disk(B), {HELD: "true", REGION: "pv-labeler-held"}, reason),
        placed("wrong", disk(B), A),
        placed("gone", objects.csi(DRIVER, ec2.new_id()), A),
        placed("typo", objects.csi(DRIVER, "not an id"), A),
        placed("far", disk(E), E),
    )
    result = audit(document, "-o", "json", ec2=ec2)
    assert codes(result) == {
        ("bare", "unlabelled", "warning"),
        ("bare", "unpinned", "warning"),
        ("wide", "unpinned", "warning"),
        ("beta", "beta-keys", "error"),
        ("held", "held", "error"),
        ("wrong", "wrong-zone", "error"),
        ("gone", "missing-disk", "error"),
        ("typo", "lookup-failed", "error"),
        ("far", "no-matching-node", "error"),
    }
    assert all(each["message"] and each["fix"] for each in result.json()["findings"])
    summary = result.json()["summary"]
    assert (summary["pvs"], summary["ignored"], summary["errors"]) == (11, 1, 6)
    assert {"zone": E, "nodes": 0, "pvs": 1, "findings": 1} in summary["zones"]


def test_denied_is_never_reported_as_missing(ec2):
    """kubernetes-sigs/aws-ebs-csi-driver#918"""
    ec2.fail(DENIED)
    result = audit(list_of(*NODES, placed("data", objects.ebs(ec2.new_id()), A)), "-ojson", ec2=ec2)
    assert codes(result) == {("data", "lookup-failed", "warning")}
    assert "UnauthorizedOperation" in result.json()["findings"][0]["message"]


def test_an_unzoned_azure_disk_is_reported_beside_zonal_nodes(tmp_path):
    """kubernetes/kubernetes#97080"""
    with Azure() as azure:
        region = azure.location
        source = objects.csi("disk.csi.azure.com", azure.add_disk("d"))
        volume = objects.pv(
            "data", source, {REGION: region}, nodeAffinity=affinity({REGION: region})
        )
        volume["spec"]["claimRef"] = {"namespace": "shop", "name": "db"}
        volume["status"] = {"phase": "Bound"}
        old, new = objects.node("old", "0", region), objects.node("new", f"{region}-1", region)
        command, env = ("audit", "-f-", *azure.flags(tmp_path)), azure.environment()
        run(*command, stdin=list_of(volume, old), env=env, expect=0)
        report = run(*command, stdin=list_of(volume, old, new), env=env, expect=1).stdout
    assert f"cannot attach to zonal nodes, but its pod may be put on those in {region}-1" in report
    assert "pv-labeler move" not in report


def test_it_says_what_it_could_not_check():
    volumes = [objects.pv("bare", objects.ebs("vol-1")), placed("fine", objects.ebs("vol-2"), A)]
    result = audit(list_of(*volumes), "-ojson")
    assert codes(result) == {("bare", "unlabelled", "warning"), ("bare", "unpinned", "warning")}
    nodes, disks = result.json()["summary"]["unchecked"]
    assert nodes.startswith("nodes: ")
    assert disks == (
        "the disks of 2 PVs: no --cloud-provider answers for awsElasticBlockStore; "
        "add --cloud-provider=aws"
    )


@pytest.mark.parametrize(("version", "found"), [("v1.30.2-gke.1", True), ("v1.22.0", False)])
def test_csi_migration_is_inferred_from_the_kubelets_version(version, found):
    """kubernetes/kubernetes#124721"""
    node = objects.node("n", A, REGION_NAME)
    node["status"]["nodeInfo"] = {"kubeletVersion": version}
    volume = placed("data", {"gcePersistentDisk": {"pdName": "d"}}, A)
    report = audit(list_of(node, volume), expect=int(found)).stdout
    assert ("topology.gke.io/zone" in report and "pd.csi.storage.gke.io" in report) == found
    assert ("Not checked: CSI migration" in report) != found


ITEMS = [*NODES, objects.pv("bare", objects.ebs("vol-1")), placed("far", objects.nfs("f"), E)]
AS_JSON, AS_YAML = json.dumps(list_of(*ITEMS), indent=4), yaml.safe_dump(list_of(*ITEMS))
FOREIGN = objects.resource("longhorn.io/v1beta2", "Node", "x", labels={ZONE: E})
VARIANTS = {
    "yaml": AS_YAML,
    "windows": "\ufeff" + AS_YAML.replace("\n", "\r\n"),
    "powershell": AS_JSON.replace("\n", "\r\n").encode("utf-16"),
    "documents": "# saved\n---\n" + yaml.safe_dump_all(reversed(ITEMS)) + "---\n",
    "appended": json.dumps(list_of(*ITEMS[2:])) + "\n" + json.dumps(list_of(*NODES)),
    "twice": AS_JSON + AS_JSON,
    "other kinds": json.dumps(list_of(*ITEMS, FOREIGN, objects.claim("c"))),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_dump_reads_the_same_however_it_was_saved(name):
    assert audit(VARIANTS[name]).stdout == audit(AS_JSON).stdout


def test_dumps_can_be_separate_files(tmp_path):
    (tmp_path / "nodes.json").write_text(json.dumps(list_of(*NODES)))
    result = audit(list_of(*ITEMS[2:]), "-f", tmp_path / "nodes.json")
    assert result.stdout == audit(AS_JSON).stdout


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "standard input is empty"),
        ("NAME  CAPACITY\ndata  1Gi\n", "standard input"),
        (AS_JSON[:-40], "standard input:"),
        (json.dumps(list_of(objects.claim("c"))), "holds no PV and no node"),
        (json.dumps(objects.pv("p", objects.nfs("f"), nodeAffinity=[])), "must be a mapping"),
    ],
    ids=["empty", "table", "cut", "claims", "shape"],
)
def test_a_bad_dump_is_refused_rather_than_found_clean(text, complaint):
    assert complaint in audit(text, expect=2).stderr


UNPINNED = [objects.pv(name, objects.csi(DRIVER, f"vol-{name}")) for name in "ab"]
PVS_AS_YAML = yaml.safe_dump(list_of(*UNPINNED))


@pytest.mark.parametrize("command", ["audit", "migrate"])
@pytest.mark.parametrize(
    "text",
    [
        PVS_AS_YAML[: PVS_AS_YAML.rindex("- apiVersion")],
        json.dumps([{key: pv[key] for key in ("metadata", "spec")} for pv in UNPINNED]),
    ],
    ids=["cut-before-its-kind", "items-of-a-raw-list"],
)
def test_a_dump_without_kinds_is_refused_beside_a_good_one(command, text, tmp_path):
    (tmp_path / "pvs").write_text(text)
    done = run(command, "-f", tmp_path / "pvs", "-f-", stdin=list_of(*NODES), expect=2)
    assert "pvs:1: this object has no kind" in done.stderr


def test_yaml_lists_in_one_file_need_a_separator():
    nodes, line = yaml.safe_dump(list_of(*NODES)), PVS_AS_YAML.count("\n") + 1
    complaint = f"standard input:{line}: a second apiVersion"
    assert complaint in audit(PVS_AS_YAML + nodes, expect=2).stderr
    assert "PVs: 2" in audit(f"{PVS_AS_YAML}---\n{nodes}", expect=None).stdout


def test_a_merged_api_version_may_be_overridden_in_a_dump():
    assert "PVs: 2" in audit("<<: {apiVersion: v0}\n" + PVS_AS_YAML, expect=None).stdout


def test_an_empty_cluster_is_clean():
    assert "PVs: 0" in audit(list_of(), expect=0).stdout


def test_the_table_stays_aligned_and_terminal_safe(ec2):
    names = ["a", "x" * 70, "bell\a\x1b[31m\nred", "宽字符", "$(touch pwned)", "--all"]
    volumes = [placed(name, objects.csi(DRIVER, ec2.add_volume(B)), A) for name in names]
    for each in volumes:
        each["metadata"]["uid"] = "u"
    report = audit(list_of(*NODES, *volumes), ec2=ec2).stdout
    heading, *rows = report.split("\n\n")[0].splitlines()
    assert [row.index("wrong-zone") for row in rows] == [heading.index("CODE")] * len(names)
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", report)
    assert re.findall(r"pv-labeler repair pv/(\S*) ", report) == names[:2]


def on_a_terminal(*args, env):
    ours, theirs = pty.openpty()
    streams = {"stdout": theirs, "stderr": theirs}
    with subprocess.Popen([PROGRAM, *args], env=clean_environment(env), **streams):
        os.close(theirs)
        output = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while chunk := terminal.read(4096):
                output += chunk
    return output.decode()


def test_colour_and_progress_appear_only_on_a_terminal(ec2, tmp_path):
    document = list_of(*NODES, placed("wrong", objects.ebs(ec2.add_volume(B)), A))
    (path := tmp_path / "dump.json").write_text(json.dumps(document))
    command = ("audit", "--cloud-provider=aws", "-f", path)

    shown = on_a_terminal(*command, env=ec2.environment())
    assert "\x1b[31merror" in shown and "Looking up disks [" in shown
    assert "\x1b[31m" not in on_a_terminal(*command, env=ec2.environment() | {"NO_COLOR": "1"})
    piped = audit(document, ec2=ec2)
    assert "\x1b" not in piped.stdout and piped.stderr == ""


def test_many_pvs_on_many_nodes():
    host = "kubernetes.io/hostname"
    nodes = [objects.node(f"n{index}", A, REGION_NAME) for index in range(500)]
    volumes = [
        objects.pv(f"p{index}", objects.nfs("f"), nodeAffinity=affinity({host: f"n{index % 501}"}))
        for index in range(5010)
    ]
    found = audit(list_of(*nodes, *volumes), "-ojson").json()["findings"]
    assert {each["pv"] for each in found} == {f"p{500 + 501 * index}" for index in range(10)}


def test_migrate_previews_a_dump_but_never_applies_one():
    volume = objects.pv("old", objects.nfs("f"), nodeAffinity=affinity({BETA_ZONE: A}))
    document = list_of(*NODES, volume)
    assert run("migrate", "-f-", stdin=document, expect=0).stdout.startswith(
        f"pv/old: rename beta keys\n- affinity  {BETA_ZONE} In [{A}]\n+ affinity  {ZONE} In [{A}]\n"
    )
    assert "previewed" in run("migrate", "-f-", "--apply", stdin=document, expect=2).stderr
    assert "no PV olt" in run("migrate", "-f-", "olt", stdin=document, expect=2).stderr


@pytest.mark.parametrize("operands", [[], ["db-0"], ["service/db"], ["pod/"]])
def test_explain_says_how_to_name_its_subject(operands):
    assert "pod/NAME, pvc/NAME, pv/NAME" in run("explain", *operands, expect=2).stderr
