"""These helpers decode a response's body into NDJSON's dicts, data and control records alike.

Each format is read by its official library; all but Arrow by code from the shipped schema.
"""

import functools
import importlib
import io
import json
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest

SCHEMAS = Path(__file__).parents[2] / "src" / "streamapi" / "schemas"
ARROW_KEY = b"streamapi"
GROUPS = ("text", "integer", "number", "value")
CONTROL_FIELDS = {
    "start": ("dataset", "cursor", "since", "until", "samples"),
    "warning": ("code", "detail"),
    "checkpoint": ("cursor", "progress", "live"),
    "end": ("reason", "records", "skipped", "cursor"),
    "error": ("code", "detail", "retry", "cursor"),
}
_COMPILERS = {
    "proto": (
        *(sys.executable, "-m", "grpc_tools.protoc", "-I."),
        *("--python_out={}", "--grpc_python_out={}"),
    ),
    "fbs": ("flatc", "--python", "-o", "{}"),
    "thrift": ("thrift", "--gen", "py", "-out", "{}"),
}


@functools.cache
def _generate(suffix):
    command = _COMPILERS[suffix]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    folder = tempfile.TemporaryDirectory()
    arguments = [word.format(folder.name) for word in command]
    subprocess.run([*arguments, f"streamapi.{suffix}"], cwd=SCHEMAS, check=True)
    sys.path.append(folder.name)
    return folder  # The cache keeps it until the process ends.


def generated(suffix, module):
    """It takes such as ("proto", "streamapi_pb2"), ("proto", "streamapi_pb2_grpc"),
    ("fbs", "streamapi_fb.Event") or ("thrift", "streamapi_thrift.ttypes")."""
    _generate(suffix)
    return importlib.import_module(module)


def _control(kind, fields):
    """NDJSON leaves these out where the schemas have a default."""
    return {"_stream": kind} | {
        name: value
        for name, value in zip(CONTROL_FIELDS[kind], fields, strict=True)
        if value is not None and (name not in ("live", "samples") or value)
    }


def _record(record, keys, member):
    """Decodes protobuf or Thrift. `member` gives the name and content of a Value's one field."""

    def plain(value):
        kind, content = member(value)
        if kind == "array":
            simple = content.texts or content.integers or content.numbers
            return list(simple or map(plain, content.values or ()))
        if kind == "record":
            return _record(content, keys, member)
        if kind == "is_null":
            return None
        return json.loads(content) if kind in ("digits", "json") else content

    indexes = [index for group in GROUPS for index in getattr(record, f"{group}_keys")]
    values = [*record.texts, *record.integers, *record.numbers, *map(plain, record.values)]
    return {keys[index]: value for index, value in zip(indexes, values, strict=True)}


def protobuf_events(body):
    from google.protobuf import proto

    event_class, file = generated("proto", "streamapi_pb2").Event, io.BytesIO(body)
    while file.tell() < len(body):
        yield proto.parse_length_prefixed(event_class, file)


def from_protobuf_event(event):
    """Returns the dicts of one Event, as gRPC delivers it."""

    def member(message):
        kind = message.WhichOneof("kind")
        return kind, getattr(message, kind)

    kind, message = member(event)
    if kind == "batch":
        keys = list(message.keys)
        return [_record(record, keys, member) for record in message.records]

    def field(name):
        if name in ("since", "until") and not message.HasField(name):
            return None
        return list(message.samples) if name == "samples" else getattr(message, name)

    return [_control(kind, map(field, CONTROL_FIELDS[kind]))]


def from_protobuf(body):
    return [line for event in protobuf_events(body) for line in from_protobuf_event(event)]


def thrift_events(body):
    from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
    from thrift.transport.TTransport import TFileObjectTransport, TFramedTransport

    event_class, file = generated("thrift", "streamapi_thrift.ttypes").Event, io.BytesIO(body)
    protocol = TCompactProtocolAccelerated(TFramedTransport(TFileObjectTransport(file)))
    while file.tell() < len(body):
        event = event_class()
        event.read(protocol)
        yield event


def from_thrift(body):
    def member(union):
        [(name, content)] = [item for item in vars(union).items() if item[1] is not None]
        return name.rstrip("_"), content

    lines = []
    for kind, message in map(member, thrift_events(body)):
        if kind == "batch":
            lines += [_record(record, message.keys, member) for record in message.records]
        else:
            fields = {name.rstrip("_"): value for name, value in vars(message).items()}
            lines.append(_control(kind, map(fields.get, CONTROL_FIELDS[kind])))
    return lines


def flatbuffers_events(body):
    event_class, at = generated("fbs", "streamapi_fb.Event").Event, 0
    while at < len(body):
        (size,) = struct.unpack_from("<I", body, at)
        assert at + 4 + size <= len(body), "the body ends inside an event"
        yield event_class.GetRootAs(body[at : at + 4 + size], 4)
        at += 4 + size


def _vector(table, name):
    return list(map(getattr(table, name), range(getattr(table, f"{name}Length")())))


def _flat_elements(table, keys):
    return [
        *map(bytes.decode, _vector(table, "Texts")),
        *_vector(table, "Integers"),
        *_vector(table, "Numbers"),
        *(_flat_value(value, keys) for value in _vector(table, "Values")),
    ]


def _flat_record(record, keys):
    names = [keys[index] for group in GROUPS for index in _vector(record, f"{group.title()}Keys")]
    return dict(zip(names, _flat_elements(record, keys), strict=True))


def _flat_value(value, keys):
    kinds = generated("fbs", "streamapi_fb.Kind").Kind
    return {
        kinds.Text: lambda: value.Text().decode(),
        kinds.Integer: value.Integer,
        kinds.Number: value.Number,
        kinds.Flag: value.Flag,
        kinds.Null: lambda: None,
        kinds.Digits: lambda: json.loads(value.Text()),
        kinds.Json: lambda: json.loads(value.Text()),
        kinds.Array: lambda: _flat_elements(value.Array(), keys),
        kinds.Record: lambda: _flat_record(value.Record(), keys),
    }[value.Kind()]()


def from_flatbuffers(body):
    def field(message, name):
        if name == "samples":
            return list(map(bytes.decode, _vector(message, "Samples")))
        value = getattr(message, name.title())()
        return value.decode() if isinstance(value, bytes) else value

    lines = []
    for event in flatbuffers_events(body):
        members = {kind: getattr(event, kind.title())() for kind in ("batch", *CONTROL_FIELDS)}
        [(kind, message)] = [item for item in members.items() if item[1] is not None]
        if kind == "batch":
            keys = list(map(bytes.decode, _vector(message, "Keys")))
            lines += [_flat_record(record, keys) for record in _vector(message, "Records")]
        else:
            lines.append(_control(kind, [field(message, name) for name in CONTROL_FIELDS[kind]]))
    return lines


def _arrow_control(metadata):
    return [json.loads(line) for line in metadata[ARROW_KEY].splitlines()] if metadata else []


def arrow_lines(body):
    """Yields all records in NDJSON's order. A row has every column, with None for a gap.

    Raises pyarrow's error where the stream breaks off, after yielding what came before.
    """
    reader = pa.ipc.open_stream(body)
    yield from _arrow_control(reader.schema.metadata)
    nested = [field.name for field in reader.schema if field.metadata == {ARROW_KEY: b"json"}]
    for batch, metadata in reader.iter_batches_with_custom_metadata():
        batch.validate(full=True)
        control = _arrow_control(metadata)
        yield from (record for record in control if record["_stream"] == "warning")
        for row in batch.to_pylist():
            yield row | {name: json.loads(row[name]) for name in nested if row[name] is not None}
        yield from (record for record in control if record["_stream"] != "warning")


# Those that share the batch schema, and so give exactly NDJSON's records.
DECODERS = {"protobuf": from_protobuf, "flatbuffers": from_flatbuffers, "thrift": from_thrift}
