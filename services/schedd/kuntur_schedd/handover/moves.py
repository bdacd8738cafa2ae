"""From a router's moves to records. A move that would change nothing makes none."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from msgspec.structs import replace

from kuntur_classad import AdTable, ClassAd, Expr, Stored
from kuntur_pool.manifest import FILE_ATTRIBUTES
from kuntur_proto.claims import Boot, Slot
from kuntur_proto.commands import FIXED_ATTRIBUTES
from kuntur_proto.decisions import Decision
from kuntur_proto.handover import OUTPUT_ATTRIBUTES, Close, EditInPlace, Mirror, Take
from kuntur_proto.jobs import EXPANDED, Exited, JobStatus, Resources
from kuntur_proto.reasons import clip
from kuntur_proto.slots import RESOURCES
from kuntur_schedd import attributes
from kuntur_schedd.admission import soundness
from kuntur_schedd.admission.rules import Limit
from kuntur_schedd.admission.wording import refusal
from kuntur_schedd.handover.gate import SiteMatch
from kuntur_schedd.likeness import Likeness
from kuntur_schedd.queue import Job, Queue, Run, overlay
from kuntur_schedd.records import CopySeen, Handed, JobsJudged, RunAssigned
from kuntur_schedd.substitution import with_fixed_files

_NO_BOOT = Boot("", "")
_MOST_NAME_CHARS = 500
_MOST_IGNORED = 20
_REQUESTS = [f"Request{name}" for name in RESOURCES]
_ROUTES_MAY_EDIT = frozenset(map(str.lower, ("JobUniverse", *attributes.OF_COPY)))


@lru_cache(maxsize=1024)
def essence(decision: Decision) -> Decision:
    """Without the figures that move as other jobs come and go."""
    verdicts = (replace(v, count=None, rate=None, until=None) for v in decision.verdicts)
    return replace(decision, verdicts=tuple(verdicts))


def is_news(job: Job, decision: Decision, trouble: str) -> bool:
    if job.itinerary is None:
        return True
    last = job.itinerary.legs[-1]
    if last.attempt or last.decision is None or last.trouble != trouble:
        return True
    return essence(last.decision) != essence(decision)


def assignment(
    queue: Queue, job: Job, take: Take, site: SiteMatch | None, at: float
) -> RunAssigned:
    """The claim names the run's staged outputs, so it must differ from any other queue's."""
    ad, router = job.ad(), queue.router
    name = clip(" ".join(take.destination), _MOST_NAME_CHARS)
    slot = Slot(f"router {router.queue_id}", name, attributes.requested(ad, Resources()))
    assigned = RunAssigned(
        at,
        queue.last_run + 1,
        job.id,
        "",
        _NO_BOOT,
        slot,
        0.0,
        substitutions=site.substitutions if site else None,
        charge=site.charge if site else None,
        handed=Handed(router.name, take.destination, take.decision),
    )
    return with_fixed_files(ad, assigned)


def count_alike(first: Job, siblings: Iterable[Job]) -> int:
    """How many of them, up to the first that differs, would get the same `assignment` and leg."""
    ad = first.ad()
    reads = ad.references(_REQUESTS)
    if reads.volatile or reads.dynamic or Expr in map(type, map(ad.lookup, FILE_ATTRIBUTES)):
        return 0
    likeness, kinds = Likeness[bool](), _kinds(first)
    likeness.note(first, reads.my, True)

    def is_alike(job: Job) -> bool:
        same_past = job.changes is first.changes and job.itinerary == first.itinerary
        return same_past and _kinds(job) == kinds and bool(likeness.recall(job))

    return sum(1 for _ in takewhile(is_alike, siblings))


def _kinds(job: Job) -> list[type]:
    """An expression may stand where a sibling has the name of a file."""
    return list(map(type, job.row))


def edit(job: Job, move: EditInPlace, limit: Limit, at: float) -> JobsJudged | None:
    """Raises RefusedError if the job would be unsound."""
    ad = job.ad()
    changes, unset = _differences(ad, move.attributes), tuple(n for n in move.unset if n in ad)
    if not changes and not unset:
        return None
    edited = {name.lower() for name in (*changes, *unset)}
    for name in (*changes, *unset):
        key = name.lower()
        if (key in FIXED_ATTRIBUTES or attributes.is_kept(key)) and key not in _ROUTES_MAY_EDIT:
            raise refusal(f"a route cannot change a job's {name} in place")
    after = AdTable(overlay(ad, changes | dict.fromkeys(unset)), (), [()])
    soundness.check_syntax(AdTable(ClassAd(changes), (), [()]))
    soundness.check_size(after, limit)
    soundness.check_forms(after, edited)
    return JobsJudged(at, [job.id], move.decision, attributes=ClassAd(changes), unset=unset)


def sighting(run: Run, move: Mirror, at: float) -> CopySeen | None:
    """Usage alone is no reason for a record."""
    before = run.seen or CopySeen(at, run.number)
    runs = move.status in (JobStatus.RUNNING, JobStatus.SUSPENDED)
    taken, ignored = _mirrored(run, move.attributes)
    substitutions = before.substitutions
    if move.output_names and (named := move.output_names.project(OUTPUT_ATTRIBUTES)):
        substitutions = ClassAd({EXPANDED + name: value for name, value in named.items()})
    seen = CopySeen(
        before.at,
        run.number,
        clip(move.remote_id, _MOST_NAME_CHARS) or before.remote_id,
        move.status if runs else JobStatus.IDLE,
        max(move.starts, before.starts + (runs and not run.started)),
        clip(move.host, _MOST_NAME_CHARS) or before.host,
        move.trouble,
        taken,
        before.usage,
        substitutions,
        tuple(dict.fromkeys((*before.ignored, *ignored)))[:_MOST_IGNORED],
    )
    return None if seen == before else replace(seen, at=at, usage=run.usage)


def last_sighting(run: Run, move: Close, at: float) -> CopySeen | None:
    """A copy may have come and gone between two looks."""
    before = run.seen or CopySeen(at, run.number)
    ran = isinstance(move.outcome, Exited) or (move.started and not before.starts)
    status = JobStatus.RUNNING if ran else before.status
    mirror = Mirror(run.number, "", status, attributes=move.attributes, trouble=before.trouble)
    return sighting(run, mirror, at)


def _mirrored(run: Run, offered: ClassAd | None) -> tuple[ClassAd | None, list[str]]:
    """The changes, and the names of those that are left out.

    The job's identity, the schedd's record of it and the places of its files stay.
    """
    if not offered or not (changes := _differences(ad := run.job.ad(), offered)):
        return None, []
    fixed = FIXED_ATTRIBUTES | ad.references(FILE_ATTRIBUTES).my | {"userlog"}
    ignored = [n for n in changes if n.lower() in fixed or attributes.is_kept(n.lower())]
    for name in ignored:
        del changes[name]
    return ClassAd(changes) or None, [clip(name, _MOST_NAME_CHARS) for name in ignored]


def _differences(ad: ClassAd, offered: ClassAd) -> dict[str, Stored]:
    return {
        name: value
        for name, value in offered.items()
        if (old := ad.get(name)) != value or type(old) is not type(value)
    }
