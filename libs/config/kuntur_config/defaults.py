"""What a name stands for when no file sets it."""

from pathlib import Path

from kuntur_config.conditions import LANGUAGE_VERSION
from kuntur_config.host import DETECTORS
from kuntur_config.knobs import KNOBS
from kuntur_config.references import escape

SUBSYSTEMS = ("MASTER", "COLLECTOR", "NEGOTIATOR", "SCHEDD", "STARTD", "SUBMIT", "TOOL")

# Not knobs: files written for HTCondor count on these macros being there.
PREDEFINED = {
    "MINUTE": "60",
    "HOUR": "3600",
    "STANDARD": "1",
    "VANILLA": "5",
    "MPI": "8",
    "VM": "13",
    "IsVanilla": "(TARGET.JobUniverse == 5)",
    "IsMPI": "(TARGET.JobUniverse == 8)",
    "IsVM": "(TARGET.JobUniverse == 13)",
    "IsWindows": "false",
    "StateTimer": "(time() - EnteredCurrentState)",
    "ActivityTimer": "(time() - EnteredCurrentActivity)",
    "MaxVacateTime": "10 * $(MINUTE)",
    "MaxSuspendTime": "10 * $(MINUTE)",
    "StartIdleTime": "15 * $(MINUTE)",
    "ContinueIdleTime": "5 * $(MINUTE)",
    "BackgroundLoad": "0.3",
    "HighLoad": "0.5",
    "SmallJob": "(TARGET.ImageSize < 15 * 1024)",
    "CONDOR_VERSION": ".".join(map(str, LANGUAGE_VERSION)),
    "DETECTED_CORES": "$(DETECTED_CPUS)",
    "DETECTED_CPUS_LIMIT": "$(DETECTED_CPUS)",
    "DETECTED_PHYSICAL_CPUS": "$(DETECTED_CPUS)",
    "OPSYSSHORTNAME": "$(OPSYSNAME)",
    "OPSYSANDVER": "$(OPSYSNAME)$(OPSYSMAJORVER)",
    "OPSYSLEGACY": "$(OPSYS)",
    "LOG": "$(LOCAL_DIR)/log",
    "SPOOL": "$(LOCAL_DIR)/spool",
    "LOCK": "$(LOG)",
    "ETC": "$(LOCAL_DIR)",
}

_FIXED = {
    **{key: knob.default for key, knob in KNOBS.items() if knob.default},
    **{name.lower(): text for name, text in PREDEFINED.items()},
}


class Defaults:
    """Called with a lower-case name. The machine is examined only for what is asked."""

    def __init__(self, directory: Path, subsystem: str, local_name: str | None) -> None:
        self._known = {
            **_FIXED,
            **{f"is{name.lower()}": str(name == subsystem).lower() for name in SUBSYSTEMS},
            "local_dir": escape(str(directory)),
            "config_root": escape(str(directory)),
            "subsystem": escape(subsystem),
            "localname": escape(local_name or subsystem),
        }

    def __call__(self, key: str) -> str | None:
        if key not in self._known and key in DETECTORS:
            self._known[key] = escape(str(DETECTORS[key]()))
        return self._known.get(key)
