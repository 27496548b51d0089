"""Asks a real browser what it makes of a response's body."""

import json
import os
import queue
import signal
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PAGE = b"""<script>
fetch("/body").then((response) => response.arrayBuffer()).catch(String)
  .then((body) => fetch("/result", {method: "POST", body}));
</script>"""


def _chromium(port, folder):
    return [
        "--no-sandbox",
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--proxy-server=127.0.0.1:{port}",
        f"--user-data-dir={folder}",
    ]


def _firefox(port, folder):
    settings = {
        "proxy.type": 1,
        "proxy.http": "127.0.0.1",
        "proxy.http_port": port,
        "proxy.ssl": "127.0.0.1",
        "proxy.ssl_port": port,
        "proxy.failover_direct": False,
        "proxy.allow_bypass": False,
        "dns.disabled": True,
        "trr.mode": 5,
        "captive-portal-service.enabled": False,
        "connectivity-service.enabled": False,
    }
    lines = (f'user_pref("network.{k}", {json.dumps(v)});\n' for k, v in settings.items())
    (folder / "user.js").write_text("".join(lines))
    return ["--no-remote", "--profile", folder]


@contextmanager
def browsing(browser, port, folder):
    """Shows the page at this port, which is the proxy too, so that no other request leaves."""
    options = (_chromium if browser == "chromium" else _firefox)(port, folder)
    with subprocess.Popen(
        [browser, "--headless", *options, f"http://127.0.0.1:{port}/"],
        env=os.environ | {"HOME": str(folder)},
        start_new_session=True,
    ) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def fetched_by(browser, body, coding, folder):
    results = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            content = {"/": _PAGE, "/body": body}.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(content)))
            if content is body:
                self.send_header("Content-Encoding", coding)
            self.end_headers()
            self.wfile.write(content)

        def do_POST(self):
            if self.path == "/result":
                results.put(self.rfile.read(int(self.headers["Content-Length"])))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with browsing(browser, server.server_port, folder):
                return results.get(timeout=120)
        finally:
            server.shutdown()
