"""`kuntur run`."""

import argparse
import asyncio
import contextlib
import signal
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

from kuntur import Ad, KunturError
from kuntur.tools import ToolClient
from kuntur.waiting import outcome
from kuntur_classad import ClassAd, Diagnostic
from kuntur_cli.arguments import Parser, add_schedd, setting
from kuntur_cli.commands import Action
from kuntur_cli.commands.fetch import report_problems
from kuntur_cli.output import report
from kuntur_config.references import escape
from kuntur_jobspec import SubmitFile
from kuntur_proto.jobs import JobStatus

_RELAY_INTERVAL_S = 0.1
_RELAY_BYTES = 1 << 20
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_OPTIONS = {
    "cpus": ("request_cpus", "N", "the cores that it needs"),
    "memory": (
        "request_memory",
        "SIZE",
        "the memory that it needs, such as 2GB (a bare number is MiB)",
    ),
    "disk": ("request_disk", "SIZE", "its scratch space, such as 10GB (a bare number is KiB)"),
    "requirements": ("requirements", "EXPR", "what must be true of the machine"),
    "input": ("input", "FILE", "its standard input; without this, it reads nothing"),
}
"""option: (submit command, metavar, help)"""


def run_command(parser: Parser) -> Action:
    """Run one command as a job, print its output, and exit as it did (128 + N for signal N).
    The job is removed if it is held, or if you interrupt this command.

    Example:
      kuntur run -- hostname
      kuntur run --cpus 2 --memory 1GB --set getenv=true -- ./analyse data.csv
    """
    parser.usage = "%(prog)s [OPTION ...] -- COMMAND [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    for option, (_, metavar, help) in _OPTIONS.items():
        parser.add_argument(f"--{option}", metavar=metavar, help=help)
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        type=setting,
        help="any other line of a submit file",
    )
    add_schedd(parser)

    async def run(arguments: argparse.Namespace) -> int:
        argv = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
        if not argv:
            parser.error("there is no command to run")
        with tempfile.TemporaryDirectory(prefix="kuntur-run-", ignore_cleanup_errors=True) as temp:
            out = _Relay(Path(temp, "stdout"), sys.stdout.buffer)
            err = _Relay(Path(temp, "stderr"), sys.stderr.buffer)
            values = {"output": str(out.path), "error": str(err.path)}
            values |= {command: vars(arguments)[name] for name, (command, *_) in _OPTIONS.items()}
            settings = [
                f"{key} = {escape(text)}" for key, text in values.items() if text is not None
            ]
            async with ToolClient(schedd=arguments.schedd) as client:
                file = client.command_job(argv, settings=[*settings, *arguments.set])
                return await _until_signal(client, file, (out, err))

    return run


class _Relay:
    """Copies a file to a stream as it grows. A transferred file arrives whole, at the end."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self.path = path
        self._stream = stream
        self._offset = 0

    def catch_up(self) -> None:
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            size = file.seek(0, 2)
            if size < self._offset:  # the job has started again
                self._offset = 0
            file.seek(self._offset)
            while self._offset < size and (data := file.read(_RELAY_BYTES)):
                self._stream.write(data)
                self._offset += len(data)
        self._stream.flush()


async def _until_signal(client: ToolClient, file: SubmitFile, relays: tuple[_Relay, ...]) -> int:
    """The first signal leads to the job's removal, and a second gives that up."""
    running = asyncio.create_task(_see_through(client, file, relays))
    received: list[int] = []

    def stop(number: int) -> None:
        received.append(number)
        running.cancel()

    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        return await running
    except asyncio.CancelledError:
        return 128 + received[0]


async def _see_through(client: ToolClient, file: SubmitFile, relays: tuple[_Relay, ...]) -> int:
    submitting = asyncio.create_task(client.enqueue(file, spool=client.is_borrowed()))
    try:
        # A submission that is broken off may have been queued, with nobody left to remove it.
        submission = await asyncio.shield(submitting)
        report(*submission.warnings)
        job = await _relay_until_end(client, submission.cluster, relays)
        undelivered = submission.spooled and report_problems(
            await client.fetch([submission.cluster])
        )
        for relay in relays:
            relay.catch_up()
    except (asyncio.CancelledError, OSError):
        await _remove(client, (await submitting).cluster, "kuntur run was interrupted")
        raise
    except KunturError as error:
        if submitting.exception() is None:
            error.add_note(f"  job {submitting.result().cluster}.0 may still be in the queue")
        raise
    if job is None:
        return 1 if undelivered else 0
    if job.integer("JobStatus") != JobStatus.COMPLETED:
        report(Diagnostic(str(outcome(Ad(job)))))
        if job.integer("JobStatus") == JobStatus.HELD:
            await _remove(client, submission.cluster, f"held: {job.string('HoldReason')}")
        return 1
    if job.boolean("ExitBySignal"):
        report(str(outcome(Ad(job))))
        return 128 + job.integer("ExitSignal")
    return job.integer("ExitCode")


async def _relay_until_end(
    client: ToolClient, cluster: int, relays: tuple[_Relay, ...]
) -> ClassAd | None:
    """The job's ad, unless it has succeeded."""

    async def end() -> ClassAd | None:
        return [tally async for tally in client.progress([cluster])][-1].trouble

    ending = asyncio.create_task(end())
    try:
        while not ending.done():
            await asyncio.wait([ending], timeout=_RELAY_INTERVAL_S)
            for relay in relays:
                relay.catch_up()
        return ending.result()
    finally:
        ending.cancel()


async def _remove(client: ToolClient, cluster: int, reason: str) -> None:
    try:
        await client.act("remove", [cluster], reason=reason)
    except KunturError as error:
        error.add_note(f"  job {cluster}.0 may still be in the queue: 'kuntur rm {cluster}'")
        raise
