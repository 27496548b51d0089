"""Each kind of data has traits, which are all that the rest of the code may ask about it."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple, Self

from streamapi import _native


class Traits(NamedTuple):
    # The DataFile, as module:class within streamapi.sources. It is imported when first needed.
    file_class: str
    # Where each line names its own fields. Only such lines can be published, or come from Kafka.
    line_parser: Callable[[], _native.CellParser] | None = None
    # Values bring their own types, and a dotted name reaches into any of them.
    is_typed: bool = False
    is_variants: bool = False
    # Rows are not lines of text, and a file has statistics that stand in for the block index.
    is_columnar: bool = False
    own_settings: tuple[str, ...] = ()  # Only kinds that list these take them.


_TABLE_SETTINGS = (
    *("delimiter", "quoted", "header_row", "columns", "comment", "escape", "ragged"),
    *("nulls", "decimal", "thousands"),
)


class Kind(StrEnum):
    """A new kind is a line here. Other code asks for its traits, and not for its name."""

    FEED = "feed", Traits("tabular.feed_file:FeedFile", _native.FeedParser)
    JSONL = "jsonl", Traits("tabular.jsonl_file:JsonlFile", _native.JsonlParser, is_typed=True)
    PARQUET = "parquet", Traits("parquet.parquet_file:ParquetFile", is_typed=True, is_columnar=True)
    TABLE = "table", Traits("tabular.table_file:TableFile", own_settings=_TABLE_SETTINGS)
    VCF = "vcf", Traits("variants.vcf_file:VcfFile", is_variants=True, own_settings=("ragged",))

    traits: Traits

    def __new__(cls, name: str, traits: Traits) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.traits = name, traits
        return kind

    @property
    def has_header(self) -> bool:
        """Says whether a file lists its fields, so that no record can bring another."""
        return self.traits.line_parser is None

    @property
    def is_typed(self) -> bool:
        return self.traits.is_typed

    @property
    def is_variants(self) -> bool:
        return self.traits.is_variants
