"""Queued jobs with an edit's new values, as the checks look at them."""

from collections.abc import Sequence

from kuntur_classad import AdTable, ClassAd, Expr, Place, unparse
from kuntur_jobspec.checks.submission import Jobs


class EditedJobs(Jobs):
    """Only what the edit bears on has a place."""

    def __init__(self, queued: Sequence[ClassAd], changes: ClassAd) -> None:
        ads = [ClassAd(changes, ad) for ad in queued]
        names = {name.lower(): name for ad in (*queued, changes) for name in ad}.values()
        columns = tuple(n for n in names if any(ad.get(n) != ads[0].get(n) for ad in ads))
        shared = ClassAd({name: ads[0][name] for name in names if name not in columns})
        super().__init__(AdTable(shared, columns, [tuple(map(ad.get, columns)) for ad in ads]))
        self._changes = changes

    def bears_on_matching(self) -> bool:
        return any(
            isinstance(value, Expr) or name.lower().startswith("request")
            for name, value in self._changes.items()
        ) or any(self.place("Requirements", job) for job in range(len(self.jobs)))

    def place(self, attribute: str, job: int, *commands: str) -> Place | None:
        read = self.jobs.ad(job).references([attribute]).my
        names = [attribute] if attribute in self._changes else []
        names += [name for name in self._changes if name.lower() in read]
        if not names:
            return None
        text = unparse(self._changes[names[0]])
        return Place(f"<value of {names[0].lower()}>", 1, 1, 0, text)

    def name(self, job: int) -> str:
        ad = self.jobs.ad(job)
        return f"{ad.integer('ClusterId')}.{ad.integer('ProcId')}"
