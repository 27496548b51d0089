"""An installation may lack the heavy dependencies and, off Linux, the server."""

import importlib.util

from streamapi.errors import ConfigError


def require(module: str, extra: str) -> None:
    """Call before importing `module`, so that its absence says what to install."""
    if importlib.util.find_spec(module) is None:
        raise ConfigError(f"{module} is missing; it comes with: pip install 'streamapi[{extra}]'")


def has_server() -> bool:
    return importlib.util.find_spec("streamapi._native") is not None


def require_server(what: str) -> None:
    if not has_server():
        raise ConfigError(
            f"{what} needs the server's C++ core, and this installation has only the clients; "
            "install streamapi on Linux (or in WSL or a container), from source or a Linux wheel"
        )
