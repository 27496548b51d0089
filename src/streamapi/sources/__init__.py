"""Where lines come from. A source turns a position into blocks of whole lines."""

from importlib.util import find_spec
from pathlib import Path

from streamapi.config import DatasetSettings, Limits
from streamapi.errors import ConfigError
from streamapi.sources import names
from streamapi.sources.base import Source
from streamapi.sources.catalog import Catalog
from streamapi.sources.datafile import DataFile
from streamapi.sources.feed_file import FeedFile
from streamapi.sources.files import FileSource
from streamapi.sources.table_file import TableFile
from streamapi.sources.vcf_file import VcfFile

FILE_CLASSES: dict[str, type[DataFile]] = {"feed": FeedFile, "table": TableFile, "vcf": VcfFile}


def make_source(settings: DatasetSettings, folder: Path, limits: Limits) -> Source:
    if settings.kafka:
        if not find_spec("confluent_kafka"):
            raise ConfigError("reading Kafka needs an extra: pip install 'streamapi[kafka]'")
        from streamapi.sources.kafka import KafkaSource

        return KafkaSource(settings, settings.kafka, folder)
    catalog = Catalog(settings, folder, limits, FILE_CLASSES[settings.kind])
    # A live dataset's first file may be yet to come.
    for pattern in () if settings.live else settings.path:
        if not names.expand([pattern], folder):
            raise ConfigError(f"no file matches {folder / pattern}")
    return FileSource(catalog)
