"""`check` on withdrawals, lists of samples and regions, and grants that defeat themselves."""

import pytest
from click.testing import CliRunner

from streamapi.cli import main
from tests.support.genomes import declare, vcf_text

META = [
    "##contig=<ID=1>",
    *(declare("INFO", key, "A", "Integer") for key in ("AC", "EUR_AC")),
    declare("FORMAT", "GT", "1", "String"),
    declare("FORMAT", "AD", "R", "Integer"),
    declare("FORMAT", "PL", "G", "Integer"),
]
LINES = [f"1 {pos} . A G . . AC=2 GT 0/1 0/1" for pos in (10, 11, 20, 21)]


@pytest.fixture
def run(tmp_path):
    def run_with(grant="", dataset="", listed=None, command=("check",), vcf=None):
        vcf = vcf or vcf_text(*LINES, samples=["HG001", "HG002"], meta=META)
        (tmp_path / "a.vcf").write_text(vcf)
        (tmp_path / "some.txt").write_bytes((listed or "").encode())
        (tmp_path / "c.toml").write_text(
            ('lists.some.path = "some.txt"\n' if listed is not None else "")
            + f'[datasets.d]\nkind = "vcf"\npath = "a.vcf"\ncursor_secret = "s"\n{dataset}\n'
            + f"[users.anonymous.grants.d]\n{grant}"
        )
        return CliRunner().invoke(main, [*command, "--config", str(tmp_path / "c.toml")])

    return run_with


@pytest.mark.parametrize(
    ("grant", "dataset", "message"),
    [
        ('hide = "calls.GT"', "", "hide: GT is hidden, but it can be worked out from AD, PL"),
        ('fields = ["pos", "calls.PL"]', "", "fields: GT is hidden"),
        ('samples = "HG001"\nwhere = "info.AC >= 5"', "", "where: it tests the whole cohort's AC"),
        ("", 'withdrawn = "HG002"\nwhere = "info.EUR_AC > 1"', "whole cohort's EUR_AC"),
        ('min_count = 5\ninfo = ["AC", "EUR_AC"]', "", "info: EUR_AC will not be recounted"),
        ("all_sites = true", 'withdrawn = "HG002"', "all_sites: it shows the places"),
        ("min_count = 1", "", "min_count: 1 withholds no allele"),
        ('samples = "HG002"', 'withdrawn = "HG002"', "samples: all of them are withdrawn"),
    ],
)
def test_a_grant_that_defeats_itself_gets_a_warning(run, grant, dataset, message):
    result = run(grant, dataset)
    assert (result.exit_code, result.stderr.count("warning")) == (0, 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("samples", "grant", "message"),
    [
        ([], "min_count = 5", "it needs AC and AN"),
        (["HG001"], "min_count = 5", "declares no GT"),
        (["HG001"], "trim_alleles = true", "every ALT allele is dropped"),
    ],
)
def test_a_rule_with_nothing_to_count_gets_a_warning(run, samples, grant, message):
    assert message in run(grant, vcf=vcf_text(samples=samples)).stderr


@pytest.mark.parametrize(
    "grant", ["min_count = 5", 'where = "qual > 5"', 'hide = ["calls.GT", "calls.AD", "calls.PL"]']
)
def test_a_sound_grant_gets_no_word(run, grant):
    assert run(grant, 'withdrawn = "@some"', "HG002").output == "No faults at level recursive\n"


@pytest.mark.parametrize("name", ["hg002", "HG02", "some.txt"])
def test_a_withdrawn_name_that_no_file_has_is_a_fault(run, name):
    result = run(dataset='withdrawn = "@some"', listed=f"HG001\n{name}\n")
    assert result.exit_code == 1
    assert f"datasets.d.withdrawn: no file has the sample {name!r}" in result.stdout


def test_a_declared_key_that_names_a_sample_is_not_called_undeclared(run):
    meta = [*META, declare("INFO", "DP_HG001", "1", "Integer")]
    vcf = vcf_text(*LINES, samples=["HG001", "HG002"], meta=meta)
    result = run('samples = "HG001"\ninfo = ["DP_HG001"]', vcf=vcf)
    assert result.output == "No faults at level recursive\n"


@pytest.mark.parametrize("samples", [[], ["HG001"]])
@pytest.mark.parametrize("rule", ["", "all_sites = true", "min_count = 2"])
def test_a_list_of_strangers_grants_what_an_empty_list_does(run, samples, rule):
    line = "1 5 . A G . . AC=2;AN=2" + " GT 1/1" * len(samples)
    vcf = vcf_text(line, samples=samples, meta=[*META, declare("INFO", "AN", "1", "Integer")])
    assert run(rule, command=CAT, vcf=vcf).stdout != ""
    result = run(f'samples = "@some"\n{rule}', "", "X1\n", CAT, vcf)
    assert (result.exit_code, bool(result.stdout)) == (0, "all_sites" in rule)
    assert result.stdout == run(f"samples = []\n{rule}", command=CAT, vcf=vcf).stdout


def test_another_person_is_not_offered_for_a_withdrawn_name(run):
    assert "did you mean" not in run(dataset='withdrawn = "HG003"').stdout
    assert "did you mean 'HG002'" in run(dataset='withdrawn = "hg002"').stdout


def test_a_list_may_have_people_who_were_not_sequenced(run):
    listed = "HG002\n" + "".join(f"X{number}\n" for number in range(12))
    result = run('samples = "@some"', listed=listed)
    assert result.exit_code == 0
    assert "no file has are left out: 'X0', 'X1'" in result.stderr
    assert "'X9' and 2 more" in result.stderr
    sent = run('samples = "@some"', "", listed, CAT).stdout
    assert sent == run('samples = "HG002"', command=CAT).stdout != ""
    assert run('samples = "@some"', "", "X1\n", CAT).stdout == ""
    assert run('samples = ["HG002", "X1"]').exit_code == 1


@pytest.mark.parametrize(
    ("grant", "dataset", "listed"),
    [
        ("", 'withdrawn = "@some"', "HG001\nHG002\t2024-01-05\n"),
        ('samples = "@some"', "", "HG001\nHG002\u200b\n"),
        ('regions = "@some"', "", "1\t5\t9\n1\t5\n"),
        ('regions = "@some"', "", "1\t5\t9\n1\t9\t5\n"),
    ],
)
def test_a_bad_line_is_named(run, grant, dataset, listed):
    result = run(grant, dataset, listed)
    assert result.exit_code != 0
    assert "some.txt:2: " in result.output


CAT = ("cat", "d", "--as", "anonymous")


@pytest.mark.parametrize(
    ("grant", "dataset", "clean", "saved"),
    [
        ("", 'withdrawn = "@some"', "HG002\n", '\ufeffSample ID\r\n# In May\r\n\r\n"HG002" \r\n'),
        ('samples = "@some"', "", "HG002\n", "sample\r\nHG002\r\nHG002"),
        (
            'regions = "@some"',
            "",
            "1\t10\t20\n",
            "track name=x\r\n# panel\r\nchrom\tstart\tend\r\nchr1\t10\t20\tGENE\r\n",
        ),
    ],
)
def test_a_list_as_saved_is_as_good_as_a_clean_one(run, grant, dataset, clean, saved):
    limited = run(grant, dataset, clean, CAT).stdout
    assert run(grant, dataset, saved, CAT).stdout == limited
    assert limited not in ("", run(command=CAT).stdout)


@pytest.mark.parametrize("command", [CAT, ("cat", "d"), ("summary", "d")])
def test_reading_with_no_server_warns_of_a_misspelt_withdrawal(run, command):
    assert "no file has the sample 'hg002'" in run("", 'withdrawn = "hg002"', None, command).stderr
    assert run("", 'withdrawn = "HG002"', None, command).stderr == ""


def test_cat_warns_of_the_grant_that_it_reads_under(run):
    assert "grants.d.regions: no header" in run('regions = "Chr1"', command=CAT).stderr
    assert run('regions = "Chr1"', command=("cat", "d")).stderr == ""


def test_a_bed_file_is_half_open(run):
    output = run('regions = "@some"', "", "1\t10\t20\n", (*CAT, "--fields", "pos")).stdout
    assert output == '{"pos":11}\n{"pos":20}\n'


def test_an_empty_list_withdraws_nobody(run):
    assert run("", 'withdrawn = "@some"', "", CAT).stdout == run(command=CAT).stdout != ""


@pytest.mark.parametrize(
    ("ped", "message"),
    [
        ("f HG001 HG002 HG03 1 2", "for lack of one sample: 1, such as 'HG03'"),
        ("f a b c 1 2", "it names no child who is in the files"),
        ("f HG001", "families.ped:1: a PED line needs"),
    ],
)
def test_families_that_do_not_fit_the_files(run, tmp_path, ped, message):
    (tmp_path / "families.ped").write_text(ped)
    assert message in run(dataset='families = "families.ped"').output
