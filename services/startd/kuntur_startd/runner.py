"""Carries out the core's instructions: it keeps the watchdog and the deputies that run the jobs."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import logging
import os
import socket
import stat
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from kuntur_bus.clock import monotonic
from kuntur_bus.service import Shell
from kuntur_config import Config
from kuntur_pool.accounts import Account, AccountError, find_account
from kuntur_pool.deputy import (
    IDLE_S,
    Deputy,
    DeputyLostError,
    start_module,
    until_exit,
)
from kuntur_pool.log_lines import about
from kuntur_proto.claims import Boot, Ended, Started
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode, JobId, Outcome
from kuntur_proto.reasons import clip
from kuntur_proto.users import User, owner_of
from kuntur_startd.cgroups import house_deputy
from kuntur_startd.deputy.calls import CGROUP, SCRATCH_ROOT, Answer, Progress
from kuntur_startd.execution import Execution
from kuntur_startd.executors.images import image_of
from kuntur_startd.facilities import Facilities
from kuntur_startd.instructions import Extend, Halt, Launch, RunKey, Suspend
from kuntur_startd.processes import MARK
from kuntur_startd.suspects import Suspects
from kuntur_startd.tailing import Window
from kuntur_startd.watchdog import SPARE_EXECUTE, labelled

log = logging.getLogger(__name__)

_WATCHDOG_RESTART_S = 0.1
_MOURNING_S = 1.0
"""Before the runs of a dead deputy are reported, since they would be started again at once."""
_DIED = "the process that supervises the job on the execute machine died"


class _PostKey(NamedTuple):
    schedd: str
    owner: User
    cgroup_prefix: str
    suspects: int


@dataclass(slots=True)
class _Post:
    """A deputy, which serves one owner of one schedd, and its runs."""

    deputy: Deputy
    mark: str
    label: Path
    directory: bytes
    runs: dict[int, Execution]
    vacated: asyncio.Event = field(default_factory=asyncio.Event)
    """The deputy is gone, and so are the processes and files of its runs."""
    hold: Failed | None = None
    """For its only run, if that is taken to have killed it."""


class Runner:
    def __init__(
        self,
        shell: Shell,
        *,
        boot: Boot,
        execute: Path,
        config: Config,
        report: Callable[[str, Started | Ended], None],
        on_probed: Callable[[], None] = lambda: None,
        on_exit: Callable[[RunKey], None] = lambda key: None,
        on_pid: Callable[[RunKey, int | None], None] = lambda key, pid: None,
    ) -> None:
        """`on_probed` says that the attributes of `facilities` may have changed.

        `on_exit` says that a run's program has finished, and only its outputs are left to send.
        `on_pid` names the program's process, before each report of its progress.
        """
        self._shell = shell
        self._execute = execute.absolute()
        self._is_execute_chosen = bool(config.origin("EXECUTE"))
        self._report = report
        self._home_mark = _mark("", boot.home, 12)
        self._boot_mark = _mark(self._home_mark, boot.id, 8)
        self.facilities = Facilities(self._execute, config, self._home_mark)
        self._on_probed = on_probed
        self._on_exit = on_exit
        self._on_pid = on_pid
        self._deadlines: dict[str, float] = {}
        self._posts: dict[_PostKey, _Post] = {}
        self._suspects = Suspects()
        self._runs: dict[RunKey, Execution] = {}
        self._run_ended = asyncio.Event()
        self._numbers = itertools.count(1)
        self._watchdog: asyncio.StreamWriter | None = None
        self._stopping = False

    async def start(self) -> None:
        """Returns when nothing is left of this home's earlier boots."""
        self._execute.mkdir(parents=True, exist_ok=True)
        await self.facilities.clean_up(self._home_mark)
        await self.facilities.probe()
        self._shell.spawn(self.facilities.keep_probing(self._after_probe))
        self._shell.spawn(self._keep_watchdog(await self._start_watchdog()))
        self._shell.every(IDLE_S, self._dismiss_idle)

    async def stop(self) -> None:
        """Kills what still runs, and returns when it is gone and reported."""
        self._stopping = True
        posts = list(self._posts.values())
        for post in posts:
            post.deputy.dismiss()
        for post in posts:
            await post.vacated.wait()
        while self._runs:
            self._run_ended.clear()
            await self._run_ended.wait()
        if self._watchdog:
            self._watchdog.close()

    @property
    def script_variables(self) -> dict[str, str]:
        """With these in its environment, a process does not outlive the startd."""
        return {MARK: f"{self._boot_mark}script."}

    def extend(self, extend: Extend) -> None:
        self._deadlines[extend.schedd] = extend.deadline
        self._tell_deadline(extend.schedd)

    def launch(self, launch: Launch) -> None:
        schedd = launch.key.schedd
        log.info("run %d begins", launch.key.run, extra=about(schedd, launch.job))
        executor = self.facilities.executors.choose(launch.ad)
        if isinstance(executor, Failed):
            self._refuse(launch, executor)
            return
        user = User(launch.account) if launch.account else owner_of(launch.ad)
        post = self._post(schedd, user, launch.job)
        if not isinstance(post, _Post):
            self._refuse(launch, post)
            return
        # Neither a container nor an assigned account shares the owner's files unasked.
        if (executor and image_of(launch.ad)) or post.deputy.account.is_assigned:
            in_place = launch.ad.string("ShouldTransferFiles").upper() == "NO"
            launch = replace(launch, transfer=not in_place)
        number = next(self._numbers)
        scratch = b"%b/%d" % (post.directory, number)
        post.runs[number] = self._runs[launch.key] = Execution(
            self._shell,
            launch,
            post.deputy,
            number,
            scratch,
            partial(self._deadline, schedd),
            partial(self._on_exit, launch.key),
        )
        if executor:
            post.runs[number].contain(executor, self.facilities.probe_wanted.set)
        self._shell.spawn(self._see_through(post, number))

    def halt(self, halt: Halt) -> None:
        if run := self._runs.get(halt.key):
            run.halt(halt.reason, halt.grace_s, halt.status)

    def suspend(self, suspend: Suspend) -> None:
        if run := self._runs.get(suspend.key):
            run.suspend(suspend.suspended)

    def window(self, schedd: str, job: JobId) -> Window | None:
        runs = (run for key, run in self._runs.items() if key.schedd == schedd)
        return next((run.window for run in runs if run.launch.job == job), None)

    def _refuse(self, launch: Launch, outcome: Failed | Evicted) -> None:
        key = launch.key
        _log_end(launch, outcome)
        ended = Ended(key.claim, key.run, outcome)
        asyncio.get_running_loop().call_soon(self._report, key.schedd, ended)

    async def _see_through(self, post: _Post, number: int) -> None:
        run = post.runs[number]
        key = run.launch.key
        outcome: Outcome
        try:
            outcome = await run.carry_out()
        except Exception as error:
            outcome = Evicted(self._why_lost(key.schedd))
            if not isinstance(error, DeputyLostError):
                log.exception("failed to run it", extra=about(key.schedd, run.launch.job))
                reason = f"the execute machine failed to run the job: {error!r}"
                outcome = Failed(clip(reason), HoldCode.CANNOT_CREATE_PROCESS)
                post.deputy.dismiss()
            del post.runs[number]
            await post.vacated.wait()
        else:
            del post.runs[number]
            if not isinstance(outcome, Evicted):
                self._suspects.acquit((key.schedd, run.launch.job))
        del self._runs[key]
        ended = run.ended(outcome)
        if post.hold and isinstance(ended.outcome, Evicted):
            ended = msgspec.structs.replace(ended, outcome=post.hold)
        _log_end(run.launch, ended.outcome)
        self._report(key.schedd, ended)
        self._run_ended.set()

    def _post(self, schedd: str, owner: User, job: JobId) -> _Post | Failed | Evicted:
        if self._stopping:
            return Evicted(self._why_lost(schedd))
        suspects = self._suspects.group((schedd, job))
        key = _PostKey(schedd, owner, self.facilities.cgroup_prefix, suspects)
        post = self._posts.get(key)
        try:
            if post is None or post.deputy.lost:
                post = self._posts[key] = self._open_post(schedd, owner)
                self._shell.spawn(self._attend(key, post))
            elif not os.path.lexists(post.directory):  # someone has tidied EXECUTE
                _make_directory(post.label, post.deputy.account)
        except AccountError as error:
            reason = f"the execute machine cannot run the job: {error}"
            return Failed(clip(reason), HoldCode.CANNOT_ACCESS_ACCOUNT)
        except OSError as error:
            reason = f"the execute machine cannot prepare for the jobs of '{owner}': {error}"
            return Failed(clip(reason), HoldCode.CANNOT_CREATE_PROCESS, error.errno or 0)
        return post

    def _open_post(self, schedd: str, owner: User) -> _Post:
        account = find_account(owner)
        mark = f"{self._schedd_mark(schedd)}{next(self._numbers)}."
        label = self._execute_for(account) / f"{mark}d"
        directory = _make_directory(label, account)
        runs: dict[int, Execution] = {}

        def on_progress(notice: Progress) -> None:
            if not (run := runs.get(notice.run)):
                return
            if notice.ending:
                run.note_ending(notice.ending)
            else:
                self._on_pid(run.launch.key, notice.pid)
                self._report(schedd, run.progress(notice.usage))

        variables = {MARK: mark, SCRATCH_ROOT: str(directory)}
        if cgroup := self.facilities.cgroup_for(mark):
            variables[CGROUP] = cgroup.path
        deputy = Deputy(
            "kuntur_startd.deputy", account, Answer, variables=variables, on_notice=on_progress
        )
        if cgroup:
            try:
                house_deputy(cgroup, deputy.pid, account.uid, account.gid)
            except OSError as error:
                log.warning("the jobs of '%s' are traced, for want of a cgroup: %s", owner, error)
        return _Post(deputy, mark, label, bytes(directory), runs)

    def _execute_for(self, account: Account) -> Path:
        if self._is_execute_chosen or _can_enter(self._execute, account):
            return self._execute
        for folder in (SPARE_EXECUTE.parent, SPARE_EXECUTE):
            with contextlib.suppress(FileExistsError):
                folder.mkdir()
                folder.chmod(0o755)
        return SPARE_EXECUTE

    async def _attend(self, key: _PostKey, post: _Post) -> None:
        async def wind_up() -> None:
            reason = self._why_lost(key.schedd)
            for run in post.runs.values():
                run.halt(reason, 0)
            jobs = [(key.schedd, run.launch.job) for run in post.runs.values()]
            if has_died := reason == _DIED and bool(jobs):
                names = ", ".join(str(job) for _, job in jobs)
                log.warning("a deputy of '%s' has died with the jobs %s", key.owner, names)
                post.hold = self._suspects.on_death(jobs)
            await self.facilities.clean_up(post.mark)
            if has_died:
                await asyncio.sleep(_MOURNING_S)

        await post.deputy.attend(wind_up)
        if self._posts.get(key) is post:
            del self._posts[key]
        post.vacated.set()

    def _why_lost(self, schedd: str) -> str:
        if self._stopping:
            return "the startd is shutting down"
        if monotonic() >= self._deadline(schedd):
            return "the lease from the schedd ended"
        return _DIED

    def _dismiss_idle(self) -> None:
        for post in self._posts.values():
            if not post.runs and post.deputy.idle:
                post.deputy.dismiss()

    def _after_probe(self) -> None:
        self._tell_sweepers()
        self._on_probed()

    async def _start_watchdog(self) -> subprocess.Popen[bytes]:
        end, far_end = socket.socketpair()
        with far_end:
            cgroup = self.facilities.grounds.cgroup
            arguments = str(self._execute), cgroup.path if cgroup else "", self._boot_mark
            process = start_module("kuntur_startd.watchdog", *arguments, stdin=far_end.fileno())
        _, self._watchdog = await asyncio.open_unix_connection(sock=end)
        self._tell_sweepers()
        for schedd in self._deadlines:
            self._tell_deadline(schedd)
        return process

    async def _keep_watchdog(self, process: subprocess.Popen[bytes]) -> None:
        while True:
            await until_exit(process.pid)
            status = process.wait()
            if self._watchdog:
                self._watchdog.close()
            await asyncio.sleep(_WATCHDOG_RESTART_S)
            if self._stopping:
                return
            log.warning("the watchdog ended with status %d, and is started again", status)
            process = await self._start_watchdog()

    def _tell_deadline(self, schedd: str) -> None:
        self._tell_watchdog(f"{self._schedd_mark(schedd)} {self._deadline(schedd)}")

    def _tell_sweepers(self) -> None:
        self._tell_watchdog(json.dumps(self.facilities.grounds.sweepers))

    def _tell_watchdog(self, line: str) -> None:
        if self._watchdog and not self._watchdog.is_closing():
            self._watchdog.write(f"{line}\n".encode())

    def _deadline(self, schedd: str) -> float:
        return self._deadlines.get(schedd, 0.0)

    def _schedd_mark(self, schedd: str) -> str:
        return _mark(self._boot_mark, schedd, 8)


def _can_enter(path: Path, account: Account) -> bool:
    folders = {path, *path.parents, *path.resolve().parents}
    found = (folder.stat() for folder in folders if folder.exists())
    return account.uid == os.geteuid() or all(
        status.st_mode & stat.S_IXOTH or status.st_uid == account.uid for status in found
    )


def _make_directory(label: Path, account: Account) -> Path:
    label.mkdir(0o700, parents=True, exist_ok=True)
    (path := labelled(label)).mkdir(0o700)
    if account.uid != os.geteuid():
        os.chown(path, account.uid, account.gid, follow_symlinks=False)
    return path


def _log_end(launch: Launch, outcome: Outcome) -> None:
    if isinstance(outcome, Exited):
        how = f"signal {outcome.signal}" if outcome.signal else f"exit code {outcome.code}"
    else:
        how = outcome.reason
    log.info(
        "run %d has ended: %s", launch.key.run, how, extra=about(launch.key.schedd, launch.job)
    )


def _mark(parent: str, name: str, digits: int) -> str:
    digest = hashlib.sha256(name.encode(errors="surrogateescape")).hexdigest()
    return f"{parent}{digest[:digits]}."
