"""Whatever a file starts with, it is read or refused with a message, also by `init`."""

import logging
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["streamapi.sources", "streamapi.cli"]):
    from tests.support.heads import read_somehow

FOLDER = tempfile.TemporaryDirectory()


def check(data):
    read_somehow(Path(FOLDER.name), data)


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore")
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
