"""condor_qedit."""

import re
from collections.abc import Coroutine
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from kuntur import InputError, RefusedError
from kuntur.editing import read_values
from kuntur.selection import checked_constraint, parse_id, parse_target, select
from kuntur_classad import ClassAd, Diagnostic, parse_ads, unparse
from kuntur_cli.arguments import read_input
from kuntur_cli.condor.options import Line, Option, Syntax, lacking
from kuntur_cli.condor.reaching import SCHEDD_OPTIONS, client_of
from kuntur_cli.output import report, say
from kuntur_proto.commands import FIXED_ATTRIBUTES, Selection
from kuntur_proto.jobs import JobId

_SYNTAX = Syntax(
    "condor_qedit [OPTION ...] [ID ... | OWNER] {NAME VALUE | NAME=VALUE} ...",
    Option("c[onstraint] EXPR", "only the jobs for which this is true"),
    Option("o[wner] OWNER", "only this owner's jobs"),
    Option("j[obids] ID,ID", "only these clusters and jobs"),
    Option("ed[its]:FORM FILE", "take the new values from an ad: long, new, json or xml"),
    Option("dry[-run]", "only tell whether the edit would be made"),
    Option("allow-near-miss", "accept a new name that looks misspelt"),
    lacking("for[ward]", "a job that is running goes on as it was started; vacate it"),
    lacking("diag[nostic]:LEVEL", "use -dry-run"),
    *SCHEDD_OPTIONS,
)
_FORMS: dict[str, Literal["long", "new", "json", "xml"] | None] = {
    "": None, "auto": None, "long": "long", "new": "new", "json": "json", "xml": "xml"
}  # fmt: skip
_RESTRICTIONS = ("constraint", "owner", "jobids")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_NEGATIVE = re.compile(r"-[0-9.(]")


class _AbortedError(Exception):
    """Its arguments are what to print."""


class _Jobs(NamedTuple):
    """Those that have one of the ids, if there are any, and meet all the conditions."""

    ids: list[int | JobId]
    conditions: list[str]

    def are_listed(self) -> bool:
        return not self.conditions and all(isinstance(id, JobId) for id in self.ids)

    def selection(self) -> Selection:
        """Unless jobs are listed one by one, ids that are not in the queue are passed over."""
        if self.are_listed() or (len(self.ids) == 1 and not self.conditions):
            return select(self.ids)
        return select((), self.constraint("\n"))

    def constraint(self, end: str = "") -> str:
        """A line's `end` after each condition closes any comment in it."""
        clusters = groupby(self.ids, _cluster_of)
        named = "|| ".join(_in_cluster(cluster, list(ids)) for cluster, ids in clusters)
        parts = filter(None, [*self.conditions, named])
        return f"( {' && '.join(f'({part}{end})' for part in parts)} )"


def condor_qedit(argv: list[str]) -> int | Coroutine[None, None, int]:
    # With a blank before it, a negative value is no option.
    line = _SYNTAX.read([f" {word}" if _NEGATIVE.match(word) else word for word in argv])
    jobs, words = _jobs(line)
    try:
        changes = _changes(line, words)
    except _AbortedError as aborted:
        report(aborted.args[0], "Transaction failed.  No attributes were set.", *aborted.args[1:])
        return 1
    return _edit(line, jobs, changes)


def _jobs(line: Line) -> tuple[_Jobs, list[str]]:
    """Also the words that are left for the edits."""
    words, owners = line.words, line.values("owner")
    ids = [id for text in line.values("jobids") for id in text.replace(",", " ").split()]
    if line.has("jobids") and not ids:
        raise _SYNTAX.error("-jobids names no job")
    constraints = line.values("constraint")
    for text in constraints:
        checked_constraint(text)
    if named := list(takewhile(lambda word: word[:1].isdigit(), words)):
        ids, words = ids + named, words[len(named) :]
    elif next((given.name for given in line if given.name in ("", *_RESTRICTIONS)), "") == "":
        if not words or "=" in words[0]:
            raise _SYNTAX.error("name the jobs first: ids, an owner or -constraint")
        owners, words = [*owners, str(parse_target(words[0]))], words[1:]
    conditions = [*constraints, *(f"Owner=={unparse(owner)}" for owner in owners)]
    return _Jobs(list(map(parse_id, ids)), conditions), words


def _cluster_of(id: int | JobId) -> int:
    return id.cluster if isinstance(id, JobId) else id


def _in_cluster(cluster: int, ids: list[int | JobId]) -> str:
    procs = [f"ProcId == {id.proc} " for id in ids if isinstance(id, JobId)]
    if len(procs) < len(ids):
        return f"ClusterId == {cluster} "
    either = procs[0] if len(procs) == 1 else f"({' || '.join(procs)})"
    return f"( ClusterId == {cluster} && {either})"


def _changes(line: Line, words: list[str]) -> ClassAd:
    changes = ClassAd()
    for given in line:
        if given.name == "edits":
            changes.update(_read_ad(given.values[0], given.modifiers))
    rest = iter(words)
    for word in rest:
        name, equals, text = (part.strip() for part in word.partition("="))
        value = text if equals else next(rest, None)
        if value is None:
            raise _SYNTAX.error(f"expression required after attribute {name}")
        if not _NAME.fullmatch(name):
            raise _AbortedError(
                f'Update aborted, illegal attribute-name specified for attribute "{name}".'
            )
        try:
            changes.update(read_values({name: value}))
        except InputError as error:
            raise _AbortedError(f"Update aborted, illegal value for : {name}", error) from None
    if not changes:
        raise _SYNTAX.error("say what to set: NAME VALUE or NAME=VALUE")
    if fixed := [name for name in sorted(changes) if name.lower() in FIXED_ATTRIBUTES]:
        raise _AbortedError(f'Update of immutable attribute "{fixed[0]}" is not allowed.')
    return changes


def _read_ad(name: str, form: str) -> ClassAd:
    if form not in _FORMS:
        raise _SYNTAX.error(f"-edits reads long, new, json or xml, and not '{form}'")
    text, source = read_input(name)
    ads = parse_ads(text, _FORMS[form], source=source)
    if len(ads) != 1:
        raise InputError(Diagnostic(f"'{source}' has {len(ads)} ads, and -edits takes one"))
    return ads[0]


async def _edit(line: Line, jobs: _Jobs, changes: ClassAd) -> int:
    names, is_dry = sorted(changes), line.has("dry-run")
    async with client_of(line) as client:
        try:
            edited = await client.change(
                jobs.selection(),
                changes,
                allow_near_miss=line.has("allow-near-miss"),
                rehearsal=is_dry,
            )
        except RefusedError as error:
            if jobs.are_listed():
                there = set(await client.editable(jobs.ids))
                missing = [id for id in jobs.ids if id not in there]
                where, is_plain = f"for job {(missing or jobs.ids)[0]}.", bool(missing)
            else:
                where, is_plain = f"by constraint: {jobs.constraint()}", False
            report(f'Failed to set attribute "{names[0]}" {where}')
            report("Queue transaction failed.  No attributes were set.")
            if not is_plain:
                report(error)
            return 1
    for name in names:
        say(f'{"Can " * is_dry}Set attribute "{name}" for {edited.count} matching jobs.')
    report(*(Diagnostic(text, severity="warning") for text in edited.warnings))
    return 0
