"""A storage is where files are kept. It lists them, stamps them, and reads a range of one."""

from streamapi.config import DatasetSettings, is_in_bucket
from streamapi.extras import require
from streamapi.sources.storage.base import Blob, Denied, Inode, Stamp, Storage, StorageError
from streamapi.sources.storage.bucket import Bucket
from streamapi.sources.storage.disk import DISK

__all__ = ["DISK", "Blob", "Denied", "Inode", "Stamp", "Storage", "StorageError", "storage_for"]


def storage_for(path: str, settings: DatasetSettings) -> Storage:
    """Returns the storage that holds a path, or what a pattern matches."""
    if not is_in_bucket(path):
        return DISK
    require("obstore", "s3")
    return Bucket(path.split("/")[2], settings.storage)
