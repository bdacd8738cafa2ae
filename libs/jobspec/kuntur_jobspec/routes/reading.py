"""Reads the table of routes from a configuration. What cannot be read stays in it as broken."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kuntur_classad import ClassAd, Diagnostic, InputError, unparse
from kuntur_config import Config
from kuntur_config.checks.usage import listed, mentioned
from kuntur_config.lines import Passage
from kuntur_config.programs import output_of
from kuntur_config.spelling import did_you_mean
from kuntur_config.text import read_text
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.grid import resource_fault
from kuntur_jobspec.routes import entries
from kuntur_jobspec.routes.conditions import about_job
from kuntur_jobspec.routes.route import Route, place_of, route_from
from kuntur_jobspec.routes.table import SOURCE_CONSTRAINT, RouteTable
from kuntur_jobspec.transforms import (
    Transform,
    configured_transform,
    read_transform,
    transform_from_ad,
)
from kuntur_jobspec.transforms.reading import as_laid_out
from kuntur_proto.reasons import clip

NAMES = "JOB_ROUTER_ROUTE_NAMES"
ROUTE = "JOB_ROUTER_ROUTE_"
TRANSFORM = "JOB_ROUTER_TRANSFORM_"
CHAINS = ("JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES", "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES")
_CMD, _FILE, _ENTRIES = "JOB_ROUTER_ENTRIES_CMD", "JOB_ROUTER_ENTRIES_FILE", "JOB_ROUTER_ENTRIES"
# In the order in which they are read, with what an entry that has no name is called.
_SOURCES = {_CMD: "cmd", _FILE: "file", _ENTRIES: "entries"}
_COMMAND_LIMIT_S = 20.0


def read_routes(config: Config, *, outside: bool = True) -> RouteTable:
    """Never raises. With `outside`, it reads _FILE and runs _CMD, and so may block."""
    reader = _Reader(config, outside)
    routes = reader.routes()
    try:
        constraint = reader.noted(SOURCE_CONSTRAINT) and config.expression(SOURCE_CONSTRAINT)
        most = config.integer("JOB_ROUTER_MAX_JOBS")
        round_robin = config.boolean("JOB_ROUTER_ROUND_ROBIN_SELECTION")
        return RouteTable(
            routes,
            version=reader.version(most, round_robin),
            router_name=clip(config.text("JOB_ROUTER_NAME")) or "jobrouter",
            constraint=about_job(constraint) if constraint else None,
            constraint_place=config.origin(SOURCE_CONSTRAINT),
            max_jobs=None if most < 0 else most,
            round_robin=round_robin,
            refresh_s=config.integer("JOB_ROUTER_ENTRIES_REFRESH"),
            warnings=tuple(reader.warnings),
        )
    except InputError as error:
        broken = tuple(replace(route, error=route.error or error.diagnostic) for route in routes)
        return RouteTable(broken, version=reader.version(error.diagnostic.message))


class _Reader:
    def __init__(self, config: Config, outside: bool) -> None:
        self.warnings: list[Diagnostic] = []
        self._config = config
        self._outside = outside
        self._digest = hashlib.sha256()
        self._entries: dict[str, Route] = {}
        """By lower-case name."""
        self._nameless: list[Route] = []
        """Too broken to tell whether the list of names means them."""

    def routes(self) -> tuple[Route, ...]:
        for knob, label in _SOURCES.items():
            self._read_entries(knob, label)
        names = _distinct(listed(self._config, NAMES))
        if names:
            routes = [route for name in names if (route := self._named(name))]
            for route in self._entries.values():
                message = f"the route {route.name} never acts, because {NAMES} does not list it"
                hint = f"add the line: {NAMES} = $({NAMES}) {route.name}"
                if re.search(r"[\s,]", route.name):
                    hint = "give it a name without blanks and commas, and list that"
                self.warnings.append(Diagnostic(message, route.place, hint, "warning"))
        else:
            routes = list(self._entries.values())
        routes += self._nameless
        self._note([(r.name, r.max_jobs, r.max_idle_jobs, r.error is None) for r in routes])
        # Names travel in messages, which hold only UTF-8.
        return tuple(replace(route, name=clip(route.name)) for route in routes)

    def version(self, *settings: object) -> str:
        self._note(settings)
        return self._digest.hexdigest()[:8]

    def noted(self, knob: str) -> str:
        """A knob's text and that of the macros in it, all of which count for the version."""
        pending, texts = [knob.lower()], dict[str, str]()
        while pending:
            key = pending.pop()
            text = texts[key] = self._config.raw(key) or ""
            pending += sorted(mentioned(text) - texts.keys())
        self._note(texts)
        return "\n".join(texts.values())

    def _note(self, fact: object) -> None:
        self._digest.update(ascii(fact).encode())

    def _named(self, name: str) -> Route | None:
        config, knob = self._config, ROUTE + name
        entry = self._entries.pop(name.lower(), None)
        if name.upper() != "NAMES" and config.raw(knob):
            if entry:
                message = f"{knob} replaces the route of the same name at {entry.place}"
                self.warnings.append(Diagnostic(message, config.origin(knob), severity="warning"))
            try:
                text = self.noted(knob)
                transform = configured_transform(config, knob, name=name)
                route = route_from(replace(transform, name=name), config)
            except InputError as error:
                return Route(name, config.origin(knob), error.diagnostic)
            return self._completed(route, text, chained=True)
        if entry or (not self._outside and (config.raw(_FILE) or config.raw(_CMD))):
            return entry
        written = [k[len(ROUTE) :] for k in config.defined() if k.upper().startswith(ROUTE)]
        hint = did_you_mean(name, [*written, *(route.name for route in self._entries.values())])
        message = f"{NAMES} lists {name}, but {knob} is not set"
        place = config.origin(NAMES)
        return Route(name, place, Diagnostic(message, place, hint, "warning"))

    def _read_entries(self, knob: str, label: str) -> None:
        config = self._config
        try:
            whole = self._text_of(knob)
        except InputError as error:
            problem = replace(error.diagnostic, place=error.diagnostic.place or config.origin(knob))
            self._nameless.append(Route(knob, config.origin(knob), problem))
            return
        for index, entry in enumerate(entries.split_entries(whole)):
            self._note(entry.text)
            try:
                route = self._entry(entry, f"{label}:{index}")
            except InputError as error:
                name = entries.name_in(entry)
                route = Route(name or f"{label}:{index}", entry.place(0, 1), error.diagnostic)
                if not name:
                    self._nameless.append(route)
                    continue
            earlier = self._entries.get(route.name.lower())
            if earlier and route.overrides is None:
                message = f"this route replaces the one called {route.name} at {earlier.place}"
                hint = "give it another name, or set OverrideRoutingEntry to true or false"
                self.warnings.append(Diagnostic(message, route.place, hint, "warning"))
            if not earlier or route.overrides is not False:
                self._entries[route.name.lower()] = route

    def _text_of(self, knob: str) -> Passage:
        config = self._config
        if knob == _ENTRIES:
            return entries.written_value(config, knob)
        if not self._outside or not (value := config.text(knob)):
            return Passage("")
        folder = Path(config.text("LOCAL_DIR"))
        if knob == _FILE:
            return Passage.of_file(read_text(folder / value), str(folder / value))
        output = output_of(
            value,
            config.origin(knob),
            cwd=folder if folder.is_dir() else Path("/"),
            environ=config.macros.environ,
            time_limit_s=_COMMAND_LIMIT_S,
        )
        return Passage.of_file(output, f"output of '{value}'")

    def _entry(self, entry: Passage, label: str) -> Route:
        config, place = self._config, entry.place(0, 1)
        if entries.is_statements(entry):
            text = as_laid_out(entry, place.line) if place and place.line else entry.text
            route = route_from(read_transform(text, name="", place=place, config=config), config)
            route = replace(route, name=route.name or route.grid_resource or label)
            return self._completed(route, text, chained=True)
        ad = ClassAd(entries.read_ad(entry, config), parent=self._defaults()).copy()
        transform = transform_from_ad(ad, name=label, place=place, config=config)
        route = route_from(replace(transform, places=entries.places_in(entry)), config)
        return self._completed(route, unparse(ad), chained=False)

    def _defaults(self) -> ClassAd:
        config, defaults = self._config, ClassAd()
        written = entries.written_value(config, "JOB_ROUTER_DEFAULTS")
        self._note(written.text)
        if not written.text.lstrip().startswith(("[", "/*")):
            opening = Passage.at("[", config.origin("JOB_ROUTER_DEFAULTS"))
            written = Passage.join("", [opening, written, Passage("]")])
        for index, entry in enumerate(entries.split_entries(written)):
            if not index or config.boolean("MERGE_JOB_ROUTER_DEFAULT_ADS"):
                defaults.update(entries.read_ad(entry, config))
                continue
            message = "only the first ad of JOB_ROUTER_DEFAULTS counts"
            hint = "set MERGE_JOB_ROUTER_DEFAULT_ADS = true to use them all"
            self.warnings.append(Diagnostic(message, entry.place(0, 1), hint, "warning"))
        return defaults

    def _completed(self, route: Route, text: str, *, chained: bool) -> Route:
        """With the transforms around it, and broken if its copies could go nowhere."""
        if chained:
            try:
                before, after = (tuple(self._chain(knob)) for knob in CHAINS)
            except InputError as error:
                return replace(route, error=error.diagnostic)
            route = replace(route, before=before, after=after)
            text += "".join(self.noted(TRANSFORM + t.name) for t in (*before, *after))
        return replace(route, error=_without_destination(route, text))

    def _chain(self, knob: str) -> Iterator[Transform]:
        config = self._config
        self.noted(knob)
        for name in _distinct(config.names(knob)):
            if not config.raw(TRANSFORM + name):
                message = f"{knob} lists {name}, but {TRANSFORM}{name} is not set"
                hint = did_you_mean(TRANSFORM + name, config.defined())
                raise InputError(Diagnostic(message, config.origin(knob), hint))
            yield replace(configured_transform(config, TRANSFORM + name, name=name), name=name)


def _without_destination(route: Route, text: str) -> Diagnostic | None:
    """`text` holds all the rules that it applies: if one of them may mend this, only jobs tell."""
    mending = r"(?i)(?:set|default)[_ \t]+(?:GridResource|JobUniverse)\b|(?:copy|rename).*GridRes"
    if route.universe != Universe.GRID or route.edit_in_place or re.search(mending, text):
        return None
    if not (route.grid_resource and route.transform):
        message = "the route sends jobs to the grid universe, but has no GridResource"
        hint = "set GridResource, or TargetUniverse = 5 for a copy that runs as an ordinary job"
        return Diagnostic(message, route.place, hint, "warning")
    fault = resource_fault(route.grid_resource, place_of(route.transform, "GridResource"))
    return fault and replace(fault, severity="warning")


def _distinct(names: list[str]) -> list[str]:
    first = {name.lower(): name for name in reversed(names)}
    return [first[key] for key in dict.fromkeys(map(str.lower, names))]
