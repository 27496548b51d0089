"""A vendor's configuration, and its admin's calls to a real server."""

import json
from urllib.parse import quote

from click.testing import CliRunner

from streamapi.cli import main
from tests.server.site import FEED, STREAM
from tests.support.server import user

PLANS = """
[plans.trial]
grants.f.where = "id = $flight"
[plans.full]
grants.f = {}
"""


def configuration(store, server=""):
    settings = f'[server]\nstore = "{store}"\ntoken_secret = "sixteen characters"\n{server}\n'
    return settings + FEED + PLANS + user("boss", "admin = true\nmetrics = true\ngrants.f = {}")


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def admin(server, method, path, body=None, **query):
    body = None if body is None else json.dumps(body)
    return server.request(f"/v1/admin/{path}", method=method, key="boss", body=body, **query)


def put_user(server, name, **settings):
    reply = admin(server, "PUT", f"users/{quote(name, safe='')}", settings)
    assert reply.status == 200, reply.data
    return reply.json()


def onboard(server, name, **settings):
    """Returns the new user's key."""
    put_user(server, name, **{"plan": "full"} | settings)
    return admin(server, "POST", f"users/{quote(name, safe='')}/keys").json()["key"]


def make_token(server, key, **terms):
    body = json.dumps({"ttl": 600} | terms)
    reply = server.request("/v1/tokens", method="POST", key=key, body=body)
    assert reply.status == 200, reply.data
    return reply.json()["token"]


def status(server, key):
    return server.request(STREAM, key=key, limit=1).status


def used(server, name):
    """Requests, records and bytes, over all days."""
    rows = [row for row in admin(server, "GET", "usage").json()["usage"] if row["user"] == name]
    return tuple(sum(row[count] for row in rows) for count in ("requests", "records", "bytes"))
