"""Aligned columns of plain text.

rich would take longer to import than a listing takes to run, and minutes for 100,000 rows.
"""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from kuntur_cli.output import paint, printable

Row = TypeVar("Row")

_GAP = "  "


class Column(NamedTuple, Generic[Row]):
    title: str
    cell: Callable[[Row], str]
    right: bool = False
    optional: bool = False
    """Left out when it is empty in every row."""


def print_table(columns: Sequence[Column[Row]], rows: Sequence[Row]) -> None:
    """On a terminal, a last cell that does not fit goes on lines of its own, and stays whole."""
    filled = [(column, [printable(column.cell(row)) for row in rows]) for column in columns]
    *leading, last = [
        _aligned([printable(column.title), *cells], column.right)
        for column, cells in filled
        if any(cells) or not column.optional
    ]
    terminal = sys.stdout.isatty() and os.get_terminal_size(sys.stdout.fileno()).columns
    for number, cells in enumerate(zip(*leading, last, strict=True)):
        line = _GAP.join(cells).rstrip()
        if terminal and leading and _width(line) > terminal:
            line = "\n".join([_GAP.join(cells[:-1]).rstrip(), *_wrapped(cells[-1], terminal)])
        if not number:
            line = paint(line, "bold", sys.stdout)
        sys.stdout.write(f"{line}\n")


def _aligned(cells: list[str], right: bool) -> list[str]:
    widths = [_width(cell) for cell in cells]
    widest = max(widths)
    if right:
        return [" " * (widest - width) + cell for cell, width in zip(cells, widths, strict=True)]
    return [cell + " " * (widest - width) for cell, width in zip(cells, widths, strict=True)]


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
