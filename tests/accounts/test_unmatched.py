"""A restriction whose text is not as the data has it is refused, or gets a message."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamapi.engine.sample import Sample
from streamapi.errors import ConfigError, StreamError
from tests.accounts.shop import COHORT, DATASET, VCF, Shop
from tests.accounts.test_lists import LIST, shop_with
from tests.accounts.test_plans import planned
from tests.accounts.test_several_in_one import shop_of
from tests.accounts.vendor import admin, configuration, put_user, run
from tests.server.site import STREAM, append
from tests.support.server import user


def slips(shop):
    return [finding.text for finding in shop.service.site.slips_in_file()]


def assert_refused(shop, dataset="f"):
    with pytest.raises(StreamError, match="several names in one text") as raised:
        shop.records("a", dataset)
    assert (raised.value.status, raised.value.retry) == (403, False)


def check(folder):
    return run("check", "--config", folder / "site.toml")


@pytest.mark.parametrize(
    ("kind", "text", "hide", "settings"),
    [
        *(
            ("feed", "a\t1\nb\t2\tc\t3\n", hide, "")
            for hide in ("a b", "a|b", "a ", r"a\tb", r"a\nb", "c, a b")
        ),
        ("feed", "tail no\t1\treg\t2\n", "tail no|reg", ""),
        ("feed", "tail no\t1\n", "tail no ", ""),
        ("jsonl", '{"a":1,"b":null}\n', "a b", ""),
        ("jsonl", '{"p":{"x":1,"y":[{"z":2}]}}\n', "p.x p.y", ""),
        ("table", 'p,q\n"{""x"":1,""y"":2}",1\n', "p.x p.y", 'types.p = "json"'),
    ],
)
def test_fields_that_are_hidden_as_one_name_are_refused(tmp_path, kind, text, hide, settings):
    shop = shop_of(tmp_path, kind, text, hide, settings)
    assert_refused(shop, "d")
    [warning] = slips(shop)
    assert re.match(r"users\.a\.grants\.d\.hide: .*one name.* a list.*grant is refused", warning)
    result = check(tmp_path)
    assert result.exit_code == 1 and warning in result.stdout


def test_a_header_that_lacks_the_name_stops_the_start(tmp_path):
    with pytest.raises(ConfigError, match=r"users\.a\.grants\.d: .*read as one name.* a list"):
        shop_of(tmp_path, "table", "a,b\n1,2\n", "a b")


def test_a_refused_grant_holds_up_no_other_user_and_no_revocation(serve, tmp_path):
    append(tmp_path / "f.tsv", [{"id": "F1", "n": "1"}])
    kept = configuration("state.db") + user("slip", 'grants.f.hide = "id n"')
    server = serve(kept + user("b", "grants.f = {}"))
    assert re.search(r"users\.slip\.grants\.f\.hide: .* is refused", server.log.read_text())
    assert [server.request(STREAM, key=key).status for key in ("slip", "b")] == [403, 200]
    assert admin(server, "PUT", "users/c", {"grants": {"f": {"hide": "id n"}}}).status == 400

    Path(server.arguments[1]).write_text(kept + user("later", 'grants.f.hide = "n id"'))
    [*warnings] = admin(server, "POST", "reload").json()["warnings"]
    assert "users.later.grants.f.hide" in warnings[1]
    assert [server.request(STREAM, key=key).status for key in ("later", "b")] == [403, 401]


@pytest.mark.parametrize(
    ("kind", "text", "settings"),
    [
        ("feed", "a\t1\tb\t2\na b\t3\n", ""),
        ("feed", "a\t1\tb\t2\n", 'types."a b" = "string"'),
        ("jsonl", '{"a":"1","b":"2","a b":null}\n', ""),
        ("table", "a,b,a b\n1,2,3\n", ""),
    ],
)
def test_a_name_may_have_a_space(tmp_path, kind, text, settings):
    shop = shop_of(tmp_path, kind, text, "a b", settings)
    assert shop.records("a", "d")[0] == {"a": "1", "b": "2"}
    assert slips(shop) == []


@pytest.mark.parametrize(
    "rule", ['hide = ["reg op", "reg", "op"]', 'hide = "reg op", fields = "id"']
)
def test_a_slip_that_shares_nothing_is_let_be(tmp_path, rule):
    shop = Shop(tmp_path, DATASET + user("a", f"grants.f = {{ {rule} }}"))
    assert not shop.records("a")[0].keys() & {"reg", "op"} and slips(shop) == []


def test_many_names_and_requests_share_one_sample(tmp_path, monkeypatch):
    reads, read = [], Sample._records
    monkeypatch.setattr(Sample, "_records", lambda *given: reads.append(given) or read(*given))
    names = ", ".join(f'"field {n}"' for n in range(500))
    shop = Shop(tmp_path, DATASET + user("a", f"grants.f.hide = [{names}]"))
    assert shop.regs("a", limit=1) == shop.regs("a", limit=1) == "N0" and len(reads) == 1
    shop.reload(DATASET + user("a", 'grants.f.hide = ["id", "op,alt"]'))
    assert shop.regs("a", limit=1) == "N0" and slips(shop) == [] and len(reads) == 1


@pytest.mark.parametrize("hide", ["owner name", "owner name|reg"])
def test_a_name_that_may_be_rare_is_served_with_a_warning(tmp_path, hide):
    shop = shop_of(tmp_path, "feed", "name\tx\n", hide)
    assert shop.records("a", "d") == [{"name": "x"}]
    [warning] = slips(shop)
    assert warning.startswith(f"users.a.grants.d.hide: {hide!r} is read as one name")


def test_a_feed_that_starts_empty_warns_and_then_refuses(tmp_path, caplog):
    shop = shop_of(tmp_path, "feed", "", "a b", "live = true")
    assert "'a b' is read as one name" in slips(shop)[0]
    assert shop.records("a", "d") == []
    append(tmp_path / "data", [{"a": "1", "b": "2"}])
    for _ in range(3):
        assert_refused(shop, "d")
    assert caplog.text.count("""give a list, such as ["a", "b"]""") == 1


@pytest.mark.parametrize(
    ("where", "value"),
    [
        ("op not in $x", "UAL DAL"),
        ("op != $x", "UAL|DAL"),
        ("op != $x", "UAL "),
        ("op not in (AAL, $x)", "UAL DAL"),
        ("not (alt > 0 and op ~ $x)", "U* D*"),
    ],
)
def test_values_that_are_withheld_as_one_var_are_refused(tmp_path, where, value):
    shop = Shop(tmp_path, planned(where, f'x = "{value}"'))
    assert_refused(shop)
    assert "users.a: grants.f.where: the var 'x' is read as one value" in slips(shop)[0]
    result = check(tmp_path)
    assert result.exit_code == 1 and "the var 'x' is read as one value" in result.stdout


def test_values_of_variants_and_parquet_are_sampled(tmp_path):
    pq.write_table(pa.table({"id": ["a", "b"], "n": [1, 2]}), tmp_path / "p.parquet")
    parquet = '[datasets.v]\nkind = "parquet"\npath = "p.parquet"\n'
    for dataset, field, value in (
        (COHORT, "id", "a b"),
        (parquet, "id", "a b"),
        (parquet, "n", "1 2"),
    ):
        grant = user("a", f'vars.x = "{value}"\ngrants.v.where = "{field} != $x"')
        assert_refused(Shop(tmp_path, dataset + grant), "v")


def cities(folder, where, value, names):
    append(folder / "c.tsv", [{"city": name} for name in names])
    text = planned(where, f"x = {value}").replace("f.tsv", "c.tsv")
    shop = Shop(folder, text)
    return [record["city"] for record in shop.records("a")], slips(shop)


@pytest.mark.parametrize(
    ("where", "value", "names", "sent"),
    [
        ("city != $x", '"New York"', ["New York", "York", "New"], ["York", "New"]),
        ("city != $x", '"New York"', ["San Jose", "York"], ["San Jose", "York"]),
        ("city != $x", '["New York"]', ["York", "New"], ["York", "New"]),
        ("not city ~ $x", '"New Y*"', ["New York", "York", "New"], ["York", "New"]),
        ("city = $x", '"New York"', ["York", "New"], []),
    ],
)
def test_a_value_may_have_a_space(tmp_path, where, value, names, sent):
    assert cities(tmp_path, where, value, names) == (sent, [])


def test_bars_part_values_that_have_spaces(tmp_path):
    with pytest.raises(StreamError, match="several names in one text"):
        cities(tmp_path, "city not in $x", '"New York|Boston"', ["New York", "Boston"])
    _, [warning] = cities(tmp_path, "city not in $x", '"New York|Rome"', [])
    assert "the var 'x' is read as one value" in warning


def test_the_advice_keeps_a_name_with_a_space_whole(tmp_path):
    [warning] = slips(shop_of(tmp_path, "feed", "tail no\t1\n", "tail no|owner"))
    assert '["tail no", "owner"]' in warning


def test_values_too_rare_for_the_sample_get_a_warning(tmp_path):
    sent, [warning] = cities(tmp_path, "city != $x", '"KJFK EGLL"', ["EDDF"])
    assert sent == ["EDDF"] and "the var 'x' is read as one value" in warning
    result = check(tmp_path)
    assert warning in result.stderr and warning not in result.stdout


def test_a_server_tells_its_operator(serve, tmp_path):
    append(tmp_path / "f.tsv", [{"id": "F1", "n": "1"}, {"id": "F2", "n": "2"}])
    server = serve(configuration("state.db") + user("b", """grants.f.where = 'id != "F1 F2"'"""))
    assert "users.b.grants.f.where: 'F1 F2' is read as one value" in server.log.read_text()
    grants = {"f": {"where": "id not in $x"}}
    [warning] = put_user(server, "c", grants=grants, vars={"x": "F1 F9"})["warnings"]
    assert "the var 'x' is read as one value" in warning
    for body in {"grants": grants, "vars": {"x": "F1 F2"}}, {"grants": {"f": {"hide": "id n"}}}:
        reply = admin(server, "PUT", "users/c", body)
        assert reply.status == 400 and b"is read as one" in reply.data
        assert admin(server, "PUT", "users/c", body | {"disabled": True}).status == 200


@pytest.mark.parametrize(
    ("setting", "listed", "cause"),
    [
        ("""where = 'op not in ("UAL, DAL")'""", "", "where: 'UAL, DAL' is read as one value"),
        ("""throttle = 'op = "UAL DAL"'""", "", "throttle: 'UAL DAL' is read as one value"),
        ('where = "reg not in @some"', "N0\nN1 N3\n", "where: in @some, 'N1 N3' is read as one"),
        ('where = "reg not in @some"', "N1;N77\n", "where: in @some, 'N1;N77' is read as one"),
        ("""where = 'op != "x or has(op)"'""", "", None),
        ('where = "op not in @some"', "Acme Air\n", None),
        ('where = "reg in @some"', "N1 N3\n", None),
    ],
)
def test_a_quoted_or_listed_value_gets_a_warning(tmp_path, setting, listed, cause):
    shop = shop_with(tmp_path, listed.encode(), f"{DATASET}{setting}\n{LIST}")
    assert [f"datasets.f.{cause}" in each for each in slips(shop)] == [True] * bool(cause)
    assert (f"datasets.f.{cause}" in check(tmp_path).stderr) == bool(cause)


@pytest.mark.parametrize(
    ("ids", "listed", "types", "cause"),
    [
        ("0012 1234", "1234\n77", "", "'77' and the data's 'eid' differ in leading zeros"),
        ("12 1234", "0077", "", "'0077' and the data's 'eid' differ in leading zeros"),
        ("12 1.00001E+06", "1000007", "", "that a spreadsheet rounded"),
        ("0012 1234", "0077\n1234", "", None),
        ("12 1234", "7", "", None),
        ("12 1234", "0012", 'types.eid = "integer"', None),
    ],
)
def test_ids_that_a_spreadsheet_changed_get_a_warning(tmp_path, ids, listed, types, cause):
    (tmp_path / "t.csv").write_text("".join(f"{each},x\n" for each in ["eid", *ids.split()]))
    table = f'[datasets.t]\nkind = "table"\npath = "t.csv"\nwhere = "eid not in @some"\n{types}\n'
    shop = shop_with(tmp_path, listed.encode(), table + LIST)
    assert [str(cause) in each for each in slips(shop)] == [True] * bool(cause)


@pytest.mark.parametrize(
    ("where", "value", "warns"),
    [
        ("eid != $x", '"12"', True),
        ("eid != $x", "12", True),
        ("eid not in $x", '["1234", "12"]', True),
        ("eid != 12", '"unused"', True),
        ("eid != $x", '"0012"', False),
        ("eid = $x", '"12"', False),
    ],
)
def test_a_var_or_a_value_that_lost_its_zeros_gets_a_warning(tmp_path, where, value, warns):
    (tmp_path / "t.csv").write_text("eid,x\n0012,x\n1234,x\n")
    table = '[datasets.t]\nkind = "table"\npath = "t.csv"\n'
    holder = user("a", f'vars.x = {value}\ngrants.t.where = "{where}"')
    shop = shop_with(tmp_path, b"", table + holder)
    assert ["differ in leading zeros" in each for each in slips(shop)] == [True] * warns


def test_a_bare_number_for_a_sample_is_refused_in_toml_s_words(tmp_path):
    with pytest.raises(ConfigError, match="withdrawn: must be a list, with any text in quotes"):
        shop_with(tmp_path, b"", COHORT + "withdrawn = 12\n")


@pytest.mark.parametrize(
    ("listed", "left", "message"),
    [
        ("12", ["007", "7"], "no file has the sample '12', so it withdraws '0012'"),
        ("12.0", ["007", "7"], "so it withdraws '0012'"),
        ("07", ["0012"], "so it withdraws '007', '7'"),
        ("7", ["0012", "007"], "No faults"),
        ("0012 7", ["007"], "No faults"),
        ("12 7", ["007"], "so it withdraws '0012', '7'"),
        ("7 2026-01-03", ["0012", "007"], "so it withdraws '7'"),
        ("120", ["0012", "007", "7"], "if misspelt, they are still shared"),
    ],
)
def test_a_sample_is_withdrawn_without_its_zeros(tmp_path, listed, left, message):
    (tmp_path / "n.vcf").write_text(VCF.replace("A\tB\tC", "0012\t007\t7"))
    text = COHORT.replace("v.vcf", "n.vcf") + 'withdrawn = "@some"\n' + LIST
    assert shop_with(tmp_path, listed.encode(), text).open(None, "v").plan.access.samples == left
    assert message in check(tmp_path).output
