"""The server does what /openapi.json says, whatever is thrown at it."""

import subprocess
import sys
from pathlib import Path

from streamapi.query.params import StreamQuery
from streamapi.server.routes import ROUTES
from tests.server.site import append, flights

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,unsupported_method"
)


def test_every_route_and_parameter_is_described(serve, tmp_path):
    document = serve("").request("/openapi.json").json()
    assert {
        (method.upper(), path) for path, item in document["paths"].items() for method in item
    } == {(method, route.path) for route in ROUTES for method in route.methods}
    assert all(route.about.summary for route in ROUTES)
    parameters = document["paths"]["/v1/datasets/{name}/stream"]["get"]["parameters"]
    described = {p["name"] for p in parameters if p["in"] == "query" and p["schema"]["description"]}
    assert described == set(StreamQuery.model_fields)


def test_schemathesis_finds_nothing(serve, tmp_path):
    append(tmp_path / "f.tsv", [record | {"_c": "1000"} for record in flights(5)])
    (tmp_path / "g.vcf").write_text(
        "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n1\t5\t.\tA\tC\t.\t.\t.\n"
    )
    # Streams go to a dataset that is not live and spans no time, so that each of them ends.
    server = serve(
        '[datasets.f]\nkind = "feed"\npath = "f.tsv"\ntime = "_c"\nkey = "id"\ntopic = "{type}"\n'
        '[datasets.g]\nkind = "vcf"\npath = "g.vcf"\n'
        '[datasets.inbox]\nkind = "feed"\npath = "inbox/*.tsv"\nlive = true\n'
    )
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.name" = "f"\n"path.collection" = "variantsets"\n"path.id" = "g"\n'
        '[[operations]]\ninclude-path = "/htsget/variants/{name}"\n'
        'parameters = { "path.name" = "g" }\n'
        '[[operations]]\ninclude-path = "/v1/datasets/{name}/publish"\n'
        'parameters = { "path.name" = "inbox" }\n'
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    options = [
        "--checks",
        CHECKS,
        "--phases",
        "coverage,fuzzing",
        "--max-examples",
        "15",
        "--seed",
        "1",
    ]
    ran = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr[-2000:]
    assert '"ended":"complete"' in server.log.read_text()
