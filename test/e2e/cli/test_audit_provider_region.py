"""The region in which a provider looks: one that is wrong, and one that the nodes give."""

from bed import objects
from bed.audits import (
    NODES,
    audit,
    ebs_csi,
    placed,
    report,
    with_code,
)
from bed.objects import list_of
from bed.program import run
from bed.stuck_pods import REGION_NAME, A


def test_a_wrong_region_is_one_error_and_no_missing_disk(ec2):
    items = [placed(f"p{index}", ebs_csi(ec2.new_id())) for index in range(50)]
    (finding,) = report(items, ec2=ec2, env={"AWS_REGION": "eu-west-1"})["findings"]
    assert (finding["code"], finding["severity"]) == ("wrong-region", "error")
    assert f"region eu-west-1, but the nodes are in {REGION_NAME}, so 50 PVs" in finding["message"]
    assert len(finding["otherPvs"]) == 50
    assert len(with_code("missing-disk", items, ec2=ec2)) == 50


def test_with_no_region_set_the_nodes_give_it(ec2):
    items, unset = [placed("data", ebs_csi(ec2.add_volume(A)))], {"AWS_REGION": None}
    for flags in ([], ["--orphans"]):
        assert report(items, *flags, ec2=ec2, env=unset, expect=0)["findings"] == []
    assert all(f"/{REGION_NAME}/ec2/" in each.headers["Authorization"] for each in ec2.requests)
    for nodes in ([objects.node("n", A, "dc1")], [*NODES, objects.node("n", "x", "eu-west-1")]):
        assert "no AWS region" in audit(items, ec2=ec2, env=unset, nodes=nodes).stdout


def test_explain_names_a_wrong_region_and_does_not_call_the_pv_well(ec2):
    document = list_of(*NODES, placed("data", ebs_csi(ec2.new_id())))
    env = ec2.environment() | {"AWS_REGION": "eu-west-1"}
    result = run(
        "explain", "pv/data", "-f-", "--cloud-provider=aws", stdin=document, env=env, expect=1
    )
    assert "in the region eu-west-1" in result.stdout and "is missing" not in result.stdout
