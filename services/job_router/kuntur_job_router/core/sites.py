"""Which destinations are open, what to ask of each, and when to try again one that has failed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from kuntur.plugins import Sighting, State
from kuntur_job_router.core.attempts import Attempt, Attempts, Chores, Phase
from kuntur_job_router.core.desk import Desk
from kuntur_job_router.core.instructions import (
    Cancel,
    Edit,
    Fault,
    Fetch,
    Forget,
    Open,
    SiteFailure,
    Submit,
    Words,
)
from kuntur_job_router.core.memory import pause_s
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 60.0
_STEADY_S = 30.0
_INHERITED_TRIES = 10
_AT_THE_SITE = (Phase.IN_DOUBT, Phase.PLACED, Phase.FETCHING)


class _Link(Enum):
    DOWN = auto()
    OPENING = auto()
    UP = auto()


@dataclass(slots=True, eq=False)
class _Site:
    words: Words
    link: _Link = _Link.DOWN
    up_since: float | None = None
    """When it was last reached, if ever. Then it may hold copies that nobody else would sweep."""
    inherited: bool = False
    """An earlier core may have died between closing a handover and clearing away its copy."""
    failures: int = 0
    openings: int = 0
    trouble: str = ""


class Sites:
    def __init__(self, desk: Desk, attempts: Attempts, visited: Sequence[Words]) -> None:
        self._desk = desk
        self._attempts = attempts
        self._sites = {words: _Site(words, inherited=True) for words in visited}

    def troubles(self) -> dict[Words, str]:
        troubled = (site for site in self._sites.values() if site.trouble)
        return {site.words: site.trouble for site in troubled if self._is_needed(site)}

    def open_all(self) -> None:
        """Also the routes' destination while no job goes there: it may hold strays."""
        policy = self._desk.policy
        if policy.destination is not None and policy.table.routes:
            self._sites.setdefault(policy.destination, _Site(policy.destination))
        for site in self._sites.values():
            site.failures = 0  # One that has restarted may be found out only after this.
            if site.link is _Link.DOWN:
                self._open(site)

    def work(self) -> None:
        attempts = self._attempts
        for attempt in attempts.arrived:
            if (site := self._sites.get(attempt.site)) is None:
                self._sites[attempt.site] = site = _Site(attempt.site)
                self._open(site)
            elif site.trouble:
                self._show_trouble(attempt, site)
        attempts.arrived.clear()
        for words in list(attempts.chores):
            if (site := self._sites.get(words)) is None:
                del attempts.chores[words]
            elif site.link is _Link.UP:
                self._ask(words, attempts.chores.pop(words))

    def on_recovered(self, words: Words, sightings: Sequence[Sighting]) -> None:
        site = self._sites[words]
        site.link, site.up_since, site.trouble = _Link.UP, self._desk.now.mono, ""
        self.on_sightings(words, sightings)

    def on_served(self, words: Words) -> None:
        """It has answered a submission, so its earlier failures are over."""
        self._sites[words].failures = 0

    def on_sightings(self, words: Words, sightings: Sequence[Sighting]) -> None:
        for seen in sightings:
            if attempt := self._attempts.by_run.get(seen.run):
                # Other words may name the same place, and so show copies that are not for these.
                if attempt.site == words:
                    self._attempts.on_sighting(attempt, seen)
            elif seen.state in (State.DONE, State.GONE, State.UNKNOWN):
                self._attempts.chores[words].forget[seen.run] = None
            else:
                self._attempts.chores[words].cancel[seen.run] = None

    def on_failed(self, words: Words, failure: SiteFailure) -> None:
        site, desk = self._sites[words], self._desk
        if site.link is _Link.UP and desk.now.mono - (site.up_since or 0) > _STEADY_S:
            site.failures = 0
        site.link, site.failures, site.trouble = _Link.DOWN, site.failures + 1, failure.reason
        blame = Failed(clip(failure.reason), HoldCode.UNSPECIFIED)
        for attempt in list(self._bound_for(words)):
            suspect = attempt.run in failure.suspects
            # These wait for the admin: a routed job, which did not choose its destination, and any
            # whose copy may be running, since it would get a second one when it was released.
            is_free = attempt.route is None and attempt.phase is Phase.UNSENT
            hopeless = failure.fault is Fault.UNUSABLE and is_free
            if hopeless or (suspect and attempt.phase is Phase.FETCHING):
                self._attempts.end(attempt, blame)
                continue
            if suspect:
                attempt.blame = blame
            if attempt.phase in _AT_THE_SITE:
                attempt.phase = Phase.IN_DOUBT
            self._show_trouble(attempt, site)
        if failure.fault is Fault.UNUSABLE and not self._is_needed(site):
            del self._sites[words]
        else:
            pause = pause_s(site.failures, _FIRST_PAUSE_S, _LONGEST_PAUSE_S)
            desk.after(pause, partial(self._retry, site, site.openings))

    def _retry(self, site: _Site, openings: int) -> None:
        if site.openings != openings:
            return
        if self._is_needed(site) or (site.inherited and site.failures < _INHERITED_TRIES):
            self._open(site)
        else:
            del self._sites[site.words]

    def _is_needed(self, site: _Site) -> bool:
        return (
            site.up_since is not None
            or site.words == self._desk.policy.destination
            or any(self._bound_for(site.words))
        )

    def _open(self, site: _Site) -> None:
        site.link, site.openings = _Link.OPENING, site.openings + 1
        doubtful = (a for a in self._bound_for(site.words) if a.phase is Phase.IN_DOUBT)
        self._desk.instruct(Open(site.words, tuple(attempt.parcel for attempt in doubtful)))

    def _ask(self, words: Words, chores: Chores) -> None:
        instruct = self._desk.instruct
        if chores.cancel:
            instruct(Cancel(words, tuple(chores.cancel)))
        if unsent := [a for a in chores.submit.values() if a.phase is Phase.UNSENT]:
            for attempt in unsent:
                attempt.phase = Phase.IN_DOUBT
            instruct(Submit(words, tuple(attempt.parcel for attempt in unsent)))
        if chores.edit:
            instruct(Edit(words, chores.edit))
        for attempt in chores.fetch.values():
            if attempt.phase is Phase.FETCHING:
                instruct(Fetch(words, attempt.parcel, bool(attempt.output_names)))
        if chores.forget:
            instruct(Forget(words, tuple(chores.forget)))

    def _bound_for(self, words: Words) -> Iterator[Attempt]:
        """Those that still need the site."""
        for attempt in self._attempts.by_run.values():
            if attempt.site == words and attempt.phase in (Phase.UNSENT, *_AT_THE_SITE):
                yield attempt

    def _show_trouble(self, attempt: Attempt, site: _Site) -> None:
        attempt.site_trouble = site.trouble
        self._attempts.mirror(attempt)
