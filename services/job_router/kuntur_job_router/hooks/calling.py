"""Calling a hook for a job, and saying what went wrong."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from kuntur_bus.pages import ad_bytes
from kuntur_classad import ClassAd
from kuntur_config import Config
from kuntur_config.hooks import Hook, Kind
from kuntur_job_router.accounts import AccountError, Accounts, Ran
from kuntur_job_router.hooks.protocol import (
    SEPARATOR,
    Given,
    OutputError,
    read_ad,
    read_changes,
    shown,
)
from kuntur_job_router.hooks.settings import Settings
from kuntur_job_router.hooks.turns import Turns
from kuntur_pool.log_lines import about
from kuntur_proto.jobs import signal_name
from kuntur_proto.reasons import clip
from kuntur_proto.users import User, owner_of

log = logging.getLogger(__name__)

_SHOWN_STDERR_BYTES = 1000
_LARGE_BYTES = 1 << 16

_T = TypeVar("_T")
_Reader = Callable[[bytes, Given], ClassAd | None]


class HookError(Exception):
    """Its text is a `Reason`: the hook, its exit status, the offending line and its stderr."""


class Hooks:
    """Each hook gives None at once if the keyword has none of its kind, and may raise HookError."""

    def __init__(self, config: Config, accounts: Accounts) -> None:
        self._accounts = accounts
        self._turns = Turns()
        self._running: set[asyncio.Task[ClassAd | None]] = set()
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Raises InputError having changed nothing. Hooks that run go on."""
        self._settings = settings = Settings.read(config)
        self._turns.limit(settings.most, settings.most_per_owner)

    def keyword(self, source: ClassAd) -> str:
        """Empty unless the admin has configured something under the job's keyword."""
        own, settings = source.evaluate("HookKeyword"), self._settings
        keyword = own.upper() if isinstance(own, str) else settings.keyword
        return keyword if keyword in settings.hooks or keyword in settings.attrs_to_copy else ""

    def has(self, keyword: str, kind: Kind) -> bool:
        return kind in self._settings.hooks.get(keyword, ())

    def attrs_to_copy(self, keyword: str) -> tuple[str, ...]:
        return self._settings.attrs_to_copy.get(keyword, ())

    async def translate(self, source: ClassAd, route_text: str) -> ClassAd | None:
        """The whole ad that the route then edits."""
        route = route_text.encode(errors="surrogateescape")
        return await self._call(Kind.TRANSLATE, source, source, read_ad, before=route)

    async def update(self, source: ClassAd, copy: ClassAd) -> ClassAd | None:
        """Changes to the copy."""
        return await self._call(Kind.UPDATE, source, copy, self._read_changes)

    async def finalize(self, source: ClassAd, copy: ClassAd) -> ClassAd | None:
        """Changes to the source."""
        return await self._call(Kind.FINALIZE, source, source, self._read_changes, after=copy)

    async def cleanup(self, source: ClassAd, copy: ClassAd) -> None:
        await self._call(Kind.CLEANUP, source, copy, lambda output, given: None)

    def _read_changes(self, output: bytes, given: Given) -> ClassAd | None:
        return read_changes(output, given, self._settings.barred)

    async def _call(
        self,
        kind: Kind,
        source: ClassAd,
        ad: ClassAd,
        read: _Reader,
        *,
        before: bytes | None = None,
        after: ClassAd | None = None,
    ) -> ClassAd | None:
        """Only the source says which hook runs and as whom: a copy's ad may be another pool's."""
        if not self.has(keyword := self.keyword(source), kind):
            return None
        hook, owner = self._settings.hooks[keyword][kind], owner_of(source)

        def compose() -> tuple[Given, bytes]:
            given = Given(ad)
            parts = (before, given.text, None if after is None else Given(after).text)
            return given, SEPARATOR.join(part for part in parts if part is not None)

        async def converse() -> ClassAd | None:
            given, stdin = await _aside(ad_bytes(ad) + ad_bytes(after or ClassAd()), compose)
            ran = await self._run(hook, owner, stdin)
            try:
                result = await _aside(len(ran.stdout), partial(read, ran.stdout, given))
            except OutputError as error:
                ending = f"exited with status 0, but its output is rejected: {error}"
                raise _failure(hook, ending, ran.stderr) from None
            if ran.stderr:
                job = f"{source.integer('ClusterId')}.{source.integer('ProcId')}"
                whose = about(source.string("GlobalJobId").partition("#")[0], job)
                log.info("%s, for job %s%s", _title(hook), job, _said(ran.stderr), extra=whose)
            return result

        def over(task: asyncio.Task[ClassAd | None]) -> None:
            self._running.remove(task)
            self._turns.give_back(owner.name)
            if not task.cancelled():
                task.exception()  # or asyncio would log it where the caller has left

        await self._turns.take(owner.name)
        # A hook goes on when its caller is cancelled, and so keeps its turn.
        self._running.add(task := asyncio.create_task(converse()))
        task.add_done_callback(over)
        return await asyncio.shield(task)

    async def _run(self, hook: Hook, owner: User, stdin: bytes) -> Ran:
        settings = self._settings
        try:
            ran = await self._accounts.run(
                owner,
                [hook.path],
                stdin=stdin,
                timeout_s=settings.timeout_s,
                max_output_bytes=settings.max_output_bytes,
                is_hook=True,
            )
        except AccountError as error:
            raise _failure(hook, f"could not be run as {owner}: {error}") from None
        if not ran.succeeded:
            raise _failure(hook, _ending(ran, settings), ran.stderr)
        return ran


async def _aside(size_bytes: int, work: Callable[[], _T]) -> _T:
    """A large ad is written or read in a thread, so that the router goes on meanwhile."""
    return await asyncio.to_thread(work) if size_bytes > _LARGE_BYTES else work()


def _ending(ran: Ran, settings: Settings) -> str:
    if ran.timed_out:
        return f"was killed after {settings.timeout_s} s (JOB_ROUTER_HOOK_TIMEOUT)"
    if ran.flooded:
        return f"wrote more than {settings.max_output_bytes:,} bytes (JOB_ROUTER_HOOK_MAX_OUTPUT)"
    if ran.status < 0:
        return f"died of {signal_name(-ran.status)}"
    return f"exited with status {ran.status}"


def _failure(hook: Hook, ending: str, stderr: bytes = b"") -> HookError:
    return HookError(clip(f"{_title(hook)} {ending}{_said(stderr)}"))


def _title(hook: Hook) -> str:
    return f"the {hook.kind.value} hook {hook.path} ({hook.knob})"


def _said(stderr: bytes) -> str:
    lines = b" | ".join(filter(None, map(bytes.strip, stderr.splitlines())))
    return f"; its stderr: {shown(lines, _SHOWN_STDERR_BYTES)}" if lines else ""
