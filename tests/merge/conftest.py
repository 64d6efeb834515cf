import pytest
from merge.machines import Machine


@pytest.fixture
def desk(tmp_path):
    with Machine(tmp_path, "desk") as machine:
        yield machine


@pytest.fixture
def laptop(tmp_path):
    with Machine(tmp_path, "laptop") as machine:
        yield machine
