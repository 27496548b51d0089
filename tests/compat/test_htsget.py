import json
import os
import subprocess
import sys

import pytest

from tests.support.needs import needs_program
from tests.support.proxy import CuttingProxy

PYSAM = "import pysam, sys\nfor record in pysam.VariantFile(sys.argv[1]): print(record, end='')"
READERS = pytest.mark.parametrize(
    "reader",
    [
        pytest.param(["bcftools", "view", "-H"], marks=needs_program("bcftools"), id="bcftools"),
        pytest.param([sys.executable, "-c", PYSAM], id="pysam"),
    ],
)


def run(reader, url):
    settings = os.environ | {"HTS_RETRY_DELAY": "1"}
    done = subprocess.run([*reader, url], capture_output=True, text=True, env=settings)
    return done.returncode, [line.split("\t") for line in done.stdout.splitlines()]


def follow(server, key="all", **query):
    """The header's lines, and each record's POS."""
    ticket = server.request("/htsget/variants/g", key=key, **query).json()["htsget"]
    (block,) = ticket["urls"]
    assert ticket["format"] == "VCF" and key not in block["url"]
    body = server.request(block["url"].removeprefix(server.url), headers=block["headers"])
    lines = body.data.decode().splitlines()
    return [x for x in lines if x[0] == "#"], [int(x.split("\t")[1]) for x in lines if x[0] != "#"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"referenceName": "22", "start": 100, "end": 200}, [100, 200]),
        ({"referenceName": "22", "start": 101, "end": 199}, []),
        ({"referenceName": "22", "start": 100, "end": 100}, []),
        ({"referenceName": "chr22", "start": 1248}, [1249]),
        ({"referenceName": "X", "format": "VCF"}, [5]),
        ({"referenceName": "empty"}, []),
        ({"referenceName": "*"}, []),
        ({"class": "header"}, []),
    ],
)
def test_a_ticket_leads_to_a_whole_file(server, query, found):
    header, positions = follow(server, **query)
    assert header[0] == "##fileformat=VCFv4.3" and header[-1].startswith("#CHROM")
    assert positions == found


def post(**body):
    return {"method": "POST", "body": json.dumps(body)}


def region(contig, start=None, end=None):
    return {"referenceName": contig, "start": start, "end": end}


@pytest.mark.parametrize(
    ("body", "found"),
    [
        (
            {
                "regions": [
                    region("X"),
                    region("22", 1248),
                    region("22", 0, 101),
                    region("22", 99, 100),
                ]
            },
            [100, 1249, 5],
        ),
        ({"regions": [region("22", 210, 220), region("chr22", 270, 280)]}, [200]),
        ({"regions": [region("22", 99, 100), region("*")], "fields": ["POS"], "tags": []}, [100]),
        ({"regions": [region("*")]}, []),
        ({"class": "header", "format": "VCF"}, []),
    ],
)
def test_a_post_gives_each_record_of_its_regions_once_and_in_order(server, body, found):
    assert follow(server, **post(**body))[1] == found


def test_thousands_of_regions_fit_a_url_and_lose_nothing(server):
    regions = [region("22", start, start + 1) for start in (99, *range(1000, 21_000, 2))]
    ticket = server.request("/htsget/variants/g", key="all", **post(regions=regions)).json()
    assert len(ticket["htsget"]["urls"][0]["url"]) < 60_000
    found = follow(server, **post(regions=regions))[1]
    assert {100, *range(1001, 1250, 2)} <= set(found) and 250 not in found


@pytest.mark.parametrize(
    ("query", "body", "status", "name"),
    [
        ("?format=VCF", {}, 400, "InvalidInput"),
        ("", {"regions": []}, 400, "InvalidInput"),
        ("", {"regions": [{"start": 1}]}, 400, "InvalidInput"),
        ("", {"referenceName": "22"}, 400, "InvalidInput"),
        ("", {"class": "header", "regions": [region("22")]}, 400, "InvalidInput"),
        ("", {"regions": [region("22", 5, 4)]}, 400, "InvalidRange"),
        ("", {"regions": [region("22", 5, 5)]}, 400, "InvalidRange"),
        ("", {"format": "BAM"}, 400, "UnsupportedFormat"),
        ("", {"regions": [region("22"), region("X")]}, 404, "NotFound"),
        ("", {"tags": ["x" * (1 << 20)]}, 413, "PayloadTooLarge"),
    ],
)
def test_a_bad_post_has_the_protocols_name(server, query, body, status, name):
    response = server.request(f"/htsget/variants/g{query}", key="narrow", **post(**body))
    assert (response.status, response.json()["htsget"]["error"]) == (status, name)


def test_confined(server):
    header, positions = follow(server, "narrow")
    assert positions == [100, 200, 250, 250]
    assert "hidden" not in "".join(header)
    for contig in ("X", "nowhere"):
        assert (
            server.request("/htsget/variants/g", key="narrow", referenceName=contig).status == 404
        )


@pytest.mark.parametrize(
    ("path", "key", "status", "name"),
    [
        ("g", None, 401, "InvalidAuthentication"),
        ("g", "blind", 403, "PermissionDenied"),
        ("odd", "narrow", 404, "NotFound"),
        ("feed", "all", 404, "NotFound"),
        ("g.csi", "all", 404, "NotFound"),
        ("g?format=BCF", "all", 400, "UnsupportedFormat"),
        ("g?start=5", "all", 400, "InvalidInput"),
        ("g?referenceName=22&start=x", "all", 400, "InvalidInput"),
        ("g?class=header&referenceName=22", "all", 400, "InvalidInput"),
        ("g?referenceName=22&start=5&end=4", "all", 400, "InvalidRange"),
    ],
)
def test_errors_have_the_protocols_names(server, path, key, status, name):
    response = server.request(f"/htsget/variants/{path}", key=key)
    assert (response.status, response.json()["htsget"]["error"]) == (status, name)


def test_service_info_needs_no_key(server):
    assert server.request("/htsget/variants/service-info").json()["htsget"]["formats"] == ["VCF"]


def test_a_ticket_names_the_address_that_the_caller_used(server):
    headers = {"Host": "genomes.example:8443", "X-Forwarded-Proto": "https"}
    ticket = server.request("/htsget/variants/g", key="all", headers=headers).json()
    assert ticket["htsget"]["urls"][0]["url"].startswith("https://genomes.example:8443/v1/")


@READERS
@pytest.mark.parametrize(
    "path",
    [
        "/htsget/variants/g?referenceName=22&end=260&key=narrow",
        "/v1/datasets/g/stream?format=vcf&region=22:1-260&key=narrow",
    ],
)
def test_htslib_reads_from_the_server(server, reader, path):
    status, rows = run(reader, server.url + path)
    assert status == 0
    assert [(row[1], len(row)) for row in rows] == [
        (pos, 10) for pos in ("100", "200", "250", "250")
    ]


@READERS
def test_htslib_fails_on_a_damaged_file(server, reader):
    assert run(reader, f"{server.url}/htsget/variants/hurt?key=all")[0] != 0


@READERS
def test_a_cut_body_is_never_taken_for_a_whole_one_or_repeated(server, reader):
    path = "/v1/datasets/g/stream?format=vcf&key=all"
    whole = run(reader, server.url + path)[1]
    with CuttingProxy(server.url, [5000]) as proxy:
        status, rows = run(reader, proxy.url + path)
    assert proxy.cuts == 1 and status != 0
    assert rows[:-1] == whole[: max(len(rows) - 1, 0)]


def test_a_retry_from_a_byte_is_refused_and_index_probes_find_nothing(server):
    path = "/v1/datasets/g/stream"
    assert (
        server.request(path, key="all", format="vcf", headers={"Range": "bytes=99-"}).status == 400
    )
    for suffix in (".csi", ".tbi"):
        assert server.request(path + suffix, key="all", format="vcf").status == 404
