"""A dataset that hides something needs a cursor_secret."""

import signal

import pytest

from tests.checks.test_grants import run
from tests.support.server import wait_until
from tests.support.tables import written

WARNING = "datasets.d: a grant hides part of it, but without a cursor_secret"
LINE = "t\t1\tid\tF\treg\tN1\tpedigree\ta\n"


def config(grant, dataset=""):
    return (
        f'[datasets.d]\nkind = "feed"\npath = "f.tsv"\ntime = "t"\nkey = "id"\n{dataset}\n'
        f"[users.anonymous.grants.d]\n{grant}\n"
    )


@pytest.mark.parametrize(
    ("grant", "dataset", "is_warned"),
    [
        ('hide = "reg"', "", True),
        ('fields = ["id"]', "", True),
        ('where = "id = F"', "", True),
        ('history = "1h"', "", True),
        ("every = 60", "", True),
        ('sources = ["a"]', 'sources = ["a", "b"]', True),
        ('sources = ["a", "b"]', 'sources = ["a", "b"]', False),
        ("", "", False),
        ('hide = "reg"', 'cursor_secret = "s"', False),
    ],
)
def test_check_warns_only_where_something_is_hidden(tmp_path, grant, dataset, is_warned):
    written(tmp_path, LINE, "f.tsv")
    result = run(tmp_path, config(grant, dataset), "check")
    assert (WARNING in result.stderr, result.exit_code) == (is_warned, 0)


def test_a_server_warns_at_start_and_on_reload(serve, tmp_path):
    written(tmp_path, LINE, "f.tsv")
    server = serve(config('hide = "reg"'))
    assert server.log.read_text().count(WARNING) == 1
    server.process.send_signal(signal.SIGHUP)
    assert wait_until(lambda: server.log.read_text().count(WARNING) == 2)
