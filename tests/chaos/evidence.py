"""All that is known after a run, as plain data: what really happened, and what the pool says."""

import asyncio
import os
import re
from dataclasses import dataclass

import htcondor2

_ATTRIBUTES = ("ClusterId", "ProcId", "Tag", "JobStatus", "ExitCode", "HoldReason")
_DELIVERY_S = 60


@dataclass
class Evidence:
    lease_s: int
    submissions: list
    runs: dict
    faults: list
    troubles: list
    queue: list
    history: list
    copies_left: list
    copies: list
    events: list
    logged: list
    """Of the user logs, as HTCondor reads them: (cluster, proc, type, exit code)."""
    unreadable: list
    files: dict
    """The text of each file in the jobs' folders, by its name. A folder there has None."""
    tracebacks: list


async def gather(client, far, pool, *known):
    queue, history, copies_left, copies = [
        [dict(ad) for ad in await listing(attributes=_ATTRIBUTES)]
        for listing in (client.queue, client.history, far.queue, far.history)
    ]
    # This returns once the schedd has delivered what it owes to events and user logs.
    for schedd, ads in ((client, history), (far, copies)):
        await asyncio.wait_for(schedd.count(sorted({a["ClusterId"] for a in ads})), _DELIVERY_S)
    events = [event async for _, event in client.events() if "proc" in event.data]
    logged, unreadable = _read_logs(pool.work / "logs")
    listings = queue, history, copies_left, copies
    files = {
        path.name: path.read_text() if path.is_file() else None
        for path in (pool.work / "out").glob("*/*")
    }
    logs = sorted(pool.directory.log_folder.iterdir())
    tracebacks = [log.name for log in logs if b"Traceback" in log.read_bytes()]
    return Evidence(*known, *listings, events, logged, unreadable, files, tracebacks)


def _read_logs(folder):
    logged, unreadable = [], []
    for path in sorted(folder.iterdir()):
        text, before = path.read_text(), len(logged)
        try:
            for event in htcondor2.JobEventLog(os.fspath(path)).events(0):
                logged.append(
                    (event.cluster, event.proc, event.type.name, event.get("ReturnValue"))
                )
        except (OSError, htcondor2.HTCondorException):
            unreadable.append(path.name)
            continue
        # HTCondor's reader passes over a torn event in silence.
        begun = len(re.findall(r"\d{3} \(\d+\.\d+\.000\) ", text))
        if not begun == text.count("\n...\n") == len(logged) - before:
            unreadable.append(path.name)
    return logged, unreadable
