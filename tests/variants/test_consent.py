"""Withdrawals, min_count and trim_alleles: what is left of a line, and what cannot be told."""

import re

import pytest

from streamapi.errors import ConfigError, StreamError
from tests.support.genomes import declare, vcf_text

META = [
    declare("INFO", "AC", "A", "Integer"),
    declare("INFO", "AN", "1", "Integer"),
    declare("INFO", "END", "1", "Integer"),
    declare("INFO", "EACH", "A", "String"),
    declare("INFO", "READS", "R", "Integer"),
    declare("INFO", "GC", "G", "Integer"),
    declare("INFO", "ONE", "1", "String"),
    declare("INFO", "DEPTH", "1", "Integer"),
    declare("INFO", "OPEN", ".", "String"),
    declare("INFO", "AS_SB_TABLE", "1", "String"),
    declare("INFO", "CSQ", ".", "String", "From VEP. Format: Allele|Consequence"),
    declare("INFO", "NUM", ".", "String", "From VEP. Format: Allele|ALLELE_NUM|Consequence"),
    declare("INFO", "ANN", ".", "String", "Functional annotations: 'Allele | Annotation' "),
    declare("INFO", "BCSQ", ".", "String", "Format: '[*]consequence|gene[|strand|dna_change]'"),
    declare("FORMAT", "GT", "1", "String"),
    declare("FORMAT", "AD", ".", "Integer"),
    declare("FORMAT", "PL", "G", "Integer"),
]
KEYS = "EACH READS GC ONE DEPTH OPEN AS_SB_TABLE CSQ NUM ANN BCSQ UNDECLARED".split()  # noqa: SIM905


def pair(*records, samples=("KEEP", "LEAVER")):
    return vcf_text(*records, samples=samples, meta=META)


def lines(data, **query):
    text = data.get(format="vcf", **query).body.decode()
    return [line.replace("\t", " ") for line in text.splitlines() if line[0] != "#"]


@pytest.mark.parametrize(
    "rules", [{"withdrawn": ["WITHDRAWN"]}, {"samples": ["KEEP"], "trim_alleles": True}]
)
def test_a_private_allele_goes_with_its_annotation(shared, genomes, rules):
    text = (shared / "cases/private_allele.vcf").read_text()
    assert lines(genomes(text, info=["CSQ", "hiConfDeNovo"], **rules)) == [
        "1 100 . A G 50 PASS AC=1;AN=2;AF=0.5;CSQ=G|synonymous_variant|BRCA1 GT:AD:PL"
        " 0/1:9,9:90,0,90",
        "1 200 . A <DEL> 50 PASS AC=1;AN=2;AF=0.5;SVTYPE=DEL;END=900 GT 0/1",
    ]


@pytest.mark.parametrize(
    ("call", "left"),
    [
        ("0|2:5,1,7:0,1,2,3,4,5", "0|1:5,7:0,3,5"),
        ("2:5,1,7:0,1,2", "1:5,7:0,2"),
        ("./2/2:.:0,1,2,3,4,5,6,7,8,9", "./1/1:.:0,4,7,9"),
        ("|2|9:5,1:0,1,2,3", "|1|.:.:."),
        ("2/2", "1/1:.:."),
    ],
)
def test_calls_are_renumbered_at_any_ploidy(genomes, call, left):
    data = genomes(pair(f"1 5 . A C,G . . . GT:AD:PL {call} 1/1"), withdrawn=["LEAVER"])
    assert lines(data)[0].split()[-1] == left


@pytest.mark.parametrize(
    ("alleles", "info", "left"),
    [
        ("A C,G", "EACH=c,g;READS=1,2,3;GC=0,1,2,3,4,5", "EACH=g;READS=1,3;GC=0,3,5"),
        ("A C,G", "ONE=x;DEPTH=7;EACH=c;OPEN=c;UNDECLARED=c;AS_SB_TABLE=1|2|3", "ONE=x;DEPTH=7"),
        ("A C,G", "ONE=c,g", ""),
        ("A C,G", "CSQ=C|no,G|yes,G|too;ANN=G|yes,C|no", "CSQ=G|yes,G|too;ANN=G|yes"),
        ("A C,G", "CSQ=C|no", ""),
        ("A C,G", "CSQ=deletion|who", ""),
        ("A C,G", "NUM=x|1|no,x|2|yes", "NUM=x|1|yes"),
        ("A C,G", "BCSQ=no|g|+|5A>C,yes|g|+|5A>G,intron|g", "BCSQ=yes|g|+|5A>G"),
        ("CA CAA,C", "CSQ=AA|no,-|yes", "CSQ=-|yes"),
        ("A AAA,AA", "CSQ=AA|no,A|yes;ANN=AAA|no,AA|yes", "CSQ=A|yes;ANN=AA|yes"),
        ("CAA C,CA", "CSQ=-|either", ""),
        ("A <DEL>,G", "SVTYPE=DEL;END=900;SVLEN=895,.", ""),
        ("A <DUP>,<DEL>", "END=900;CSQ=DUP|no,DEL|yes", "END=900;CSQ=DEL|yes"),
        ("A <NON_REF>,G", "OPEN=g", "OPEN=g"),
    ],
)
def test_info_keeps_only_what_is_known_to_be_of_kept_alleles(genomes, alleles, info, left):
    text = pair(f"1 5 . {alleles} . . {info} GT 0/2 1/1")
    [line] = lines(genomes(text, withdrawn=["LEAVER"], info=KEYS))
    assert line.split()[7].removeprefix("AC=1;AN=2;AF=0.5").lstrip(";") == left


def test_a_split_site_loses_the_annotations_of_its_other_lines(genomes):
    text = pair(
        "1 5 rs1 A G . . CSQ=G|yes,T|no GT 0/1 0/0",
        "1 5 rs2 A T . . CSQ=G|yes,T|no GT 0/0 0/1",
        "1 9 rs3 A <DEL> . . CSQ=deletion|yes GT 0/1 0/0",
    )
    found = genomes(text, withdrawn=["LEAVER"], info=["CSQ"]).get().records
    assert [(r["id"], r["info"]["CSQ"]) for r in found] == [
        (["rs1"], ["G|yes"]),
        (["rs3"], ["deletion|yes"]),
    ]


@pytest.mark.parametrize(
    ("info", "left"),
    [
        ("CSQ=G|yes,deletion|too,T|no", "CSQ=G|yes,deletion|too"),
        ("CSQ=TT|normalised", "CSQ=TT|normalised"),
        ("BCSQ=a|g|+|5A>T,b|g|+|5A>G,intron|g,c|g|+|5A>G+6C>T", "BCSQ=.,b|g|+|5A>G,intron|g,."),
    ],
)
def test_a_line_that_loses_no_allele_keeps_what_names_no_other(genomes, info, left):
    text = pair(f"1 5 . A G,<DEL> . . {info} GT 1/2 1/1")
    assert lines(genomes(text, trim_alleles=True))[0].split()[7] == left


def test_a_query_sees_the_trimmed_line_and_the_grant_the_whole(genomes):
    text = pair("1 5 1_5_A_T A <DEL>,G . . END=900;CSQ=DEL|no,G|yes GT 0/2 1/1")
    data = genomes(text, withdrawn=["LEAVER"], info=["CSQ"], where='alt = "<DEL>" and end = 900')
    for where in ('alt = "<DEL>"', "id ~ *T", 'info.CSQ ~ "*no"', 'calls.GT = "0/2"', "end > 5"):
        assert lines(data, where=where) == []
    assert lines(data, region="1:800") == []
    assert len(lines(data, where='calls.GT = "0/1" and alt = G', region="1:5")) == 1


def test_a_withdrawal_holds_for_every_grant(genomes):
    text = pair("1 5 . A G . . AC=3;AN=4;DEPTH=9 GT 0/1 1/1", "1 6 . A T . . . GT 0/0 0/1")
    for grant in ({}, {"exempt": True}, {"samples": ["LEAVER", "KEEP", "DELETED"]}):
        data = genomes(text, withdrawn=["LEAVER", "DELETED"], **grant)
        assert lines(data) == ["1 5 . A G . . AC=1;AN=2;AF=0.5 GT 0/1"]
        assert data.describe()["samples"] == ["KEEP"]
        with pytest.raises(StreamError, match="does not show the sample"):
            data.get(samples="LEAVER")


def sites(*genotype_lists):
    records = [f"1 {n} . A C,G . . . GT {calls}" for n, calls in enumerate(genotype_lists, 1)]
    return pair(*records, samples=["s1", "s2", "s3", "s4"])


@pytest.mark.parametrize(
    ("calls", "left"),
    [
        ("1/1 0/1 0/0 0/0", ("C", [3], 8)),
        ("1/1 0/1 0/2 0/0", ("C", [3], 8)),  # as if nobody carried G
        ("1/1 0/2 0/0 0/0", None),
        ("1/1 1/1 1/1 0/0", None),  # REF is rare
        ("1/1 1/1 1/1 1/1", ("C", [8], 8)),
        ("1/1 1/1 1/1 1/2", None),  # AN less AC would be G's count
        ("1/1 1/1 0/2 0/2", None),
        ("1/1 1/2 2/2 ./.", ("C,G", [3, 3], 6)),
        ("2 2 2 .", ("G", [3], 3)),
    ],
)
def test_min_count_shows_no_lower_count(genomes, calls, left):
    found = genomes(sites(calls), min_count=3, all_sites=True).get().records
    assert [(",".join(r["alt"]), r["info"]["AC"], r["info"]["AN"]) for r in found] == (
        [left] if left else []
    )


def test_min_count_hides_the_calls_and_the_names(genomes):
    data = genomes(sites("1/1 0/1 0/2 0/0"), min_count=2, samples=["s1", "s3"], withdrawn=["s3"])
    assert lines(data) == ["1 1 . A C . . AC=2;AN=2;AF=1"]
    assert b"s1" not in data.get(format="vcf").body and data.describe()["samples"] == []
    for query in ({"where": 'calls.GT = "1/1"'}, {"samples": "s1"}, {"fields": "calls"}):
        with pytest.raises(StreamError) as caught:
            data.get(**query)
        assert caught.value.status == 403


def test_without_samples_counts_are_those_of_ac_and_an(genomes):
    infos = ["AC=2,9;AN=100;EACH=c,g;GC=39,2,0,9,0,0", "AC=0,4;AN=100", "AC=0,98;AN=100"]
    infos += ["AC=9,9", "AC=9;AN=100", "AC=9,.;AN=100", "AC=9,9;AN=10", "AC=-9,9;AN=100", "."]
    text = pair(*(f"1 {n} . A C,G . . {info}" for n, info in enumerate(infos)), samples=())
    data = genomes(text, min_count=5, info=["EACH", "GC"])
    assert lines(data) == ["1 0 . A G . . AC=9;AN=100;AF=0.09;EACH=g"]
    trimmed = genomes(text, trim_alleles=True).get().column("alt")
    assert trimmed == [["C", "G"], ["G"], ["G"], *[["C", "G"]] * 6]


@pytest.mark.parametrize(
    ("name", "ids", "info", "left"),
    [
        ("LEAVER", "rs1;LEAVER_DEL_1;KEEP_1", "OPEN=KEEP,LEAVER", "rs1;KEEP_1 OPEN=KEEP"),
        ("LEAVER", "svLEAVERdel", "ONE=LEAVER,0/1;EACH=LEAVER;DEPTH=4", ". DEPTH=4"),
        ("P:17", "P%3A17", "UNDECLARED=by_P%3A17", ". ."),
        ("S1", "S10;x.S1", "OPEN=S1,S12,CS1", "S10 OPEN=S12,CS1"),
        ("12345", "rs12345;12345_1", "END=12345;DEPTH=12345", "rs12345 END=12345"),
        ("12", "rs12", "DEPTH=12;ONE=12", "rs12 DEPTH=12"),
        ("A", "1_5_A_G", "ONE=A", "1_5_A_G ONE=A"),
    ],
)
def test_a_hidden_name_is_taken_out_of_id_and_info(genomes, name, ids, info, left):
    text = pair(f"1 5 {ids} A G . . {info} GT 0/1 0/1", samples=["KEEP", name])
    data = genomes(text, samples=["KEEP"], info=KEYS, hide=["info.AC", "info.AN", "info.AF"])
    cells = lines(data)[0].split()
    assert f"{cells[2]} {cells[7]}" == left
    assert lines(genomes(text))[0].split()[2:8:5] == [ids, info]


@pytest.mark.parametrize("rules", [{"hide": ["calls"]}, {"withdrawn": ["LEAVER", "DELETED"]}])
def test_a_hidden_name_cannot_be_searched_for(genomes, rules):
    text = pair("1 5 LEAVER_1 A G . . ONE=LEAVER;OPEN=x GT 0/1 0/1")
    data = genomes(text, info=KEYS, **rules)
    for where in ("id ~ LEA*", "has(info.ONE)"):
        assert lines(data, where=where) == []
    assert len(lines(data, where="info.OPEN = x", region="1:5")) == 1


NAMING_META = [
    '##FILTER=<ID=low_LEAVER,Description="made up">',
    '##FILTER=<ID=low_KEEP,Description="made up">',
    declare("INFO", "AF_LEAVER", "A", "Float"),
    declare("INFO", "in_LEAVER", "0", "Flag"),
    declare("INFO", "AF_KEEP", "A", "Float"),
    declare("FORMAT", "GT", "1", "String"),
    declare("FORMAT", "FROM", "1", "String"),
    declare("FORMAT", "IBD_LEAVER", "1", "Integer"),
    declare("FORMAT", "DP", "1", "Integer"),
]
NAMING_KEYS = ["AF_LEAVER", "in_LEAVER", "AF_KEEP", "LEAVER_too"]
NAMING = vcf_text(
    "1 1 . A G . low_LEAVER;low_KEEP;LEAVER2x AF_LEAVER=1;AF_KEEP=0.5;in_LEAVER GT 1/1 0/1",
    "1 2 . A G . low_LEAVER LEAVER_too=3 GT:FROM:DP 0/1:x:1 0/1:LEAVER:7",
    "1 3 . A G . PASS . GT:IBD_LEAVER:DP:NEW 0/1:2:1:x 0/1:1:8:as_LEAVER",
    "1 4 . A G . low_KEEP . GT:FROM:DP 0/1:LEAVER:1 0/1:KEEP:9",
    samples=["LEAVER", "KEEP"],
    meta=NAMING_META,
)


@pytest.mark.parametrize("rules", [{"samples": ["KEEP"]}, {"withdrawn": ["LEAVER"]}])
def test_a_hidden_name_is_taken_out_of_filters_keys_and_calls(genomes, rules):
    data = genomes(NAMING, info=NAMING_KEYS, hide=["info.AC", "info.AN", "info.AF"], **rules)
    assert [line.split(" ", 6)[6] for line in lines(data)] == [
        "low_KEEP;redacted AF_KEEP=0.5 GT 0/1",
        "redacted . GT:FROM:DP 0/1:.:7",
        "PASS . GT:DP:NEW 0/1:8:.",
        "low_KEEP . GT:FROM:DP 0/1:KEEP:9",
    ]
    assert data.get(format="vcf").body.count(b"##FILTER=<ID=redacted,") == 1
    for where in ("filter ~ *LEA*", "calls.FROM ~ LEA*", "has(info.AF_LEAVER)"):
        assert lines(data, where=where) == []


@pytest.mark.parametrize("format", ["ndjson", "vcf", "ga4gh", "arrow", "protobuf", "thrift"])
@pytest.mark.parametrize(
    "rules", [{"withdrawn": ["LEAVER"], "info": NAMING_KEYS}, {"hide": ["calls"]}]
)
def test_no_format_spells_a_hidden_name(genomes, rules, format):
    data = genomes(NAMING, **rules)
    assert "LEAVER" not in str(data.describe())
    assert b"LEAVER" not in data.get(format=format).body
    assert b"LEAVER" in genomes(NAMING).get(format=format).body


def test_a_grant_judges_the_names_that_it_hides(genomes):
    rule = "filter != low_LEAVER and not has(info.in_LEAVER)"
    assert genomes(NAMING, samples=["KEEP"], where=rule).get().column("pos") == [3, 4]


def test_a_refusal_lists_no_annotation_that_names_a_hidden_sample(genomes):
    meta = [declare("INFO", key, ".", "String", "Format: A|B") for key in ("CSQ", "CSQ_LEAVER")]
    text = vcf_text("1 1 . A G . . . GT 0/1 0/1", samples=["KEEP", "LEAVER"], meta=meta)
    with pytest.raises(StreamError, match=r"here those are .*info\.CSQ$"):
        genomes(text, hide=["calls"]).get(where="any(filter, A = x)")


@pytest.mark.parametrize("initials", ["GT", "AC", "END"])
def test_what_records_keep_stays_declared_though_a_hidden_sample_is_called_so(genomes, initials):
    def sent(hidden, format):
        text = pair("1 5 . A G . . END=5 GT 0/1 1/1", samples=["KEEP", hidden])
        body = genomes(text, samples=["KEEP"]).get(format=format).body.decode()
        return re.sub(r'Description="[^"]*"', "", body)

    for format in "vcf", "csv":
        assert sent(initials, format) == sent("LEAVER", format)


def test_a_withdrawn_name_stays_hidden_once_its_column_is_gone(genomes):
    text = pair("1 5 LEAVER_1 A G . . . GT 0/1", samples=["KEEP"])
    text = text.replace("made up", "as in LEAVER")
    assert b"LEAVER" not in genomes(text, withdrawn=["LEAVER"]).get(format="vcf").body


@pytest.mark.parametrize(
    "rules",
    [{"min_count": 0}, {"min_count": 1 << 70}, {"withdrawn": ["@no"]}, {"withdrawn": ["@a", "b"]}],
)
def test_a_rule_that_cannot_hold_is_refused(genomes, rules):
    with pytest.raises(ConfigError, match=r"min_count|no list 'no'|one @list"):
        genomes(pair(), **rules)
