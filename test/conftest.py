"""Fixtures for every test. Servers start on first use, once per pytest process."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("bed.cases")

from bed.certificates import Authority, Certificate  # noqa: E402
from bed.clouds import CLOUDS, Cloud  # noqa: E402
from bed.control_plane import ControlPlane  # noqa: E402
from bed.kubelet import Kubelets  # noqa: E402
from bed.moto import Moto  # noqa: E402
from bed.program import Serve  # noqa: E402
from bed.world import World  # noqa: E402
from fakes.ec2 import Ec2  # noqa: E402
from fakes.kube_api import KubeApi  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Under `--dist loadgroup`, a module stays on one worker and shares its servers."""
    for item in items:
        quick = item.get_closest_marker("long_except")
        if quick and item.callspec.id not in quick.args:
            item.add_marker(pytest.mark.long)
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture(scope="session")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def certificate(authority: Authority) -> Certificate:
    """For 127.0.0.1 and localhost."""
    return authority.issue()


@pytest.fixture(scope="session")
def moto(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Moto]:
    with Moto(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    """Empty at the start of each test. The marks in pyproject.toml change how it runs."""
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as control_plane:
        yield control_plane


@pytest.fixture(scope="module")
def _module_cleanup() -> Iterator[contextlib.ExitStack]:
    with contextlib.ExitStack() as cleanup:
        yield cleanup


@pytest.fixture(autouse=True)
def _fresh_cluster(request: pytest.FixtureRequest, _module_cleanup: contextlib.ExitStack) -> None:
    if "cluster" not in request.fixturenames:
        return
    control_plane: ControlPlane = request.getfixturevalue("cluster")
    if kept := request.node.get_closest_marker("keep_cluster"):
        _module_cleanup.callback(control_plane.wipe)
    else:
        request.addfinalizer(control_plane.wipe)
    if request.node.get_closest_marker("api_only"):
        control_plane.stop_controllers()
        if not kept:
            control_plane.wipe()  # they may have written an Event since the last test's wipe
    else:
        control_plane.start_controllers(
            default_rate_limit=bool(request.node.get_closest_marker("default_rate_limit")),
            attach_detach=bool(request.node.get_closest_marker("attach_detach")),
        )


@pytest.fixture
def kubelets(request: pytest.FixtureRequest, cluster: ControlPlane) -> Iterator[Kubelets]:
    """With no nodes yet. Under the mark `attach_detach`, disks attach only in their zones."""
    with Kubelets(cluster, bool(request.node.get_closest_marker("attach_detach"))) as started:
        yield started


@pytest.fixture
def serve(
    tmp_path_factory: pytest.TempPathFactory, certificate: Certificate
) -> Iterator[Callable[..., Serve]]:
    """`serve(*flags, env=..., wait=True)` starts a replica, which is stopped after the test."""

    def finish(replica: Serve) -> None:
        try:
            replica.stop()
        finally:
            print(f"--- {replica.log_path}\n{replica.log[-6000:]}")

    def start(*args: object, wait: bool = True, **options: Any) -> Serve:
        options.setdefault("certificate", certificate)
        replica = Serve(tmp_path_factory.getbasetemp(), *args, **options)
        cleanup.callback(finish, replica)
        if wait:
            replica.wait_ready()
        return replica

    with contextlib.ExitStack() as cleanup:
        yield start


@pytest.fixture
def ec2() -> Iterator[Ec2]:
    with Ec2() as server:
        yield server


@pytest.fixture(params=CLOUDS)
def each_cloud(
    request: pytest.FixtureRequest, tmp_path: Path, certificate: Certificate
) -> Iterator[Cloud]:
    with CLOUDS[request.param](tmp_path, certificate) as started:
        yield started


@pytest.fixture
def fake_api(tmp_path: Path) -> Iterator[KubeApi]:
    with KubeApi(tmp_path) as server:
        yield server


@pytest.fixture
def world(cluster: ControlPlane, ec2: Ec2, serve: Callable[..., Serve]) -> World:
    """With no nodes yet."""
    return World(cluster, ec2, serve)
