"""`use FEATURE`: slots, scripts and user maps in one line."""

from kuntur_config.templates import desktop

_PARTITIONABLE_SLOT = """
# (type, resources): one slot that jobs carve theirs out of. By default type 1, the whole machine.
SLOT_TYPE_$(1:1) = $(2+:100%)
SLOT_TYPE_$(1:1)_PARTITIONABLE = true
NUM_SLOTS_TYPE_$(1:1) = 1
"""

_STATIC_SLOTS = """
# (type, count, resources): slots of a fixed size. By default type 1, one for each CPU.
SLOT_TYPE_$(1:1) = $(3+)
SLOT_TYPE_$(1:1)_PARTITIONABLE = false
NUM_SLOTS_TYPE_$(1:1) = $(2:$(NUM_CPUS))
"""

_GPUS = """
# Finds the GPUs, and says `GPUs = 0` if there are none. Arguments are ignored.
MACHINE_RESOURCE_DETECTOR_GPUs = nvidia-smi
"""

_USERMAP_FILE = """
# (name, file): a map for userMap().
if ! $(2?)
  error : ScheddUserMapFile needs a name and a file
endif
CLASSAD_USER_MAPFILE_$(1) = $(2)
SCHEDD_CLASSAD_USER_MAP_NAMES = $(SCHEDD_CLASSAD_USER_MAP_NAMES) $(1)
"""

_ATTRIBUTE_FROM_USERMAP = """
# (attribute, key attribute, map, file): sets an attribute from a map; refuses a job not in it.
if ! $(3?)
  error : SetJobAttrFromUserMap needs the attribute to set, the one to look up, and a map's name
endif
if $(4?)
  use FEATURE : ScheddUserMapFile($(3), $(4))
endif
JOB_TRANSFORM_Set$(1) = EVALSET $(1) userMap("$(3)", $(2), $(1))
JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) Set$(1)
SUBMIT_REQUIREMENT_Require$(1) = ! isUndefined($(1))
SUBMIT_REQUIREMENT_Require$(1)_REASON = "the map $(3) has no $(1) for this job's $(2)"
SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) Require$(1)
"""

_ACCOUNTING_GROUP = """
# (file, strict): puts each job in one of the groups that the map file lists for its owner.
# Unless strict is false, a job that asks for another group is refused.
if ! $(1?)
  error : AssignAccountingGroup needs a map file
endif
use FEATURE : ScheddUserMapFile(AssignAccountingGroup, $(1))
JOB_TRANSFORM_AssignAccountingGroup @=rules
  COPY AcctGroup RequestedAcctGroup
  COPY Owner AcctGroupUser
  EVALSET AcctGroup userMap("AssignAccountingGroup", Owner, AcctGroup)
  EVALSET AccountingGroup join(".", AcctGroup, Owner)
@rules
JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) AssignAccountingGroup
IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) AcctGroup AcctGroupUser AccountingGroup
if $(2:true)
  SUBMIT_REQUIREMENT_CheckRequestedGroup = \\
      isUndefined(RequestedAcctGroup) || RequestedAcctGroup == AcctGroup
  SUBMIT_REQUIREMENT_CheckRequestedGroup_REASON = \\
      strcat(Owner, " is not in the accounting group ", RequestedAcctGroup)
  SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) CheckRequestedGroup
endif
SUBMIT_REQUIREMENT_AssignAccountingGroup = ! isUndefined(AcctGroup)
SUBMIT_REQUIREMENT_AssignAccountingGroup_REASON = strcat(Owner, " is in no accounting group")
SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) AssignAccountingGroup
"""

_MONITOR = """
# (name, mode, period, program, metrics): a script that measures the use of a custom resource.
if ! $(5?)
  error : Monitor needs a name, a mode, a period, a program and at least one metric
endif
STARTD_CRON_$(1)_MONITOR_EXECUTABLE = $(4)
STARTD_CRON_$(1)_MONITOR_METRICS = $(5+)
STARTD_CRON_$(1)_MONITOR_MODE = $(2)
STARTD_CRON_$(1)_MONITOR_PERIOD = $(3)
STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) $(1)_MONITOR
"""

_SCRIPT_MODES = {
    "Periodic": {"MODE": "Periodic", "PERIOD": "$(3)"},
    "Continuous": {"MODE": "WaitForExit", "PERIOD": "0"},
    "OneShot": {"MODE": "OneShot", "KILL": "true", "RECONFIG_RERUN": "true"},
}

_ABSENT = {
    "GPUsMonitor": "does not measure the use of GPUs",
    "ADSTASH": "has no exporter to Elasticsearch",
    "GANGLIA": "has no exporter to Ganglia",
    "ChildCollector": "needs no tree of collectors",
    "CommonCloudAttributesAWS": "does not ask a cloud about its machines",
    "CommonCloudAttributesGoogle": "does not ask a cloud about its machines",
    "JobsHaveInstanceIDs": "does not ask a cloud about its machines",
    "DefaultCheckpointDestination": "has no checkpoint destinations",
    "HPC_ANNEX": "has no annexes",
    "KRB": "does not keep users' credentials",
    "OAUTH": "does not keep users' credentials",
    "PelicanCache": "has no support for Pelican",
    "PelicanRetryPolicy": "has no support for Pelican",
    "REMOTE_CONFIG": "takes its configuration from files alone",
    "REMOTE_RUNTIME_CONFIG": "takes its configuration from files alone",
}


def _script_templates(mode: str) -> dict[str, str]:
    """One template for any service's script, and its short forms for the startd and the schedd."""
    program, period = (4, " a period,") if mode == "Periodic" else (3, "")
    settings = {"EXECUTABLE": f"$({program})", **_SCRIPT_MODES[mode]}
    lines = [
        f"if ! $({program}?)",
        f"  error : this template needs a name,{period} a program and perhaps its arguments",
        "endif",
        "$(1)_JOBLIST = $($(1)_JOBLIST) $(2)",
        *(f"$(1)_$(2)_{name} = {value}" for name, value in settings.items()),
        f"if $({program + 1}?)",
        f"  $(1)_$(2)_ARGS = $({program + 1})",
        "endif",
    ]
    return {
        f"{mode}CronHook": "\n".join(lines),
        f"StartdCron{mode}": f"use FEATURE : {mode}CronHook(STARTD_CRON, $(0))",
        f"ScheddCron{mode}": f"use FEATURE : {mode}CronHook(SCHEDD_CRON, $(0))",
    }


TEMPLATES = {
    "PartitionableSlot": _PARTITIONABLE_SLOT,
    "StaticSlots": _STATIC_SLOTS,
    "GPUs": _GPUS,
    "ScheddUserMapFile": _USERMAP_FILE,
    "SetJobAttrFromUserMap": _ATTRIBUTE_FROM_USERMAP,
    "AssignAccountingGroup": _ACCOUNTING_GROUP,
    "Monitor": _MONITOR,
    **desktop.FEATURES,
    **{name: text for mode in _SCRIPT_MODES for name, text in _script_templates(mode).items()},
    **{name: f"warning : Kuntur {lack}; this line does nothing" for name, lack in _ABSENT.items()},
}
