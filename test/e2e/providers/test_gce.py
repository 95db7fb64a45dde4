"""gce.so: which disk a PV means, how it is found, and gce.conf."""

import pytest

from bed.cases import assert_case, case_name, load_cases
from bed.labelling import Labelling, regions_in, zones_in
from bed.objects import BETA_ZONE, REGION, ZONE, affinity, csi, pv
from bed.vendor_schemas import compute_discovery, discovery_mismatches
from fakes.gce import DRIVER, MACHINE, Gce, compute_error, pd
from fakes.server import Fault

A, B, C = (f"us-central1-{letter}" for letter in "abc")


@pytest.fixture
def cloud():
    with Gce() as fake:
        yield fake


@pytest.fixture
def gce(cloud, tmp_path):
    return Labelling(cloud, tmp_path)


def handle(text):
    return csi(DRIVER, text)


def is_listing(request):
    return "/aggregated/" in request.path


@pytest.mark.parametrize("listing", ["allowed", "denied"])
@pytest.mark.parametrize("case", load_cases("gce"), ids=case_name)
def test_case(cloud, gce, case, listing):
    for disk in case["cloud_state"]["disks"]:
        cloud.add_disk(disk["name"], *disk.get("replicaZones") or [disk["zone"]])
    if listing == "denied":
        cloud.permissions.remove("compute.disks.list")
    assert_case(case, gce.run("label", "-f-", stdin=case["pv"]))


def test_namesakes_are_named_and_the_label_picks_one(cloud, gce):
    cloud.add_disk("ledger", B)
    cloud.add_disk("ledger", C)
    labelled = [pv("a", pd("ledger"), {ZONE: C}), pv("b", pd("ledger"), {BETA_ZONE: B})]
    result = gce.label(pd("ledger"), *labelled, expect=1)
    assert zones_in(result) == [None, C, B]
    assert "nodeAffinity" not in result.json()["items"][0]["spec"]
    assert f"{B} and {C}" in result.stderr


def test_regional_disk_has_its_zones_sorted_in_one_term(cloud, gce):
    source = handle(cloud.add_disk("ledger", "europe-west1-d", "europe-west1-b", project="demo"))
    result = gce.label(source)
    assert zones_in(result) == ["europe-west1-b__europe-west1-d"]
    term = {REGION: "europe-west1", ZONE: ["europe-west1-b", "europe-west1-d"]}
    assert result.json()["items"][0]["spec"]["nodeAffinity"] == affinity(term)
    assert cloud.calls == 1


def test_regional_namesake_wins_with_a_warning_unless_the_affinity_excludes_it(cloud, gce):
    cloud.add_disk("d", A, C)
    cloud.add_disk("d", B)
    result = gce.label(pd("d"), pv("pinned", pd("d"), nodeAffinity=affinity({ZONE: B})))
    assert zones_in(result) == [f"{A}__{C}", B]
    assert result.stderr.count("the regional one was taken") == 1


def test_missing_disk_names_its_namesake(cloud, gce):
    cloud.add_disk("d", "europe-west1-b")
    for volume in pd("d"), pv("p", pd("d"), {ZONE: A}), handle(f"projects/proj/zones/{A}/disks/d"):
        stderr = gce.label(volume, expect=1).stderr
        assert "was not found" in stderr and "one of that name in europe-west1-b" in stderr


def test_placeholders_in_a_handle(cloud, gce):
    cloud.add_disk("d", B)
    cloud.add_disk("d", A, C)
    for zone in A, B:
        cloud.add_disk("copy", zone, labels={"goog-gke-multi-zone": "true"})
    cloud.add_disk("copy", C)
    result = gce.label(
        handle("projects/UNSPECIFIED/zones/UNSPECIFIED/disks/d"),
        handle("projects/UNSPECIFIED/regions/UNSPECIFIED/disks/d"),
        handle("projects/proj/zones/multi-zone/disks/copy"),
        handle("projects/proj/zones/UNSPECIFIED/disks/copy"),
        handle("projects/proj/zones/multi-zone/disks/d"),
        expect=1,
    )
    assert zones_in(result) == [B, f"{A}__{C}", f"{A}__{B}", None, None]


def test_whole_handle_beats_a_wrong_label(cloud, gce):
    cloud.add_disk("d", A)
    assert zones_in(gce.label(pv("p", handle(cloud.add_disk("d", B)), {ZONE: A}))) == [B]


def test_region_comes_from_a_pinned_zone_with_no_call(cloud, gce):
    zones = [A, "u-france-east1-a", "us-central1-ai1a", "us-east-1a", "hall-1"]
    volumes = [pv(zone, csi("other", "h"), nodeAffinity=affinity({ZONE: zone})) for zone in zones]
    regions = ["us-central1", "u-france-east1", "us-central1", None, None]
    assert regions_in(gce.label(*volumes)) == regions
    assert not cloud.requests


def test_hostile_ids_reach_no_server(cloud, gce):
    names = ["..", "a/b", "d?x=1", "d#", ".*", "a|b", "d')", "D", "d\r\nX: y", "%2e", "d" * 64]
    handles = [f"projects/proj/zones/{A}/disks/{name}" for name in names]
    handles += [f"projects/{project}/zones/{A}/disks/d" for project in ("..", "a@b", "", "p?")]
    handles.append(f"projects/{'p' * 256}/zones/{A}/disks/d")
    handles += ["projects/proj/zones/../disks/d", f"projects/proj/zones/{A}/disks/d/", "d"]
    handles += [f"projects/proj/zones/{A}/instances/d", "x" * 4096]
    volumes = [*map(pd, names), *map(handle, handles)]
    volumes += [pv("l", pd("d"), {ZONE: zone}) for zone in ("a..b", f"{A}__europe-west1-b")]
    result = gce.label(*volumes, expect=1)
    assert regions_in(result) == [None] * len(volumes)
    assert len(result.stderr.splitlines()) >= len(volumes) and len(result.stderr) < 30_000
    assert not cloud.requests


def test_longest_name_and_domain_scoped_project(cloud, gce):
    source = handle(cloud.add_disk("d" * 63, B, project="example.com:legacy".rjust(255, "e")))
    assert zones_in(gce.label(source)) == [B]


def test_namesake_on_a_later_page_is_seen(cloud, gce):
    cloud.page_size = 1
    for name, zone in ("d", A), ("e", B), ("d", C):
        cloud.add_disk(name, zone)
    assert zones_in(gce.label(pd("d"), pd("e"), expect=1)) == [None, B]
    assert cloud.calls == 3


def test_endless_list_is_given_up(cloud, gce):
    page = {"kind": "compute#diskAggregatedList", "nextPageToken": "at+0="}
    cloud.fail(Fault(200, page), times=199, when=is_listing)
    cloud.add_disk("d", A)
    assert zones_in(gce.label(pd("d"))) == [A]
    cloud.fail(Fault(200, page), when=is_listing)
    assert "did not end after 200 pages" in gce.label(pd("d"), expect=1).stderr


def test_partial_list_proves_neither_absence_nor_uniqueness(cloud, gce):
    cloud.unreachable = {f"zones/{C}"}
    cloud.add_disk("seen", A)
    exact = handle(cloud.add_disk("unseen", C))
    result = gce.label(pd("seen"), pd("unseen"), exact, expect=1)
    assert zones_in(result) == [None, None, C]
    assert result.stderr.count(f"could not list the disks in {C}") == 2
    assert "not found" not in result.stderr

    cloud.unreachable = {"zones/us-central10-a", "regions/europe-west1"}
    assert zones_in(gce.label(pd("seen"), pd("unseen"))) == [A, C]


def test_refused_filter_is_halved(cloud, gce):
    cloud.longest_filter = 1000
    sources, zones = zip(*cloud.add_volumes(100), strict=True)
    assert zones_in(gce.label(*sources)) == list(zones)
    assert cloud.calls < 15


def test_without_list_or_region_permission_only_addresses_work(cloud, gce):
    cloud.permissions = {"compute.disks.get"}
    sources, zones = zip(*cloud.add_volumes(60), strict=True)
    result = gce.label(*sources[1::2], *sources[::2], expect=1)
    assert zones_in(result) == [None] * 30 + list(zones[::2])
    assert result.stderr.count("grant compute.disks.list in project proj") == 30
    assert cloud.calls == 32


def test_foreign_project_fails_only_its_own_volumes(cloud, gce):
    foreign = [handle(f"projects/other/zones/{A}/disks/d{i}") for i in range(5)]
    result = gce.label(*foreign, handle(cloud.add_disk("d", B)), expect=1)
    assert zones_in(result) == [None] * 5 + [B]
    assert result.stderr.count("grant compute.disks.get in project other") == 5


@pytest.mark.parametrize(
    ("reason", "said"),
    [
        ("rateLimitExceeded", "throttled: "),
        ("accessNotConfigured", "enable the Compute Engine API"),
        ("insufficientPermissions", "access scope"),
    ],
)
def test_403_is_read_by_its_reason(cloud, gce, reason, said):
    cloud.fail(Fault(403, compute_error(403, reason, "No.").body), when=cloud.is_api)
    output = gce.check(expect=1)
    assert said in output and reason in output and "grant compute" not in output


def test_check_names_the_identity_and_the_missing_permission(cloud, gce):
    output = gce.check(expect=0)
    assert MACHINE in output and "region: us-central1" in output
    cloud.permissions.remove("compute.disks.list")
    output = gce.check(expect=1)
    assert "compute.disks.get: granted" in output and "compute.disks.list: missing" in output


def test_project_and_region_come_from_the_metadata_server_once(cloud, gce):
    gce.config = f"[global]\napi-endpoint = {cloud.url}/compute/v1/projects/\n"
    cloud.add_disk("d", B)
    cloud.add_disk("e", C)
    assert zones_in(gce.label(pd("d"), pd("e"))) == [B, C]
    assert sum("/computeMetadata/" in each.path for each in cloud.requests) == 3


def test_environment_alone_is_enough(cloud, gce):
    gce.config = ""
    gce.env = {
        "GOOGLE_APPLICATION_CREDENTIALS": gce.write_json("key.json", cloud.service_account()),
        "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE": f"{cloud.url}/compute/v1/",
    }
    exact = handle(cloud.add_disk("d", B))
    result = gce.label(pd("d"), exact, expect=1)
    assert zones_in(result) == [None, B] and "set local-zone in gce.conf" in result.stderr
    gce.env["CLOUDSDK_COMPUTE_REGION"] = "us-central1"
    assert zones_in(gce.label(pd("d"))) == [B]


def test_config_as_people_save_it(cloud, gce):
    cloud.add_disk("d", B)
    text = cloud.config("node-tags = a", "node-tags = b", "token-url = nil ; ADC", "[other]", "x")
    text = text.replace("[global]", "# ours\n\n[Global]").replace("project-id", "\tProject-ID")
    gce.config = "\ufeff" + text.replace("\n", "\r\n")
    assert zones_in(gce.label(pd("d"))) == [B]


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ("[global]\n\nlocal-zone = us-central1\n", "gce.conf:3: local-zone must be a zone"),
        ("[global]\nproject-id = My Project\n", "gce.conf:2: project-id must be"),
        ("[global]\napi-endpoint = compute\n", "gce.conf:2: api-endpoint must be a URL"),
        ("[global\n", "gce.conf:1: "),
        ('{"type": "service_account"}', "GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_config_error(gce, config, said):
    gce.config = config
    assert said in gce.label(pd("d"), expect=2).stderr


def test_requests_and_replies_fit_googles_discovery_document(cloud, gce, monkeypatch):
    exchanges = []
    answer = cloud.handle_api

    def record(request, token):
        exchanges.append((request, answer(request, token)))
        return exchanges[-1][1]

    monkeypatch.setattr(cloud, "handle_api", record)
    cloud.page_size, cloud.unreachable = 1, {"zones/europe-west1-b"}
    cloud.add_disk("d", A, C, labels={"a": "b"})
    cloud.add_disk("d", B)
    gce.label(pd("d"))
    cloud.permissions.remove("compute.disks.list")
    gce.label(pd("d"))

    document = compute_discovery()
    resources, seen = document["resources"], set()
    methods = [resources[name]["methods"]["get"] for name in ("disks", "regionDisks", "regions")]
    methods.append(resources["disks"]["methods"]["aggregatedList"])
    for request, reply in exchanges:
        parts = request.path.removeprefix("/" + document["servicePath"]).split("/")
        (method,) = (each for each in methods if fits_template(each["path"].split("/"), parts))
        assert set(request.query) <= {*method["parameters"], *document["parameters"]}
        if reply.status == 200:
            seen.add(method["id"])
            assert discovery_mismatches(document, method["response"], reply.body) == []
    assert len(seen) == len(methods)
    disk = {"$ref": "Disk"}
    assert not any(discovery_mismatches(document, disk, each) for each in cloud.disks.values())
    assert len(discovery_mismatches(document, disk, {"zone": 7, "bogus": "1"})) == 2


def fits_template(template, parts):
    pairs = zip(template, parts, strict=False)
    return len(template) == len(parts) and all(a == b or a[0] == "{" for a, b in pairs)
