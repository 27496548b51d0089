"""A short round of the fault run, and proof that the run can fail."""

import pytest

from loadtests.faults import kinds
from loadtests.faults.planted import BUGS
from loadtests.faults.rounds import play
from tests.support.needs import needs_program

pytestmark = [pytest.mark.server, needs_program("openssl"), pytest.mark.timeout(300)]

# For each bug: what it is found as, and the faults that bring it out, with their count.
EXPOSURES = {
    "forgets_keys": ("repeat", {kinds.cut: 1}, 120),
    "hides_losses": ("lost", {kinds.stopped_client: 3, kinds.rotation: 2, kinds.retention: 2}, 120),
    "unmasks_on_resume": ("leak", {kinds.cut: 1}, 40),
}


def test_the_guarantees_hold_under_every_kind_of_fault(tmp_path):
    outcome = play(tmp_path, seed=0, fault_count=150)
    assert outcome.violations == []
    # A kill may miss its batch, and then counts as a plain one.
    missed = {kind.__name__ for kind in kinds.WEIGHTS} - outcome.faults.keys()
    assert missed <= {"server_kill_in_batch"}
    assert outcome.traffic["records received"] > outcome.traffic["records written"] > 0


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_found(tmp_path, bug):
    kind, weights, count = EXPOSURES[bug]

    def found_in_round(seed):
        (folder := tmp_path / str(seed)).mkdir()
        outcome = play(folder, seed, count, weights, planted_bug=bug)
        return kind in {violation.kind for violation in outcome.violations}

    # A seed does not fix the races, so one round may pass the bug by.
    assert any(map(found_in_round, range(6)))
