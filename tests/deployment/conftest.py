import pytest

from tests.support.kafka import running_cluster


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("kafka"), 1) as started:
        yield started
