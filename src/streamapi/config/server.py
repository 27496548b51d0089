"""These are the settings under [server], and its tables."""

import ipaddress
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamapi.config.base import Count, Seconds, Section, as_list, matching

Port = Annotated[int, Field(ge=0, le=65535)]
Origin = Annotated[str, matching(r"\*|https?://[^/\s]+", "like https://example.com, or *")]
# Taken for a path, each of these would quietly give every replica a store of its own.
_MEANT_AS_DATABASE = r".*://|postgres(ql)?:|\$|(.*[\s;])?(?i:host|dbname|service)\s*="
Store = Annotated[
    str,
    matching(
        rf"postgres(ql)?://.*|(?!{_MEANT_AS_DATABASE}).+",
        "a path for SQLite, or a postgresql:// URL, written out in full",
    ),
]
PublicUrl = Annotated[
    str,
    matching(
        r"(?a)https?://([\w.-]+|\[[\da-fA-F:.]+\])(:\d+)?(/[\w.~%!$&'()*+,;=:@-]+)*/?",
        "like https://example.com/api",
    ),
    AfterValidator(lambda url: url.removesuffix("/")),
]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_private_channel(url: str) -> bool:
    """Says whether nobody on the way can change what the URL answers."""
    parts = urlsplit(url)
    return parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))


class JwtSettings(Section):
    issuer: str
    audience: Annotated[str, Field(min_length=1)]
    jwks_url: str | None = None
    plan_claim: str = "plan"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not is_private_channel(self.jwks_url or self.issuer):
            raise ValueError(f"{'jwks_url' if self.jwks_url else 'issuer'} must be an https URL")
        return self


class Limits(Section):
    line_bytes: Annotated[Count, Field(le=1 << 30)] = 64 << 20
    query_bytes: Count = 1 << 20
    expression_depth: Annotated[Count, Field(le=256)] = 64
    page_size: Count = 10_000
    publish_bytes: Count = 16 << 20
    max_streams: Count = 10_000
    buffer_bytes: Annotated[Count, Field(ge=1 << 20)] = 512 << 20
    request_seconds: Seconds = 10
    stalled_seconds: Seconds = 3600


class _Address(Section):
    port: Port
    tls_cert: Path | None = None
    tls_key: Path | None = None

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError("tls_key needs tls_cert")
        return self


class ListenerSettings(_Address):
    """It is a further port on the server's host. With no tls_cert, it uses the server's."""


class FirehoseSettings(ListenerSettings):
    dataset: str


class ServerSettings(_Address):
    host: str = "127.0.0.1"
    port: Port = 8080
    workers: Annotated[Count, Field(le=256)] = 1
    cors_origins: Annotated[list[Origin], BeforeValidator(as_list)] = []
    public_url: PublicUrl | None = None
    store: Store | None = Field(default=None, repr=False)
    token_secret: Annotated[str, Field(min_length=16)] | None = Field(default=None, repr=False)
    jwt: JwtSettings | None = None
    limits: Limits = Field(default_factory=Limits)
    firehose: FirehoseSettings | None = None
    websocket: ListenerSettings | None = None
    grpc: ListenerSettings | None = None

    @property
    def listeners(self) -> dict[str, ListenerSettings]:
        """Returns those that are switched on."""
        return {name: value for name, value in self if isinstance(value, ListenerSettings)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.firehose and not (self.firehose.tls_cert or self.tls_cert):
            raise ValueError("firehose needs tls_cert, of its own or under [server]")
        return self
