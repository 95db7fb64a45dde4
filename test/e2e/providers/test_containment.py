"""A provider that crashes, exits, hangs or leaks costs only the PV that caused it."""

import base64
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bed import objects
from bed.family import children, is_running
from bed.objects import REGION, ZONE, labels_of, list_of
from bed.program import BUILD, PROGRAM, clean_environment, run
from bed.wait import wait_for
from fakes.example import build_example

SABOTEUR = BUILD / "test" / "abi" / "saboteur.so"
FAILURES = "pv_labeler_provider_failures_total"
LIMITS = ["--provider-hang-limit=2s", "--provider-memory-limit=96"]
# ASan would otherwise hold on to more freed memory than that limit.
SMALL = {"ASAN_OPTIONS": clean_environment()["ASAN_OPTIONS"] + ":quarantine_size_mb=8"}
AS_SUBREAPER = """
import ctypes, os, signal, sys
PR_SET_CHILD_SUBREAPER = 36
assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""
# The saboteur's word, the metric's cause, and what messages say.
HARMS = [
    ("crash", "crash", "crashed (SIGSEGV)"),
    ("exit", "exit", "exited with status 0"),
    ("hang", "hang", "hung (--provider-hang-limit is 2s)"),
    ("bloat", "memory", "used more than 96 MiB of memory"),
    ("garble", "protocol", "broke its channel"),
]
each_harm = pytest.mark.parametrize(("word", "cause", "said"), HARMS, ids=[h[0] for h in HARMS])


def volume(handle, **fields):
    return objects.pv(handle, objects.csi("disk.example.com", handle), **fields)


def outcome(replica, pv, timeout="30s"):
    response = replica.admit(pv, timeout=timeout)
    if response["allowed"]:
        return base64.b64decode(response["patch"]).decode()
    return response["status"]["message"]


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "saboteur.conf"
    path.write_text("")
    return path


@pytest.fixture
def flags(config):
    return [f"--cloud-provider={SABOTEUR}", f"--cloud-config={config}", *LIMITS]


@pytest.fixture
def webhook(serve, flags):
    def start(*more):
        quick = ["--controller=false", "--on-failure=deny", "--shutdown-delay=0s"]
        return serve(*quick, *(more or flags), env=SMALL)

    return start


def label(flags, volumes, expect):
    command = ["label", "-f", "-", "-o", "json", *flags]
    return run(*command, stdin=list_of(*volumes), env=SMALL, expect=expect)


def zones_by_name(result):
    return {objects.name_of(each): labels_of(each).get(ZONE) for each in result.json()["items"]}


@each_harm
def test_the_rest_of_a_batch_is_labelled(flags, word, cause, said):
    handles = [f"good-{number}" for number in range(250)]
    handles.insert(130, word)
    result = label(flags, map(volume, handles), expect=1)
    assert zones_by_name(result) == dict.fromkeys(handles, "east-a") | {word: None}
    (blamed,) = [line for line in result.stderr.splitlines() if "this volume" in line]
    assert f": {word}: " in blamed
    assert f"the provider saboteur {said}" in blamed


@pytest.mark.tsan
@each_harm
def test_admissions_go_on_under_load(webhook, word, cause, said):
    replica = webhook()
    done, numbers = threading.Event(), itertools.count()

    def admit_innocents():
        outcomes = []
        while not done.wait(0.02):
            outcomes.append(outcome(replica, volume(f"good-{next(numbers)}")))
        return outcomes

    with ThreadPoolExecutor(5) as pool:
        load = [pool.submit(admit_innocents) for _ in range(4)]
        try:
            under_way = pool.submit(outcome, replica, volume("announce-slow"))
            replica.wait_for_log("saboteur: announce-slow")
            refusal = outcome(replica, volume(word))
            reached = next(numbers)
            wait_for(lambda: next(numbers) > reached + 30, "more were admitted")
        finally:
            done.set()
    innocents = [under_way.result(), *(each for thread in load for each in thread.result())]
    assert [each for each in innocents if "east-a" not in each] == []
    assert f"the provider saboteur {said}" in refusal
    assert any(f"PV {word}: " in line and said in line for line in replica.log.splitlines())
    assert replica.metric(FAILURES, provider="saboteur", cause=cause) >= 2
    assert replica.status.answers("/healthz")
    wait_for(lambda: len(children(replica.pid)) == 1, "only the shared process was left")


def test_another_provider_does_not_wait_for_a_hung_one(webhook, tmp_path):
    inventory = tmp_path / "inventory.yaml"
    inventory.write_text("version: 1\nvolumes:\n- nfs: {}\n  zone: rack-1\n")
    both = [f"--cloud-provider={SABOTEUR},static", f"--cloud-config=static={inventory}"]
    replica = webhook(*both, "--provider-hang-limit=1h")
    assert "saboteur has not answered in time" in outcome(replica, volume("hang"), "1s")
    assert "rack-1" in outcome(replica, objects.pv("share", objects.nfs("server")))
    assert "east-a" in outcome(replica, volume("good"))
    assert replica.metric(FAILURES) == 0


def test_a_culprit_backs_off_and_is_tried_again_apart(webhook, config):
    replica = webhook()
    assert "crashed" in outcome(replica, volume("crash"))
    assert "east-a" in outcome(replica, volume("good"))
    wait_for(lambda: len(children(replica.pid)) == 1, "only the shared process was left")
    shared, asked = children(replica.pid), itertools.count()

    def tried_again():
        next(asked)
        assert "crashed" in outcome(replica, volume("crash"))
        return replica.metric(FAILURES) >= 4

    wait_for(tried_again, "two more tries", interval=0.05)
    assert next(asked) > 2 * replica.metric(FAILURES)
    assert is_running(shared[0])

    config.write_text("cured zone=west-b")
    replica.wait_for_log("saboteur: reloaded")
    assert "west-b" in outcome(replica, volume("crash"))


def test_a_forked_copy_that_returns_answers_nothing(webhook):
    replica = webhook()
    for number, handle in enumerate(["fork", "good", "good"]):
        pv = objects.pv("pv", objects.csi("disk.example.com", f"{handle}-zone=west-{number}"))
        assert f"west-{number}" in outcome(replica, pv)
    assert replica.metric(FAILURES) == 0


def test_a_message_for_another_request_is_not_taken(flags):
    result = label(flags, map(volume, ["stray", "good"]), expect=1)
    assert zones_by_name(result) == {"stray": None, "good": "east-a"}
    assert "broke its channel" in result.stderr


@pytest.mark.parametrize(
    "status", [1, 2, 10, 11], ids=["not-found", "invalid", "ambiguous", "not-mine"]
)
def test_a_calls_verdict_does_not_spread_through_its_batch(flags, status):
    handles = ["good-1", f"return-{status}", "good-2", "good-3"]
    result = label(flags, map(volume, handles), expect=None)
    assert zones_by_name(result) == dict.fromkeys(handles, "east-a") | {handles[1]: None}
    assert "good-" not in result.stderr


def label_in_container(tmp_path, limits, flags, volumes, expect):
    """`limits` are the files of the container's cgroup."""
    cgroup = tmp_path / "cgroup"
    cgroup.mkdir()
    for name, value in limits.items():
        (cgroup / name).write_text(f"{value}\n")
    sandbox = ["--dev-bind", "/", "/", "--ro-bind", cgroup, "/sys/fs/cgroup", PROGRAM]
    command = [*sandbox, "label", "-f", "-", "-o", "json", *flags]
    return run(*command, program="bwrap", stdin=list_of(*volumes), env=SMALL, expect=expect)


def test_a_leak_of_descriptors_costs_no_pv(flags):
    handles = [f"descriptors-{number}" for number in range(40)]
    command = ["--nofile=256", PROGRAM, "label", "-f", "-", "-o", "json", *flags]
    volumes = list_of(*map(volume, handles))
    result = run(*command, program="prlimit", stdin=volumes, env=SMALL, expect=0)
    assert zones_by_name(result) == dict.fromkeys(handles, "east-a")
    assert "held more than 192 file descriptors" in result.stderr


def test_a_process_with_too_many_threads_is_replaced(tmp_path):
    handles = [*(f"threads-{number}" for number in range(8)), "slow"]
    flags = [f"--cloud-provider={SABOTEUR}"]
    result = label_in_container(tmp_path, {"pids.max": 300}, flags, map(volume, handles), 0)
    assert zones_by_name(result) == dict.fromkeys(handles, "east-a")
    assert "or 150 threads" in result.stderr


def test_the_providers_share_half_of_the_containers_memory(tmp_path):
    inventory = tmp_path / "inventory.yaml"
    entries = "".join(f"- {{nfs: {{server: s{n}}}, zone: rack-1}}\n" for n in range(10000))
    inventory.write_text(f"version: 1\nvolumes:\n{entries}")
    both = [f"--cloud-provider={SABOTEUR},static", f"--cloud-config=static={inventory}"]
    volumes = [volume("swell"), objects.pv("share", objects.nfs("s1"))]
    result = label_in_container(tmp_path, {"memory.max": 256 << 20}, both, volumes, 1)
    assert zones_by_name(result) == {"swell": None, "share": "rack-1"}
    said = "saboteur was the largest when the providers together used more than 128 MiB"
    assert said in result.stderr
    assert "the provider static" not in result.stderr


def test_a_crash_in_open_stops_the_start_and_is_told_once(flags, config):
    config.write_text("crash in open")
    assert label(flags, [volume("good")], expect=2).stderr.count("crashed (SIGSEGV)") == 1


def test_a_hang_in_region_length_is_met_once_and_not_waited_for(webhook):
    replica = webhook(f"--cloud-provider={SABOTEUR}")

    def region_patch(zone):
        pinned = objects.pv(
            "pv", objects.nfs("server"), nodeAffinity=objects.affinity({ZONE: zone})
        )
        return "region" in outcome(replica, pinned)

    wait_for(lambda: region_patch("north-a"), "the region was known")
    assert not region_patch("hang-a")
    assert "cannot tell the region" not in replica.log
    replica.wait_for_log("hang-a: the provider saboteur hung past its call's time limit")
    assert not any(region_patch(f"hang-{number}") for number in range(10))
    assert not region_patch("south-a")
    assert region_patch("north-a")
    assert replica.metric(FAILURES) == 1


def test_a_provider_that_fails_on_every_pv_is_given_up_on(flags):
    result = label(flags, (volume(f"crash-{number}") for number in range(1000)), expect=1)
    assert set(zones_by_name(result).values()) == {None}
    assert result.stderr.count("when asked about this volume") == 5
    assert "saboteur is paused: it failed on 5 volumes in a row" in result.stderr
    assert result.stderr.count("error: the provider saboteur crashed") < 40


def test_a_run_of_bad_pvs_does_not_cost_the_good_ones(flags):
    bad, good = [f"crash-{n}" for n in range(8)], [f"good-{n}" for n in range(8)]
    for handles in (bad + good, good + bad):
        result = label(flags, map(volume, handles), expect=1)
        assert zones_by_name(result) == dict.fromkeys(bad) | dict.fromkeys(good, "east-a")


def test_a_good_admission_ends_the_pause(webhook):
    replica = webhook()
    for number in range(5):
        assert "this volume" in outcome(replica, volume(f"crash-{number}"))
    assert "is paused" in outcome(replica, volume("crash-5"))
    assert "east-a" in outcome(replica, volume("good"))
    assert "this volume" in outcome(replica, volume("crash-5"))


def test_a_slow_leak_costs_no_pv(webhook):
    replica = webhook()
    for number in range(40):
        assert "east-a" in outcome(replica, volume(f"drip-{number}"))
    assert replica.metric(FAILURES, cause="memory") >= 1


@pytest.mark.tsan
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])
def test_a_process_that_is_signalled_from_outside_is_replaced(webhook, config, number):
    config.write_text("zone=west-b")
    replica = webhook()
    with ThreadPoolExecutor(1) as pool:
        under_way = pool.submit(outcome, replica, volume("announce-slow"))
        replica.wait_for_log("saboteur: announce-slow")
        os.kill(children(replica.pid)[0], number)
        assert "west-b" in under_way.result()
    assert "west-b" in outcome(replica, volume("good"))


@pytest.mark.api_only
def test_the_event_names_the_provider_and_the_other_pvs_are_labelled(cluster, world, serve, flags):
    cluster.add_node("node", "east-a", "east")
    for handle in ("good-1", "crash", "good-2"):
        cluster.create(volume(handle))
    replica = serve(f"--kubeconfig={cluster.kubeconfig}", *flags, env=SMALL)
    events = wait_for(lambda: cluster.events("pv", "crash"), "an Event on the culprit")
    assert "the provider saboteur crashed (SIGSEGV)" in events[0]["message"]
    for name in ("good-1", "good-2"):
        wait_for(lambda name=name: labels_of(cluster.get("pv", name)).get(ZONE), f"{name}'s label")
    assert "PV crash: " in replica.log
    assert replica.running


def test_sigterm_ends_a_provider_that_hangs_in_a_call(serve, cluster):
    cluster.create(volume("announce-hang"))
    patient = [f"--cloud-provider={SABOTEUR}", "--provider-hang-limit=1h"]
    replica = serve(f"--kubeconfig={cluster.kubeconfig}", "--shutdown-delay=0s", *patient)
    replica.wait_for_log("saboteur: announce-hang")
    providers = children(replica.pid)
    assert replica.stop(timeout=25) == 0
    assert providers
    assert not any(map(is_running, providers))


def test_sigterm_ends_a_provider_that_hangs_in_close(webhook, config):
    config.write_text("hang in close")
    replica = webhook(f"--cloud-provider={SABOTEUR}", f"--cloud-config={config}")
    assert replica.stop(timeout=25) == 0
    assert "the provider saboteur hung past its call's time limit" in replica.log


def test_no_process_outlives_the_program(webhook):
    replica = webhook(f"--cloud-provider={SABOTEUR}", "--provider-hang-limit=1h")
    outcome(replica, volume("hang"), "1s")
    (provider,) = children(replica.pid)
    os.kill(provider, signal.SIGSTOP)  # so that it cannot end itself
    replica.signal(signal.SIGKILL)
    wait_for(lambda: not is_running(provider), "the provider's process had gone")


def test_a_config_that_crashes_the_provider_is_not_taken(webhook, config):
    replica = webhook()
    config.write_text("crash in open")
    replica.wait_for_log("crashed (SIGSEGV); the configuration read before stays in use")
    assert "crashed" in outcome(replica, volume("crash"))
    assert "east-a" in outcome(replica, volume("good"))


def test_a_file_that_became_another_provider_is_not_run(webhook, tmp_path):
    path = shutil.copy(SABOTEUR, tmp_path / "mine.so")
    replica = webhook(f"--cloud-provider={path}")
    build_example(tmp_path / "other.so").rename(path)
    assert "has changed since it was first loaded" in outcome(replica, volume("crash"))


@pytest.mark.parametrize("word", ["crash", "hang"])
def test_a_zone_that_region_length_fails_on_costs_only_its_region(flags, word):
    pinned = [
        objects.pv(zone, objects.nfs("server"), nodeAffinity=objects.affinity({ZONE: zone}))
        for zone in (f"{word}-a", "north-a")
    ]
    result = label(flags, pinned, expect=0)
    assert [labels_of(each).get(REGION) for each in result.json()["items"]] == [None, "north"]
    assert f"cannot tell the region of the zone {word}-a: the provider saboteur" in result.stderr


@pytest.mark.parametrize(("word", "said"), [(word, said) for word, _, said in HARMS[:3]])
def test_the_providers_command_survives(flags, config, word, said):
    loading = run("providers", "list", *flags, env=SMALL | {"SABOTAGE_LOAD": word}, expect=1)
    assert f"cannot load the provider {SABOTEUR}: it {said}" in loading.stderr
    config.write_text(f"{word} in check")
    checking = run("providers", "check", *flags, env=SMALL, expect=1)
    assert f"saboteur: internal: the provider saboteur {said}" in checking.stderr


@pytest.mark.parametrize(("word", "said"), [(word, said) for word, _, said in HARMS[:4]])
def test_the_conformance_run_names_the_check_that_ended_the_provider(flags, word, said):
    result = run("providers", "test", *flags, "-f", "-", stdin=volume(word), env=SMALL, expect=1)
    assert f"samples            FAILED: the provider {said}" in result.stdout


def test_a_missing_file_is_not_a_missing_disk(webhook):
    replica = webhook()
    refusal = outcome(replica, volume("token"))
    assert "cannot read /nonexistent/token" in refusal
    assert replica.metric("pv_labeler_lookups_total", result="not_found") == 0
    assert replica.metric("pv_labeler_lookups_total", result="config") == 1


def test_what_a_provider_prints_stays_out_of_the_output(flags):
    result = label(flags, [volume("print")], expect=0)
    assert zones_by_name(result) == {"print": "east-a"}
    assert "chatter" in result.stderr


def test_a_provider_cannot_read_the_commands_input(flags, config):
    config.write_text("swallow in open")
    assert zones_by_name(label(flags, [volume("good")], expect=0)) == {"good": "east-a"}


@pytest.mark.parametrize("handle", ["helper", "helper-crash", "helper-garble"])
def test_a_providers_children_end_with_it(flags, handle):
    result = label(flags, [volume(handle)], expect=int(handle != "helper"))
    helpers = [int(pid) for pid in re.findall(r"^helper (\d+)", result.stderr, re.MULTILINE)]
    assert helpers
    wait_for(lambda: not any(map(is_running, helpers)), "the helpers had gone")


@pytest.fixture
def stuck_command(tmp_path):
    """`label`, whose provider hangs beside a helper. Like PID 1, it inherits orphans."""
    manifest = tmp_path / "pv.json"
    manifest.write_text(json.dumps(volume("helper-hang")))
    words = ["label", "-f", manifest, f"--cloud-provider={SABOTEUR}", "--provider-hang-limit=1h"]
    with subprocess.Popen(
        [sys.executable, "-c", AS_SUBREAPER, PROGRAM, *words],
        env=clean_environment(),
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as command:
        try:
            helper = int(next(x for x in command.stderr if x.startswith(b"helper ")).split()[1])
            wait_for(lambda: helper in children(command.pid), "the helper was inherited")
            (provider,) = set(children(command.pid)) - {helper}
            yield command, provider, helper
        finally:
            command.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_an_interrupted_command_leaves_nothing_behind(stuck_command, number):
    command, *others = stuck_command
    os.killpg(command.pid, number)
    wait_for(lambda: not any(map(is_running, [command.pid, *others])), "all had gone")


@pytest.mark.parametrize("victim", ["provider", "helper"])
def test_orphans_are_reaped(stuck_command, victim):
    command, provider, helper = stuck_command
    os.kill(provider if victim == "provider" else helper, signal.SIGKILL)
    wait_for(lambda: helper not in children(command.pid), "the helper was reaped")
    assert command.poll() is None


def test_a_memory_error_in_a_provider_fails_a_sanitized_test(flags):
    sanitized = b"__asan_init" in SABOTEUR.read_bytes()
    reported = pytest.raises(AssertionError, match="sanitizer report")
    with reported if sanitized else contextlib.nullcontext():
        label(flags, [volume("overflow")], expect=0)
