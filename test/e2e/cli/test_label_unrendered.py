"""`label` writes nothing that a kustomize overlay or a template would make wrong."""

import subprocess

import pytest
import yaml

from bed.objects import ZONE, affinity, csi, nfs, pinned_zones, pv
from bed.program import run
from bed.tools import tool

INVENTORY = """\
version: 1
volumes:
  - {nfs: {server: live.example}, zone: b}
  - {nfs: {server: "*"}, zone: a}
  - {csi: {driver: "*"}, zone: a}
  - {csi: {volumeHandle: "*"}, zone: a}
"""
BASE = pv("jobs", nfs("base.example"))
NAMED = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "jobs"}}
PATCH = NAMED | {"spec": {"nfs": {"server": "live.example"}}}
OPERATIONS = [{"op": "replace", "path": "/spec/nfs/server", "value": "live.example"}]
TARGET = {"version": "v1", "kind": "PersistentVolume", "name": "jobs"}
LISTS_IT = {"resources": ["volume.yaml"]}
ADVICE = "render it first"


@pytest.fixture
def label(tmp_path_factory, tmp_path):
    inventory = tmp_path_factory.mktemp("inventory") / "inventory.yaml"
    inventory.write_text(INVENTORY)
    provider = ("--cloud-provider=static", "--cloud-config", inventory)
    return lambda *args, cwd=".", **more: run("label", *provider, *args, cwd=tmp_path / cwd, **more)


@pytest.fixture
def write(tmp_path):
    """Takes {name: text or document}. Returns a function that names the files changed since."""

    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def call(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(
                content if isinstance(content, str) else yaml.safe_dump(content)
            )
        before = contents()
        return lambda: {
            str(path.relative_to(tmp_path)) for path, _ in contents().items() - before.items()
        }

    return call


def overlay(files=None, **kustomization):
    return {
        "base/volume.yaml": BASE,
        "base/kustomization.yaml": LISTS_IT,
        "live/kustomization.yaml": {"resources": ["../base"]} | kustomization,
    } | (files or {})


SETTINGS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
OVERLAYS = {
    "patch file": overlay({"live/patch.yaml": PATCH}, patches=[{"path": "patch.yaml"}]),
    "strategic merge": overlay({"live/patch.yaml": PATCH}, patchesStrategicMerge=["patch.yaml"]),
    "inline": overlay(patches=[{"patch": yaml.safe_dump(PATCH)}]),
    "JSON patch": overlay(
        {"live/ops.yaml": OPERATIONS}, patchesJson6902=[{"path": "ops.yaml", "target": TARGET}]
    ),
    "target by pattern": overlay(
        patches=[{"patch": yaml.safe_dump(OPERATIONS), "target": {"kind": "Pers.*"}}]
    ),
    "replacement": overlay(
        {"live/settings.yaml": SETTINGS | {"data": {"server": "live.example"}}},
        resources=["../base", "settings.yaml"],
        replacements=[
            {
                "source": {"kind": "ConfigMap", "fieldPath": "data.server"},
                "targets": [{"select": TARGET, "fieldPaths": ["spec.nfs.server"]}],
            }
        ],
    ),
    "component": overlay(
        {
            "part/patch.yaml": PATCH,
            "part/kustomization.yml": {"kind": "Component", "patches": [{"path": "patch.yaml"}]},
        },
        components=["../part"],
    ),
    "two layers": overlay(
        {"between/Kustomization": {"bases": ["../base/"]}},
        resources=["../between"],
        patches=[{"patch": yaml.safe_dump(PATCH)}],
    ),
}


@pytest.mark.parametrize("kind", OVERLAYS)
def test_a_patched_base_is_left_as_it_is_and_its_rendering_is_pinned(kind, label, write, tmp_path):
    changed = write(OVERLAYS[kind] | {"plain/volume.yaml": pv("plain", nfs("base.example"))})
    printed = label("-f", ".", expect=1)
    assert [
        each["metadata"]["name"]
        for each in printed.documents()
        if "spec" in each and pinned_zones(each)
    ] == ["plain"]

    result = label("-i", "-f", ".", expect=1)
    assert changed() == {"plain/volume.yaml"}
    (refusal,) = (line for line in result.stderr.splitlines() if "base/volume.yaml:" in line)
    assert "live/kustomization.yaml" in refusal and ADVICE in refusal

    command = [tool("kubectl"), "kustomize", tmp_path / "live"]
    rendered = subprocess.run(command, capture_output=True, check=True, env={}).stdout
    result = label("-f", "-", stdin=rendered, cwd="live", expect=0)
    assert (pinned_zones(result.documents()[-1]), result.stderr) == (["b"], "")


@pytest.mark.parametrize(
    ("cwd", "path"),
    [(".", "base"), (".", "base/disks"), ("base/disks", "volume.yaml"), (".", "link.yaml")],
)
def test_a_base_is_not_rewritten_though_no_overlay_is_in_sight(cwd, path, label, write, tmp_path):
    changed = write(
        {
            "base/disks/volume.yaml": BASE,
            "base/kustomization.yaml": "resources: [./disks/volume.yaml]",
        }
    )
    (tmp_path / "link.yaml").symlink_to("base/disks/volume.yaml")
    result = label("-i", "-f", path, cwd=cwd, expect=1)
    assert "base/kustomization.yaml lists it" in result.stderr and ADVICE in result.stderr
    assert changed() <= {"link.yaml"}
    assert yaml.safe_load((tmp_path / "link.yaml").read_text()) == BASE

    printed = label("-f", path, cwd=cwd, expect=0)
    assert pinned_zones(printed.documents()[-1]) == ["a"]
    assert "its pin is wrong in any overlay" in printed.stderr


@pytest.mark.parametrize(("layers", "said"), [(100, "the patches of"), (101, "limit of 100")])
def test_a_base_under_very_many_layers_is_not_pinned(layers, said, label, write):
    top = {"resources": ["../1"], "patches": [{"patch": "[]", "target": TARGET}]}
    files = {f"{n}/kustomization.yaml": {"resources": [f"../{n + 1}"]} for n in range(1, layers)}
    files[f"{layers}/kustomization.yaml"] = {"resources": ["../base/volume.yaml"]}
    write(files | {"top/kustomization.yaml": top, "base/volume.yaml": BASE})
    result = label("-f", "base/volume.yaml", "-f", "top", expect=1)
    assert BASE in result.documents() and said in result.stderr


def test_a_base_that_was_pinned_earlier_draws_a_warning(label, write):
    pinned = label("-f", "-", "-o", "yaml", stdin=BASE).stdout
    write(OVERLAYS["inline"] | {"base/volume.yaml": pinned})
    assert "its pin is wrong in any overlay" in label("-i", "-f", ".", expect=0).stderr


@pytest.mark.parametrize(
    "files",
    [
        {"patch.yaml": BASE, "kustomization.yaml": {"patches": [{"path": "patch.yaml"}]}},
        {"patch.yaml": BASE, "kustomization.yaml": {"transformers": ["elsewhere.yaml"]}},
        {"patch.yaml": BASE, "kustomization.yaml": "resources: [{{ .Files }}"},
        {"patch.yaml": NAMED | {"spec": {"csi": {"volumeHandle": "vol-1"}}}},
        {"patch.yaml": NAMED | {"spec": {"nfs": {"$patch": "replace", "server": "live.example"}}}},
    ],
)
def test_a_patch_is_not_labelled(files, label, write):
    changed = write(files)
    result = label("-f", "patch.yaml", expect=1)
    assert result.documents() == [files["patch.yaml"]] and ADVICE in result.stderr
    label("-i", "-f", "patch.yaml", expect=1)
    assert not changed()


def test_a_patch_is_not_rewritten_though_its_kustomization_is_out_of_sight(label, write):
    changed = write({"patch.yaml": PATCH})
    assert "like a patch" in label("-i", "-f", ".", expect=1).stderr
    assert not changed()


@pytest.mark.parametrize(("kind", "labelled"), [("PersistentVolume", "b"), ("Deployment", "ab")])
def test_flux_patches_a_folder_that_has_no_kustomization(kind, labelled, label, write):
    flux = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "spec": {"path": "./apps/a", "patches": [{"patch": "[]", "target": {"kind": kind}}]},
    }
    volumes = {"apps/a/volume.yaml": BASE, "apps/b/volume.yaml": BASE}
    changed = write(volumes | {"clusters/live/apps.yaml": flux, ".git/HEAD": ""})
    label("-i", "-f", ".", expect=int(labelled == "b"))
    assert changed() == {f"apps/{name}/volume.yaml" for name in labelled}


def test_what_kustomize_does_not_touch_is_labelled_or_needs_nothing(label, write):
    looped = {"resources": ["volume.yaml", ".", "absent.yaml", "https://example.com/x", "", [1]]}
    changed = write(
        {
            "app/kustomization.yaml": looped,
            "app/volume.yaml": pv("scratch", {"hostPath": {"path": "/scratch"}}),
            "other/kustomization.yaml": {"resources": ["absent.yaml"]},
            "other/rendered.yaml": BASE,
        }
    )
    result = label("-i", "-f", "app/volume.yaml", "-f", "other", expect=0)
    assert changed() == {"other/rendered.yaml"} and ADVICE not in result.stderr


PLACEHOLDERS = [
    *("{{ .Values.server }}", "{{server}}.example", "{% include 'server' %}", "<%= server %>"),
    *("${SERVER}", "${server:=live.example}", "nfs.$DOMAIN", "$(SERVER)", "%{ if x }a%{ endif }"),
    *("#{Server}#", "((server))", "[[ .server ]]", "<path:secret/nfs#server>", "<your server>"),
    *("<server>.example", "nfs.<site-name>", "nfs.<SITE>"),
    *("__NFS_SERVER__", "@@SERVER@@", "%SERVER%", "ref+vault://nfs#/server", "CHANGEME"),
    *("__server__", "{server}", "nfs.{site.name}", "%(server)s"),
    "ENC[AES256_GCM,data:bm8=,type:str]",
]
FIELDS = [
    pv("a", csi("${DRIVER}", "vol-1")),
    pv("a", csi("d.example", "${DISK}")),
    pv("a", {"csi": {"driver": "d", "volumeHandle": "v", "volumeAttributes": {"pool": "${P}"}}}),
    pv("a", nfs("base.example"), nodeAffinity=affinity({ZONE: "${ZONE}"})),
    pv("a", nfs("base.example"), nodeAffinity=affinity({"${KEY}": "b"})),
    pv("a", nfs("base.example"), nodeAffinity="${AFFINITY}"),
    BASE | {"metadata": {"name": "a", "labels": {ZONE: "${ZONE}"}}},
    BASE | {"metadata": {"name": "a", "annotations": {"pv-labeler/ignore": "${IGNORE}"}}},
    NAMED | {"spec": {"${KIND}": {"server": "base.example"}}},
]


def test_a_placeholder_where_it_bears_on_the_answer(label, write):
    volumes = [pv("a", nfs(each)) for each in PLACEHOLDERS] + FIELDS
    text = yaml.safe_dump_all(volumes)
    changed = write({"volumes.yaml": text})
    for arguments in (("-f", "-"), ("-f", "."), ("-i", "-f", ".")):
        result = label(*arguments, "--on-conflict=correct", stdin=text, expect=1)
        assert result.stdout == ("" if "-i" in arguments else text)
        assert result.stderr.count(f"holds a placeholder; {ADVICE}") == len(volumes)
    assert '"nfs.$DOMAIN" holds' in result.stderr and not changed()


@pytest.mark.parametrize(
    ("spec", "refused"),
    [
        ("nfs: {server: !Ref Server, path: /}", True),
        ("nfs: {server: !env SERVER, path: /}", True),
        ("nfs: {server: !Join [., [a, b]], path: /}", True),
        ("nfs: !merged {server: a, path: /}", True),
        ("nfs: {<<: !merged {server: a}, path: /}", True),
        ("storageClassName: &s !Ref S, nfs: {server: *s, path: /}", True),
        ("storageClassName: !Ref S, nfs: !!map {server: !!str a, path: /}", False),
    ],
)
def test_a_yaml_tag_where_it_bears_on_the_answer(label, spec, refused):
    text = f"apiVersion: v1\nkind: PersistentVolume\nmetadata: {{name: a}}\nspec: {{{spec}}}\n"
    result = label("-f", "-", stdin=text, expect=int(refused))
    assert (result.stdout == text) == refused
    assert ("YAML tag in the value on line 4 is a placeholder" in result.stderr) == refused


def test_placeholders_elsewhere_and_their_lookalikes_are_no_obstacle(label):
    handles = (
        "srv/share$#dir#",
        "//srv/c$/x",
        "caf%C3%A9%2Fa",
        "A__ONE__B",
        "a__one__b",
        "{6b29fc40-ca47-1067-b31d-00dd010662da}",
        "u@HOST:/p",
        "[ds] a <b>",
    )
    source = {
        "driver": "nfs.csi.k8s.io",
        "volumeHandle": "v",
        "fsType": "${FS}",
        "volumeAttributes": {"subDir": "${pvc.metadata.name}"},
        "nodeStageSecretRef": {"name": "${SECRET}"},
    }
    marks = {"name": "{{ .Release.Name }}", "labels": {"app": "${APP}"}, "annotations": {"a": "$B"}}
    volumes = [
        *(pv("a", csi("d.example", each)) for each in handles),
        pv("a", {"csi": source}, capacity={"storage": "${SIZE}"}, claimRef={"name": "${CLAIM}"}),
        BASE | {"metadata": marks},
    ]
    result = label("-f", "-", stdin=yaml.safe_dump_all(volumes), expect=0)
    assert [pinned_zones(each) for each in result.documents()] == [["a"]] * len(volumes)


def test_a_placeholder_in_a_volume_that_no_provider_would_be_asked_about_is_no_failure():
    assert ADVICE not in run("label", "-f-", stdin=pv("a", csi("d", "${DISK}")), expect=0).stderr
    assert ADVICE in run("label", "-f-", stdin=pv("a", csi("${DRIVER}", "v")), expect=1).stderr


@pytest.mark.parametrize(
    "comment", ["# kpt-set: ${server}", "#@ data.values.server", "# {{- if .Values.live }}"]
)
def test_a_directive_in_a_comment_counts_for_its_own_pv_and_only_in_a_file(comment, label, write):
    plain = yaml.safe_dump(BASE)
    text = "---\n".join([plain, plain.replace("base.example", f"base.example {comment}"), plain])
    write({"volumes.yaml": text})
    result = label("-f", "volumes.yaml", expect=1)
    assert [pinned_zones(each) for each in result.documents()] == [["a"], [], ["a"]]
    assert f"is a template's directive; {ADVICE}" in result.stderr
    assert pinned_zones(label("-f", "-", stdin=text, expect=0).documents()[1]) == ["a"]


@pytest.mark.parametrize("source", ["{% if live %}\n  a: b", "  nfs:\n    server: {{ server }}"])
def test_a_template_that_does_not_parse_is_called_one(source, label, write):
    changed = write({"volume.yaml": f"kind: PersistentVolume\nspec:\n{source}\n"})
    assert ADVICE in label("-i", "-f", "volume.yaml", expect=2).stderr
    assert ADVICE in label("-i", "-f", ".", expect=0).stderr
    assert not changed()
