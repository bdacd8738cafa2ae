"""What is promised. A line of surface.txt may be added, and after a release never changed.

`python -m tests.api.test_surface` writes the file anew.
"""

import inspect
import re
import subprocess
import sys
from enum import Enum
from pathlib import Path

import kuntur
import kuntur.htcondor
import kuntur.plugins
from tests.pool_fixture import ROOT

PINNED = Path(__file__).with_name("surface.txt")
CONSTRUCTED = ("Client", "SyncClient", "JobId", "Raw")
BOUND = ("ClassAd", "Collector", "ExprTree", "JobEventLog", "Schedd", "Submit")
"""Those of the bindings that are constructed."""
PART_OF = {
    "Ad": "expression string integer real boolean",
    "Delivery": "jobs problems",
    "Diagnostic": "message place hint severity",
    "Event": "id source type subject time data",
    "Explanation": "summary evidence advice cause",
    "Place": "source line column",
    "Tally": "idle running held succeeded failed removed done total",
}
"""These have further members, which Kuntur keeps to itself."""


def plainly(annotated):
    """Without modules and quotes, which differ between versions of Python."""
    text = re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Za-z])", "", str(annotated))
    return re.sub(r"<class '(\w+)'>|'([A-Z]\w+)'", r"\1\2", text)


def members(name, kind):
    if issubclass(kind, Enum):
        yield from (f"{name}.{member.name} = {member.value}" for member in kind)
        return
    fields = inspect.get_annotations(kind)
    for member in PART_OF.get(name, "").split() or sorted({*fields, *vars(kind)}):
        if member.startswith("_"):
            continue
        if member in fields:
            yield f"{name}.{member}: {plainly(fields[member])}"
        elif isinstance(found := getattr(kind, member), property):
            yield f"{name}.{member}: {plainly(inspect.signature(found.fget).return_annotation)}"
        else:
            manner = "async " if inspect.iscoroutinefunction(found) else ""
            yield f"{manner}{name}.{member}{plainly(inspect.signature(found))}"


def surface():
    for name in kuntur.__all__:
        found = getattr(kuntur, name)
        if not inspect.isclass(found):
            is_function = inspect.isfunction(found)
            yield name + plainly(inspect.signature(found) if is_function else f" = {found}")
        elif issubclass(found, Exception):
            bases = [base.__name__ for base in found.__mro__[1:-3] if base.__name__[0] != "_"]
            yield f"{name} is {', '.join(bases) or 'Exception'}"
        else:
            yield name + (plainly(inspect.signature(found)) if name in CONSTRUCTED else "")
            yield from members(name, found)


def bindings(module):
    """Their classes' fields are private, and another name for a class stands as one line."""
    for name in module.__all__:
        found = getattr(module, name)
        if inspect.ismodule(found):
            yield from (f"{name}.{line}" for line in bindings(found))
        elif inspect.isfunction(found):
            yield name + plainly(inspect.signature(found))
        elif not inspect.isclass(found):
            yield name
        elif found.__name__ != name:
            yield f"{name} = {found.__name__}"
        elif issubclass(found, Exception):
            yield f"{name} is {', '.join(base.__name__ for base in found.__bases__)}"
        else:
            yield name + (plainly(inspect.signature(found)) if name in BOUND else "")
            yield from members(name, found)


def everything():
    plugins = (f"plugins.{name}" for name in kuntur.plugins.__all__)
    return [*surface(), *plugins, *(f"htcondor.{line}" for line in bindings(kuntur.htcondor))]


def test_surface_is_as_pinned():
    assert everything() == PINNED.read_text().splitlines()


def test_every_type_in_a_signature_is_public_or_pythons_own():
    pythons = "Any AsyncGenerator Callable Generator Iterable Iterator Literal Mapping None Path"
    pythons += " PathLike Sequence False Exception OSError TimeoutError ValueError UserWarning"
    named = set(re.findall(r"\b[A-Z][a-z]\w*", "\n".join(surface())))
    assert named - {"Warning", *pythons.split()} == set(kuntur.__all__) - {"temporary_pool"}


def test_sync_and_async_take_the_same_arguments():
    def arguments(kind):
        methods = inspect.getmembers(kind, inspect.isfunction)
        return {n: inspect.signature(m).parameters for n, m in methods if not n.startswith("_")}

    assert arguments(kuntur.SyncClient) == arguments(kuntur.Client)
    assert arguments(kuntur.SyncCluster) == arguments(kuntur.Cluster)


def test_manual_names_everything():
    words = set(re.findall(r"\w+", (ROOT / "docs/python.md").read_text()))
    promised = {re.match(r"(?:async )?(?:\w+\.)?(\w+)", line)[1] for line in surface()}
    assert promised - words <= {status.name for status in kuntur.JobStatus}


def test_manual_names_everything_in_the_bindings():
    words = set(re.findall(r"\w+", (ROOT / "docs/bindings.md").read_text()))
    lines = (line for line in bindings(kuntur.htcondor) if not re.search(r" = \-?\d+$", line))
    assert {re.match(r"(?:\w+\.)*(\w+)", line)[1] for line in lines} <= words


def test_import_loads_neither_the_bus_nor_an_event_loop():
    code = "import sys, kuntur; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "kuntur" in loaded.split()
    assert not {"nats", "asyncio", "msgspec", "rich", "kuntur_config"} & set(loaded.split())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in everything()))
