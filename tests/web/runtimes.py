"""Runs jobs.mjs in Node or in a browser. Each asks this site for work, so none needs a driver."""

import json
import queue
import subprocess
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.browsers import browsing

JOBS = Path(__file__).with_name("jobs.mjs")
_FILES = {
    "/": ("text/html", b'<!doctype html><script type="module" src="jobs.mjs"></script>'),
    "/jobs.mjs": ("text/javascript", JOBS.read_bytes()),
}


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @contextmanager
    def running(self, runtime, server, folder):
        jobs, results = self.jobs, self.results = queue.Queue(), queue.Queue()

        def call(job, /, **given):
            jobs.put([job, given])
            outcome = results.get(timeout=120)
            assert "thrown" not in outcome, outcome["thrown"]
            return outcome.get("value")

        if runtime == "node":
            module = folder / "client.mjs"
            module.write_bytes(server.request("/web/client.js").data)
            started, source = _node(self.url), module.as_uri()
        else:
            started = browsing(runtime, self.server_port, folder)
            source = f"{server.url}/web/client.js"
        with started:
            results.get(timeout=120)
            call("load", source=source)
            yield call
        jobs.put(None)


@contextmanager
def _node(url):
    with subprocess.Popen(["node", JOBS, url]) as process:
        try:
            yield
        finally:
            process.kill()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path not in _FILES:
            return self.send_error(404)
        return self._send(*_FILES[self.path])

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path != "/next":
            return self.send_error(404)
        jobs = self.server.jobs
        self.server.results.put(json.loads(body))
        return self._send("application/json", json.dumps(jobs.get()).encode())

    def _send(self, media_type, body):
        with suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", media_type)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
