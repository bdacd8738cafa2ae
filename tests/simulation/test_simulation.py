import msgspec
import pytest

from kuntur_schedd import leases
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.step import Step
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


def without_the_run_check(patch):
    on_ended = Dispatch._on_ended

    def credulous(dispatch, lease, result, now):
        if (claim := lease.claims.get(result.claim)) and claim.run:
            result = msgspec.structs.replace(result, run=claim.run.number)
        on_ended(dispatch, lease, result, now)

    patch.setattr(Dispatch, "_on_ended", credulous)


@pytest.mark.parametrize(
    ("sabotage", "fault", "complaint"),
    [
        (without_fence, None, "BROKEN"),
        (without_lease_margin, None, "runs twice at once"),
        (renewing_without_a_commit, "split_brain", "runs twice at once"),
        (without_the_run_check, None, "BROKEN"),
    ],
)
@pytest.mark.timeout(900)
def test_the_simulation_notices_a_missing_safeguard(monkeypatch, sabotage, fault, complaint):
    harsh = (seed for seed in range(1000) if seed % 4)
    with monkeypatch.context() as patch:
        sabotage(patch)
        seed = next(seed for seed in harsh if complaint in "".join(play(seed, fault)[0][-2:]))
    story, passed = play(seed, fault)
    assert passed, "\n".join(story[-40:])
