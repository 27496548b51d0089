"""A key belongs to a user of the file, a stored user, or the bearer of a token."""

import hashlib
import math
import secrets
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import orjson
import pydantic

from streamapi.accounts import tokens
from streamapi.accounts.binding import Account, Binder, as_values
from streamapi.accounts.lists import Lists
from streamapi.accounts.stored import StoredUsers
from streamapi.accounts.tokens import SignIn, Token, TokenRequest, TokenSeal
from streamapi.config import ANONYMOUS, Config, User, explain
from streamapi.config.server import JwtSettings
from streamapi.config.users import is_user_name, is_variable
from streamapi.errors import StreamError

if TYPE_CHECKING:
    from streamapi.accounts.provider import Provider

_REMEMBERED = 16_384  # accounts, and tokens that have been verified
_STORE_PATIENCE_SECONDS = 2
Value = TypeVar("Value")


def new_key() -> str:
    return f"sapi_{secrets.token_urlsafe(32)}"


def hash_key(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogateescape")).hexdigest()


class Identity(NamedTuple):
    name: str
    user: User
    credential: str | SignIn | Token | None  # A text is the hash of a key.
    changes_at: float  # when the credential, the user or one of its grants expires


def _refused(detail: str) -> StreamError:
    return StreamError("unauthorized", detail)


def _unreachable(subject: str) -> StreamError:
    return StreamError("unavailable", f"{subject} cannot be reached, so this key cannot be checked")


class Directory:
    """A reload makes a new directory, which takes over the stored users and the provider."""

    def __init__(
        self, config: Config, stored: StoredUsers | None, previous: "Directory | None" = None
    ) -> None:
        self.lists: Lists = Lists(config, previous.lists if previous else None)
        self.binder = Binder(config, self.lists)
        self.stored = stored
        self.provider: Provider | None = _provider_for(config, previous)
        self._config = config
        self._owners = {key: name for name, user in config.users.items() for key in user.key_sha256}
        secret = config.server.token_secret
        self._seal = TokenSeal(secret) if secret else None
        self._realm = _realm_of(config.server.jwt)
        self._accounts: dict[str | tuple[str], Account] = {}  # by settings, or by (name,)
        self._verified: dict[str, SignIn | Token] = {}

    def identify(self, key: str | None, *, may_wait: bool = True) -> Identity:
        """With `may_wait`, a key that is new here is first looked for in the store or provider."""
        if key is None:
            if ANONYMOUS not in self._config.users:
                raise _refused("send an API key as `Authorization: Bearer KEY`")
            return self._admit(ANONYMOUS, self._account_in_file(ANONYMOUS), None)
        # Looking up the hash leaks nothing of the key through timing.
        digest = hash_key(key)
        credential = self._verified.get(digest)
        if not (credential or self._owner_of(digest)):
            if key.startswith(tokens.PREFIX) and self._seal:
                credential = _remember(self._verified, digest, self._seal.read(key))
            elif key.count(".") == 2 and self.provider:
                verified = self.provider.verify(key, may_wait=may_wait)
                credential = _remember(self._verified, digest, self._sign_in(*verified))
        if isinstance(credential, Token):
            return self._by_token(credential, may_wait)
        return self._by_sign_in(credential) if credential else self._by_key(digest, may_wait)

    @property
    def trust_state(self) -> object:
        """When this value changes, callers who were admitted may have to be turned away."""
        outages = [each.refresher.outage for each in (self.stored, self.provider) if each]
        signers = list(self.provider.keys) if self.provider else []
        return [outage.is_past_grace for outage in outages], signers

    def is_in_file(self, digest: str) -> bool:
        return digest in self._owners

    def names(self) -> list[str]:
        return [*self._config.users | (self.stored.settings if self.stored else {})]

    def account(self, name: str) -> Account | None:
        """Returns what a user of the file or the store holds. The file wins."""
        if name in self._config.users:
            return self._account_in_file(name)
        settings = self.stored.settings.get(name) if self.stored else None
        return None if settings is None else self._account_from(settings)

    def make_token(self, maker: Identity, asked: TokenRequest) -> tuple[str, float]:
        """Returns the token and when it expires."""
        if not self._seal:
            raise StreamError("forbidden", "this server has no token_secret, so it makes no tokens")
        if maker.credential is None or isinstance(maker.credential, Token):
            raise StreamError("forbidden", "a token can be made only with a key or a sign-in")
        ends = [time.time() + asked.ttl, getattr(maker.credential, "expires_at", math.inf)]
        expires_at = min(*ends, maker.user.expires.timestamp() if maker.user.expires else math.inf)
        fields = None if asked.fields is None else tuple(asked.fields)
        limits = asked.dataset, tuple(asked.where), fields
        return self._seal.write(
            Token(maker.name, maker.credential, expires_at, *limits)
        ), expires_at

    def _owner_of(self, digest: str) -> str | None:
        if name := self._owners.get(digest):
            return name
        name = self.stored.owners.get(digest) if self.stored else None
        return None if name in self._config.users else name

    def _by_key(self, digest: str, may_wait: bool) -> Identity:
        if (name := self._owners.get(digest)) is not None:
            return self._admit(name, self._account_in_file(name), digest)
        if self.stored:
            refresher, outage = self.stored.refresher, self.stored.refresher.outage
            is_unsure = False
            if (
                may_wait
                and not outage.is_on
                and (outage.is_past_grace or not self._owner_of(digest))
            ):
                # Another worker or replica may have made the key a moment ago.
                is_unsure = not refresher.hurry(_STORE_PATIENCE_SECONDS) and refresher.is_running
            name = self._owner_of(digest)
            if outage.is_past_grace or (not name and (outage.is_on or is_unsure)):
                raise _unreachable("the store")
            if name and (account := self.account(name)):
                return self._admit(name, account, digest)
        raise _refused("the API key is not valid")

    def _sign_in(self, signer: str, claims: Mapping[str, Any]) -> SignIn:
        assert self.provider
        if not is_user_name(name := claims["sub"]):
            raise _refused("the token's sub cannot be a user's name")
        plan = claims.get(self.provider.settings.plan_claim)
        plan = plan if isinstance(plan, str) and plan in self._config.plans else None
        used = sorted(self.binder.variables_of(plan)) if plan else ()
        # As texts, which is how they are bound, since orjson takes no number of over 64 bits.
        variables = {
            each: claim if isinstance(claim, str) else [*as_values(claim)]
            for each in used
            if is_variable(claim := claims.get(each))
        }
        settings = orjson.dumps({"plan": plan, "vars": variables}).decode()
        return SignIn(name, settings, signer, self._realm, float(claims["exp"]))

    def _by_sign_in(self, sign_in: SignIn) -> Identity:
        provider, name = self.provider, sign_in.name
        if time.time() >= sign_in.expires_at:
            raise _refused("the token has expired")
        if not provider or sign_in.realm != self._realm:
            raise _refused("the token is from another issuer")
        outages = {"the sign-in provider": provider.refresher.outage}
        if self.stored:
            outages["the store"] = self.stored.refresher.outage
        for subject, outage in outages.items():
            if outage.is_past_grace or (outage.is_on and name not in provider.admitted):
                raise _unreachable(subject)
        if not provider.keys:
            raise _unreachable("the sign-in provider")
        if sign_in.signer not in provider.keys:
            raise _refused("the provider has withdrawn the key that signed the token")
        # A namesake gives a sign-in nothing, but can suspend it.
        if (namesake := self.account(name)) and namesake.user.disabled:
            raise _refused("the user is disabled")
        provider.admitted[name] = max(sign_in.expires_at, provider.admitted.get(name, 0))
        account = self._account_from(sign_in.settings)
        return Identity(name, account.user, sign_in, min(account.changes_at, sign_in.expires_at))

    def _by_token(self, token: Token, may_wait: bool) -> Identity:
        if time.time() >= token.expires_at:
            raise _refused("the token has expired")
        if isinstance(token.maker, SignIn):
            maker = self._by_sign_in(token.maker)
        else:
            maker = self._by_key(token.maker, may_wait)
        if maker.name != token.name:
            raise _refused("the key that made the token is not valid")
        changes = {"grants": token.narrow(maker.user.grants), "admin": False, "metrics": False}
        user = maker.user.model_copy(update=changes)
        return Identity(maker.name, user, token, min(maker.changes_at, token.expires_at))

    def _admit(self, name: str, account: Account, digest: str | None) -> Identity:
        user = account.user
        if user.disabled:
            raise _refused("the user is disabled")
        if user.expires and time.time() >= user.expires.timestamp():
            raise _refused("the API key has expired")
        return Identity(name, user, digest, account.changes_at)

    def _account_in_file(self, name: str) -> Account:
        account, now = self._accounts.get((name,)), time.time()
        if account and now < account.changes_at:
            return account
        account = self.binder.account(self._config.users[name], now, is_in_file=True)
        return _remember(self._accounts, (name,), account)

    def _account_from(self, settings: str) -> Account:
        """Users whose settings are the same share one account."""
        account, now = self._accounts.get(settings), time.time()
        if account and now < account.changes_at:
            return account
        try:
            account = self.binder.account(User.model_validate(orjson.loads(settings)), now)
        except pydantic.ValidationError as error:  # A later release may have stored it.
            account = Account(User(disabled=True), (explain(error),), (), math.inf)
        return _remember(self._accounts, settings, account)


def _remember(memory: dict[Any, Any], key: object, value: Value) -> Value:
    if len(memory) >= _REMEMBERED:
        memory.clear()
    memory[key] = value
    return value


def _realm_of(jwt: JwtSettings | None) -> str:
    """Tokens carry it, so a setting that a later release adds must not change it."""
    facts = jwt and (jwt.issuer, jwt.audience, jwt.jwks_url, jwt.plan_claim)
    return hash_key(orjson.dumps(facts).decode())[:16]


def _provider_for(config: Config, previous: Directory | None) -> "Provider | None":
    if (settings := config.server.jwt) is None:
        return None
    from streamapi.accounts.provider import Provider

    old = previous.provider if previous else None
    return old if old and old.settings == settings else Provider(settings)
