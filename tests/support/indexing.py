"""Builds a dataset's block index at once, as `streamapi index` does."""

from streamapi.sources.index import build


def index_now(engine):
    for file, handle in engine.source.catalog.open_each():
        build.update(file, handle, lambda share: None)
        assert build.has_index(file)
