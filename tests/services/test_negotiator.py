"""The negotiator's core."""

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_negotiator.core import Core
from kuntur_negotiator.matchmaker import Matchmaker
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.jobs import JobId
from kuntur_proto.matching import Demand, ShapeDemand
from kuntur_proto.subjects import Principal, Role

NOW = Now(1_900_000_000.0, 1.0)
WHOLE = Position("boot", 1, whole=True)


def test_matching_stops_when_the_last_cpu_is_on_offer(monkeypatch):
    asked, best = [], Matchmaker.best
    monkeypatch.setattr(Matchmaker, "best", lambda *args: asked.append(args) or best(*args))
    slot = ClassAd({"State": "Unclaimed", "Requirements": True, "Cpus": 2, "Memory": 9, "Disk": 9})
    slot["PartitionableSlot"] = True
    job = ClassAd({"Requirements": True, "RequestCpus": 1, "RequestMemory": 1, "RequestDisk": 1})
    shapes = tuple(ShapeDemand(proc, 1, JobId(1, proc), job) for proc in range(100))
    core = Core("boot")
    core.on_message(
        Principal(Role.STARTD, "node"), AdUpdate(WHOLE, 60, (AdChange("slot1", slot),)), NOW
    )
    core.on_message(Principal(Role.SCHEDD, "queue"), Demand(WHOLE, 60, shapes), NOW)
    assert len(core.take_step(NOW).matches) == len(asked) == 2
