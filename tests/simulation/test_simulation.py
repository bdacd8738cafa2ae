import pytest

from kuntur_schedd import leases
from kuntur_schedd.step import Step
from kuntur_startd.core import Core as StartdCore
from tests.simulation.__main__ import play
from tests.simulation.storage import Disk

SEEDS = 200


@pytest.mark.parametrize("first", range(0, SEEDS, 20))
def test_no_job_is_lost_or_runs_twice_at_once(first):
    for seed in range(first, first + 20):
        story, passed = play(seed)
        assert passed, f"python -m tests.simulation --seed {seed}\n" + "\n".join(story[-40:])


def test_a_seed_replays_exactly():
    assert play(7) == play(7)
    assert play(7) != play(8)


def without_fence(patch):
    patch.setattr(Disk, "append_after", lambda disk, last, data: bool(disk.append(data)))


def without_lease_margin(patch):
    patch.setattr(leases, "margin_s", lambda lease_s: 0)


def renewing_without_a_commit(patch):
    patch.setattr(Step, "must_commit", property(lambda step: bool(step.records)))


def without_run_numbers(patch):
    take_run = StartdCore._take_run

    def forgetful(core, peer, claim_id, run):
        if (claim := peer.claims.get(claim_id)) and not claim.active:
            claim.last_run = 0
        return take_run(core, peer, claim_id, run)

    patch.setattr(StartdCore, "_take_run", forgetful)


@pytest.mark.parametrize(
    ("sabotage", "complaint"),
    [
        (without_fence, "BROKEN"),
        (without_lease_margin, "runs twice at once"),
        (renewing_without_a_commit, "runs twice at once"),
        (without_run_numbers, "BROKEN"),
    ],
)
def test_the_simulation_notices_a_missing_safeguard(monkeypatch, sabotage, complaint):
    sabotage(monkeypatch)
    assert any(complaint in "".join(play(seed)[0][-2:]) for seed in range(1000))
