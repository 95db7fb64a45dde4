"""Sessions, privileges, and what each failure of vCenter is reported as."""

import pytest

from bed.labelling import zones_in
from bed.program import run
from bed.vcsim import PASSWORD, USER
from bed.vsphere import LABELS, NO_SUCH_DISK, ON_DS_A, admit, in_tree, label, pv_list, section
from bed.wait import wait_for
from fakes.server import Fault, Response
from fakes.vcenter import REST_LOGIN, REST_LOGOUT, calling, envelope, soap_fault

TAGS = "list-attached-objects-on-tags"
SEARCH = "SearchDatastore_Task"
CNS = calling("CnsQueryAllVolume", "CnsQueryVolume")


def failed_task(kind):
    info = f'<state>error</state><error><fault xsi:type="{kind}"/></error>'
    result = f"<returnval><objects><propSet><val>{info}</val></propSet></objects></returnval>"
    return Fault(
        200, envelope(f"<RetrievePropertiesExResponse>{result}</RetrievePropertiesExResponse>")
    )


def is_poll(request):
    return b"<type>Task</type>" in request.body


ESXI = envelope(
    "<RetrieveServiceContentResponse><returnval><rootFolder>ha-folder-root</rootFolder><about>"
    "<apiType>HostAgent</apiType></about></returnval></RetrieveServiceContentResponse>"
)
ENTITY = (
    '<!DOCTYPE a [<!ENTITY b "c">]>' + envelope("<CnsQueryAllVolumeResponse/>").partition("\n")[2]
)

FAULTS = [
    (CNS, Fault(401), "denied", "HTTP 401"),
    (CNS, Fault(403), "denied", "HTTP 403"),
    (CNS, Fault(404), "unavailable", "HTTP 404 to CnsQueryAllVolume"),
    (CNS, Fault(429, retry_after=120), "throttled", "HTTP 429"),
    (CNS, Fault(500, "<html>"), "unavailable", "HTTP 500"),
    (CNS, Fault(503), "unavailable", "HTTP 503"),
    (CNS, Fault(cut_off=True), "unavailable", "127.0.0.1"),
    (CNS, Fault(garbage=True), "unavailable", "unreadable reply to CnsQueryAllVolume"),
    (CNS, Fault(200, ENTITY), "unavailable", "unreadable reply"),
    (CNS, Fault(200, envelope("<a>" * 100_000)), "unavailable", "unreadable reply"),
    (CNS, soap_fault("NoPermission"), "denied", "NoPermission; grant its user Cns.Searchable"),
    (CNS, soap_fault("NotAuthenticated"), "denied", "a new session was refused too"),
    (CNS, soap_fault("CnsFault", "catalog\nis busy"), "unavailable", "CnsFault (catalog is busy)"),
    (SEARCH, Fault(403), "denied", "HTTP 403"),
    (SEARCH, Fault(404), "unavailable", "HTTP 404"),
    (SEARCH, soap_fault("ManagedObjectNotFound"), "unavailable", "ManagedObjectNotFound"),
    (SEARCH, soap_fault("FileNotFound"), "not_found", "has no such file"),
    (is_poll, failed_task("HostNotConnected"), "unavailable", "HostNotConnected"),
    (TAGS, Fault(401), "denied", "tagging service"),
    (TAGS, Fault(403), "denied", "Read-only role as a global permission"),
    (TAGS, Fault(404), "unavailable", "HTTP 404"),
    (TAGS, Fault(429, retry_after=120), "throttled", "HTTP 429"),
    (TAGS, Fault(200, '{"value": [{'), "unavailable", "malformed"),
    ("GET tag", Fault(404), "unavailable", "vanished"),
    ("GET category", Fault(200, {"value": ["../x?y"]}), "unavailable", "unreadable id"),
    ("RetrieveServiceContent", Fault(200, ESXI), "config", "is not a vCenter"),
    ("Login", soap_fault("InvalidLogin"), "denied", f"cannot log in as {USER}"),
    (REST_LOGIN, Fault(401), "denied", f"cannot log in as {USER}"),
]


@pytest.mark.parametrize(
    ("call", "fault", "result", "message"),
    FAULTS,
    ids=[f"{getattr(each[0], '__name__', each[0])}-{each[3]}" for each in FAULTS],
)
def test_fault_to_class(call, fault, result, message, site, vcenter, flags, webhook):
    vcenter.fail(fault, when=call if callable(call) else calling(call))
    replica = webhook(*flags)
    volume = site.cns["ds-a"][0] if call == CNS else ON_DS_A
    refusal = admit(replica, volume)
    assert volume in refusal and message in refusal
    assert replica.metric("pv_labeler_lookups_total", result=result) == 1


def test_a_hang_times_out_and_the_next_volume_is_served(site, vcenter, flags, webhook):
    replica = webhook(*flags)
    assert admit(replica, ON_DS_A) == "zone-a"
    vcenter.fail(Fault(hang=True), when=CNS)
    assert "no reply yet from 127.0.0.1" in admit(replica, site.cns["ds-a"][0], timeout="1s")
    assert admit(replica, "[ds-b] k/d.vmdk") == "zone-b"
    vcenter.heal()


def test_a_slow_search_is_awaited(vcenter, flags):
    vcenter.polls_per_task = 3
    assert zones_in(label(flags, ON_DS_A, expect=0)) == ["zone-a"]
    assert sum(map(is_poll, vcenter.requests)) == 3


def test_an_inventory_just_below_the_limit(vcenter, flags):
    vcenter.empty_folders, vcenter.objects_per_page = 99_800, 10_000
    assert zones_in(label(flags, ON_DS_A, expect=0)) == ["zone-a"]
    assert vcenter.calls["ContinueRetrievePropertiesEx"] == 9


def test_the_longest_path_is_looked_for(vcenter, flags):
    label(flags, "[ds-a] " + "d.vmdk".rjust(1017, "d"), expect=1)
    assert vcenter.calls[SEARCH] == 1


def test_a_query_without_end_is_given_up(vcenter, flags):
    vcenter.selection = "refused"
    for offset in range(1, 1000):
        cursor = f"<cursor><offset>{offset}</offset><totalRecords>9999</totalRecords></cursor>"
        page = f"<CnsQueryVolumeResponse><returnval>{cursor}</returnval></CnsQueryVolumeResponse>"
        vcenter.fail(Fault(200, envelope(page)), times=1, when=calling("CnsQueryVolume"))
    assert "more than 200 pages" in label([*flags, "--cloud-qps=0"], NO_SUCH_DISK, expect=1).stderr
    assert vcenter.calls["CnsQueryVolume"] == 200


def test_an_inventory_without_end_is_given_up(vcenter, flags):
    objects = "<objects/>" * 30_000
    for method in ("RetrievePropertiesEx", "ContinueRetrievePropertiesEx"):
        page = (
            f"<{method}Response><returnval><token>t</token>{objects}</returnval></{method}Response>"
        )
        vcenter.fail(Fault(200, envelope(page)), when=calling(method))
    assert "limit of 100000 objects" in label(flags, ON_DS_A, expect=1).stderr
    assert vcenter.calls["ContinueRetrievePropertiesEx"] == 3


@pytest.mark.parametrize("denied_in", ["the call", "the task"])
def test_without_browsing_the_datastore_alone_answers(denied_in, vcenter, flags):
    if denied_in == "the call":
        vcenter.denied = {"Datastore.Browse"}
    else:
        vcenter.fail(failed_task("NoPermission"), when=is_poll)
    result = label(flags, "[ds-a] k/gone.vmdk", expect=0)
    assert zones_in(result) == ["zone-a"]
    assert "grant Datastore.Browse on datastore ds-a" in result.stderr


def test_an_unlisted_disk_is_denied_not_missing(site, vcenter, flags):
    vcenter.denied = {"Datastore.FileManagement"}
    result = label(flags, site.cns["ds-a"][0], site.fcds["ds-a"][0], expect=1)
    assert zones_in(result) == ["zone-a", None]
    assert "CNS does not know it" in result.stderr and "Datastore.FileManagement" in result.stderr


def test_one_session_each_is_reused_and_logged_out(site, vcenter, flags):
    label(flags, ON_DS_A, site.fcds["ds-b"][0], *site.cns["ds-a"], expect=0)
    calls = vcenter.calls
    assert [calls[each] for each in ("Login", REST_LOGIN, "Logout", REST_LOGOUT)] == [1] * 4


def test_expired_sessions_are_replaced_once(site, vcenter, flags, webhook):
    replica = webhook(*flags)
    assert admit(replica, ON_DS_A) == "zone-a"
    vcenter.expire_sessions()
    assert admit(replica, site.cns["ds-b"][0]) == "zone-b"
    assert vcenter.calls["Login"] == 2


def test_sessions_that_expire_during_the_inventory_are_replaced(vcenter, flags):
    def expire_first(request):
        if calling("RetrievePropertiesEx", TAGS)(request) and request.path not in seen:
            seen.add(request.path)
            vcenter.expire_sessions()
        return handle(request)

    seen, handle, vcenter.handle = set(), vcenter.handle, expire_first
    assert zones_in(label(flags, ON_DS_A, expect=0)) == ["zone-a"]
    assert (vcenter.calls["Login"], vcenter.calls[REST_LOGIN]) == (3, 2)


def test_a_refused_login_rests_until_the_password_changes(
    site, vcenter, configure, webhook, tmp_path
):
    (tmp_path / "127.0.0.1.username").write_text(USER)
    (tmp_path / "127.0.0.1.password").write_text(PASSWORD)
    config = f"[Global]\nsecrets-directory = {tmp_path}\n{section(vcenter)}{LABELS}"
    replica = webhook(*configure(config))
    assert admit(replica, ON_DS_A) == "zone-a"

    vcenter.password = "rotated"
    vcenter.expire_sessions()
    for volume in site.cns["ds-a"][:5]:
        assert "InvalidLogin" in admit(replica, volume)
    assert (vcenter.calls["Login"], vcenter.calls[REST_LOGIN]) == (2, 1)

    (tmp_path / "127.0.0.1.password").write_text("rotated")
    wait_for(lambda: admit(replica, site.cns["ds-b"][0]) == "zone-b", "the new password")
    assert vcenter.calls["Login"] == 3


def test_no_secret_reaches_the_output(site, vcenter, configure):
    vcenter.password = "p<w&d-marker"
    flags = [*configure(section(vcenter) + LABELS), "--log-level=debug"]

    def echo(request):
        if calling(echoed)(request):
            said = f"{request.headers['Cookie']} {request.body.decode()[-150:]} {vcenter.password}"
            return Response(500, soap_fault("SystemError", said).body)
        return handle(request)

    handle, vcenter.handle, echoed = vcenter.handle, echo, "Login"
    output = label(flags, ON_DS_A, expect=1).stderr
    assert "SystemError" in output and "marker" not in output

    echoed = None
    output += run("providers", "check", *flags, expect=0).stdout
    output += label(flags, ON_DS_A, NO_SUCH_DISK, expect=1).stderr
    vcenter.fail(Fault(500, vcenter.password), when=calling(REST_LOGIN))
    output += label(flags, ON_DS_A, expect=1).stderr

    headers = ("Cookie", "vmware-api-session-id", "Authorization")
    sent = {request.headers[name] for request in vcenter.requests for name in headers} - {None}
    assert len(sent) >= 3
    for secret in ("marker", *(each.strip('"=')[-20:] for each in sent)):
        assert secret not in output


def test_a_fault_that_quotes_the_session_is_redacted(vcenter, flags):
    def echo(request):
        if calling(SEARCH)(request):
            return Response(500, soap_fault("SystemError", request.headers["Cookie"]).body)
        return handle(request)

    handle, vcenter.handle = vcenter.handle, echo
    assert "vmware_soap_session=[secret])" in label(flags, ON_DS_A, expect=1).stderr.replace(
        '"', ""
    )


def test_check_names_the_identity_and_each_missing_privilege(vcenter, flags):
    report = run("providers", "check", *flags, expect=0).stdout
    assert f"logged in as {USER}, from the configuration" in report
    assert "4 of 6 hosts and 4 of 5 datastores have a zone" in report
    assert report.count("granted") == 3

    vcenter.denied = {"Datastore.Browse", "Datastore.FileManagement"}
    assert run("providers", "check", *flags, expect=0).stdout.count("missing, so") == 2

    vcenter.denied = {"Cns.Searchable"}
    result = run("providers", "check", *flags, expect=1)
    assert "grant its user Cns.Searchable" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("labels", "message"),
    [("", "names no tag category"), ("[Labels]\nzone = zon\n", "shows no tag category zon;")],
)
def test_check_fails_without_zones(labels, message, vcenter, configure):
    result = run("providers", "check", *configure(section(vcenter) + labels))
    assert result.returncode != 0 and message in result.stdout + result.stderr


@pytest.mark.parametrize(("unseen", "word"), [("HostSystem", "host"), ("Datastore", "datastore")])
def test_check_fails_where_rights_have_emptied_the_inventory(unseen, word, vcenter, flags):
    vcenter.unseen_types = {unseen}
    error = run("providers", "check", *flags, expect=1).stderr
    assert f"shows no {word}; grant its user the Read-only role" in error


def test_a_failing_vcenter_is_asked_last(site, vcenter, new_vcenter, configure, webhook):
    down = new_vcenter()
    down.fail(Fault(503))
    replica = webhook(*configure(section(down, "down") + section(vcenter, "up") + LABELS))
    assert {admit(replica, volume) for volume in site.cns["ds-a"][:5]} == {"zone-a"}
    assert len(down.requests) == 1


def test_conformance(site, configure):
    simulator = site.simulator
    config = f"[Global]\nserver = {simulator.url}\nuser = {USER}\npassword = {PASSWORD}\n{LABELS}"
    paths = in_tree(ON_DS_A), ON_DS_A, in_tree("[ds-a] k/gone.vmdk")
    samples = pv_list(*paths, site.cns["ds-b"][0], site.fcds["ds-a"][0])
    flags = [*configure(config), "--cloud-qps=0"]
    assert "vsphere conforms" in run("providers", "test", *flags, "-f", "-", stdin=samples).stdout
