"""What the pool's directory on this machine shows. None of it needs the pool to be up."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from kuntur_classad import Diagnostic, InputError
from kuntur_classad.plugins import Group, PluginError, installed
from kuntur_cli.wording import plural
from kuntur_pool.configs import find_mistakes
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.logs import Log
from kuntur_pool.pulse import LOOP_DEATHS, STARTING, pulses
from kuntur_pool.room import check_room
from kuntur_pool.roster import NATS, Member
from kuntur_pool.serving import principal_of
from kuntur_proto.admin import Finding
from kuntur_proto.subjects import Address, Role, unescape

_YOUNG_S = 600.0


def check_files(directory: PoolDirectory) -> Iterator[Finding]:
    mistakes: list[Diagnostic]
    try:
        mistakes = find_mistakes(directory.config(), is_fatal=lambda _: False, outside=False)
    except InputError as error:
        mistakes = [error.diagnostic]
    for mistake in mistakes:
        if mistake.severity == "error":
            cure = mistake.hint or "mend it; 'kuntur config check' shows the line"
            yield Finding("config", mistake.message, cure, where=str(mistake.place or ""))
    if count := sum(mistake.severity == "warning" for mistake in mistakes):
        text = f"the configuration has {plural(count, 'warning')}"
        yield Finding("config", text, "'kuntur config check' shows them", "warning")
    if directory.nats_folder.is_dir():
        yield from check_room(directory.nats_folder, "the queue")


def check_plugins() -> list[Finding]:
    findings = []
    for plugin in (p for group in Group for p in installed(group) if p.package != "kuntur"):
        try:
            with contextlib.redirect_stdout(sys.stderr):  # A module may print when it is imported.
                plugin.load()
        except PluginError as error:
            cure = f"mend or uninstall {plugin.package}; 'kuntur plugins' lists what it has"
            findings.append(Finding("plugin", str(error), cure, where="this machine"))
    return findings


def check_processes(directory: PoolDirectory) -> Iterator[Finding]:
    """Of a pool that `kuntur up` has started."""
    roster = directory.roster()
    if not roster.is_up():
        if roster.failure:
            log = directory.log_file(roster.failure)
            text = f"the pool's last start failed with it{_last_words(log)}"
            yield Finding("down", text, f"read {log}, and mend the cause", where=roster.failure)
        return
    if not (roster.supervisor and roster.supervisor.is_alive()):
        text = "it is dead, so nothing that dies is restarted, and logs are not rotated"
        yield Finding("down", text, "run 'kuntur down' and 'kuntur up'", where="supervisor")
    begun = {p.process for p, _ in pulses(directory.state_folder) if p.trouble != STARTING}
    is_ours = os.access(directory.state_folder, os.R_OK)
    for member in roster.members:
        where = NATS if member.service == NATS else str(address_of(member))
        log = directory.log_file(member.service)
        is_returning = (
            is_ours and member.restarts and member.service != NATS and member.process not in begun
        )
        if is_returning or not member.process.is_alive():
            text = f"it has died, and is not at work after {plural(member.restarts, 'restart')}"
            text += _last_words(log)
            yield Finding("down", text, f"read {log}, and mend the cause", where=where)
        elif _is_stopped(pid := member.process.pid):
            text = "a signal has stopped its process"
            yield Finding("frozen", text, f"run 'kill -CONT {pid}'", where=where)
        elif member.restarts >= LOOP_DEATHS and time.time() - member.started < _YOUNG_S:
            text = f"it has been restarted {member.restarts} times, the last within ten minutes"
            yield Finding("restarts", text, f"read {log}", "warning", where)


def address_of(member: Member) -> Address:
    return Address(*principal_of(Role(member.service), unescape(member.escaped_name)))


def _last_words(log: Path) -> str:
    words = os.access(log, os.R_OK) and Log(log).last_line()
    return f"; its log ends: {words}" if words else ""


def _is_stopped(pid: int) -> bool:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False
