"""Aligned columns of plain text.

rich would take longer to import than a listing takes to run, and minutes for 100,000 rows.
"""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast

from kuntur_classad import ClassAd
from kuntur_cli.cells import for_each
from kuntur_cli.output import paint, printable

Row = TypeVar("Row")

_GAP = "  "


class Column(NamedTuple, Generic[Row]):
    title: str
    cell: Callable[[Row], str]
    right: bool = False
    optional: bool = False
    """Left out when it is empty in every row."""
    reads: Sequence[str] | None = None
    """For rows that are ads: all the attributes that `cell` looks at."""


def print_table(columns: Sequence[Column[Row]], rows: Sequence[Row]) -> None:
    print_cells([(column, _cells(column, rows)) for column in columns])


def print_cells(filled: Sequence[tuple[Column[Row], list[str]]]) -> None:
    """On a terminal, a last cell that does not fit goes on lines of its own, and stays whole."""
    shown = [
        _aligned([printable(column.title), *cells], column.right)
        for column, cells in filled
        if any(cells) or not column.optional
    ]
    forms, table = [form for form, _ in shown], [cells for _, cells in shown]
    whole, leading = _GAP.join(forms), _GAP.join(forms[:-1])
    lines = list(map(str.rstrip, map(whole.__mod__, zip(*table, strict=True))))
    if leading and sys.stdout.isatty():
        terminal = os.get_terminal_size(sys.stdout.fileno()).columns
        for number, row in enumerate(zip(*table, strict=True)):
            if _width(lines[number]) > terminal > 0:
                start = (leading % row[:-1]).rstrip()
                lines[number] = "\n".join([start, *_wrapped(row[-1], terminal)])
    lines[0] = paint(lines[0], "bold", sys.stdout)
    sys.stdout.write("\n".join(lines) + "\n")


def _cells(column: Column[Row], rows: Sequence[Row]) -> list[str]:
    def cell(row: Any) -> str:
        return printable(column.cell(row))

    if column.reads is None:
        return list(map(cell, rows))
    return for_each(cast("Sequence[ClassAd]", rows), column.reads, cell)


def _aligned(cells: list[str], right: bool) -> tuple[str, list[str]]:
    """A format for the column, and its cells. Formats know nothing of wide characters."""
    if "".join(cells).isascii():
        return f"%{'' if right else '-'}{max(map(len, cells))}s", cells
    widths, pad = list(map(_width, cells)), str.rjust if right else str.ljust
    widest = max(widths)
    return "%s", [pad(it, len(it) + widest - own) for it, own in zip(cells, widths, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrapped(text: str, width: int) -> list[str]:
    import textwrap

    indent = 2 * _GAP
    return textwrap.wrap(
        text.strip(),
        max(width, 20),
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
