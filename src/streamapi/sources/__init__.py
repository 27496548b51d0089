"""Where lines come from. A source turns a position into blocks of whole lines."""

from pathlib import Path

from streamapi.config import DatasetSettings, Limits
from streamapi.extras import require
from streamapi.sources.base import Source
from streamapi.sources.file_source import FileSource
from streamapi.sources.files.catalog import Catalog
from streamapi.sources.files.datafile import DataFile
from streamapi.sources.tabular.feed_file import FeedFile
from streamapi.sources.tabular.table_file import TableFile
from streamapi.sources.variants.vcf_file import VcfFile

FILE_CLASSES: dict[str, type[DataFile]] = {"feed": FeedFile, "table": TableFile, "vcf": VcfFile}


def make_source(settings: DatasetSettings, folder: Path, limits: Limits) -> Source:
    if settings.kafka:
        require("confluent_kafka", "kafka")
        from streamapi.sources.kafka.source import KafkaSource

        return KafkaSource(settings, settings.kafka, folder)
    return FileSource(Catalog(settings, folder, limits, FILE_CLASSES[settings.kind]))
