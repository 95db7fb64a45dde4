"""Limits on dumps and selectors: taken at the limit, and refused past it in little memory."""

import json

from bed import objects
from bed.objects import list_of
from bed.release import run_capped

CAP_MIB = 96


def dump(*items):
    return json.dumps(list_of(objects.node("other"), *items))


def test_claims_of_a_pod():
    def explain(count, expect):
        pod = objects.pod("app")
        pod["spec"]["volumes"] = [
            {"name": f"v{i}", "persistentVolumeClaim": {"claimName": f"c{i}"}} for i in range(count)
        ]
        stdin = dump(pod, objects.claim("other"))
        return run_capped(CAP_MIB, "explain", "pod/app", "-f-", stdin=stdin, expect=expect)

    assert "c255" in explain(256, expect=1).stdout
    for count in (257, 20_000):
        assert "256" in explain(count, expect=2).stderr


def test_a_dump_with_many_pods_and_events():
    def event(number):
        about = {"kind": "Pod", "namespace": "default", "name": f"p{number % 2000}"}
        fields = {"type": "Warning", "reason": "FailedScheduling", "message": "no node fits " * 20}
        name = f"e{number}"
        return objects.resource(
            "v1", "Event", name, namespace="default", involvedObject=about, **fields
        )

    items = [*(objects.pod(f"p{i}", f"c{i}") for i in range(2000)), *map(event, range(10_000))]
    items.append(objects.claim("other"))
    command = (CAP_MIB, "explain", "pod/p1999", "-f-")
    assert "c1999" in run_capped(*command, stdin=dump(*items), expect=1).stdout

    bulky = event(0) | {"related": [0] * 1_000_000}
    assert "too many values" in run_capped(*command, stdin=dump(bulky), expect=2).stderr


def test_json_before_the_first_yaml_on_a_pipe(tmp_path):
    def padded(length):
        return f"{dump().ljust(length)}\n---\nkind: Node\napiVersion: v1\nmetadata: {{name: n}}\n"

    def nodes_in(source, **options):
        result = run_capped(CAP_MIB, "audit", "-ojson", "-f", source, expect=0, **options)
        return result.json()["summary"]["nodes"]

    assert nodes_in("-", stdin=padded((16 << 20) - 16)) == 2
    longer = padded(17 << 20)
    refusal = run_capped(CAP_MIB, "audit", "-f-", stdin=longer, expect=2).stderr
    assert "standard input:2: not valid JSON" in refusal
    (tmp_path / "dump").write_text(longer)
    assert nodes_in(tmp_path / "dump") == 2


def test_length_of_a_selector():
    def audit(length, expect):
        flag = f"--without-nodes={('!a,' * 21_844 + 'pool').ljust(length)}"
        nodes = dump(objects.node("n", labels={"pool": "old"}), objects.pv("pv", objects.nfs("f")))
        return run_capped(CAP_MIB, "audit", flag, "-f-", stdin=nodes, expect=expect)

    assert "PVs: 1" in audit(65_536, expect=0).stdout
    assert "limit of 65536 bytes" in audit(65_537, expect=2).stderr
