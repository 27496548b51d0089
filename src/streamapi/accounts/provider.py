"""Users can sign in with the JWTs of an OpenID Connect provider."""

import contextlib
import hashlib
import math
import time
from collections.abc import Mapping
from typing import Any

import jwt
import orjson
import urllib3

from streamapi.accounts.refresher import Refresher
from streamapi.config.server import JwtSettings, is_private_channel
from streamapi.errors import StreamError

# With a symmetric algorithm, whoever can read the provider's keys could sign.
_ALGORITHMS = {f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)}
_ALGORITHMS.add("EdDSA")
_REFRESH_SECONDS = 60
_GAP_SECONDS = 5
_TIMEOUT_SECONDS = 3
_CLOCK_SKEW_SECONDS = 30  # for `nbf` and `iat`; `exp` gets none
_KNOWN_FOR_SECONDS = 86400  # after a user's last JWT has expired
_LONGEST_DOCUMENT = 1 << 20


class Provider:
    """A signing key is known by a digest, since a provider may reuse an id for another key."""

    def __init__(self, settings: JwtSettings) -> None:
        self.settings = settings
        self.keys: dict[str, jwt.PyJWK] = {}
        # These users go on during an outage. Each has the time at which its last JWT expires.
        self.admitted: dict[str, float] = {}
        self.refresher = Refresher(
            "fetching the sign-in provider's keys", self._refresh, _REFRESH_SECONDS, _GAP_SECONDS
        )

    def verify(self, token: str, *, may_wait: bool) -> tuple[str, Mapping[str, Any]]:
        """Returns the digest of the key that signed it, and its claims."""
        try:
            header = jwt.get_unverified_header(token)
            if not isinstance(header.get("alg"), str) or header["alg"] not in _ALGORITHMS:
                raise jwt.InvalidAlgorithmError
            digest, key = self._key_for(header.get("kid"), may_wait)
            claims = jwt.decode(
                token,
                key,
                algorithms=[key.algorithm_name],
                issuer=self.settings.issuer,
                audience=self.settings.audience,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud", "sub"]},
            )
            if not math.isfinite(float(claims["exp"])):
                raise ValueError
        except (jwt.PyJWTError, ValueError, TypeError, OverflowError) as error:
            raise StreamError("unauthorized", f"the token {_fault(error)}") from None
        return digest, claims

    def _key_for(self, key_id: str | None, may_wait: bool) -> tuple[str, jwt.PyJWK]:
        def find() -> tuple[str, jwt.PyJWK] | None:
            keys = self.keys
            is_only = key_id is None and len(keys) == 1
            return next(
                (each for each in keys.items() if is_only or each[1].key_id == key_id), None
            )

        if not find() and may_wait and not self.refresher.outage.is_on:
            self.refresher.hurry(_TIMEOUT_SECONDS)
        if found := find():
            return found
        if self.refresher.outage.is_on or not self.keys:
            raise StreamError("unavailable", "the sign-in provider cannot be reached")
        raise StreamError("unauthorized", "the token was not signed with a key of the provider's")

    def _forget_absent_users(self) -> None:
        oldest = time.time() - _KNOWN_FOR_SECONDS
        for name in self.admitted.copy():  # Requests add to it meanwhile.
            if self.admitted[name] < oldest:
                del self.admitted[name]

    def _refresh(self) -> None:
        self._forget_absent_users()
        if not (url := self.settings.jwks_url):
            issuer = self.settings.issuer
            discovered = _fetch(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            if (named := discovered.get("issuer")) != issuer:
                raise ValueError(f"it calls itself {named!r}, and server.jwt.issuer must be that")
            if not is_private_channel(url := discovered["jwks_uri"]):
                raise ValueError("its jwks_uri is not https")
        keys = {}
        for member in _fetch(url)["keys"]:
            with contextlib.suppress(jwt.PyJWTError):  # It may have keys for other purposes too.
                key = jwt.PyJWK(member)
                if key.algorithm_name in _ALGORITHMS and key.public_key_use in (None, "sig"):
                    public = [member.get(name) for name in ("kid", "n", "e", "x", "y")]
                    keys[hashlib.sha256(orjson.dumps(public)).hexdigest()[:16]] = key
        self.keys = keys
        if not keys:
            raise ValueError("it has no key for signing with RSA, ECDSA or EdDSA")


def _fetch(url: str) -> Any:
    with urllib3.PoolManager(retries=False, timeout=_TIMEOUT_SECONDS) as pool:
        response = pool.request("GET", url, preload_content=False)
        if response.status != 200:
            raise ValueError(f"{url} answered {response.status}")
        return orjson.loads(response.read(_LONGEST_DOCUMENT))


def _fault(error: Exception) -> str:
    """The library's messages may quote the token, which must stay out of the log."""
    match error:
        case jwt.ExpiredSignatureError():
            return "has expired"
        case jwt.ImmatureSignatureError():
            return "is not valid yet"
        case jwt.InvalidAudienceError():
            return "is for another audience"
        case jwt.InvalidIssuerError():
            return "is from another issuer"
        case jwt.InvalidAlgorithmError():
            return "is not signed with the algorithm of the provider's key"
        case jwt.MissingRequiredClaimError():
            return f"lacks the claim {error.claim}"
    return "is not valid"
