"""Behind a proxy that gives the server another host and a path prefix."""

import pytest

from streamapi.config import make_config
from streamapi.errors import ConfigError
from tests.support.server import user

PUBLIC = "https://Example.com:443/my%20api"
VCF = (
    "##fileformat=VCFv4.3\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n1\t5\t.\tA\tC\t.\t.\t.\n"
)


@pytest.fixture(scope="module")
def server(serve_for_module):
    (serve_for_module.folder / "g.vcf").write_text(VCF)
    return serve_for_module(
        f'[server]\npublic_url = "{PUBLIC}/"\n[datasets.g]\nkind = "vcf"\npath = "g.vcf"\n'
        + user("a", "grants.g = {}")
    )


@pytest.mark.parametrize("prefix", ["", "/my%20api"], ids=["taken off", "left on"])
def test_every_url_starts_with_it(server, prefix):
    def get(path):
        return server.request(prefix + path, key="a", headers={"Host": "forged.example"})

    [block] = get("/htsget/variants/g").json()["htsget"]["urls"]
    assert block["url"] == f"{PUBLIC}/v1/datasets/g/stream?format=vcf"
    assert get(block["url"].removeprefix(PUBLIC)).data.endswith(b"\t5\t.\tA\tC\t.\t.\t.\n")
    assert get("/openapi.json").json()["servers"] == [{"url": PUBLIC}]
    assert get("/htsget/variants/service-info").json()["organization"]["url"] == PUBLIC
    assert get("/nowhere").json()["detail"].endswith("/my%20api/v1/datasets")
    assert (get("/").status, get("/web/main.js").status) == (200, 200)


def test_the_explorer_gets_its_slash(server):
    answer = server.request("/my%20api")
    assert (answer.status, answer.headers["Location"]) == (308, "/my%20api/")


@pytest.mark.parametrize(
    ("origin", "status"),
    [("https://example.com", 200), ("http://example.com", 403), ("https://example.co", 403)],
)
def test_its_own_pages_may_post(server, origin, status):
    options = {"method": "POST", "key": "a", "headers": {"Origin": origin}}
    assert server.request("/v1/datasets/g/stream", **options).status == status


@pytest.mark.parametrize(
    "url",
    ["example.com/api", "/api", "https://a/?b", "https://a/#b", "https://u:p@a", "https://a//b"],
)
def test_it_must_be_a_plain_url(url, tmp_path):
    with pytest.raises(ConfigError, match="public_url: must be like"):
        make_config({"server": {"public_url": url}}, tmp_path)
