"""What condor_q and condor_history share: choosing jobs, files of jobs, and the line's width."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from kuntur.projecting import Fetch
from kuntur.selection import Target, parse_target
from kuntur_classad import ClassAd, Diagnostic, Expr, InputError, is_true
from kuntur_cli.condor.options import Line, Option
from kuntur_cli.output import emit
from kuntur_proto.jobs import JobId

LIST_OPTIONS = (
    Option("c[onstraint] EXPR", "only the jobs for which this is true"),
    Option("w[ide]:WIDTH", "do not cut lines to the terminal's width, or cut them to this"),
)


def targets_of(line: Line) -> list[Target]:
    """As in HTCondor, "12." is cluster 12, and "alice@domain" is alice."""
    return [parse_target(word.partition("@")[0].removesuffix(".")) for word in line.words]


def all_of(*constraints: str | None) -> str | None:
    return " && ".join(f"({text})" for text in constraints if text) or None


def read_jobs(path: str) -> list[ClassAd]:
    """Ads in any form, also with the banners that divide them in a history file."""
    from kuntur_classad import parse_ads

    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(Diagnostic(f"cannot read {path}: {error.strerror}")) from None
    lines = data.decode(errors="surrogateescape").split("\n")
    return parse_ads("\n".join("" if it.startswith("***") else it for it in lines), source=path)


def chosen(jobs: Sequence[ClassAd], targets: Sequence[Target], test: str | None) -> list[ClassAd]:
    """Of jobs from a file, those that a schedd would select."""

    def is_named(job: ClassAd) -> bool:
        id = id_of(job)
        return not targets or any(name in targets for name in (id, id.cluster, job.string("Owner")))

    return [job for job in jobs if is_named(job) and is_true(Expr(test or "true").evaluate(job))]


def at_hand(ads: list[ClassAd]) -> Fetch:
    async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
        return ads if attributes is None else [ad.project(attributes) for ad in ads]

    return fetch


def id_of(job: ClassAd) -> JobId:
    return JobId(job.integer("ClusterId"), job.integer("ProcId"))


def print_lines(line: Line, lines: Sequence[str], *, margin: int) -> None:
    """Cut `margin` short of the width that -wide gives, or else of a terminal's."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    for given in line:
        if given.name == "wide":
            digits = given.modifiers[:6]
            width = int(digits) if digits.isdecimal() else None
    end = width - margin if width else None
    emit("".join(f"{text[:end]}\n" for text in lines), exact=True)
