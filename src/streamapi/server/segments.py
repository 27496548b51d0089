"""Compresses the batches of one body apart from each other, so that all cores can share the work.

The segments that result are spliced into one zstd frame or one gzip member. The formats would
allow a frame or member for each, but many HTTP clients stop after the first, some without an error.
"""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from isal import isal_zlib

from streamapi.engine.formats import Buffer
from streamapi.sources.zstd import zstd

ZSTD_WINDOW_LOG = 19
_OPTION = zstd.CompressionParameter
# A zstd block may use the offsets and tables of earlier ones, even at the start of a frame. The
# exception is a worker's job, which cannot know the job before it. With no overlap between jobs,
# whatever follows a flush therefore stands alone.
_ZSTD_OPTIONS: dict[int, int] = {
    _OPTION.compression_level: 1,
    _OPTION.window_log: ZSTD_WINDOW_LOG,
    _OPTION.hash_log: 13,  # The table then fits the first-level cache.
    _OPTION.nb_workers: 1,
    _OPTION.overlap_log: 1,  # none
    _OPTION.job_size: 2 << 20,
}
# zstd counts jobs in 32 bits, and writes a frame's header with job zero.
_SEGMENTS_FOR_EACH_WORKER = 1 << 20
_this_thread = threading.local()


class Segment(NamedTuple):
    """A segment is whole blocks that refer to nothing before them, and none of them is final."""

    buffers: list[Buffer]
    crc: int = 0  # of the content, for gzip
    size: int = 0


def zstd_segment(buffers: Sequence[Buffer]) -> Segment:
    # It is put back only after success, since an error makes it start a new frame.
    worker, uses = vars(_this_thread).pop("zstd", None) or (_start_zstd_worker(), 0)
    packed: list[Buffer] = [*map(worker.compress, buffers), worker.flush(worker.FLUSH_BLOCK)]
    if uses < _SEGMENTS_FOR_EACH_WORKER:
        _this_thread.zstd = worker, uses + 1
    return Segment(packed)


def _start_zstd_worker() -> zstd.ZstdCompressor:
    worker = zstd.ZstdCompressor(options=_ZSTD_OPTIONS)
    worker.compress(b"\n", worker.FLUSH_BLOCK)  # The header goes with this job, and is dropped.
    return worker


def deflate_segment(buffers: Sequence[Buffer]) -> Segment:
    state = isal_zlib.compressobj(2, wbits=-15)
    packed: list[Buffer] = [*map(state.compress, buffers), state.flush(isal_zlib.Z_SYNC_FLUSH)]
    crc = 0
    for buffer in buffers:
        crc = isal_zlib.crc32(buffer, crc)
    return Segment(packed, crc, sum(map(len, buffers)))
