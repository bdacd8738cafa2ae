"""Writes the table and the chart of docs/performance.md from what `just bench --json` printed."""

import argparse
import json
import math
import re
import sys
from pathlib import Path
from xml.sax.saxutils import escape

from tests.benchmarks import rows
from tests.benchmarks.rows import HTCONDOR, KUNTUR

PAGE = Path(__file__).parents[2] / "docs/performance.md"
_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
_ABOUT = "How many times better or worse than HTCondor Kuntur is, on a logarithmic scale"
_INK, _BETTER, _WORSE = "#768390", "#2f81f7", "#db6d28"
"""Middle tones, which stand out from white and from black."""
_WIDTH, _LEFT, _RIGHT, _TOP, _STEP = 760, 250, 700, 30, 22


def table(finished):
    lines = ["| Row | Work | Kuntur | HTCondor | Kuntur is | Target |", "|---" * 6 + "|"]
    others = ["| Row | Against | Its figure | Kuntur is | Target |", "|---" * 5 + "|"]
    for row in finished:
        name, (theirs, ratio, target) = f"`{row['name']}`", _against(row, HTCONDOR)
        if row["limit"] and KUNTUR in row["figures"]:
            target = rows.limit_verdict(row)
        lines.append(_line(name, row["title"], _figure(row, KUNTUR), theirs, ratio, target))
        for who in row["figures"] | row["failures"]:
            if who not in (KUNTUR, HTCONDOR):
                others.append(_line(name, rows.name_of(who), *_against(row, who)))
    return "\n".join([*lines, "", *others] if others[2:] else lines) + "\n"


def _line(*cells):
    return f"| {' | '.join(cells)} |"


def _figure(row, who):
    if figure := row["figures"].get(who):
        return rows.with_spread(figure, row["unit"])
    return "failed" if who in row["failures"] else ""


def _against(row, who):
    if not (comparison := row["comparisons"].get(who)):
        return _figure(row, who), "", ""
    verdict = rows.as_verdict(comparison) if comparison["target"] else ""
    return _figure(row, who), rows.as_ratio(comparison["ratio"]), verdict


def chart(finished):
    """A bar for each row, from HTCondor's line: to the right where Kuntur is better."""
    bars = [
        (r["title"], r["comparisons"][HTCONDOR]) for r in finished if HTCONDOR in r["comparisons"]
    ]
    powers = [math.log10(c[key]) for _, c in bars for key in ("ratio", "target") if c[key]]
    least, most = min([-1, *powers]), max([1, *powers])
    bottom = _TOP + _STEP * len(bars)

    def x(ratio):
        return round(_LEFT + (_RIGHT - _LEFT) * (math.log10(ratio) - least) / (most - least))

    def text(left, base, words, anchor):
        return f'<text x="{left}" y="{base}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = []
    for power in range(math.ceil(least), math.floor(most) + 1):
        at, label = x(10**power), rows.as_ratio(10**power) if power else "HTCondor"
        opacity = 0.3 if power else 1
        parts.append(f'<path d="M{at} {_TOP - 6}V{bottom}" stroke="{_INK}" opacity="{opacity}"/>')
        parts.append(text(at, _TOP - 12, label, "middle"))
    for number, (title, comparison) in enumerate(bars):
        top, ratio, target = _TOP + _STEP * number, comparison["ratio"], comparison["target"]
        colour, (left, right) = _BETTER if ratio >= 1 else _WORSE, sorted([x(1), x(ratio)])
        parts.append(text(_LEFT - 10, top + 12, title, "end"))
        parts.append(f'<path d="M{left} {top + 7}H{right}" stroke="{colour}" stroke-width="12"/>')
        if target:
            parts.append(f'<path d="M{x(target)} {top - 2}v18" stroke="{_INK}" stroke-width="2"/>')
        label = f"{rows.number(ratio)}x" if ratio >= 1 else rows.as_ratio(ratio)
        parts.append(text(max(right, x(target or 1)) + 6, top + 12, label, "start"))
    parts.append(text(_RIGHT, bottom + 16, "A tick marks the target.", "end"))
    size = f'width="{_WIDTH}" height="{bottom + 24}" viewBox="0 0 {_WIDTH} {bottom + 24}"'
    style = f'font-family="sans-serif" font-size="13" fill="{_INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}><title>{_ABOUT}</title>'
    return "\n".join([head, *parts, "</svg>\n"])


def write(finished, page):
    picture = page.with_suffix(".svg")
    picture.write_text(chart(finished))
    figures = f"\n![{_ABOUT}]({picture.name})\n\n{table(finished)}\n"
    page.write_text(_FIGURES.sub(lambda _: figures, page.read_text()))


def main():
    parser = argparse.ArgumentParser(prog="just bench-page", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="a row in a later file takes its place")
    found = {}
    for file in parser.parse_args().files:
        try:
            found |= {row["name"]: row for row in json.loads(file.read_text())}
        except (OSError, ValueError, KeyError, TypeError) as error:
            parser.error(f"{file} is not what 'just bench --json' prints: {error}")
    if small := [name for name, row in found.items() if row["fraction"] != 1]:
        sys.exit(f"the row '{small[0]}' was not run at its full size; leave out --fraction")
    write([found[name] for name in rows.ROWS if name in found], PAGE)


if __name__ == "__main__":
    main()
