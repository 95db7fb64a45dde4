import pytest

from bed.lookups import provider_flags
from fakes.openstack import OpenStack


@pytest.fixture
def cloud():
    with OpenStack() as fake:
        yield fake


@pytest.fixture
def flags_for(tmp_path):
    """Saves a config file, and gives the flags that use it."""

    def save(text, name="cloud.conf"):
        (tmp_path / name).write_text(text)
        return provider_flags("openstack", tmp_path / name)

    return save
