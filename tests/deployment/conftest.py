import pytest

from tests.support.kafka import running_cluster


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """Tests that use it carry the mark xdist_group("kafka"), so that a run starts only one."""
    with running_cluster(tmp_path_factory.mktemp("kafka"), 1) as started:
        yield started
