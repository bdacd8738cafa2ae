"""Custom resources, such as GPUs: what the knobs declare, and what programs and detectors find."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kuntur_classad import ClassAd, Diagnostic, InputError, Stored, parse_ads
from kuntur_classad.plugins import FAULTS, Group, PluginError, by_name
from kuntur_config import Config
from kuntur_config.programs import output_of
from kuntur_config.spelling import did_you_mean

log = logging.getLogger(__name__)

GPUS = "GPUs"

Devices = Mapping[str, Mapping[str, Stored]]
"""The properties of each device, by its id."""

Detector = Callable[[], Devices]
"""An entry point of `kuntur.resource_detectors`. It raises InputError if it cannot tell."""

_KNOB = re.compile(r"MACHINE_RESOURCE_(INVENTORY_|DETECTOR_)?(?!NAMES$)(.+)", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_BUILT_IN = {"cpus": "NUM_CPUS", "memory": "MEMORY", "disk": "DISK", "swap": ""}
_MAX_DEVICES = 1000


class Declaration(NamedTuple):
    resource: str
    knob: str
    text: str


@dataclass(frozen=True, slots=True)
class Stock:
    """All that the machine has of one resource."""

    name: str
    count: int
    devices: Devices = field(default_factory=dict)
    """Empty if the resource is only counted."""
    attributes: Mapping[str, Stored] = field(default_factory=dict)
    """What else an inventory program printed."""


def declarations(config: Config) -> list[Declaration]:
    """For each resource, the knob that counts: a value, else a program, else a detector."""
    names = {GPUS.lower(): GPUS}
    for knob in config.defined():
        if found := _KNOB.fullmatch(knob):
            names.setdefault(found[2].lower(), found[2])
    wanted = [name.lower() for name in config.names("MACHINE_RESOURCE_NAMES")]
    declared = []
    for key, name in sorted(names.items()):
        knobs = (f"MACHINE_RESOURCE_{way}{name}" for way in ("", "INVENTORY_", "DETECTOR_"))
        if (knob := next(filter(config.text, knobs), "")) and (not wanted or key in wanted):
            declared.append(Declaration(name, knob, config.text(knob)))
            _check(declared[-1], config)
    return declared


def take_inventory(config: Config) -> tuple[Stock, ...]:
    """Runs the inventory programs and the detectors."""
    return tuple(_stocks(config))


def attribute_name(device: str) -> str:
    return re.sub(r"\W", "_", device, flags=re.ASCII)


def _stocks(config: Config) -> Iterator[Stock]:
    for declaration in declarations(config):
        name, knob, text = declaration
        if knob == f"MACHINE_RESOURCE_INVENTORY_{name}":
            yield _ask_program(declaration, config)
        elif knob != f"MACHINE_RESOURCE_DETECTOR_{name}":
            yield _counted_or_named(declaration, text, config)
        elif (stock := _ask_detector(declaration)).count or config.origin(knob):
            yield stock


def _check(declaration: Declaration, config: Config) -> None:
    name, knob, text = declaration
    if name.lower() in _BUILT_IN:
        hint = (instead := _BUILT_IN[name.lower()]) and f"set {instead} instead"
        raise _refusal(declaration, f"declares {name}, which is no custom resource", config, hint)
    if not _NAME.fullmatch(name):
        raise _refusal(declaration, "must end in a name of letters, digits and '_'", config)
    if knob == f"MACHINE_RESOURCE_{name}":
        _counted_or_named(declaration, text, config)
    elif knob == f"MACHINE_RESOURCE_DETECTOR_{name}" and config.origin(knob):
        installed = sorted(by_name(Group.DETECTORS))
        if text.lower() not in installed:
            hint = did_you_mean(text, installed) or f"there are: {', '.join(installed)}"
            raise _refusal(
                declaration, f"names '{text}', which is not an installed detector", config, hint
            )


def _counted_or_named(declaration: Declaration, text: str, config: Config) -> Stock:
    name = declaration.resource
    if re.fullmatch(r"[0-9]{1,15}(\.0*)?", text):
        return Stock(name, int(float(text)))
    ids = text.strip('"').replace(",", " ").split()
    if re.fullmatch(r"-?[0-9.]+", text) or not all(re.fullmatch(r"[\w/.:@-]*\w", i) for i in ids):
        fault = f"gives '{text[:100]}', which is neither a whole number nor a list of names"
        raise _refusal(declaration, fault, config, "to compute a number, use $INT()")
    if len(ids) > _MAX_DEVICES:
        raise _refusal(declaration, f"names more than {_MAX_DEVICES} devices", config)
    seen: set[str] = set()
    for device in ids:
        if (key := attribute_name(device).lower()) in seen:
            hint = "a device goes to one job at a time"
            raise _refusal(declaration, f"names {device} twice", config, hint)
        seen.add(key)
    return Stock(name, len(ids), {device: {} for device in ids})


def _ask_detector(declaration: Declaration) -> Stock:
    """A machine whose driver is broken can still run other jobs."""
    plugin, devices = by_name(Group.DETECTORS)[declaration.text.lower()], {}
    try:
        devices = _detected(plugin.load())
    except (InputError, PluginError) as error:
        log.warning("no %s are offered, since %s", declaration.resource, error)
    except FAULTS as error:
        log.exception("no %s are offered, since %s", declaration.resource, plugin.failure(error))
    log.info("%s found %d %s", declaration.text, len(devices), declaration.resource)
    return Stock(declaration.resource, len(devices), devices)


def _detected(detect: Detector) -> dict[str, dict[str, Stored]]:
    """Raises if what it found cannot stand in an ad."""
    devices = {}
    for device, properties in detect().items():
        if not re.fullmatch(r"[^\s,]+", device):
            raise ValueError(f"{device!r} cannot be the id of a device")
        devices[device] = dict(ClassAd.from_plain(ClassAd(dict(properties)).to_plain()).items())
    return devices


def _ask_program(declaration: Declaration, config: Config) -> Stock:
    name, knob, command = declaration
    if "condor_gpu_discovery" in command and not Path(command.split()[0]).exists():
        hint = "write 'use FEATURE : GPUs' instead"
        raise _refusal(declaration, "names a program that is not installed", config, hint)
    output = output_of(command, config.origin(knob), cwd=Path("/"), environ=os.environ)
    report = ClassAd()
    for part in parse_ads(output, "long", source=f"output of {knob}"):
        report.update(part)
    detected = report.evaluate(f"Detected{name}")
    if isinstance(detected, bool) or not isinstance(detected, int | float | str):
        hint = f'it must print Detected{name} = 2, or Detected{name} = "a, b"'
        raise _refusal(declaration, f"did not print a usable Detected{name}", config, hint)
    stock = _counted_or_named(declaration, str(detected), config)
    devices = {device: _properties(report, name, device) for device in stock.devices}
    for nested in ("Common", *map(attribute_name, devices)):
        report.pop(nested, None)
    return Stock(name, stock.count, devices, report)


def _properties(report: ClassAd, resource: str, device: str) -> ClassAd:
    """From either form of condor_gpu_discovery: nested ads, or names with a prefix."""
    own, properties = attribute_name(device), ClassAd()
    for prefix in ("CUDA", own) if resource == GPUS else (own,):
        for name, value in report.items():
            if name.startswith(prefix) and name[len(prefix) :][:1].isupper():
                properties[name[len(prefix) :]] = value
    for name in ("Common", own):
        if isinstance(nested := report.evaluate(name), ClassAd):
            properties.update(nested)
    return properties


def _refusal(declaration: Declaration, fault: str, config: Config, hint: str = "") -> InputError:
    knob = declaration.knob
    return InputError(Diagnostic(f"{knob} {fault}", config.origin(knob), hint))
