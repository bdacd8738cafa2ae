"""Between a job router and the schedd whose jobs it sends elsewhere. The router always asks.

A *handover* is a run of the job that the router holds in place of a startd. It is committed before
any copy exists, has no lease, and is closed only by the router, once no copy can run. A routed job
and a grid job are handed over in the same way.
"""

from typing import NamedTuple

from kuntur_classad import ClassAd
from kuntur_proto.decisions import Decision
from kuntur_proto.jobs import Count, JobId, JobStatus, Outcome, Seconds, Usage
from kuntur_proto.reasons import Reason
from kuntur_proto.wire import Message

HANDOVER_CLAIM = "router"
"""The claim under which a router sends `FetchInputs` and `StageOutputs` for a handover."""

OUTPUT_ATTRIBUTES = ("Out", "Err", "TransferOutput", "TransferOutputRemaps")


class Fence(NamedTuple):
    """Rises with every `Attach` to a queue, across restarts of its schedd."""

    epoch: Count
    number: Count


class Attach(Message, frozen=True):
    """Takes over from whichever router served this queue, and starts the watch afresh."""

    name: str
    """JOB_ROUTER_NAME."""
    wants: str
    """An expression. Idle jobs for which it is true do not start here before their verdict."""
    reserves: str = "false"
    """Another. Those for which it is true go on waiting even if the router falls silent."""


class Attached(Message, frozen=True):
    fence: Fence
    queue: str
    """No other queue has this id, in any pool, nor a later one of the same name."""
    view: str
    """As in `ClusterReserved`."""
    visited: tuple[tuple[str, ...], ...] = ()
    """Where grid jobs have gone lately. An earlier router may have left copies there."""


class Detached(Message, frozen=True):
    """The fence is not the latest: the schedd has restarted, or another router has attached."""


class Watch(Message, frozen=True):
    """Answered with `Changes` as soon as any are committed, and also tells that the router lives.

    The first pages hold every job that concerns the router, those with a handover first.
    """

    fence: Fence
    seen: Count
    """The number of the last `Changes` that arrived. Asking again gives what was missed."""
    wait_s: Seconds


class Handover(Message, frozen=True):
    run: Count
    destination: tuple[str, ...]
    """The words of a grid resource, such as `kuntur batch` or `batch slurm`."""
    route: str | None = None
    """None for a grid job."""
    remote_id: str = ""
    recalled: Reason | None = None
    """The job was held, removed or vacated: end the copy, and then `Close`."""


class WatchedJob(Message, frozen=True):
    """Idle and wanted, an idle grid job that knows its site, or handed over."""

    id: JobId
    revision: Count
    """Differs after any change but those that `Pass` and `Mirror` make."""
    own: ClassAd
    """What it does not share with its cluster. A grid job's `$$()` are filled in."""
    dropped: tuple[str, ...] = ()
    spooled: bool = False
    handover: Handover | None = None


class Changes(Message, frozen=True):
    number: Count
    clusters: dict[int, ClassAd]
    """The shared ads of the jobs in this message."""
    jobs: tuple[WatchedJob, ...] = ()
    gone: tuple[JobId, ...] = ()
    """No longer the router's concern. If one had a handover, it was removed by force."""
    caught_up: bool = True


class Pass(Message, frozen=True):
    """No route takes the job now. Unless the decision waits, it may start here meanwhile."""

    job: JobId
    revision: Count
    decision: Decision
    trouble: Reason = ""
    """Why the chosen route could not have it, such as a hook's failure. Then it waits too."""


class Take(Message, frozen=True):
    """Opens a handover, if the job is still idle at this revision."""

    job: JobId
    revision: Count
    destination: tuple[str, ...]
    decision: Decision | None = None
    """None for a grid job."""


class EditInPlace(Message, frozen=True):
    """If it changes nothing, or this route has just edited the job, it counts as a `Pass`."""

    job: JobId
    revision: Count
    decision: Decision
    attributes: ClassAd
    unset: tuple[str, ...] = ()


class Mirror(Message, frozen=True):
    """How the copy stands now."""

    run: Count
    remote_id: str = ""
    status: JobStatus = JobStatus.IDLE
    """Idle, running or suspended."""
    starts: Count = 0
    """How often it has started."""
    host: str = ""
    usage: Usage = Usage()
    attributes: ClassAd | None = None
    """Further ones to set in the job: not its identity, bookkeeping or the names of its files."""
    trouble: Reason = ""
    """What stands in the way now, such as a site that does not answer."""
    output_names: ClassAd | None = None
    """Of `OUTPUT_ATTRIBUTES`, those whose `$$()` the copy's machine has filled in."""


class Close(Message, frozen=True):
    """No copy runs, nor ever will. `Evicted` makes the job idle again, and `Failed` holds it."""

    run: Count
    outcome: Outcome
    started: bool = False
    usage: Usage = Usage()
    outputs: tuple[str, ...] = ()
    """As in `Ended`."""
    attributes: ClassAd | None = None


Move = Pass | Take | EditInPlace | Mirror | Close


class Steer(Message, frozen=True):
    """Answered with `Steered` once all is committed. A stale or repeated move does nothing.

    What came of a move shows in `Changes`.
    """

    fence: Fence
    moves: tuple[Move, ...]


class Steered(Message, frozen=True):
    pass


HandoverRequest = Attach | Watch | Steer
