"""These models give the configuration file its shape. docs/configuration.md has each setting."""

from streamapi.config.base import (
    Count,
    Every,
    Names,
    Seconds,
    Section,
    explain,
    parse_duration,
    suggest,
    suggest_field,
    suggest_subject,
)
from streamapi.config.datasets import DatasetSettings, FieldType, KafkaSettings, Level
from streamapi.config.file import Config, PlacedGrant, load_config, make_config, read_tables
from streamapi.config.kinds import Kind
from streamapi.config.server import FirehoseSettings, Limits, ListenerSettings, ServerSettings
from streamapi.config.storage import StorageSettings, is_in_bucket
from streamapi.config.users import ANONYMOUS, Grant, User

__all__ = [
    "ANONYMOUS",
    "Config",
    "Count",
    "DatasetSettings",
    "Every",
    "FieldType",
    "FirehoseSettings",
    "Grant",
    "KafkaSettings",
    "Kind",
    "Level",
    "Limits",
    "ListenerSettings",
    "Names",
    "PlacedGrant",
    "Seconds",
    "Section",
    "ServerSettings",
    "StorageSettings",
    "User",
    "explain",
    "is_in_bucket",
    "load_config",
    "make_config",
    "parse_duration",
    "read_tables",
    "suggest",
    "suggest_field",
    "suggest_subject",
]
