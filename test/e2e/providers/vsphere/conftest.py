import contextlib
from types import SimpleNamespace

import pytest

from bed.vcsim import Vcsim
from bed.vsphere import INVENTORY, LABELS, config_flags, section
from fakes.vcenter import Vcenter


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """INVENTORY, which no test changes, with CNS volumes and unregistered disks by datastore."""
    with Vcsim(tmp_path_factory.mktemp("vcsim")) as simulator:
        made = simulator.add(**INVENTORY, cns={"ds-a": 30, "ds-b": 30}, fcds={"ds-a": 1, "ds-b": 1})
        yield SimpleNamespace(simulator=simulator, **made)


@pytest.fixture
def vcenter(site, certificate):
    with Vcenter(site.simulator, certificate) as proxy:
        yield proxy


@pytest.fixture
def configure(tmp_path):
    """Turns a configuration's text into flags."""
    return lambda text: config_flags(tmp_path, text)


@pytest.fixture
def flags(vcenter, configure):
    return configure(section(vcenter) + LABELS)


@pytest.fixture
def new_vcenter(tmp_path, certificate):
    """`new_vcenter(**description)`: a proxy before a simulator that the test may change."""

    def start(**description):
        simulator = cleanup.enter_context(Vcsim(tmp_path))
        simulator.add(**description)
        return cleanup.enter_context(Vcenter(simulator, certificate))

    with contextlib.ExitStack() as cleanup:
        yield start


@pytest.fixture
def webhook(serve):
    """`webhook(*flags)`: a replica with no controller, which refuses a PV that it cannot place."""
    return lambda *flags: serve(*flags, "--controller=false", "--on-failure=deny")
