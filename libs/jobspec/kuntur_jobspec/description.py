"""Reads a submit file into batches: each queue statement with the macros as they stood there."""

import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kuntur_classad import Diagnostic, InputError, Place
from kuntur_config import Config
from kuntur_config.lines import BLANKS
from kuntur_config.macros import Assignment, Definition, Macros
from kuntur_config.references import escape
from kuntur_config.statements import Command, Language, Reader
from kuntur_jobspec.queueing import Queue, read_queue

SETTINGS = "<command line>"
APPENDED = "<appended line>"

_LANGUAGE = Language("submit file", keywords=("queue",), attributes=True)
_FROM_CONFIG = ("arch", "opsys", "opsysandver", "opsysmajorver", "opsysver", "spool")
_BUILT_IN = {
    # Nobody knows the cluster while the file is read, so the reference is handed on as it is.
    "clusterid": escape("$(ClusterId)"),
    "cluster": "$(ClusterId)",
    "procid": "0",
    "process": "$(ProcId)",
    "jobid": "$(ClusterId).$(ProcId)",
    "itemindex": "0",
    "row": "$(ItemIndex)",
    "step": "0",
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
    verbatim: bool = False
    """Whether the program and its arguments are a command line, in which `$$(` is only text."""

    def definitions(self) -> Mapping[str, Definition]:
        return self.macros.definitions | self.variables

    def find(self, keys: Iterable[str], job: int) -> Definition | None:
        index = bisect_right(self.batches, job, key=lambda batch: batch.first_job)
        return self.batches[index - 1].find(keys)

    def add(self, queue: Queue) -> None:
        limit = self.context.config.integer("MAX_JOBS_PER_SUBMISSION")
        if self.size + queue.size > limit:
            raise InputError(
                Diagnostic(
                    f"this makes {self.size + queue.size:,} jobs, and MAX_JOBS_PER_SUBMISSION "
                    f"allows {limit:,}",
                    queue.place,
                    "submit them in parts, or give each job more of the work",
                )
            )
        assignments, self.macros.assignments = self.macros.assignments, []
        if not queue.size:
            message = "this statement queues no jobs"
            self.warnings.append(Diagnostic(message, queue.place, severity="warning"))
            return
        self.batches.append(Batch(queue, self.macros.copy(), self.size, assignments))
        self.size += queue.size
        for name in queue.variables:
            self.variables.setdefault(name.lower(), Definition(name, "", queue.place))

    def columns(self, cluster: int) -> list[Callable[[Definition], list[str] | str]]:
        """For each batch, what expands a definition: to one text for all its jobs, or one each."""
        return [_Expander(batch, cluster) for batch in self.batches]


class _Expander:
    def __init__(self, batch: Batch, cluster: int) -> None:
        self._batch = batch
        self._macros = macros = batch.macros.copy()
        queue = batch.queue
        counters = {
            "clusterid": [str(cluster)],
            "procid": list(map(str, range(batch.first_job, batch.first_job + queue.size))),
            "step": list(map(str, range(queue.count))) * len(queue.items),
        }
        repeated = [item for item in queue.items for _ in range(queue.count)]
        counters["itemindex"], *values = map(list, zip(*repeated, strict=True))
        columns = {key: texts for key, texts in counters.items() if key not in macros.definitions}
        columns.update(zip(map(str.lower, queue.variables), values, strict=True))
        self._live: dict[str, list[str]] = {}
        for key, texts in columns.items():
            if texts.count(texts[0]) == len(texts):
                macros.definitions[key] = Definition(key, texts[0])
            else:
                self._live[key] = texts

    def __call__(self, definition: Definition) -> list[str] | str:
        live = self._macros.live
        live.update((key, texts[0]) for key, texts in self._live.items())
        expand = self._macros.prepare(definition.text, definition.place)
        if isinstance(expand, str):
            return expand.strip(BLANKS)
        columns, texts = list(self._live.items()), []
        for job in range(self._batch.queue.size):
            for key, values in columns:
                live[key] = values[job]
            texts.append(expand().strip(BLANKS))
        return texts


def start_description(source: str, context: SubmitContext, settings: Sequence[str]) -> Description:
    now = int(time.time())
    today = time.localtime(now)
    built_in = _BUILT_IN | {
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
    for command in _commands(description, text, source):
        if queue is not None:
            message = "the command line has a queue statement too"
            raise InputError(Diagnostic(message, command.place, "keep one of the two"))
        _assign(description, append, APPENDED)
        description.add(read_queue(command, description.macros, description.warnings))
        queued = True
    if queued:
        return description
    _assign(description, append, APPENDED)
    if queue is None:
        message, hint = "there is no queue statement, so this is one job", "end it with 'queue'"
        description.warnings.append(Diagnostic(message, Place(source), hint, "warning"))
        description.add(Queue(Place(source)))
    else:
        for command in _commands(description, f"queue {queue}", SETTINGS):
            description.add(read_queue(command, description.macros, description.warnings))
    return description


def _commands(description: Description, text: str, source: str) -> Iterator[Command]:
    reader = Reader(description.macros, _LANGUAGE)
    yield from reader.read(text, source)
    description.warnings += reader.warnings


def _assign(description: Description, lines: Sequence[str], source: str) -> None:
    for line in lines:
        for command in _commands(description, line, source):
            message = "a setting has the form 'name=value'; it cannot be a queue statement"
            raise InputError(Diagnostic(message, command.place))
