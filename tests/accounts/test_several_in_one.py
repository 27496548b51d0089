"""Several names or values that were typed as one text never share more than a list of them."""

import pytest

from streamapi.accounts.tokens import TokenRequest
from streamapi.config import User
from streamapi.config.base import names_within
from streamapi.errors import ConfigError, StreamError
from tests.accounts.shop import COHORT, DATASET, Shop
from tests.accounts.test_plans import planned
from tests.accounts.vendor import configuration, onboard, run
from tests.server.site import STREAM, append
from tests.support.server import user

SECRET = '[server]\ntoken_secret = "sixteen characters"\n'


def shop_of(folder, kind, text, hide, settings=""):
    (folder / "data").write_text(text)
    dataset = f'[datasets.d]\nkind = "{kind}"\npath = "data"\n{settings}\n'
    return Shop(folder, SECRET + dataset + user("a", f'grants.d.hide = "{hide}"'))


def token_of(shop, **limits):
    maker = shop.service.authenticate("a")
    return shop.service.site.make_token(maker, TokenRequest(ttl=60, **limits))[0]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a, x;b,", ["a", "x", "b"]),
        ("a b|c", ["a", "b", "c"]),
        ("b c | a", ["b c", "a"]),
        ("a\u00a0b\n", ["a", "b"]),
        ("a b, b c, a x", ["a", "b", "b c", "a x"]),
        *((one, [one]) for one in ("b c", "a, c", "a x", "x ", " ", "")),
    ],
)
def test_what_parts_a_text(text, names):
    assert names_within(text, {"a", "b", "c", "b c", "a, c"}.__contains__) == names


@pytest.mark.parametrize("hide", ['"reg,op"', '"reg; op"', '["t", "op, reg,"]'])
def test_each_name_is_hidden_from_a_user_and_their_token(tmp_path, hide):
    shop = Shop(tmp_path, SECRET + DATASET + user("a", f"grants.f.hide = {hide}"))
    for key in "a", token_of(shop):
        assert shop.records(key)[0].keys() - {"t"} == {"id", "alt"}
        with pytest.raises(StreamError, match="does not show"):
            shop.records(key, where="reg = N1")
    with pytest.raises(StreamError, match="does not show"):
        token_of(shop, fields="reg")
    assert run("check", "--config", tmp_path / "site.toml").exit_code == 0


def test_each_name_is_hidden_from_a_stored_user(serve, tmp_path):
    append(tmp_path / "f.tsv", [{"id": "F1", "reg": "N1", "hexid": "A1"}])
    server = serve(configuration("state.db"))
    key = onboard(server, "acme", grants={"f": {"hide": "reg,hexid"}})
    assert b'\n{"id":"F1"}\n' in server.request(STREAM, key=key).data


@pytest.mark.parametrize(
    ("kind", "text", "settings"),
    [
        ("jsonl", '{"p":{"x":1,"y":2,"z":3}}\n', ""),
        ("table", 'p,q\n"{""x"":1,""y"":2,""z"":3}",1\n', 'types.p = "json"'),
    ],
)
def test_each_member_is_hidden(tmp_path, kind, text, settings):
    shop = shop_of(tmp_path, kind, text, "p.x,p.y", settings)
    assert shop.records("a", "d")[0]["p"] == {"z": 3}


def test_a_tokens_filter_sees_no_hidden_member(tmp_path):
    shop = shop_of(tmp_path, "feed", 'n\t1\tp\t{"x":77,"z":3}\n', "q,p.x", 'types.p = "json"')
    listed = shop.text.replace('"q,p.x"', '["q", "p.x"]')

    def answers():
        tests = ['p ~ "*77*"', 'not p ~ "*77*"', "p.z = 3"]
        return [shop.records(token_of(shop, where=each), "d") for each in tests]

    joined = answers()
    shop.reload(listed)
    assert joined == answers() and not joined[0] and joined[2]


@pytest.mark.parametrize(
    ("kind", "text", "settings", "shown"),
    [
        ("table", 'id,Price,"Price, EUR"\na,1,2\n', "", ["id", "Price"]),
        ("feed", "id\ta\tPrice, EUR\t2\n", "", ["id"]),
        ("feed", "Price\t1\tPrice, EUR\t2\n", 'types."Price, EUR" = "string"', ["Price"]),
    ],
)
def test_a_name_may_have_a_comma(tmp_path, kind, text, settings, shown):
    assert [*shop_of(tmp_path, kind, text, "Price, EUR", settings).records("a", "d")[0]] == shown


@pytest.mark.parametrize(
    "hide", ["info.AF,info.AC", "calls.GT;DP", "calls.GT calls.DP", "info.AF|info.AC"]
)
def test_keys_of_variants_are_refused(tmp_path, hide):
    with pytest.raises(ConfigError, match="give several as a list"):
        Shop(tmp_path, COHORT + user("a", f'grants.v.hide = "{hide}"'))


@pytest.mark.parametrize("text", ["A, C", "A C", "A|C", " A;C "])
def test_each_sample_is_withdrawn(tmp_path, text):
    shop = Shop(tmp_path, COHORT + f'withdrawn = "{text}"\n')
    assert shop.open(None, "v").plan.access.samples == ["B"]


@pytest.mark.parametrize(
    "where",
    [
        "op not in $ops",
        "op in $ops",
        "op != $ops",
        "op not in (AAL, $ops)",
        "not (alt > 0 and op ~ $ops)",
        "alt > $ops",
    ],
)
def test_a_doubtful_var_grants_nothing_and_says_why(tmp_path, where):
    shop = Shop(tmp_path, planned(where, 'ops = "UAL,DAL"'))
    with pytest.raises(StreamError, match="you have no dataset"):
        shop.regs("a")
    with pytest.raises(ConfigError, match=r"the var 'ops' has a comma.*give it as a list"):
        shop.service.site.check_user(User(plan="p", vars={"ops": "UAL; DAL"}))


def test_a_server_warns_of_a_doubtful_var(serve, tmp_path):
    append(tmp_path / "f.tsv", [{"t": "1", "id": "F1", "op": "UAL"}])
    server = serve(planned("op != $ops", 'ops = "UAL,DAL"'))
    assert "users.a: grants.f: the var 'ops' has a comma" in server.log.read_text()


@pytest.mark.parametrize(
    ("where", "value", "kept"),
    [("op = $op", '"Acme, Inc."', "Acme, Inc."), ("op != $op", '["Acme, Inc."]', "Acme")],
)
def test_a_value_may_have_a_comma(tmp_path, where, value, kept):
    shop = Shop(tmp_path, planned(where, f"op = {value}"))
    append(tmp_path / "f.tsv", [{"op": "Acme, Inc."}, {"op": "Acme"}])
    assert shop.records("a", where='op ~ "Acme*"') == [{"op": kept}]
