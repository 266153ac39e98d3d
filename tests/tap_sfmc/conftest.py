import pytest

from tests.tap_sfmc.support import Tap


@pytest.fixture
def tap(cli, sfmc):
    return Tap(cli, sfmc)
