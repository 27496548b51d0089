"""A server with no descriptor left."""

import os
import resource
import socket
import time
from pathlib import Path

from streamapi.engine.faults import internal
from tests.server.site import FEED, append, connect, flights
from tests.support.server import wait_until
from tests.support.sockets import WEBSOCKET, firehose_settings, make_certificate


def processor_seconds(process):
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def test_clients_wait_quietly_and_are_served_later(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    make_certificate(tmp_path)
    server = serve(WEBSOCKET + firehose_settings("f") + "[server.grpc]\nport = 0\n" + FEED)
    process = server.process.pid
    kept = connect(server, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert b" 200 " in kept.recv(1000)
    limits = resource.prlimit(process, resource.RLIMIT_NOFILE)
    resource.prlimit(process, resource.RLIMIT_NOFILE, (3, limits[1]))
    waiting = connect(server, b"GET /healthz HTTP/1.0\r\n\r\n")
    others = [socket.create_connection(("127.0.0.1", port)) for port in server.ports.values()]
    wait_until(lambda: server.log.read_text().count("must wait: Too many open files") == 3)

    size, spent = server.log.stat().st_size, processor_seconds(process)
    kept.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert b" 503 " in kept.recv(1000)
    time.sleep(0.5)
    assert server.log.stat().st_size - size < 2000
    assert processor_seconds(process) - spent < 0.25

    resource.prlimit(process, resource.RLIMIT_NOFILE, limits)
    assert b" 200 " in waiting.recv(1000)
    for connection in (kept, waiting, *others):
        connection.close()


def test_a_new_worker_outlasts_its_first_collection_of_metrics(serve, tmp_path):
    append(tmp_path / "f.tsv", flights(3))
    server = serve(FEED, "--workers", 2)
    children = Path(f"/proc/{server.process.pid}/task/{server.process.pid}/children")
    workers = children.read_text().split()
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    for worker in workers:
        resource.prlimit(int(worker), resource.RLIMIT_NOFILE, (3, limits[1]))
    time.sleep(1.5)
    assert children.read_text().split() == workers
    for worker in workers:
        resource.prlimit(int(worker), resource.RLIMIT_NOFILE, limits)
    assert server.records("f") == flights(3)


def test_a_library_that_cannot_be_opened_is_worth_a_retry():
    error = ImportError("libarrow.so: cannot open shared object file: Too many open files")
    assert internal(error, "a request").code == "unavailable"
