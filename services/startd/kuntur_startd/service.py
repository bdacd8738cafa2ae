"""The startd's shell."""

import asyncio
import errno
import logging
import os
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_bus.service import TICK_S, Shell
from kuntur_classad import ClassAd, Diagnostic, Expr, is_true
from kuntur_config import Config
from kuntur_config.checks import check_config
from kuntur_pool.log_lines import about
from kuntur_pool.room import check_room, has_run_out
from kuntur_pool.serving import ServiceContext
from kuntur_proto.claims import Boot, Ended, Started
from kuntur_proto.jobs import Evicted, Failed
from kuntur_proto.machines import MachineCommand
from kuntur_proto.subjects import Address, Role
from kuntur_proto.tail import Tail
from kuntur_startd.core import Core
from kuntur_startd.cron import Cron
from kuntur_startd.instructions import Extend, Halt, Launch, Note, RunKey, Suspend
from kuntur_startd.machine import Machine, execute_directory
from kuntur_startd.policy.desk import Desk
from kuntur_startd.policy.readings import READING_S, Reading
from kuntur_startd.runner import Runner
from kuntur_startd.scripts import read_scripts
from kuntur_startd.tailing import Tails
from kuntur_startd.vacancy import Vacancy
from kuntur_startd.vitals import slot_figures

log = logging.getLogger(__name__)

_KILL_S = 2.0
_RIDE_S = 0.02
"""How long the news of a job may wait to share a message, and a commit, with other news."""


class Startd:
    def __init__(self, shell: Shell, context: ServiceContext) -> None:
        self._shell = shell
        self._config = context.config
        self._state = context.state
        self._machine = Machine.detect(context.principal.name, context.config)
        self._boot = Boot(_home(context.state), shell.bus.instance)
        self._execute = execute = execute_directory(context.config)
        self._has_room = True
        shell.vitals.checks.append(lambda: check_room(execute, "EXECUTE"))
        self._runner = Runner(
            shell,
            boot=self._boot,
            execute=execute,
            config=context.config,
            report=self._on_report,
            on_probed=self._show_facilities,
            on_exit=self._on_exit,
            on_pid=self._on_pid,
        )
        self._scripts = read_scripts(context.config)
        self._cron = Cron(self._publish, self._holds, self._runner.script_variables)
        self._vacancy = Vacancy(context.config.integer("STARTD_NOCLAIM_SHUTDOWN"))
        self._work = asyncio.Event()
        self._ride: asyncio.TimerHandle | None = None
        self._vacated = asyncio.Event()
        self._settled = asyncio.Event()

    async def start(self) -> None:
        shell = self._shell
        for finding in check_config(self._config):
            if finding.severity != "note":
                log.warning("%s", finding)
        await self._runner.start()
        shell.answerers[Tail] = Tails(self._runner.window).answer
        self._core = Core(self._machine, self._boot, clock.now())
        shell.vitals.figures.append(lambda: slot_figures(self._core.slots))
        self._show_facilities()
        desk = Desk(self._core, lambda: self._config, self._work.set, self._state, shell.announce)
        desk.restore_drain()
        shell.answerers |= dict.fromkeys(get_args(MachineCommand), desk.answer)
        self._take_reading()
        shell.every(READING_S, self._take_reading)
        await shell.listen(Address(Role.STARTD, self._machine.name), self._on_message)
        await shell.listen(Address(Role.STARTD), self._on_message)
        shell.bus.on_reconnect.append(lambda: self._core.on_reconnect(clock.now()))
        self._look_for_room()
        shell.every(TICK_S, self._look_for_room)
        shell.every(TICK_S, self._on_tick)
        shell.every(TICK_S, self._leave_if_unwanted)
        self._cron.configure(self._scripts)
        await self._take_step()
        shell.spawn(self._take_steps())

    def rehearse(self, config: Config) -> None:
        self._machine.reread(config)

    def configure(self, config: Config) -> list[Diagnostic]:
        scripts = read_scripts(config)
        self._machine, warnings = self._machine.reread(config)
        self._core.configure(self._machine)
        self._cron.configure(scripts)
        self._runner.facilities.configure(config)
        self._show_facilities()
        self._config = config
        self._vacancy.limit_s = config.integer("STARTD_NOCLAIM_SHUTDOWN")
        self._work.set()
        return warnings

    async def stop(self) -> None:
        within_s = self._config.integer("SHUTDOWN_GRACEFUL_TIMEOUT")
        self._core.leave(within_s, clock.now())
        await self._take_step()
        await self._shell.briefly(self._vacated.wait(), within_s + _KILL_S)
        await self._shell.briefly(self._settled.wait())
        await self._cron.stop()
        await self._runner.stop()

    def _take_reading(self) -> None:
        self._core.on_reading(Reading.take(), clock.now())

    def _show_facilities(self) -> None:
        self._publish("the startd's probes", [ClassAd(self._runner.facilities.attributes)])

    def _look_for_room(self) -> None:
        """A machine whose scratch area is full would otherwise hold every job in the pool."""
        if (has_room := not has_run_out(self._execute)) != self._has_room:
            self._has_room = has_room
            state = "has room again" if has_room else "is full, so no job is taken"
            log.warning("the disk of EXECUTE, %s, %s", self._execute, state)
            self._publish("the startd's disk", [ClassAd({"HasRoomInExecute": has_room})])

    def _on_tick(self) -> None:
        self._core.on_tick(clock.now())
        self._work.set()

    def _leave_if_unwanted(self) -> None:
        core, vacancy = self._core, self._vacancy
        over = vacancy.is_over(core.slots.claims_made, core.settled, clock.monotonic())
        if over and not self._shell.stopping.is_set():
            log.info("leaving after %d s without a claim: STARTD_NOCLAIM_SHUTDOWN", vacancy.limit_s)
            self._shell.stop_for_good()

    def _publish(self, script: str, sets: list[ClassAd]) -> None:
        self._core.slots.publish(script, sets)
        self._core.advertiser.touch_all()
        self._work.set()

    def _holds(self, condition: Expr) -> bool:
        return is_true(condition.evaluate(self._core.slots.ad(self._machine.plans[0].name)))

    def _on_message(self, delivery: Delivery) -> None:
        self._work.set()
        self._core.on_message(delivery.sender, delivery.message, clock.now())

    def _on_report(self, schedd: str, report: Started | Ended) -> None:
        match report:
            case Ended(outcome=Failed(subcode=errno.ENOSPC) as failed, started=False):
                self._look_for_room()
                if not self._has_room:  # even without the job's own files
                    report = replace(report, outcome=Evicted(failed.reason))
        self._core.on_report(schedd, report, clock.now())
        # While one result is being committed, the next gather, and leave with its answer.
        if isinstance(report, Ended) and len(self._core.peers[schedd].results) == 1:
            self._work.set()
        elif self._ride is None:
            self._ride = asyncio.get_running_loop().call_later(_RIDE_S, self._work.set)

    def _on_exit(self, key: RunKey) -> None:
        self._core.on_exit(key)

    def _on_pid(self, key: RunKey, pid: int | None) -> None:
        self._core.on_pid(key, pid)

    async def _take_steps(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            await self._take_step()

    async def _take_step(self) -> None:
        if self._ride:
            self._ride.cancel()
            self._ride = None
        step = self._core.take_step(clock.now())
        for instruction in step.instructions:
            match instruction:
                case Extend():
                    self._runner.extend(instruction)
                case Launch():
                    self._runner.launch(instruction)
                case Halt():
                    self._runner.halt(instruction)
                case Suspend():
                    self._runner.suspend(instruction)
                case Note():
                    job = instruction.job and about(*instruction.job)
                    log.info("%s", " ".join(instruction.text.split()), extra=job)
        for address, message in step.messages:
            await self._shell.bus.send(address, message)
        if self._shell.stopping.is_set() and not self._core.is_running_jobs:
            self._vacated.set()
            if self._core.settled:
                self._settled.set()


def _home(state: Path) -> str:
    """An id for the state directory, made on first use."""
    path = state / "home"
    if not path.exists() or not path.read_text().strip():
        path.write_text(os.urandom(8).hex() + "\n")
    return path.read_text().strip()
