"""Builds a dataset's block index at once, as `streamapi index` does."""

from streamapi.sources.index import build
from streamapi.sources.index.file_index import FileIndex


def open_each(catalog):
    """Returns each sound file with its handle, oldest first."""
    return [catalog.open(entry) for entry in catalog.snapshot().entries if not entry.fault]


def index_now(engine):
    for file, handle in open_each(engine.source.catalog):
        build.update(file, handle, lambda share: None)
        assert not build.is_outlined(file.settings) or FileIndex.load(file) is not None
