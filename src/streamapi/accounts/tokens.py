"""POST /v1/tokens makes tokens. No server remembers one: it carries its limits, encrypted."""

import base64
import hashlib
from typing import Annotated, Any, NamedTuple

import orjson
from cryptography.fernet import Fernet, InvalidToken
from pydantic import Field

from streamapi.config import Grant, Names, Seconds, Section
from streamapi.errors import StreamError
from streamapi.query.params import NameList

PREFIX = "sapt_"
_LONGEST = 6000  # Proxies commonly refuse a header line of 8 KiB.


class TokenRequest(Section):
    ttl: Annotated[Seconds, Field(le=7 * 86400)] = Field(
        description="Seconds until the token expires."
    )
    dataset: str | None = Field(default=None, description="The only dataset that it may read.")
    where: Names = Field(
        default_factory=list,
        description="Expressions that each record must pass, besides those of a query.",
    )
    fields: NameList | None = Field(default=None, description="The only fields that it shows.")


class SignIn(NamedTuple):
    """This is what is needed of a JWT that has been verified."""

    name: str
    settings: str  # its plan and vars, as a user's JSON
    signer: str
    realm: str  # a digest of the settings under which it was accepted
    expires_at: float


class Token(NamedTuple):
    name: str
    maker: str | SignIn  # A text is the hash of a key.
    expires_at: float
    dataset: str | None
    where: tuple[str, ...]
    fields: tuple[str, ...] | None

    def narrow(self, grants: dict[str, Grant]) -> dict[str, Grant]:
        return {
            name: grant.narrowed(self.where, self.fields)
            for name, grant in grants.items()
            if self.dataset in (None, name)
        }


class TokenSeal:
    def __init__(self, secret: str) -> None:
        key = hashlib.sha256(b"streamapi token\0" + secret.encode()).digest()
        self._fernet = Fernet(base64.urlsafe_b64encode(key))

    def write(self, token: Token) -> str:
        sealed = self._fernet.encrypt(orjson.dumps(tuple(token), default=tuple))
        if len(sealed) > _LONGEST:
            raise StreamError("too_large", f"the token would be over {_LONGEST} characters")
        return PREFIX + sealed.decode().rstrip("=")

    def read(self, text: str) -> Token:
        sealed = text.removeprefix(PREFIX)
        try:
            parts: list[Any] = orjson.loads(self._fernet.decrypt(sealed + "=" * (-len(sealed) % 4)))
        except (InvalidToken, ValueError):
            raise StreamError("unauthorized", "the token is not valid") from None
        name, maker, expires_at, dataset, where, fields = parts
        maker = maker if isinstance(maker, str) else SignIn(*maker)
        fields = None if fields is None else tuple(fields)
        return Token(name, maker, expires_at, dataset, tuple(where), fields)
