"""What a client's last submission to a schedd has learnt, so that its next need not ask."""

from kuntur_bus.clock import monotonic
from kuntur_classad import ClassAd
from kuntur_proto.commands import ClusterReserved

_SAMPLE_LASTS_S = 30.0
_MOST_JOBS = 100
"""After a wrong guess they are built again."""


class Precedent:
    def __init__(self) -> None:
        self.sample: list[ClassAd] | None = None
        self._sampled_at = 0.0
        self._next: ClusterReserved | None = None
        self._is_alone = False
        """Nobody else has taken a cluster between the last two submissions."""

    def guess(self, jobs: int) -> ClusterReserved | None:
        """What the schedd would reserve, if that is likely and `sample` is recent."""
        is_recent = bool(self.sample) and monotonic() - self._sampled_at < _SAMPLE_LASTS_S
        if not (self._is_alone and is_recent and jobs <= _MOST_JOBS):
            return None
        self._is_alone = False  # Of simultaneous submissions, only one can be right.
        return self._next

    def note_sample(self, sample: list[ClassAd] | None) -> None:
        self.sample, self._sampled_at = sample, monotonic()

    def note_queued(self, reserved: ClusterReserved, is_spooled: bool) -> None:
        """Uploads need a real reservation."""
        self._is_alone = not is_spooled and self._next in (None, reserved)
        self._next = ClusterReserved(reserved.cluster + 1, reserved.view)
