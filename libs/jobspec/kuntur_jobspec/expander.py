"""Expands a macro for every job of one queue statement."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from kuntur_classad import Diagnostic, InputError
from kuntur_config.lines import BLANKS
from kuntur_config.macros import Definition
from kuntur_jobspec.description import CLUSTER, ITEM, PROCESS, STEP, Batch
from kuntur_jobspec.values import settled

MAX_SUBMISSION_CHARS = 1 << 30


class Volume:
    """The text of all the values of a submission. More could not be sent."""

    def __init__(self) -> None:
        self._chars = 0

    def counted(self, texts: Iterable[str], definition: Definition) -> list[str]:
        kept, room = [], MAX_SUBMISSION_CHARS - self._chars
        for text in texts:
            if (room := room - len(text)) < 0:
                limit = f"the limit of {MAX_SUBMISSION_CHARS >> 20} MiB"
                message = f"the jobs' values come to more than {limit}"
                hint = "pass large data as an input file, or submit the jobs in parts"
                raise InputError(Diagnostic(message, definition.place, hint))
            kept.append(settled(text.strip(BLANKS)))
        self._chars = MAX_SUBMISSION_CHARS - room
        return kept


class Expander:
    def __init__(self, batch: Batch, cluster: int, volume: Volume) -> None:
        self._counted = volume.counted
        queue = batch.queue
        self._jobs = range(batch.first_job, batch.first_job + queue.size)
        self._macros = macros = batch.macros.copy()
        self._needs_directory = macros.reads_cwd
        columns = {
            CLUSTER: [str(cluster)],
            PROCESS: list(map(str, self._jobs)),
            STEP: list(map(str, range(queue.count))) * len(queue.items),
        }
        for index, name in enumerate((ITEM, *queue.variables)):
            values = [item[index] for item in queue.items]
            columns[name.lower()] = [value for value in values for _ in range(queue.count)]
        self._live: dict[str, list[str]] = {}
        for key, texts in columns.items():
            if texts.count(texts[0]) == len(texts):
                macros.definitions[key] = Definition(key, texts[0])
            else:
                self._live[key] = texts

    def expand(self, definition: Definition, iwd: object) -> list[str] | str:
        """One text for all jobs, or one for each.

        `iwd` is where `$Ff()` starts from, once it is known: a path, or one for each job.
        """
        macros, place = self._macros, definition.place
        if self._needs_directory and isinstance(iwd, list):
            return self._counted(self._in_own_directories(definition, iwd), definition)
        if self._needs_directory and isinstance(iwd, str):
            macros.cwd = Path(iwd)
        texts = macros.expand_each(definition.text, place, self._live, len(self._jobs))
        if isinstance(texts, str):
            return self._counted([texts], definition)[0]
        return self._counted(texts, definition)

    def _in_own_directories(self, definition: Definition, directories: list[str]) -> Iterator[str]:
        macros = self._macros
        for index, job in enumerate(self._jobs):
            macros.live.update((key, values[index]) for key, values in self._live.items())
            macros.cwd = Path(directories[job])
            yield macros.expand(definition.text, definition.place)
