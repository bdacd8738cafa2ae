"""Searching for jobs, and all that is known of one."""

import asyncio
import json
import re
import time
from collections import Counter
from contextlib import aclosing
from datetime import datetime

import kuntur
from kuntur_web.feed import as_json
from kuntur_web.pool import Json, Pool, Query, plain

_PAGE = 50
_SEARCH_S = 0.5
"""A search that has not filled its page by then says how far it has come."""
_TIMELINE_S = 1.5
_TIMELINE_EVENTS = 200
_CELL_CHARS, _VALUE_CHARS = 500, 10_000
_ID = re.compile(r"[0-9]{1,18}(\.[0-9]{1,18})?")
_PLAIN_OWNER = re.compile(r"[A-Za-z][\w.@-]*")
_STATUSES = {1: "idle", 2: "running", 3: "removed", 5: "held", 6: "running", 7: "suspended"}
_LISTED = (
    *("ClusterId", "ProcId", "Owner", "AccountingGroup", "JobBatchName", "Cmd", "Args"),
    *("Arguments", "JobStatus", "QDate", "EnteredCurrentStatus", "RemoteHost", "LastRemoteHost"),
    *("HoldReason", "RemoveReason", "LastRejMatchReason", "LastRemoteWallClockTime"),
    *("ExitCode", "ExitBySignal", "ExitSignal", "JobSuccessExitCode"),
)
_DESCRIBED = (
    *_LISTED,
    *("RequestCpus", "RequestMemory", "RequestGPUs", "MemoryUsage", "NumJobStarts"),
)


async def search(pool: Pool, query: Query) -> Json:
    """A page of jobs, from one schedd after another. `at` and `cursor` say where it begins."""
    schedds = await pool.schedds()
    answer: Json = {"schedds": list(schedds)}
    if only := query.get("schedd"):
        schedds = {only: await pool.schedd(only)}
    counts, owners, silent = await _count(schedds, query.get("owner", "").strip())
    if silent and len(silent) == len(schedds):
        raise kuntur.UnavailableError(f"the schedd {silent[0]} does not answer")
    names = list(schedds)
    at, cursor = query.get("at"), query.get("cursor") or None
    if at in schedds:
        names = names[names.index(at) :]
    elif at:
        raise kuntur.RefusedError(f"the schedd {at}, at which this page begins, has left the pool")
    rows: list[Json] = []
    give_up_at = time.monotonic() + _SEARCH_S
    while names and len(rows) < _PAGE and time.monotonic() < give_up_at:
        if names[0] not in silent:
            ads, cursor = await _page(schedds[names[0]], query, _PAGE - len(rows), cursor)
            rows += (_row(names[0], ad, _LISTED) for ad in ads)
        if cursor is None or names[0] in silent:
            names, cursor = names[1:], None
    onward = {"at": names[0], "cursor": cursor or ""} if names else None
    return answer | {"jobs": rows, "next": onward, "counts": counts, "owners": owners}


async def describe(pool: Pool, query: Query) -> Json:
    name, id = query.get("schedd", ""), query.get("id", "")
    schedd = await pool.schedd(name)
    ad, why = await _find(schedd, id), await schedd.why(id)
    return {
        "job": _row(name, ad, _DESCRIBED),
        "why": {"summary": why.summary, "evidence": why.evidence, "advice": why.advice},
        "ad": [(key, _shorten(ad.expression(key), _VALUE_CHARS)) for key in sorted(ad)],
    }


async def timeline(pool: Pool, query: Query) -> Json:
    """Stored events have no index by job. If there are too many to read since the job was
    submitted, the reading skips ahead to its last start, and to its last change."""
    name, id = query.get("schedd", ""), query.get("id", "")
    ad = await _find(await pool.schedd(name), id)
    id = f"{ad.integer('ClusterId')}.{ad.integer('ProcId')}"
    marks = ("QDate", "JobCurrentStartDate", "EnteredCurrentStatus")
    moments = sorted({max(ad.integer(mark), ad.integer("QDate"), 1) for mark in marks})
    events: dict[str, Json] = {}
    reached, has_skipped = 0.0, False

    async def read(since: int) -> None:
        nonlocal reached
        async with aclosing(pool.client.events(since=since - 1, ids=[id])) as found:
            async for _, event in found:
                if event.data["schedd"] == name:
                    events[event.id] = as_json(event)
                    reached = datetime.fromisoformat(event.time).timestamp()
                    if event.type in ("kuntur.job.finished", "kuntur.job.removed"):
                        return

    for moment in moments:
        if moment > reached:
            try:
                await asyncio.wait_for(read(moment), _TIMELINE_S)
                break
            except TimeoutError:
                has_skipped = True
    latest = list(events.values())[-_TIMELINE_EVENTS:]
    return {"events": latest, "partial": has_skipped or len(latest) < len(events)}


async def _count(
    schedds: dict[str, kuntur.Client], only_owner: str
) -> tuple[Counter[str], list[str], list[str]]:
    """The queue's counts, its owners, and the schedds that do not answer."""
    counts: Counter[str] = Counter()
    owners: set[str] = set()
    silent = []

    async def count(name: str) -> None:
        try:
            summary = await schedds[name].summary()
        except kuntur.UnavailableError:
            silent.append(name)
            return
        owners.update(summary.owners)
        for owner, tally in summary.owners.items():
            if only_owner in ("", owner):
                counts.update(idle=tally.idle, running=tally.running, held=tally.held)
                counts["total"] += tally.total

    await asyncio.gather(*map(count, schedds))
    return counts, sorted(owners), silent


async def _page(schedd: kuntur.Client, query: Query, limit: int, cursor: str | None) -> kuntur.Page:
    text, owner = query.get("text", "").strip(), query.get("owner", "").strip()
    constraint = query.get("constraint", "").strip() or None
    targets = [owner] if _PLAIN_OWNER.fullmatch(owner) else []
    if _ID.fullmatch(text):
        targets, text = [text], ""
    if owner and targets != [owner]:
        # Targets add up, and only a constraint narrows them.
        if constraint:
            await schedd.queue(constraint=constraint, limit=0)  # so that an error quotes it alone
        constraint = (
            f"Owner =?= {json.dumps(owner, ensure_ascii=False)} && ({constraint or 'true'}\n)"
        )
    return await schedd.search(
        targets,
        text=text,
        status=query.get("status") or None,
        constraint=constraint,
        history=query.get("in") == "history",
        attributes=_LISTED,
        limit=limit,
        cursor=cursor,
    )


async def _find(schedd: kuntur.Client, id: str) -> kuntur.Ad:
    if _ID.fullmatch(id) and "." in id:
        # In this order, since a job only ever moves from the queue to history.
        for ad in await schedd.queue([id]) or await schedd.history([id]):
            return ad
    raise kuntur.RefusedError(f"there is no job {id} in the queue or in history")


def _row(schedd: str, ad: kuntur.Ad, names: tuple[str, ...]) -> Json:
    row = {
        name: _shorten(value, _CELL_CHARS) if isinstance(value, str) else value
        for name, value in plain(ad, names).items()
    }
    return row | {"schedd": schedd, "status": _status(ad)}


def _status(ad: kuntur.Ad) -> str:
    if status := _STATUSES.get(ad.integer("JobStatus")):
        return status
    is_success = ad.integer("ExitCode") == ad.integer("JobSuccessExitCode")
    return "succeeded" if is_success and not ad.boolean("ExitBySignal") else "failed"


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"
