"""What condor_submit prints, and on which stream."""

import re
import sys
from collections.abc import Iterable

import kuntur_classad as classad
from kuntur_classad import ClassAd, Diagnostic
from kuntur_classad.diagnostic import KunturError
from kuntur_cli.condor.options import Line
from kuntur_cli.output import emit, report, say
from kuntur_jobspec import SubmitFile
from kuntur_jobspec.attributes.program import MissingProgramError


class Voice:
    """What goes to stdout, which scripts read for the cluster's id."""

    def __init__(self, line: Line, *, is_announced: bool) -> None:
        manners = [given.name for given in line if given.name in ("terse", "verbose")]
        self.is_terse, self.is_verbose = manners[-1:] == ["terse"], manners[-1:] == ["verbose"]
        self._is_mute = line.value("dump") == "-"
        self._is_announced = is_announced and not self.is_terse and not self._is_mute
        self._is_dry, self._is_dump = line.has("dry-run"), line.has("dump")

    def begin(self) -> None:
        if self._is_announced:
            doing = "Dry-Run job(s)" if self._is_dry else "Submitting job(s)"
            sys.stdout.write("Storing job ClassAd(s)" if self._is_dump else doing)
            sys.stdout.flush()

    def tell_of_nothing(self, source: str) -> int:
        if self._is_announced:
            say("")
        if not self.is_terse:
            report("", f'WARNING: "{source}" has only empty "queue" commands -- no jobs queued')
        return 0

    def count(self, jobs: int) -> None:
        if self._is_announced and not self.is_verbose:
            sys.stdout.write("." * jobs)

    def show(self, ads: Iterable[ClassAd]) -> None:
        for ad in ads if self.is_verbose and not self._is_mute else ():
            emit(f"\n** Proc {ad['ClusterId']}.{ad['ProcId']}:\n{long_form(ad)}")

    def end(self, clusters: Iterable[tuple[int, int]]) -> None:
        """Each is an id and a count of jobs."""
        if self._is_announced or self._is_mute:
            say("")
        if self.is_verbose:
            say("")
        for id, count in () if self.is_verbose or self._is_mute else clusters:
            done = f"{count} job(s) {'dry-run' if self._is_dry else 'submitted'} to cluster {id}."
            say(f"{id}.0 - {id}.{count - 1}" if self.is_terse else done)


def long_form(ad: ClassAd) -> str:
    return classad.format_ads([ad], "long").removesuffix("\n")


def warn(line: Line, parts: list[SubmitFile], warnings: list[Diagnostic]) -> None:
    written = parts[0].description.macros.find("requirements")
    for name, your in (("Disk", "Your"), ("Memory", "your")):
        if written and re.search(rf"(?<![\w.\"])(TARGET\.)?{name}\b", written.text, re.I):
            report(
                f"WARNING: {your} Requirements expression refers to TARGET.{name}. This is "
                f"obsolete. Set request_{name.lower()} and condor_submit will modify the "
                "Requirements expression as needed."
            )
    unused = {part.explain_unused(it): it for part in parts for it in part.unused}
    for warning in dict.fromkeys(warnings):
        if (it := unused.get(warning)) is None:
            report(_worded("WARNING", warning))
        elif not line.has("unused"):
            what = f"the line '{it.name} = {it.text}'"
            if any(it.name.lower() in part.description.variables for part in parts):
                what = f"the Queue variable '{it.name}'"
            report(f"WARNING: {what} was unused by condor_submit. Is it a typo?")
            if warning.hint:
                report(f"  {warning.hint}")


def fail(error: KunturError) -> int:
    report("")
    if isinstance(error, MissingProgramError):
        report(f"ERROR: Executable file {error.name} does not exist")
        if error.has_clue:
            report(f"  {error.diagnostic.hint}")
    else:
        report(_worded("ERROR", error.diagnostic), *getattr(error, "__notes__", ()))
    return 1


def _worded(grade: str, diagnostic: Diagnostic) -> str:
    """HTCondor's grade comes first in its line, where scripts look for it."""
    _, _, rest = str(diagnostic).partition(f"{diagnostic.severity}: ")
    return f"{grade}: {diagnostic.place}: {rest}" if diagnostic.place else f"{grade}: {rest}"
