"""Why no slot would take a job even if it were empty: the clause, and the nearest on offer."""

import itertools
import time
from collections import Counter

import numpy as np

from kuntur_classad import UNDEFINED, ClassAd, Expr, Value, explain_mismatch, unparse
from kuntur_classad.columns.evaluation import Evaluation
from kuntur_classad.columns.table import Table
from kuntur_classad.columns.vectors import Array
from kuntur_classad.syntax import Chain, attribute_of, without_parens
from kuntur_negotiator.matchmaker import REQUIREMENTS, SlotKey, fit
from kuntur_proto.reasons import clip
from kuntur_proto.why import Clause, Explanation

_MAX_CLAUSES = 40
_MAX_SAMPLES = 200
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_UNITS = {"memory": " MiB", "disk": " KiB"}


def explain(table: Table[SlotKey], job: ClassAd, now: float) -> Explanation:
    evaluation = Evaluation(table, job, now)
    accepted = np.flatnonzero(evaluation.holds(REQUIREMENTS, None))
    if not len(accepted):
        return job_refuses(table, job, evaluation, now)
    mutual = accepted[evaluation.holds(REQUIREMENTS, accepted, in_slot=True)]
    slots = [table.ads[row] for row in (mutual if len(mutual) else accepted)[:_MAX_SAMPLES]]
    if len(mutual):
        causes = [str(fit(job, slot, now)) for slot in slots]
        summary, cause = "no machine is large enough for it", "too_large"
        advice = "Ask for less, or have an admin look at the knobs that round requests up."
    else:
        causes = [explain_mismatch(slot, job, now=now) or "" for slot in slots]
        summary, cause = "no machine that it could run on accepts it", "start"
        advice = "Change what the clause looks at, or ask an admin about the machines' START."
    common = Counter(causes).most_common(5)
    evidence = [f"It accepts {len(accepted)} of the pool's {counted(len(table), 'slot')}."]
    for text, count in common:
        example = slots[causes.index(text)].string("Name")
        others = f" and {count - 1} more" if count > 1 else ""
        evidence.append(f"On {example}{others}: {text}.")
    return Explanation(f"{summary}: {common[0][0]}", tuple(evidence), (advice,), cause=cause)


def job_refuses(
    table: Table[SlotKey], job: ClassAd, evaluation: Evaluation, now: float, noun: str = "machine"
) -> Explanation:
    """`noun` is what the table holds."""
    clauses = _clauses(job, job.get("Requirements"), set())[:_MAX_CLAUSES]
    passing = [evaluation.holds(clause, None) for clause in clauses]
    failing = [clause for clause, alone in zip(clauses, passing, strict=True) if not alone.any()]
    if failing and all("deferraltime" in clause.references().unscoped for clause in failing):
        return _deferred(job, now)
    so_far = list(itertools.accumulate(passing, np.logical_and))
    counts = tuple(
        Clause(clip(clause.text, 200), int(alone.sum()), int(together.sum()))
        for clause, alone, together in zip(clauses, passing, so_far, strict=True)
    )
    tried = counted(len(table), "slot" if noun == "machine" else noun)
    lines = [f"Of the pool's {tried}, so many pass each clause of its requirements:"]
    lines += ["  alone  so far", *(f"  {c.alone:5}  {c.so_far:6}  {c.text}" for c in counts)]
    evidence, findings = ["\n".join(lines)], []
    for clause, count in zip(clauses, counts, strict=True):
        if not count.alone:
            nearest = _nearest(clause, table, job, np.arange(len(table)), now, noun)
            findings.append(nearest or f"no {noun} meets {count.text}")
    pairs = itertools.combinations(range(len(clauses)), 2)
    possible = [(a, b) for a, b in pairs if counts[a].alone and counts[b].alone]
    for a, b in [(a, b) for a, b in possible if not (passing[a] & passing[b]).any()][:5]:
        findings.append(f"no {noun} meets both {counts[a].text} and {counts[b].text}")
        for first, second in ((a, b), (b, a)):
            if nearest := _nearest(
                clauses[second], table, job, np.flatnonzero(passing[first]), now, noun
            ):
                evidence.append(f"Among those that meet {counts[first].text}: {nearest}.")
    if not findings:
        last = next((count.text for count in counts if not count.so_far), "its requirements")
        findings.append(f"no {noun} meets {last} together with the clauses before it")
    evidence += [f"Also, {finding}." for finding in findings[1:]]
    advice = "Ask for less or relax the requirements, with 'kuntur edit' or by submitting again."
    return Explanation(
        findings[0], tuple(evidence), (advice,), cause="requirements", clauses=counts
    )


def _deferred(job: ClassAd, now: float) -> Explanation:
    start, ahead_s = job.integer("DeferralTime", now=now), job.integer("DeferralPrepTime", now=now)
    when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(min(max(start, 0), 2**36)))
    evidence = f"It may take a slot {ahead_s} s before that (deferral_prep_time)."
    advice = "'kuntur edit' can change its DeferralTime."
    return Explanation(f"it is deferred until {when}", (evidence,), (advice,), cause="deferred")


def _clauses(job: ClassAd, stored: object, seen: set[str]) -> list[Expr]:
    """The terms of the `&&`, also where they stand in attributes of their own."""
    if not isinstance(stored, Expr):
        return [REQUIREMENTS]
    clauses = []
    for clause in stored.clauses():
        scope, name = attribute_of(clause.tree) or ("target", "")
        if scope != "target" and name not in seen and isinstance(job.get(name), Expr):
            seen.add(name)
            clauses += _clauses(job, job[name], seen)
        else:
            clauses.append(clause)
    return clauses


def _nearest(
    clause: Expr, table: Table[SlotKey], job: ClassAd, rows: Array, now: float, noun: str
) -> str:
    """For a comparison of a machine's attribute with something of the job's."""
    node = without_parens(clause.tree)
    if not isinstance(node, Chain) or len(node.operators) != 1:
        return ""
    (symbol,), sides = node.operators, [Expr.from_tree(side) for side in node.operands]
    if not _is_the_machines(sides[0], job):
        symbol, sides = _MIRRORED.get(symbol, symbol), sides[::-1]
    wanted = sides[1].evaluate(job, now=now)
    if not _is_the_machines(sides[0], job) or wanted is UNDEFINED:
        return ""
    name = sides[0].text.strip("()").rpartition(".")[2]
    unit = _UNITS.get(name.lower(), "")
    found = (sides[0].evaluate(job, table.ads[row], now=now) for row in rows.tolist())
    values: list[Value] = [value for value in found if value is not UNDEFINED]
    source = (
        f" ({clip(sides[1].text, 60)})" if sides[1].references() != Expr("1").references() else ""
    )
    asked = f"it needs {name} {symbol} {clip(unparse(wanted), 100)}{unit}{source}"
    numbers = [value for value in values if isinstance(value, int | float)]
    if symbol in (">", ">=") and numbers:
        return f"{asked}, and the most that any {noun} has is {max(numbers)}{unit}"
    if symbol in ("<", "<=") and numbers:
        return f"{asked}, and the least that any {noun} has is {min(numbers)}{unit}"
    if not values:
        return f"{asked}, and no {noun} has {name}"
    common = Counter(clip(unparse(value), 60) for value in values).most_common(5)
    return f"{asked}, and the {noun}s have {', '.join(text for text, _ in common)}"


def _is_the_machines(side: Expr, job: ClassAd) -> bool:
    scope, name = attribute_of(without_parens(side.tree)) or ("my", "")
    return scope == "target" or (not scope and name not in job)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
