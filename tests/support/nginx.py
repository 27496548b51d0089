"""A real nginx runs docs/nginx.conf, with its ports and paths replaced."""

import contextlib
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.ports import free_ports, is_listening
from tests.support.server import wait_until
from tests.support.sockets import make_certificate

SITE = Path(__file__).resolve().parents[2] / "docs" / "nginx.conf"
_MAIN = """
daemon off;
master_process off;
pid nginx.pid;
error_log main.log info;
events {}
http {
    access_log main-access.log;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    include site.conf;
}
"""


class Nginx(NamedTuple):
    url: str
    certificate: Path
    folder: Path


@contextlib.contextmanager
def running_nginx(folder, replica_ports):
    folder.mkdir()
    (port,) = free_ports(1)
    site = SITE.read_text()
    for written, used in {
        "127.0.0.1:8081": f"127.0.0.1:{replica_ports[0]}",
        "127.0.0.1:8082": f"127.0.0.1:{replica_ports[1]}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/streamapi": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert written in site
        site = site.replace(written, used)
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(_MAIN)
    make_certificate(folder)
    process = subprocess.Popen(["nginx", "-p", folder, "-c", "nginx.conf", "-e", "main.log"])
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port))
        assert process.poll() is None, (folder / "main.log").read_text()
        yield Nginx(f"https://127.0.0.1:{port}", folder / "cert.pem", folder)
    finally:
        process.kill()
        process.wait()
