"""What the examples take for granted: files of these names, and a server with these datasets."""

import contextlib
import json
import re
import shutil
import threading
import time

from streamapi.demo.variants import vcf_lines, write_indexed_vcf
from streamapi.engine.service import hash_key
from tests.support.sockets import make_certificate

KEYS = ["KEY", "..."]
DATASETS = """
[datasets.flights]
kind = "feed"
path = "feed/*.tsv"
live = true
time = "_c"
key = "id"
topic = "{type}.{orig}.{dest}"
types = { alt = "integer" }

[datasets.genomes]
kind = "vcf"
path = "1kg/chr*.vcf.gz"
"""
_SERVER = f"""
[server]
cors_origins = ["*"]
token_secret = "a secret for the examples"
websocket.port = 0
grpc.port = 0
firehose = {{ port = 0, dataset = "flights", tls_cert = "cert.pem", tls_key = "key.pem" }}

[users.anonymous]
grants = {{ flights = {{ publish = true }}, genomes = {{}} }}

[users.acme]
key_sha256 = {json.dumps([*map(hash_key, KEYS)])}
grants = {{ flights = {{ publish = true }}, genomes = {{}} }}
"""
# What a job that is to start in an empty folder takes as given.
JOB_FILES = ["cohort.vcf.gz", "ten.txt", "flights.csv"]
_LISTENERS = {"8081": "websocket", "50051": "grpc", "1501": "firehose"}


def _flight(n):
    return {
        "_c": str(int(time.time())),
        "type": "arrival" if n % 2 else "position",
        "id": f"flight-{n % 5}",
        "ident": f"UAL{n % 5}",
        "orig": "KJFK" if n % 3 else "EGLL",
        "dest": "KSFO",
        "alt": str(31_000 + n),
        "lat": "51.5",
        "lon": "0.25",
        "squawk": "0123",
    }


def _line(n):
    return "\t".join(part for pair in _flight(n).items() for part in pair) + "\n"


def write_files(folder):
    for name in "feed", "1kg", ".venv/bin":
        (folder / name).mkdir(parents=True)
    (folder / ".venv/bin/activate").touch()
    flights = [_flight(n) for n in range(20)]
    for name in "feed/a.tsv", "feed.tsv", "flights.tsv":
        (folder / name).write_text("".join(map(_line, range(20))))
    for name in "flights.csv", "table.csv":
        rows = [flights[0].keys(), *(flight.values() for flight in flights)]
        (folder / name).write_text("".join(",".join(row) + "\n" for row in rows))
    (folder / "records.ndjson").write_text(json.dumps(flights[0]) + "\n")
    lines = [
        line.replace("S0001\tS0002", "HG00096\tHG00097").replace("AF=0;", "AF=0.0002;")
        for line in vcf_lines(variants=40, samples=12)
    ]
    write_indexed_vcf(folder / "1kg/chr22.vcf.gz", lines)
    shutil.copy(folder / "1kg/chr22.vcf.gz", folder)
    shutil.copy(folder / "chr22.vcf.gz", folder / "cohort.vcf.gz")
    (folder / "ten.txt").write_text("".join(f"S{n:04}\n" for n in range(3, 13)))
    (folder / "families.ped").write_text("F1 S0003 HG00096 HG00097 1 2\n")
    (folder / "blocked.txt").write_text("UAL3\n")
    (folder / "streamapi.toml").write_text(DATASETS)
    make_certificate(folder)


def localised(code, ports):
    """With other ports. An example that would call anything else is refused."""
    addresses = re.findall(r"(?:http|ws)s?://([\w.:-]+)|((?:127\.0\.0\.1|localhost):\d+)", code)
    strangers = set(map("".join, addresses)) - {f"127.0.0.1:{port}" for port in ports}
    assert not strangers, "mark this example as not run"
    return re.sub(r"(?:(?<=127\.0\.0\.1:)|(?<=port = ))\d+", lambda m: str(ports[m[0]]), code)


class World:
    def __init__(self, serve):
        self.files = serve.folder / "files"
        write_files(self.files)
        shutil.copytree(self.files, serve.folder, dirs_exist_ok=True)
        self._feed = serve.folder / "feed/a.tsv"
        self.server = serve(_SERVER + DATASETS)
        listeners = {port: self.server.ports[name] for port, name in _LISTENERS.items()}
        self.ports = {"8080": self.server.port} | listeners

    @contextlib.contextmanager
    def growing(self):
        """For examples that follow the feed."""
        is_done = threading.Event()

        def write():
            with self._feed.open("a") as feed:
                while not is_done.wait(0.05):
                    print(_line(0), _line(1), sep="", end="", file=feed, flush=True)

        writer = threading.Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            is_done.set()
            writer.join()
