"""The hold of a job that has outgrown its slot's memory."""

from kuntur_classad import ClassAd
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_proto.verdicts import Verdict

_OVER_MEMORY_SUBCODE = 102


def over_memory(job: ClassAd, slot: ClassAd, used_kib: int, now: float) -> Failed:
    """`used_kib` is the limit itself if the kernel has killed the job there."""
    used, limit = -(-used_kib // 1024), slot.integer("Memory")
    asked = job.integer("RequestMemory", target=slot, now=now)
    more, test = ("", ">") if used > limit else (" and wanted more", ">=")
    reason = (
        f"the job used {used} MiB of memory{more}, but asked for {asked} MiB, and its slot "
        f"{slot.string('Name')} has {limit} MiB; raise request_memory"
    )
    values = ("MemoryUsage", str(used)), ("Memory", str(limit)), ("RequestMemory", str(asked))
    rule = "the slot's memory limit"
    verdict = Verdict("hold", rule, f"MemoryUsage {test} Memory", values=values)
    return Failed(clip(reason), HoldCode.OUT_OF_RESOURCES, _OVER_MEMORY_SUBCODE, verdict)
