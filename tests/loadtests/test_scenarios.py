"""The locust users pass against a real server, and fail when the truth is another."""

from dataclasses import replace

import pytest

from loadtests.scenarios.checks import Tally, Wrong, require_each_once
from loadtests.scenarios.site import make_site
from loadtests.scenarios.swarm import swarm
from streamapi.demo.variants import vcf_lines, write_indexed_vcf

READERS = {"Replayer", "Pager", "RegionReader", "Steady"}


@pytest.fixture(scope="module")
def site(serve_for_module):
    vcf = serve_for_module.folder / "genomes.vcf.gz"
    write_indexed_vcf(vcf, vcf_lines(200, 10))
    toml, truth = make_site(serve_for_module.folder, 2000, vcf)
    return serve_for_module(toml).url, truth


def test_every_kind_of_user_gets_its_records(site):
    summary = swarm(*site, 21, 3, ["--follow-seconds=0.5", "--rate=20"])
    assert summary["faults"] == []
    measures = {(each["user"], each["measure"]) for each in summary["measures"]}
    assert {user for user, _ in measures} == READERS | {"Follower", "Publisher"}
    assert {("Follower", "record lag"), ("Replayer", "first record")} <= measures


def test_one_record_missing_fails_every_reader(site):
    url, truth = site
    more = replace(
        truth,
        flights=["lost", *truth.flights],
        airlines={airline: count + 1 for airline, count in truth.airlines.items()},
        regions={region: count + 1 for region, count in truth.regions.items()},
    )
    summary = swarm(url, more, 9, 3, ["--rate=20", *READERS])
    checked = [each for each in summary["measures"] if each["measure"] != "first record"]
    assert {each["user"] for each in checked} == READERS
    assert all(each["failures"] == each["count"] for each in checked)


@pytest.mark.parametrize("serials", [[4, 5, 7, 8], [5, 6, 6, 7], [5, 5, 7], [6, 7], []])
def test_a_follower_fails_on_a_gap_or_a_repeat(serials):
    require_each_once([4, 5, 7, 6, 8], range(5, 8))
    with pytest.raises(Wrong):
        require_each_once(serials, range(5, 8))


def test_a_stream_with_all_its_records_but_no_end_fails():
    tally = Tally()
    tally.add(b'{"_stream":"start"}\n{"a":1}\n{"_stream":"checkpoint"}\n')
    with pytest.raises(Wrong, match="no end"):
        tally.require_whole(1)
    tally.add(b'{"_stream":"end"}\n')
    tally.require_whole(1)
