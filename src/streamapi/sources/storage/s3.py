"""Makes the three requests that a bucket gets. This is the only module that uses obstore."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NamedTuple

from obstore.exceptions import PreconditionError
from obstore.store import S3Store

from streamapi.config import StorageSettings
from streamapi.sources.storage.base import Denied, StorageError

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import RetryConfig

# A stream's client retries from its cursor, so a fault is reported rather than waited out.
_RETRIES: "RetryConfig" = {
    "max_retries": 4,
    "retry_timeout": timedelta(seconds=8),
    "backoff": {"init_backoff": timedelta(seconds=0.05), "max_backoff": timedelta(seconds=1)},
}
_TIMEOUTS = {"connect_timeout": "3s", "read_timeout": "8s", "timeout": "120s"}
# What obstore's message may hold, and what that means. The first that is found counts.
_CAUSES = {
    r"BadScheme": "its endpoint is http://, which needs allow_http",
    r"InvalidHeaderValue": "its keys or region hold a line break or the like",
    r"(?i)redirect": "it redirects; is the region right?",
    r"latest/api/token|meta-data": "no keys are set, and this machine has no role",
    r"(?i)contained (empty|illegal)": "a key has an empty part or a control character",
    r"ConnectionRefused": "the connection was refused",
    r"(?i)dns error": "its host's name was not found",
    r"(?i)certificate": "its certificate is not trusted",
    r"(?i)timed ?out|kind: Timeout": "it did not answer in time",
    r"(?i)HttpError|body": "the connection failed",
}


class Version(NamedTuple):
    etag: str  # empty where the server gives none
    size: int
    modified: int  # in whole seconds, since only a listing is more exact


class Client:
    """Each request raises StorageError, whose text has no URL and none of the server's prose.

    A refusal's body quotes the key's id and the signed headers, a session's token among them.
    """

    def __init__(self, bucket: str, settings: StorageSettings) -> None:
        config = settings.model_dump(exclude_none=True)
        # Given any options, obstore no longer reads this variable itself.
        allow_http = config.pop("allow_http", os.environ.get("AWS_ALLOW_HTTP") or False)
        options: Any = {**_TIMEOUTS, "allow_http": allow_http}
        # obstore would let AWS_ENDPOINT_URL_S3 win, and join AWS_SESSION_TOKEN to these keys.
        if settings.endpoint:
            config["aws_endpoint_url_s3"] = settings.endpoint
        if settings.access_key_id:
            keys = {name: config.pop(name) for name in ("access_key_id", "secret_access_key")}
            config["credential_provider"] = lambda: {**keys, "token": None, "expires_at": None}
        with _explained():
            self._store = S3Store(bucket, client_options=options, retry_config=_RETRIES, **config)

    def list(self, folder: str, is_recursive: bool) -> dict[str, Version]:
        with _explained():
            if is_recursive:
                pages = self._store.list(folder or None, chunk_size=1000)
                return {meta["path"]: _version(meta) for page in pages for meta in page}
            objects = self._store.list_with_delimiter(folder or None)["objects"]
            return {meta["path"]: _version(meta) for meta in objects}

    def head(self, key: str) -> Version | None:
        with _explained(), contextlib.suppress(FileNotFoundError):
            return _version(self._store.head(key))
        return None

    def get(self, key: str, etag: str, start: int, end: int) -> memoryview | None:
        """Returns None if the object is no longer the version with this tag."""
        with _explained(is_read=True), contextlib.suppress(FileNotFoundError, PreconditionError):
            pin = f'"{etag}"' if etag else "*"
            reply = self._store.get(key, options={"range": (start, end), "if_match": pin})
            # Some servers take no notice of the condition.
            if _version(reply.meta).etag == etag and reply.range == (start, end):
                return memoryview(reply.bytes())
        return None


@functools.lru_cache(maxsize=64)
def client_for(bucket: str, settings: StorageSettings) -> Client:
    return Client(bucket, settings)


def _version(meta: "ObjectMeta") -> Version:
    etag = (meta["e_tag"] or "").strip('"')
    return Version(etag, meta["size"], int(meta["last_modified"].timestamp()))


@contextlib.contextmanager
def _explained(*, is_read: bool = False) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        cause = _cause(error)
        if "(InvalidObjectState)" in cause:
            raise Denied("unavailable", "it is in cold storage, and must be restored") from None
        # Keys that are wrong or have expired give other codes, and fail the listing too.
        if is_read and "(AccessDenied)" in cause:
            raise Denied("unavailable", f"the bucket will not give it: {cause}") from None
        raise StorageError("unavailable", f"the bucket cannot be read: {cause}") from None


def _cause(error: BaseException) -> str:
    message = str(error)
    if status := re.search(r"status code: (\d{3} [A-Za-z -]+)", message):
        code = re.search(r"<Code>([A-Za-z]{1,60})</Code>", message)
        if "latest/api/token" not in message:
            return f"it answered {status[1].strip()}" + (f" ({code[1]})" if code else "")
    found = (cause for sign, cause in _CAUSES.items() if re.search(sign, message))
    return next(found, f"obstore raised {type(error).__name__}")
