"""What the runner asks of a deputy. Runs are known by number, and paths are relative to scratch."""

from msgspec import Struct

from kuntur_pool.parcels import Source
from kuntur_proto.files import Parcel, Piece
from kuntur_proto.jobs import Evicted, Exited, Failed, Outcome, Usage
from kuntur_proto.tail import Excerpt
from kuntur_proto.wire import Message

SCRATCH_ROOT = "_KUNTUR_SCRATCH_ROOT"
"""In a deputy's environment: its own directory, in which each run has one named by its number."""

CGROUP = "_KUNTUR_CGROUP"
"""Likewise the path of its cgroup, if it is to have one."""

HOLD_S = 30.0
"""How long a follower has to read on after a run has ended."""

JOB_AD = b".job.ad"
MACHINE_AD = b".machine.ad"


class Limits(Struct, frozen=True):
    cpus: int = 1
    memory_mib: int = 0
    """0 for none."""
    disk_kib: tuple[int, ...] = ()
    """The sizes of scratch at which a policy is likely to act."""


class Launcher(Struct, frozen=True):
    """A program that starts the job's own, and exits with `code` also when it fails to."""

    argv: list[bytes]
    """Takes the place of the program's."""
    workspace: bytes
    """A directory that is made for it."""
    code: int
    check: list[bytes]
    """A command that then fails too, and says why."""
    failure: Failed
    """Its words are added to the reason."""


class Program(Struct, frozen=True):
    argv: list[bytes]
    environment: dict[bytes, bytes]
    directory: bytes
    """Where it starts. The program and the three streams are relative to this."""
    stdin: bytes
    stdout: bytes
    stderr: bytes
    transferred: bool
    """The program is our copy, and is made executable."""
    ads: dict[bytes, bytes]
    resumed: bool = False
    """It goes on from a checkpoint, and so do its stdout and stderr."""
    limits: Limits = Limits()
    launcher: Launcher | None = None


class Unpack(Message, frozen=True):
    run: int
    pieces: tuple[Piece, ...]
    restored: bool = False
    """From a checkpoint: the job has made these files, so they count as its outputs."""


class Recall(Message, frozen=True):
    """Copies an input from the cache. Answered with `Recalled`."""

    run: int
    version: str


class Keep(Message, frozen=True):
    """Copies the input that has just been unpacked under these names to the cache."""

    run: int
    version: str
    names: list[bytes]
    most_bytes: int


class Execute(Message, frozen=True):
    """Answered with `Finished` when no process of the run is left."""

    run: int
    program: Program
    deadline: float
    keep_scratch: bool


class Lend(Message, frozen=True):
    """The first half of an `Execute` whose process another will start.

    The deputy prepares scratch, opens the three streams, and sends them to the socket at `address`.
    """

    execute: Execute
    address: bytes
    shown: list[bytes]
    """What that process will be shown, and the account must therefore be able to reach."""
    uid: int
    gid: int
    """Of that process. Root's deputy gives it the scratch directory."""


class Adopt(Message, frozen=True):
    """The second half. The outcome in `Finished` says nothing: only a parent learns it."""

    execute: Execute
    pid: int | None
    """None if it has ended already."""


class Signal(Message, frozen=True):
    run: int
    number: int


class Pause(Message, frozen=True):
    """Stops all of the run's processes, or lets them go on, as does a `Signal`."""

    run: int
    paused: bool


class ListOutputs(Message, frozen=True):
    """Answered with `Outputs`. Without `listed`, they are the new and changed files."""

    run: int
    streams: list[bytes]
    listed: list[Source] | None


class Pack(Message, frozen=True):
    """Answered with the first `Parcel` of `sources`, or with the next one."""

    run: int
    sources: list[Source] | None = None


class Peek(Message, frozen=True):
    """Answered with an `Excerpt`. With `hold`, the file stays readable a while if it is removed."""

    path: bytes
    start: int
    hold: bool = False


class Clear(Message, frozen=True):
    """Ends the run's processes and removes its scratch directory."""

    run: int


class Progress(Message, frozen=True):
    """A notice that the run's process exists."""

    run: int
    usage: Usage
    ending: Exited | None = None
    """The program has ended so, and its scratch is slow to measure or remove."""
    pid: int | None = None


class Finished(Message, frozen=True):
    outcome: Outcome
    usage: Usage
    out_of_memory: bool = False
    """The kernel has killed it, or a part of it, at its limit."""


class Outputs(Message, frozen=True):
    sources: list[Source]
    """Those that exist."""
    missing: Failed | None


class Recalled(Message, frozen=True):
    found: bool


class Done(Message, frozen=True):
    pass


Call = (
    Unpack
    | Recall
    | Keep
    | Execute
    | Lend
    | Adopt
    | Signal
    | Pause
    | ListOutputs
    | Pack
    | Peek
    | Clear
)
Answer = Progress | Finished | Outputs | Parcel | Recalled | Excerpt | Done | Failed | Evicted
