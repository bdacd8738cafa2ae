"""What the routes would make of a job, for `kuntur routes test`."""

from collections.abc import Mapping

from kuntur_classad import ClassAd, InputError
from kuntur_jobspec.routes.table import Load, RouteTable
from kuntur_proto.jobs import JobStatus
from kuntur_proto.reasons import clip
from kuntur_proto.routing import Trial


def try_routes(
    table: RouteTable, job: ClassAd, loads: Mapping[str, Load], now: float, turn: int = 0
) -> Trial:
    """The job counts as idle, whatever has become of it."""
    job = ClassAd({"JobStatus": JobStatus.IDLE}, job)
    decision = table.decide(job, loads, now, turn)
    if decision.chosen is None:
        return Trial(decision)
    try:
        routed = table.copy_of(job, decision.chosen, now)
    except InputError as error:
        return Trial(decision, error=clip(str(error)))
    notes = tuple(clip(str(warning)) for warning in routed.warnings)
    return Trial(decision, routed.ad, routed.in_place, notes=notes)
