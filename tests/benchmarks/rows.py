"""What is compared, what Kuntur is to reach, and how the runs of a row are summed up."""

import statistics
from dataclasses import dataclass, field

KUNTUR, HTCONDOR, HYPERQUEUE = SYSTEMS = "kuntur", "htcondor", "hyperqueue"
IMPORT, BARE_IMPORT = "import nats", "import nats without aiohttp"
"""Yardsticks for a command's start-up. nats-py loads aiohttp wherever that is installed."""

_NAMES = {KUNTUR: "Kuntur", HTCONDOR: "HTCondor", HYPERQUEUE: "HyperQueue"}
_STARTUP = {IMPORT: 1 / 1.5, BARE_IMPORT: 1 / 1.5}


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    unit: str
    targets: dict = field(default_factory=dict)
    """How many times better than each rival Kuntur is to be."""
    limit: float | None = None
    """Kuntur's own figure is to stay below this."""

    def advantage(self, ours, theirs):
        """Above 1 where Kuntur is better. A growth in memory may be too small to see."""
        if min(ours, theirs) <= 0:
            return None
        return ours / theirs if self.unit.endswith("/s") else theirs / ours


ROWS = {
    row.name: row
    for row in (
        Row("throughput", "/bin/true on 8 slots", "jobs/s", {HTCONDOR: 10, HYPERQUEUE: 1}),
        Row("latency", "submit to process start", "ms", {HTCONDOR: 5}),
        Row("match", "match 200 shapes on 10,000 slots", "s", {HTCONDOR: 200}),
        Row("submit", "submit 100,000 jobs", "s", {HTCONDOR: 20}),
        Row("queued-memory", "schedd memory a queued job", "kB", {HTCONDOR: 4}),
        Row("running-memory", "memory a running job", "kB", {HTCONDOR: 20}),
        Row("further-memory", "memory each further running job", "kB"),
        Row("list", "list 100,000 jobs", "s", {HTCONDOR: 3}),
        Row("restart", "restart with 100,000 jobs", "s", {HTCONDOR: 3}),
        Row("ingest", "take in 10,000 slot ads", "s", {HTCONDOR: 2}),
        Row("ad-memory", "collector memory an ad", "kB", {HTCONDOR: 3}),
        Row("query", "query 10,000 ads", "ms", {HTCONDOR: 2}),
        Row("route-latency", "submit to routed copy", "ms", {HTCONDOR: 20}),
        Row("route", "route 500 jobs", "jobs/s", {HTCONDOR: 10}),
        Row("route-hook", "route 500 jobs through a hook", "jobs/s", {HTCONDOR: 4}),
        Row("q", "kuntur q, empty queue", "ms", _STARTUP),
        Row("condor_q", "condor_q, empty queue", "ms", _STARTUP),
        Row("idle-memory", "an idle pool's memory", "MB"),
        Row("idle-cpu", "an idle pool's CPU", "% of a core", limit=1),
    )
}


def summary(row, runs, failures, fraction):
    """A row as `--json` prints it. Whoever has failed in any run has no figure."""
    figures = {
        who: {"median": statistics.median(each), "low": min(each), "high": max(each), "runs": each}
        for who, each in runs.items()
        if who not in failures
    }
    ours, comparisons = figures.get(KUNTUR), {}
    for rival in figures if ours else ():
        ratio = row.advantage(ours["median"], figures[rival]["median"])
        if rival != KUNTUR and ratio:
            target = row.targets.get(rival)
            comparisons[rival] = {
                "ratio": ratio,
                "target": target,
                "met": ratio >= target if target else None,
            }
    verdicts = [comparisons.get(rival, {}).get("met") for rival in row.targets]
    if row.limit and ours:
        verdicts.append(ours["median"] < row.limit)
    is_open = None in verdicts or not verdicts
    return {
        "name": row.name,
        "title": row.title,
        "unit": row.unit,
        "fraction": fraction,
        "figures": figures,
        "comparisons": comparisons,
        "limit": row.limit,
        "met": False if False in verdicts else None if is_open else True,
        "failures": failures,
    }


def number(value):
    """To three digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:.5f}".rstrip("0").rstrip(".")


def name_of(who):
    return _NAMES.get(who, who)


def with_spread(figure, unit):
    spread = f" ({number(figure['low'])} to {number(figure['high'])})"
    return f"{number(figure['median'])} {unit}{spread if len(figure['runs']) > 1 else ''}"


def as_ratio(ratio):
    return f"{number(ratio)}x better" if ratio >= 1 else f"{number(1 / ratio)}x worse"


def as_verdict(comparison):
    target = comparison["target"]
    wanted = f"{number(target)}x" if target >= 1 else f"within {number(1 / target)}x"
    return f"{wanted}: {'met' if comparison['met'] else 'missed'}"


def limit_verdict(row):
    is_met = row["figures"][KUNTUR]["median"] < row["limit"]
    return f"under {number(row['limit'])} {row['unit']}: {'met' if is_met else 'missed'}"


def as_text(row):
    size = "" if row["fraction"] == 1 else f", at {row['fraction']:g} of the size"
    lines = [f"{row['name']}: {row['title']}{size}"]
    for who, figure in row["figures"].items():
        remark = f"target {limit_verdict(row)}" if who == KUNTUR and row["limit"] else ""
        if comparison := row["comparisons"].get(who):
            remark = f"Kuntur is {as_ratio(comparison['ratio'])}"
            remark += f"; target {as_verdict(comparison)}" if comparison["target"] else ""
        lines.append(f"  {name_of(who):28}{with_spread(figure, row['unit']):35} {remark}".rstrip())
    lines += [f"  {name_of(who):28}FAILED: {why}" for who, why in row["failures"].items()]
    return "\n".join(lines)
