"""Templates for machines that run jobs only while their owners leave them alone."""

_LOAD = """
NonCondorLoadAvg = (LoadAvg - CondorLoadAvg)
CpuIdle = ($(NonCondorLoadAvg) <= $(BackgroundLoad))
CpuBusy = ($(NonCondorLoadAvg) >= $(HighLoad))
"""

_BUSY_TIMER = """
# Seconds for which work other than jobs has kept the load high.
STARTD_LATCH_EXPRS = $(STARTD_LATCH_EXPRS) CpuBusy
CpuBusyTimer = (CpuBusyValue =?= 1 ? time() - CpuBusyTime : 0)
"""

_FRAGMENTS = f"""
# Words to write a desktop's policy with.
PolicyExprFragments = 1
{_LOAD}
KeyboardBusy = (KeyboardIdle < $(MINUTE))
KeyboardNotBusy = (! $(KeyboardBusy))
ConsoleBusy = (ConsoleIdle < $(MINUTE))
MachineBusy = ($(KeyboardBusy) || $(CpuBusy))
JustCpu = ($(KeyboardNotBusy) && $(CpuBusy))
ActivationTimer = (time() - (JobStart ?: time()))
"""

_WITH_FRAGMENTS = f"""
if ! defined PolicyExprFragments
  use FEATURE : POLICY_EXPR_FRAGMENTS
endif
{_BUSY_TIMER}
"""

_HOURS = """
# (from hour, to hour, first day, last day): the owner's working hours, 8 to 17 unless given.
# They count on every day, unless days are given; Sunday is 0.
WorkdayBeginHour = $(1:8)
WorkdayEndHour = $(2:17)
# The last job starts half an hour before work, and leaves ten minutes before. Halves round.
WorkdayBeginMinuteStartJobs = 60 * ($(WorkdayBeginHour)) - 30 + 0.5
WorkdayBeginMinuteStopJobs = 60 * ($(WorkdayBeginHour)) - 10 + 0.5
WorkdayEndMinute = 60 * ($(WorkdayEndHour)) + 0.5
RunJobsHours = (ClockMin > $INT(WorkdayEndMinute) || ClockMin < $INT(WorkdayBeginMinuteStartJobs))
NoJobsHours = (ClockMin < $INT(WorkdayEndMinute) && ClockMin > $INT(WorkdayBeginMinuteStopJobs))
if $(3?)
  WorkweekFirstDay = $(3)
  WorkweekLastDay = $(4:5)
  IsWorkday = ($INT(WorkweekFirstDay) <= ClockDay && ClockDay <= $INT(WorkweekLastDay))
  IsWeekend = (! $(IsWorkday))
  RunJobsHours = ($(RunJobsHours) || $(IsWeekend))
  NoJobsHours = ($(NoJobsHours) && $(IsWorkday))
endif
"""

_OWNER_FIRST = """
IS_OWNER = (START =?= false)
CLAIM_WORKLIFE =
"""

_EVICTING = {
    "WANT_SUSPEND": "false",
    "SUSPEND": "false",
    "CONTINUE": "true",
    "WANT_VACATE": "true",
    "KILL": "false",
}

_SUSPENDING = {
    "START": "(KeyboardIdle > $(StartIdleTime)"
    ' && ((State != "Owner" && State != "Unclaimed") || $(CpuIdle)))',
    "SUSPEND": "($(KeyboardBusy) || ($(ActivationTimer) > 90 && $(CpuBusyTimer) > 2 * $(MINUTE)))",
    "WANT_SUSPEND": "(($(SUSPEND)) && ($(IsVanilla) || $(SmallJob) || $(KeyboardNotBusy)))",
    "CONTINUE": "(KeyboardIdle > $(ContinueIdleTime) && $(CpuIdle) && $(ActivityTimer) > 10)",
    "PREEMPT": "((SUSPEND && ! WANT_SUSPEND)"
    ' || (Activity == "Suspended" && $(ActivityTimer) > $(MaxSuspendTime)))',
    "WANT_VACATE": "($(IsVanilla) || $(ActivationTimer) > 10 * $(MINUTE))",
    "KILL": "false",
    "MaxJobRetirementTime": "0",
}

_UWCS = _SUSPENDING | {
    "NEGOTIATOR_PRE_JOB_RANK": "1000000 * (10 * MY.Rank + isUndefined(RemoteOwner))"
    " - 100000 * Cpus - Memory",
    "NEGOTIATOR_POST_JOB_RANK": "isUndefined(RemoteOwner)"
    " * ((KFlops ?: 1000) - SlotID - (Offline =?= true ? 1e10 : 0))",
    "PREEMPTION_REQUIREMENTS": "(MY.NiceUser == true || (RemoteGroup =?= SubmitterGroup"
    " && $(StateTimer) > $(HOUR) && RemoteUserPrio > 1.2 * TARGET.SubmitterUserPrio))",
    "PREEMPTION_RANK": "1000000 * RemoteUserPrio - (TotalJobRunTime ?: 0)",
}

_TESTING = _EVICTING | {
    "START": "true",
    "PREEMPT": "false",
    "PREEMPTION_REQUIREMENTS": "false",
    "PREEMPTION_RANK": "0",
    "PERIODIC_CHECKPOINT": "false",
    "CLAIM_WORKLIFE": "1200",
}


def _lines(rules: dict[str, str], prefix: str = "") -> str:
    return "".join(f"{prefix}{knob} = {rule}\n" for knob, rule in rules.items())


_WITHOUT_SUSPENDING = f"""{_LOAD}{_BUSY_TIMER}
{_lines(_EVICTING)}MaxJobRetirementTime = 0
{_OWNER_FIRST}"""

_DESKTOP = f"""
# Suspends a job when the owner comes back, and evicts it if they stay.
{_WITH_FRAGMENTS}{_lines(_SUSPENDING)}{_OWNER_FIRST}"""

_UWCS_DESKTOP = f"""
# DESKTOP, with ranks and preemption for the negotiator. Each rule is a macro UWCS_<knob>.
use FEATURE : UWCS_DESKTOP_POLICY_VALUES
{_lines({knob: f"$(UWCS_{knob})" for knob in _UWCS})}{_OWNER_FIRST}"""

_DESKTOP_HOURS = f"""
# Runs jobs outside of working hours, which are given as for FEATURE : POLICY_HOURS_TO_START.
use FEATURE : POLICY_HOURS_TO_START($(1+))
START = $(RunJobsHours)
PREEMPT = $(NoJobsHours)
{_WITHOUT_SUSPENDING}"""

_DESKTOP_IDLE = f"""
# Evicts a job when the owner comes back. If working hours are given, it does so only in those.
if $(1?)
  use FEATURE : POLICY_HOURS_TO_START($(1+))
endif
PreemptKeyboardIdleTime = $(MINUTE)
PreemptCpuBusyTime = 2 * $(MINUTE)
START = ($(CpuIdle) && KeyboardIdle > $(StartIdleTime))
PREEMPT = ($(CpuBusyTimer) > $(PreemptCpuBusyTime) || KeyboardIdle < $(PreemptKeyboardIdleTime))
if defined RunJobsHours
  START = (($(RunJobsHours)) || $(START))
endif
if defined NoJobsHours
  PREEMPT = (($(NoJobsHours)) && $(PREEMPT))
endif
{_WITHOUT_SUSPENDING}"""

POLICIES = {
    "DESKTOP": _DESKTOP,
    "DESKTOP_HOURS": _DESKTOP_HOURS,
    "DESKTOP_IDLE": _DESKTOP_IDLE,
    "UWCS_DESKTOP": _UWCS_DESKTOP,
}
FEATURES = {
    "POLICY_EXPR_FRAGMENTS": _FRAGMENTS,
    "POLICY_HOURS_TO_START": _HOURS,
    "UWCS_DESKTOP_POLICY_VALUES": _WITH_FRAGMENTS + _lines(_UWCS, "UWCS_"),
    "TESTINGMODE_POLICY_VALUES": _lines(_TESTING, "TESTINGMODE_"),
}
