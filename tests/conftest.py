import contextlib
import gc
import os
from pathlib import Path

import pytest

from tests.support.leftovers import AFTER_TEST
from tests.support.postgres import Postgres
from tests.support.server import Server

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failing_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failing_skips_in_ci((yield))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"serve", "serve_for_module"} & set(item.fixturenames):
            item.add_marker("server")
        if not item.get_closest_marker("xdist_group"):
            # Each worker makes its own fixtures, so one runs all the tests that share them.
            sharer = item.path.parent if _is_in_package(item) else item.path
            item.add_marker(pytest.mark.xdist_group(str(sharer)))
    _start_slow_groups_first(items)


def _is_in_package(item):
    """Says whether it is in a package below `tests`, which is one too."""
    return sum(isinstance(node, pytest.Package) for node in item.listchain()) > 1


def _start_slow_groups_first(items):
    """Those that wait for other programs go first, so that no core is idle at the end."""
    groups = {item: item.get_closest_marker("xdist_group").args for item in items}
    with_server = {groups[item] for item in items if item.get_closest_marker("server")}
    items.sort(key=lambda item: (not _is_in_package(item), groups[item] not in with_server))


def pytest_collectstart():
    gc.disable()  # Nearly all that collecting makes is kept.


def pytest_collection_finish():
    # Otherwise each test that makes many objects has the collector walk the whole suite.
    gc.freeze()
    gc.set_threshold(10_000)
    gc.enable()


def _failing_skips_in_ci(report):
    if report.skipped and os.environ.get("STREAMAPI_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"nothing may be skipped here: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _no_leftovers():
    with AFTER_TEST:
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data files, which are not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("there is no shared/data beside the checkout")
    return SHARED_DATA


@pytest.fixture
def kernels():
    from streamapi import _native  # absent from the pure wheel, which runs the clients' tests

    chosen = _native.current_kernel()
    yield _native.available_kernels()
    _native.use_kernel(chosen)


def _servers(folder):
    started = []

    def start(config=None, *arguments):
        if config is not None:
            path = folder / f"config{len(started)}.toml"
            path.write_text(config)
            arguments = ("--config", path, *arguments)
        started.append(Server(arguments, folder / f"server{len(started)}.log"))
        return started[-1]

    start.folder = folder
    yield start
    for server in started:
        server.kill()
    for server in started:
        assert "Traceback" not in server.log.read_text(), server.log.read_text()


@pytest.fixture
def serve(tmp_path):
    """serve(toml_text, *arguments) starts a server; paths in the text are relative to tmp_path."""
    yield from _servers(tmp_path)


@pytest.fixture(scope="module")
def serve_for_module(tmp_path_factory):
    """As `serve`, for servers that a module's tests share; paths are relative to its `folder`."""
    yield from _servers(tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="session")
def postgres():
    with contextlib.closing(Postgres()) as started:
        yield started
