"""Reads any bytes as a file, for the fuzzer and for a quick seeded test."""

import click

import streamapi
from streamapi.cli.init import _dataset
from streamapi.engine.local import file_settings
from streamapi.errors import Error

NAMES = ["a.csv", "a.tsv", "a.txt", "a.json", "a.bed", "a.vcf", "a.log", "a.gff"]
SETTINGS = [
    {},
    {"kind": "table", "time": "t"},
    {"kind": "jsonl", "time": "t.a"},
    {"kind": "feed", "time": "t"},
    {"kind": "table", "comment": "#", "ragged": True},
    {"kind": "table", "escape": "\\", "delimiter": "whitespace", "live": True},
    {"kind": "table", "header_row": 2, "comment": "#", "escape": "\\", "quoted": False},
    {"kind": "table", "header_row": 0, "columns": ["t", "b"], "nulls": "NA", "time": "t"},
]


def read_somehow(folder, data):
    """The first byte picks a name and settings. Returns the records, or None for a refusal."""
    choice = data[0] if data else 0
    path, settings = folder / NAMES[choice % 8], SETTINGS[choice // 8 % 8]
    path.write_bytes(data[1:])
    try:
        if choice & 64:
            list(_dataset("d", file_settings([path], **{"kind": None} | settings)))
        return list(streamapi.read(path, **settings))
    except (Error, click.UsageError):
        return None
    finally:
        path.unlink()
