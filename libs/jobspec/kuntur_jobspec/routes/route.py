"""One route: which jobs it takes, its limits, and the transforms that make a copy."""

import math
from dataclasses import dataclass, field

from kuntur_classad import (
    ClassAd,
    Diagnostic,
    Expr,
    InputError,
    Place,
    is_true,
    unparse,
)
from kuntur_config import Config
from kuntur_config.conditions import TRUTHS
from kuntur_jobspec.attributes.universes import UNIVERSES, Universe
from kuntur_jobspec.routes.conditions import about_job
from kuntur_jobspec.scalars import unquoted
from kuntur_jobspec.transforms import Transform
from kuntur_jobspec.transforms.edits import Rule

_FAILURES_PER_S = 0.03


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    place: Place | None
    error: Diagnostic | None = None
    """Why it is broken, and so takes no job. A mere warning if HTCondor would accept the file."""
    requirements: Expr | None = None
    universe: int = Universe.GRID.value
    grid_resource: str = ""
    max_jobs: int | None = None
    max_idle_jobs: int | None = None
    """None for no limit."""
    failure_rate_threshold: float = _FAILURES_PER_S
    """In failures a second."""
    waits: bool = False
    """WaitWhenFull."""
    failure_test: Expr | None = None
    edit_in_place: Expr | None = None
    overrides: bool | None = None
    transform: Transform | None = None
    """Its own rules."""
    before: tuple[Transform, ...] = field(default=(), repr=False)
    after: tuple[Transform, ...] = field(default=(), repr=False)

    def has_failed(self, copy: ClassAd, now: float | None = None) -> bool:
        """JobFailureTest, of a copy that has finished."""
        return self.failure_test is not None and is_true(self.failure_test.evaluate(copy, now=now))

    def edits_in_place(self, job: ClassAd, now: float | None = None) -> bool:
        return self.edit_in_place is not None and is_true(self.edit_in_place.evaluate(job, now=now))

    def as_text(self) -> str:
        """What a translate hook is told of the route: an ad in brackets, on one line."""
        ad = ClassAd({"Name": self.name, "TargetUniverse": self.universe})
        if self.grid_resource:
            ad["GridResource"] = self.grid_resource
        return unparse(ad)


def route_from(transform: Transform, config: Config) -> Route:
    """Raises InputError for a setting that cannot be read."""
    settings = _Settings(transform)
    requirements, universe = transform.requirements, settings.universe()
    threshold = settings.number("FailureRateThreshold")
    if threshold is not None and threshold < 0:
        raise settings.refusal("FailureRateThreshold", "a number that is not negative")

    def limit(name: str, knob: str) -> int | None:
        most = (
            config.integer(knob) if (own := settings.number(name)) is None else int(min(own, 2**62))
        )
        return None if most < 0 else most

    return Route(
        transform.name,
        transform.place,
        requirements=requirements and about_job(requirements, transform.route),
        universe=universe,
        grid_resource=settings.grid_resource() if universe == Universe.GRID else "",
        max_jobs=limit("MaxJobs", "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE"),
        max_idle_jobs=limit("MaxIdleJobs", "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE"),
        failure_rate_threshold=_FAILURES_PER_S if threshold is None else threshold,
        waits=bool(settings.boolean("WaitWhenFull")),
        failure_test=settings.expression("JobFailureTest"),
        edit_in_place=settings.expression("EditJobInPlace"),
        overrides=settings.boolean("OverrideRoutingEntry"),
        transform=transform,
    )


def place_of(transform: Transform, setting: str) -> Place | None:
    return transform.places.get(setting.lower()) or transform.place


class _Settings:
    """A route's variables, typed. One that is not set, or is set to nothing, is None."""

    def __init__(self, transform: Transform) -> None:
        self._transform = transform

    def expression(self, name: str) -> Expr | None:
        if not (text := self._text(name)):
            return None
        if text.lower() in ("yes", "no"):
            return Expr(unparse(TRUTHS[text.lower()]))
        ad = self._transform.route
        rule = Rule("set", name, text, place_of(self._transform, name), old_syntax=ad is None)
        return about_job(rule.expression(), ad)

    def number(self, name: str) -> float | None:
        if (expression := self.expression(name)) is None:
            return None
        value = expression.evaluate()
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise self.refusal(name, "a number")
        return value

    def boolean(self, name: str) -> bool | None:
        if (expression := self.expression(name)) is None:
            return None
        if not isinstance(value := expression.evaluate(), int | float):
            raise self.refusal(name, "true or false")
        return bool(value)

    def universe(self) -> int:
        number, written = self._transform.universe, self._text("TargetUniverse")
        if number is None:
            number = UNIVERSES.get(written.lower() or "grid")
        if number is None or str(number) not in UNIVERSES:
            raise self.refusal("TargetUniverse", "a universe, such as 5 (vanilla) or 9 (grid)")
        return number

    def grid_resource(self) -> str:
        if (ad := self._transform.route) is not None:
            return ad.string("GridResource")
        return unquoted(self._text("GridResource"))

    def refusal(self, name: str, wanted: str) -> InputError:
        message = f"{name} must be {wanted}, not '{self._text(name)[:200]}'"
        return InputError(Diagnostic(message, place_of(self._transform, name)))

    def _text(self, name: str) -> str:
        return self._transform.settings.get(name.lower(), "").strip()
