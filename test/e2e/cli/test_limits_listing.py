"""Limits on what a provider lists: taken at the limit, and refused past it in little memory."""

import pytest

from bed.release import run_capped
from fakes.example import build_example

CAP_MIB = 96
LOCATE = "static pvl_status locate("
LISTING = r"""
#include <sys/socket.h>

static int size(const char *name) { return getenv(name) ? atoi(getenv(name)) : 1; }

static char *text(pvl_call *call, int number, int length) {
    char *made = host->alloc(call, length + 12);
    sprintf(made, "%0*d", length, number);
    return made;
}

static const char **texts(pvl_call *call, int count) {
    const char **made = host->alloc(call, (count + 1) * sizeof *made);
    for (int i = 0; i < count; i++)
        made[i] = text(call, i, 1);
    return made;
}

static pvl_status list_disks(void *self, pvl_call *call, const char *cursor, const char **next) {
    if (getenv("ANNOUNCED")) {
        uint32_t header[] = {strtoul(getenv("ANNOUNCED"), NULL, 10), 0};
        for (int descriptor = 3; descriptor < 64; descriptor++)
            send(descriptor, header, sizeof header, MSG_NOSIGNAL);
    }
    int page = cursor ? atoi(cursor) : 1;
    pvl_disk_facts facts = {sizeof facts, "disk.example.com", text(call, 0, size("TEXT")),
        .attached_to = texts(call, size("MACHINES")), .tags = texts(call, 2 * size("TAGS"))};
    for (int i = 0; i < size("DISKS"); i++) {
        pvl_volume *disk = host->listing_add(call);
        host->volume_set_facts(disk, &facts);
        host->volume_finish(disk, PVL_OK, NULL);
    }
    *next = page < size("PAGES") ? text(call, page + 1, size("CURSOR")) : NULL;
    return PVL_OK;
}
"""
# What is counted: its variable, the others, the limit, a count past it, the refusal.
LISTINGS = {
    "tags": ("TAGS", {}, 256, 100_000, "limit of 256 tags"),
    "attachments": ("MACHINES", {}, 256, 100_000, "limit of 256 attachments"),
    "text": ("TEXT", {}, 2048, 4 << 20, "limit of 2048 bytes"),
    "disks on a page": ("DISKS", {}, 10_000, 200_000, "limit of 10000 disks"),
    "cursor": ("CURSOR", {"PAGES": 2}, 16384, 4 << 20, "limit of 16384 bytes"),
    "one call": ("DISKS", {"TEXT": 2000}, 7000, 10_000, "limit of 16 MiB in one call"),
    "pages": ("PAGES", {"DISKS": 0}, 100_000, 1 << 30, "100000 pages"),
}


@pytest.fixture(scope="module")
def lister(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lister")
    able = ".max_batch = 1, .flags = PVL_PROVIDER_HAS_FACTS, .list_disks = list_disks,"
    plugin = build_example(
        folder / "example.so", (LOCATE, LISTING + LOCATE), (".max_batch = 1,", able)
    )
    (folder / "config").write_text("endpoint: http://127.0.0.1:1\ntoken: unused\n")
    return [f"--cloud-provider={plugin}", f"--cloud-config={folder / 'config'}"]


@pytest.mark.parametrize(
    ("variable", "others", "most", "past", "refusal"), LISTINGS.values(), ids=LISTINGS
)
def test_listing(lister, variable, others, most, past, refusal):
    command = (CAP_MIB, "providers", "disks", "-o", "json", *lister)
    sizes = {"DISKS": 1, "PAGES": 1, **others, variable: most}
    listed = run_capped(*command, env=sizes, expect=0).json()["disks"]
    assert len(listed) == sizes["DISKS"] * sizes["PAGES"]
    assert refusal in run_capped(*command, env=sizes | {variable: past}, expect=1).stderr


def test_disks_in_all(lister):
    """`import` counts them, where `providers disks` would print each."""

    def search(disks, pages):
        sizes = {"DISKS": disks, "PAGES": pages, "TAGS": 0, "MACHINES": 0}
        return run_capped(CAP_MIB, "import", "--tag=a=b", *lister, env=sizes, expect=1).stderr

    assert "none of the 1000000 disks has these tags" in search(10_000, 100)
    assert "limit of 1000000 disks" in search(9901, 101)  # one more


def test_no_memory_is_taken_for_a_message_that_is_announced_as_too_long(lister):
    longest = {"ANNOUNCED": (1 << 32) - 1}
    result = run_capped(CAP_MIB, "providers", "disks", *lister, env=longest, expect=1)
    assert "the provider example broke its channel" in result.stderr
