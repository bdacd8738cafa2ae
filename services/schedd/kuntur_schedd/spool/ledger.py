"""Which bundles the queue needs. Part of the replayed state, and a stored format.

A bundle is stored before a record names it. One that no record names belongs to an upload or to
an open run, or it is garbage. No name is ever used again, so garbage stays garbage.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from kuntur_proto.jobs import JobId
from kuntur_proto.spool import SpooledOutputs
from kuntur_schedd.outbox import Notice

_REMEMBERED_EXPIRIES = 10_000


class Bundle(Struct, frozen=True):
    name: str
    parts: int
    size_bytes: int


def upload_name(epoch: int, number: int) -> str:
    return f"in-{epoch}-{number}"


def outputs_name(run: int) -> str:
    return f"run-{run}-out"


def checkpoint_name(run: int, number: int) -> str:
    return f"run-{run}-{number}"


def parse_name(name: str) -> tuple[int, int | None]:
    """The run that writes this bundle (0 for none), and the checkpoint that it is, if any."""
    match = re.fullmatch(r"run-([0-9]+)-(?:out|([0-9]+))", name)
    return (int(match[1]), int(match[2]) if match[2] else None) if match else (0, None)


def outputs_bundle(outputs: SpooledOutputs) -> Bundle:
    return Bundle(outputs_name(outputs.run), outputs.parts, outputs.size_bytes)


class Checkpoint(Struct, frozen=True):
    owner: str
    run: int
    number: int
    bundle: Bundle
    count: int
    """Of the job's checkpoints so far."""


class Sandbox(Struct):
    """A spooled cluster's files. It outlasts the cluster while anything waits to be fetched."""

    owner: str
    inputs: Bundle | None
    index: dict[tuple[bytes, bytes], tuple[int, int]]
    """The first and the end of each input's parts, by its path and name."""
    outputs: dict[int, SpooledOutputs] = {}
    """By run."""
    notices: list[Notice] = []
    """For the user logs."""
    finished_at: float | None = None
    """When the last of its jobs left the queue."""


class LedgerImage(Struct, frozen=True):
    sandboxes: dict[int, Sandbox] = {}
    checkpoints: dict[JobId, Checkpoint] = {}
    expired: dict[int, float] = {}


@dataclass(slots=True)
class Ledger:
    sandboxes: dict[int, Sandbox] = field(default_factory=dict)
    """By cluster."""
    checkpoints: dict[JobId, Checkpoint] = field(default_factory=dict)
    expired: dict[int, float] = field(default_factory=dict)
    """When the latest clusters lost outputs that nobody had fetched."""
    named: set[str] = field(default_factory=set)
    used_bytes: Counter[str] = field(default_factory=Counter)
    """By owner."""

    @classmethod
    def restore(cls, image: LedgerImage) -> "Ledger":
        ledger = cls(expired=image.expired)
        for job, checkpoint in image.checkpoints.items():
            ledger.keep_checkpoint(job, checkpoint)
        for cluster, sandbox in image.sandboxes.items():
            ledger.open_sandbox(cluster, sandbox)
        return ledger

    def image(self) -> LedgerImage:
        return LedgerImage(self.sandboxes, self.checkpoints, self.expired)

    def is_newer(self, job: JobId, run: int, number: int) -> bool:
        """Whether this checkpoint would come after the one that the job has."""
        kept = self.checkpoints.get(job)
        return kept is None or (run, number) > (kept.run, kept.number)

    def finished_before(self, at: float) -> tuple[int, ...]:
        return tuple(
            cluster
            for cluster, sandbox in self.sandboxes.items()
            if sandbox.finished_at is not None and sandbox.finished_at < at
        )

    def open_sandbox(self, cluster: int, sandbox: Sandbox) -> None:
        self.sandboxes[cluster] = sandbox
        for bundle in _bundles(sandbox):
            self._add(sandbox.owner, bundle)

    def keep_checkpoint(self, job: JobId, checkpoint: Checkpoint) -> None:
        self._drop_checkpoint(job)
        self.checkpoints[job] = checkpoint
        self._add(checkpoint.owner, checkpoint.bundle)

    def keep_outputs(self, outputs: SpooledOutputs) -> None:
        sandbox = self.sandboxes[outputs.job.cluster]
        sandbox.outputs[outputs.run] = outputs
        self._add(sandbox.owner, outputs_bundle(outputs))

    def on_job_left(self, job: JobId, *, last: bool, at: float) -> None:
        self._drop_checkpoint(job)
        if last and (sandbox := self.sandboxes.get(job.cluster)):
            if sandbox.inputs:
                self._drop(sandbox.owner, sandbox.inputs)
            sandbox.inputs, sandbox.index, sandbox.finished_at = None, {}, at
            self._close_if_empty(job.cluster)

    def on_fetched(self, cluster: int, runs: tuple[int, ...], log_mark: int) -> None:
        sandbox = self.sandboxes[cluster]
        for run in runs:
            if outputs := sandbox.outputs.pop(run, None):
                self._drop(sandbox.owner, outputs_bundle(outputs))
        if log_mark:
            sandbox.notices = [notice for notice in sandbox.notices if notice.number > log_mark]
        self._close_if_empty(cluster)

    def on_expired(self, cluster: int, at: float) -> None:
        sandbox = self.sandboxes.pop(cluster)
        for bundle in _bundles(sandbox):
            self._drop(sandbox.owner, bundle)
        self.expired[cluster] = at
        if len(self.expired) > _REMEMBERED_EXPIRIES:
            del self.expired[next(iter(self.expired))]

    def _add(self, owner: str, bundle: Bundle) -> None:
        self.named.add(bundle.name)
        self.used_bytes[owner] += bundle.size_bytes

    def _drop(self, owner: str, bundle: Bundle) -> None:
        self.named.remove(bundle.name)
        self.used_bytes[owner] -= bundle.size_bytes

    def _drop_checkpoint(self, job: JobId) -> None:
        if checkpoint := self.checkpoints.pop(job, None):
            self._drop(checkpoint.owner, checkpoint.bundle)

    def _close_if_empty(self, cluster: int) -> None:
        sandbox = self.sandboxes[cluster]
        if sandbox.finished_at is not None and not sandbox.outputs and not sandbox.notices:
            del self.sandboxes[cluster]


def _bundles(sandbox: Sandbox) -> Iterator[Bundle]:
    if sandbox.inputs:
        yield sandbox.inputs
    yield from map(outputs_bundle, sandbox.outputs.values())
