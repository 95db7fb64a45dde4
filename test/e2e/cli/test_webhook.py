"""The webhook alone, with no cluster."""

import base64
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from bed import ROOT, objects
from bed.http import HttpClient
from bed.objects import ZONE
from bed.ports import free_port, is_listening
from bed.process import Process
from bed.program import PROGRAM, admission_review, clean_environment
from bed.wait import wait_for
from fakes.ec2 import FAILING
from fakes.server import Fault


@pytest.fixture
def start(serve, ec2):
    flags = ["--cloud-provider=aws", "--controller=false"]
    return lambda *more: serve(*flags, *more, env=ec2.environment())


def new_pv(ec2, name="data", **fields):
    return objects.pv(name, objects.ebs(ec2.add_volume("us-west-2b")), **fields)


def patched_zone(response):
    patch = json.loads(base64.b64decode(response["patch"]))
    return next(each["value"][ZONE] for each in patch if each["path"] == "/metadata/labels")


def test_bad_reviews_get_a_clear_error_and_the_server_goes_on(start, ec2):
    replica = start()
    good = admission_review(new_pv(ec2))
    text = json.dumps(good).encode()
    bad = {
        b"": "request body",
        b"\xff\xfe{": "request body",
        text[: len(text) // 2]: "request body:1",
        text + b"{}": "request body:1",
        b"[" * 300_000: "100",
        b"[]": "not an admission.k8s.io/v1 AdmissionReview",
        json.dumps(good | {"request": None}).encode(): "request.uid",
        json.dumps(admission_review(new_pv(ec2), object=7)).encode(): "request.object",
        json.dumps(admission_review(new_pv(ec2), operation="UPDATE")).encode(): "oldObject",
    }
    for body, cause in bad.items():
        reply = replica.webhook.request("POST", "/admit", body)
        assert reply.status == 400 and cause in reply.text, body[:40]
    assert replica.webhook.request("GET", "/admit").status == 405
    assert replica.webhook.request("POST", "/", text).status == 404

    misshapen = replica.admit(new_pv(ec2, nodeAffinity={"required": []}))
    assert "spec.nodeAffinity.required must be a mapping" in misshapen["status"]["message"]
    misspelt = objects.affinity({ZONE: "us-west-2b"})
    misspelt["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["operator"] = "IN"
    assert 'operator "IN" must be In' in str(replica.admit(new_pv(ec2, nodeAffinity=misspelt)))
    crowded = replica.admit(new_pv(ec2, nodeAffinity=objects.affinity(*[{"a": "b"}] * 257)))
    assert "the limit is 256" in crowded["status"]["message"]
    assert replica.admit(new_pv(ec2, nodeAffinity=objects.affinity(*[{"a": "b"}] * 256)))["patch"]
    vast = objects.affinity(*[{"a": "b"}] * 257)
    ignored = replica.admit(new_pv(ec2, labels={"pv-labeler/ignore": "true"}, nodeAffinity=vast))
    assert ignored["allowed"] and "warnings" not in ignored
    assert patched_zone(replica.admit(new_pv(ec2, annotations={"big": "x" * 6_000_000})))
    assert replica.stop() == 0


def test_a_pv_with_very_many_labels_is_answered(start, ec2):
    """Comparing each label with every other would outlast the client's patience many times."""
    labels = {"pv-labeler/held": "true"} | {f"z{index}": "" for index in range(200_000)}
    response = start().admit(new_pv(ec2, labels=labels))
    changes = json.loads(base64.b64decode(response["patch"]))
    assert sum(each["path"].startswith("/metadata/labels/") for each in changes) == 3


def test_other_requests_pass_untouched(start, ec2):
    replica = start()
    volume = new_pv(ec2)
    for response in (
        replica.admit(objects.claim("data")),
        replica.admit(objects.pv("share", objects.nfs("files"))),
        replica.admit(volume, operation="DELETE", object=None),
        replica.admit(volume, volume, subResource="status"),
    ):
        assert response.keys() == {"uid", "allowed"} and response["allowed"]
    assert ec2.calls == 0


@pytest.mark.parametrize(("fault", "cause"), [(Fault(hang=True), "aws"), (FAILING, "500")])
def test_it_answers_within_the_timeout_with_the_cause(start, ec2, fault, cause):
    replica = start("--on-failure=allow")
    ec2.fail(fault)
    response = replica.admit(new_pv(ec2), timeout="1s")
    assert response["allowed"] and cause in response["warnings"][0]
    assert replica.status.answers("/healthz") and replica.status.answers("/readyz")


@pytest.mark.tsan
def test_concurrent_reviews_share_calls_and_get_their_own_answers(start, ec2):
    replica = start()
    ec2.latency = 0.1
    volume_ids = ec2.add_volumes(32) * 4
    with ThreadPoolExecutor(32) as pool:
        answers = pool.map(
            lambda each: replica.admit(objects.pv("x", objects.ebs(each))), volume_ids
        )
        assert [patched_zone(each) for each in answers] == [ec2.volumes[i] for i in volume_ids]
    assert ec2.calls < 32


@pytest.mark.tsan
def test_sigterm_lets_a_waiting_review_finish(start, ec2):
    replica = start("--shutdown-delay=200ms")
    ec2.fail(Fault(delay=600))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(replica.admit, new_pv(ec2), timeout="30s")
        wait_for(lambda: ec2.calls, "the look-up")
        replica.signal(signal.SIGTERM)
        wait_for(lambda: not is_listening(replica.webhook_port), "the listener to close")
        assert replica.status.request("GET", "/readyz").text == "shutting down\n"
        ec2.heal()
        assert patched_zone(waiting.result()) == "us-west-2b"
    assert replica.wait() == 0


def test_holding_with_no_controller_draws_a_warning(start):
    start("--on-failure=hold").wait_for_log("held PVs stay held unless")


def test_a_dry_run_changes_and_refuses_nothing(start, ec2):
    replica = start("--dry-run")
    for volume, intent in [(new_pv(ec2), "patch"), (objects.pv("x", objects.ebs("y")), "refuse")]:
        response = replica.admit(volume)
        assert response["allowed"] and "patch" not in response
        assert f"would {intent}" in response["warnings"][0]


def test_users_text_stays_text_in_logs_and_warnings(start, ec2):
    replica = start("--log-format=json", "--on-failure=allow")
    hostile = 'a\n"\x1b[2J'
    (warning,) = replica.admit(objects.pv(hostile, objects.ebs(hostile)))["warnings"]
    assert warning.isprintable()
    assert hostile in [json.loads(line).get("pv") for line in replica.log.splitlines()]


def test_metrics_parse_are_documented_and_name_no_pv(start, ec2):
    replica = start()
    replica.admit(new_pv(ec2, "distinctive"))
    text = replica.status.request("GET", "/metrics").text
    families = list(text_string_to_metric_families(text))
    manual = (ROOT / "docs" / "metrics.md").read_text()
    assert families and "distinctive" not in text
    assert [
        each.name for each in families if each.name.removeprefix("pv_labeler_") not in manual
    ] == []
    assert replica.metric("pv_labeler_admissions_total", result="placed") == 1


def test_it_stands_in_for_cloud_pv_admission_labeler(certificate, ec2, tmp_path):
    port = free_port()
    command = [
        PROGRAM,
        f"--addr=127.0.0.1:{port}",
        *("-tls-cert-path", certificate.cert_file, "--tls-key-path", certificate.key_file),
        *("--cloud-provider=aws", "--cloud-config="),
    ]
    in_a_pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": free_port()}
    with Process(command, tmp_path / "log", clean_environment(ec2.environment() | in_a_pod)) as it:
        it.wait_until(lambda: is_listening(port), "it listened")
        client = HttpClient(f"https://127.0.0.1:{port}", certificate.client_context())
        found, missing = (
            client.request("POST", "/admit", admission_review(volume)).json()["response"]
            for volume in (new_pv(ec2), objects.pv("gone", objects.ebs(ec2.new_id())))
        )
        assert patched_zone(found) == "us-west-2b"
        assert not missing["allowed"] and "vol-" in missing["status"]["message"]
        assert it.stop() == 0
