"""A real S3 server runs on loopback. Every client gets its endpoint and keys."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import urllib3

from tests.support.ports import free_ports, is_listening
from tests.support.server import wait_until

# .ci/run installs it there.
WEED = shutil.which("weed", path=Path(__file__).resolve().parents[2] / "build/seaweedfs/bin")
WEED = WEED or shutil.which("weed")
BUCKET = "archive"
KEYS = {"access_key_id": "TESTKEYID7Q2", "secret_access_key": "test-secret-9f3b"}


class Seaweed:
    def __init__(self, endpoint):
        from obstore.store import S3Store

        self.endpoint = endpoint
        self.storage = {"endpoint": endpoint, "allow_http": True, **KEYS}
        self.store = S3Store(BUCKET, endpoint=endpoint, client_options={"allow_http": True}, **KEYS)

    def environment(self):
        storage = self.storage | {"allow_http": "true"}
        storage |= dict.fromkeys(("endpoint_url", "endpoint_url_s3"), self.endpoint)
        return {f"AWS_{name.upper()}": value for name, value in storage.items()}


@contextlib.contextmanager
def running_seaweed(folder):
    if WEED is None:
        pytest.skip("weed, of SeaweedFS, is not installed")
    identity = {"accessKey": KEYS["access_key_id"], "secretKey": KEYS["secret_access_key"]}
    actions = ["Admin", "Read", "Write", "List"]
    identities = [{"name": "tests", "credentials": [identity], "actions": actions}]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    flags = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    command = [
        *(WEED, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.peers=none"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=32"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]
    environment = {name: value for name, value in os.environ.items() if name[:4] != "AWS_"}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)

    def is_ready():
        assert process.poll() is None, (folder / "log").read_text()
        return is_listening(ports["s3.port"])

    try:
        wait_until(is_ready, 90)
        # To the filer a bucket is a folder, and making one there needs no signature.
        urllib3.request("POST", f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/")
        seaweed = Seaweed(f"http://127.0.0.1:{ports['s3.port']}")
        seaweed.store.put("ready", b"yes")
        yield seaweed
    finally:
        process.kill()
        process.wait()
