"""The whole feed compressed or over TLS, beside programs that do only that to the same bytes."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from zlib_ng import zlib_ng

from loadtests.feeds import WHOLE_FEED, feed_toml
from loadtests.harness import NOWHERE, Bench, Figure, benchmark, race, require_same, speedup, timed
from loadtests.processes import running
from loadtests.server import HOST, await_port, make_certificate, serving, spare_port

_WITHIN = 0.77  # 1.3 times the peer's time
_BLOCK_BYTES = 1 << 20
_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen {host}:{port} ssl;
        ssl_protocols TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        root .;
    }}
}}
"""


@contextmanager
def _compressed_feed(bench: Bench, coding: str) -> Iterator[tuple[list[str], Path, int]]:
    """Gives the command that fetches it, a file of its content, and its compressed size."""
    with serving(feed_toml(bench.data["feed.tsv"])) as server, TemporaryDirectory() as folder:
        server.curl(WHOLE_FEED, plain := Path(folder, "plain"))
        command = [*server.curl_command(WHOLE_FEED), "-H", f"Accept-Encoding: {coding}"]
        body = subprocess.check_output(command)
        content = subprocess.check_output([coding, "--decompress"], input=body)
        require_same(content.splitlines(), plain.read_bytes().splitlines())
        yield [*command, "-o", str(NOWHERE)], plain, len(body)


def _sizes(ours: int, peer: str, theirs: int) -> Figure:
    return Figure("Its size", f"{ours / 1e6:.3g} MB", f"{peer}, {theirs / 1e6:.3g} MB")


def with_zstd(bench: Bench) -> Iterator[Figure]:
    with _compressed_feed(bench, "zstd") as (ours, plain, size):
        peer = ["zstd", "-1", "-T2", "--quiet", "--force", str(plain)]
        peer_size = len(subprocess.check_output([*peer, "--stdout"]))
        sides = [timed(subprocess.check_call, each) for each in (ours, [*peer, "-o", NOWHERE])]
        yield speedup("With zstd", "`zstd -1 -T2`", race(*sides, bench.runs), _WITHIN)
        yield _sizes(size, "`zstd -1 -T2`", peer_size)


def with_gzip(bench: Bench) -> Iterator[Figure]:
    with _compressed_feed(bench, "gzip") as (ours, plain, size):
        content, sizes = memoryview(plain.read_bytes()), []

        def deflate() -> None:
            state = zlib_ng.compressobj(2, wbits=31)
            starts = range(0, len(content), _BLOCK_BYTES)
            blocks = (content[at : at + _BLOCK_BYTES] for at in starts)
            sizes.append(sum(len(state.compress(block)) for block in blocks) + len(state.flush()))

        medians = race(timed(subprocess.check_call, ours), timed(deflate), bench.runs)
        yield speedup("With gzip", "zlib-ng on one core", medians, 1.5)
        yield _sizes(size, "zlib-ng", sizes[0])


def over_tls(bench: Bench) -> Iterator[Figure]:
    def fetch(port: int, path: str, output: Path) -> None:
        options = ["-sS", "--fail", "--insecure", "--noproxy", "*", "-o", str(output)]
        subprocess.check_call(["curl", *options, f"https://{HOST}:{port}{path}"])

    with TemporaryDirectory() as name:
        make_certificate(folder := Path(name))
        toml = f'[server]\ntls_cert = "{folder}/cert.pem"\ntls_key = "{folder}/key.pem"\n'
        with serving(toml + feed_toml(bench.data["feed.tsv"])) as server:
            fetch(server.port, WHOLE_FEED, folder / "plain")
            (folder / "nginx.conf").write_text(
                _NGINX.format(host=HOST, port=(port := spare_port()))
            )
            with running(["nginx", "-p", name, "-c", "nginx.conf", "-e", "error.log"]):
                await_port(port, "nginx")
                ours = timed(fetch, server.port, WHOLE_FEED, NOWHERE)
                peer = timed(fetch, port, "/plain", NOWHERE)
                peer()
                yield speedup("Over TLS", "nginx", race(ours, peer, bench.runs), _WITHIN)


main = benchmark(__doc__, {"zstd": with_zstd, "gzip": with_gzip, "tls": over_tls})

if __name__ == "__main__":
    main()
