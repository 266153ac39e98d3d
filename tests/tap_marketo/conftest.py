import pytest

from tests.tap_marketo.support import Tap


@pytest.fixture
def tap(cli, marketo):
    return Tap(cli, marketo)
