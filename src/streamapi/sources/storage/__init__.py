"""Where files are kept: listing them, stamping them, and reading a range of one."""

from streamapi.config import DatasetSettings
from streamapi.sources.storage.base import Blob, Denied, Inode, Stamp, Storage, StorageError
from streamapi.sources.storage.disk import DISK

__all__ = ["DISK", "Blob", "Denied", "Inode", "Stamp", "Storage", "StorageError", "storage_for"]


def storage_for(path: str, settings: DatasetSettings) -> Storage:
    """Returns the storage that holds a path, or what a pattern matches."""
    return DISK
