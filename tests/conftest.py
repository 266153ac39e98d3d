import pytest
from hypothesis import settings

from martech_sandbox.server import Sandbox

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def sandbox():
    with Sandbox() as box:
        yield box


@pytest.fixture
def sfmc(sandbox):
    """An empty Marketing Cloud tenant."""
    from martech_sandbox.sfmc import Sfmc

    return sandbox.serve(Sfmc(sandbox.clock))


@pytest.fixture
def marketo(sandbox):
    """An empty Marketo instance."""
    from martech_sandbox.marketo import Marketo

    return sandbox.serve(Marketo(sandbox.clock))
