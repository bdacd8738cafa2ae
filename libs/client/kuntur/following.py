"""Reading stored events from a collector, a page at a time."""

import math
from collections.abc import AsyncGenerator

from kuntur.link import ANSWER_S, Link
from kuntur_proto.events import Event, EventPage, ReadEvents
from kuntur_proto.subjects import COLLECTOR

_LONG_POLL_S = 5.0


async def read_events(
    link: Link, request: ReadEvents, follow: bool
) -> AsyncGenerator[tuple[str, Event], None]:
    """The first read does not wait: its cursor pins down "now" before anything can restart."""
    patience_s = None
    while True:
        answer_s = request.wait_s + ANSWER_S
        page: EventPage = await link.ask(
            COLLECTOR, request, EventPage, answer_s=answer_s, patience_s=patience_s
        )
        for entry in page.events:
            yield entry
        if page.caught_up and not follow:
            return
        request = ReadEvents(request.filter, page.cursor, wait_s=_LONG_POLL_S if follow else 0.0)
        patience_s = math.inf if follow else None
