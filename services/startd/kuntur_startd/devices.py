"""Named devices: how a slot's ad shows them, which of them suit a job, and what the job is told."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from kuntur_classad import ClassAd, Diagnostic, Expr, InputError, Stored, is_true, to_stored
from kuntur_config import Config
from kuntur_startd.inventory import GPUS, Stock, attribute_name

_VARIABLE = re.compile(r"([A-Za-z_]\w*)(?:=(\S)(.*?)\2(.*?)\2)?(?:[\s,]+|$)", re.ASCII)


class Variable(NamedTuple):
    """It lists a job's devices, each with the first match of `pattern` replaced."""

    name: str
    pattern: re.Pattern[str]
    replacement: str


@dataclass(frozen=True, slots=True)
class DeviceSet:
    """A stock whose devices have names, under the knobs that a reload may change."""

    stock: Stock
    offline: frozenset[str]
    variables: tuple[Variable, ...]
    unassigned: str

    @classmethod
    def read(cls, stock: Stock, config: Config) -> Self:
        offline = config.names(f"OFFLINE_MACHINE_RESOURCE_{stock.name}")
        reported = ClassAd(stock.attributes).string(f"Offline{stock.name}")
        return cls(
            stock,
            frozenset([*offline, *reported.replace(",", " ").split()]).intersection(stock.devices),
            read_variables(stock.name, config),
            config.text(f"ENVIRONMENT_VALUE_FOR_UnAssigned{stock.name}"),
        )

    def online(self, devices: Sequence[str]) -> list[str]:
        return [device for device in devices if device not in self.offline]

    def assigned(self, devices: Sequence[str]) -> dict[str, Stored]:
        """The attributes of a slot that owns these: an ad for each, and what they share."""
        name, ads = self.stock.name, [device_ad(self.stock, device) for device in devices]
        attributes = self.available(self.online(devices))
        attributes[f"TotalAvailable{name}"] = attributes[f"Available{name}"]
        if not devices:
            return attributes
        attributes[f"Assigned{name}"] = ",".join(devices)
        for device, ad in zip(devices, ads, strict=True):
            attributes[self._holder(device)] = to_stored(ad)
        for key, value in self.stock.devices[devices[0]].items():
            if key.lower() != "id" and all(ad.get(key) == value for ad in ads):
                attributes[f"{name}_{key}"] = value
                if name == GPUS:
                    attributes[f"CUDA{key}"] = value
        return attributes

    def available(self, devices: Sequence[str]) -> dict[str, Stored]:
        holders = ", ".join(map(self._holder, devices))
        return {f"Available{self.stock.name}": Expr(f"{{ {holders} }}")}

    def suitable(self, free: list[str], job: ClassAd, slot: ClassAd, now: float) -> list[str]:
        """Those that meet the job's Require<name>, judged as its Requirements judge them."""
        name = self.stock.name
        if f"Require{name}" not in job:
            return free
        test = Expr(f"evalInEachContext(MY.Require{name}, TARGET.Available{name})")
        verdicts = test.evaluate(job, ClassAd(self.available(free), parent=slot), now=now)
        if not isinstance(verdicts, list):
            return []
        return [device for device, verdict in zip(free, verdicts, strict=True) if is_true(verdict)]

    def environment(self, devices: Sequence[str]) -> dict[str, str]:
        if not devices:
            return {v.name: self.unassigned for v in self.variables if self.unassigned}
        environment = {f"_CONDOR_Assigned{self.stock.name}": ",".join(devices)}
        for name, pattern, replacement in self.variables:
            environment[name] = ",".join(pattern.sub(replacement, d, count=1) for d in devices)
        return environment

    def _holder(self, device: str) -> str:
        return f"{self.stock.name}_{attribute_name(device)}"


def device_ad(stock: Stock, device: str) -> ClassAd:
    ad = ClassAd(stock.devices[device])
    ad["Id"] = device
    return ad


def read_variables(resource: str, config: Config) -> tuple[Variable, ...]:
    knob = f"ENVIRONMENT_FOR_Assigned{resource}"
    text, variables = config.text(knob), []
    while text:
        try:
            if not (found := _VARIABLE.match(text)):
                raise re.error("write NAME or NAME=/pattern/replacement/")
            name, _, pattern, replacement = found.groups("")
            if not pattern and name == "CUDA_VISIBLE_DEVICES":
                pattern = "^CUDA"
            variables.append(Variable(name, re.compile(pattern), replacement.replace("\\", r"\\")))
        except re.error as error:
            message = f"{knob} cannot be read from '{text[:100]}' on"
            raise InputError(Diagnostic(message, config.origin(knob), str(error))) from None
        text = text[found.end() :]
    return tuple(variables)
