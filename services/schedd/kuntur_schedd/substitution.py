"""`$$(Attr:default)` and `$$([expr])` in a job's strings, filled in from the slot that it gets.

The result is part of the record that assigns the run, so the startd and every later schedd agree
on the names of the run's files.
"""

import re

from msgspec.structs import replace

from kuntur_classad import (
    ERROR,
    UNDEFINED,
    ClassAd,
    Expr,
    InputError,
    Stored,
    parse_expr,
    parse_stored,
    to_stored,
    unparse,
)
from kuntur_classad.limits import Budget
from kuntur_pool.manifest import FILE_ATTRIBUTES
from kuntur_proto.jobs import EXPANDED, Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_schedd.attributes import is_kept, on_assigned
from kuntur_schedd.queue import Job, expanded_ad, overlay
from kuntur_schedd.records import RunAssigned

_SIGN = "$$("
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"', re.DOTALL)
_PLAIN = rf'[^\[\]"]|{_STRING.pattern}'
_BRACKETS = rf"\[(?:{_PLAIN}|\[(?:{_PLAIN}|\[(?:{_PLAIN})*+\])*+\])*+\]"
"""Up to three deep."""
_REFERENCE = re.compile(
    rf"\$\$\(({_BRACKETS}|\w[\w.]*+(?::[^)]{{0,4096}}+)?)\)", re.ASCII | re.DOTALL
)
_MAX_SIGNS = 1000
_MAX_STEPS = 100_000
_MAX_ADDED_CHARS = 1 << 20


class _UnexpandableError(Exception):
    """The reference, and why."""


def substitutions(job: Job, slot: ClassAd, now: float) -> ClassAd | Failed | None:
    """MATCH_<slot's attribute> and MATCH_EXP_<job's attribute>, or None for a job without `$$(`."""
    cluster = job.cluster
    if cluster.substitutes is None:
        cluster.substitutes = any(map(_has_sign, cluster.shared.values()))
    own = (*job.row, *job.changes.values()) if job.changes else job.row
    if not (cluster.substitutes or any(map(_has_sign, own))):
        return None
    expansion = _Expansion(job.ad(), slot, now)
    for name, value in expansion.job.items():
        if _has_sign(value) and not is_kept(name.lower()) and name[:6].upper() != "MATCH_":
            try:
                with expansion.budget:
                    expansion.add(name, value)
            except _UnexpandableError as error:
                reference, why = error.args
                reason = f"Cannot expand $$ expression ({reference[:200]}). It is in {name}"
                return Failed(clip(f"{reason}, and {why}"), HoldCode.UNSPECIFIED)
    return _as_replayed(expansion.results)


def with_fixed_files(job: ClassAd, assigned: RunAssigned) -> RunAssigned:
    """Gives each expression among the names of files one value for the whole run.

    An output that is staged under one name and looked for under another would be lost.
    """
    names = [name for name in FILE_ATTRIBUTES if isinstance(job.get(name), Expr)]
    if not names:
        return assigned
    results = ClassAd(assigned.substitutions or {})
    ad = expanded_ad(overlay(job, on_assigned(job, assigned)), results)
    for name in job.project(sorted(names)):
        if isinstance(value := ad.evaluate(name, now=assigned.at), str | bool):
            results[EXPANDED + name] = value
    return replace(assigned, substitutions=_as_replayed(results))


def _as_replayed(results: ClassAd) -> ClassAd | None:
    """Bytes that are not UTF-8 are stored as expressions."""
    return ClassAd.from_plain(results.to_plain()) or None


def _has_sign(value: Stored | None) -> bool:
    text = value.text if isinstance(value, Expr) else value
    return isinstance(text, str) and _SIGN in text


class _Expansion:
    def __init__(self, job: ClassAd, slot: ClassAd, now: float) -> None:
        self.job = job
        self.results = ClassAd()
        self.budget = Budget(_MAX_STEPS)
        self._slot = slot
        self._now = now
        self._signs = self._added_chars = 0

    def add(self, name: str, value: Stored) -> None:
        if isinstance(value, Expr):
            expanded = parse_stored(_STRING.sub(self._in_literal, value.text))
        else:
            expanded = self._in_text(str(value))
        if expanded != value:
            self.results[EXPANDED + name] = expanded

    def _in_literal(self, literal: re.Match[str]) -> str:
        text = Expr(literal[0]).evaluate()
        return unparse(self._in_text(text)) if isinstance(text, str) else literal[0]

    def _in_text(self, text: str) -> str:
        self._signs += text.count(_SIGN)
        if self._signs > _MAX_SIGNS:
            raise _UnexpandableError("...", f"a job may have at most {_MAX_SIGNS} of them")
        return _REFERENCE.sub(self._replacement, text)

    def _replacement(self, found: re.Match[str]) -> str:
        reference = found[1]
        text = self._evaluated(reference) if reference[0] == "[" else self._looked_up(reference)
        self._added_chars += len(text)
        if self._added_chars > _MAX_ADDED_CHARS:
            raise _UnexpandableError(reference, "the values come to more than 1 MiB")
        return text

    def _evaluated(self, reference: str) -> str:
        try:
            value = parse_expr(reference[1:-1]).evaluate(self.job, self._slot, now=self._now)
        except InputError as error:
            why = f"it is no expression: {error.diagnostic.message}"
            raise _UnexpandableError(reference, why) from None
        if self.budget.spent:
            why = f"the job's $$ expressions take more than {_MAX_STEPS:,} steps"
            raise _UnexpandableError(reference, why)
        if value is UNDEFINED or value is ERROR:
            why = f"it is {unparse(value)} on {self._slot.string('Name')}"
            raise _UnexpandableError(reference, why)
        return value if isinstance(value, str) else unparse(value)

    def _looked_up(self, reference: str) -> str:
        name, has_default, default = reference.partition(":")
        if name.upper() == "DOLLARDOLLAR":
            return "$$"
        value = self._slot.evaluate(name, self.job, now=self._now)
        if value is UNDEFINED or value is ERROR:
            if not has_default:
                lack = f"{self._slot.string('Name')} has no value for {name}"
                raise _UnexpandableError(name, f"{lack}; give a default, as in $$({name}:none)")
            value = default
        if not f"MATCH_{name}".upper().startswith(EXPANDED):
            self.results[f"MATCH_{name}"] = to_stored(value)
        return value if isinstance(value, str) else unparse(value)
