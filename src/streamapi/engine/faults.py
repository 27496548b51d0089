"""A caller is told of a fault of ours in words that quote no data and no path."""

import errno
import logging
import os

from streamapi.errors import StreamError, copy_of

log = logging.getLogger("streamapi")


def _lacks_descriptor(error: Exception) -> bool:
    """A library that fails to load says so only in words."""
    numbers = (errno.EMFILE, errno.ENFILE)
    if isinstance(error, ImportError):
        return any(os.strerror(number) in str(error) for number in numbers)
    return isinstance(error, OSError) and error.errno in numbers


def internal(error: Exception, what: str) -> StreamError:
    """Logs that `what` failed, unless it only lacked a descriptor, which any step can."""
    if _lacks_descriptor(error):
        return StreamError("unavailable", "the server has too many open files")
    log.error("%s failed", what, exc_info=error)
    return StreamError("internal", "the server failed; its log says why")


def reading_fault(error: Exception, what: str) -> StreamError:
    """Returns a new error, since the traceback of the old one holds the open files."""
    if isinstance(error, StreamError):
        return copy_of(error)
    if isinstance(error, OSError):
        return StreamError("unavailable", f"the data cannot be read: {error.strerror}")
    return internal(error, what)
