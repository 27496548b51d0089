"""One HTTP exchange, with every way that it can fail turned into a StreamError."""

import os
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

import orjson
import urllib3
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, InvalidHeader, LocationParseError

from streamapi.client.pool import make_pool
from streamapi.errors import STATUS_OF_CODE, ConfigError, StreamError

TIMEOUT = 20.0
PATIENCE = 60.0
# An address that has never answered is more likely mistyped than restarting.
PATIENCE_AT_FIRST = 3.0

_READ_SIZE = 256 * 1024
_LONGEST_RETRY_AFTER = 366 * 86400
_LONGEST_PROBLEM = 64 * 1024
_TRANSIENT_STATUSES = (408, 429, 502, 503, 504)

# An API key, or a function that gives a fresh token.
Key = str | Callable[[], str] | None


class Transport:
    """Connections to one origin. Redirects are not followed, so the key goes nowhere else."""

    def __init__(
        self,
        url: str,
        key: Key = None,
        *,
        retry_for: float | None = None,
        timeout: float = TIMEOUT,
        ca_certs: str | os.PathLike[str] | None = None,
    ) -> None:
        self.url = _checked_url(url)
        self._retry_for = retry_for
        self._timeout = timeout
        self._answered = False
        self._headers = urllib3.make_headers(accept_encoding=["zstd", "gzip"])
        self._fresh_key = key if callable(key) else None
        self._authorization = None if callable(key) else _authorization(key)
        if ca_certs is not None and not os.access(ca_certs, os.R_OK):
            raise ConfigError(f"cannot read the certificates in {ca_certs}")
        self._pool = make_pool(os.fspath(ca_certs) if ca_certs else None)

    @property
    def patience(self) -> float:
        """Seconds of failure after which to give up."""
        if self._retry_for is not None:
            return self._retry_for
        return PATIENCE if self._answered else PATIENCE_AT_FIRST

    def open(
        self,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        heartbeat: float = 0,
    ) -> BaseHTTPResponse:
        """A successful response with its body unread. A request with a body is a POST."""
        if authorization := self._authorization:
            try:
                return self._send(path, body, authorization | dict(headers or {}), heartbeat)
            except StreamError as error:
                if self.renewing(error) is error:
                    raise
        self._authorization = authorization = _authorization(
            self._fresh_key() if self._fresh_key else None
        )
        return self._send(path, body, authorization | dict(headers or {}), heartbeat)

    def renewing(self, error: StreamError) -> StreamError:
        """Makes the end of a token a passing fault, where another can be had."""
        if error.code != "unauthorized" or not self._fresh_key:
            return error
        self._authorization = None
        return StreamError(error.code, error.detail, retry=True)

    def _send(
        self, path: str, body: bytes | None, headers: Mapping[str, str], heartbeat: float
    ) -> BaseHTTPResponse:
        with self._faults():
            response = self._pool.urlopen(
                "GET" if body is None else "POST",
                self.url + path,
                body=body,
                headers={**self._headers, **headers},
                timeout=urllib3.Timeout(connect=self._timeout, read=self._timeout + heartbeat),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            self._answered = True
            if 200 <= response.status < 300:
                return response
            with response:
                raise self._refusal(response)

    def read(self, response: BaseHTTPResponse) -> bytes:
        """A document, which is one line. Behind a proxy, nothing else may show that it was cut."""
        with self._faults():
            body = response.read()
        is_framed = {"content-length", "transfer-encoding"} & set(map(str.lower, response.headers))
        if not is_framed and body[:1] in (b"", b"{") and not body.endswith(b"\n"):
            raise StreamError("unavailable", f"the reply from {self.url} broke off")
        return body

    def pieces(self, response: BaseHTTPResponse) -> Iterator[bytes]:
        """The body as it arrives."""
        with self._faults():
            while data := response.read1(_READ_SIZE, decode_content=True):
                yield data

    def whole_lines(self, response: BaseHTTPResponse) -> Iterator[bytes]:
        """The body as it arrives, in blocks that end with a newline. A torn line is dropped."""
        pieces: list[bytes | memoryview] = []
        for data in self.pieces(response):
            if end := data.rfind(b"\n") + 1:
                yield b"".join([*pieces, memoryview(data)[:end]])
                pieces.clear()
            pieces.append(data[end:])

    def unexpected(self, what: str) -> StreamError:
        """The fault for a reply that no streamapi server gives."""
        return StreamError("unavailable", f"{self.url} {what}; is the URL right?", retry=False)

    def close(self) -> None:
        self._pool.clear()

    def _refusal(self, response: BaseHTTPResponse) -> StreamError:
        status = response.status
        if target := response.get_redirect_location():
            return self.unexpected(f"redirects to {target.partition('?')[0]!r}")
        try:
            problem = orjson.loads(response.read(_LONGEST_PROBLEM))
            code, detail = str(problem["code"]), str(problem["detail"])
        except (ValueError, LookupError, TypeError):  # a proxy's own page
            codes = [code for code, known in STATUS_OF_CODE.items() if known == status]
            code = codes[0] if len(codes) == 1 or status == 429 else "unavailable"
            detail = f"{self.url} answered {status} {response.reason}"
        # A spent quota may take a month to pass.
        error = StreamError(code, detail, retry=status in _TRANSIENT_STATUSES and code != "quota")
        with suppress(InvalidHeader):
            waits = urllib3.Retry(retry_after_max=_LONGEST_RETRY_AFTER)
            error.retry_after = waits.get_retry_after(response) or 0.0
        error.status = status
        return error

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except (HTTPError, OSError) as fault:
            cause: BaseException = fault
            while not isinstance(cause, OSError) and (inner := cause.__context__):
                cause = inner
            if isinstance(cause, ssl.SSLCertVerificationError):
                detail = f"the certificate of {self.url} is not trusted: {cause.verify_message}"
                raise StreamError("unavailable", detail, retry=False) from fault
            why = (cause.strerror or cause) if isinstance(cause, OSError) else "the reply broke off"
            raise StreamError("unavailable", f"connection to {self.url} failed: {why}") from fault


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
    if parts.auth or parts.query or parts.fragment:
        raise ConfigError("the server's URL takes no user name, password or query")
    return parts.url.rstrip("/")
