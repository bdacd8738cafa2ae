"""Jobs and the file that made them, as the checks look at them: attribute by attribute."""

from typing import Literal

from kuntur_classad import AdTable, Place, Stored
from kuntur_jobspec.commands import COMMAND_OF, spellings
from kuntur_jobspec.submit import SubmitFile

Severity = Literal["error", "warning"]


class Submission:
    def __init__(self, submit_file: SubmitFile, jobs: AdTable) -> None:
        self.file = submit_file
        self.description = submit_file.description
        self.jobs = jobs
        self.columns = {name.lower(): index for index, name in enumerate(jobs.columns)}
        self.attributes = [*jobs.shared, *jobs.columns]

    def values(self, attribute: str) -> dict[Stored, int]:
        """Each value that the attribute has, and the first job that has it."""
        if (index := self.columns.get(attribute.lower())) is None:
            return {self.jobs.shared[attribute]: 0} if attribute in self.jobs.shared else {}
        first: dict[Stored, int] = {}
        for job, row in enumerate(self.jobs.rows):
            if (value := row[index]) is not None:
                first.setdefault(value, job)
        return first

    def place(self, attribute: str, job: int, *commands: str) -> Place | None:
        """The line behind an attribute: `+Attr`, one of `commands`, or the command of its name."""
        key = attribute.lower()
        named = f"request_{key[7:]}" if key.startswith("request") else COMMAND_OF.get(key, key)
        keys = [f"my.{key}", *(k for command in (*commands, named) for k in spellings(command))]
        definition = self.description.find(keys, job)
        return definition.place if definition else None

    def severity(self, knob: str) -> Severity:
        return "error" if self.description.context.config.boolean(knob) else "warning"
