import gzip

import pysam
import pytest
from click.testing import CliRunner

from streamapi.cli import main

LEVELS = ("required", "strict", "recursive")
FEED_TOML = """
[datasets.d]
kind = "feed"
path = "a.tsv"
time = "t"
required = ["id", "plan.to"]
[datasets.d.types]
alt = "integer"
lat = "number"
up = "boolean"
plan = "json"
"plan.legs.alt" = "integer"
"""
VCF_HEAD = """\
##fileformat=VCFv4.3
##contig=<ID=1>
##INFO=<ID=X,Number=A,Type=Integer,Description="One, for \\"each\\" ALT">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts1\ts2
"""
SOUND_VARIANT = "1 5 rs1 A C,<DEL> 1.5 PASS X=1,. GT:PL 0/2:1,2,3,4,5,6 1:1,2,3"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


ARROW_ADVICE = 'format=arrow stops here, unless types has "info.X" = "number"'


def check(*arguments):
    result = CliRunner().invoke(main, ["check", *map(str, arguments)], catch_exceptions=False)
    faults = result.stdout.splitlines()
    assert result.exit_code == bool(faults), result.stderr
    return faults


def assert_found_from(level, expected, *arguments):
    for asked in LEVELS:
        is_found = LEVELS.index(asked) >= LEVELS.index(level)
        assert check(*arguments, "--level", asked) == [expected] * is_found


@pytest.mark.parametrize(
    ("line", "level", "fault"),
    [
        (b"id A alt", "required", "odd number of fields"),
        (b"alt 1", "required", "field 'id': required, but missing"),
        (b"id  alt 1", "required", "field 'id': required, but empty"),
        (b"id Z\xfcrich", "required", "field 'id': not UTF-8"),
        (b"id A alt 1.5", "strict", "field 'alt': not an integer"),
        (b"id A lat north", "strict", "field 'lat': not a number"),
        (b"id A up maybe", "strict", "field 'up': not a boolean"),
        (b"id A t soon", "strict", "field 't': not a time"),
        (b"id A plan {", "strict", "field 'plan': not JSON"),
        (b"id A plan {}", "recursive", "field 'plan.to': required, but missing"),
        (b"id A plan 7", "recursive", "field 'plan': not an object"),
        (
            b'id A plan {"to":1,"legs":[{"alt":1},{"alt":true},{"alt":"2"}]}',
            "recursive",
            "field 'plan.legs.alt': not an integer",
        ),
    ],
)
def test_a_feed_fault_is_found_from_its_level_on(tmp_path, line, level, fault):
    sound = b'id A t 5 alt  lat .5 up yes plan {"to":"B","legs":[{"alt":null},{}]}\n'
    (tmp_path / "a.tsv").write_bytes((sound + b"\n" + line + b"\n" + sound).replace(b" ", b"\t"))
    (tmp_path / "c.toml").write_text(FEED_TOML)
    assert_found_from(level, f"a.tsv, line 3: {fault}", "--config", "c.toml")


@pytest.mark.parametrize(
    ("sound", "bad", "level", "fault"),
    [
        (" 5 ", " five ", "required", "POS is not a position"),
        (" 1:1,2,3", "", "required", "fewer samples than the header names"),
        (" A ", " B ", "required", "field 'REF': not a run of A, C, G, T and N"),
        ("1.5", "-1", "required", "field 'QUAL': negative"),
        ("rs1", "rs1;rs1", "required", "field 'ID': has a name twice"),
        ("X=1,.", "X=1", "strict", "field 'INFO.X': has 1 value, not 2"),
        ("X=1,.", "X=1,a", "strict", f"field 'INFO.X': not an integer; {ARROW_ADVICE}"),
        ("X=1,.", "DP=-1", "strict", "field 'INFO.DP': negative"),
        (" 1:", " 0/1:", "recursive", "sample 's2': field 'PL': has 3 values, not 6"),
        ("0/2", "0/", "recursive", "sample 's1': field 'GT': not a genotype"),
        (
            "0/2",
            "0/3",
            "recursive",
            "sample 's1': field 'GT': names an allele that the variant lacks",
        ),
    ],
)
def test_a_variant_fault_is_found_from_its_level_on(tmp_path, sound, bad, level, fault):
    records = f"{SOUND_VARIANT}\n{SOUND_VARIANT.replace(sound, bad)}\n".replace(" ", "\t")
    (tmp_path / "a.vcf").write_text(VCF_HEAD + records)
    assert_found_from(level, f"a.vcf, line 8: {fault}", "a.vcf")


def test_a_header_with_no_records_is_checked(tmp_path):
    (tmp_path / "a.vcf").write_text(VCF_HEAD.replace("Number=A,", ""))
    assert check("a.vcf") == ["a.vcf, line 3: field 'INFO': has no Number"]


@pytest.mark.parametrize("packing", ["text", "gzip", "bgzf"])
def test_lines_are_counted_across_blocks(tmp_path, packing):
    lines = [SOUND_VARIANT] * 20_000
    for at in (0, 7_000, 19_999):
        lines[at] = "short"
    (path := tmp_path / "a.vcf").write_text(VCF_HEAD + "\n".join(lines).replace(" ", "\t"))
    if packing == "gzip":
        (path := tmp_path / "a.vcf.gz").write_bytes(
            gzip.compress(path.with_suffix("").read_bytes())
        )
    elif packing == "bgzf":
        pysam.tabix_compress(str(path), str(path := tmp_path / "a.vcf.gz"))
    assert [fault.split()[2] for fault in check(path)] == ["7:", "7007:", "20006:"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_is_counted_in_lines_as_saved(tmp_path, encoding):
    text = 'name,note\r\n"\u0a15\u0100","two\r\nlines"\r\n\r\nx,y\r\nshort\r\nx,y\r\n'
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert check("a.csv") == [
        "a.csv, line 6: fewer cells than the header has; to allow that, set ragged"
    ]


def test_every_file_is_checked_whatever_befalls_another(tmp_path):
    text = b"".join(b"id\t%d\n" % number for number in range(50_000))
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(text)[:-100])
    (tmp_path / "b.tsv").write_bytes(text + b"odd\n")
    cut, absent, odd = check("a.tsv.gz", "gone.tsv", "b.tsv", "--kind", "feed")
    assert cut.startswith("a.tsv.gz: truncated or corrupt")
    assert absent == "gone.tsv: no such file"
    assert odd == "b.tsv, line 50001: odd number of fields"


def test_a_flood_of_faults_is_counted(tmp_path):
    (tmp_path / "a.tsv").write_text("id\t1\n" + "odd\n" * 3000)
    result = CliRunner().invoke(main, ["check", "a.tsv", "--kind", "feed"])
    assert (result.stdout.count("\n"), "3,000 faults" in result.stderr) == (1000, True)


def test_only_the_newest_live_file_may_end_in_half_a_line(tmp_path):
    (tmp_path / "a1.tsv").write_text("id\t1\nid\t2")
    (tmp_path / "a2.tsv").write_text("id\t3\nid")
    (tmp_path / "c.toml").write_text('[datasets.d]\nkind = "feed"\npath = "a*.tsv"\nlive = true')
    [fault] = check("--config", "c.toml")
    assert fault == "a1.tsv, line 2: the last line has no newline and may be torn"


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('types = { atl = "integer" }', "types: there is no column 'atl'; did you mean 'alt'?"),
        ('required = "atl"', "field 'atl': required, but no column; did you mean 'alt'?"),
        ('[users.anonymous.grants.d]\nhide = ["atl"]', "users.anonymous.grants.d"),
    ],
)
def test_settings_and_grants_must_fit_the_data(tmp_path, more, cause):
    (tmp_path / "a.tsv").write_text("id\talt\nA\t1\nB\t2\n")
    (tmp_path / "c.toml").write_text(f'[datasets.d]\nkind = "table"\npath = "a.tsv"\n{more}')
    [fault] = check("--config", "c.toml")
    assert cause in fault


def test_the_specification_s_valid_files_pass(shared):
    valid = sorted(shared.glob("hts-specs/*/passed/*.vcf"))
    assert len(valid) == 51
    assert check(*valid) == []


def test_most_of_the_specification_s_invalid_files_are_flagged(shared):
    invalid = sorted(shared.glob("hts-specs/*/failed/*.vcf"))
    faults = "\n".join(check("--kind", "vcf", *invalid))
    assert len(invalid) == 414
    assert sum(str(path) in faults for path in invalid) >= 300
