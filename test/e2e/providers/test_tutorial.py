"""The installed kit, and the tutorial's provider built against nothing else."""

import os
import shlex
import shutil
import subprocess

import pytest

from bed import ROOT
from bed.disks import GIB, disks_of, show_disks
from bed.lookups import admit_source, assert_conforms, label_sources
from bed.objects import csi
from bed.program import BUILD, PROGRAM, run
from fakes.rest import DRIVER, RestStorage
from fakes.server import FakeServer, Fault, api_error

EXAMPLE = ROOT / "providers" / "example"
STRICT = "-std=c11 -Wall -Wextra -Wpedantic -Wconversion -Werror"


def call(*command, stdin=None, **variables):
    env = {**os.environ, **variables}
    options = {"check": True, "stdout": subprocess.PIPE, "text": True, "umask": 0o022}
    return subprocess.run(command, env=env, input=stdin, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The program and its SDK, moved after they were installed."""
    folder = tmp_path_factory.mktemp("sdk")
    call("cmake", "--install", BUILD, "--component", "sdk", "--prefix", folder / "first")
    moved = (folder / "first").rename(folder / "moved here")
    (moved / "bin").mkdir()
    shutil.copy(PROGRAM, moved / "bin")
    return moved


def pkg_config(prefix, *args):
    path = str(prefix / "share" / "pkgconfig")
    return shlex.split(call("pkg-config", *args, PKG_CONFIG_PATH=path))


@pytest.fixture(scope="module")
def build(prefix, tmp_path_factory):
    """Compiles the example with each (old, new) text replaced, and gives the flags that load it."""

    def compile_example(*edits):
        source = (EXAMPLE / "example.c").read_text()
        for old, new in edits:
            assert old in source, f"example.c no longer holds {old!r}"
            source = source.replace(old, new)
        plugin = tmp_path_factory.mktemp("built") / "example.so"
        command = ["cc", "-shared", "-fPIC", "-fvisibility=hidden", "-xc", "-", "-o", plugin]
        call(*command, *pkg_config(prefix, "--cflags", "--libs", "pv-labeler-kit"), stdin=source)
        return [f"--cloud-provider={plugin}", "--log-level=debug"]

    return compile_example


@pytest.fixture(scope="module")
def flags(build):
    return build()


@pytest.fixture
def cloud():
    with RestStorage() as fake:
        yield fake


def sources(*handles):
    return [csi(DRIVER, each) for each in handles]


def handles_in(result):
    return [each["handle"] for each in disks_of(result)]


def cmake_install(source, folder, prefix):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_C_FLAGS={STRICT}"]
    call("cmake", "-S", source, "-B", folder, *options)
    call("cmake", "--build", folder)
    call("cmake", "--install", folder)


def test_it_is_short_and_builds_and_installs_out_of_tree(prefix, cloud, tmp_path):
    assert len((EXAMPLE / "example.c").read_text().splitlines()) < 100
    cmake_install(shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "build", prefix)
    link = tmp_path / "kubectl-pv_labeler"
    link.symlink_to(prefix / "bin" / "pv-labeler")
    cloud.add_volume()
    command = ["providers", "check", "--cloud-provider=example"]
    shown = run(*command, program=link, env=cloud.environment(), expect=0).stdout
    assert "the token in EXAMPLE_TOKEN" in shown and "the first page has 1" in shown
    plugin = prefix / "lib" / "pv-labeler" / "providers" / "example.so"
    assert (
        call("nm", "--just-symbols", "--dynamic", "--defined-only", plugin) == "pvl_provider_v1\n"
    )


def test_every_installed_header_and_target_can_be_used(prefix, tmp_path):
    headers = sorted((prefix / "include" / "pvl" / "kit").iterdir())
    for header in headers:
        (tmp_path / f"{header.stem}.c").write_text(f"#include <kit/{header.name}>\n")
    (tmp_path / "xml.c").write_text("#include <kit/xml.h>\nvoid use(void) { kit_xml_init(); }\n")
    shutil.copy(ROOT / "test" / "fakes" / "bare_provider.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(all LANGUAGES C)
        find_package(pv-labeler REQUIRED COMPONENTS kit_xml)
        add_library(all_headers MODULE {" ".join(f"{each.stem}.c" for each in headers)})
        target_link_libraries(all_headers PRIVATE pv-labeler::kit_xml)
        add_library(bare MODULE bare_provider.c)
        target_link_libraries(bare PRIVATE pv-labeler::provider)
        set_target_properties(bare PROPERTIES C_STANDARD 99)
    """)
    cmake_install(tmp_path, tmp_path / "build", prefix)
    linked = call("nm", "--just-symbols", "--defined-only", tmp_path / "build/liball_headers.so")
    assert {"kit_xml_init", "kit_host"} <= set(linked.split())
    (include,) = pkg_config(prefix, "--cflags", "pv-labeler")
    assert os.path.samefile(include.removeprefix("-I"), prefix / "include")


def test_it_conforms(flags, cloud):
    samples = sources(cloud.add_volume(), cloud.add_volume("east-b"), "vol-gone")
    assert_conforms(flags, samples, cloud.environment())


def test_places_and_failures_are_each_volumes_own(flags, cloud):
    good, regional = cloud.add_volume("east-b"), cloud.add_volume(None)
    placeless, other = cloud.add_volume(None, region=None), cloud.add_volume(id="vol-99")
    handles = ["vol-gone", "vol-1/../vol-2", placeless, good, other, regional]
    result = label_sources(flags, sources(*handles), cloud.environment(), expect=1)
    assert result.zones == [None, None, None, "east-b", None, None]
    assert result.regions == [None, None, None, "east", None, "east"]
    for said in (
        "volume vol-gone: Example Storage answered HTTP 404 not_found",
        "is not a volume handle of Example Storage; write one such as vol-1",
        "without a usable id and place",
        "answered about another volume",
    ):
        assert result.stderr.count(said) == 1


def test_facts_are_the_same_by_id_and_in_the_listing(flags, cloud):
    known = {"status": "in-use", "servers": ["srv-7"], "labels": {"team": "db"}}
    handle = cloud.add_volume(size_gib=10, created="2024-05-06T07:08:09Z", **known)
    cloud.add_volume("east a")
    listing = show_disks(flags, cloud.environment())
    assert "it is left out of the listing" in listing.stderr
    assert disks_of(show_disks(flags, cloud.environment(), sources(handle))) == disks_of(listing)
    assert disks_of(listing) == [
        {
            "provider": "example",
            "driver": DRIVER,
            "handle": handle,
            "zones": ["east-a"],
            "region": "east",
            "topology": [],
            "sizeBytes": 10 * GIB,
            "created": "2024-05-06T07:08:09Z",
            "state": "attached",
            "stateName": "in-use",
            "attachedTo": ["srv-7"],
            "tags": {"team": "db"},
        }
    ]


def test_many_volumes_are_listed_rather_than_asked_for(flags, cloud):
    zones = ["east-a", "east-b"] * 250
    volumes = sources(*map(cloud.add_volume, zones))
    assert label_sources(flags, volumes, cloud.environment()).zones == zones
    assert len(cloud.requests) == 5
    disks = disks_of(show_disks(flags, cloud.environment(), volumes))
    assert [(each["zones"], each["sizeBytes"]) for each in disks] == [([z], GIB) for z in zones]
    assert len(cloud.requests) == 10

    cloud.fail(Fault(403), when=lambda request: request.path == "/v1/volumes")
    assert label_sources(flags, volumes[:20], cloud.environment()).zones == zones[:20]
    assert len(disks_of(show_disks(flags, cloud.environment(), volumes[:20]))) == 20


def paging(style, field):
    edits = [("KIT_PAGING_CURSOR", style), ('= "next_cursor"', f'= "{field}"')]
    return [*edits, ('= "cursor"', '= "page"')]


PAGING = {
    "cursor": [],
    "link": paging("KIT_PAGING_LINK", "links.next"),
    "page count": paging("KIT_PAGING_PAGE_COUNT", "pages"),
    "item count": paging("KIT_PAGING_ITEM_COUNT", "total"),
}


@pytest.mark.parametrize("style", PAGING)
def test_each_way_of_paging_reads_every_page_of_every_list(build, cloud, style):
    lists = '"/zones/east-a/volumes", "/zones/empty/volumes", "/zones/east-b/volumes"'
    flags = build(*PAGING[style], ('KIT_LIST("/volumes")', f"KIT_LIST({lists})"))
    handles = [cloud.add_volume(zone) for zone in ["east-a"] * 7 + ["east-b"] * 6]
    with FakeServer() as elsewhere:
        cloud.max_page, cloud.link_origin = 3, elsewhere.url
        assert handles_in(show_disks(flags, cloud.environment())) == handles
        assert len(cloud.requests) == 6 and not elsewhere.requests

    endless = {"volumes": [], "next_cursor": "again", "links": {"next": "https://x/?a=b c"}}
    cloud.fail(Fault(200, endless))
    assert "gave no usable" in show_disks(flags, cloud.environment(), expect=1).stderr


def test_an_api_of_another_shape(build, cloud):
    """Its own header, the disk as the whole reply, a list of errors, and a name in the handle."""
    flags = build(
        ('.disk_field = "volume",', '.token_header = "X-Auth-Token:",'),
        ('= "error.code"', '= "errors.0.reason"'),
        ('"/volumes/%s", handle', '"/volumes/%.5s", handle'),
    )
    cloud.token_header = ("X-Auth-Token", "")
    volume = cloud.volumes[cloud.add_volume()]
    assert handles_in(show_disks(flags, cloud.environment())) == ["vol-1"]
    cloud.fail(Fault(200, volume), when=lambda request: request.path.endswith("/vol-1"))
    cloud.fail(Fault(404, {"errors": [{"reason": "not_found"}]}))
    result = label_sources(flags, sources("vol-1-data", "vol-2"), cloud.environment(), expect=1)
    assert result.zones == ["east-a", None] and "check the PV's volumeHandle" in result.stderr


def test_only_the_apis_own_word_makes_a_volume_missing(flags, cloud, serve, tmp_path):
    token = tmp_path / "token"
    env = cloud.environment() | {"EXAMPLE_TOKEN": None, "EXAMPLE_TOKEN_FILE": token}
    webhook = serve(*flags, "--controller=false", "--on-failure=deny", env=env)

    def admit():
        return admit_source(webhook, *sources(cloud.add_volume()))

    assert f"{token}" in admit() and not cloud.requests
    token.write_text("hush-old\n")
    assert f"check that the token in {token} is valid" in admit()
    token.write_text(f"{cloud.token}\n")
    assert "east-a" in admit()
    cloud.fail(Fault(404, api_error(404, "no_route", "No.").body))
    assert "HTTP 404 no_route" in admit()
    assert webhook.metric("pv_labeler_lookups_total", result="not_found") == 0
    assert webhook.metric("pv_labeler_lookups_total", result="config") == 1


@pytest.mark.parametrize(
    ("env", "said"),
    [
        ({"EXAMPLE_TOKEN": None}, "set EXAMPLE_TOKEN or EXAMPLE_TOKEN_FILE"),
        ({"EXAMPLE_TOKEN": "hush\r\nX: y"}, "EXAMPLE_TOKEN must hold the token alone"),
        ({"EXAMPLE_TOKEN": "h" * 8193}, "up to 8192"),
        ({"EXAMPLE_ENDPOINT": "http://u:hush@127.0.0.1/"}, "EXAMPLE_ENDPOINT must be a URL"),
    ],
    ids=["no token", "two lines", "long token", "endpoint"],
)
def test_a_bad_environment_is_named(flags, cloud, env, said):
    result = run("providers", "check", *flags, env=cloud.environment() | env)
    output = result.stdout + result.stderr
    assert result.returncode != 0 and said in output and "hush" not in output
    assert not cloud.requests


def test_a_file_and_an_incomplete_description_are_refused(build, flags, cloud):
    config = f"--cloud-config={EXAMPLE / 'CMakeLists.txt'}"
    result = run("providers", "disks", *flags, config, env=cloud.environment(), expect=2)
    assert "reads no file; set EXAMPLE_TOKEN" in result.stderr
    incomplete = build(('.list_field = "volumes",', ""))
    assert "lacks list_field" in show_disks(incomplete, cloud.environment(), expect=2).stderr
