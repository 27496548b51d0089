"""Checks a whole file, a block at a time."""

import functools
from collections.abc import Callable, Iterator

from streamapi.checks.base import Fault
from streamapi.checks.cells import CellChecker
from streamapi.checks.lines import LineCounter
from streamapi.checks.variants import VariantChecker
from streamapi.checks.vcf_header import check_header
from streamapi.config import DatasetSettings, Level, Limits, suggest
from streamapi.errors import StreamError
from streamapi.sources import file_class
from streamapi.sources.base import Hints
from streamapi.sources.cursor import Space
from streamapi.sources.files.datafile import DataFile, read_chunks
from streamapi.sources.files.found import Found
from streamapi.sources.files.handle import Handle
from streamapi.sources.tabular.table_file import TableFile
from streamapi.sources.variants.bcf import is_bcf
from streamapi.sources.variants.vcf_file import VcfFile

_BLOCK_BYTES = 256 << 10


def check_file(
    found: Found,
    settings: DatasetSettings,
    limits: Limits,
    level: Level,
    *,
    is_growing: bool,
    is_restricted: bool = False,
) -> Iterator[str]:
    """Yields each fault's place, field and cause, as a text to follow the file's name.

    `is_restricted` adds the rows that are malformed only under a grant that withholds something.
    """
    try:
        handle = found.open()
        is_binary = settings.kind.is_variants and is_bcf(handle)
        if settings.kind.is_variants and not is_binary:
            for fault in check_header(_lines(handle, limits), level):
                yield f", line {fault.at}: {fault}"
        file = file_class(settings.kind)(handle, settings, limits)
        if lacking := list(_missing_columns(file)):
            yield from lacking
        elif file.identity:
            yield from _check_records(file, handle, level, is_growing, is_binary, is_restricted)
    except StreamError as error:
        cause = error.detail.removeprefix(found.name)
        yield cause if cause.startswith((":", ",")) else f": {cause.removeprefix(' is ').lstrip()}"
    except OSError as error:
        yield f": {error.strerror}"


def _lines(handle: Handle, limits: Limits) -> Iterator[bytes]:
    content, raw = handle.content()
    with handle.naming_faults(raw):
        yield from iter(functools.partial(content.readline, limits.line_bytes + 1), b"")


def _missing_columns(file: DataFile) -> Iterator[str]:
    """A missing column is reported once, and not for every row."""
    if isinstance(file, TableFile) and file.columns:
        known = [*file.columns, *file.settings.extract]
        for name in file.settings.required:
            if name not in known and not file.settings.json_root(name):
                yield f": {Fault(0, name, 'required, but no column' + suggest(name, known))}"


def _check_records(
    file: DataFile,
    handle: Handle,
    level: Level,
    is_growing: bool,
    is_binary: bool,
    is_restricted: bool,
) -> Iterator[str]:
    checker = (
        VariantChecker(file.header, file.limits, level)
        if isinstance(file, VcfFile)
        else CellChecker(file.settings, file.limits, level, is_restricted)
    )
    counter = LineCounter(file, handle)

    def place(address: int, describe: Callable[[int], str]) -> str:
        return (
            describe(address)
            if is_binary or file.space == Space.ROWS
            else f"line {counter.line_at(address)}"
        )

    address = file.first_address
    scanner = file.scan(handle, address, Hints())
    for chunk in read_chunks(scanner, _BLOCK_BYTES, is_final=not is_growing):
        for warning in chunk.warnings:
            cause = warning.detail.removeprefix(file.name).partition(": ")[2]
            yield f", {place(address, chunk.describe)}: {cause}"
        if block := chunk.block:
            faults = checker.check(block)
            for fault in (
                map(checker.advise, faults) if isinstance(checker, VariantChecker) else faults
            ):
                yield f", {place(block.address_of(fault.at), chunk.describe)}: {fault}"
        address = chunk.end.address if chunk.end else address
