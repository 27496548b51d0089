"""Stream each customer their part of big line-oriented files, live or from any past point."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from streamapi import extras
from streamapi.errors import ConfigError, Error, StreamError, StreamWarning

if TYPE_CHECKING:
    from streamapi._native import PedigreeEvaluator
    from streamapi.client import Client
    from streamapi.client.async_client import AsyncClient
    from streamapi.engine.local import read

__all__ = [
    "AsyncClient",
    "Client",
    "ConfigError",
    "Error",
    "PedigreeEvaluator",
    "StreamError",
    "StreamWarning",
    "read",
]

# A consumer should not wait for the engine to load, nor a starting server for the clients.
_CLIENTS = {"Client": "client", "AsyncClient": "client.async_client"}
_OF_THE_SERVER = {"PedigreeEvaluator": "_native", "read": "engine.local"}

if (_kernel := os.environ.get("STREAMAPI_KERNEL")) and extras.has_server():
    from streamapi import _native

    if _kernel not in _native.available_kernels():
        raise SystemExit(
            f"STREAMAPI_KERNEL must be one of {', '.join(_native.available_kernels())}"
        )
    _native.use_kernel(_kernel)


def __getattr__(name: str) -> Any:
    if name in _OF_THE_SERVER:
        extras.require_server(f"streamapi.{name}")
    if module := (_CLIENTS | _OF_THE_SERVER).get(name):
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
