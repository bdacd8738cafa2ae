"""Ads for the daemons that advertise themselves in HTCondor, and need not in Kuntur."""

from collections.abc import Sequence

from kuntur.selection import checked_constraint
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Expr, is_true
from kuntur_proto.sites import SLOTS_ONLY
from kuntur_proto.subjects import COLLECTOR, NEGOTIATOR, Address

_TYPES = ("Collector", "DaemonMaster", "Negotiator", "StartD")

_OF_HOST = """Machine CondorVersion CondorPlatform DaemonStartTime DetectedCpus DetectedMemory Arch
    OpSys OpSysAndVer TotalCpus TotalMemory TotalDisk TotalGPUs TotalSlots"""


async def pool_ads(
    client: ToolClient,
    my_type: str | None,
    constraint: str | None,
    attributes: Sequence[str] | None,
    limit: int | None = None,
) -> list[ClassAd]:
    """These ads and the collector's, of one type or of all. `limit` bounds only the latter."""
    ads = []
    for made_up in _TYPES:
        if my_type in (None, made_up):
            test = Expr(checked_constraint(constraint) or "true")
            ads += [ad for ad in await _daemon_ads(client, made_up) if is_true(test.evaluate(ad))]
    if attributes is not None:
        ads = [ad.project(attributes) for ad in ads]
    if my_type not in _TYPES:
        found = await client.ads(my_type, constraint=constraint, attributes=attributes, limit=limit)
        ads += [ad.classad for ad in found]
    return ads


async def _daemon_ads(client: ToolClient, my_type: str) -> list[ClassAd]:
    match my_type:
        case "Negotiator":
            return await _instances(client, NEGOTIATOR, my_type)
        case "Collector":
            return await _collectors(client)
    return await _hosts(client, my_type)


async def _instances(client: ToolClient, service: Address, my_type: str) -> list[ClassAd]:
    from kuntur_config import banners

    ads = []
    for one in await client.instances(service):
        ad = ClassAd({"MyType": my_type, "Name": one.host, "Machine": one.host})
        ad.update(banners.attributes(), State=one.state.value, DaemonStartTime=int(one.started))
        ads.append(ad)
    return ads


async def _collectors(client: ToolClient) -> list[ClassAd]:
    wanted = ("MyType", "State", "TotalRunningJobs", "TotalIdleJobs")
    heard = await client.ads(constraint=SLOTS_ONLY, attributes=wanted)
    states = [ad.string("State") for ad in heard if ad.string("MyType") == "Machine"]
    counts = {f"Hosts{state}": states.count(state) for state in ("Claimed", "Unclaimed", "Owner")}
    for name in ("RunningJobs", "IdleJobs"):
        counts[name] = sum(ad.classad.integer(f"Total{name}") for ad in heard)
    ads = await _instances(client, COLLECTOR, "Collector")
    for ad in ads:
        ad.update(counts, HostsTotal=len(states))
    return ads


async def _hosts(client: ToolClient, my_type: str) -> list[ClassAd]:
    """An ad for each startd, or for each machine that has a startd or a schedd."""
    is_startd, attributes = my_type == "StartD", _OF_HOST.split()
    wanted = f'{SLOTS_ONLY} && DynamicSlot =!= true && MyType =!= "Submitter"'
    heard = await client.ads(
        "Machine" if is_startd else None, constraint=wanted, attributes=["Name", *attributes]
    )
    hosts: dict[str, ClassAd] = {}
    for ad in heard:
        name = ad.string("Name").partition("@")[2] if is_startd else ad.string("Machine")
        host = hosts.setdefault(name, ClassAd({"MyType": my_type, "Name": name}))
        host.update(ad.classad.project(attributes))
    return list(hosts.values())
