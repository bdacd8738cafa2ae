"""What this machine offers: its detected resources and attributes, under the admin's knobs."""

import contextlib
import os
import platform
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple, Self

from kuntur_bus.ads import Pace
from kuntur_classad import ClassAd, Diagnostic, Expr, InputError, Stored, parse_stored, unparse
from kuntur_config import Config, banners
from kuntur_jobspec.transfers import url_plugins
from kuntur_pool.accounts import AccountError, find_account, only_user
from kuntur_proto.jobs import Resources
from kuntur_proto.slots import RESOURCES, from_attributes, rounding_attribute
from kuntur_proto.users import OWNER_UID, User
from kuntur_startd.devices import DeviceSet
from kuntur_startd.inventory import Declaration, Stock, declarations, take_inventory
from kuntur_startd.layout import Portion, divide, read_types
from kuntur_startd.policy.readings import read_latches
from kuntur_startd.policy.rules import Policy

_REQUIREMENTS = "START && WithinResourceLimits && HasRoomInExecute"
_ALWAYS_SHOWN = ("GlobalJobId", "JobUniverse", "RequestCpus", "RequestMemory", "RequestDisk")
"""Of a slot's job, whatever STARTD_JOB_ATTRS says."""
_MEASURED = re.compile(r"(?i)(Disk|Memory|Cpus)Usage|ResidentSetSize|ImageSize|Remote(User|Sys)Cpu")
"""A copy from the job's ad would hide what the startd measures."""


class Hardware(NamedTuple):
    """What is examined only at the start: jobs fill the disk, and they hold the devices."""

    free_disk_kib: int | None
    """None if DISK made it needless to look."""
    declared: Sequence[Declaration] = ()
    stocks: Sequence[Stock] = ()

    @classmethod
    def detect(cls, config: Config) -> Self:
        free_kib = None if config.text("DISK") else _free_disk_kib(config)
        return cls(free_kib, declarations(config), take_inventory(config))


@dataclass(frozen=True, slots=True)
class SlotPlan:
    name: str
    partitionable: bool
    amounts: Mapping[str, int]
    """Of every resource that the machine has, less the devices that are offline."""
    devices: Mapping[str, Sequence[str]]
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
    hardware: Hardware
    portions: Sequence[Portion]
    device_sets: Mapping[str, DeviceSet]
    accounts: Mapping[str, str]
    """By a slot's name up to the '@'."""
    job_attributes: Sequence[str]
    rounding_knobs: Mapping[str, str]
    """By resource: its MODIFY_REQUEST_EXPR_*, and where that was set."""
    latches: Mapping[str, Expr]

    @classmethod
    def detect(cls, name: str, config: Config) -> Self:
        hardware = Hardware.detect(config)
        return cls._assemble(name, config, hardware, _lay_out(config, hardware))

    @classmethod
    def _assemble(
        cls, name: str, config: Config, hardware: Hardware, portions: Sequence[Portion]
    ) -> Self:
        totals = _totals(config, hardware)
        sets = {s.name: DeviceSet.read(s, config) for s in hardware.stocks if s.devices}
        ad = ClassAd(_facts(config) | _operating_system() | _policy(config))
        ad.update(_resource_attributes(totals, hardware.stocks, sets))
        ad["TotalSlots"] = len(portions)
        accounts = _accounts(config, len(portions))
        if not accounts and (user := only_user()):
            ad.update(_serving_only(user))
        policy = Policy.read(config)
        ad.update(policy.promises())
        plans = tuple(
            _plan(name, number, portion, ad, sets, policy, config)
            for number, portion in enumerate(portions, start=1)
        )
        return cls(
            name,
            from_attributes(totals),
            ad,
            Pace.read(config),
            plans,
            hardware,
            portions,
            sets,
            accounts,
            [*_ALWAYS_SHOWN, *filterfalse(_MEASURED.fullmatch, config.names("STARTD_JOB_ATTRS"))],
            {resource: _cite(config, _rounding_knob(resource)) for resource in RESOURCES},
            read_latches(config),
        )

    def reread(self, config: Config) -> tuple[Self, list[Diagnostic]]:
        """Slots may grow and shrink under their jobs, but not come, go or swap devices."""

        def outline(portions: Sequence[Portion]) -> list[object]:
            return [(p.type, p.partitionable, p.devices) for p in portions]

        hardware = self.hardware
        if declarations(config) != hardware.declared:
            changed = "MACHINE_RESOURCE_* knobs take"
        elif outline(portions := _lay_out(config, hardware)) != outline(self.portions):
            changed = "division into slots takes"
        else:
            return self._assemble(self.name, config, hardware, portions), []
        message = f"the new {changed} effect at the next start; the slots keep their sizes"
        warning = Diagnostic(message, severity="warning")
        return self._assemble(self.name, config, hardware, self.portions), [warning]


def _lay_out(config: Config, hardware: Hardware) -> list[Portion]:
    types = read_types(config, [stock.name for stock in hardware.stocks])
    return divide(types, _totals(config, hardware), hardware.stocks)


def execute_directory(config: Config) -> Path:
    path = Path(config.text("EXECUTE"))
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        message = f"EXECUTE names {path}, which cannot be made: {error.strerror}"
        raise InputError(Diagnostic(message, config.origin("EXECUTE"))) from None
    return path


def _free_disk_kib(config: Config) -> int:
    return shutil.disk_usage(execute_directory(config)).free // 1024


def _totals(config: Config, hardware: Hardware) -> dict[str, int]:
    if config.text("DISK"):
        disk_kib = config.integer("DISK")
    else:
        disk_kib = hardware.free_disk_kib or _free_disk_kib(config)
    return {
        "Cpus": config.integer("NUM_CPUS"),
        "Memory": max(0, config.integer("MEMORY") - config.integer("RESERVED_MEMORY")),
        "Disk": max(0, disk_kib - 1024 * config.integer("RESERVED_DISK")),
    } | {stock.name: stock.count for stock in hardware.stocks}


def _plan(
    machine: str,
    number: int,
    portion: Portion,
    shared: ClassAd,
    sets: Mapping[str, DeviceSet],
    policy: Policy,
    config: Config,
) -> SlotPlan:
    # One flat ad, since every look-up and every copy would walk a chain of parents.
    ad, amounts = shared.copy(), dict(portion.amounts)
    for resource, devices in portion.devices.items():
        ad.update(sets[resource].assigned(devices))
        amounts[resource] = len(sets[resource].online(devices))
    prefixes = (f"SLOT{number}_", f"SLOT_TYPE_{portion.type}_", "")
    listed = [name for prefix in prefixes for name in config.names(f"{prefix}STARTD_ATTRS")]
    knobs = {"Start": "START", "Rank": "RANK"} | {name: name for name in listed}
    for attribute, knob in knobs.items():
        chosen = next((p + knob for p in prefixes if config.text(p + knob)), knob)
        if (value := _stored(config, chosen)) is not None:
            ad[attribute] = value
    kind = "Partitionable" if portion.partitionable else "Static"
    ad.update({"SlotID": number, "SlotTypeID": portion.type, "SlotType": kind})
    name = f"slot{number}@{machine}"
    return SlotPlan(name, portion.partitionable, amounts, portion.devices, ad, policy)


def _resource_attributes(
    totals: Mapping[str, int], stocks: Sequence[Stock], sets: Mapping[str, DeviceSet]
) -> ClassAd:
    ad = ClassAd({f"Total{resource}": amount for resource, amount in totals.items()})
    limits = [f"MY.{r} > 0 && TARGET.Request{r} <= MY.{r}" for r in RESOURCES]
    for stock in stocks:
        name, fits = stock.name, f"TARGET.Request{stock.name} <= MY.{stock.name}"
        ad.update({f"Detected{name}": stock.count})
        ad.update(stock.attributes)
        if name in sets:
            ad[f"Detected{name}"] = ", ".join(stock.devices)
            ad[f"Total{name}"] = stock.count - len(sets[name].offline)
            if sets[name].offline:
                ad[f"Offline{name}"] = ",".join(sorted(sets[name].offline))
        limits.append(f"(isUndefined(TARGET.Request{name}) || {fits})")
    ad["MachineResources"] = " ".join(totals)
    ad["WithinResourceLimits"] = Expr(" && ".join(limits))
    for name in sets:
        # Having read this, the schedd will not run a job on a claim that was made for another wish.
        ad[f"{name}Wanted"] = Expr(f"TARGET.Require{name}")
    return ad


def _accounts(config: Config, slots: int) -> dict[str, str]:
    """One that cannot be used would hold every job that came here."""
    accounts = {}
    for knob in config.defined():
        found = re.fullmatch("(slot([0-9]+)(?:_[0-9]+)?)_user", knob.lower())
        if not found or int(found[2]) > slots or not (name := config.text(knob)):
            continue
        try:
            if name == "root" or find_account(User(name)).uid == 0:
                raise AccountError("that would give everyone's jobs the rights of root")
        except AccountError as error:
            hint = "create the account" if os.geteuid() == 0 else "run the startd as root"
            message = f"{knob} names {name}, but {error}"
            hint = "name another account" if name == "root" else f"{hint}, or remove the line"
            raise InputError(Diagnostic(message, config.origin(knob), hint)) from None
        accounts[found[1]] = name
    return accounts


def _serving_only(user: User) -> dict[str, Stored]:
    """The attribute's name is what `why` gives as the reason."""
    own = f"TARGET.Owner =?= {unparse(user.name)} && TARGET.{OWNER_UID} =?= undefined"
    return {
        "OnlyOwnJobsWithoutRoot": Expr(own),
        "Requirements": Expr(f"{_REQUIREMENTS} && OnlyOwnJobsWithoutRoot"),
    }


def _rounding_knob(resource: str) -> str:
    return f"MODIFY_REQUEST_EXPR_REQUEST{resource.upper()}"


def _cite(config: Config, knob: str) -> str:
    return f"{knob} ({config.origin(knob) or 'default'}) = {config.text(knob)[:500]}"


def _facts(config: Config) -> dict[str, Stored]:
    schemes = url_plugins() if config.boolean("ENABLE_URL_TRANSFERS") else ()
    return {
        "MyType": "Machine",
        "TargetType": "Job",
        "Machine": config.text("FULL_HOSTNAME"),
        "Arch": config.text("ARCH"),
        "OpSys": config.text("OPSYS"),
        "OpSysLegacy": config.text("OPSYS"),
        **banners.attributes(),
        "UidDomain": config.text("UID_DOMAIN"),
        "FileSystemDomain": config.text("FILESYSTEM_DOMAIN"),
        "DetectedCpus": config.integer("DETECTED_CPUS"),
        "DetectedMemory": config.integer("DETECTED_MEMORY"),
        "HasJobDeferral": True,
        "HasFileTransfer": True,
        "HasSelfCheckpointTransfers": True,
        "HasFileTransferPluginMethods": ",".join(sorted(schemes)),
        "MaxFileTransferPluginLifetime": config.integer("MAX_FILE_TRANSFER_PLUGIN_LIFETIME"),
        "InputCacheMB": config.integer("INPUT_CACHE_SIZE"),
        "SlotWeight": Expr("Cpus"),
    }


def _operating_system() -> dict[str, Stored]:
    release: dict[str, str] = {}
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()
    name = release.get("NAME", "Linux").split()[0]
    attributes: dict[str, Stored] = {"OpSysName": name, "OpSysShortName": name}
    attributes["OpSysLongName"] = release.get("PRETTY_NAME", name)
    for part in ("sysname", "release", "machine"):
        attributes[f"Utsname{part.title()}"] = getattr(os.uname(), part)
    major, minor, *_ = (*release.get("VERSION_ID", "").split("."), "0")
    if major.isdigit() and minor.isdigit():
        attributes["OpSysMajorVer"] = int(major)
        attributes["OpSysVer"] = 100 * int(major) + int(minor)
        attributes["OpSysAndVer"] = name + major
    return attributes


def _policy(config: Config) -> dict[str, Stored]:
    knobs = {"MachineMaxVacateTime": "MachineMaxVacateTime"}
    knobs |= {rounding_attribute(r): _rounding_knob(r) for r in RESOURCES}
    policy: dict[str, Stored] = {
        "Start": True,
        "Rank": 0.0,
        "HasRoomInExecute": True,
        "Requirements": Expr(_REQUIREMENTS),
    }
    for attribute, knob in knobs.items():
        if (value := _stored(config, knob)) is not None:
            policy[attribute] = value
    return policy


def _stored(config: Config, knob: str) -> Stored | None:
    expression = config.expression(knob)
    return None if expression is None else parse_stored(expression.text)
