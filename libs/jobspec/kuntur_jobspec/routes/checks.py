"""What `kuntur config check` says of the routes."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from kuntur_classad import Diagnostic, Expr, is_true
from kuntur_classad.syntax import Chain, without_parens
from kuntur_config import Config
from kuntur_config.checks.expressions import Vocabulary
from kuntur_config.checks.usage import listed, mentioned
from kuntur_config.spelling import near_miss
from kuntur_jobspec.routes.reading import CHAINS, NAMES, ROUTE, TRANSFORM
from kuntur_jobspec.routes.route import Route, place_of
from kuntur_jobspec.routes.table import RouteTable
from kuntur_jobspec.transforms import Transform

_SETTINGS = (
    "MaxJobs",
    "MaxIdleJobs",
    "FailureRateThreshold",
    "JobFailureTest",
    "EditJobInPlace",
    "OverrideRoutingEntry",
    "WaitWhenFull",
    "GridResource",
    "TargetUniverse",
)
_NO_CREDENTIALS = "the router gives jobs no credentials; send them as input files"
_IGNORED = {
    "JobShouldBeSandboxed": "the router carries a job's files wherever its copy needs them",
    "UseSharedX509UserProxy": _NO_CREDENTIALS,
    "SharedX509UserProxy": _NO_CREDENTIALS,
    "SendIDTokens": _NO_CREDENTIALS,
}
_TRUE = Expr("true")
_STATEMENTS = {"requirements": "so it applies to every job", "universe": "not the universe"}


def check_routes(table: RouteTable, config: Config) -> list[Diagnostic]:
    """All but the errors of broken routes, which are in the table."""
    found = [*table.warnings, *_unlisted(config), *_shadowed(table), *_unordered(table, config)]
    vocabulary = Vocabulary(config)
    for route in table.routes:
        for transform in (*route.before, *route.after):
            found += [*transform.warnings, *_mistaken_statements(transform)]
        if own := route.transform:
            found += [*own.warnings, *_mistaken_statements(own), *_settings(route, own, config)]
            for expression, place in own.expressions:
                found += vocabulary.check_calls(expression, place)
    return list(dict.fromkeys(found))


def report_broken(routes: Iterable[Route], is_fatal: Callable[[Route], bool]) -> list[Diagnostic]:
    """A fault that several routes share, as in a pre-route transform, is reported once."""
    by_fault: dict[Diagnostic, list[Route]] = {}
    for route in routes:
        if route.error:
            by_fault.setdefault(route.error, []).append(route)
    return [
        replace(
            fault,
            message=f"{_subject(broken)}: {fault.message}",
            severity=fault.severity if any(map(is_fatal, broken)) else "warning",
        )
        for fault, broken in by_fault.items()
    ]


def _subject(broken: list[Route]) -> str:
    names = ", ".join(route.name for route in broken)
    return f"the route {names} is broken" if len(broken) == 1 else f"the routes {names} are broken"


def _mistaken_statements(transform: Transform) -> Iterator[Diagnostic]:
    for key, consequence in _STATEMENTS.items():
        value = transform.settings.get(key)
        if value and transform.route is None and getattr(transform, key) is None:
            message = f"'{key.title()} =' only sets a variable of {transform.name}, {consequence}"
            hint = f"write '{key.upper()} {value[:200]}', without '='"
            if key == "requirements":
                hint += "; 'SET Requirements ...' changes the job's own"
            yield Diagnostic(message, place_of(transform, key), hint, "warning")


def _settings(route: Route, own: Transform, config: Config) -> Iterator[Diagnostic]:
    for name, reason in _IGNORED.items():
        if name.lower() in own.settings:
            yield Diagnostic(
                f"Kuntur does not act on {name}", place_of(own, name), reason, "warning"
            )
    known = (*_SETTINGS, *_IGNORED, "Requirements")
    for key in own.settings:
        meant = near_miss(key, known)
        if meant and meant.lower() != key and not _is_mentioned(key, config):
            message = f"the route {route.name} sets '{key}', which is no setting of a route"
            yield Diagnostic(message, place_of(own, key), f"did you mean '{meant}'?", "warning")


def _unlisted(config: Config) -> Iterator[Diagnostic]:
    for prefix, lists in ((ROUTE, (NAMES,)), (TRANSFORM, CHAINS)):
        names = {name.lower() for knob in lists for name in listed(config, knob)}
        for knob in config.defined():
            if not (found := re.fullmatch(f"{prefix}(?!NAMES$)(.+)", knob, re.IGNORECASE)):
                continue
            if found[1].lower() in names or not config.raw(knob) or _is_mentioned(knob, config):
                continue
            message = f"{knob} never acts, because it is not in {' or '.join(lists)}"
            hint = f"add the line: {lists[0]} = $({lists[0]}) {found[1]}"
            yield Diagnostic(message, config.origin(knob), hint, "warning")


def _is_mentioned(macro: str, config: Config) -> bool:
    return any(macro.lower() in mentioned(d.text) for d in config.macros.definitions.values())


def _shadowed(table: RouteTable) -> Iterator[Diagnostic]:
    """A route is shadowed by an earlier one that asks nothing more of a job than it does."""
    routes = [] if table.round_robin else [route for route in table.routes if not route.error]
    for index, route in enumerate(routes):
        given = set(map(_spelling, (route.requirements or _TRUE).clauses()))
        wider = [r for r in routes[:index] if _follows(r.requirements or _TRUE, given)]
        if not wider:
            continue
        first = next((r for r in wider if r.waits), wider[0])
        message = f"the route {route.name} is shadowed by {first.name}, which matches all its jobs"
        gets = "no jobs" if first.waits else f"jobs only while {first.name} is full or throttled"
        cure = f"put it first, or narrow the requirements of {first.name}"
        yield Diagnostic(message, route.place, f"it gets {gets}; {cure}", "warning")


def _follows(condition: Expr, given: set[str]) -> bool:
    uses, tree = condition.references(), without_parens(condition.tree)
    if uses.random:
        return False
    if _spelling(condition) in given:
        return True
    if isinstance(tree, Chain) and tree.operators[0] in ("&&", "||"):
        terms = (_follows(Expr.from_tree(term), given) for term in tree.operands)
        return all(terms) if tree.operators[0] == "&&" else any(terms)
    return not (uses.my or uses.unscoped or uses.volatile) and is_true(condition.evaluate())


def _spelling(condition: Expr) -> str:
    """Only inside strings may the case of letters matter."""
    text = Expr.from_tree(without_parens(condition.tree)).text
    return re.sub(r'("(?:[^"\\]|\\.)*")|\w+', lambda word: word[1] or word[0].lower(), text)


def _unordered(table: RouteTable, config: Config) -> Iterator[Diagnostic]:
    if len(table.routes) > 1 and not table.round_robin and not listed(config, NAMES):
        yield Diagnostic(
            "the routes are tried in the order in which they are written",
            table.routes[0].place,
            f"without {NAMES}, HTCondor orders them by a hash of their names",
            "note",
        )
