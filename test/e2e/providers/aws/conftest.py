import pytest

from fakes.aws_identity import AwsAccount


@pytest.fixture
def account():
    with AwsAccount() as fake:
        yield fake
