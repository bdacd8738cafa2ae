"""What this machine offers: its detected resources and attributes, under the admin's knobs."""

import contextlib
import platform
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kuntur_bus.ads import Pace
from kuntur_classad import ClassAd, Diagnostic, Expr, InputError, Stored, parse_stored
from kuntur_config import Config
from kuntur_jobspec.transfers import url_plugins
from kuntur_proto.jobs import Resources
from kuntur_proto.slots import RESOURCES, as_attributes, rounding_attribute
from kuntur_startd.policy.rules import Policy

_WITHIN_LIMITS = " && ".join(f"MY.{r} > 0 && TARGET.Request{r} <= MY.{r}" for r in RESOURCES)


@dataclass(frozen=True, slots=True)
class SlotPlan:
    name: str
    partitionable: bool
    resources: Resources
    ad: ClassAd
    policy: Policy


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    total: Resources
    ad: ClassAd
    """The attributes that all of its slots share."""
    pace: Pace
    plans: tuple[SlotPlan, ...]

    @classmethod
    def detect(cls, name: str, config: Config) -> Self:
        total = Resources(
            config.integer("NUM_CPUS"),
            max(0, config.integer("MEMORY") - config.integer("RESERVED_MEMORY")),
            max(0, _disk_kib(config) - 1024 * config.integer("RESERVED_DISK")),
        )
        ad = ClassAd(_facts(config) | _operating_system() | _policy(config))
        ad.update({f"Total{resource}": amount for resource, amount in as_attributes(total).items()})
        for attribute in config.names("STARTD_ATTRS"):
            if (value := _stored(config, attribute)) is not None:
                ad[attribute] = value
        plan = SlotPlan(
            f"slot1@{name}",
            True,
            total,
            ClassAd({"SlotType": "Partitionable"}, parent=ad),
            Policy.read(config),
        )
        return cls(name, total, ad, Pace.read(config), (plan,))


def execute_directory(config: Config) -> Path:
    path = Path(config.text("EXECUTE"))
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"EXECUTE names {path}, which cannot be made: {error.strerror}"
        raise InputError(Diagnostic(message, config.origin("EXECUTE"))) from None
    return path


def _disk_kib(config: Config) -> int:
    if config.text("DISK"):
        return config.integer("DISK")
    return shutil.disk_usage(execute_directory(config)).free // 1024


def _facts(config: Config) -> dict[str, Stored]:
    schemes = url_plugins() if config.boolean("ENABLE_URL_TRANSFERS") else ()
    return {
        "MyType": "Machine",
        "TargetType": "Job",
        "Machine": config.text("FULL_HOSTNAME"),
        "Arch": config.text("ARCH"),
        "OpSys": config.text("OPSYS"),
        "UidDomain": config.text("UID_DOMAIN"),
        "FileSystemDomain": config.text("FILESYSTEM_DOMAIN"),
        "DetectedCpus": config.integer("DETECTED_CPUS"),
        "DetectedMemory": config.integer("DETECTED_MEMORY"),
        "MachineResources": " ".join(RESOURCES),
        "HasFileTransfer": True,
        "HasFileTransferPluginMethods": ",".join(sorted(schemes)),
        "MaxFileTransferPluginLifetime": config.integer("MAX_FILE_TRANSFER_PLUGIN_LIFETIME"),
        "InputCacheMB": config.integer("INPUT_CACHE_SIZE"),
        "SlotID": 1,
        "SlotWeight": Expr("Cpus"),
    }


def _operating_system() -> dict[str, Stored]:
    release: dict[str, str] = {}
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()
    name = release.get("NAME", "Linux").split()[0]
    attributes: dict[str, Stored] = {"OpSysName": name, "OpSysShortName": name}
    attributes["OpSysLongName"] = release.get("PRETTY_NAME", name)
    major, minor, *_ = (*release.get("VERSION_ID", "").split("."), "0")
    if major.isdigit() and minor.isdigit():
        attributes["OpSysMajorVer"] = int(major)
        attributes["OpSysVer"] = 100 * int(major) + int(minor)
        attributes["OpSysAndVer"] = name + major
    return attributes


def _policy(config: Config) -> dict[str, Stored]:
    knobs = {"Start": "START", "Rank": "RANK", "MachineMaxVacateTime": "MachineMaxVacateTime"}
    knobs |= {rounding_attribute(r): f"MODIFY_REQUEST_EXPR_REQUEST{r.upper()}" for r in RESOURCES}
    policy: dict[str, Stored] = {
        "Start": True,
        "Rank": 0.0,
        "Requirements": Expr("START && WithinResourceLimits"),
        "WithinResourceLimits": Expr(_WITHIN_LIMITS),
    }
    for attribute, knob in knobs.items():
        if (value := _stored(config, knob)) is not None:
            policy[attribute] = value
    return policy


def _stored(config: Config, knob: str) -> Stored | None:
    expression = config.expression(knob)
    return None if expression is None else parse_stored(expression.text)
