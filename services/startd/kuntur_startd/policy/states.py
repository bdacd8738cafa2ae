"""The one table of how a slot moves between HTCondor's states and activities.

Claiming, starting a run and ending one are not in it: messages bring those about, not rules.
"""

from collections.abc import Callable
from typing import NamedTuple

from kuntur_startd.policy.scene import Scene
from kuntur_startd.policy.tenure import Phase

BUSY, SUSPENDED, RETIRING = Phase.BUSY, Phase.SUSPENDED, Phase.RETIRING
VACATING, KILLING = Phase.VACATING, Phase.KILLING

_SHORTEST_TURN_S = 1.5
"""Where SUSPEND and CONTINUE are both true the job alternates, but no faster than this."""


class Transition(NamedTuple):
    sources: tuple[Phase, ...]
    test: Callable[[Scene], bool]
    target: Phase
    rule: str = ""
    """The rule that answers for it, if one does."""


def _is_retired(scene: Scene) -> bool:
    return scene.tenure.notice is not None and scene.safe_s() <= 0


def _is_retired_at_once(scene: Scene) -> bool:
    return scene.stint.preempted and _is_retired(scene) and not scene.says("WANT_VACATE")


def _preempts(scene: Scene) -> bool:
    return not scene.stint.preempted and scene.says("PREEMPT")


def _preempts_unsuspended(scene: Scene) -> bool:
    """At the end of retirement PREEMPT is heard regardless, so that a drain spares no hold."""
    return _preempts(scene) and (not scene.says("WANT_SUSPEND") or _is_retired(scene))


def _may_turn(scene: Scene) -> bool:
    rested = scene.now.mono - scene.tenure.since.mono >= _SHORTEST_TURN_S
    return scene.stint.usage is not None and (rested or not scene.stint.turns)


def _suspends(scene: Scene) -> bool:
    return scene.says("WANT_SUSPEND") and scene.says("SUSPEND") and _may_turn(scene)


def _continues(scene: Scene) -> bool:
    return scene.says("CONTINUE") and _may_turn(scene)


def _has_notice(scene: Scene) -> bool:
    return scene.tenure.notice is not None


def _has_no_notice(scene: Scene) -> bool:
    return scene.tenure.notice is None


def _kills(scene: Scene) -> bool:
    return scene.says("KILL")


def _is_overdue(scene: Scene) -> bool:
    return scene.now.mono >= scene.stint.kill_at


# fmt: off
TRANSITIONS = (
    Transition((BUSY, RETIRING),       _preempts_unsuspended,  RETIRING,   "PREEMPT"),
    Transition((SUSPENDED,),           _preempts,              RETIRING,   "PREEMPT"),
    Transition((BUSY,),                _has_notice,            RETIRING),
    Transition((RETIRING,),            _has_no_notice,         BUSY),
    Transition((RETIRING, SUSPENDED),  _is_retired_at_once,    KILLING),
    Transition((RETIRING, SUSPENDED),  _is_retired,            VACATING),
    Transition((BUSY, RETIRING),       _suspends,              SUSPENDED,  "SUSPEND"),
    Transition((SUSPENDED,),           _continues,             BUSY,       "CONTINUE"),
    Transition((VACATING,),            _kills,                 KILLING,    "KILL"),
    Transition((VACATING,),            _is_overdue,            KILLING),
)
"""For a slot with a job. The first row that applies is taken, and then the table is read again."""
# fmt: on


def next_transition(scene: Scene) -> Transition | None:
    phase = scene.tenure.phase
    return next((row for row in TRANSITIONS if phase in row.sources and row.test(scene)), None)


def standing_phase(*, draining: bool, has_claims: bool, is_owner: bool) -> Phase:
    """For a slot without a claim. `has_claims` is about the whole machine."""
    if draining:
        return Phase.DRAINING if has_claims else Phase.DRAINED
    return Phase.OWNER if is_owner else Phase.UNCLAIMED
