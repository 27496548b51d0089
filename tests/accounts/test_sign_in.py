"""JWTs of a provider on loopback."""

import base64
import hmac
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from streamapi.accounts import outage
from streamapi.accounts import provider as provider_module
from streamapi.accounts.tokens import TokenRequest
from streamapi.errors import StreamError
from tests.accounts.shop import COHORT, DATASET, Shop
from tests.support.server import user, wait_until

PLANS = '[plans.airline]\ngrants.f.where = "op = $airline"\n[plans.full]\ngrants.f = {}\n'


@pytest.fixture
def gap():
    return 0.02


@pytest.fixture
def shop(tmp_path, provider, monkeypatch, gap):
    monkeypatch.setattr(provider_module, "_GAP_SECONDS", gap)
    server = '[server]\ntoken_secret = "sixteen characters"\n'
    shop = Shop(tmp_path, server + provider.settings + DATASET + PLANS + user("a", 'plan = "full"'))
    shop.refresher = shop.service.site.directory.provider.refresher
    shop.refresher.start()
    wait_until(lambda: shop.service.site.directory.provider.keys)
    yield shop
    shop.refresher.stop()


def refusal(shop, key):
    with pytest.raises(StreamError) as raised:
        shop.regs(key)
    return f"{raised.value.code}: {raised.value.detail}"


def test_claims_choose_the_plan_and_are_its_vars_and_nothing_more(shop, provider):
    assert shop.regs(provider.sign("ann", plan="airline", airline="UAL")) == "N0 N2"
    assert shop.regs(provider.sign("ann", plan="airline", airline=["DAL", "AAL"])) == "N1 N3"
    assert shop.regs(provider.sign("ann", plan="airline", airline="x or has(op)")) == "N4"
    unfit = [{"plan": "gold"}, {"plan": ["full"]}, {"plan": "airline", "airline": {"a": 1}}]
    for claims in ({}, {"plan": "airline"}, {"grants": {"f": {}}}, *unfit):
        assert refusal(shop, provider.sign("a", **claims)).startswith("not_found")
    assert not shop.service.authenticate(provider.sign("a", admin=True)).user.admin


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"iss": "https://other.invalid"}, "another issuer"),
        ({"aud": "other"}, "another audience"),
        ({"aud": None}, "lacks the claim aud"),
        ({"exp": None}, "lacks the claim exp"),
        ({"ttl": -1}, "expired"),
        ({"exp": float("inf")}, "not valid"),
        ({"nbf": 4_000_000_000}, "not valid yet"),
        ({"sub": None}, "lacks the claim sub"),
        ({"sub": "anonymous"}, "cannot be a user's name"),
        ({"sub": "a\nb"}, "cannot be a user's name"),
    ],
)
def test_each_claim_is_checked(shop, provider, claims, cause):
    refused = refusal(shop, provider.sign(**{"sub": "ann", "plan": "full"} | claims))
    assert refused.startswith("unauthorized") and cause in refused


def test_only_the_keys_own_algorithm_and_signature_pass(shop, provider):
    def encoded(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    header, body, signature = provider.sign("ann", plan="full").split(".")
    public = provider.keys["rsa"].public_key()
    secret = public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    symmetric = encoded(b'{"alg":"HS256","kid":"rsa"}') + "." + body
    claims = jwt.decode(f"{header}.{body}.", options={"verify_signature": False})
    provider.add_key("ec")
    for token in (
        encoded(b'{"alg":"none","kid":"rsa"}') + f".{body}.",
        f"{symmetric}.{encoded(hmac.digest(secret, symmetric.encode(), 'sha256'))}",
        jwt.encode(claims, provider.keys["rsa"], "PS256", {"kid": "rsa"}),
        provider.sign("ann", "ec", named="rsa", plan="full"),
        f"{header}.{provider.sign('bob', plan='full').split('.')[1]}.{signature}",
        encoded(b'{"alg":"RS256","kid":[]}') + f".{body}.{signature}",
        encoded(b"[" * 5000) + f".{body}.{signature}",
        "..",
        "é.\udcff.é",
    ):
        assert refusal(shop, token).startswith("unauthorized")


def test_a_new_key_works_at_once_and_a_withdrawn_one_ends_streams_and_tokens(shop, provider):
    old = provider.sign("ann", plan="full")
    made, *_ = shop.service.site.make_token(shop.service.authenticate(old), TokenRequest(ttl=60))
    provider.add_key("next")
    new = provider.sign("ann", "next", plan="full")
    streams = [shop.open(key, follow=True) for key in (old, made, new)]
    del provider.keys["rsa"]
    assert shop.refresher.hurry(10)
    shop.service.end_expired()
    codes = [stream.interruption and stream.interruption.code for stream in streams]
    assert codes == ["unauthorized", "unauthorized", None]
    assert "withdrawn" in refusal(shop, old)


@pytest.mark.parametrize("gap", [600])
def test_unknown_key_ids_cause_one_fetch_between_them(shop, provider):
    provider.add_key("ec")
    tokens = [provider.sign("ann", "ec", named=f"id{n}") for n in range(300)]
    with ThreadPoolExecutor(8) as pool:
        codes = {text.split(":")[0] for text in pool.map(lambda key: refusal(shop, key), tokens)}
    assert (codes, provider.fetches) == ({"unauthorized"}, 2)


def test_a_stream_and_a_token_end_with_the_sign_in(shop, provider, monkeypatch):
    key = provider.sign("ann", plan="full", ttl=60)
    maker = shop.service.authenticate(key)
    made, ends, _ = shop.service.site.make_token(maker, TokenRequest(ttl=999))
    assert ends <= time.time() + 60
    streams = [shop.open(each, follow=True) for each in (key, made)]
    monkeypatch.setattr(time, "time", lambda: ends)
    shop.service.end_expired()
    assert [stream.interruption.code for stream in streams] == ["unauthorized"] * 2


def test_a_reload_can_suspend_a_sign_in_or_change_the_audience(shop, provider):
    ann, bob = (provider.sign(name, plan="full") for name in ("ann", "bob"))
    streams = [shop.open(key, follow=True) for key in (ann, bob)]
    shop.reload(shop.text + "[users.ann]\ndisabled = true\n")
    assert (streams[0].interruption.code, streams[1].interruption) == ("unauthorized", None)
    shop.reload(shop.text.replace('"streamapi"', '"other"'))
    assert streams[1].interruption


def test_while_the_provider_is_down_only_known_users_go_on_for_a_time(shop, provider, monkeypatch):
    ann, bob = (provider.sign(name, plan="full") for name in ("ann", "bob"))
    stream = shop.open(ann, follow=True)
    provider.is_down = True
    shop.refresher.hurry(10)
    shop.service.end_expired()
    assert (shop.service.outages(), stream.interruption) == (["provider"], None)
    assert shop.regs(provider.sign("ann", plan="full", ttl=700))
    assert refusal(shop, bob).startswith("unavailable")
    with monkeypatch.context() as patch:
        patch.setattr(outage, "GRACE_SECONDS", 0)
        shop.service.end_expired()
        assert stream.interruption.code == "unavailable"
        assert refusal(shop, ann).startswith("unavailable")
        assert shop.regs("a")
    provider.is_down = False
    shop.refresher.hurry(10)
    assert shop.regs(ann) == shop.regs(bob) == shop.regs("a")


@pytest.mark.parametrize(
    ("rule", "fit", "unfit"),
    [("regions", "1:100-101", ["1:200-100", "", ["1", "a\tb"]]), ("samples", "A", ["nobody"])],
)
def test_a_claim_that_does_not_fit_the_data_is_refused(shop, provider, rule, fit, unfit):
    shop.reload(f'{shop.text}{COHORT}[plans.lab]\ngrants.v.{rule} = "$own"\n')
    assert shop.records(provider.sign("ann", plan="lab", own=fit), "v")
    for claim in unfit:
        with pytest.raises(StreamError, match="vars or claims") as raised:
            shop.records(provider.sign("ann", plan="lab", own=claim), "v")
        assert raised.value.status == 403


def test_a_claim_of_several_values_in_one_text_blocks_no_less(shop, provider):
    shop.reload(f'{shop.text}[plans.rival]\ngrants.f.where = "op not in $ops"\n')
    assert shop.regs(provider.sign("ann", plan="rival", ops=["UAL", "DAL"])) == "N3 N4 N5"
    assert refusal(shop, provider.sign("ann", plan="rival", ops="UAL,DAL")).startswith("not_found")


def test_users_are_forgotten_once_their_last_token_is_long_expired(shop, provider, monkeypatch):
    for name, ttl in ("ann", 100), ("bob", 900), ("bob", 100):
        assert shop.regs(provider.sign(name, plan="full", ttl=ttl))
    admitted = shop.service.site.directory.provider.admitted
    shop.refresher.hurry(10)
    assert [*admitted] == ["ann", "bob"]
    monkeypatch.setattr(provider_module, "_KNOWN_FOR_SECONDS", -500)
    shop.refresher.hurry(10)
    assert [*admitted] == ["bob"]


def test_a_claim_may_be_a_number_of_over_64_bits(shop, provider):
    caller = shop.service.authenticate(provider.sign("ann", plan="airline", airline=10**20 + 1))
    assert caller.user.grants["f"].bindings == (("$airline", ("100000000000000000001",)),)
