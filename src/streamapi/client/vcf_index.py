"""Indexes a downloaded VCF, after the tabix and CSI specifications.

pysam would do this, but it is a dependency of the server and has no build for Windows.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from streamapi import bgzf
from streamapi.errors import Error

_WINDOW_BITS = 14
_TBI_DEPTH = 5  # which reaches 2^29 bases
_VCF_COLUMNS = struct.pack("<6i", 2, 1, 2, 0, ord("#"), 0)
_END = re.compile(rb"(?:^|;)END=(\d+)(?:;|$)")
_SVLEN = re.compile(rb"(?:^|;)SVLEN=([^;]*)")
_SPANNING = re.compile(rb"<(DEL|DUP|INV|CNV)[:>]")
_LONGEST_CONTIG = 1 << 35

Bin = tuple[int, int]  # its height above the smallest bins, and its place in that row


class NotIndexable(Error):
    pass


@dataclass
class _Contig:
    chunks: dict[Bin, list[list[int]]] = field(default_factory=dict)
    windows: list[int] = field(default_factory=list)  # the first record that reaches each or later
    last_start: int = 0
    last_offset: int = 0
    records: int = 0

    def add(self, start: int, end: int, offset: int, next_offset: int) -> None:
        first, last, height = start >> _WINDOW_BITS, (end - 1) >> _WINDOW_BITS, 0
        self.windows += [offset] * (last + 1 - len(self.windows))
        while first != last:
            first, last, height = first >> 3, last >> 3, height + 1
        chunks = self.chunks.setdefault((height, first), [])
        if chunks and chunks[-1][1] >> 16 == offset >> 16:
            chunks[-1][1] = next_offset
        else:
            chunks.append([offset, next_offset])
        self.last_start, self.last_offset, self.records = start, next_offset, self.records + 1

    def encode(self, depth: int, is_csi: bool) -> Iterator[bytes]:
        def entry(number: int, first_offset: int, chunks: list[list[int]]) -> bytes:
            head = struct.pack("<IQ", number, first_offset) if is_csi else struct.pack("<I", number)
            pairs = (struct.pack("<QQ", *chunk) for chunk in chunks)
            return head + struct.pack("<i", len(chunks)) + b"".join(pairs)

        yield struct.pack("<i", len(self.chunks) + 1)
        for (height, place), chunks in self.chunks.items():
            number = (8 ** (depth - height) - 1) // 7 + place
            yield entry(number, self.windows[place << 3 * height], chunks)
        totals = [[self.windows[0], self.last_offset], [self.records, 0]]
        yield entry((8 ** (depth + 1) - 1) // 7 + 1, 0, totals)
        if not is_csi:
            yield struct.pack(f"<i{len(self.windows)}Q", len(self.windows), *self.windows)


def index_paths(path: Path) -> list[Path]:
    return [path.with_name(path.name + suffix) for suffix in (".tbi", ".csi")]


def write_index(path: Path) -> None:
    """Writes a .tbi, or a .csi where a contig is too long for that."""
    with path.open("rb") as file:
        contigs = _read_contigs(file)
    windows = max((len(contig.windows) for contig in contigs.values()), default=1)
    depth = max(_TBI_DEPTH, ((windows - 1).bit_length() + 2) // 3)
    names = b"".join(name + b"\0" for name in contigs)
    layout = _VCF_COLUMNS + struct.pack("<i", len(names)) + names
    count = struct.pack("<i", len(contigs))
    if is_csi := depth > _TBI_DEPTH:
        head = b"CSI\1" + struct.pack("<3i", _WINDOW_BITS, depth, len(layout)) + layout + count
    else:
        head = b"TBI\1" + count + layout
    body = b"".join(part for contig in contigs.values() for part in contig.encode(depth, is_csi))
    target = index_paths(path)[is_csi]
    draft = target.with_name(target.name + "-new")
    draft.write_bytes(bgzf.compress(head + body, zlib.Z_DEFAULT_COMPRESSION) + bgzf.END)
    draft.replace(target)


def _read_contigs(file: BinaryIO) -> dict[bytes, _Contig]:
    contigs: dict[bytes, _Contig] = {}
    previous = None
    for line, offset, next_offset in _lines(file):
        if line.startswith(b"#"):
            continue
        name, start, end = _span(line)
        if name != previous and name not in contigs:
            contigs[name], previous = _Contig(), name
        if name != previous or start < contigs[name].last_start or end > _LONGEST_CONTIG:
            problem = "is too far" if end > _LONGEST_CONTIG else "is out of order"
            raise NotIndexable(f"{name.decode(errors='replace')}:{start + 1} {problem}")
        contigs[name].add(start, end, offset, next_offset)
    return contigs


def _span(line: bytes) -> tuple[bytes, int, int]:
    """Gives the furthest end that any reader might take. Readers filter what the index offers."""
    name, position, _, ref, alt, _, _, info = line.split(b"\t", 8)[:8]
    start = max(int(position) - 1, 0)
    end = start + len(ref)
    if stated := _END.search(info):
        end = max(end, int(stated[1]))
    if _SPANNING.search(alt) and (lengths := _SVLEN.search(info)):
        end = max([end, *(start + 1 + int(n) for n in re.findall(rb"\d+", lengths[1]))])
    return name, start, end


def _lines(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Gives each line with its virtual offset, and that of the next."""
    fragments: list[bytes] = []
    address = offset = 0
    while header := file.read(bgzf.HEADER.size):
        size = bgzf.HEADER.unpack(header)[1] + 1
        text = zlib.decompress(header + file.read(size - len(header)), wbits=31)
        start = 0
        while end := text.find(b"\n", start) + 1:
            next_offset = address << 16 | end if end < len(text) else (address + size) << 16
            yield b"".join([*fragments, text[start : end - 1]]), offset, next_offset
            fragments, start, offset = [], end, next_offset
        fragments.append(text[start:])
        address += size
