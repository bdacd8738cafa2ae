"""STARTD_CRON_*: what the knobs say about each script, and what a script's output means."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import Self

from kuntur_classad import ClassAd, Diagnostic, Expr, InputError, parse_ads
from kuntur_config import Config
from kuntur_jobspec.arguments import arguments_attribute, job_argv, read_environment
from kuntur_startd.facts import SELECTORS

MAX_OUTPUT_BYTES = 64 * 1024
"""Of all that one script has published, or is about to."""

_UNIT_S = {"": 1, "s": 1, "m": 60, "h": 3600}
_TIMEOUT_S = 300


class Mode(Enum):
    PERIODIC = "periodic"
    WAIT_FOR_EXIT = "waitforexit"
    ONE_SHOT = "oneshot"


@dataclass(frozen=True, slots=True)
class Script:
    name: str
    argv: tuple[str, ...]
    environment: dict[str, str]
    directory: str
    mode: Mode
    period_s: int
    timeout_s: int | None
    prefix: str
    slots: tuple[int, ...]
    condition: Expr | None
    rerun_on_reload: bool
    hang_up_on_reload: bool

    @classmethod
    def read(cls, name: str, config: Config) -> Self:
        knobs = _Knobs(name, config)
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise knobs.refusal("", "is not a name of letters, digits and '_'")
        if not (program := knobs.text("EXECUTABLE")):
            raise knobs.refusal("EXECUTABLE", "is not set")
        modes = {mode.value: mode for mode in Mode}
        if not (mode := modes.get(knobs.text("MODE").lower() or "periodic")):
            raise knobs.refusal("MODE", "must be Periodic, WaitForExit or OneShot")
        period_s = knobs.seconds("PERIOD") or 0
        if mode is Mode.PERIODIC and not period_s:
            raise knobs.refusal("PERIOD", "must be set, and above 0, for a Periodic script")
        timeout_s = knobs.seconds("TIMEOUT")
        if timeout_s is None and mode is not Mode.WAIT_FOR_EXIT:
            strict = mode is Mode.PERIODIC and knobs.boolean("KILL")
            timeout_s = period_s if strict else max(period_s, _TIMEOUT_S)
        if not re.fullmatch(r"([A-Za-z_]\w*)?", prefix := knobs.text("PREFIX"), re.ASCII):
            raise knobs.refusal("PREFIX", "must be the start of an attribute's name")
        slots = config.names(knobs.name("SLOTS"))
        if not all(re.fullmatch("[0-9]{1,9}", slot) for slot in slots):
            raise knobs.refusal("SLOTS", "must list the numbers of slots")
        return cls(
            name,
            (program, *knobs.arguments()),
            knobs.environment(),
            knobs.text("CWD") or "/",
            mode,
            period_s,
            timeout_s or None,
            prefix,
            tuple(map(int, slots)),
            config.expression(knobs.name("CONDITION")),
            knobs.boolean("RECONFIG_RERUN"),
            knobs.boolean("RECONFIG"),
        )


def read_scripts(config: Config) -> list[Script]:
    names = {name.lower(): name for name in config.names("STARTD_CRON_JOBLIST")}
    return [Script.read(name, config) for name in names.values()]


class _Knobs:
    def __init__(self, script: str, config: Config) -> None:
        self._script = script
        self._config = config

    def name(self, ending: str) -> str:
        return f"STARTD_CRON_{self._script}_{ending}"

    def text(self, ending: str) -> str:
        return self._config.text(self.name(ending))

    def boolean(self, ending: str) -> bool:
        return self._config.boolean(self.name(ending))

    def seconds(self, ending: str) -> int | None:
        if not (text := self.text(ending)):
            return None
        if not (found := re.fullmatch(r"([0-9]{1,9})\s*([smh]?)", text.lower())):
            raise self.refusal(ending, f"must be a time such as 30s, 5m or 1h, not '{text[:100]}'")
        return int(found[1]) * _UNIT_S[found[2]]

    def arguments(self) -> list[str]:
        try:
            return job_argv(ClassAd(dict([arguments_attribute(self.text("ARGS"))])))
        except ValueError as error:
            raise self.refusal("ARGS", f"is malformed: {error}") from None

    def environment(self) -> dict[str, str]:
        try:
            return read_environment(self.text("ENV"))
        except ValueError as error:
            raise self.refusal("ENV", f"is malformed: {error}") from None

    def refusal(self, ending: str, fault: str) -> InputError:
        if ending and self.text(ending):
            knob = self.name(ending)
            return InputError(Diagnostic(f"{knob} {fault}", self._config.origin(knob)))
        subject = f"and {self.name(ending)}" if ending else "which"
        message = f"STARTD_CRON_JOBLIST lists {self._script}, {subject} {fault}"
        return InputError(Diagnostic(message, self._config.origin("STARTD_CRON_JOBLIST")))


class Output:
    """A script's sets of attributes. A line `- tag` ends one, which replaces the last so tagged."""

    def __init__(self, script: Script) -> None:
        self.fault = ""
        """The first line of this run that was skipped, and why."""
        self._script = script
        self._sets: dict[str, tuple[ClassAd, int]] = {}
        self.begin()

    @property
    def sets(self) -> list[ClassAd]:
        return [facts for facts, _ in self._sets.values()]

    def begin(self) -> None:
        """Forgets what a run that was cut short had not finished saying."""
        self._unread, self._lines, self.fault = b"", 0, ""
        self._pending, self._pending_bytes = ClassAd(), 0

    def feed(self, data: bytes, now: float) -> bool:
        """Whether a set was completed. Raises OverflowError past MAX_OUTPUT_BYTES."""
        *lines, self._unread = (self._unread + data).split(b"\n")
        completed = False
        for line in lines:
            self._lines += 1
            self._pending_bytes += len(line) + 1
            text = line.decode(errors="replace").strip()
            if text.startswith("-"):
                tag = re.sub(r"(?i)update:\S*", "", text.lstrip("-")).strip()
                completed |= self._complete(tag, now)
            else:
                self._read_line(text)
        if self._pending_bytes + len(self._unread) > MAX_OUTPUT_BYTES:
            raise OverflowError
        return completed

    def end(self, now: float) -> None:
        self.feed(b"\n-\n", now)

    def _read_line(self, text: str) -> None:
        try:
            for ad in parse_ads(text, "long"):
                self._pending.update(ad)
        except InputError as error:
            where = f"line {self._lines} of its output, '{text[:100]}',"
            self.fault = self.fault or f"{where} was skipped: {error.diagnostic.message}"

    def _complete(self, tag: str, now: float) -> bool:
        pending, size = self._pending, self._pending_bytes
        self._pending, self._pending_bytes = ClassAd(), 0
        if not pending:
            return False
        if size + sum(n for other, (_, n) in self._sets.items() if other != tag) > MAX_OUTPUT_BYTES:
            raise OverflowError
        script = self._script
        selectors = [name for name in SELECTORS if name != "Name" or not script.prefix]
        facts = pending.project(selectors)
        if not facts and script.slots:
            listed = ", ".join(map(str, script.slots))
            facts["SlotMergeConstraint"] = Expr(f"member(TARGET.SlotID, {{{listed}}})")
        facts.update({script.prefix + n: v for n, v in pending.items() if n not in facts})
        if script.prefix:
            facts[f"{script.prefix}LastUpdate"] = int(now)
        self._sets[tag] = facts, size
        return True
