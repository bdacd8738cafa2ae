"""Requests and requirements that no machine of the pool could meet, even when it is idle."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from operator import itemgetter

from kuntur_classad import UNDEFINED, ClassAd, Diagnostic, Expr, Value, is_true, unparse
from kuntur_jobspec.attributes.requests import SIZE_UNITS
from kuntur_jobspec.checks.samples import UnsettledError, having, suiting
from kuntur_jobspec.checks.submission import Jobs
from kuntur_jobspec.scalars import show_size, words

# Submitting must stay quick, so the search is bounded. Running out of either is no finding.
_MAX_SHAPES = 500
_MAX_TRIALS = 50_000

_ALWAYS_NUMBERS = ("cpus", "memory", "disk")
_AN_AMOUNT = "write a positive number without quotes, such as 2 or 4 GB"
_UNITS = {name.lower(): unit for name, unit in SIZE_UNITS.items()}
# What changes as machines work, or is set only when the job is in the queue.
_UNKNOWN_AS_YET = frozenset(
    words(
        """activity clockday clockmin clusterid condorloadavg consoleidle enteredcurrentactivity
        enteredcurrentstate keyboardidle loadavg numdynamicslots procid qdate remoteowner remoteuser
        state totalcondorloadavg totalloadavg user"""
    )
)


class Pool:
    """The machines as they would be with nothing running on them."""

    def __init__(self, machines: Sequence[ClassAd], is_sample: bool = False) -> None:
        self.is_sample = is_sample
        self.machines: list[ClassAd] = []
        self.resources = set(_ALWAYS_NUMBERS)
        """In lower case."""
        self._most: dict[str, float] = {}
        for machine in machines:
            if machine.get("DynamicSlot") is True or machine.get("SlotType") == "Dynamic":
                continue
            resources = {*_ALWAYS_NUMBERS, *words(machine.string("MachineResources").lower())}
            self.resources |= resources
            idle = ClassAd(parent=machine)
            carved = [*resources, *(f"Available{name}" for name in resources)]
            for name in carved if machine.get("PartitionableSlot") is True else ():
                total = machine.get(f"TotalSlot{name}", machine.get(f"Total{name}"))
                if total is not None:
                    idle[name] = total
            self.machines.append(idle)

    def most(self, resource: str) -> float:
        if resource not in self._most:
            self._most[resource] = max((m.real(resource) for m in self.machines), default=0)
        return self._most[resource]

    def confirm_lack(self, name: str) -> None:
        """Before a finding that rests on no machine having the attribute."""
        if self.is_sample:
            raise UnsettledError(having(name))

    def has(self, name: str) -> bool:
        return name.lower() in self._keys

    @cached_property
    def _keys(self) -> set[str]:
        return set(map(str.lower, self.names))

    @cached_property
    def names(self) -> set[str]:
        """From a spread of machines: the ads of a pool are much alike."""
        spread = self.machines[:: len(self.machines) // 200 + 1]
        return {name for machine in spread for name in machine.parent or ()}


def check(submission: Jobs, pool: Pool) -> Iterator[Diagnostic]:
    if not pool.machines:
        pool.confirm_lack("Name")
        yield Diagnostic("the pool has no machines now: the jobs will wait", severity="note")
        return
    severity = submission.severity("SUBMIT_UNMATCHABLE_IS_ERROR")
    requests = [name for name in submission.attributes if name[:7].lower() == "request"]
    search = _Search(submission, pool)
    found: dict[str, Diagnostic] = {}
    for job in _shapes(submission, requests):
        ad = submission.queued_ad(job)
        excesses = {r: e for r in requests if (e := _excess(submission, pool, ad, job, r))}
        if excesses and pool.is_sample:
            raise search.unsettled(ad)
        found = excesses | found
        if not found and (unmet := search.unmet_clause(ad, job)):
            found["Requirements"] = unmet
    yield from (replace(problem, severity=severity) for problem in found.values())


def unusable_requests(submission: Jobs) -> Iterator[Diagnostic]:
    """Those that are no amount in any pool."""
    for resource in _ALWAYS_NUMBERS:
        for value, job in submission.values(f"Request{resource}").items():
            if isinstance(value, str | bool) or (not isinstance(value, Expr) and value < 0):
                message = f"request_{resource} is {unparse(value)}, which is not an amount"
                yield Diagnostic(message, submission.place(f"Request{resource}", job), _AN_AMOUNT)
                break


def _shapes(submission: Jobs, requests: list[str]) -> list[int]:
    """One job of each kind that matching can tell apart; the greediest are always among them."""
    jobs = submission.jobs
    names = {name.lower() for name in ("Requirements", *requests)}
    for job in islice(submission.values("Requirements").values(), _MAX_SHAPES):
        names |= jobs.ad(job).references(["Requirements", *requests]).my
    indexes = [index for name, index in submission.columns.items() if name in names]
    if not indexes:
        return [0]
    greediest = []
    for index in indexes:
        amounts = submission.values(jobs.columns[index])
        if numbers := [amount for amount in amounts if isinstance(amount, int | float)]:
            greediest.append(amounts[max(numbers)])
    first: dict[object, int] = {}
    for job, shape in enumerate(map(itemgetter(*indexes), jobs.rows)):
        if first.setdefault(shape, job) == job and len(first) == _MAX_SHAPES:
            break
    return list(dict.fromkeys([*greediest, *first.values()]))


def _excess(submission: Jobs, pool: Pool, ad: ClassAd, job: int, request: str) -> Diagnostic | None:
    resource = request[7:].lower()
    amount, most = ad.evaluate(request), pool.most(resource)
    command, place = f"request_{resource}", submission.place(request, job)
    whose = f" in job {submission.name(job)}" if request.lower() in submission.columns else ""
    if resource in _ALWAYS_NUMBERS and not isinstance(amount, int | float):
        values = (ad.evaluate(request, machine) for machine in pool.machines[:_MAX_SHAPES])
        if request not in ad or any(isinstance(value, int | float) for value in values):
            return None
        message = f"{command} is {unparse(ad[request])}{whose}, which does not come to a number"
        return Diagnostic(message, place, _AN_AMOUNT)
    if isinstance(amount, bool) or not isinstance(amount, int | float) or amount <= most:
        return None
    if not most:
        message = f"{command} asks for a resource that no machine in this pool has"
        hint = "the most that any machine has is 0, so the job cannot start until one joins"
        return Diagnostic(message, place, hint)
    message = (
        f"{command} asks for {_show(resource, amount)}{whose}, "
        f"and the most that any machine has is {_show(resource, most)}"
    )
    return Diagnostic(message, place, "the job cannot start until a larger machine joins")


def _show(resource: str, amount: float) -> str:
    return show_size(amount, _UNITS[resource]) if resource in _UNITS else f"{amount:g}"


class _Search:
    """Looks for one machine that meets a job's requirements."""

    def __init__(self, submission: Jobs, pool: Pool) -> None:
        self._submission = submission
        self._pool = pool
        self._machines = list(pool.machines)
        self._trials = 0

    def unmet_clause(self, ad: ClassAd, job: int) -> Diagnostic | None:
        clauses = _decided_clauses(ad)
        furthest = 0
        for index, machine in enumerate(self._machines):
            self._trials += 1
            if self._trials > _MAX_TRIALS:
                return None
            unmet = (n for n, c in enumerate(clauses) if not is_true(c.evaluate(ad, machine)))
            if (first_unmet := next(unmet, None)) is None:
                self._machines.insert(0, self._machines.pop(index))  # it may suit the next job too
                return None
            furthest = max(furthest, first_unmet)
        if self._pool.is_sample:
            raise self.unsettled(ad)
        return self._explain(clauses[furthest], clauses[:furthest], ad, job)

    def unsettled(self, ad: ClassAd) -> UnsettledError:
        requested = {name[7:].lower() for name in ad if name[:7].lower() == "request"}
        return UnsettledError(suiting(ad, _decided_clauses(ad), requested))

    def _explain(self, clause: Expr, before: list[Expr], ad: ClassAd, job: int) -> Diagnostic:
        machines, together = self._machines, ""
        if any(is_true(clause.evaluate(ad, machine)) for machine in machines):
            together = " together with the job's other requirements"
            machines = [m for m in machines if all(is_true(c.evaluate(ad, m)) for c in before)]
        self._trials += 2 * len(self._machines)
        seen = {name: [m.evaluate(name) for m in machines] for name in _looked_up(clause, ad)[1]}
        of_devices = _nested_names(seen.values())
        offers = [
            _on_offer(_as_written(name, clause), seen[name])
            for name in sorted(seen)
            if name not in of_devices
        ]
        whose = f" (job {self._submission.name(job)})" if job else ""
        requests = sorted(name for name in clause.references().unscoped if name[:7] == "request")
        places = (self._submission.place(name, job) for name in (*requests, "Requirements"))
        return Diagnostic(
            f"no machine in this pool meets {clause.text}{together}{whose}",
            next(filter(None, places), None),
            "; ".join(offers) or "it does not depend on the machine",
        )


def _looked_up(clause: Expr, ad: ClassAd) -> tuple[frozenset[str], frozenset[str]]:
    """In the job, and in the machine."""
    references = ClassAd({"Requirements": clause}, ad).references(["Requirements"])
    return references.my, references.target


def _nested_names(columns: Iterable[list[Value]]) -> set[str]:
    """The attributes of the ads in lists such as AvailableGPUs."""
    items = (item for values in columns for v in values if isinstance(v, list) for item in v)
    return {name.lower() for item in items if isinstance(item, ClassAd) for name in item}


def _decided_clauses(ad: ClassAd) -> list[Expr]:
    requirements = ad.get("Requirements", True)
    whole = requirements if isinstance(requirements, Expr) else Expr(unparse(requirements))
    return [clause for clause in _clauses(whole) if _is_decided_now(clause, ad)]


_clauses = lru_cache(64)(Expr.clauses)


def _is_decided_now(clause: Expr, ad: ClassAd) -> bool:
    in_job, in_machine = _looked_up(clause, ad)
    return not clause.references().volatile and _UNKNOWN_AS_YET.isdisjoint(in_job | in_machine)


def _as_written(name: str, clause: Expr) -> str:
    start = clause.text.lower().find(name)
    return name if start < 0 else clause.text[start : start + len(name)]


def _on_offer(name: str, values: list[Value]) -> str:
    numbers = [v for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    if len(set(numbers)) > 1:
        return f"{name} runs from {unparse(min(numbers))} to {unparse(max(numbers))}"
    seen = list(dict.fromkeys(unparse(value) for value in values if value is not UNDEFINED))
    if not seen:
        return f"no machine has {name}"
    return f"{name} is {' or '.join(seen[:3])}{' or others' if seen[3:] else ''}"
