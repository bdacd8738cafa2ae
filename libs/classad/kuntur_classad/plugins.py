"""Finds and loads the plugins of every group.

It is here because ClassAd functions are plugins, and this package may import no other.
"""

import logging
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

log = logging.getLogger(__name__)

FAULTS = (Exception, SystemExit)
"""What to catch around a plugin's code."""


class Group(StrEnum):
    FUNCTIONS = "kuntur.classad_functions"
    TEMPLATES = "kuntur.config_templates"
    EXECUTORS = "kuntur.executors"
    GRID_BACKENDS = "kuntur.grid_backends"
    GRID_SURVEYS = "kuntur.grid_surveys"
    DETECTORS = "kuntur.resource_detectors"
    SUBMIT_CHECKS = "kuntur.submit_checks"
    URL_TRANSFERS = "kuntur.url_transfers"


_NOUNS = {
    Group.FUNCTIONS: "ClassAd function",
    Group.TEMPLATES: "category of templates",
    Group.EXECUTORS: "executor",
    Group.GRID_BACKENDS: "grid back end",
    Group.GRID_SURVEYS: "grid survey",
    Group.DETECTORS: "resource detector",
    Group.SUBMIT_CHECKS: "submit check",
    Group.URL_TRANSFERS: "URL transfer",
}


class PluginError(Exception):
    """Its text names the plugin and its package."""


@dataclass(eq=False)
class Plugin:
    group: Group
    entry: "EntryPoint"
    package: str
    version: str
    trouble: str = ""
    """The latest in this process."""

    def __str__(self) -> str:
        return f"the {_NOUNS[self.group]} '{self.name}' of the package {self.package}"

    @property
    def name(self) -> str:
        return self.entry.name

    def load(self) -> Any:
        """Raises PluginError, then and ever after: a module that failed is not run twice."""
        loaded, trouble = self._loaded
        if trouble:
            self.trouble = trouble
            raise PluginError(trouble)
        return loaded

    def failure(self, error: BaseException) -> str:
        return f"{self} has failed: {_words(error)}"

    def report(self, error: BaseException) -> str:
        """As `failure`. Each kind of error is also logged, once, since a call may be repeated
        for every job."""
        self.trouble = self.failure(error)
        if type(error) not in self._reported:
            self._reported.add(type(error))
            log.error("%s", self.failure(error), exc_info=error)
        return self.failure(error)

    @cached_property
    def _reported(self) -> set[type]:
        return set()

    @cached_property
    def _loaded(self) -> tuple[Any, str]:
        try:
            loaded = self.entry.load()
            if self.group is not Group.TEMPLATES and not callable(loaded):
                raise TypeError(f"{self.entry.value} is not a function")
            if self.group is Group.TEMPLATES and not _maps_texts(loaded):
                raise TypeError(f"{self.entry.value} is not a mapping from names to text")
        except FAULTS as error:
            return None, f"{self} cannot be loaded: {_words(error)}"
        return loaded, ""


def installed(group: Group) -> list[Plugin]:
    """Kuntur's own come first, and the others by the names of their packages. Loads none."""
    return [plugin for plugin in _scan(tuple(sys.path)) if plugin.group is group]


def by_name(group: Group) -> Mapping[str, Plugin]:
    """By their names in lower case. Of several, the last of `installed` counts."""
    return _by_name(group, tuple(sys.path))


@cache
def _by_name(group: Group, path: tuple[str, ...]) -> dict[str, Plugin]:
    return {plugin.name.lower(): plugin for plugin in installed(group)}


@cache
def _scan(path: tuple[str, ...]) -> list[Plugin]:
    # Slow to import, and most commands need no plugin.
    from importlib.metadata import distributions

    found: dict[str, list[Plugin]] = {}
    for distribution in distributions():
        try:
            if entries := [entry for entry in distribution.entry_points if entry.group in _NOUNS]:
                about = distribution.metadata
                name, version = about["Name"].lower().replace("_", "-"), about["Version"]
                found.setdefault(name, [Plugin(Group(e.group), e, name, version) for e in entries])
        except Exception as error:
            folder = distribution.locate_file("")
            log.warning("cannot read the entry points of a package in %s: %r", folder, error)
    packages = sorted(found, key=lambda name: (name != "kuntur", name))
    return [plugin for name in packages for plugin in found[name]]


def _maps_texts(loaded: object) -> bool:
    return isinstance(loaded, Mapping) and all(
        isinstance(text, str) for pair in loaded.items() for text in pair
    )


def _words(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
