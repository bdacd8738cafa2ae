"""Sending a submission's inputs to the schedd's spool, and telling when that is needed."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kuntur.link import ANSWER_S, Link
from kuntur_classad import AdTable, ClassAd, Diagnostic, InputError, Stored
from kuntur_jobspec import SubmitFile
from kuntur_jobspec.checks.submission import Submission
from kuntur_pool import manifest
from kuntur_pool.parcels import FileError, Packer, Source
from kuntur_pool.views import own_view
from kuntur_proto import files
from kuntur_proto.commands import ClusterReserved, ReservationLost
from kuntur_proto.spool import LookAt, Seen, SpooledInput, Upload
from kuntur_proto.subjects import Address

_STREAMING = ("StreamOut", "StreamErr")
_WRITTEN = ("Out", "Err", "TransferOutputRemaps")


async def is_needed(link: Link, schedd: Address, reserved: ClusterReserved, jobs: AdTable) -> bool:
    """Whether the schedd cannot see the first job's folders. On one machine, nothing is asked."""
    if (reserved.view and reserved.view == own_view()) or _first_in_place(jobs) is not None:
        return False
    for folder in _folders(jobs.ad(0)):
        with _landmark(folder) as landmark:
            seen: Seen = await link.ask(schedd, landmark, Seen, answer_s=3 * ANSWER_S)
        if not seen.same:
            return True
    return False


def prepare(file: SubmitFile, jobs: AdTable) -> tuple[AdTable, list[Diagnostic]]:
    """The jobs as they are spooled, and warnings. Raises InputError if they cannot be."""
    submission = Submission(file, jobs)
    if (job := _first_in_place(jobs)) is not None:
        place = submission.place("ShouldTransferFiles", job, "should_transfer_files")
        message = "a job with 'should_transfer_files = NO' cannot be spooled"
        raise InputError(Diagnostic(message, place, "remove this line, or leave out --spool"))
    for attribute in _WRITTEN:
        for value, job in submission.values(attribute).items():
            if "$$(" in str(value):
                raise InputError(_left_to_the_match(submission, attribute, job, str(value)))
    warnings = [
        Diagnostic(
            "a spooled job's output is not streamed",
            submission.place(attribute, job),
            "'kuntur tail' shows it while the job runs",
            "warning",
        )
        for attribute in _STREAMING
        for value, job in submission.values(attribute).items()
        if value is True
    ]
    settings: dict[str, Stored] = dict.fromkeys(_STREAMING, False)
    return _with_shared(jobs, settings | {"ShouldTransferFiles": "YES"}), warnings[:1]


async def upload(
    link: Link, schedd: Address, key: str, cluster: int, file: SubmitFile, jobs: AdTable
) -> tuple[SpooledInput, ...] | None:
    """Sends each input once, however many jobs name it. None if the reservation was lost."""
    index: list[SpooledInput] = []
    part = 0
    try:
        for source in _sources(Submission(file, jobs)):
            first, packer, more = part, Packer([source]), True
            while more:
                parcel = await asyncio.to_thread(packer.pack)
                request = Upload(key, cluster, part, parcel.pieces)
                answer = await link.ask(schedd, request, files.Stored | ReservationLost)
                if isinstance(answer, ReservationLost):
                    return None
                part, more = part + 1, parcel.rest is not None
            index.append(SpooledInput(source.path, source.name, first, part))
    except FileError as error:
        message = f"cannot spool the input '{os.fsdecode(error.path)}': {error}"
        hint = "nothing was queued; spooled inputs are read when the jobs are submitted"
        raise InputError(Diagnostic(message, hint=hint)) from None
    return tuple(index)


def _sources(submission: Submission) -> dict[Source, None]:
    jobs = submission.jobs
    alike = jobs.ad(0).references(manifest.FILE_ATTRIBUTES).my.isdisjoint(submission.columns)
    sources: dict[Source, None] = {}
    for job in range(1 if alike else len(jobs)):
        for source in manifest.inputs(jobs.ad(job)):
            if b"$$(" in source.path:
                name = os.fsdecode(source.path)
                attribute = (
                    "Cmd" if source == manifest.sent_program(jobs.ad(job)) else "TransferInput"
                )
                raise InputError(_left_to_the_match(submission, attribute, job, name))
            sources[source] = None
    return sources


def _left_to_the_match(submission: Submission, attribute: str, job: int, name: str) -> Diagnostic:
    message = f"'{name}' depends on the machine, which the files of a spooled job cannot"
    return Diagnostic(message, submission.place(attribute, job), "name the file without $$()")


def _first_in_place(jobs: AdTable) -> int | None:
    varies = "shouldtransferfiles" in map(str.lower, jobs.columns)
    modes = (
        jobs.ad(job).string("ShouldTransferFiles") for job in range(len(jobs) if varies else 1)
    )
    return next((job for job, mode in enumerate(modes) if mode.upper() == "NO"), None)


def _with_shared(jobs: AdTable, settings: dict[str, Stored]) -> AdTable:
    shared: ClassAd = jobs.shared.copy()
    shared.update(settings)
    kept = [index for index, name in enumerate(jobs.columns) if name not in shared]
    rows = [tuple(row[index] for index in kept) for row in jobs.rows]
    return AdTable(shared, tuple(jobs.columns[index] for index in kept), rows)


def _folders(job: ClassAd) -> list[bytes]:
    """Its directory may be shared while that of its output is not, as /tmp for `kuntur run`."""
    initial, output = Path(job.string("Iwd")), Path(job.string("Out")).parent
    is_apart = output.is_absolute() and {initial, Path("/dev")}.isdisjoint(
        (output, *output.parents)
    )
    folders = [initial, output] if is_apart and os.access(output, os.W_OK) else [initial]
    return [manifest.raw(str(folder)) for folder in folders]


@contextlib.contextmanager
def _landmark(directory: bytes) -> Iterator[LookAt]:
    """A new file, since two containers of one image have directories that only look the same."""
    with contextlib.ExitStack() as made:
        path = directory
        with contextlib.suppress(OSError):
            probe = tempfile.NamedTemporaryFile(dir=directory, prefix=b".kuntur-probe-")  # noqa: SIM115
            path = os.fsencode(made.enter_context(probe).name)
        try:
            inode = os.stat(path).st_ino
        except OSError as error:
            message = f"cannot use the directory '{os.fsdecode(directory)}': {error.strerror}"
            raise InputError(Diagnostic(message)) from None
        yield LookAt(path, inode)
