"""The startd's side of a run's downloads: it starts the downloader, and always ends it."""

import asyncio
import contextlib
import errno
import os
import signal

from kuntur_classad import ClassAd
from kuntur_jobspec.transfers import split_files, url_scheme
from kuntur_pool.accounts import Account
from kuntur_pool.deputy import Deputy, DeputyLostError
from kuntur_pool.manifest import raw, shown_url, url_name
from kuntur_pool.parcels import FileError, blaming
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_startd.deputy.calls import Program
from kuntur_startd.processes import MARK
from kuntur_startd.urls.calls import WANTED, Download, Downloaded, NotDownloaded

_LIFETIME_KNOB = "MAX_FILE_TRANSFER_PLUGIN_LIFETIME"


async def download(
    urls: list[str], program: Program, slot: ClassAd, account: Account, mark: str
) -> int | Failed:
    """Into the program's directory, with its environment. Returns the bytes fetched."""
    try:
        calls = {url: _call(url, program, slot) for url in urls}
        variables = {MARK: mark, WANTED: " ".join({call.scheme for call in calls.values()})}
        answers = Downloaded | NotDownloaded
        with blaming(shown_url(urls[0])):
            downloader = Deputy(__package__, account, answers, variables=variables)
        return await _see_through(downloader, calls, slot.integer("MaxFileTransferPluginLifetime"))
    except FileError as error:
        return error.failure("fetch the input", "execute", HoldCode.TRANSFER_INPUT_ERROR)


def _call(url: str, program: Program, slot: ClassAd) -> Download:
    scheme = (url_scheme(url) or "").lower()
    offered = split_files(slot.string("HasFileTransferPluginMethods"))
    if scheme not in offered:
        cause = f"it has no plugin for {scheme}; it has {', '.join(offered) or 'none'}"
        raise FileError(shown_url(url), errno.EPROTONOSUPPORT, cause)
    path = os.path.join(program.directory, url_name(url))
    environment = {k: v for k, v in program.environment.items() if k != MARK.encode()}
    return Download(raw(url), scheme, path, environment)


async def _see_through(downloader: Deputy, calls: dict[str, Download], lifetime_s: int) -> int:
    async def kill_its_children() -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(downloader.pid, signal.SIGKILL)

    attending = asyncio.create_task(downloader.attend(kill_its_children))
    size = 0
    try:
        for url, call in calls.items():
            try:
                async with asyncio.timeout(lifetime_s):
                    answer = await downloader.call(call)
            except TimeoutError:
                cause = f"the {call.scheme} plugin took more than {lifetime_s} s ({_LIFETIME_KNOB})"
                answer = NotDownloaded(cause, errno.ETIMEDOUT)
            except DeputyLostError:
                await asyncio.shield(attending)
                answer = NotDownloaded(f"the {call.scheme} plugin {_fate(downloader.status or 0)}")
            if isinstance(answer, NotDownloaded):
                shown = shown_url(url)
                raise FileError(shown, answer.number, answer.cause.replace(url, os.fsdecode(shown)))
            size += answer.size
    finally:
        downloader.dismiss()
        await asyncio.shield(attending)
    return size


def _fate(status: int) -> str:
    if status >= 0:
        return f"has exited with status {status}"
    return f"has crashed with signal {-status} ({signal.strsignal(-status)})"
