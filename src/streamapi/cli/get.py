import functools
import logging
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from streamapi.client.backoff import log
from streamapi.client.download import Download, DownloadBatch, Place
from streamapi.client.old_state import with_fingerprint
from streamapi.client.output import ResumableFile
from streamapi.client.vcf_index import NotIndexable, index_paths, write_index
from streamapi.errors import Error, StreamError


@click.command()
@click.argument("url")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="Write to FILE, not stdout. Run again to continue it.",
)
@click.option(
    "--retry-for",
    type=click.FloatRange(min=0),
    metavar="SECONDS",
    help="Give up after this long without progress.  [default: 60; 3 until the server answers]",
)
@click.option(
    "--key-command",
    metavar="COMMAND",
    help="A shell command that prints a token. It runs again whenever the last has ended.",
)
@click.option(
    "--param",
    "options",
    multiple=True,
    metavar="NAME=VALUE",
    help="A query parameter, sent by POST. NAME=@FILE reads a list, or BED for region.",
)
def get(
    url: str, output: Path, retry_for: float | None, key_command: str | None, options: list[str]
) -> None:
    """Download the data records of the stream at URL, each exactly once.

    The API key comes from STREAMAPI_KEY.

    \b
    streamapi get 'http://127.0.0.1:8080/v1/datasets/flights/stream?since=-1h' -o hour.ndjson
    """
    key = functools.partial(_run, key_command) if key_command else os.environ.get("STREAMAPI_KEY")
    download = Download(url, key, retry_for=retry_for, options=options)
    _warn_of_misleading_name(output, download.format)
    to_stdout = str(output) in ("-", "/dev/stdout")
    # A bar would garble records that go to the same terminal.
    with_bar = sys.stderr.isatty() and not (to_stdout and sys.stdout.isatty())
    is_indexed = download.format == "vcf.gz" and not to_stdout
    try:
        with (
            _opened(None if to_stdout else output, download.identity) as (place, write),
            _progress(with_bar) as show,
            _retries_reported(),
        ):
            start = with_fingerprint(
                place, output, download, lambda text: _tell(f"warning: {text}")
            )
            for batch in download.batches(start):
                for warning in batch.warnings:
                    _tell(f"warning: {warning}")
                if is_indexed and batch.data:
                    for outdated in index_paths(output):
                        outdated.unlink(missing_ok=True)
                write(batch)
                show(batch)
            if is_indexed and output.is_file():
                write_index(output)
    except NotIndexable as error:
        _tell(f"warning: {output.name} is complete, but has no index: {error}")
    except StreamError as error:
        if error.code == "unauthorized" and not key and "key=" not in url:
            raise Error("the server wants an API key; put it in STREAMAPI_KEY") from None
        if error.code == "quota" and not to_stdout:
            raise Error(f"{error}; run this again then to continue {output}") from None
        if error.code in ("terms_changed", "data_changed", "data_gone"):
            advice = f"; {output} is kept, so name another file to start over"
            if error.code == "data_changed":
                advice += ", or run this again if the server's file was only rotated"
            raise Error(f"{error.code}: {error}{'' if to_stdout else advice}") from None
        raise
    except BrokenPipeError:
        raise  # as in `| head`; click leaves quietly
    except OSError as error:
        name = error.filename or ("stdout" if to_stdout else output)
        raise Error(f"cannot write {name}: {error.strerror}") from error


def _run(key_command: str) -> str:
    ran = subprocess.run(key_command, shell=True, stdout=subprocess.PIPE)
    if ran.returncode or not ran.stdout.strip():
        raise Error(f"--key-command gave no token (exit status {ran.returncode})")
    return ran.stdout.decode(errors="replace")


def _warn_of_misleading_name(output: Path, format: str) -> None:
    if format == "vcf.gz":
        if output.suffix == ".vcf":
            _tell(f"warning: {output.name} will be compressed; for text, ask for format=vcf")
    elif output.suffix in (".gz", ".bgz", ".zst", ".bcf"):
        _tell(f"warning: {output.name} will be plain text; get compresses only format=vcf.gz")
    held = {"csv": "CSV", "vcf": "VCF", "vcf.gz": "VCF"}.get(format, "JSON")
    named = Path(output.name.lower().removesuffix(".gz").removesuffix(".bgz")).suffix[1:]
    if named in ("vcf", "csv") and named.upper() != held:
        advice = f"for {named.upper()}, add format={named} to the URL"
        _tell(f"warning: {output.name} will hold {held}; {advice}")


@contextmanager
def _opened(
    path: Path | None, query: str
) -> Iterator[tuple[Place, Callable[[DownloadBatch], None]]]:
    if path and (path.is_file() or not path.exists()):
        with ResumableFile(path, query) as file:
            yield file.place, file.write
        return
    with ExitStack() as stack:  # a pipe or a device has no past to continue
        pipe = stack.enter_context(path.open("wb")) if path else sys.stdout.buffer

        def write(batch: DownloadBatch) -> None:
            pipe.write(batch.data)
            pipe.flush()

        yield Place(), write


@contextmanager
def _progress(visible: bool) -> Iterator[Callable[[DownloadBatch], None]]:
    if not visible:
        yield lambda batch: None
        return
    # Imported here so that scripts do not wait for it.
    from rich import filesize, progress
    from rich.console import Console

    with progress.Progress(
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.description}"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("connecting", total=1)

        def show(batch: DownloadBatch) -> None:
            text = filesize.decimal(batch.place.size) + (", live" if batch.live else "")
            bar.update(task, completed=batch.progress, description=text)

        yield show


@contextmanager
def _retries_reported() -> Iterator[None]:
    class Teller(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            _tell(record.getMessage())

    teller = Teller()
    log.setLevel(logging.INFO)
    log.addHandler(teller)
    log.propagate = False  # the command's own handler would write across the bar
    try:
        yield
    finally:
        log.removeHandler(teller)
        log.propagate = True


def _tell(message: str) -> None:
    # Looks sys.stderr up each time: while the bar runs, it is a proxy that prints above the bar.
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in message), file=sys.stderr)
