"""`pv-labeler label` with the static provider: formats, folders, -i and bad input."""

import json
import os
from collections import Counter

import pytest
import yaml

from bed.objects import REGION, ZONE, affinity, labels_of, list_of, nfs, pinned_zones, pv, resource
from bed.program import run

INVENTORY = """\
version: 1
region: east
volumes:
  - {nfs: {server: a.example}, zone: rack-a}
  - {nfs: {server: one.example}, zone: "1"}
"""

BEFORE = """\
# Größe: keep in step with the claim
apiVersion: v1
kind: PersistentVolume
metadata:
  name: data  # billed by name
spec:
  accessModes: [ReadWriteOnce]

  nfs:
    server: 'a.example'
    path: /export
"""

AFTER = """\
# Größe: keep in step with the claim
apiVersion: v1
kind: PersistentVolume
metadata:
  name: data  # billed by name
  labels:
    topology.kubernetes.io/region: east
    topology.kubernetes.io/zone: rack-a
  annotations:
    pv-labeler/added: "topology.kubernetes.io/region,topology.kubernetes.io/zone"
spec:
  accessModes: [ReadWriteOnce]

  nfs:
    server: 'a.example'
    path: /export
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: topology.kubernetes.io/region
          operator: In
          values:
          - east
        - key: topology.kubernetes.io/zone
          operator: In
          values:
          - rack-a
"""

OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}   # as it was\n"
VOLUME = pv("data", nfs("a.example"))


@pytest.fixture
def label(tmp_path_factory, tmp_path):
    inventory = tmp_path_factory.mktemp("inventory") / "inventory.yaml"
    inventory.write_text(INVENTORY)

    def call(*args, expect=0, **options):
        provider = ("--cloud-provider=static", "--cloud-config", inventory)
        return run("label", *provider, *args, cwd=tmp_path, expect=expect, **options)

    return call


@pytest.fixture
def write(tmp_path):
    def call(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return call


def test_yaml_keeps_every_other_byte_and_a_second_run_changes_nothing(label):
    layout = f"---\n{OTHER}---\n# blank\n---\n%s...\n"
    result = label("-f", "-", stdin=layout % BEFORE)
    assert (result.stdout, result.stderr) == (layout % AFTER, "")
    assert label("-f", "-", stdin=result.stdout).stdout == result.stdout


def test_a_pv_that_the_next_object_hides_is_warned_of(label):
    result = label("-f", "-", stdin=BEFORE + OTHER)
    assert result.stdout == BEFORE + OTHER
    assert f"standard input:{len(BEFORE.splitlines()) + 1}: a second apiVersion" in result.stderr


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_keeps_its_layout(label, indent):
    result = label("-f", "-", stdin=json.dumps(VOLUME, indent=indent))
    assert pinned_zones(result.json()) == ["rack-a"]
    assert result.stdout == json.dumps(result.json(), indent=indent)


def test_a_zone_that_looks_like_a_number_stays_a_string(label):
    (labelled,) = label("-f", "-", "-o", "yaml", stdin=pv("a", nfs("one.example"))).documents()
    assert labels_of(labelled) == {REGION: "east", ZONE: "1"}
    assert pinned_zones(labelled) == ["1"]


def test_one_document_gives_one_json_object_and_several_give_a_list(label):
    assert label("-f", "-", "-o", "json", stdin=f"---\n{BEFORE}---\n").json() == yaml.safe_load(
        AFTER
    )
    assert label("-f", "-", "-o", "json", stdin=f"{BEFORE}---\n{OTHER}").json() == {
        "apiVersion": "v1",
        "kind": "List",
        "items": [yaml.safe_load(AFTER), yaml.safe_load(OTHER)],
    }


def test_lists_and_json_streams(label):
    bare = {key: VOLUME[key] for key in ("metadata", "spec")}
    typed = {"apiVersion": "v1", "kind": "PersistentVolumeList", "items": [bare]}
    foreign = {**VOLUME, "apiVersion": "example.com/v1"}
    plain = list_of(VOLUME, foreign)
    assert pinned_zones(label("-f", "-", stdin=typed).json()["items"][0]) == ["rack-a"]

    stream = "\n".join(map(json.dumps, [typed, plain]))
    items = label("-f", "-", "-o", "json", stdin=stream).json()["items"]
    assert [pinned_zones(each) for each in items] == [["rack-a"], ["rack-a"], []]
    assert items[0] == items[1]
    assert len(label("-f", "-", "-o", "yaml", stdin=stream).documents()) == 2


def test_volumes_that_share_an_anchor_get_their_own_zones(label):
    text = """\
kind: List
items:
- &first
  kind: PersistentVolume
  metadata: {name: a, labels: &labels {team: x}}
  spec: &spec
    nfs: {server: a.example}
- <<: *first
  metadata: {name: b, labels: *labels}
  spec:
    <<: *spec
    nfs: {server: one.example}
- {kind: ConfigMap, metadata: {labels: *labels}}
"""
    first, second, other = label("-f", "-", stdin=text).documents()[0]["items"]
    assert (labels_of(first)[ZONE], pinned_zones(first)) == ("rack-a", ["rack-a"])
    assert (labels_of(second)[ZONE], pinned_zones(second)) == ("1", ["1"])
    assert labels_of(other) == {"team": "x"}


def test_a_conflict_is_named_and_printed_unchanged_while_the_rest_is_done(label, write):
    wrong = yaml.safe_dump(pv("wrong", nfs("a.example"), nodeAffinity=affinity({ZONE: "rack-b"})))
    write("pvs.yaml", f"{BEFORE}---\n{wrong}")
    result = label("-f", "pvs.yaml", expect=1)
    assert result.stdout == f"{AFTER}---\n{wrong}"
    assert all(part in result.stderr for part in ("pvs.yaml:13: wrong: ", "rack-a", "rack-b"))

    corrected = label("-f", "pvs.yaml", "--on-conflict=correct").documents()[1]
    assert pinned_zones(corrected) == ["rack-a"]


def test_without_a_provider_pinned_volumes_are_still_labelled():
    volume = pv("data", nfs("a.example"), nodeAffinity=affinity({ZONE: "rack-b"}))
    result = run("label", "-f", "-", stdin=volume, expect=0)
    assert labels_of(result.json()) == {ZONE: "rack-b"}
    assert "--cloud-provider" in result.stderr


def test_a_repository_is_walked_in_order_and_only_manifests_are_read(label, write, tmp_path):
    def named(name):
        return json.dumps(resource("v1", "ConfigMap", name))

    write("repo/b/deep/pv.YML", BEFORE.rstrip())
    write("repo/a.json", named("a"))
    write("repo/c.yaml", f"%YAML 1.1\n---\n{OTHER}")
    write("repo/.git/pv.yaml", BEFORE)
    write("repo/README.md", BEFORE)
    write("repo/chart/values.yaml", "replicas: 2\nservice: {kind: NodePort}\n")
    write("repo/chart/claim.yaml", "{{- if .Values.on }}\nkind: PersistentVolumeClaim\n{{- end }}")
    write("repo/chart/pv.yaml", "kind: PersistentVolume\nmetadata:\n  name: {{ .Release.Name }}\n")
    write("repo/tsconfig.json", '{"kind": 1, /* not JSON */}')
    (tmp_path / "repo/loop").symlink_to(".")
    (tmp_path / "repo/dangling.yaml").symlink_to("nowhere")
    (tmp_path / "repo/same.yaml").symlink_to("b/deep/pv.YML")
    os.mkfifo(tmp_path / "repo/pipe.yaml")

    result = label("-f", "repo", "-f", "repo/a.json", "-f", "-", stdin=named("last"))
    documents = result.documents()
    assert [each["metadata"]["name"] for each in documents] == ["a", "data", "other", "last"]
    assert AFTER in result.stdout
    (warning,) = result.stderr.splitlines()
    assert "repo/chart/pv.yaml: skipped, as it is a template" in warning


def test_in_place_touches_only_files_that_change(label, write, tmp_path):
    changed, same = write("real/pv.yaml", BEFORE), write("repo/done.yaml", f"{AFTER}---\n{OTHER}")
    changed.chmod(0o640)
    (tmp_path / "repo/link.yaml").symlink_to(changed)
    untouched = same.stat()

    result = label("-i", "-f", "repo")
    assert (result.stdout, changed.read_text()) == ("", AFTER)
    assert "link.yaml" in result.stderr and "done.yaml" not in result.stderr
    assert changed.stat().st_mode & 0o777 == 0o640
    assert (same.stat().st_ino, same.stat().st_mtime_ns) == (
        untouched.st_ino,
        untouched.st_mtime_ns,
    )
    assert os.listdir(changed.parent) == ["pv.yaml"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_windows_files_keep_their_encoding_in_place_and_print_as_utf8(label, write, encoding):
    path = write("pv.yaml", BEFORE.replace("\n", "\r\n").encode(encoding))
    wanted = AFTER.replace("\n", "\r\n")
    assert label("-f", path).stdout == wanted
    label("-i", "-f", path)
    assert path.read_bytes() == wanted.encode(encoding)


BOMB = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
BAD = {
    "malformed": (BEFORE + " oops: [\n", "bad.yaml:12: not valid YAML"),
    "truncated-yaml": (BEFORE[:-22], "not valid YAML"),
    "truncated-json": (json.dumps(VOLUME)[:-9], "bad.yaml:1: not valid JSON"),
    "latin-1": (BEFORE.encode("latin-1"), "bad.yaml:1: the text is not valid UTF-8"),
    "binary": (BEFORE + "\0\1", "bad.yaml:12: not valid YAML"),
    "text": (f"{BEFORE}---\nhello\n", "bad.yaml:13: expected a Kubernetes object"),
    "deep": (BEFORE + "x: " + "[" * 500_000, "limit of 100 levels"),
    "aliases": (f"{BEFORE}a0: &a0 x\n{BOMB}", "too many values or aliases"),
    "wrong-shape": (BEFORE.replace("  name:", "  labels: [a]\n  name:"), "bad.yaml:2: data: "),
    "uneditable": (BEFORE + "  note: |\n    no final newline", "cannot be edited"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_named_and_nothing_is_printed_or_written(label, write, name):
    content, cause = BAD[name]
    good = write("a-good.yaml", BEFORE)
    write("bad.yaml", content)
    for arguments in (("-f", good, "-f", "bad.yaml"), ("-i", "-f", ".")):
        result = label(*arguments, expect=2)
        assert cause in result.stderr
        assert (result.stdout, good.read_text()) == ("", BEFORE)


def test_an_oversized_file_is_refused_unread(label, write):
    os.truncate(write("huge.yaml", BEFORE), 8 << 30)
    assert "huge.yaml is larger than the limit of 1024 MiB" in label("-f", ".", expect=2).stderr


def test_thousands_of_volumes_in_one_file(label):
    result = label("-f", "-", stdin="---\n".join([BEFORE] * 2000))
    assert Counter(result.stdout.split("---\n")) == {AFTER: 2000}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "-f FILE"),
        (("-f", "a.yaml", "b.yaml"), "-f b.yaml"),
        (("-f", "absent.yaml"), "absent.yaml: No such file"),
        (("-i", "-f", "-"), "standard input"),
        (("-i", "-f", "/dev/null"), "not a regular file"),
        (("-i", "-o", "json", "-f", "."), "cannot go with -o"),
    ],
)
def test_bad_usage(label, arguments, cause):
    assert cause in label(*arguments, expect=2).stderr


def test_input_with_no_volume_draws_a_warning(label):
    result = label("-f", "-", stdin=OTHER)
    assert result.stdout == OTHER
    assert "no PersistentVolume" in result.stderr


def test_check_names_what_would_change_and_writes_nothing(label, write):
    done, due = write("k8s/done.yaml", AFTER), write("k8s/due.yaml", f"{OTHER}---\n{BEFORE}")
    result = label("--check", "-f", "k8s", expect=1)
    assert result.stdout == "" and done.name not in result.stderr
    assert "k8s/due.yaml:6: data: would be labelled and pinned to zone rack-a" in result.stderr
    assert due.read_text() == f"{OTHER}---\n{BEFORE}"

    label("-i", "-f", "k8s")
    result = label("--check", "-f", "k8s")
    assert (result.stdout, result.stderr) == ("", "")
    label("--check", "-f-", stdin=BEFORE, expect=1)
    for flag in ("-i", "-oyaml"):
        assert "cannot go with" in label("--check", flag, "-f", "k8s", expect=2).stderr
