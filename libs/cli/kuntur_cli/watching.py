"""A listing that is kept up to date: redrawn on a terminal, and printed anew anywhere else."""

import contextlib
import io
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Sequence

from kuntur import UnavailableError
from kuntur.projecting import Fetch
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd
from kuntur_cli.listing import View, show_listing
from kuntur_cli.output import emit, is_screen, paint, printable, report


async def watch_listing(client: ToolClient, arguments: Namespace, fetch: Fetch, view: View) -> None:
    """Ends with Ctrl-C, or with the pool."""
    ads: list[ClassAd] = []
    shown: list[ClassAd] | None = None
    trouble = ""

    async def remembering(attributes: Sequence[str] | None) -> list[ClassAd]:
        nonlocal ads
        ads = list(await fetch(attributes))
        return ads

    async with contextlib.aclosing(client.queue_changes()) as changes:
        async for _ in changes:
            page = io.TextIOWrapper(io.BytesIO(), "utf-8", "surrogateescape")
            try:
                with contextlib.redirect_stdout(page):
                    await show_listing(arguments, remembering, view)
            except UnavailableError as error:
                if shown is None or client.is_stopped():
                    raise
                if trouble != (trouble := error.diagnostic.message):
                    report(f"warning: {trouble}; still trying")
                continue
            page.seek(0)
            heading = f"-- {time.strftime('%H:%M:%S')}"
            if is_screen(sys.stdout):
                _draw(heading, page.read(), is_first=shown is None)
            elif ads != shown:
                emit(page.read() if arguments.json else f"{heading}\n{page.read()}")
            sys.stdout.flush()
            shown, trouble = ads, ""


def _draw(heading: str, text: str, *, is_first: bool) -> None:
    """What does not fit is left out, but for the last line, which sums it up."""
    from rich.cells import set_cell_size

    width, height = shutil.get_terminal_size()
    lines = [f"{heading}, Ctrl-C ends", *text.rstrip("\n").split("\n")]
    if len(lines) > (room := max(height - 1, 5)):
        lines[room - 2 : -1] = [f"... {len(lines) - room + 1} more lines"]
    lines = [set_cell_size(printable(line), width - 1).rstrip() for line in lines]
    lines[0] = paint(lines[0], "bold", sys.stdout)
    # The first time, what was on the screen is scrolled away, not wiped out.
    start = "\n" * height if is_first else ""
    sys.stdout.write(f"{start}\x1b[H" + "".join(f"{line}\x1b[K\n" for line in lines) + "\x1b[J")
