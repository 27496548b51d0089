"""A customer's usual first mistakes get a message that says what to do."""

import pytest
from click.testing import CliRunner

from streamapi import Client, StreamError
from streamapi.cli.get import get
from tests.support.server import hash_key

VCF = """\
##fileformat=VCFv4.3
##INFO=<ID=AN,Number=1,Type=Integer,Description="Alleles">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS1
1\t5\t.\tA\tC\t.\t.\tAN=2\tGT\t0/1
"""
STREAM = "/v1/datasets/d/stream"


@pytest.fixture(scope="module")
def server(serve_for_module):
    (serve_for_module.folder / "d.vcf").write_text(VCF)
    return serve_for_module(f"""
        datasets.d = {{ kind = "vcf", path = "d.vcf" }}
        users.lab = {{ key_sha256 = "{hash_key("k")}", grants.d = {{}} }}
    """)


@pytest.mark.parametrize(
    ("request_", "status", "cure"),
    [
        ({"headers": {"Authorization": "k"}}, 401, "Bearer KEY"),
        ({"key": "k", "method": "POST", "body": "where=pos+%3E+1"}, 400, "add -G"),
        ({"key": "k", "where": "GT = 0/1"}, 400, "did you mean 'calls.GT'?"),
        ({"key": "k", "columns": "pos"}, 400, " fields,"),
    ],
)
def test_a_refusal_names_the_cure(server, request_, status, cure):
    response = server.request(STREAM, **request_)
    assert response.status == status
    assert cure in response.json()["detail"]


def test_asking_the_client_for_arrow_names_the_method(server):
    with Client(server.url, "k") as client, pytest.raises(StreamError, match="to_arrow"):
        client.stream("d", format="arrow")


@pytest.mark.parametrize(
    ("query", "name", "warning"),
    [
        ("", "a.vcf", "warning: a.vcf will hold JSON; for VCF, add format=vcf to the URL\n"),
        (
            "&format=vcf",
            "a.vcf.gz",
            "warning: a.vcf.gz will be plain text; get compresses only format=vcf.gz\n",
        ),
        ("&format=vcf", "a.vcf", ""),
    ],
)
def test_get_warns_of_a_name_that_promises_another_format(server, tmp_path, query, name, warning):
    arguments = [f"{server.url}{STREAM}?key=k{query}", "-o", str(tmp_path / name)]
    result = CliRunner().invoke(get, arguments)
    assert (result.exit_code, result.stderr) == (0, warning)
