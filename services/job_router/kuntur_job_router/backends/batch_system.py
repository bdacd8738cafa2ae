"""What a site that is reached through its own commands must supply, and how those are run."""

import os
import shlex
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from kuntur.plugins import Errand, Sighting
from kuntur_classad import InputError
from kuntur_config import Config
from kuntur_job_router.deputy.workdirs import Submission, Traces
from kuntur_jobspec.arguments import read_environment
from kuntur_proto.users import User


@dataclass(slots=True)
class Copy:
    run: int
    owner: User
    directory: Path
    sighting: Sighting
    submission: Submission = field(default_factory=lambda: Submission(in_flight=True))
    refusal: str = ""
    """What the submit command said as it failed."""
    cancelled: bool = False
    told: Sighting | None = None
    """None until `submit` or `recover` has returned it."""

    @property
    def tag(self) -> str:
        return self.directory.name


class Owner(NamedTuple):
    """What can be done as one account. Both raise `UnreachableError`."""

    run: Callable[[Sequence[str]], Awaitable[str]]
    """Gives the output of one of the system's commands, if it succeeds."""
    traces: Callable[[Copy], Awaitable[Traces]]
    """Only for a copy that the site no longer runs: after this, it cannot start."""


class BatchSystem(Protocol):
    folder_knob: str
    busy: str
    """A pattern for what the submit command says when the site, and not the job, is at fault."""

    def submission(self, errand: Errand, copy: Copy) -> tuple[list[str], str]:
        """The command, which runs in the copy's directory and prints its id first, and its input.

        Raises ValueError if the job cannot go there.
        """

    async def look(self, owner: Owner, copies: Sequence[Copy]) -> Sequence[Sighting | None]:
        """One for each. None if the site does not have it and it has left no result."""

    async def cancel(self, owner: Owner, copies: Sequence[Copy]) -> None: ...

    async def retrieve(self, owner: Owner, copy: Copy) -> None:
        """Brings `returned` into the copy's directory."""

    async def release(self, owner: Owner, copies: Sequence[Copy]) -> None:
        """The site need no longer keep these, which are done."""


class Commands(NamedTuple):
    folder: Path
    environment: Mapping[str, str]
    timeout_s: float

    @classmethod
    def read(cls, config: Config, folder_knob: str) -> "Commands":
        """Raises ValueError."""
        try:
            environment = read_environment(config.text("GRID_COMMAND_ENVIRONMENT"))
            timeout_s = config.integer("GRID_COMMAND_TIMEOUT")
        except InputError as error:
            raise ValueError(str(error)) from None
        except ValueError as error:
            raise ValueError(f"in GRID_COMMAND_ENVIRONMENT, {error}") from None
        return cls(Path(config.text(folder_knob)), environment, timeout_s)

    def locate(self, argv: Sequence[str]) -> list[str]:
        return [str(self.folder / argv[0]), *argv[1:]]

    def run_here(self, *argv: str) -> list[list[str]]:
        """The words of each line, for a survey. Raises ConnectionError."""
        try:
            done = subprocess.run(
                self.locate(argv),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env={**os.environ, **self.environment},
                timeout=self.timeout_s,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ConnectionError(f"cannot run {shlex.join(argv)}: {error}") from None
        if done.returncode:
            raise ConnectionError(f"{argv[0]} failed: {one_line(done.stderr or done.stdout)}")
        lines = done.stdout.decode(errors="replace").splitlines()
        return [words for line in lines if (words := line.split())]


def one_line(said: bytes | str) -> str:
    text = said if isinstance(said, str) else said.decode(errors="replace")
    return " ".join(text.split())[:1000]
