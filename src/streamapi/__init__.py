"""Stream each customer their part of big line-oriented files, live or from any past point."""

import os
from typing import TYPE_CHECKING, Any

from streamapi import _native
from streamapi._native import PedigreeEvaluator
from streamapi.errors import ConfigError, Error, StreamError, StreamWarning

if TYPE_CHECKING:
    from streamapi.client import Client
    from streamapi.engine.local import read

__all__ = [
    "Client",
    "ConfigError",
    "Error",
    "PedigreeEvaluator",
    "StreamError",
    "StreamWarning",
    "read",
]

if _kernel := os.environ.get("STREAMAPI_KERNEL"):
    if _kernel not in _native.available_kernels():
        raise SystemExit(
            f"STREAMAPI_KERNEL must be one of {', '.join(_native.available_kernels())}"
        )
    _native.use_kernel(_kernel)


def __getattr__(name: str) -> Any:
    # A consumer should not wait for the engine to load, nor a starting server for the client.
    if name == "Client":
        from streamapi.client import Client

        return Client
    if name == "read":
        from streamapi.engine.local import read

        return read
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
