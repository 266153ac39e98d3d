import pytest

from tests.target_sfmc_de.support import PEOPLE_COLUMNS, Loader


@pytest.fixture
def load(cli, sfmc):
    return Loader(cli, sfmc)


@pytest.fixture
def people(sfmc):
    return sfmc.add_de("people", PEOPLE_COLUMNS)
