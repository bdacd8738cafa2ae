"""Reads a submit file into batches: each queue statement with the macros as they stood there."""

import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path

from kuntur_classad import Diagnostic, InputError, Place
from kuntur_config import Config
from kuntur_config.macros import Assignment, Definition, Macros
from kuntur_config.references import escape
from kuntur_config.statements import Command, Language, Reader
from kuntur_jobspec.queueing import Queue, read_queue, too_many

SETTINGS = "<command line>"
APPENDED = "<appended line>"

_FROM_CONFIG = ("arch", "opsys", "opsysandver", "opsysmajorver", "opsysver", "spool")
# Behind the names that users write, which a file is free to give a meaning of its own.
CLUSTER, PROCESS, ITEM, STEP = "kuntur.cluster", "kuntur.process", "kuntur.item", "kuntur.step"
BUILT_IN = {
    # Nobody knows the cluster while the file is read, so the reference is handed on as it is.
    CLUSTER: escape(f"$({CLUSTER})"),
    **dict.fromkeys((PROCESS, ITEM, STEP), "0"),
    **dict.fromkeys(("cluster", "clusterid"), f"$({CLUSTER})"),
    **dict.fromkeys(("process", "procid"), f"$({PROCESS})"),
    **dict.fromkeys(("row", "itemindex"), f"$({ITEM})"),
    "step": f"$({STEP})",
    "jobid": "$(ClusterId).$(ProcId)",
    "islinux": "1",
    "iswindows": "0",
    "request_cpus": "$(RequestCpus)",
    "request_memory": "$(RequestMemory)",
}


@dataclass(frozen=True, slots=True)
class SubmitContext:
    """Who submits, from where, to which pool's config."""

    cwd: Path
    user: str
    environ: Mapping[str, str]
    config: Config


@dataclass(frozen=True, slots=True)
class Batch:
    queue: Queue
    macros: Macros
    first_job: int
    assignments: Sequence[Assignment]
    """The lines since the queue statement before this one."""

    def find(self, keys: Iterable[str]) -> Definition | None:
        """The first of these lower-case names that the file or the queue statement sets."""
        for key in keys:
            for variable in self.queue.variables:
                if variable.lower() == key:
                    return Definition(variable, f"$({key})", self.queue.place)
            if definition := self.macros.definitions.get(key):
                return definition
        return None


@dataclass(slots=True)
class Description:
    source: str
    context: SubmitContext
    macros: Macros
    """As they stand at the end of the file."""
    read_at: int
    batches: list[Batch] = field(default_factory=list)
    variables: dict[str, Definition] = field(default_factory=dict)
    """Of all queue statements."""
    size: int = 0
    warnings: list[Diagnostic] = field(default_factory=list)

    def definitions(self) -> Mapping[str, Definition]:
        return self.macros.definitions | self.variables

    def find(self, keys: Iterable[str], job: int) -> Definition | None:
        index = bisect_right(self.batches, job, key=lambda batch: batch.first_job)
        return self.batches[index - 1].find(keys)

    def by_executable(self) -> list["Description"]:
        """Each has the batches in a row that name the same executable, and counts jobs from 0."""
        parts = [self._part(list(alike)) for _, alike in groupby(self.batches, _executable)]
        return parts if len(parts) > 1 else [self]

    def _part(self, batches: list[Batch]) -> "Description":
        names = {name.lower() for batch in batches for name in batch.queue.variables}
        return replace(
            self,
            macros=self.macros if batches[-1] is self.batches[-1] else batches[-1].macros,
            batches=[replace(it, first_job=it.first_job - batches[0].first_job) for it in batches],
            variables={name: it for name, it in self.variables.items() if name in names},
            size=sum(batch.queue.size for batch in batches),
        )

    @property
    def _most_jobs(self) -> int:
        return self.context.config.integer("MAX_JOBS_PER_SUBMISSION")

    def read_queue(self, command: Command) -> Queue:
        return read_queue(command, self.macros, self.warnings, self._most_jobs)

    def add(self, queue: Queue) -> None:
        if self.size + queue.size > self._most_jobs:
            raise too_many(f"{self.size + queue.size:,}", self._most_jobs, queue.place)
        assignments, self.macros.assignments = self.macros.assignments, []
        if not queue.size:
            message = "this statement queues no jobs"
            self.warnings.append(Diagnostic(message, queue.place, severity="warning"))
            return
        self.batches.append(Batch(queue, self.macros.copy(), self.size, assignments))
        self.size += queue.size
        for name in queue.variables:
            self.variables.setdefault(name.lower(), Definition(name, "", queue.place))


def _executable(batch: Batch) -> str:
    definition = batch.macros.definitions.get("executable")
    return definition.text if definition else ""


def start_description(source: str, context: SubmitContext, settings: Sequence[str]) -> Description:
    now = int(time.time())
    today = time.localtime(now)
    built_in = BUILT_IN | {
        "submit_file": escape(source),
        "submit_time": str(now),
        "year": str(today.tm_year),
        "month": f"{today.tm_mon:02}",
        "day": f"{today.tm_mday:02}",
    }

    def default(key: str) -> str | None:
        return context.config.text(key) if key in _FROM_CONFIG else built_in.get(key)

    macros = Macros(environ=context.environ, cwd=context.cwd, defaults=default)
    description = Description(source, context, macros, now)
    _assign(description, settings, SETTINGS)
    return description


def read_description(
    text: str,
    source: str,
    context: SubmitContext,
    settings: Sequence[str],
    append: Sequence[str],
    queue: str | None,
) -> Description:
    description = start_description(source, context, settings)
    queued = False
    for command in statements(description, text, source):
        if queue is not None:
            message = "the command line has a queue statement too"
            raise InputError(Diagnostic(message, command.place, "keep one of the two"))
        _assign(description, append, APPENDED)
        description.add(description.read_queue(command))
        queued = True
    if queued:
        return description
    _assign(description, append, APPENDED)
    if queue is None:
        if slip := description.macros.find("queue"):
            hint = f"write 'queue {slip.text}'"
            raise InputError(Diagnostic("a queue statement has no '='", slip.place, hint))
        message, hint = "there is no queue statement, so this is one job", "end it with 'queue'"
        description.warnings.append(Diagnostic(message, Place(source), hint, "warning"))
        description.add(Queue(Place(source)))
    else:
        for command in statements(description, f"queue {queue}", SETTINGS):
            description.add(description.read_queue(command))
    return description


def statements(description: Description, text: str, source: str) -> Iterator[Command]:
    templates = partial(_templates, description.context.config)
    language = Language("submit file", ("queue",), attributes=True, templates=templates)
    reader = Reader(description.macros, language)
    yield from reader.read(text, source)
    description.warnings += reader.warnings


def _templates(config: Config, category: str, items: str, place: Place | None) -> Iterator[str]:
    """`use template : Name(arguments)` stands for the site's SUBMIT_TEMPLATE_Name."""
    from kuntur_config.templates import fill_each

    names = config.names("SUBMIT_TEMPLATE_NAMES")

    def find(name: str) -> str:
        if category.lower() != "template" or name.lower() not in map(str.lower, names):
            hint = f"SUBMIT_TEMPLATE_NAMES has {', '.join(names) or 'none'}"
            raise InputError(Diagnostic(f"this pool has no '{category} : {name}'", place, hint))
        return config.raw(f"SUBMIT_TEMPLATE_{name}") or ""

    return fill_each(items, find, place)


def _assign(description: Description, lines: Sequence[str], source: str) -> None:
    for line in lines:
        for command in statements(description, line, source):
            message = "a setting has the form 'name=value'; it cannot be a queue statement"
            raise InputError(Diagnostic(message, command.place))
