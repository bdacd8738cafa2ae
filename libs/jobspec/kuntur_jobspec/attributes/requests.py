"""What a job asks of a slot: CPUs, memory, disk, GPUs and the site's own resources."""

import re
from collections.abc import Iterator
from functools import partial

from kuntur_classad import ClassAd, Expr, InputError, Stored, parse_expr, unparse
from kuntur_jobspec.attributes.universes import grid_type
from kuntur_jobspec.commands import COMMAND_OF
from kuntur_jobspec.draft import Attributes, Draft, Step
from kuntur_jobspec.expressions import blame
from kuntur_jobspec.scalars import KIB, MIB, read_size

SIZE_UNITS = {"Memory": MIB, "Disk": KIB}

_OVERRUN_SUBCODES = {"Memory": 102, "Disk": 104}
_GPU_PROPERTIES = (
    ("Capability", ">=", "GPUsMinCapability"),
    ("Capability", "<=", "GPUsMaxCapability"),
    ("GlobalMemoryMb", ">=", "GPUsMinMemory"),
    ("MaxSupportedVersion", ">=", "GPUsMinRuntime"),
)
_VERSION = re.compile(r"([0-9]{1,9})(?:\.([0-9]{1,2}))?")


def steps(draft: Draft) -> Iterator[Step]:
    for resource in ("Cpus", "Memory", "Disk", "GPUs"):
        yield partial(_standard, resource)
    for resource in SIZE_UNITS:
        yield partial(_larger_on_retry, resource)
    yield _gpu_limits
    for key, definition in draft.definitions.items():
        if is_custom_request(key):
            yield partial(_custom, key, definition.name[len("request_") :])


def is_custom_request(key: str) -> bool:
    # HTCondor takes the last four for slips, not for resources.
    slips = ("request_cpu", "request_gpu", "request_gpu_memory", "request_gpus_memory")
    named = re.fullmatch(r"request_[a-z0-9]\w+", key, re.ASCII)
    return bool(named) and key not in COMMAND_OF and key not in slips


def gpu_properties(job: Draft) -> Attributes:
    """Add the `gpus_*` limits to RequireGPUs, except those that it speaks of itself."""
    if job.get("RequestGPUs") is None:
        return {}
    given = job.get("RequireGPUs")
    named = given.references().unscoped if isinstance(given, Expr) else frozenset()
    clauses = [
        f"{name} {comparison} {limit}"
        for name, comparison, limit in _GPU_PROPERTIES
        if job.get(limit) is not None and name.lower() not in named
    ]
    if clauses and isinstance(given, Expr):
        clauses.insert(0, f"({given.text})")
    return {"RequireGPUs": Expr(" && ".join(clauses))} if clauses else {}


def _standard(resource: str, job: Draft) -> Attributes:
    command, attribute = f"request_{resource.lower()}", f"Request{resource}"
    knob = f"JOB_DEFAULT_{attribute.upper()}"
    written = job.text(command)
    if not written and (job.get(attribute) is not None or grid_type(job) == "batch"):
        return {}
    if (text := written or job.knob(knob)).lower() in ("", "undefined"):
        return {}
    first = text.partition(",")[0].strip()
    if resource in SIZE_UNITS and (size := read_size(first, SIZE_UNITS[resource])) is not None:
        if written and not first[-1].isalpha():
            _mind_units(job, command, SIZE_UNITS[resource])
        return {attribute: size}
    try:
        return {attribute: job.stored(command, knob)}
    except InputError:
        if resource not in SIZE_UNITS or not re.match(r"[0-9.]+ *[a-zA-Z]", written):
            raise
        hint = "write a number with K, M, G or T, such as 2 GB, or an expression without units"
        raise job.refusal(command, f"'{written}' is not a size", hint) from None


def _mind_units(job: Draft, command: str, unit: int) -> None:
    if policy := job.knob("SUBMIT_REQUEST_MISSING_UNITS").lower():
        message = f"{command} has no unit, so it means {'MB' if unit == MIB else 'KB'}"
        hint = "this pool asks for K, M, G or T (SUBMIT_REQUEST_MISSING_UNITS)"
        if policy == "error":
            raise job.refusal(command, message, hint)
        job.warn(command, message, hint)


def _custom(key: str, resource: str, job: Draft) -> Attributes:
    return {f"Request{resource}": job.stored(key)}


def _gpu_limits(job: Draft) -> Attributes:
    attributes: dict[str, Stored | None] = {}
    if text := job.text("cuda_version"):
        if not (version := _VERSION.fullmatch(text)):
            raise job.refusal("cuda_version", f"'{text}' is not a version such as 12 or 12.1")
        attributes["CUDAVersion"] = _version_number(version, minor_weight=1)
    if job.get("RequestGPUs") is None:
        return attributes
    memory = read_size(job.text("gpus_minimum_memory"), MIB)
    runtime = _VERSION.fullmatch(job.text("gpus_minimum_runtime"))
    return attributes | {
        "RequireGPUs": job.stored("require_gpus"),
        "GPUsMinCapability": job.stored("gpus_minimum_capability"),
        "GPUsMaxCapability": job.stored("gpus_maximum_capability"),
        "GPUsMinMemory": job.stored("gpus_minimum_memory") if memory is None else memory,
        "GPUsMinRuntime": (
            _version_number(runtime, minor_weight=10)
            if runtime
            else job.stored("gpus_minimum_runtime")
        ),
    }


def _version_number(version: re.Match[str], minor_weight: int) -> int:
    major, minor = int(version[1]), int(version[2] or 0)
    return major if major > 1000 else major * 1000 + minor * minor_weight


def _larger_on_retry(resource: str, job: Draft) -> Attributes:
    """The transform that raises a request after the job has been evicted for outgrowing it."""
    request, command = f"Request{resource}", f"retry_request_{resource.lower()}"
    first, _, later = job.text(f"request_{resource.lower()}").partition(",")
    if later and read_size(first.strip(), SIZE_UNITS[resource]) is not None:
        command = f"request_{resource.lower()}"
    else:
        later = job.text(command)
    attributes: dict[str, Stored] = {}
    if later:
        rules = _sequence(request, _amounts(job, command, later, resource), attributes)
    elif resource == "Memory":
        rules = _increments(job, attributes)
    else:
        rules = []
    if not rules:
        return {}
    overrun = (
        "REQUIREMENTS (VacateReasonCode==21 || VacateReasonCode == 34) "
        f"&& VacateReasonSubCode == {_OVERRUN_SUBCODES[resource]}"
    )
    return attributes | {
        f"TransformBody_{request}": "\x1e".join([overrun, *rules]),
        "TransformOnEvict": f"{job.string('TransformOnEvict')} {request}".lstrip(),
    }


def _sequence(request: str, amounts: list[str], attributes: dict[str, Stored]) -> list[str]:
    if len(amounts) == 1:
        return [f"{'SET' if amounts[0].isdigit() else 'EVALSET'} {request} {amounts[0]}"]
    steps, index = f"Retry{request}", f"Retry{request}Index"
    attributes[steps] = Expr(f"{{{', '.join(amounts)}}}")
    return [
        f"EVALSET {request} {steps}[{index}?:0]",
        f"EVALSET {index} MIN({{size({steps})-1, ({index}?:0)+1}})",
    ]


def _increments(job: Draft, attributes: dict[str, Stored]) -> list[str]:
    most, increase = (
        _amounts(job, command, text, "Memory")[-1] if (text := job.text(command)) else ""
        for command in ("retry_request_memory_max", "retry_request_memory_increase")
    )
    if not increase:
        return _sequence("RequestMemory", [most], attributes) if most else []
    following = Expr(f"RequestMemory + {increase}" if increase.isdigit() else increase)
    if not most:
        once = following.evaluate(ClassAd({"RequestMemory": job.get("RequestMemory") or 0}))
        return [f"SET RequestMemory {unparse(once)}"]
    attributes["NextRequestMemory"] = following
    attributes["MaxRequestMemory"] = int(most) if most.isdigit() else Expr(most)
    return ["EVALSET RequestMemory MIN({NextRequestMemory, MaxRequestMemory})"]


def _amounts(job: Draft, command: str, text: str, resource: str) -> list[str]:
    """Rising sizes, of which the last may be an expression."""
    sizes: list[int] = []
    while text:
        first, _, rest = text.partition(",")
        if (size := read_size(first.strip(), SIZE_UNITS[resource])) is None:
            break
        if sizes and size <= sizes[-1]:
            raise job.refusal(command, f"each size in {command} must be larger than the last")
        sizes.append(size)
        text = rest.strip()
    try:
        last = [parse_expr(text, old_syntax=True).text] if text else []
    except InputError as error:
        raise InputError(blame(error.diagnostic, text, job.place(command))) from None
    return [*map(str, sizes), *last]
