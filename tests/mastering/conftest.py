import pytest

from tests.support.hub import Hub


@pytest.fixture
def hub(folder):
    return Hub(folder)
