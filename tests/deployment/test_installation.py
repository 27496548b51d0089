"""What any installation must do. STREAMAPI_INSTALLATION names its environment; the default is this.

Each extra must work if its packages are there, and must name itself if they are not.
"""

import functools
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import server as servers

ROOT = Path(__file__).parents[2]
BIN = Path(os.environ.get("STREAMAPI_INSTALLATION", sys.prefix)).absolute() / "bin"
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
FEED = "id\tUAL12\talt\t37000\n"
FLIGHT = {"id": "UAL12", "alt": "37000"}
VCF = (
    "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n22\t7\t.\tA\tG\t.\t.\t.\n"
)
DATASETS = """
[datasets.flights]
kind = "feed"
path = "flights.tsv"
[datasets.genomes]
kind = "vcf"
path = "genomes.vcf.gz"
"""


def run(program, *arguments):
    return subprocess.run([BIN / program, *arguments], capture_output=True, text=True, timeout=60)


def evaluate(code):
    """What the installation's Python prints, as JSON. It sees nothing of the checkout."""
    done = run("python", "-I", "-c", f"import json, streamapi\n{code}")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@functools.cache
def installed_packages():
    return evaluate(
        "from importlib.metadata import distributions\n"
        "print(json.dumps([each.name.lower().replace('_', '-') for each in distributions()]))"
    )


def has(extra):
    return all(Requirement(text).name in installed_packages() for text in EXTRAS[extra])


def advice(extra):
    return f"pip install 'streamapi[{extra}]'"


def refusal(folder, settings):
    (folder / "refused.toml").write_text(settings)
    done = run("streamapi", "serve", "--config", folder / "refused.toml", "--port", "0")
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def folder(serve_for_module):
    folder = serve_for_module.folder
    (folder / "flights.tsv").write_text(FEED)
    (folder / "genomes.vcf").write_text(VCF)
    evaluate(f"import pysam; pysam.tabix_index('{folder}/genomes.vcf', preset='vcf'); print(0)")
    return folder


@pytest.fixture(scope="module")
def server(serve_for_module, folder):
    listeners = "".join(
        f"[server.{name}]\nport = 0\n" for name in ("grpc", "websocket") if has(name)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(servers, "COMMAND", [BIN / "streamapi"])
        return serve_for_module(listeners + DATASETS)


def stream_code(server):
    return f"streamapi.Client('{server.url}').stream('flights', fields=['id', 'alt'])"


def test_it_serves_a_feed_and_a_vcf(server):
    assert server.records("flights") == [FLIGHT]
    assert server.records("genomes", region="22:1-9", fields="pos,alt") == [
        {"pos": 7, "alt": ["G"]}
    ]


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_it_compresses(server, coding):
    response = server.request("/v1/datasets/flights/stream", headers={"Accept-Encoding": coding})
    assert response.headers["Content-Encoding"] == coding
    assert json.loads(response.data.splitlines()[1]) == FLIGHT


def test_it_serves_the_explorer(server):
    for path in (ROOT / "src/streamapi/web").iterdir():
        response = server.request("/" if path.name == "index.html" else f"/web/{path.name}")
        assert response.data == path.read_bytes(), path.name


def test_it_has_the_schemas_and_the_types():
    package = Path(evaluate("print(json.dumps(streamapi.__file__))")).parent
    source = ROOT / "src/streamapi"
    for path in [*source.glob("schemas/streamapi.*"), source / "py.typed", source / "_native.pyi"]:
        assert (package / path.relative_to(source)).read_bytes() == path.read_bytes()


def test_the_client_reads_without_loading_the_server(server):
    records, modules = evaluate(
        f"import sys; print(json.dumps([list({stream_code(server)}), list(sys.modules)]))"
    )
    assert records == [FLIGHT]
    heavy = {"streamapi.engine", "cherrypy", "lark", "pyarrow", "pydantic", "pysam", "rich"}
    assert not heavy & set(modules)


@pytest.mark.parametrize(
    ("extra", "call"),
    [("arrow", "to_arrow().to_pylist()"), ("pandas", "to_pandas().to_dict('records')")],
)
def test_a_table_extra(server, extra, call):
    result = evaluate(
        f"try: print(json.dumps({stream_code(server)}.{call}))\n"
        "except streamapi.ConfigError as error: print(json.dumps(str(error)))"
    )
    assert result == [FLIGHT] if has(extra) else advice(extra) in result


def test_the_arrow_extra_in_the_server(server):
    response = server.request("/v1/datasets/flights/stream", format="arrow", fields="id")
    if has("arrow"):
        assert response.status == 200
        assert b"UAL12" in response.data
    else:
        assert advice("arrow") in response.json()["detail"]


def test_the_map_extra(server):
    assert bool(server.request("/web/coastlines.json").json()) == has("map")


def test_the_websocket_extra(server, folder):
    if has("websocket"):
        from websockets.sync.client import connect

        url = f"ws://127.0.0.1:{server.ports['websocket']}/v1/datasets/flights/stream"
        with connect(url, proxy=None) as socket:
            assert FLIGHT in map(json.loads, "".join(socket).splitlines())
    else:
        assert advice("websocket") in refusal(folder, "[server.websocket]\nport = 0" + DATASETS)


def test_the_grpc_extra(server, folder):
    if has("grpc"):
        from tests.support.grpc_client import calling, lines_of

        with calling(server, "flights") as call:
            assert FLIGHT in lines_of(call)
    else:
        assert advice("grpc") in refusal(folder, "[server.grpc]\nport = 0" + DATASETS)


def test_the_kafka_extra(folder, request):
    settings = "[datasets.flights]\nkind = 'feed'\nkafka = {{ brokers = ['{}'], topic = '{}' }}"
    if has("kafka"):
        broker = request.getfixturevalue("broker")
        topic = broker.topic()
        topic.send([FEED])
        (folder / "kafka.toml").write_text(settings.format(broker.address, topic.name))
        done = run("streamapi", "cat", "flights", "--config", folder / "kafka.toml")
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout) == FLIGHT
    else:
        address = f"127.0.0.1:{request.getfixturevalue('server').port}"  # never contacted
        assert advice("kafka") in refusal(folder, settings.format(address, "flights"))


def test_the_s3_extra(folder):
    # Without allow_http, obstore refuses this endpoint before it makes a request.
    storage = "{ endpoint = 'http://127.0.0.1:1', access_key_id = 'a', secret_access_key = 'b' }"
    settings = f"[datasets.flights]\nkind = 'feed'\npath = 's3://b/*'\nstorage = {storage}"
    assert ("needs allow_http" if has("s3") else advice("s3")) in refusal(folder, settings)
