"""Expands a macro for every job of one queue statement."""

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

    def counted(self, text: str, definition: Definition) -> str:
        self._chars += len(text)
        if self._chars > MAX_SUBMISSION_CHARS:
            message = (
                f"the jobs' values come to more than the limit of {MAX_SUBMISSION_CHARS >> 20} MiB"
            )
            hint = "pass large data as an input file, or submit the jobs in parts"
            raise InputError(Diagnostic(message, definition.place, hint))
        return text.strip(BLANKS)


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
        self._live: list[tuple[str, list[str]]] = []
        for key, texts in columns.items():
            if texts.count(texts[0]) == len(texts):
                macros.definitions[key] = Definition(key, texts[0])
            else:
                self._live.append((key, texts))

    def expand(self, definition: Definition, iwd: object) -> list[str] | str:
        """One text for all jobs, or one for each.

        `iwd` is where `$Ff()` starts from, once it is known: a path, or one for each job.
        """
        texts = self._expand(definition, iwd)
        return settled(texts) if isinstance(texts, str) else list(map(settled, texts))

    def _expand(self, definition: Definition, iwd: object) -> list[str] | str:
        macros, live = self._macros, self._macros.live
        live.update((key, texts[0]) for key, texts in self._live)
        if self._needs_directory and isinstance(iwd, list):
            return self._in_own_directories(definition, iwd)
        if self._needs_directory and isinstance(iwd, str):
            macros.cwd = Path(iwd)
        expand = macros.prepare(definition.text, definition.place)
        if isinstance(expand, str):
            return self._counted(expand, definition)
        texts = []
        for job in range(len(self._jobs)):
            for key, values in self._live:
                live[key] = values[job]
            texts.append(self._counted(expand(), definition))
        return texts

    def _in_own_directories(self, definition: Definition, directories: list[str]) -> list[str]:
        macros, texts = self._macros, []
        for index, job in enumerate(self._jobs):
            macros.live.update((key, values[index]) for key, values in self._live)
            macros.cwd = Path(directories[job])
            texts.append(
                self._counted(macros.expand(definition.text, definition.place), definition)
            )
        return texts
