import pytest


@pytest.fixture(scope="session")
def measured(data):
    return data / "measured"
