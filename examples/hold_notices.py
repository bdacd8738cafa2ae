"""Prints a notice for every job that is held: the reason, and what `kuntur why` says.

    python hold_notices.py STATE_FILE [--once]

The file remembers how far it has read, so it may be stopped at any time and misses no hold. Only
a notice that is being sent at that very moment comes twice.
"""

import argparse
import json
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

import kuntur

TYPES = ("job.held", "job.submitted")
"""Jobs that are submitted on hold get no `job.held`. Their `job.submitted` counts them."""
REMEMBERED = 1000
"""A repeat comes soon after its original, when the schedd has restarted."""


def send(notice: str) -> None:
    """Put mail or chat here."""
    print(notice, end="\n\n", flush=True)


def notice_of(event: kuntur.Event) -> str:
    job, data = kuntur.JobId(event.data["cluster"], event.data["proc"]), event.data
    if from_the_start := event.type == "kuntur.job.submitted":
        jobs, reason = f"{data['held']} in cluster {job.cluster}", "submitted on hold"
    else:
        more = f" and {data['count'] - 1} more" if data["count"] > 1 else ""
        jobs, reason = f"job {job}{more}", data["reason"]
    try:
        with kuntur.SyncClient(schedd=data["schedd"]) as client:
            if from_the_start:
                for ad in client.search(job.cluster, status="held", limit=1).ads:
                    job = kuntur.JobId(job.cluster, ad["ProcId"])
            present = str(client.why(job))
    except kuntur.KunturError as error:
        present = f"No more is known: {error.diagnostic.message}"
    heading = f"Held at {event.time}: {jobs} of {data['owner']}: {reason}"
    return f"{heading}\n{textwrap.indent(present, '  ')}"


def holds(cursor: str | None, follow: bool) -> Iterator[tuple[str, kuntur.Event]]:
    """After the cursor; from the oldest that is stored if there is none, or it has expired."""
    with kuntur.SyncClient() as client:
        if cursor:
            try:
                yield from client.events(cursor=cursor, types=TYPES, follow=follow)
                return
            except kuntur.RefusedError as error:
                print(f"Holds may have been missed: {error.diagnostic.message}", file=sys.stderr)
        yield from client.events(since=0, types=TYPES, follow=follow)


def main(path: Path, follow: bool) -> None:
    state = json.loads(path.read_text()) if path.exists() else {"cursor": None, "seen": []}
    for cursor, event in holds(state["cursor"], follow):
        is_hold = event.type == "kuntur.job.held" or event.data["held"]
        if is_hold and (name := f"{event.source} {event.id}") not in state["seen"]:
            send(notice_of(event))
            state["seen"] = [*state["seen"], name][-REMEMBERED:]
        state["cursor"] = cursor
        draft = path.with_name(f"{path.name}.new")
        draft.write_text(json.dumps(state))
        draft.replace(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print a notice for every job that is held.")
    parser.add_argument("state", type=Path, help="the file that remembers how far it has read")
    parser.add_argument("--once", action="store_true", help="stop when there are no more for now")
    arguments = parser.parse_args()
    try:
        main(arguments.state, follow=not arguments.once)
    except kuntur.KunturError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
