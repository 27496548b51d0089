"""Variants as a matrix, and `get` with a BED file."""

import json

import numpy
import pandas
import pytest
from click.testing import CliRunner

from streamapi import StreamError
from streamapi.cli import main
from streamapi.client.genotypes import genotype_query
from tests.support.proxy import CuttingProxy

HEADER = """\
##fileformat=VCFv4.4
##contig=<ID=1>
##INFO=<ID=DP,Number=1,Type=Integer,Description="Depth">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=GQ,Number=1,Type=Integer,Description="Quality">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT A B C
"""
SITES = {
    "GT 0/0 0|1 1/1": [0, 1, 2],
    "GT 1 0 .": [1, 0, -1],
    "GT ./1 1/2 0/1/2": [-1, 2, 2],
    "GT |1|0 ./. 2/0": [1, -1, 1],
    "GQ 1 2 3": [-1, -1, -1],
}
COPIES = 600


@pytest.fixture(scope="module")
def server(serve_for_module):
    calls = enumerate(list(SITES) * COPIES, 1)
    lines = "".join(f"1 {pos} . A C,G . . DP={pos} {each}\n" for pos, each in calls)
    (serve_for_module.folder / "d.vcf").write_text((HEADER + lines).replace(" ", "\t"))
    return serve_for_module('datasets.d = { kind = "vcf", path = "d.vcf" }')


@pytest.mark.parametrize("column", [pandas.Series, pandas.Index, pandas.array, numpy.array])
def test_samples_may_be_a_column_of_a_phenotype_table(Client, server, column):
    with Client(server.url) as client:
        assert client.genotypes("d", samples=column(["C", "A"]), limit=1).samples == ["C", "A"]


def test_a_quoted_field_is_not_cut_at_its_comma():
    fields = genotype_query({"fields": 'id, "info.a,b"'})["fields"]
    assert fields == ["chrom", "pos", "ref", "alt", "id", "info.a,b", "calls.GT"]


def test_a_selection_of_nobody_is_refused_as_such(Client, server):
    with Client(server.url) as client, pytest.raises(StreamError, match="samples: is empty"):
        client.genotypes("d", samples=pandas.Series([]))


def test_the_matrix_counts_alt_alleles_through_cuts(Client, server):
    with CuttingProxy(server.url, [3000, 9000]) as proxy, Client(proxy.url) as client:
        found = client.genotypes("d", samples="C,A", fields="info.DP")
    assert proxy.cuts == 2
    assert (found.samples, str(found.matrix.dtype)) == (["C", "A"], "int8")
    assert found.matrix.tolist() == [[c, a] for a, _, c in SITES.values()] * COPIES
    assert found.sites[1] == {
        "chrom": "1",
        "pos": 2,
        "ref": "A",
        "alt": ["C", "G"],
        "info": {"DP": 2},
    }


def test_no_site_gives_no_row(Client, server):
    with Client(server.url) as client:
        assert client.genotypes("d", where="pos < 0").matrix.shape == (0, 3)
        with pytest.raises(StreamError, match="needs the calls"):
            client.genotypes("d", calls=False)


def get(server, *arguments):
    url = f"{server.url}/v1/datasets/d/stream?fields=pos,calls.GT"
    return CliRunner().invoke(main, ["get", url, *map(str, arguments)], catch_exceptions=False)


def test_get_takes_regions_and_samples_from_files(server, tmp_path):
    bed, names, out = tmp_path / "r.bed", tmp_path / "s.txt", tmp_path / "out"
    intervals = "".join(f"1\t{start}\t{start + 1}\r\n" for start in range(0, 3000, 5))
    bed.write_bytes(f"\ufefftrack name=x\r\n{intervals}".encode())
    names.write_bytes(b"sample\r\nC\r\nB\r\n")
    options = [f"--param=region=@{bed}", f"--param=samples=@{names}", "--param=where=pos > 1"]
    for _ in range(2):
        assert get(server, *options, "-o", out).exit_code == 0
        records = [json.loads(line) for line in out.read_text().splitlines()]
        assert records == [{"pos": n, "calls": {"GT": ["1/1", "0|1"]}} for n in range(6, 3000, 5)]
    bed.write_text("1\t0\t10\n")
    assert "a different query" in get(server, *options, "-o", out).stderr


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("region=@{}", "# nothing\n", "lists nothing"),
        ("region=@{}", "1\t0\t5\n1\t9\n", "list:2: a BED line needs"),
        ("limit=@{}", "1\n", "takes one value"),
        ("region=@{}.absent", "", "No such file"),
        ("region", "", "NAME=VALUE"),
    ],
)
def test_a_bad_param_is_refused(server, tmp_path, option, text, message):
    (tmp_path / "list").write_text(text)
    result = get(server, "--param", option.format(tmp_path / "list"))
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [['?fields=id,"Price, EUR"', "--param=limit=1"], ["", '--param=fields=id,"Price, EUR"']],
)
def test_get_takes_a_quoted_name_with_a_comma(serve, tmp_path, arguments):
    (tmp_path / "t.csv").write_text('id,"Price, EUR",other\na,2,x\n')
    server = serve('datasets.t = { kind = "table", path = "t.csv" }')
    query, option = arguments
    result = CliRunner().invoke(main, ["get", f"{server.url}/v1/datasets/t/stream{query}", option])
    assert result.output == '{"id":"a","Price, EUR":"2"}\n'
