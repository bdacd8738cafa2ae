"""Jobs and the file that made them, as the checks look at them: attribute by attribute."""

from abc import ABC, abstractmethod
from typing import Literal

from kuntur_classad import AdTable, ClassAd, Place, Stored
from kuntur_jobspec.commands import COMMAND_OF, spellings
from kuntur_jobspec.submit import SubmitFile

Severity = Literal["error", "warning"]


class Jobs(ABC):
    """Those of a submission or of an edit. A job is its index in the table."""

    def __init__(self, jobs: AdTable) -> None:
        self.jobs = jobs
        self.columns = {name.lower(): index for index, name in enumerate(jobs.columns)}
        self.attributes = [*jobs.shared, *jobs.columns]
        self._values: dict[int, dict[Stored, int]] = {}

    def values(self, attribute: str) -> dict[Stored, int]:
        """Each value that the attribute has, and the first job that has it."""
        if (index := self.columns.get(attribute.lower())) is None:
            return {} if (shared := self.jobs.shared.get(attribute)) is None else {shared: 0}
        if index not in self._values:
            first = self._values[index] = dict[Stored, int]()
            for job, row in enumerate(self.jobs.rows):
                if (value := row[index]) is not None:
                    first.setdefault(value, job)
        return self._values[index]

    @abstractmethod
    def place(self, attribute: str, job: int, *commands: str) -> Place | None: ...

    def name(self, job: int) -> str:
        return str(job)

    def queued_ad(self, job: int) -> ClassAd:
        return self.jobs.ad(job)

    def severity(self, knob: str) -> Severity:
        return "warning"


class Submission(Jobs):
    def __init__(self, submit_file: SubmitFile, jobs: AdTable) -> None:
        super().__init__(jobs)
        self.file = submit_file
        self.description = submit_file.description

    def queued_ad(self, job: int) -> ClassAd:
        queued: dict[str, Stored] = {"Owner": self.description.context.user, "ProcId": job}
        queued |= {"ClusterId": 1, "QDate": self.description.read_at}
        return ClassAd(queued, self.jobs.ad(job))

    def place(self, attribute: str, job: int, *commands: str) -> Place | None:
        """The line behind an attribute: `+Attr`, one of `commands`, or the command of its name."""
        key = attribute.lower()
        named = f"request_{key[7:]}" if key.startswith("request") else COMMAND_OF.get(key, key)
        keys = [f"my.{key}", *(k for command in (*commands, named) for k in spellings(command))]
        definition = self.description.find(keys, job)
        return definition.place if definition else None

    def severity(self, knob: str) -> Severity:
        return "error" if self.description.context.config.boolean(knob) else "warning"
