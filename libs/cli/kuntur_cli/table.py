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
    """On a terminal, a last cell that does not fit goes on lines of its own, and stays whole."""
    filled = [(column, _cells(column, rows)) for column in columns]
    *leading, last = [
        _aligned([printable(column.title), *cells], column.right)
        for column, cells in filled
        if any(cells) or not column.optional
    ]
    lines = [_GAP.join(cells).rstrip() for cells in zip(*leading, last, strict=True)]
    if leading and sys.stdout.isatty():
        terminal = os.get_terminal_size(sys.stdout.fileno()).columns
        for number, line in enumerate(lines):
            if _width(line) > terminal > 0:
                start = _GAP.join(cells[number] for cells in leading).rstrip()
                lines[number] = "\n".join([start, *_wrapped(last[number], terminal)])
    lines[0] = paint(lines[0], "bold", sys.stdout)
    sys.stdout.writelines(f"{line}\n" for line in lines)


def _cells(column: Column[Row], rows: Sequence[Row]) -> list[str]:
    def cell(row: Any) -> str:
        return printable(column.cell(row))

    if column.reads is None:
        return list(map(cell, rows))
    return for_each(cast("Sequence[ClassAd]", rows), column.reads, cell)


def _aligned(cells: list[str], right: bool) -> list[str]:
    widths = {cell: _width(cell) for cell in set(cells)}
    widest, pad = max(widths.values()), str.rjust if right else str.ljust
    padded = {cell: pad(cell, len(cell) + widest - width) for cell, width in widths.items()}
    return list(map(padded.__getitem__, cells))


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
