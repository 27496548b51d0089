import contextlib

import pytest

from loadtests.provider import MockProvider


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def new_store(request, tmp_path_factory):
    """Each call gives the address of an empty store."""
    if request.param == "sqlite":
        return lambda: str(tmp_path_factory.mktemp("store") / "state.db")
    return request.getfixturevalue("postgres").new_database


@pytest.fixture
def provider():
    with contextlib.closing(MockProvider()) as started:
        yield started
