"""These routes, under /v1/admin, change users, keys and the configuration."""

from typing import TYPE_CHECKING, Any

import orjson
import pydantic

from streamapi.accounts.directory import hash_key, new_key
from streamapi.accounts.stranded import stranded_users
from streamapi.checks.names import misspelt_in_grants
from streamapi.config import PlacedGrant, User, explain
from streamapi.config.users import is_user_name
from streamapi.errors import ConfigError, StreamError
from streamapi.server.audit import log_change
from streamapi.server.exchange import Request, Response

if TYPE_CHECKING:
    from streamapi.accounts.store import Store, StoredUser

_WAIT_SECONDS = 2
# A user as GET gives it can be PUT back.
_READ_ONLY = ("name", "keys", "warnings")


def require_admin(request: Request) -> None:
    if not request.caller.user.admin:
        raise StreamError("forbidden", "this route is for users with admin = true")


def list_users(request: Request) -> Response:
    return request.json_response({"users": [_shown(each) for each in _store(request).users()]})


def user(request: Request, name: str) -> Response:
    store = _store(request, name := _with_slashes(name))
    if request.method == "PUT":
        return _put_user(request, store, name)
    if request.method == "DELETE":
        store.delete_user(name)
        return _changed(request, "delete_user", {"name": name})
    return request.json_response(_shown(store.user(name)))


def make_key(request: Request, name: str) -> Response:
    digest = hash_key(key := new_key())
    _store(request, name := _with_slashes(name)).add_key(name, digest)
    _changed(request, "make_key", {"name": name, "id": _key_id(digest)})
    return request.json_response({"id": _key_id(digest), "key": key})


def revoke_key(request: Request, name: str, id: str) -> Response:
    store = _store(request, name := _with_slashes(name))
    for key in store.user(name).keys:
        if _key_id(key.sha256) == id:
            store.delete_key(name, key.sha256)
            return _changed(request, "revoke_key", {"name": name, "id": id})
    raise StreamError("not_found", "the user has no key with this id")


def reload(request: Request) -> Response:
    require_admin(request)
    outcome = request.reloads.demand()
    log_change(request.requester, "reload", {"fault": outcome.fault})
    if outcome.fault:
        rest = "everything else is in force" if outcome.is_in_force else "nothing was changed"
        raise StreamError("bad_request", f"{outcome.fault}; {rest}")
    site = request.service.site
    warnings = [*outcome.warnings, *stranded_users(site.config, site.directory)]
    return request.json_response({"status": "ok"} | ({"warnings": warnings} if warnings else {}))


def _put_user(request: Request, store: "Store", name: str) -> Response:
    body = request.json_body(is_query=False)
    settings = {key: value for key, value in body.items() if key not in _READ_ONLY}
    # A body may take minutes to arrive, and the key may have been revoked meanwhile.
    site = request.service.site
    if not site.identify(request.key).user.admin:
        raise StreamError("forbidden", "this route is for users with admin = true")
    try:
        new = User.model_validate(settings)
        warnings = [*site.check_user(new)]
        own = [PlacedGrant(f"grants.{each}", each, grant) for each, grant in new.grants.items()]
        warnings += misspelt_in_grants(own, request.service.catalogs(), site.config.server.limits)
    except pydantic.ValidationError as error:
        raise StreamError("bad_request", explain(error)) from None
    except ConfigError as error:
        raise StreamError("bad_request", str(error)) from None
    if any(map(site.directory.is_in_file, new.key_sha256)):
        raise StreamError("bad_request", "key_sha256: a user in the file has the same key")
    hashes = None if settings.pop("key_sha256", None) is None else new.key_sha256
    store.put_user(name, orjson.dumps(settings).decode(), hashes)
    keys = {} if hashes is None else {"ids": [_key_id(digest) for digest in hashes]}
    _changed(request, "put_user", {"name": name, "settings": settings, **keys})
    shown = _shown(store.user(name))
    return request.json_response(shown | {"warnings": warnings} if warnings else shown)


def _with_slashes(name: str) -> str:
    """The HTTP server decodes all of a path but these, and a sign-in's name may be a URL."""
    return name.replace("%2F", "/")


def _store(request: Request, name: str | None = None) -> "Store":
    require_admin(request)
    if not (stored := request.service.site.directory.stored):
        raise StreamError("not_found", "this server has no store; set store under [server]")
    if name in request.service.config.users:
        raise StreamError("forbidden", "this user is in the configuration file, so change it there")
    if name is not None and not is_user_name(name):
        detail = "a name has up to 255 printable characters, no outer spaces, and is not anonymous"
        raise StreamError("bad_request", detail)
    return stored.store


def _changed(request: Request, action: str, subject: dict[str, Any]) -> Response:
    """Audits a change that has been stored, and puts it in force in this process."""
    log_change(request.requester, action, subject)
    if stored := request.service.site.directory.stored:
        stored.refresher.hurry(_WAIT_SECONDS)
    return request.json_response({"status": "ok"})


def _key_id(digest: str) -> str:
    return hash_key(digest)[:16]


def _shown(stored: "StoredUser") -> dict[str, Any]:
    keys = [{"id": _key_id(key.sha256), "created": key.created} for key in stored.keys]
    return {"name": stored.name, **orjson.loads(stored.settings), "keys": keys}
