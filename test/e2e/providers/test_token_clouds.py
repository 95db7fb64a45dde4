"""Hetzner, DigitalOcean, Linode and Scaleway: look-ups, listings, logins, and their fakes."""

import subprocess

import pytest

from bed import ROOT
from bed.disks import GIB, disks_of, show_disks
from bed.lookups import assert_conforms, label_sources
from bed.objects import REGION, affinity, csi
from bed.program import clean_environment, run
from bed.vendor_types import hcloud_program, mismatches, reply_types
from fakes.server import FakeServer, Fault
from fakes.token_clouds import REGIONAL_CLOUDS, TOKEN_CLOUDS, Hetzner, Linode, Scaleway


def only(*kinds):
    return pytest.mark.parametrize("cloud", kinds, indirect=True, ids=lambda kind: kind.name)


@pytest.fixture
def cloud(request):
    with request.param() as fake:
        yield fake


def handle_of(source):
    return source["csi"]["volumeHandle"]


def label(cloud, sources, expect=0, **env):
    return label_sources(cloud.flags, sources, cloud.environment() | env, expect)


@only(*TOKEN_CLOUDS)
def test_it_is_short_and_conforms(cloud):
    files = (ROOT / "providers" / cloud.name).glob("*.[ch]")
    assert 0 < sum(len(each.read_text().splitlines()) for each in files) <= 100
    samples = [*map(cloud.add_volume, cloud.places), cloud.missing_volume()]
    assert_conforms(cloud.flags, samples, cloud.environment())


@only(*TOKEN_CLOUDS)
def test_the_fake_fits_the_vendors_client(cloud):
    types = reply_types(cloud.name)
    cloud.add_volume(), cloud.add_volume(attached=True)
    volumes = list(cloud.volumes.values())
    assert mismatches(types, "one", cloud.single(volumes[1])) == []
    assert mismatches(types, "page", cloud.page(volumes, 1, 2, 2, 3)) == []
    wrong = cloud.single(volumes[1] | {"id": [], "colour": "red"})
    assert len(mismatches(types, "one", wrong)) == 2


@only(Linode)
def test_a_migrating_volume_is_not_pinned(cloud):
    sources = [cloud.add_volume() for _ in range(20)]
    for volume in cloud.volumes.values():
        volume["status"] = "migrating"
    result = label(cloud, sources, expect=1)
    assert "is migrating it" in result.stderr and not any(result.affinities)


@only(Linode)
def test_a_migrating_volume_is_not_imported_by_its_tag(cloud):
    def import_tagged(expect):
        return run("import", "--tag=db=", *cloud.flags, env=cloud.environment(), expect=expect)

    handle = handle_of(cloud.add_volume("us-ord"))
    assert "us-ord" in import_tagged(0).stdout
    (volume,) = cloud.volumes.values()
    volume["status"] = "migrating"
    result = import_tagged(1)
    assert f"{handle}: left out: its state is migrating" in result.stderr and not result.stdout


@only(Hetzner)
def test_hcloud_reads_the_fake_and_we_read_its_login(cloud, tmp_path):
    handles = [handle_of(cloud.add_volume("hel1")) for _ in range(51)]
    config = tmp_path / "cli.toml"
    config.write_text(
        LOGINS["hetzner"][1].format(token=cloud.token).replace('= "work"', '= "x"', 1)
    )
    env = cloud.environment() | {"HCLOUD_TOKEN": None, "HCLOUD_CONFIG": config}

    def hcloud(*args):
        command = [hcloud_program(), *args]
        return subprocess.check_output(command, env=clean_environment(env), text=True).split()

    hcloud("context", "use", "work")  # which writes the file anew
    listed = hcloud("volume", "list", "-o", "noheader", "-o", "columns=id,location")
    assert listed == [word for handle in handles for word in (handle, "hel1")]
    assert [each["handle"] for each in disks_of(show_disks(cloud.flags, env))] == handles


@only(*TOKEN_CLOUDS)
def test_facts_are_the_same_by_id_and_in_the_listing(cloud):
    place = cloud.places[1]
    sources = [cloud.add_volume(place, attached=True), cloud.add_volume(place)]
    used, free = listed = disks_of(show_disks(cloud.flags, cloud.environment()))
    assert disks_of(show_disks(cloud.flags, cloud.environment(), sources)) == listed
    assert used | {"tags": None, "stateName": None} == {
        "provider": cloud.name,
        "driver": cloud.driver,
        "handle": handle_of(sources[0]),
        "zones": [place] if isinstance(cloud, Scaleway) else [],
        "region": cloud.disk_labels(place)[REGION],
        "topology": [],
        "sizeBytes": GIB,
        "created": "2024-05-06T07:08:09Z",
        "state": "attached",
        "stateName": None,
        "attachedTo": [str(cloud.machine)],
        "tags": None,
    }
    tags = dict(cloud.tags) if isinstance(cloud, Hetzner) else {"db": ""}
    assert free["state"] == "available" and free["tags"].items() >= tags.items()


@only(*TOKEN_CLOUDS)
def test_a_deletion_between_pages_loses_no_disk(cloud):
    """It moves a disk onto the page that was just read. Links to another host go unused."""
    sources = [cloud.add_volume() for _ in range(cloud.largest_page + 10)]

    def delete_first(request):
        if request.query.get("page") == "2":
            del cloud.volumes[next(iter(cloud.volumes))]

    cloud.fail(Fault(), when=delete_first)
    with FakeServer() as elsewhere:
        cloud.link_origin = elsewhere.url
        result = label(cloud, sources[-20:])
        assert [cloud.places[0] in str(each) for each in result.affinities] == [True] * 20
        assert sum(not cloud.is_listing(each) for each in cloud.requests) == 1
        assert (
            "may have been skipped" in show_disks(cloud.flags, cloud.environment(), expect=1).stderr
        )
        assert not elsewhere.requests


@only(*TOKEN_CLOUDS)
def test_only_a_404_from_the_right_endpoint_is_a_missing_disk(cloud):
    source, missing = cloud.add_volume(), "is for the volume's project or account"
    bad = csi(cloud.driver, f"../{handle_of(source)}")
    result = label(cloud, [source, bad], 1, **{cloud.token_variable: cloud.other_token})
    assert f"the token in {cloud.token_variable} {missing}" in result.stderr
    assert "is not a volume handle" in result.stderr and not any(result.regions)
    result = label(cloud, [source], 1, **{cloud.endpoint_variable: f"{cloud.url}/v0"})
    assert "check the endpoint" in result.stderr and missing not in result.stderr


@only(Hetzner)
def test_a_token_that_may_not_list_can_still_miss_a_disk(cloud):
    cloud.fail(Fault(403, cloud.error("forbidden", "No")), when=cloud.is_listing)
    assert "HTTP 404 not_found" in label(cloud, [cloud.missing_volume()], 1).stderr


@only(*REGIONAL_CLOUDS)
def test_the_last_requests_are_left_to_the_driver(cloud):
    cloud.remaining = cloud.limit // 4
    result = label(cloud, [cloud.add_volume() for _ in range(3)], 1)
    assert len(cloud.requests) == 1 and "kept for the CSI driver" in result.stderr


@only(Scaleway)
def test_scaleways_bare_ids_and_deleted_volumes(cloud):
    bare = csi(cloud.driver, handle_of(cloud.add_volume("fr-par-2")).partition("/")[2].upper())
    assert "set SCW_DEFAULT_ZONE" in label(cloud, [bare], 1).stderr
    assert label(cloud, [bare], SCW_DEFAULT_ZONE="fr-par-2").zones == ["fr-par-2"]
    cloud.fail(Fault(410, {"message": "gone"}))
    assert "check the PV's volumeHandle" in label(cloud, [cloud.add_volume()], 1).stderr


@only(Linode)
def test_linodes_other_spellings(cloud):
    """The label in a handle may be out of date."""
    cloud.collection = "/v4beta/volumes"
    cloud.add_volume("us-ord")
    env = {"LINODE_URL": f"{cloud.url}/v4beta", "LINODE_API_TOKEN": None}
    result = label(cloud, [csi(cloud.driver, "1-old")], LINODE_TOKEN=cloud.token, **env)
    assert result.affinities == [affinity({cloud.key: "us-ord"})]


# The file below ~/.config, its text, and the variable that picks a profile.
LOGINS = {
    "hetzner": (
        "hcloud/cli.toml",
        'active_context = "work" # in use\n\n[[contexts]]\n  name = "x"\n  token = "hush-x"\n\n'
        "[[contexts]]\n  # token = 'hush-old'\n  token = '{token}'\n  name = \"work\"\n"
        '  [contexts.preferences]\n    poll_interval = "1s"\n',
        "HCLOUD_CONTEXT",
    ),
    "digitalocean": (
        "doctl/config.yaml",
        "access-token: hush-x\nauth-contexts:\n  my.work: {token}\ncontext: my.work\n",
        "DIGITALOCEAN_CONTEXT",
    ),
    "linode": (
        "linode-cli",
        "[DEFAULT]\ndefault-user = me_2\n\n[x]\ntoken = hush-x\n\n[me_2]\n; mine\nToken: {token}\n",
        None,
    ),
    "scaleway": (
        "scw/config.yaml",
        "secret_key: {token}\nactive_profile: work\nprofiles:\n  work:\n    insecure: false\n",
        "SCW_PROFILE",
    ),
}


@only(*TOKEN_CLOUDS)
def test_the_login_of_the_vendors_program_is_used(cloud, tmp_path):
    name, text, profile_variable = LOGINS[cloud.name]
    path = tmp_path / ".config" / name

    def check(expect, **more):
        env = cloud.environment() | {cloud.token_variable: None, "HOME": tmp_path} | more
        result = run("providers", "check", *cloud.flags, env=env, expect=expect)
        assert "hush" not in result.stdout + result.stderr
        return result.stdout + result.stderr

    assert f"set {cloud.token_variable} or {cloud.token_variable}_FILE, or run `" in check(2)
    path.parent.mkdir(parents=True)
    path.write_text(text.format(token=cloud.token), "utf-8-sig", newline="\r\n")
    assert f"the token in {path} for " in check(0)
    assert "HTTP 401" in check(1, **{cloud.token_variable: "hush-wins"})
    if profile_variable:
        elsewhere = {"HOME": None, "XDG_CONFIG_HOME": tmp_path / ".config", profile_variable: "no"}
        assert f'there is no token in {path} for "no"' in check(2, **elsewhere)
