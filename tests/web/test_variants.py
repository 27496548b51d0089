"""Genotypes, samples and annotations in the explorer."""

import pytest
from playwright.sync_api import expect

from tests.support.needs import needs_program
from tests.support.server import user
from tests.web.explorer import KEY, ROWS, cells, configure, enter, run, top_values

pytestmark = needs_program("chromium")

SAMPLES = [f"S{n}" for n in range(400)]
HEADER = (
    "##fileformat=VCFv4.3\n##contig=<ID=1>\n##contig=<ID=2>\n"
    '##INFO=<ID=CSQ,Number=.,Type=String,Description="Format: Allele|IMPACT|HGVSp|SYMBOL">\n'
    '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">\n'
    + "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *SAMPLES])
    + "\n"
)


def variant(pos, alt, carrier):
    calls = "\t".join(f"0/{int(n == carrier)}:{n}" for n in range(len(SAMPLES)))
    return (
        f"2\t{pos}\t.\tA\t{alt}\t.\tPASS\tCSQ={alt}|HIGH||BRCA1,{alt}|LOW||NBR2\tGT:DP\t{calls}\n"
    )


@pytest.fixture(scope="module")
def server(serve_for_module):
    text = HEADER + variant(10, "C", 7) + variant(10, "G", 399) + variant(900, "T", 7)
    plain = user("plain", 'grants.cohort = { hide = ["info.CSQ"] }')
    datasets = {"cohort": ('kind = "vcf"', text)}
    return serve_for_module(configure(serve_for_module.folder, datasets, plain))


def test_a_variant_has_named_genotypes_even_where_the_query_left_them_out(page, server):
    enter(page, server, "cohort")
    expect(page.locator("[name=calls]")).not_to_be_checked()
    page.locator(ROWS).nth(1).click()
    expect(page.locator("#genotypes .note")).to_have_text("400 samples · 0/0 ×399 · 0/1 ×1")  # noqa: RUF001
    page.get_by_label("carriers only").check()
    assert cells(page, "#genotypes") == [["sample", "GT", "DP"], ["S399", "0/1", "399"]]


def test_an_annotation_is_a_table(page, server):
    enter(page, server, "cohort")
    page.locator(ROWS).first.click()
    assert cells(page, "#record section:has-text('info.CSQ')") == [
        ["Allele", "IMPACT", "SYMBOL"],
        ["C", "HIGH", "BRCA1"],
        ["C", "LOW", "NBR2"],
    ]


def test_a_hidden_annotation_is_not_described(server):
    def described(key):
        return server.request("/v1/datasets/cohort", key=key).json().get("annotations")

    assert described(KEY) == {"info.CSQ": ["Allele", "IMPACT", "HGVSp", "SYMBOL"]}
    assert described("plain") is None


def test_picked_samples_are_columns_and_all_that_is_counted(page, server):
    enter(page, server, "cohort")
    page.get_by_role("button", name="Pick samples").click()
    page.get_by_label("Find samples").fill("s399")
    page.get_by_role("button", name="Pick these 1").click()
    page.get_by_label("Find samples").fill("")
    page.get_by_label("S7", exact=True).check()
    page.get_by_role("button", name="Show their calls").click()
    expect(page.locator("#records thead")).to_contain_text("filterS399.GTS7.GTinfo.CSQ")
    page.get_by_role("radio", name="calls.GT").check()
    expect(page.locator("#top li")).to_have_count(2)
    assert top_values(page) == {"0/0": "3", "0/1": "3"}
    page.locator(ROWS).first.click()
    assert cells(page, "#genotypes")[1:] == [["S399", "0/0", "399"], ["S7", "0/1", "7"]]


def test_typed_samples_bring_their_calls(page, server):
    enter(page, server, "cohort")
    run(page, samples="S1,S7")
    expect(page.locator("#records thead")).to_contain_text("S1.GTS7.GT")


def test_what_the_records_lack_is_counted_by_the_server(page, server):
    enter(page, server, "cohort", fields="pos", samples="S7")
    expect(page.locator("#density .note")).to_contain_text("3 variants")
    page.get_by_role("radio", name="calls.GT").check()
    expect(page.locator("#top .scope")).to_contain_text("Of all 3 that match")
    assert top_values(page) == {"0/1": "2", "0/0": "1"}
