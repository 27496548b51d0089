"""Shared lists, and a dataset's own `where`."""

import pytest

import streamapi
from streamapi import _native
from streamapi.errors import ConfigError, StreamError
from tests.accounts.shop import COHORT, DATASET, Shop
from tests.accounts.vendor import run
from tests.support.server import user

LIST = '[lists.some]\npath = "some.txt"\n'
BLOCKING = DATASET + 'where = "reg not in @some"\n' + LIST
USERS = user("a", "grants.f = {}") + user("police", "grants.f.exempt = true")


def shop_with(folder, content, text):
    (folder / "some.txt").write_bytes(content)
    return Shop(folder, text)


@pytest.mark.parametrize(
    "content",
    [
        b"N1\nN3\n",
        b"N1\r\nN3",
        b"N1\rN3\r",
        b"\xef\xbb\xbfN1\n\xef\xbb\xbfN3\n",
        b"# blocked, by request\n\n  N1\xc2\xa0 \nN3  # since May, 2024\nN3\n",
        b'"reg"\n"N1"\n"N3"\n',
        b"N1,,\nN3\t\n",
    ],
)
def test_a_block_list_holds_for_all_but_the_exempt_however_it_was_saved(tmp_path, content):
    shop = shop_with(tmp_path, content, BLOCKING + USERS)
    assert shop.regs("a") == "N0 N2 N4 N5"
    assert shop.regs("police") == "N0 N1 N2 N3 N4 N5"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"N1\nN3\tstolen\n", ":2: has several columns"),
        (b"N1\r\n\r\nN3,N4\r\n", ":3: has several columns"),
        (b'"N1\n', ":1: "),
        (b"N1\n1.23457E+11,\n", ":2: looks like an id that a spreadsheet rounded"),
        (b"1e+06\n", ":1: looks like an id"),
        (b"N1 #why\n", ":1: put a space after #"),
        (b"N1\nN\xe2\x80\x8b3\n", ":2: holds an invisible"),
        (b"N1\nM\xfcller\n", ":2: not UTF-8"),
        ("N1\n".encode("utf-16"), ":1: not UTF-8"),
    ],
)
def test_a_line_that_could_not_match_is_named(tmp_path, content, cause):
    with pytest.raises(ConfigError, match=rf"lists\.some: .*some\.txt{cause}"):
        shop_with(tmp_path, content, BLOCKING + USERS)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("reg in @sone", "there is no list 'sone'; did you mean 'some'"),
        ("reg not in (@some)", "a list is used as in `reg in @some`"),
        ("reg != @some", "a list is used as in"),
        ("reg in $some", "stands for nothing|a dataset has no vars"),
    ],
)
def test_a_misused_list_is_refused(tmp_path, where, cause):
    for text in f'where = "{where}"\n' + LIST, LIST + user("a", f'grants.f.where = "{where}"'):
        with pytest.raises(ConfigError, match=cause):
            shop_with(tmp_path, b"N1\n", DATASET + text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (user("a", 'grants.v.samples = ["C", "@some"]'), "samples: the list @some must be"),
        (user("a", 'grants.v.hide = "@some"'), "hide: it takes the names of fields"),
    ],
)
def test_a_list_is_refused_where_it_would_be_taken_for_text(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        shop_with(tmp_path, b"A\n", COHORT + text + LIST)


def ids_under(folder, where, listed, ids, settings=""):
    (folder / "t.csv").write_text("".join(f"{each},x\n" for each in ["eid", *ids]))
    table = f'[datasets.t]\nkind = "table"\npath = "t.csv"\nwhere = "{where}"\n{settings}\n'
    shop = shop_with(folder, listed.encode(), table + LIST)
    return [str(record["eid"]) for record in shop.records(None, "t")]


@pytest.mark.parametrize("listed", ["1000007", "1000007.0", "1000007.00\r\n"])
@pytest.mark.parametrize("where", ["eid not in @some", "not (eid in @some or eid = 1)"])
def test_a_blocked_id_is_blocked_however_a_program_saved_it(tmp_path, where, listed):
    others = ["1000007.5", "10000070", "1000008.0"]
    ids = ["1000007", "1000007.0", "1000007.00", *others]
    assert ids_under(tmp_path, where, listed, ids) == others


@pytest.mark.parametrize("where", ["eid in @some", "not eid not in @some"])
def test_a_list_that_admits_is_never_widened(tmp_path, where):
    assert ids_under(tmp_path, where, "250", ["250", "250.0", "250.00"]) == ["250"]


def test_an_integer_column_blocks_an_id_without_its_zeros_and_spares_its_neighbour(tmp_path):
    listed, typed = f"0012\n1000007\n{2**60}\n", 'types.eid = "integer"'
    ids = ["12", "1000007.0", 2**60, 2**60 + 1]
    assert ids_under(tmp_path, "eid not in @some", listed, ids, typed) == [str(2**60 + 1)]


def test_check_reports_a_rounded_id_in_an_integer_column(tmp_path):
    ids_under(tmp_path, "eid not in @some", "1000007", [1, "1.00001E+06"], 'types.eid = "integer"')
    result = run("check", "--config", tmp_path / "site.toml")
    assert result.exit_code == 1 and "line 3" in result.output and "not an integer" in result.output


def test_a_query_cannot_use_a_list(tmp_path):
    shop = shop_with(tmp_path, b"N1\n", BLOCKING + USERS)
    with pytest.raises(StreamError, match="a query cannot use a list"):
        shop.regs("police", where="reg in @some")
    assert shop.regs("police", where="reg in (@some)") == ""


def test_the_datasets_where_holds_with_no_users_and_is_not_reads_where(tmp_path):
    assert shop_with(tmp_path, b"N1\nN3\n", BLOCKING).regs(None) == "N0 N2 N4 N5"
    assert len(list(streamapi.read(tmp_path / "f.tsv", where=["op = UAL", "alt > 0"]))) == 1


def test_a_list_holds_numbers_and_can_steer_a_throttle(tmp_path):
    text = DATASET + 'types.alt = "integer"\nthrottle = "alt in @some"\n' + LIST
    shop = shop_with(tmp_path, b"0\n2e3\n", text + user("a", "grants.f.every = 3600"))
    assert shop.regs("a") == "N0 N1 N3 N4 N5"


def test_a_reload_ends_only_the_streams_that_a_changed_list_concerns(tmp_path):
    shop = shop_with(tmp_path, b"N1\n", BLOCKING + USERS)
    streams = [shop.open(key, follow=True) for key in ("a", "police")]
    shop.reload()
    assert [stream.interruption for stream in streams] == [None, None]
    (tmp_path / "some.txt").write_text("N0\nN1\nN2\n")
    shop.reload()
    assert (streams[0].interruption.code, streams[1].interruption) == ("reconfigured", None)
    assert shop.regs("a") == "N3 N4 N5"


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_text("a,b")])
def test_a_list_that_fails_to_load_stays_and_holds_up_no_revocation(tmp_path, spoil):
    shop = shop_with(tmp_path, b"N1\nN3\n", BLOCKING + USERS)
    spoil(tmp_path / "some.txt")
    shop.reload(BLOCKING + user("a", "grants.f = {}"))
    [fault] = shop.service.site.directory.lists.faults
    assert "some.txt" in fault and "the old list stays" in fault
    assert shop.regs("a") == "N0 N2 N4 N5"
    with pytest.raises(StreamError, match="not valid"):
        shop.regs("police")


def test_a_long_list_is_compiled_once_for_a_hundred_grants(tmp_path, monkeypatch):
    made, make = [], _native.Membership
    monkeypatch.setattr(
        _native, "Membership", lambda texts: made.append(texts.count(b"\n")) or make(texts)
    )
    users = [user(f"u{n}", f'grants.f.where = "reg in @some and alt >= {n}"') for n in range(100)]
    content = "".join(f"N{n}\n" for n in range(4, 50_004)).encode()
    shop = shop_with(tmp_path, content, DATASET + LIST + "".join(users))
    shop.reload()
    assert (shop.regs("u0"), shop.regs("u99"), made) == ("N4 N5", "N4 N5", [50_000])


PANEL = COHORT + LIST + user("a", 'grants.v.regions = "@some"')


@pytest.mark.parametrize(
    "content",
    [
        b"1\t100\t200\n",
        b"chr1 100 101 GENE 0 +\r\nchr1 199 200\r\n1 99 99\r\n",
        b"chr\tfrom\tto\n1\t100\t200\n",
        b'browser position chr1:1-9\ntrack name="a b"\n# note\n#chrom\tstart\tend\n\n1\t100\t200',
        b"\xef\xbb\xbfchrom\tchromStart\tchromEnd\n1\t100\t200\ttrack\n",
    ],
)
def test_bed_is_zero_based_and_half_open(tmp_path, content):
    records = shop_with(tmp_path, content, PANEL).records("a", "v")
    assert [record["pos"] for record in records] == [101, 200]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"1\t1\t2\n1:100-200\n", ":2: a BED line needs"),
        (b"track\n1\t1e3\t2000\n", ":2: .* whole numbers"),
        (b"1\t1\t2\nchrom\tstart\tend\n", ":2: .* whole numbers"),
        (b"1\t-1\t2\n", ":1: .* whole numbers"),
        (b"1\t9\t2\n", ":1: .* ends before"),
    ],
)
def test_a_bad_bed_line_is_named(tmp_path, content, cause):
    with pytest.raises(ConfigError, match=rf"some\.txt{cause}"):
        shop_with(tmp_path, content, PANEL)


def test_an_empty_list_grants_nothing(tmp_path):
    assert shop_with(tmp_path, b"# none yet\n", PANEL).records("a", "v") == []
    text = DATASET + LIST + user("a", 'grants.f.where = "reg in @some"')
    assert shop_with(tmp_path, b"", text).regs("a") == ""


@pytest.mark.parametrize("content", [b"C\nA\n", b"# consented\r\nSample ID\r\nA\r\nC\r\n"])
def test_samples_come_from_a_list(tmp_path, content):
    shop = shop_with(tmp_path, content, COHORT + LIST + user("a", 'grants.v.samples = "@some"'))
    assert shop.open("a", "v").plan.access.samples == ["A", "C"]


def test_an_exomes_regions_are_read_once_for_all_requests(tmp_path, monkeypatch):
    exons = "".join(f"1\t{start}\t{start + 1}\n" for start in range(199, 2_000_199, 10))
    (tmp_path / "exome.bed").write_text(exons)
    lists = '[lists.exome]\npath = "exome.bed"\n'
    shop = Shop(tmp_path, COHORT + lists + user("a", 'grants.v.regions = "@exome"'))
    assert len(shop.service.authenticate("a").user.grants["v"].regions) == 200_000
    parsed = []
    monkeypatch.setattr("streamapi.query.regions.parse_region", lambda *a: parsed.append(a))
    for query in {}, {"region": "1:150-300"}, {"fields": "pos"}:
        assert [record["pos"] for record in shop.records("a", "v", **query)] == [200]
    assert not parsed
