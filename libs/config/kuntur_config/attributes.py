"""The attributes that are spelt right even if no machine or job shows them now."""

from dataclasses import replace

from kuntur_classad import Diagnostic, Place


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


MACHINE_ATTRIBUTES = _words(
    """Activity Arch AssignedGPUs AvailableGPUs ChildCpus ChildGPUs ClockDay ClockMin CondorLoadAvg
    CondorVersion ConsoleIdle Cpus CurrentRank DetectedCpus DetectedGPUs DetectedMemory Disk
    Draining DynamicSlot EnteredCurrentActivity EnteredCurrentState FileSystemDomain GPUs
    HasContainer HasDocker HasFileTransfer HasSingularity JobStart KeyboardIdle KFlops LoadAvg
    Machine Memory Microarch Mips Name OpSys OpSysAndVer OpSysMajorVer OpSysName OpSysShortName
    OpSysVer PartitionableSlot RemoteGroup RemoteOwner RemoteUser RemoteUserPrio SlotID SlotType
    SlotTypeID Start State TotalClaimRunTime TotalClaimSuspendTime TotalCondorLoadAvg TotalCpus
    TotalDisk TotalGPUs TotalJobRunTime TotalJobSuspendTime TotalLoadAvg TotalMemory TotalSlotCpus
    TotalSlotDisk TotalSlotGPUs TotalSlotMemory TotalSlots UidDomain JobId JobPid
    JobStarts RecentJobStarts"""
)
JOB_ATTRIBUTES = _words(
    """AccountingGroup AcctGroup AcctGroupUser Arguments ClusterId CompletionDate CpusProvisioned
    CpusUsage CurrentTime DiskUsage EnteredCurrentStatus Environment ExitBySignal ExitCode
    ExitSignal GPUsProvisioned GPUsUsage HoldReason HoldReasonCode HoldReasonSubCode ImageSize
    JobCurrentStartDate JobCurrentStartExecutingDate JobPrio JobStartDate JobState JobStatus
    JobUniverse LastHoldReasonCode LastRemoteHost MemoryUsage NiceUser NumHolds NumJobStarts
    NumShadowStarts Owner ProcId QDate Rank RemoteHost RemoteSysCpu RemoteUserCpu
    RemoteWallClockTime RequestCpus RequestDisk RequestGPUs RequestMemory RequireGPUs Requirements
    ResidentSetSize SubmitterGroup SubmitterUserPrio TransferInputSizeMB User"""
)


def misspelt(name: str, meant: str, place: Place | None) -> Diagnostic:
    """`name` is in lower case. It is underlined if it is at `place`, or follows it on its line."""
    if place:
        text, start = place.line_text.lower(), place.column - 1
        if text[start : start + place.length] != name:
            start = text.find(name, start + place.length)
        if start >= 0:
            name = place.line_text[start : start + len(name)]
            place = replace(place, column=start + 1, length=len(name))
    message = f"no known job or machine has an attribute '{name}'"
    return Diagnostic(message, place, f"did you mean '{meant}'?", "warning")
