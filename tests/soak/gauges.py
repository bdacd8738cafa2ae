"""What a pool holds at one moment: in its processes, in JetStream and on disk."""

import contextlib
import os
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import orjson
import psutil

from kuntur_bus.backup.streams import stream_names
from kuntur_bus.connection import Bus
from kuntur_pool.keys import bus_secrets


class Gauge(NamedTuple):
    kind: str
    of: str

    def __str__(self):
        return f"{self.kind} of {self.of}"


def processes(directory):
    """Each process of the pool but the jobs, with a name that outlasts it."""
    roster = directory.roster()
    found = [("supervisor", psutil.Process(roster.supervisor.pid))]
    for member in roster.living():
        found.append((member.service, process := psutil.Process(member.process.pid)))
        for child in process.children():
            with contextlib.suppress(psutil.NoSuchProcess):
                words = child.cmdline()
                if "-m" in words:
                    module = words[words.index("-m") + 1]
                    found.append((module.removeprefix("kuntur_").replace(".", "'s "), child))
    return found


def read_processes(directory):
    readings = Counter()
    for name, process in processes(directory):
        with contextlib.suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            readings[Gauge("memory", name)] += memory.rss - memory.shared
            readings[Gauge("descriptors", name)] += process.num_fds()
            readings[Gauge("threads", name)] += process.num_threads()
    return readings


def cpu_seconds(directory):
    """With that of the children that have ended, so the jobs count for the startd's deputy."""
    spent = Counter()
    for name, process in processes(directory):
        spent[name] += sum(process.cpu_times()[:4])
    return spent


@contextlib.asynccontextmanager
async def archivist(directory):
    """The one connection that may ask about every stream."""
    credentials = bus_secrets(directory.credentials_folder).archivist()
    bus = await Bus.connect(directory.servers(), credentials)
    try:
        yield bus
    finally:
        await bus.close()


async def stream_states(bus):
    """By the stream's kind, such as "history"."""
    states = {}
    for name in await stream_names(bus):
        kind = " ".join(word for word in name.split("_")[1:] if word.isupper()).lower()
        info = await bus.call(f"$JS.API.STREAM.INFO.{name}", b"", 60)
        states[kind] = orjson.loads(info)["state"]
    return states


def read_streams(states):
    readings = {Gauge("stream", kind): state["bytes"] for kind, state in states.items()}
    readings[Gauge("consumers", "JetStream")] = sum(s["consumer_count"] for s in states.values())
    readings[Gauge("streams", "JetStream")] = len(states)
    return readings


def read_disk(directory, states):
    stored = sum(_sizes(directory.nats_folder)) - sum(s["bytes"] for s in states.values())
    logs = Counter()
    for log in directory.log_folder.iterdir():
        logs[log.name.removesuffix(".old")] += log.stat().st_size
    index = sum(path.stat().st_size for path in directory.state_folder.glob("*/history.db*"))
    execute = directory.config().text("EXECUTE")
    return {
        Gauge("disk", "nats, beyond its streams"): stored,
        Gauge("disk", "the history index"): index,
        Gauge("disk", "other state"): sum(_sizes(directory.state_folder, "history.db")),
        Gauge("disk", "the largest log"): max(logs.values()),
        Gauge("folders", "EXECUTE"): sum(1 for _ in os.walk(execute)),
    }


def _sizes(folder, left_out="\0"):
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                if not name.startswith(left_out):
                    yield Path(parent, name).lstat().st_size
