"""Plans, their vars, and what ends a grant."""

import time
from datetime import UTC, datetime

import pytest

from streamapi.config import User
from streamapi.errors import ConfigError, StreamError
from tests.accounts.shop import COHORT, DATASET, Shop
from tests.support.server import user, wait_until


def planned(where, variables):
    plan = f"[plans.p]\ngrants.f.where = '''{where}'''\n"
    return DATASET + plan + user("a", f'plan = "p"\nvars = {{ {variables} }}')


@pytest.mark.parametrize(
    ("where", "variables", "regs"),
    [
        ("op = $airline", 'airline = "UAL"', "N0 N2"),
        ("op in $airline", 'airline = ["DAL", "AAL"]', "N1 N3"),
        ("op = $airline", 'airline = ["DAL", "AAL"]', "N1 N3"),
        ("op not in $airline", 'airline = "UAL"', "N1 N3 N4 N5"),
        ("op in ($a, AAL, $b)", 'a = "DAL", b = ["x"]', "N1 N3"),
        ("op in $airline", "airline = []", ""),
        ("op ~ $globs", 'globs = ["D*", "A*"]', "N1 N3"),
        ("alt > $floor", "floor = 3500", "N4 N5"),
        ("op = $airline", 'airline = "x or has(op)"', "N4"),
        ("op = $airline", 'airline = "$other", other = "UAL"', ""),
        ('op = "$airline" ', 'airline = "UAL"', "N5"),
    ],
)
def test_a_var_is_bound_as_a_value(tmp_path, where, variables, regs):
    assert Shop(tmp_path, planned(where, variables)).regs("a") == regs


@pytest.mark.parametrize(
    ("where", "variables"), [("op != $airline", 'other = "UAL"'), ("alt > $n", "n = [1, 2]")]
)
def test_a_user_whose_var_is_missing_or_unfit_has_no_such_grant(tmp_path, where, variables):
    with pytest.raises(StreamError, match="you have no dataset"):
        Shop(tmp_path, planned(where, variables)).regs("a")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (planned("not op ~ $airline*", ""), "plans.p.grants.f: where: a var must be a whole"),
        (planned("$field = 1", ""), "a var must be a whole"),
        (planned("op =", ""), "plans.p.grants.f: where: expected"),
        (planned("op = $a", "a = { b = 1 }"), "users.a.vars.a: must be a text"),
        (DATASET + 'where = "op != $airline"', "datasets.f: where: a dataset has no vars"),
        (DATASET + "[plans.p.grants.g]", "plans.p.grants.g: no such dataset"),
        (DATASET + "[plans.trial]\n" + user("a", 'plan = "trail"'), "did you mean 'trial'"),
        (DATASET + "[users.anonymous]\nadmin = true", "cannot be an admin"),
        ('[server]\nstore = "mysql://x"', "a path for SQLite"),
        ('[server]\nstore = "user=app host=db password=x"', "a postgresql:// URL"),
        ('[server]\nstore = "Host=db;Database=app"', "a postgresql:// URL"),
        ('[server]\nstore = "postgresql:app"', "a postgresql:// URL"),
        ('[server]\nstore = "${DATABASE_URL}"', "written out in full"),
        ('[server]\ntoken_secret = "short"', "at least 16"),
        ('[server.jwt]\nissuer = "http://id.example.com"\naudience = "a"', "must be an https"),
    ],
)
def test_a_fault_is_named_at_the_start(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        Shop(tmp_path, text)


def test_with_no_plan_and_no_vars_a_dollar_is_text_as_it_was(tmp_path):
    users = user("a", 'grants.f.where = "op = $airline"')
    assert Shop(tmp_path, DATASET + users).regs("a") == "N5"


@pytest.mark.parametrize("settings", ['vars.airlin = "UAL"', 'plan = "p"'])
def test_a_users_own_grant_needs_its_var_too(tmp_path, settings):
    holder = user("a", f'{settings}\ngrants.f.where = "op != $airline"')
    with pytest.raises(StreamError, match="you have no dataset"):
        Shop(tmp_path, f"{DATASET}[plans.p]\n{holder}").regs("a")


def test_a_stored_users_own_grant_needs_its_var_too(tmp_path):
    site = Shop(tmp_path, DATASET).service.site
    stored = User.model_validate({"grants": {"f": {"where": "op != $airline"}}})
    assert site.check_user(stored) == ("grants.f: not granted, as it needs the var 'airline'",)
    assert site.directory.binder.account(stored, time.time()).user.grants == {}


def test_vars_give_samples_and_regions(tmp_path):
    plan = '[plans.p]\ngrants.v = { samples = "$mine", regions = "$panel" }\n'
    holder = user("a", 'plan = "p"\nvars = { mine = "B", panel = ["1:100", "1:201"] }')
    shop = Shop(tmp_path, COHORT + plan + holder)
    assert [record["pos"] for record in shop.records("a", "v")] == [100, 201]
    assert shop.open("a", "v").plan.access.samples == ["B"]


def test_what_a_user_sets_wins_and_users_of_a_plan_share_a_grant(tmp_path):
    plan = "[plans.p]\nmax_streams = 1\nmonthly_bytes = 9\n"
    plan += 'grants.f = { where = "op = $op", hide = "t" }\n'
    users = [user(name, 'plan = "p"\nvars.op = "UAL"') for name in "ab"]
    users.append(user("c", 'plan = "p"\nmax_streams = 5\ngrants.f.where = "op = DAL"'))
    shop = Shop(tmp_path, DATASET + plan + "".join(users))
    a, b, c = (shop.service.authenticate(name).user for name in "abc")
    assert (a.max_streams, c.max_streams, c.monthly_bytes) == (1, 5, 9)
    assert a.grants["f"] is b.grants["f"]
    assert len({each.grants["f"] for each in (a, b, c)}) == 2
    assert [sorted(record) for record in shop.records("c")] == [["alt", "id", "op", "reg", "t"]]


def test_disabling_a_user_ends_their_stream(tmp_path):
    shop = Shop(tmp_path, DATASET + user("a", "grants.f = {}"))
    stream = shop.open("a", follow=True)
    shop.reload(shop.text + "disabled = true")
    assert (stream.interruption.code, str(stream.interruption)) == (
        "unauthorized",
        "the user is disabled",
    )


def test_a_grant_expires_under_its_stream_and_leaves_the_others(tmp_path):
    shop = Shop(tmp_path, DATASET + COHORT + user("a", "grants = { f = {}, v = {} }"))
    soon = datetime.fromtimestamp(time.time() + 1, UTC).isoformat()
    shop.reload(shop.text.replace("f = {}", f"f = {{ expires = {soon} }}"))
    ending, other = shop.open("a", follow=True), shop.open("a", "v")
    wait_until(lambda: shop.service.end_expired() or ending.interruption)
    assert (ending.interruption.code, other.interruption) == ("not_found", None)
    assert list(shop.service.authenticate("a").user.grants) == ["v"]
