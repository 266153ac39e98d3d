import pytest

from tests.sandbox.sfmc.client import Client


@pytest.fixture
def client(sfmc):
    with Client(sfmc) as session:
        yield session
