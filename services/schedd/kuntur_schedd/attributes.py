"""HTCondor's bookkeeping attributes: what each turn in a job's life writes into its ad."""

from kuntur_classad import ClassAd, Expr, Stored, to_stored
from kuntur_proto.jobs import Exited, Failed, HoldCode, Resources, Usage
from kuntur_proto.slots import as_attributes, from_attributes
from kuntur_proto.verdicts import VERDICTS, Verdict, verdicts_on
from kuntur_schedd.records import RunAssigned

Changes = dict[str, Stored | None]

OF_SOURCE = ("Managed", "ManagedManager", "RoutedToJobId", "GridJobId", "GridJobStatus")
"""They say that the job has been handed over."""
OF_COPY = ("RoutedBy", "RoutedFromJobId")

KEPT = frozenset(
    """JobStatus LastJobStatus EnteredCurrentStatus RemoveReason RemoteHost LastRemoteHost
    LastMatchTime JobCurrentStartDate JobStartDate JobCurrentStartExecutingDate NumJobMatches
    NumShadowStarts JobRunCount NumJobStarts CpusProvisioned MemoryProvisioned DiskProvisioned
    RemoteUserCpu RemoteSysCpu ResidentSetSize MemoryUsage DiskUsage LastRemoteWallClockTime
    RemoteWallClockTime CumulativeRemoteUserCpu CumulativeRemoteSysCpu BytesRecvd BytesSent
    ExitBySignal ExitCode ExitSignal CompletionDate CommittedTime NumJobCompletions VacateReason
    TotalSuspensions LastSuspensionTime CumulativeSuspensionTime CumulativeSlotTime
    CommittedSlotTime CurrentHosts ShadowBday ServerTime
    LastVacateTime HoldReason HoldReasonCode HoldReasonSubCode NumHolds ReleaseReason
    NumSystemHolds PolicyVerdicts CheckpointNumber JobLastCheckpointTime
    LastHoldReason LastHoldReasonCode LastHoldReasonSubCode LastRejMatchReason
    LastRejMatchTime""".lower().split()
).union(map(str.lower, OF_SOURCE + OF_COPY))
"""All that the schedd writes into a queued job, in lower case. Nobody may edit them."""

_MACHINE = "MachineAttr"
_KEPT_VERDICTS = 10
_MEMORY_USAGE = Expr("((ResidentSetSize + 1023) / 1024)")


def is_kept(key: str) -> bool:
    return key in KEPT or (key.startswith(_MACHINE.lower()) and key[-1].isdigit())


def on_assigned(ad: ClassAd, assigned: RunAssigned) -> Changes:
    at, resources = int(assigned.at), assigned.slot.resources
    noted: Changes = {f"{_MACHINE}{name}0": value for name, value in (assigned.noted or {}).items()}
    return noted | {
        **(assigned.substitutions or {}),
        "RemoteHost": assigned.slot.name,
        "LastMatchTime": at,
        "JobCurrentStartDate": at,
        "JobStartDate": ad.get("JobStartDate", at),
        "NumJobMatches": _amount(ad, "NumJobMatches") + 1,
        "NumShadowStarts": _amount(ad, "NumShadowStarts") + 1,
        "JobRunCount": _amount(ad, "JobRunCount") + 1,
        "CpusProvisioned": resources.cpus,
        "MemoryProvisioned": resources.memory_mib,
        "DiskProvisioned": resources.disk_kib,
        **{f"{name}Provisioned": amount for name, amount in resources.custom},
        **{f"Assigned{name}": ",".join(ids) for name, ids in assigned.slot.devices},
    }


def on_started(ad: ClassAd, at: float) -> Changes:
    return {
        "JobCurrentStartExecutingDate": int(at),
        "NumJobStarts": _amount(ad, "NumJobStarts") + 1,
    }


def on_copy_started(ad: ClassAd, host: str, starts: int, at: float) -> Changes:
    counts = ("NumJobStarts", "NumShadowStarts", "JobRunCount")
    return {
        "RemoteHost": host,
        "JobStartDate": ad.get("JobStartDate", int(at)),
        "JobCurrentStartDate": int(at),
        "JobCurrentStartExecutingDate": int(at),
        **{name: _bounded(_amount(ad, name) + starts) for name in counts},
    }


def starts(ad: ClassAd) -> int:
    return _amount(ad, "NumJobStarts")


def on_suspended(ad: ClassAd, at: float) -> Changes:
    return {"TotalSuspensions": _amount(ad, "TotalSuspensions") + 1, "LastSuspensionTime": int(at)}


def on_continued(ad: ClassAd, at: float) -> Changes:
    lately_s = max(int(at) - _amount(ad, "LastSuspensionTime"), 0)
    total_s = _amount(ad, "CumulativeSuspensionTime") + lately_s
    return {"CumulativeSuspensionTime": total_s, "LastSuspensionTime": 0}


def on_sample(usage: Usage) -> Changes:
    changes: Changes = {"RemoteUserCpu": usage.user_cpu_s, "RemoteSysCpu": usage.system_cpu_s}
    if usage.memory_kib:
        changes |= {"ResidentSetSize": usage.memory_kib, "MemoryUsage": _MEMORY_USAGE}
    if usage.disk_kib:
        changes["DiskUsage"] = usage.disk_kib
    return changes


def on_run_over(ad: ClassAd, host: str, usage: Usage, total: Usage) -> Changes:
    return on_sample(usage) | {
        "CumulativeSlotTime": _sum(ad, "CumulativeSlotTime", _slot_time(ad, usage), 1e15),
        "RemoteHost": None,
        "LastRemoteHost": host,
        "LastRemoteWallClockTime": usage.wall_s,
        "RemoteWallClockTime": total.wall_s,
        "CumulativeRemoteUserCpu": total.user_cpu_s,
        "CumulativeRemoteSysCpu": total.system_cpu_s,
        "BytesRecvd": float(total.input_bytes),
        "BytesSent": float(total.output_bytes),
    }


def on_staying(ad: ClassAd, assigned: RunAssigned) -> Changes:
    """The job will be matched again. As in HTCondor, its last slot is now both 0 and 1."""
    return {
        f"{_MACHINE}{name}{age}": value
        for name in assigned.noted or ()
        for age in range(1, assigned.machine_history)
        if (value := ad.get(f"{_MACHINE}{name}{age - 1}")) is not None
    }


def on_exited(ad: ClassAd, exited: Exited, usage: Usage) -> Changes:
    by_signal = exited.signal is not None
    return {
        "ExitBySignal": by_signal,
        "ExitCode": None if by_signal else exited.code,
        "ExitSignal": exited.signal,
        "CommittedTime": int(usage.wall_s),
        "CommittedSlotTime": _slot_time(ad, usage),
        "NumJobCompletions": _amount(ad, "NumJobCompletions") + 1,
    }


def has_succeeded(ad: ClassAd, exited: Exited) -> bool:
    return exited.signal is None and exited.code == ad.get("JobSuccessExitCode", 0)


def on_evicted(reason: str, at: float) -> Changes:
    return {"VacateReason": reason, "LastVacateTime": int(at)}


def on_held(ad: ClassAd, cause: Failed) -> Changes:
    return {
        "HoldReason": cause.reason,
        "HoldReasonCode": cause.code,
        "HoldReasonSubCode": cause.subcode,
        "NumHolds": _amount(ad, "NumHolds") + 1,
        "NumSystemHolds": _amount(ad, "NumSystemHolds") + (cause.code != HoldCode.USER_REQUEST),
    }


def on_released(ad: ClassAd, reason: str) -> Changes:
    changes: Changes = {"ReleaseReason": reason}
    for name in ("HoldReason", "HoldReasonCode", "HoldReasonSubCode"):
        changes |= {name: None, f"Last{name}": ad.get(name)}
    return changes


def on_verdict(ad: ClassAd, verdict: Verdict | None, at: float) -> Changes:
    if verdict is None:
        return {}
    return {VERDICTS: to_stored([*verdicts_on(ad)[1 - _KEPT_VERDICTS :], verdict.as_ad(at)])}


def requested(ad: ClassAd, given: Resources) -> Resources:
    names = as_attributes(given)
    return from_attributes({name: _bounded(ad.integer(f"Request{name}")) for name in names})


def total_usage(ad: ClassAd, usage: Usage) -> Usage:
    """Of the earlier runs and this one."""
    return Usage(
        wall_s=_sum(ad, "RemoteWallClockTime", usage.wall_s, 1e11),
        user_cpu_s=_sum(ad, "CumulativeRemoteUserCpu", usage.user_cpu_s, 1e11),
        system_cpu_s=_sum(ad, "CumulativeRemoteSysCpu", usage.system_cpu_s, 1e11),
        memory_kib=usage.memory_kib,
        disk_kib=usage.disk_kib,
        input_bytes=int(_sum(ad, "BytesRecvd", usage.input_bytes, 2**62)),
        output_bytes=int(_sum(ad, "BytesSent", usage.output_bytes, 2**62)),
    )


# A user can write anything into these attributes, but what is stored must stay within the bounds
# that its reader checks. An expression counts as 0, since a replay might find another value.


def _amount(ad: ClassAd, name: str) -> int:
    stored = ad.get(name)
    return _bounded(stored) if isinstance(stored, int) else 0


def _slot_time(ad: ClassAd, usage: Usage) -> float:
    return float(usage.wall_s * max(_amount(ad, "CpusProvisioned"), 1))


def _bounded(amount: int) -> int:
    return min(max(amount, 0), 2**61)


def _sum(ad: ClassAd, name: str, more: float, most: float) -> float:
    earlier = ad.get(name)
    counts = isinstance(earlier, int | float) and earlier > 0
    return float(min(ad.real(name) + more, most) if counts else more)
