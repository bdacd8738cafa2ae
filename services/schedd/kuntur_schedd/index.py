"""History in SQLite, for queries. It is built again whenever it is missing, stale or damaged."""

import logging
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import orjson

from kuntur_classad import ClassAd
from kuntur_proto.commands import Selection
from kuntur_proto.itinerary import Itinerary
from kuntur_proto.jobs import JobId
from kuntur_proto.wire import decode, encode
from kuntur_schedd.outbox import Departure
from kuntur_schedd.queue import restore

log = logging.getLogger(__name__)

_VERSION = 2
_STRETCH = 4000
_SCHEMA = """
CREATE TABLE source (identity TEXT NOT NULL);
CREATE TABLE batches (message INTEGER PRIMARY KEY, last_number INTEGER NOT NULL);
CREATE TABLE clusters (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, ad BLOB NOT NULL);
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY, cluster INTEGER, proc INTEGER, owner TEXT, ending TEXT, job BLOB
);
CREATE INDEX jobs_by_id ON jobs (cluster, proc);
CREATE INDEX jobs_by_ending ON jobs (cluster, ending);
CREATE TABLE dropped (
    cluster INTEGER, ending TEXT, jobs INTEGER, size INTEGER, PRIMARY KEY (cluster, ending)
);
"""
_DROP = (
    """INSERT INTO dropped SELECT cluster, ending, count(*), size
        FROM jobs NOT INDEXED JOIN clusters ON id = cluster WHERE number <= :last GROUP BY 1, 2
        ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs""",
    "DELETE FROM jobs WHERE number <= :last",
    """DELETE FROM clusters WHERE id IN (SELECT cluster FROM dropped)
        AND NOT EXISTS (SELECT 1 FROM jobs WHERE cluster = id)""",
    """DELETE FROM dropped WHERE cluster IN (
        SELECT cluster FROM dropped GROUP BY cluster HAVING sum(jobs) >= size)""",
)
"""A cluster's dropped jobs are still counted until its last one goes, so that `wait` is right."""
_CLUSTERS = "cluster IN (SELECT value FROM json_each(?))"
_OWNERS = "owner IN (SELECT value FROM json_each(?))"
_JOBS = """number IN (
    SELECT number FROM json_each(?) AS id JOIN jobs
    ON cluster = json_extract(id.value, '$[0]') AND proc = json_extract(id.value, '$[1]'))"""


class Index:
    def __init__(self, path: Path, stream_created: str) -> None:
        identity = f"{_VERSION} {stream_created}"
        self._db = _reopen(path, identity) or _create(path, identity)

    @property
    def read_up_to(self) -> int:
        return self._db.execute("SELECT max(message) FROM batches").fetchone()[0] or 0

    def add(self, jobs: Sequence[tuple[Departure, ClassAd]]) -> None:
        clusters = {departure.job.cluster: shared for departure, shared in jobs}
        with self._db:
            for id, shared in clusters.items():
                if not self._db.execute("SELECT 1 FROM clusters WHERE id = ?", (id,)).fetchone():
                    row = id, shared.integer("TotalSubmitProcs"), encode(shared)
                    self._db.execute("INSERT INTO clusters VALUES (?, ?, ?)", row)
            self._db.executemany(
                "INSERT OR IGNORE INTO jobs VALUES (?, ?, ?, ?, ?, ?)",
                [(job.number, *job.job, job.owner, job.ending, encode(job)) for job, _ in jobs],
            )

    def mark_stored(self, message: int, last_number: int) -> None:
        """Notes where the stream has the jobs up to a number."""
        with self._db as db:
            db.execute("INSERT OR IGNORE INTO batches VALUES (?, ?)", (message, last_number))

    def drop_before(self, oldest_message: int) -> None:
        """Forgets what the stream has dropped, and gives back the room if that was much."""
        with self._db as db:
            batches = db.execute(
                "DELETE FROM batches WHERE message < ? RETURNING last_number", (oldest_message,)
            ).fetchall()
            for statement in _DROP if batches else ():
                db.execute(statement, {"last": max(batches)[0]})
        free, pages = (db.execute(f"PRAGMA {n}_count").fetchone()[0] for n in ("freelist", "page"))
        if batches and free > pages / 2:
            db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def jobs(
        self,
        selection: Selection,
        below: int,
        least: int = 0,
        *,
        endings: Sequence[str] = (),
        text: str = "",
        forwards: bool = False,
    ) -> Iterator[tuple[int, ClassAd]]:
        """The latest first, or `forwards`. The constraint is left to the caller. Jobs that have the
        case-folded `text` nowhere are left out, without being decoded."""
        where, arguments = _where(selection, below)
        if least:
            where += " AND number >= ?"
            arguments.append(least)
        if endings:
            where += f" AND ending IN ({', '.join('?' * len(endings))})"
            arguments += endings
        clusters: dict[int, tuple[ClassAd, bool]] = {}
        order = "ASC" if forwards else "DESC"
        query = f"SELECT number, cluster, job FROM jobs WHERE {where} ORDER BY number {order}"
        for number, cluster, data in self._db.execute(query, arguments):
            if cluster not in clusters:
                found = self._db.execute("SELECT ad FROM clusters WHERE id = ?", (cluster,))
                (stored,) = found.fetchone()
                clusters[cluster] = decode(stored, ClassAd), _has(stored, text)
            shared, all_have_it = clusters[cluster]
            if all_have_it or _has(data, text):
                departure = decode(data, Departure)
                yield number, restore(shared, departure.own, departure.dropped)

    def sift(
        self, selection: Selection, below: int, ending: str | None, text: str
    ) -> Iterator[tuple[int, ClassAd | None]]:
        """Like `jobs`, for one ending or any. It gives the caller places to pause on its way."""
        jobs = partial(self.jobs, selection, endings=[ending] if ending else [])
        (oldest,) = self._db.execute("SELECT min(number) FROM jobs").fetchone()
        (newest,) = self._db.execute("SELECT max(number) FROM jobs").fetchone()
        if selection.clusters or selection.jobs:
            yield from jobs(below)
        elif oldest is not None:
            for top in range(min(below, newest + 1), oldest, -_STRETCH):
                least = max(top - _STRETCH, 0)
                yield from jobs(top, least, text=text)
                yield least, None

    def itinerary(self, job: JobId) -> Itinerary:
        where, arguments = _where(Selection(jobs=(job,)), 2**62)
        found = self._db.execute(f"SELECT job FROM jobs WHERE {where}", arguments).fetchone()
        return (decode(found[0], Departure).itinerary if found else None) or Itinerary()

    def count(self, selection: Selection, below: int) -> Counter[str]:
        where, arguments = _where(selection, below)
        query = f"SELECT ending, count(*) FROM jobs WHERE {where} GROUP BY ending"
        counts = Counter(dict(self._db.execute(query, arguments)))
        query = f"SELECT ending, sum(jobs) FROM dropped WHERE {_CLUSTERS} GROUP BY ending"
        counts.update(dict(self._db.execute(query, [orjson.dumps(selection.clusters).decode()])))
        return counts


def _where(selection: Selection, below: int) -> tuple[str, list[object]]:
    lists = {
        _CLUSTERS: list(selection.clusters),
        _OWNERS: list(selection.owners),
        _JOBS: [list(id) for id in selection.jobs],
    }
    given = {clause: orjson.dumps(values).decode() for clause, values in lists.items() if values}
    return f"number < ? AND ({' OR '.join(given) or 'TRUE'})", [below, *given.values()]


def _has(stored: bytes, text: str) -> bool:
    return not text or text in stored.decode(errors="ignore").casefold()


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path)
    db.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_size_limit = 4194304")
    # After a power cut this may lose the last transactions, which the stream then supplies.
    db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    return db


def _reopen(path: Path, identity: str) -> sqlite3.Connection | None:
    if not path.exists():
        return None
    try:
        db = _connect(path)
        if db.execute("SELECT identity FROM source").fetchall() == [(identity,)]:
            return db
        db.close()
    except sqlite3.DatabaseError as error:
        log.warning("building %s again: %s", path, error)
    return None


def _create(path: Path, identity: str) -> sqlite3.Connection:
    for suffix in ("", "-wal", "-shm"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
    db = _connect(path)
    db.executescript(_SCHEMA)
    with db:
        db.execute("INSERT INTO source VALUES (?)", (identity,))
    return db
