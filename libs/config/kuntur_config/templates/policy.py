"""`use POLICY`: when a machine evicts or holds a job."""

from kuntur_config.templates import desktop

# Parentheses around the rule would be safer, but would change what existing files mean:
# `config check` points out a rule that needs them.
_PREEMPT_IF = """
# Evicts a job at once when the macro named by the argument is true.
if ! $(1?)
  error : PREEMPT_IF needs the name of a macro, as in PREEMPT_IF(TOO_BIG)
endif
# PREEMPT is heard only when the job is not to be suspended, and has no time left to retire.
WANT_SUSPEND = $($(1)) =!= true && $(WANT_SUSPEND:true)
MaxJobRetirementTime = ifThenElse($($(1)), -1, $(MaxJobRetirementTime:0))
PREEMPT = $($(1)) || $(PREEMPT:false)
"""

_WANT_HOLD_IF = """
# Holds a job at once when the macro named first is true. The reason may be quoted or not.
if ! $(3?)
  error : WANT_HOLD_IF needs a macro's name, a subcode and a reason: (TOO_BIG, 105, it is too big)
endif
use POLICY : PREEMPT_IF($(1))
WANT_HOLD_REASON = ifThenElse($($(1)), $(3"), $(WANT_HOLD_REASON:undefined))
WANT_HOLD_SUBCODE = ifThenElse($($(1)), $(2), $(WANT_HOLD_SUBCODE:undefined))
WANT_HOLD = (JobUniverse != 1 && $($(1))) || $(WANT_HOLD:false)
"""

_LIMIT_JOB_RUNTIMES = """
# Evicts a job after so many seconds, a day unless given. It replaces any earlier PREEMPT.
MAX_JOB_RUNTIME = $(1:24*3600)
PREEMPT = Activity == "Busy" && time() - EnteredCurrentActivity > $(MAX_JOB_RUNTIME)
MaxJobRetirementTime = $(MAX_JOB_RUNTIME) + 120
"""

_ALWAYS_RUN_JOBS = """
# A dedicated machine: it takes any job, and never interrupts one.
START = True
PREEMPT = False
MaxJobRetirementTime = 2147483647
WANT_SUSPEND = False
SUSPEND = False
CONTINUE = True
WANT_VACATE = True
KILL = False
CLAIM_WORKLIFE = 1200
NEGOTIATOR_CONSIDER_PREEMPTION = False
PREEMPTION_REQUIREMENTS = False
"""

_PUBLISH_CPUS_USAGE = (
    "# Nothing to do: every claimed slot has CpusUsage, the cores its job keeps busy."
)


def _over(resource: str) -> str:
    usage = f"{resource}Usage"
    return f"(JobUniverse != 13 && {usage} isnt undefined && {usage} > {resource})"


def _hold(name: str, rule: str, subcode: int, reason: str) -> str:
    arguments = f"{rule}, $(HOLD_SUBCODE_{name}:{subcode}), $(HOLD_REASON_{name})"
    return f"HOLD_REASON_{name} = {reason}\nuse POLICY : WANT_HOLD_IF({arguments})"


_MEMORY = f"MEMORY_EXCEEDED = {_over('Memory')}\n"
_DISK = f"DISK_EXCEEDED = {_over('Disk')}\n"
_CPUS = "CPU_EXCEEDED = (CpusUsage > Cpus + 0.8)\n"
_RUNTIME = """MAX_JOB_RUNTIME = $(1:24*3600)
{}_RUNTIME_EXCEEDS = (JobState == "Running" && \\
    time() - JobCurrentStartExecutingDate > $(MAX_JOB_RUNTIME))
"""

TEMPLATES = {
    "ALWAYS_RUN_JOBS": _ALWAYS_RUN_JOBS,
    "LIMIT_JOB_RUNTIMES": _LIMIT_JOB_RUNTIMES,
    "STARTD_PUBLISH_CpusUsage": _PUBLISH_CPUS_USAGE,
    "PREEMPT_IF": _PREEMPT_IF,
    "PREEMPT_IF_CPUS_EXCEEDED": _CPUS + "use POLICY : PREEMPT_IF(CPU_EXCEEDED)",
    "PREEMPT_IF_MEMORY_EXCEEDED": _MEMORY + "use POLICY : PREEMPT_IF(MEMORY_EXCEEDED)",
    "PREEMPT_IF_DISK_EXCEEDED": _DISK + "use POLICY : PREEMPT_IF(DISK_EXCEEDED)",
    "PREEMPT_IF_RUNTIME_EXCEEDS": _RUNTIME.format("PREEMPT")
    + "use POLICY : PREEMPT_IF(PREEMPT_RUNTIME_EXCEEDS)",
    "WANT_HOLD_IF": _WANT_HOLD_IF,
    "HOLD_IF_CPUS_EXCEEDED": _CPUS
    + _hold("CPU_EXCEEDED", "CPU_EXCEEDED", 101, "the job used more CPUs than its slot has"),
    "HOLD_IF_MEMORY_EXCEEDED": _MEMORY
    + _hold("MEMORY_EXCEEDED", "MEMORY_EXCEEDED", 102, "the job outgrew its slot's memory"),
    "HOLD_IF_RUNTIME_EXCEEDS": _RUNTIME.format("HOLD")
    + _hold(
        "RUNTIME_EXCEEDS",
        "HOLD_RUNTIME_EXCEEDS",
        103,
        "the job ran over $(MAX_JOB_RUNTIME) seconds",
    ),
    "HOLD_IF_DISK_EXCEEDED": _DISK
    + _hold("DISK_EXCEEDED", "DISK_EXCEEDED", 104, "the job outgrew its slot's disk space"),
    **desktop.POLICIES,
    "OnlyRegisteredCheckpointDestinations": (
        "warning : Kuntur has no checkpoint destinations; this line does nothing"
    ),
}
