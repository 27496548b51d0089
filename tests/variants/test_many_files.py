"""Samples are matched by name across the files of a dataset."""

import gzip

import pytest

from streamapi.errors import StreamError
from streamapi.sources.cursor import Position, Space, make_prefix, parse_cursor
from streamapi.sources.files.catalog import Catalog
from tests.support.engine import Engine
from tests.support.genomes import Genomes, declare, vcf_text

META = [declare("FORMAT", "GT", "1", "String"), declare("FORMAT", "DP", "1", "Integer")]


def write(folder, name, samples, *records):
    (folder / f"{name}.vcf").write_text(vcf_text(*records, samples=samples, meta=META))


@pytest.fixture
def cohort(tmp_path):
    write(tmp_path, "chr1", ["ann", "bob", "cy"], "1 1 . A T . . . GT:DP 0/0:1 0/1:2 1/1:3")
    write(tmp_path, "chr2", ["cy", "ann", "bob"], "2 1 . A T . . . GT 1|1 0|0 0|1")
    write(tmp_path, "chrM", [], "M 1 . A T . . AC=9;AN=20")
    write(tmp_path, "chrY", ["cy", "bob"], "Y 1 . A T,C . . . GT:DP 2:3 1:2")
    return tmp_path / "*.vcf"


def test_calls_come_in_the_datasets_order_and_absent_ones_are_missing(cohort):
    reply = Genomes(cohort).get()
    assert reply.start == {"samples": ["ann", "bob", "cy"]}
    assert reply.column("calls") == [
        {"GT": ["0/0", "0/1", "1/1"], "DP": [1, 2, 3]},
        {"GT": ["0|0", "0|1", "1|1"]},
        {},
        {"GT": [None, "1", "2"], "DP": [None, 2, 3]},
    ]
    text = Genomes(cohort).get(format="vcf", samples="cy,ann").body.decode()
    assert [line.split("\t")[8:] for line in text.splitlines()[-5:]] == [
        ["FORMAT", "cy", "ann"],
        ["GT:DP", "1/1:3", "0/0:1"],
        ["GT", "1|1", "0|0"],
        [".", ".", "."],
        ["GT:DP", "2:3", ".:."],
    ]


def test_a_grant_follows_its_samples_from_file_to_file(cohort):
    reply = Genomes(cohort, withdrawn=["bob"]).get()
    assert [(r["chrom"], r["alt"], r["info"]["AN"], r["calls"]["GT"]) for r in reply.records] == [
        ("1", ["T"], 4, ["0/0", "1/1"]),
        ("2", ["T"], 4, ["0|0", "1|1"]),
        ("Y", ["C"], 1, [None, "1"]),
    ]
    assert Genomes(cohort, samples=["ann"], all_sites=True).get().column("chrom") == ["1", "2"]
    assert Genomes(cohort, min_count=3).get().column("chrom") == ["1", "2", "M"]


@pytest.fixture
def patients(tmp_path):
    for n in range(200):
        records = (f"1 {pos} . A T . . . GT:DP 0/1:{n}" for pos in (5, 6))
        write(tmp_path, f"patient{n}", [f"patient{n}"], *records)
    return tmp_path / "*.vcf"


def test_a_stream_opens_only_the_files_of_its_samples(patients, monkeypatch):
    data = Genomes(patients, samples=["patient150", "patient7"], all_sites=True)
    opened, real_open = set(), Catalog.open

    def watched(catalog, entry):
        opened.add(entry.stored.name)
        return real_open(catalog, entry)

    monkeypatch.setattr(Catalog, "open", watched)
    depths, cursor = [], None
    while (reply := data.get(limit=1, cursor=cursor)).records:
        depths.append(reply.records[0]["calls"]["DP"])
        cursor = reply.cursor
    assert depths == [[7, None], [7, None], [None, 150], [None, 150]]
    assert opened == {"patient7.vcf", "patient150.vcf"}


def test_another_patients_cursor_opens_nothing_of_their_file(patients):
    cursor = Genomes(patients).get(limit=1).cursor
    reply = Genomes(patients, samples=["patient7"], all_sites=True).get(cursor=cursor)
    assert reply.column("calls") == [{"GT": ["0/1"], "DP": [7]}] * 2


def test_a_bad_file_is_not_named_to_another_patients_user(patients):
    (patients.parent / "patient9.vcf").write_text("not a VCF\n")
    with pytest.raises(StreamError, match="cannot be read") as caught:
        Genomes(patients, samples=["patient7"]).get()
    assert "patient9" not in caught.value.detail


def test_the_only_other_patients_bad_file_is_not_named(tmp_path):
    write(tmp_path, "ann", ["ann"], "1 1 . A T . . . GT 0/1")
    (tmp_path / "bob.vcf").write_text("not a VCF\n")
    with pytest.raises(StreamError, match="cannot be read") as caught:
        Genomes(tmp_path / "*.vcf", samples=["ann"]).get()
    assert "bob" not in caught.value.detail


def test_other_patients_files_come_and_go_under_a_stream_unnamed(tmp_path):
    for name in ("bob", "cy"):
        write(tmp_path, name, [name], *(f"1 {n} . A T . . . GT 0/1" for n in range(1, 1001)))
    engine = Engine(tmp_path, {"kind": "vcf", "path": "*.vcf"}, block_bytes=70)
    reading = engine.open({"samples": ["bob"]})
    (tmp_path / "cy.vcf").unlink()
    write(tmp_path, "ann", ["ann"], "1 1 . A T . . . GT 0/1")
    reply = reading.run_until()
    assert (len(reply.records), reply.error, reply.warnings) == (1000, None, [])


@pytest.fixture
def two_patients(tmp_path):
    for name in ("bob", "cy"):
        write(tmp_path, name, [name], *(f"1 {n} . A T . . . GT 0/1" for n in range(1, 1001)))
    return lambda path: Engine(tmp_path, {"kind": "vcf", "path": path}, block_bytes=70)


def test_only_its_own_of_the_files_that_arrive_reach_a_stream(tmp_path, two_patients):
    reading = two_patients("*.vcf").open({"samples": ["bob"], "trim_alleles": False})
    write(tmp_path, "a", ["bob"], "2 1 . A T . . . GT 0/1")
    write(tmp_path, "dee", ["dee"], "1 7777 . A T . . . GT 0/1", "1 malformed")
    write(tmp_path, "z", ["bob"], "3 1 . A T . . . GT 0/1")
    reply = reading.run_until()
    assert [record["chrom"] for record in reply.records] == ["1"] * 1000 + ["3"]
    assert reply.warnings == [
        ("late_file", "a file turned up behind this stream, and was not sent")
    ]


@pytest.mark.parametrize("fault", ["missing", "all bad"])
def test_a_fault_of_the_whole_dataset_names_no_file(tmp_path, two_patients, fault):
    engine, grant = two_patients(["bob.vcf", "cy.vcf"]), {"samples": ["cy"]}
    reading = engine.open(grant)
    (tmp_path / "bob.vcf").unlink()
    for name in ("bob", "cy") if fault == "all bad" else ():
        (tmp_path / "draft").write_text("not a VCF\n")
        (tmp_path / "draft").replace(tmp_path / f"{name}.vcf")
    assert "bob" in engine.refusal().detail
    for error in (engine.refusal(grant), engine.refusal(grant, limit=1), reading.run_until().error):
        assert "bob" not in error.detail


def test_a_file_that_arrives_later_shows_nothing_of_its_new_samples(tmp_path):
    write(tmp_path, "a", ["ann"], "1 1 . A T . . . GT 0/1")
    data = Genomes(tmp_path / "*.vcf", samples=["ann"])
    plan = data.dataset.plan
    made_before = {}
    data.dataset.plan = lambda grant, query: made_before.setdefault("plan", plan(grant, query))
    data.get()
    write(tmp_path, "b", ["newcomer", "ann"], "1 2 newcomer_1 A T . . . GT 1/1 0/1")
    assert [(r["id"], r["calls"]["GT"]) for r in data.get().records] == [([], ["0/1"])] * 2


def test_a_forged_cursor_is_not_answered_with_the_name_of_its_file(two_patients):
    engine = two_patients("*.vcf")
    in_bob = parse_cursor(engine.read(limit=1).cursor)
    forged = Position(make_prefix(Space.VIRTUAL, in_bob.identity), in_bob.address).cursor
    assert "bob" in engine.refusal(cursor=forged).detail
    error = engine.refusal({"samples": ["cy"]}, cursor=forged)
    assert error.code == "data_changed" and "bob" not in error.detail


def test_a_fault_met_while_last_is_sent_names_no_file(tmp_path, two_patients):
    write(tmp_path, "dee", ["dee"], "1 1 . A T . . . GT 0/1")
    engine = two_patients(["bob.vcf", "cy.vcf", "dee.vcf"])
    reading = engine.open({"samples": ["cy"]}, last=900)
    (tmp_path / "bob.vcf").unlink()
    error = reading.run_until().error
    assert error.code == "unavailable" and "bob" not in error.detail


def test_a_fault_met_on_the_way_to_the_next_file_names_no_other(tmp_path, two_patients):
    write(tmp_path, "dee", ["bob"], "2 1 . A T . . . GT 0/1")
    reading = two_patients("*.vcf").open({"samples": ["bob"]})
    (tmp_path / "dee.vcf").unlink()
    (tmp_path / "eve.vcf").symlink_to("eve.vcf")
    error = reading.run_until().error
    assert error.code == "unavailable" and "eve" not in error.detail


def test_a_user_is_told_which_of_their_own_files_is_damaged(tmp_path):
    write(tmp_path, "ann", ["ann"], "1 1 . A T . . . GT 0/1")
    text = vcf_text(*(f"1 {n} . A T . . . GT 0/1" for n in range(1, 9999)), samples=["bob"])
    (tmp_path / "bob.vcf.gz").write_bytes(gzip.compress(text.encode())[:-9])
    reply = Engine(tmp_path, {"kind": "vcf", "path": "*.vcf*"}).read({"samples": ["bob"]})
    assert reply.error.detail.startswith("bob.vcf.gz is truncated")


@pytest.mark.parametrize("damaged", ["bob", "zed"])
def test_last_steps_over_another_patients_damaged_file(tmp_path, damaged):
    for name in ("ann", "cy"):
        write(tmp_path, name, [name], *(f"1 {n} . A T . . . GT 0/1" for n in (1, 2)))
    text = vcf_text(*(f"1 {n} . A T . . . GT 0/1" for n in range(1, 9999)), samples=[damaged])
    (tmp_path / f"{damaged}.vcf.gz").write_bytes(gzip.compress(text.encode())[:-9])
    engine = Engine(tmp_path, {"kind": "vcf", "path": "*.vcf*"})
    assert [r["pos"] for r in engine.records({"samples": ["ann", "cy"]}, last=3)] == [2, 1, 2]
    assert engine.refusal(last=3).code == "bad_file"
    assert engine.refusal({"samples": [damaged]}, last=3).code == "bad_file"
    assert engine.records({"samples": ["ann"]}, cursor="now") == []
