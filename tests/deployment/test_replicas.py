import itertools
import json
import subprocess
from collections import defaultdict

import pytest

import streamapi
from streamapi.demo.feed import feed_seconds
from tests.reference import feed as reference
from tests.support.needs import needs_program
from tests.support.nginx import running_nginx
from tests.support.server import user, wait_until

pytestmark = [needs_program("nginx"), needs_program("openssl")]

KILLS = 20
DATASET = {"kind": "feed", "live": True, "sources": ["public", "aireon", "acars"]}
GRANT = {"sources": ["public", "aireon"], "hide": ["ident"]}
QUERY = {"where": ["type = position"]}
KEY = "kept-out-of-logs"


def toml(table):
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in table.items())


def start_replicas(serve, places):
    config = user(KEY).replace(f"users.{KEY}", "users.acme")
    for name, place in places.items():
        config += f"[datasets.{name}]\n{toml(DATASET | place)}"
        config += f"[users.acme.grants.{name}]\n{toml(GRANT)}"
    return [serve(config), serve(config)]


def by_partition(records):
    partitions = defaultdict(list)
    for record in records:
        partitions[int(record["serial"]) % 3].append(record)
    return partitions


@pytest.mark.timeout(400)
def test_replicas_killed_in_turn_lose_and_repeat_nothing(serve, broker, tmp_path, caplog):
    caplog.set_level("INFO", "streamapi.client")
    topic, seconds, serials = broker.topic(3), feed_seconds(1_700_000_000, 300), itertools.count()
    places = {
        "files": {"path": "*.tsv"},
        "topic": {"kafka.brokers": broker.address, "kafka.topic": topic.name},
    }
    replicas = start_replicas(serve, places)
    expected, from_files, from_topic = [], [], []

    def write(name):
        lines = {
            n: f"serial\t{n}\t{line.rstrip()}\n"
            for line, n in zip(next(seconds), serials, strict=False)
        }
        content = "".join(lines.values()).encode()
        with (tmp_path / name).open("ab") as file:
            file.write(content)
        topic.send_each((n % 3, line) for n, line in lines.items())
        expected.extend(reference.records([content], DATASET, GRANT, QUERY))

    with (
        running_nginx(tmp_path / "nginx", [replica.port for replica in replicas]) as nginx,
        streamapi.Client(nginx.url, KEY, ca_certs=nginx.certificate, retry_for=60) as client,
    ):
        replicas[1].kill()
        write("0.tsv")
        files, messages = (client.stream(name, follow=True, **QUERY) for name in places)

        def read_up_to(count):
            from_files.extend(itertools.islice(files, count - len(from_files)))
            from_topic.extend(itertools.islice(messages, count - len(from_topic)))

        for turn in range(KILLS):
            # These records came after the last kill, so both streams are now on this replica.
            read_up_to(len(expected) - 20)
            replicas[1 - turn % 2].start()
            write(f"{turn // 3}.tsv")
            replicas[turn % 2].kill()
            write(f"{turn // 3}.tsv")
        read_up_to(len(expected))
        for name, stream in zip(places, (files, messages), strict=True):
            assert list(client.stream(name, cursor=stream.cursor, **QUERY)) == []

    assert len(expected) > 3000
    assert from_files == expected
    assert by_partition(from_topic) == by_partition(expected)
    assert caplog.text.count("trying again") >= 2 * KILLS


@needs_program("curl")
def test_nginx_passes_records_at_once_shows_a_cut_and_logs_no_key(serve, tmp_path):
    (tmp_path / "0.tsv").write_text("pedigree\tpublic\n")
    replicas = start_replicas(serve, {"files": {"path": "*.tsv"}})
    with running_nginx(tmp_path / "nginx", [replica.port for replica in replicas]) as nginx:
        curl = ["curl", "-sN", "--noproxy", "*", "--max-time", "30", "--cacert", nginx.certificate]
        url = f"{nginx.url}/v1/datasets/files/stream?key={KEY}&follow=true&control=false"

        def status_of(url):
            command = [*curl, "-o", tmp_path / "body", "-w", "%{http_code}", url]
            return int(subprocess.check_output(command))

        assert status_of(f"{nginx.url}/metrics") == 404
        assert b"nginx" in (tmp_path / "body").read_bytes()
        with subprocess.Popen([*curl, url], stdout=subprocess.PIPE) as follower:
            assert json.loads(follower.stdout.readline()) == {"pedigree": "public"}
            for replica in replicas:
                replica.kill()
            assert follower.wait() in (18, 56)  # curl's codes for a body that was cut
        assert status_of(url) == 502
        wait_until(lambda: (nginx.folder / "streamapi.log").read_text().count("/stream") == 2)
    for log in nginx.folder.glob("*.log"):
        assert KEY not in log.read_text()
