"""These functions set how much the kernel holds for a client."""

import contextlib
import socket
import struct
from pathlib import Path

_FAR_MICROSECONDS = 5000
_ROUND_TRIP = struct.Struct("68xI")  # tcpi_rtt in struct tcp_info
_LEAST_UNSENT, _MOST_UNSENT = 32 << 10, 4 << 20


def widen_if_far(connection: socket.socket) -> None:
    """Widens the send buffer to the size that the kernel would let it grow to.

    Linux grows it with the congestion window. So for the first several round trips to a far client
    the buffer is full, and a replay would stand idle instead of getting ahead.
    """
    with contextlib.suppress(OSError):
        facts = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _ROUND_TRIP.size)
        if _ROUND_TRIP.unpack(facts)[0] < _FAR_MICROSECONDS:
            return
        # The kernel doubles what is asked for.
        asked = int(Path("/proc/sys/net/ipv4/tcp_wmem").read_text().split()[-1]) // 2
        # Asking stops the growth for good, so it must not be granted only in part.
        if asked <= int(Path("/proc/sys/net/core/wmem_max").read_text()):
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, asked)


def unsent_share(allowance: int) -> int:
    """Returns how much may wait unsent in the kernel, or 0 for as much as the kernel likes.

    A few hundred stalled readers with full buffers would use up the whole machine's TCP memory.
    """
    share = max(allowance // 8, _LEAST_UNSENT)
    return 0 if share >= _MOST_UNSENT else 1 << (share.bit_length() - 1)


def limit_unsent(connection: socket.socket, size: int) -> None:
    """Bytes in flight do not count, so this does not slow a far client."""
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, size)
