"""The examples work as printed. tests/web/test_examples.py runs those in JavaScript."""

import contextlib
import json
import re
import shutil
import tomllib

import pytest

from streamapi.config import is_in_bucket, make_config
from streamapi.engine.service import Service, hash_key
from tests.docs.examples import PAGES, each_example, examples_of, jobs_of
from tests.docs.reader import PROGRAMS, Reader, link_programs
from tests.docs.world import DATASETS, JOB_FILES, World
from tests.support.leftovers import AFTER_TEST
from tests.support.needs import needs_program
from tests.support.ports import free_ports
from tests.support.seaweed import running_seaweed

pytestmark = needs_program("openssl")


@pytest.fixture(scope="module")
def world(serve_for_module):
    return World(serve_for_module)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return str(link_programs(tmp_path_factory.mktemp("bin")))


@pytest.fixture(autouse=True)
def bucket_for_examples(request, monkeypatch, tmp_path_factory):
    """A job that names a bucket gets a real one, on loopback."""
    examples = getattr(request.node, "callspec", None) and request.node.callspec.params.get(
        "examples"
    )
    if any("s3://" in example.code for example in examples or ()):
        seaweed = AFTER_TEST.enter_context(running_seaweed(tmp_path_factory.mktemp("seaweed")))
        for name, value in seaweed.environment().items():
            monkeypatch.setenv(name, value)


def each_job(with_own_server):
    jobs = []
    for examples, has_own_server in (job for page in PAGES for job in jobs_of(page)):
        code = "".join(example.code for example in examples if example.language != "python")
        marks = [needs_program(name) for name in PROGRAMS if re.search(rf"\b{name} ", code)]
        if has_own_server == with_own_server:
            jobs.append(pytest.param(examples, marks=marks, id=examples[0].place))
    return pytest.mark.parametrize("examples", jobs)


@each_job(with_own_server=False)
def test_a_pages_shell_and_python_run_in_order(examples, world, programs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(world.files, tmp_path, dirs_exist_ok=True))
    monkeypatch.syspath_prepend(tmp_path)
    with Reader(world.ports, PATH=programs) as reader:
        for example in examples:
            with world.growing() if example.until else contextlib.nullcontext():
                reader.run(example)


@each_job(with_own_server=True)
def test_a_job_runs_against_the_server_that_it_starts(
    examples, world, programs, tmp_path, monkeypatch
):
    for name in JOB_FILES:
        shutil.copy(world.files / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    ports = dict(zip(world.ports, free_ports(len(world.ports)), strict=True))
    with Reader(ports, PATH=programs, OWN_PORT=str(ports["8080"])) as reader:
        for example in examples:
            reader.run(example)


def merged(base, part):
    if not (isinstance(base, dict) and isinstance(part, dict)) or "kind" in part:
        return part
    return base | {name: merged(base.get(name), value) for name, value in part.items()}


@each_example("toml")
def test_a_configuration_loads_and_fits_the_data(example, world):
    part = tomllib.loads(example.code)
    if not part.keys() & {"server", "datasets", "users"}:
        part = {"datasets": {"flights": part}}
    for name, user in part.get("users", {}).items():
        if name != "anonymous":
            user.setdefault("key_sha256", hash_key(name))
    config = make_config(merged(tomllib.loads(DATASETS), part), world.files)
    if not any(d.kafka or any(map(is_in_bucket, d.path)) for d in config.datasets.values()):
        assert Service(config).datasets.keys() == config.datasets.keys()


@each_example("json")
def test_json_is_well_formed(example):
    assert json.loads(example.code)


def test_no_example_is_in_a_language_that_nothing_runs():
    known = (
        "",
        "json",
        "js",
        "toml",
        "sh",
        "console",
        "python",
    )  # a block with no language is output
    assert [e.place for page in PAGES for e in examples_of(page) if e.language not in known] == []
