"""`any`, `all` and `count` over calls, annotations and trios."""

import pytest

from streamapi.errors import ConfigError, StreamError
from streamapi.query.params import StreamQuery, parse_query
from tests.support.genomes import Genomes, declare, vcf_text

META = [
    declare("INFO", "CSQ", ".", "String", "From VEP. Format: Allele|Consequence|SYMBOL|DISTANCE"),
    declare("INFO", "DP", "1", "Integer"),
    declare("FORMAT", "GT", "1", "String"),
    declare("FORMAT", "GQ", "1", "Integer"),
    declare("FORMAT", "AD", "R", "Integer"),
]
FAMILY = vcf_text(
    "1 1 . A C . . CSQ=C|stop&splice|ONE|,C|intron|TWO|70 GT:GQ 0/1:99 0/0:99 0/0:50 0/0:9",
    "1 2 . A C,G . . CSQ=C|intron|ONE|,G|stop|TWO| GT:GQ 1/1:10 0/1:99 0/1:99 2/2:20",
    "1 3 . A C . . . GT:GQ:AD 0/0:99:9,0 0/0 1|1:99:0,30 0/1:.",
    samples=["kid", "mum", "dad", "sib"],
    meta=META,
)
PED = "f kid dad mum 1 2\nf sib dad mum 2 1\nf dad 0 0 1 0\nf mum 0 0 2 1\n"
DE_NOVO = "child.zygosity = het and mother.zygosity = hom_ref and father.zygosity = hom_ref"


def sites(data, where, **query):
    return data.get(where=where, **query).column("pos")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("calls.GT ~ '1?1' and calls.GQ >= 99", [2, 3]),
        ("any(calls, zygosity = hom_alt and GQ >= 99)", [3]),
        ("any(calls, zygosity = hom_alt or GQ < 10)", [1, 2, 3]),
        ("any(calls, sample = sib and zygosity != hom_ref)", [2, 3]),
        ("any(calls, AD > 20)", [3]),
        ("all(calls, zygosity != hom_ref)", [2]),
        ("all(calls, zygosity = hom_ref or GQ > 90)", [1]),
        ("not any(calls, zygosity = het and GQ < 50)", [1, 2]),
        ("count(calls, not has(GQ)) = 2", [3]),
        ("count(calls, zygosity in (het, hom_alt)) >= 2", [2, 3]),
        ("count(calls, zygosity ~ 'hom*') = 3 and calls.GQ = 9", [1]),
        ("any(info.CSQ, Consequence = stop and SYMBOL = ONE)", [1]),
        ("any(info.CSQ, DISTANCE > 8)", [1]),
        ("all(info.CSQ, not has(DISTANCE))", [2]),
        ("count(info.CSQ, Allele = C) = 2", [1]),
        (f"any(trios, {DE_NOVO})", [1]),
        (f"any(trios, {DE_NOVO} and father.GQ > 50)", []),
        ("any(trios, father.zygosity = hom_alt and mother.GT = '0/0')", [3]),
        ("any(trios, child.affected = true and child.zygosity = hom_ref)", [3]),
        ("any(trios, sex = female and child.zygosity = het and child.sample = sib)", [3]),
        ("all(trios, mother.affected = false and not has(father.affected))", [1, 2, 3]),
        ("count(trios, child.zygosity = hom_alt and mother.zygosity = het) = 2", [2]),
    ],
)
def test_each_item_is_tested_by_itself(genomes, where, expected):
    assert sites(genomes(FAMILY, families=PED), where) == expected


@pytest.mark.parametrize(
    ("zygosity", "genotypes"),
    [
        ("hom_ref", "0 0/0 0|0|0 |0|0"),
        ("het", "0/1 1|0 1/2 0/0/1 1/11 /0/1"),
        ("hom_alt", "1 2|2 11/11 1/1/1 101"),
        ("missing", ". ./. ./1 0|. 1/1/. x/x"),
    ],
)
@pytest.mark.parametrize("layout", ["GT {}", "GT:GQ {}:5", "GQ:GT 5:{}"])
def test_zygosity(genomes, zygosity, genotypes, layout):
    records = [f"1 1 . A C . . . {layout.format(each)}" for each in genotypes.split()]
    data = genomes(vcf_text(*records, samples=["one"], meta=META))
    assert len(sites(data, f"any(calls, zygosity = {zygosity})")) == len(records)


@pytest.mark.parametrize("sent", [{}, {"calls": False}, {"fields": ["pos"]}])
def test_the_lists_hold_the_querys_samples(genomes, sent):
    data = genomes(FAMILY, families=PED)
    assert sites(data, "any(calls, zygosity = het)", samples=["sib", "dad"], **sent) == [2, 3]
    where = "any(trios, child.zygosity = het)"
    assert sites(data, where, samples=["mum", "sib", "dad"], **sent) == [3]


@pytest.mark.parametrize("rule", [{"samples": ["mum", "dad", "sib"]}, {"withdrawn": ["kid"]}])
def test_a_hidden_sample_is_in_no_list(genomes, rule):
    data = genomes(FAMILY, families=PED, all_sites=True, **rule)
    assert sites(data, "any(calls, zygosity = het)") == [2, 3]
    assert sites(data, "count(trios, has(child.sample)) = 1") == [1, 2, 3]
    hidden, unknown = (data.get(where=f"any(calls, sample = {name})") for name in ("kid", "kit"))
    assert hidden.records == []
    assert hidden.warnings[0].detail == unknown.warnings[0].detail.replace("kit", "kid")


def test_a_trio_with_a_hidden_parent_is_none(genomes):
    reply = genomes(FAMILY, families=PED, withdrawn=["dad"]).get(where=f"any(trios, {DE_NOVO})")
    assert (reply.records, [each.code for each in reply.warnings]) == ([], ["matches_nothing"])


def test_only_the_grants_rule_sees_a_dropped_alleles_annotation(genomes):
    where = "any(info.CSQ, Allele = G)"
    data = genomes(FAMILY, withdrawn=["sib"], info=["CSQ"], where=where)
    assert sites(data, "any(info.CSQ, Allele = C)") == [2]
    assert sites(data, where) == []


@pytest.mark.parametrize("rule", [{}, {"trim_alleles": True}])
def test_a_querys_samples_do_not_widen_a_grant_or_a_token(genomes, rule):
    where = "all(calls, zygosity != hom_ref)"
    assert genomes(FAMILY, where=where, **rule).get(samples=["kid"]).column("pos") == [2]
    data = genomes(FAMILY, **rule)
    data.grant = data.caller.user.grants["g"] = data.grant.narrowed((where,), None)
    data.service.site.identify = lambda *_, **__: data.caller
    assert data.get(samples=["kid"]).column("pos") == [2]


@pytest.mark.parametrize(
    ("rule", "where"),
    [
        ({"hide": ["calls.GT"]}, "any(calls, zygosity = het)"),
        ({"hide": ["calls.GT"]}, "any(trios, mother.zygosity = het)"),
        ({"hide": ["calls.GQ"]}, "any(trios, father.GQ > 1)"),
        ({"fields": ["pos", "calls.GT"]}, "any(calls, GQ > 1)"),
        ({"hide": ["calls"]}, "any(calls, sample = kid)"),
        ({"hide": ["trios"]}, "any(trios, child.affected = true)"),
        ({"fields": ["pos", "calls"]}, "any(trios, child.affected = true)"),
        ({"fields": ["pos", "trios"]}, "any(trios, child.affected = true)"),
        ({"fields": ["calls", "trios"], "hide": ["trios"]}, "count(trios, sex = male) > 0"),
        ({"min_count": 2}, "any(trios, child.affected = true)"),
        ({"hide": ["info.CSQ"]}, "any(info.CSQ, SYMBOL = ONE)"),
        ({"samples": ["kid"]}, "any(info.CSQ, NONE = ONE)"),
        ({"info": []}, "any(info.NONE, SYMBOL = ONE)"),
    ],
)
def test_a_hidden_field_is_refused(genomes, rule, where):
    data = genomes(FAMILY, families=PED, **rule)
    for grant in data.grant, data.grant.narrowed(("pos > 0",), None):
        with pytest.raises(StreamError) as caught:
            data.dataset.plan(grant, parse_query(StreamQuery, {"where": where}))
        assert caught.value.code == "forbidden"


def test_a_list_of_fields_shows_trios_only_by_name(genomes):
    where, named = "any(trios, child.zygosity = het)", ("pos", "calls", "trios")
    expected = genomes(FAMILY, families=PED).get(where=where).column("pos")
    data = genomes(FAMILY, families=PED, fields=named)
    assert data.get(where=where).column("pos") == expected != []
    query = parse_query(StreamQuery, {"where": where})
    data.dataset.plan(data.grant.narrowed((), named), query)
    without = data.grant.model_copy(update={"fields": named[:2]})
    for token in data.grant.narrowed((), named[:2]), without.narrowed((), named):
        with pytest.raises(StreamError, match="does not show the field 'trios'"):
            data.dataset.plan(token, query)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("any(calls, zygosity = homalt)", "did you mean 'hom_alt'"),
        ("any(calls, GQ > 9x)", "holds numbers"),
        ("any(calls, any(AD, x = 1))", "not a list of objects"),
        ("any(info.DP, x = 1)", "those are calls, trios, info.CSQ"),
        ("any(info, DP = 1)", "not a list of objects"),
        ("any(info.CSQ, Symbol = ONE)", "did you mean 'SYMBOL'"),
        ("any(trios, zygosity = het)", "as in child.zygosity"),
        ("any(trios, child.sex = 1)", "male, female"),
        ("trios.child.GT = 1", "has no field"),
        ("'calls. asked f' = 1", "has no field"),
    ],
)
def test_a_slip_is_named(genomes, where, cause):
    with pytest.raises(StreamError, match=cause):
        genomes(FAMILY, families=PED).get(where=where)


def test_trios_and_calls_together_where_some_are_in_no_trio(genomes):
    data = genomes(FAMILY, families="f sib dad mum 2 1")
    where = "any(trios, child.zygosity = het and father.sample = dad and father.GQ = 99)"
    assert sites(data, f"{where} or any(calls, sample = kid and GQ = 10)") == [2, 3]


def test_trios_need_families(genomes):
    with pytest.raises(StreamError, match="families setting"):
        genomes(FAMILY).get(where=f"any(trios, {DE_NOVO})")


def test_only_an_unknown_key_is_warned_of(genomes):
    where = "any(trios, child.zygosity = het and child.sex = male and mother.Zygosity = het)"
    [warning] = genomes(FAMILY, families=PED).get(where=where).warnings
    assert warning.detail.endswith("'trios.mother.Zygosity'; did you mean 'zygosity'?")


def test_each_file_has_its_own_samples_and_subfields(tmp_path):
    other = [declare("INFO", "CSQ", ".", "String", "Format: SYMBOL|SIFT"), *META[1:]]
    record = "2 9 . A C . . CSQ=TWO|bad GT 0/0 0/1"
    (tmp_path / "a.vcf").write_text(FAMILY)
    (tmp_path / "b.vcf").write_text(vcf_text(record, samples=["dad", "kid"], meta=other))
    data = Genomes(tmp_path / "*.vcf", families=PED)
    assert sites(data, "any(trios, child.zygosity = het and mother.zygosity = missing)") == [9]
    assert sites(data, "any(info.CSQ, SYMBOL = TWO)") == [1, 2, 9]
    assert sites(data, "any(info.CSQ, SIFT = bad)") == [9]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# made by hand\r\n\r\n" + PED.replace("\n", "\r\n"),
        "Family ID\tIndividual ID\tFather\tMother\tGender\tPhenotype\n" + PED.replace(" ", "\t"),
        PED.replace("\n", " EUR  x\n").replace(" ", "  ") + PED,
        'f "kid" dad mum male affected',
    ],
)
def test_a_ped_file_as_people_save_it(genomes, text):
    where = f"any(trios, {DE_NOVO} and child.sex = male and child.affected = true)"
    assert sites(genomes(FAMILY, families=text), where) == [1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("f,new,dad,mum,1,2", "parted by tabs or spaces"),
        ("f new dad mum 1", "needs family, person"),
        ("f new dad mum boy 2", "the sex must be"),
        ("f new dad mum 1 1.7", "the phenotype must be"),
        ("g kid 0 0 1 2", "must be unique"),
        ("f new new mum 1 2", "three people"),
        ("f new mum dad 1 2", "father's column comes before"),
        ("f new\u200b dad mum 1 2", "invisible"),
    ],
)
def test_a_bad_ped_line_is_named(genomes, line, cause):
    with pytest.raises(ConfigError, match=rf"g\.families: .*families\.ped:5: .*{cause}"):
        genomes(FAMILY, families=f"{PED}{line}\n")


@pytest.mark.parametrize(
    ("part", "whole"),
    [("info.CSQ.SYMBOL", "info.CSQ"), ("calls.zygosity", "calls.GT"), ("calls.sample", "calls")],
)
def test_hiding_a_name_of_an_item_is_refused_since_it_would_hide_nothing(genomes, part, whole):
    with pytest.raises(ConfigError, match=f"cannot be hidden alone; hide '{whole}'"):
        genomes(FAMILY, hide=[part]).get()
    assert genomes(FAMILY, hide=[part, whole]).get().column("pos") == [1, 2, 3]
