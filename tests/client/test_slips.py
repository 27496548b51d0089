"""A customer's usual first mistakes get a message that says what to do."""

import os
import sys
from types import SimpleNamespace

import click
import pytest
from click.testing import CliRunner

from streamapi import Client, ConfigError, StreamError
from streamapi.cli import main
from streamapi.cli.get import get
from streamapi.client.blocking_wire import BlockingWire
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
        ("", "a.CSV", "warning: a.CSV will hold JSON; for CSV, add format=csv to the URL\n"),
        (
            "&format=csv",
            "a.vcf",
            "warning: a.vcf will hold CSV; for VCF, add format=vcf to the URL\n",
        ),
        ("&format=csv", "a.vcf.csv", ""),
    ],
)
def test_get_warns_of_a_name_that_promises_another_format(server, tmp_path, query, name, warning):
    arguments = [f"{server.url}{STREAM}?key=k{query}", "-o", str(tmp_path / name)]
    result = CliRunner().invoke(get, arguments)
    assert (result.exit_code, result.stderr) == (0, warning)


@pytest.mark.parametrize("token", [None, " ", b"k"])
def test_a_key_function_that_gives_no_token_does_not_pass_for_anonymous(server, Client, token):
    with pytest.raises(ConfigError, match="must return a token"):
        Client(server.url, lambda: token).datasets()


def test_a_refused_connection_is_named_by_its_number_on_windows_too(server, monkeypatch):
    async def refuse(*_):
        raise ConnectionRefusedError(10061, "Connect call failed")

    monkeypatch.setattr(BlockingWire, "send", refuse)
    with pytest.raises(StreamError, match="Connection refused"):
        Client(server.url, retry_for=0).datasets()


def test_on_windows_an_argument_stays_as_it_was_typed(monkeypatch):
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["streamapi", "get", "URL", "--param", "$PATH"])
    with pytest.raises(click.ClickException, match=r"not '\$PATH'"):
        main(standalone_mode=False)


def test_a_link_to_the_explorer_is_known_for_one():
    with pytest.raises(ConfigError, match="press Copy as code"):
        Client("http://127.0.0.1:8080/#dataset=flights&where=alt+%3E+1")
