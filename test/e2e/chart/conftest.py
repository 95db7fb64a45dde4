import pytest

from bed.release import unpacked_image


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return unpacked_image(tmp_path_factory.mktemp("image"))
