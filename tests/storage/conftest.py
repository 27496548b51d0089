import uuid

import pytest

from tests.storage.places import BucketFolder, DiskFolder
from tests.support.s3_proxy import S3Proxy
from tests.support.seaweed import running_seaweed


@pytest.fixture(scope="package")
def seaweed(tmp_path_factory):
    """An S3 server. Each test keeps to a folder of its own in the one bucket."""
    with running_seaweed(tmp_path_factory.mktemp("seaweed")) as started:
        yield started


@pytest.fixture
def bucket(seaweed):
    return BucketFolder(seaweed, uuid.uuid4().hex)


@pytest.fixture(params=["disk", "bucket"])
def place(request, tmp_path):
    return DiskFolder(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket")


@pytest.fixture
def proxy(bucket):
    """The engines and servers of `bucket` reach it through this."""
    with S3Proxy(bucket.storage["endpoint"]) as started:
        bucket.storage["endpoint"] = started.endpoint
        yield started
