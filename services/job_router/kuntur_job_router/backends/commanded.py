"""A site that is reached through its own commands, which run as each job's owner.

A copy has a work directory, whose name is also its tag at the site. A submit command runs at most
once for a directory, and a copy counts as never having arrived only when that command has ended,
the site does not list it, and it can no longer start.
"""

import asyncio
import contextlib
import errno
import hashlib
import logging
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from kuntur.plugins import (
    Errand,
    FilesError,
    Sighting,
    SiteContext,
    State,
    UnreachableError,
)
from kuntur_job_router.accounts import (
    AccountError,
    Accounts,
    InterruptedCallError,
    NotStartedError,
    Ran,
)
from kuntur_job_router.backends import script
from kuntur_job_router.backends.batch_system import BatchSystem, Commands, Copy, Owner, one_line
from kuntur_job_router.deputy import workdirs
from kuntur_job_router.deputy.workdirs import ACCEPTED, ATTEMPTED, LOCK, SCRATCH, SCRIPT
from kuntur_jobspec.grid import resource_fault
from kuntur_pool.parcels import FileError
from kuntur_proto.files import Piece
from kuntur_proto.jobs import Evicted, Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_proto.users import User

log = logging.getLogger(__name__)

_AT_ONCE = 4
"""Submissions to one site."""
_FIRST_PAUSE_S = 0.5
_MAX_OUTPUT_BYTES = 200 << 20
_ENDED = (State.DONE, State.GONE, State.UNKNOWN)
_BARRED = 125
_ONCE = f"""exec 9>>{LOCK} && flock 9 || exit
mkdir {ATTEMPTED} || exit {_BARRED}
"$@" && : >{ACCEPTED}"""
_NOT_RUN = (126, 127)
"""A shell's status for a command that it could not start."""

_accounts = cache(Accounts)


class CommandedSite:
    def __init__(self, context: SiteContext, system: BatchSystem) -> None:
        self._name = " ".join(context.words)
        if fault := resource_fault(self._name):
            raise ValueError(f"{fault.message}; {fault.hint}")
        self._system = system
        self._context = context
        self._last_commands = Commands.read(context.config, system.folder_knob)
        self._work_dir = context.config.text("GRID_WORK_DIR")
        if not self._work_dir.startswith(("/", "~/")):
            raise ValueError(f"GRID_WORK_DIR is '{self._work_dir}'; start it with '/' or '~/'")
        self._accounts = _accounts(context.shell)
        digest = hashlib.sha256(ascii((context.source.queue, self._name)).encode()).hexdigest()
        self._prefix = f"kuntur-{digest[:16]}-"
        self._copies: dict[int, Copy] = {}
        self._roots: dict[User, Path] = {}
        self._submitting = asyncio.Semaphore(_AT_ONCE)
        self._pause_s = _FIRST_PAUSE_S
        self._stirred = asyncio.Event()

    @property
    def _commands(self) -> Commands:
        """A reload acts at once, but one that spoils them does not strand the copies."""
        with contextlib.suppress(ValueError):
            self._last_commands = Commands.read(self._context.config, self._system.folder_knob)
        return self._last_commands

    @property
    def _period_s(self) -> float:
        return self._context.config.real("GRID_POLL_INTERVAL")

    async def recover(self, errands: Sequence[Errand]) -> Sequence[Sighting]:
        for errand in errands:
            self._add(errand.run, errand.user, errand.remote_id)
        for owner, copies in _by_owner(self._copies.values()).items():
            try:
                await self._place(owner, copies)
            except FilesError as error:
                for copy in copies:
                    _end(copy, State.UNKNOWN, error.failure)
        await self._look(self._copies.values())
        return _tell(self._copies.values())

    async def submit(self, errands: Sequence[Errand]) -> Sequence[Sighting]:
        fresh = [(e, self._add(e.run, e.user)) for e in errands if e.run not in self._copies]
        copies = [self._copies[errand.run] for errand in errands]
        try:
            async with asyncio.TaskGroup() as tasks:
                for errand, copy in fresh:
                    tasks.create_task(self._submit(errand, copy))
        except* UnreachableError as errors:
            raise errors.exceptions[0] from None
        await self._look(copy for _, copy in fresh if not copy.submission.accepted)
        self._stir()
        return _tell(copies)

    async def watch(self) -> Sequence[Sighting]:
        """Looks soon after a submit or a cancel, and then ever more rarely."""
        while not (
            changed := [c for c in self._copies.values() if c.told not in (None, c.sighting)]
        ):
            if not self._copies:
                await self._stirred.wait()
            self._stirred.clear()
            await asyncio.sleep(min(_FIRST_PAUSE_S, self._period_s))
            with contextlib.suppress(TimeoutError):
                rest_s = min(self._pause_s, self._period_s) - _FIRST_PAUSE_S
                await asyncio.wait_for(self._stirred.wait(), max(rest_s, 0))
            self._pause_s = min(2 * self._pause_s, self._period_s)
            await self._look(copy for copy in self._copies.values() if copy.told)
        return _tell(changed)

    async def cancel(self, runs: Sequence[int]) -> None:
        for copy in self._known(runs):
            copy.cancelled = True
        self._stir()

    async def fetch(self, errand: Errand) -> None:
        copy, code = self._copies[errand.run], HoldCode.TRANSFER_OUTPUT_ERROR
        await self._system.retrieve(self._as(copy.owner), copy)
        traces = await self._traces(copy)
        if traces.fault:
            reason = f"the job cannot start at '{self._name}': {one_line(traces.fault)}"
            raise FilesError(Failed(reason, HoldCode.CANNOT_CREATE_PROCESS))
        if not (ending := script.read_exit(traces.exit)):
            reason = f"the job left no results at '{self._name}': {one_line(traces.log)}"
            raise FilesError(Failed(reason, code))
        results = script.results(errand.ad, ending[0])
        sources = [source for source, _ in results if source.path in traces.returned]
        call: workdirs.PackResults | None = workdirs.PackResults(str(copy.directory), sources)
        while call:
            parcel = await self._call(copy.owner, call)
            await errand.files.stage(parcel.pieces)
            call = workdirs.PackResults(call.path, sources, parcel.rest) if parcel.rest else None
        for source, listed in results:
            if listed and source.path not in traces.returned:
                error = FileError(listed, errno.ENOENT)
                raise FilesError(error.failure("read the output", "execute", code))

    async def forget(self, runs: Sequence[int]) -> None:
        for owner, copies in _by_owner(self._known(runs)).items():
            if done := [copy for copy in copies if copy.sighting.state is State.DONE]:
                await self._system.release(self._as(owner), done)
            for copy in copies:
                self._copies.pop(copy.run, None)
                if copy.tag and copy.sighting.state is not State.UNKNOWN:
                    with contextlib.suppress(AccountError):
                        call = workdirs.RemoveWorkDir(str(copy.directory))
                        await self._accounts.call(owner, call)

    async def close(self) -> None:
        """There is no connection. A submit command that still runs holds its lock."""

    def _add(self, run: int, owner: User, remote_id: str = "") -> Copy:
        self._copies[run] = Copy(run, owner, Path(), Sighting(run, State.IDLE, remote_id))
        return self._copies[run]

    def _known(self, runs: Iterable[int]) -> list[Copy]:
        return [self._copies[run] for run in runs if run in self._copies]

    def _stir(self) -> None:
        self._pause_s = _FIRST_PAUSE_S
        self._stirred.set()

    async def _place(self, owner: User, copies: list[Copy]) -> None:
        """Gives copies their directories, and takes up any that an earlier router has left."""
        if owner not in self._roots:
            root = await self._call(owner, workdirs.OpenWorkRoot(self._work_dir, self._prefix))
            self._roots[owner] = Path(root.path)
            left = {int(run) for run in root.suffixes if run.isdecimal()} - self._copies.keys()
            strays = [self._add(run, owner) for run in left]
            copies = [*copies, *strays]
            _tell(strays)
        for copy in copies:
            copy.directory = self._roots[owner] / f"{self._prefix}{copy.run}"

    async def _submit(self, errand: Errand, copy: Copy) -> None:
        async with self._submitting:
            try:
                await self._place(copy.owner, [copy])
                argv, text = self._system.submission(errand, copy)
                await self._fill(errand, copy, script.script_for(errand.ad))
            except (ValueError, FileError) as error:
                reason = clip(f"the job cannot go to '{self._name}': {error}")
                _end(copy, State.GONE, Failed(reason, HoldCode.UNSPECIFIED))
                return
            except FilesError as error:
                _end(copy, State.GONE, error.failure)
                return
            if copy.cancelled:
                return
            once = ["/bin/sh", "-c", _ONCE, "sh", *self._commands.locate(argv)]
            ran = await self._run(copy.owner, once, text, copy.directory)
        if not (trouble := self._trouble(argv[0], ran)):
            number = re.search(rb"(?m)^\d+(\.\d+)?", ran.stdout)
            copy.submission = workdirs.Submission(accepted=True)
            copy.sighting = replace(copy.sighting, remote_id=number[0].decode() if number else "")
        elif ran.status < 0 or ran.status in _NOT_RUN or re.search(self._system.busy, trouble):
            raise UnreachableError(trouble)
        elif ran.status != _BARRED:
            copy.refusal = trouble

    async def _fill(self, errand: Errand, copy: Copy, program: bytes) -> None:
        fill = partial(workdirs.FillWorkDir, str(copy.directory))
        scratch = os.fsencode(SCRATCH)
        run = Piece(os.fsencode(SCRIPT), 0o700, data=program, crc32=zlib.crc32(program))
        await self._call(copy.owner, fill(b"", (Piece(scratch, 0o700, directory=True), run)))
        if script.moves_files(errand.ad):
            async for _, pieces in errand.files.inputs():
                await self._call(copy.owner, fill(scratch, tuple(pieces)))

    async def _look(self, copies: Iterable[Copy]) -> None:
        """One question for each owner. The site is unreachable if it answers none of them."""
        owners = _by_owner(copy for copy in copies if copy.sighting.state not in _ENDED)
        looks = (self._look_as(owner, own) for owner, own in owners.items())
        troubles = dict(zip(owners, await asyncio.gather(*looks), strict=True))
        if troubles and all(troubles.values()):
            raise UnreachableError(troubles.popitem()[1])
        for owner, trouble in troubles.items():
            if trouble:
                log.warning("cannot ask '%s' as %s: %s", self._name, owner, trouble)

    async def _look_as(self, owner: User, copies: list[Copy]) -> str:
        try:
            for copy in copies:
                if copy.submission.in_flight:
                    call = workdirs.BarSubmit(str(copy.directory))
                    copy.submission = await self._call(owner, call)
            seen = await self._system.look(self._as(owner), copies)
            for copy, sighting in zip(copies, seen, strict=True):
                if sighting:
                    copy.sighting = sighting
                elif not copy.submission.in_flight:
                    _end(copy, State.GONE, self._absence(copy))
            unwanted = [c for c in copies if c.cancelled and c.sighting.state not in _ENDED]
            if listed := [copy for copy in unwanted if copy.sighting.remote_id]:
                await self._system.cancel(self._as(owner), listed)
        except (UnreachableError, FilesError) as error:
            return str(error)
        return ""

    def _absence(self, copy: Copy) -> Evicted | Failed:
        if copy.refusal:
            reason = f"'{self._name}' refused the job: {copy.refusal}"
            return Failed(clip(reason), HoldCode.UNSPECIFIED)
        fate = "no longer has" if copy.submission.accepted else "did not get"
        return Evicted(clip(f"'{self._name}' {fate} the job"))

    def _as(self, owner: User) -> Owner:
        async def run(argv: Sequence[str]) -> str:
            ran = await self._run(owner, self._commands.locate(argv))
            if trouble := self._trouble(argv[0], ran):
                raise UnreachableError(trouble)
            return ran.stdout.decode(errors="replace")

        return Owner(run, self._traces)

    async def _traces(self, copy: Copy) -> workdirs.Traces:
        traces: workdirs.Traces = await self._call(
            copy.owner, workdirs.BarStart(str(copy.directory))
        )
        return traces

    async def _run(
        self, owner: User, argv: list[str], text: str = "", cwd: Path | None = None
    ) -> Ran:
        try:
            return await self._accounts.run(
                owner,
                argv,
                stdin=os.fsencode(text),
                timeout_s=self._commands.timeout_s,
                max_output_bytes=_MAX_OUTPUT_BYTES,
                cwd=cwd,
                env=self._commands.environment,
            )
        except NotStartedError as error:
            knob = self._system.folder_knob
            raise UnreachableError(f"cannot run {argv[0]}: {error} (see {knob})") from None
        except AccountError as error:
            raise UnreachableError(str(error)) from None

    def _trouble(self, name: str, ran: Ran) -> str:
        if ran.timed_out:
            return f"{name} took over {self._commands.timeout_s} s (GRID_COMMAND_TIMEOUT)"
        if ran.flooded:
            return f"{name} printed over {_MAX_OUTPUT_BYTES:,} bytes"
        if ran.succeeded:
            return ""
        cure = f" (see {self._system.folder_knob})" if ran.status in _NOT_RUN else ""
        return f"{name} failed: {one_line(ran.stderr or ran.stdout) or 'it said nothing'}{cure}"

    async def _call(self, owner: User, call: workdirs.WorkCall) -> Any:
        try:
            answer = await self._accounts.call(owner, call)
        except InterruptedCallError as error:
            raise UnreachableError(str(error)) from None
        except AccountError as error:
            raise FilesError(Failed(clip(str(error)), HoldCode.CANNOT_ACCESS_ACCOUNT)) from None
        if isinstance(answer, Failed):
            raise FilesError(answer)
        return answer


def _end(copy: Copy, state: State, outcome: Evicted | Failed) -> None:
    copy.sighting = replace(copy.sighting, state=state, outcome=outcome)


def _tell(copies: Iterable[Copy]) -> list[Sighting]:
    sightings = []
    for copy in copies:
        copy.told = copy.sighting
        sightings.append(copy.sighting)
    return sightings


def _by_owner(copies: Iterable[Copy]) -> dict[User, list[Copy]]:
    owners = defaultdict(list)
    for copy in copies:
        owners[copy.owner].append(copy)
    return owners
