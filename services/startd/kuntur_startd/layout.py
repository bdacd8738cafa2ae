"""Dividing a machine into slots: NUM_SLOTS, and the slot types with their shares."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from kuntur_classad import Diagnostic, Expr, InputError, Place, is_true, parse_expr
from kuntur_config import Config
from kuntur_config.references import split_arguments
from kuntur_config.spelling import did_you_mean
from kuntur_proto.slots import RESOURCES
from kuntur_startd.devices import device_ad
from kuntur_startd.inventory import GPUS, Stock

_MAX_SLOTS = 10_000
_SPELLINGS = {"cpus": "Cpus", "cores": "Cpus", "memory": "Memory", "ram": "Memory", "disk": "Disk"}
_SPELLINGS |= {"swap": "Swap", "virtualmemory": "Swap"}
_UNIT_BYTES = {"Memory": 1 << 20, "Disk": 1 << 10, "Swap": 1 << 10}
_UNIT_NAMES = {"Memory": " MiB", "Disk": " KiB"}
_NUMBER = r"([0-9]{1,18}(?:\.[0-9]{0,9})?)"
_SHARE = re.compile(rf"{_NUMBER}\s*(?:(%)|/\s*{_NUMBER}|([KMGT])(?:i?B)?)?", re.IGNORECASE)

Share = int | Fraction | None
"""An amount, a part of the machine, or an equal part of what the other slots leave."""


@dataclass(frozen=True, slots=True)
class SlotType:
    number: int
    count: int
    partitionable: bool
    knob: str
    place: Place | None
    shares: dict[str, Share] = field(default_factory=dict)
    """By resource; under "" for all that are not named."""
    constraints: dict[str, Expr] = field(default_factory=dict)

    def share(self, resource: str) -> Share:
        return self.shares.get(resource, self.shares.get(""))


class Portion(NamedTuple):
    """What one slot gets."""

    type: int
    partitionable: bool
    amounts: dict[str, int]
    devices: dict[str, tuple[str, ...]]


def read_types(config: Config, custom: Sequence[str]) -> list[SlotType]:
    """The types in use. Without any, NUM_SLOTS static slots, or one that is partitionable."""
    found = (re.fullmatch("NUM_SLOTS_TYPE_([1-9][0-9]*)", k.upper()) for k in config.defined())
    types = []
    for number in sorted(int(knob[1]) for knob in found if knob):
        if count := config.integer(f"NUM_SLOTS_TYPE_{number}"):
            knob = f"SLOT_TYPE_{number}"
            place = config.origin(knob) or config.origin(f"NUM_SLOTS_TYPE_{number}")
            partitionable = config.boolean(f"{knob}_PARTITIONABLE")
            types.append(SlotType(number, count, partitionable, knob, place))
            _read_shares(types[-1], config.text(knob), [*custom, GPUS])
    if not types:
        count, flag = config.integer("NUM_SLOTS"), "SLOT_TYPE_0_PARTITIONABLE"
        partitionable = config.boolean(flag) if config.text(flag) else not count
        count = count or (1 if partitionable else config.integer("NUM_CPUS"))
        types = [SlotType(0, count, partitionable, "NUM_SLOTS", config.origin("NUM_SLOTS"))]
    if sum(kind.count for kind in types) > _MAX_SLOTS:
        raise _refusal(types[-1], f"makes more than {_MAX_SLOTS} slots")
    return types


def divide(
    types: Sequence[SlotType], totals: Mapping[str, int], stocks: Sequence[Stock]
) -> list[Portion]:
    """In the order of the slots' numbers. Raises InputError unless they all fit."""
    slots = [kind for kind in types for _ in range(kind.count)]
    portions = [Portion(kind.number, kind.partitionable, {}, {}) for kind in slots]
    for resource, total in {GPUS: 0, **totals}.items():
        for portion, amount in zip(portions, _amounts(slots, resource, total), strict=True):
            if resource in totals:
                portion.amounts[resource] = amount
    for stock in stocks:
        if stock.devices:
            _hand_out(stock, slots, portions)
    return portions


def _amounts(slots: list[SlotType], resource: str, total: int) -> list[int]:
    least = min(total, 1) if resource in RESOURCES else 0
    shares = [kind.share(resource) for kind in slots]
    fixed = [max(least, int(s * total)) if isinstance(s, Fraction) else s for s in shares]
    needed = 0
    for kind, amount in zip(slots, fixed, strict=True):
        needed += least if amount is None else amount
        if needed > total:
            unit, asked = (
                _UNIT_NAMES.get(resource, ""),
                sum(least if n is None else n for n in fixed),
            )
            fault = f"does not fit: the slots need {asked}{unit} of {resource}, out of {total}"
            knob = {"Cpus": "NUM_CPUS", "Memory": "MEMORY", "Disk": "DISK"}.get(resource)
            hint = f"make the slots fewer or smaller{f', or raise {knob}' if knob else ''}"
            raise _refusal(kind, fault, hint)
    each, spare = divmod(total - sum(filter(None, fixed)), fixed.count(None) or 1)
    # Slots of a type are alike in CPUs, memory and disk, but no device should go unused.
    extras = iter([] if resource in RESOURCES else [1] * spare)
    return [each + next(extras, 0) if amount is None else amount for amount in fixed]


def _hand_out(stock: Stock, slots: list[SlotType], portions: list[Portion]) -> None:
    """Slots that are choosy go first."""
    name, free = stock.name, list(stock.devices)
    pairs = sorted(zip(slots, portions, strict=True), key=lambda p: name not in p[0].constraints)
    for kind, portion in pairs:
        wanted, test = portion.amounts[name], kind.constraints.get(name)
        fitting = [d for d in free if not test or is_true(test.evaluate(device_ad(stock, d)))]
        if len(fitting) < wanted:
            fault = f"needs {wanted} {name} with {test} for each slot, and {len(fitting)} are left"
            raise _refusal(kind, fault)
        portion.devices[name] = tuple(fitting[:wanted])
        free = [device for device in free if device not in portion.devices[name]]


def _read_shares(kind: SlotType, text: str, custom: Sequence[str]) -> None:
    for item in split_arguments(text.replace("\n", ",")):
        settings, _, constraint = item.partition(":")
        resource = ""
        for setting in re.split(r"\s+(?=[A-Za-z_]\w*\s*=)", settings.strip()):
            if setting:
                name, _, value = (part.strip() for part in setting.rpartition("="))
                resource = name and _resource(kind, name, custom)
                kind.shares[resource] = _share(kind, resource, value)
        if constraint.strip():
            if resource not in custom:
                raise _refusal(kind, "has a ':', which may only follow a share of devices")
            try:
                kind.constraints[resource] = parse_expr(constraint)
            except InputError as error:
                fault = f"has a faulty constraint on {resource}: {error.diagnostic.message}"
                raise _refusal(kind, fault) from None


def _resource(kind: SlotType, name: str, custom: Sequence[str]) -> str:
    key = name.lower()
    meant = [resource for resource in custom if resource.lower() == key]
    meant += [resource for word, resource in _SPELLINGS.items() if word.startswith(key)]
    if not meant:
        hint = did_you_mean(name, [*_SPELLINGS, *custom]) or f"set MACHINE_RESOURCE_{name}"
        raise _refusal(kind, f"names '{name}', which is no resource of this machine", hint)
    return meant[0]


def _share(kind: SlotType, resource: str, text: str) -> Share:
    if text.lower() in ("auto", "automatic"):
        return None
    if found := _SHARE.fullmatch(text):
        number, percent, divisor, unit = found.groups()
        if percent or divisor:
            if whole := Fraction(divisor or 100):
                return Fraction(number) / whole
        elif resource in _UNIT_BYTES and unit:
            unit_bytes = 1 << 10 * "BKMGT".index(unit.upper())
            return math.ceil(Fraction(number) * unit_bytes / _UNIT_BYTES[resource])
        elif resource and not unit and Fraction(number).denominator == 1:
            return int(Fraction(number))
    hint = "write shares such as 'cpus=2, memory=4GB, disk=1/4', '25%' or 'auto'"
    raise _refusal(kind, f"cannot give '{text[:100]}' of {resource or 'every resource'}", hint)


def _refusal(kind: SlotType, fault: str, hint: str = "") -> InputError:
    return InputError(Diagnostic(f"{kind.knob} {fault}", kind.place, hint))
