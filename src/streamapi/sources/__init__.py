"""A source turns a position in a dataset into blocks of whole lines."""

import pkgutil
from pathlib import Path

from streamapi.config import DatasetSettings, Kind, Limits
from streamapi.extras import require
from streamapi.sources.base import Source
from streamapi.sources.file_source import FileSource
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.datafile import DataFile


def file_class(kind: Kind) -> type[DataFile]:
    found: type[DataFile] = pkgutil.resolve_name(f"{__name__}.{kind.traits.file_class}")
    return found


def make_source(settings: DatasetSettings, folder: Path, limits: Limits) -> Source:
    if settings.kafka:
        require("confluent_kafka", "kafka")
        from streamapi.sources.kafka.source import KafkaSource

        return KafkaSource(settings, settings.kafka, folder)
    return FileSource(Catalog(settings, folder, limits, file_class(settings.kind)))
