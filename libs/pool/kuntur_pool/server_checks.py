"""Whether the NATS servers run as the queue needs them to. Only a pool's home may ask them."""

import asyncio
import os

from kuntur_bus.errors import BusError
from kuntur_bus.servers import jetstream_of
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.keys import bus_secrets
from kuntur_proto.admin import Finding

_NEARLY_FULL = 0.9


async def check_servers(directory: PoolDirectory) -> list[Finding] | None:
    """None if they cannot be asked from here."""
    layout = None if directory.has_ticket else directory.layout()
    if layout is None or layout.is_foreign or not os.access(directory.credentials_folder, os.X_OK):
        return None
    seed = bus_secrets(directory.credentials_folder).reload_seed
    found = await asyncio.gather(*(_check(url, seed, layout.ca) for url in layout.urls_from_home))
    return [finding for findings in found for finding in findings]


async def _check(url: str, seed: str, ca: str | None) -> list[Finding]:
    where = f"nats {url}"
    try:
        jetstream = await jetstream_of(url, seed, ca)
    except BusError as error:
        return [Finding("down", str(error), "start that server, or read its log", where=where)]
    if not (config := jetstream.get("config")):
        text = "it stores nothing: JetStream is off, as it is after a disk was full"
        return [Finding("store", text, "read its log, make room, and restart it", where=where)]
    findings = []
    if not config.get("sync_always"):
        text = "it does not sync each write, so a power cut would lose acknowledged jobs"
        cure = "restart it with 'sync_interval: always'"
        findings.append(Finding("sync", text, cure, where=where))
    used, most = jetstream.get("stats", {}).get("storage", 0), config["max_storage"]
    if used > _NEARLY_FULL * most > 0:
        text = f"its streams take {used >> 20} of the {most >> 20} MiB that it allows"
        cure = "lower EVENT_RETENTION or MAX_HISTORY_LOG, or restart it on a larger disk"
        findings.append(Finding("disk", text, cure, where=where))
    return findings
