"""A transport makes HTTP requests, and turns every way that one can fail into a StreamError."""

import inspect
import math
import os
import ssl
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import orjson
import urllib3
from urllib3.exceptions import InvalidHeader, LocationParseError

from streamapi.client.wire import Reply, Request, Wire
from streamapi.errors import STATUS_OF_CODE, ConfigError, StreamError

TIMEOUT = 20.0
PATIENCE = 60.0
# An address that has never answered is more likely mistyped than restarting.
PATIENCE_AT_FIRST = 3.0

_LONGEST_RETRY_AFTER = 366 * 86400
_LONGEST_PROBLEM = 64 * 1024
_TRANSIENT_STATUSES = (408, 429, 502, 503, 504)
# asyncio's own text leaves the reason out, and on Windows os.strerror knows no socket's fault.
_CONNECTION_FAULTS: dict[type[BaseException], str] = {
    BrokenPipeError: "Broken pipe",
    ConnectionAbortedError: "Connection aborted",
    ConnectionRefusedError: "Connection refused",
    ConnectionResetError: "Connection reset by peer",
}

# An API key, or a function that gives a fresh token.
Key = str | Callable[[], str] | None
AsyncKey = Key | Callable[[], Awaitable[str]]


class Transport:
    """A transport connects to one origin. It follows no redirect, so the key goes nowhere else."""

    def __init__(
        self,
        make_wire: Callable[[str | None], Wire],
        url: str,
        key: AsyncKey = None,
        *,
        retry_for: float | None = None,
        timeout: float = TIMEOUT,
        ca_certs: str | os.PathLike[str] | None = None,
    ) -> None:
        self.url = _checked_url(url)
        self._retry_for = retry_for
        self._timeout = timeout
        self._answered = False
        self._fresh_key = key if callable(key) else None
        self._authorization = None if callable(key) else _authorization(key)
        if ca_certs is not None and not os.access(ca_certs, os.R_OK):
            raise ConfigError(f"cannot read the certificates in {ca_certs}")
        self.wire = make_wire(os.fspath(ca_certs) if ca_certs else None)

    @property
    def patience(self) -> float:
        """The client gives up after this many seconds of failure."""
        if self._retry_for is not None:
            return self._retry_for
        return PATIENCE if self._answered else PATIENCE_AT_FIRST

    async def open(
        self,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        heartbeat: float = 0,
    ) -> Reply:
        """Gives a successful reply with its body unread. A request with a body is a POST."""
        if authorization := self._authorization:
            try:
                return await self._send(path, body, authorization | dict(headers or {}), heartbeat)
            except StreamError as error:
                if self.renewing(error) is error:
                    raise
        self._authorization = authorization = _authorization(await self._fetch_key())
        return await self._send(path, body, authorization | dict(headers or {}), heartbeat)

    def renewing(self, error: StreamError) -> StreamError:
        """Makes the end of a token a passing fault, where another can be had."""
        if error.code != "unauthorized" or not self._fresh_key:
            return error
        self._authorization = None
        return StreamError(error.code, error.detail, retry=True)

    async def read(self, reply: Reply) -> bytes:
        with self._faults():
            return await reply.read()

    async def read_all(self, reply: Reply, most: float = math.inf) -> bytes:
        body = bytearray()
        try:
            while len(body) < most and (data := await self.read(reply)):
                body += data
        finally:
            await reply.close()
        return bytes(body)

    def broke_off(self, what: str) -> StreamError:
        return StreamError("unavailable", f"the {what} from {self.url} broke off")

    def unexpected(self, what: str) -> StreamError:
        """Gives the fault for a reply that no streamapi server sends."""
        return StreamError("unavailable", f"{self.url} {what}; is the URL right?", retry=False)

    async def _fetch_key(self) -> str | None:
        if not self._fresh_key:
            return None
        given = self._fresh_key()
        key = await given if inspect.isawaitable(given) else given
        # With no key, a stream would go on under the anonymous user's grant, and miss records.
        if not (isinstance(key, str) and key.strip()):
            raise ConfigError("the key function must return a token, as text")
        return key

    async def _send(
        self, path: str, body: bytes | None, headers: Mapping[str, str], heartbeat: float
    ) -> Reply:
        request = Request(self.url + path, body, headers, self._timeout, self._timeout + heartbeat)
        with self._faults():
            reply = await self.wire.send(request)
        self._answered = True
        if 200 <= reply.status < 300:
            return reply
        raise self._refusal(reply, await self.read_all(reply, _LONGEST_PROBLEM))

    def _refusal(self, reply: Reply, body: bytes) -> StreamError:
        status = reply.status
        if 300 <= status < 400 and (target := reply.headers.get("Location")):
            return self.unexpected(f"redirects to {target.partition('?')[0]!r}")
        try:
            problem = orjson.loads(body)
            code, detail = str(problem["code"]), str(problem["detail"])
        except (ValueError, LookupError, TypeError):  # a proxy's own page
            codes = [code for code, known in STATUS_OF_CODE.items() if known == status]
            code = codes[0] if len(codes) == 1 or status == 429 else "unavailable"
            detail = f"{self.url} answered {status} {reply.reason}"
        # A spent quota may take a month to pass.
        error = StreamError(code, detail, retry=status in _TRANSIENT_STATUSES and code != "quota")
        with suppress(InvalidHeader):
            waits = urllib3.Retry(retry_after_max=_LONGEST_RETRY_AFTER)
            error.retry_after = waits.parse_retry_after(reply.headers.get("Retry-After", "0"))
        error.status = status
        return error

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except self.wire.faults as fault:
            cause: BaseException = fault
            while not getattr(cause, "errno", None) and (inner := _inner(cause)):
                cause = inner
            if isinstance(cause, ssl.SSLCertVerificationError):
                detail = f"the certificate of {self.url} is not trusted: {cause.verify_message}"
                raise StreamError("unavailable", detail, retry=False) from fault
            detail = f"connection to {self.url} failed: {_in_words(cause)}"
            raise StreamError("unavailable", detail) from fault


def _inner(fault: BaseException) -> BaseException | None:
    if isinstance(fault, BaseExceptionGroup):  # one for each address of the host
        return fault.exceptions[0]
    return None if isinstance(fault, TimeoutError) else fault.__cause__ or fault.__context__


def _in_words(cause: BaseException) -> str:
    if isinstance(cause, TimeoutError):
        return "timed out"
    if words := _CONNECTION_FAULTS.get(type(cause)):
        return words
    return str(cause.strerror or cause) if isinstance(cause, OSError) else "the reply broke off"


def _authorization(key: str | None) -> dict[str, str]:
    if not (key := (key or "").strip()):
        return {}
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("the API key holds a line break or a non-ASCII character")
    return {"Authorization": f"Bearer {key}"}


def _checked_url(url: str) -> str:
    # The messages do not quote the URL, which may hold a secret.
    try:
        parts = urllib3.util.parse_url(url.strip())
    except LocationParseError:
        raise ConfigError("the URL has a malformed host or port") from None
    if parts.scheme not in ("http", "https") or not parts.host:
        raise ConfigError("the URL must begin with http:// or https:// and a host")
    if (parts.fragment or "").startswith("dataset="):
        raise ConfigError("this is a link to the explorer; open it, and press Copy as code")
    if parts.auth or parts.query or parts.fragment:
        raise ConfigError("the server's URL takes no user name, password or query")
    return parts.url.rstrip("/")
