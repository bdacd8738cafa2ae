"""The detector of NVIDIA GPUs. It asks nvidia-smi, so no CUDA library is loaded into the startd."""

import os
import re
import shutil
from pathlib import Path

from kuntur_classad import Diagnostic, InputError, Stored
from kuntur_config.programs import output_of
from kuntur_startd.inventory import Devices

# The name comes last, since it alone may hold a comma.
_FIELDS = "index,uuid,pci.bus_id,driver_version,memory.total,ecc.mode.current,compute_cap,name"
_SHORT_UUID_CHARS = len("GPU-12345678")


def detect() -> Devices:
    if not shutil.which("nvidia-smi"):
        return {}
    rows = _ask(f"--query-gpu={_FIELDS} --format=csv,noheader,nounits")
    versions = _cuda_version(_ask("--query --display=MEMORY"))
    gpus = dict(_read_row(row) for row in rows.splitlines() if re.match("[0-9]+,", row))
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        gpus = _only(visible, gpus)
    return {str(gpu["DeviceUuid"])[:_SHORT_UUID_CHARS]: gpu | versions for gpu in gpus.values()}


def _ask(options: str) -> str:
    return output_of(f"nvidia-smi {options}", None, cwd=Path("/"), environ=os.environ)


def _read_row(row: str) -> tuple[str, dict[str, Stored]]:
    """What the device cannot tell, such as '[N/A]', is left out."""
    cells = [cell.strip() for cell in row.split(",", _FIELDS.count(","))]
    if len(cells) <= _FIELDS.count(",") or not cells[1].startswith("GPU-"):
        raise InputError(Diagnostic(f"nvidia-smi printed '{row[:200]}' for {_FIELDS}"))
    index, uuid, bus, driver, memory, ecc, capability, name = cells
    gpu: dict[str, Stored] = {"DeviceUuid": uuid, "DeviceName": name, "DevicePciBusId": bus}
    gpu |= {"NvidiaDriver": driver, "ECCEnabled": ecc == "Enabled"}
    if memory.isdecimal():
        gpu["GlobalMemoryMb"] = int(memory)
    if re.fullmatch(r"[0-9]+\.[0-9]+", capability):
        gpu["Capability"] = float(capability)
    return index, gpu


def _cuda_version(report: str) -> dict[str, Stored]:
    if not (found := re.search(r"CUDA (?:UMD )?Version\s*:\s*([0-9]+)\.([0-9]+)", report)):
        return {}
    major, minor = map(int, found.groups())
    return {
        "DriverVersion": float(f"{major}.{minor}"),
        "MaxSupportedVersion": 1000 * major + 10 * minor,
    }


def _only(visible: str, gpus: dict[str, dict[str, Stored]]) -> dict[str, dict[str, Stored]]:
    """A startd that was given some of a machine's GPUs, as a pilot is, must offer no others."""
    listed = visible.replace(",", " ").split()
    uuids = tuple(entry for entry in listed if entry.startswith("GPU-"))
    return {
        index: gpu
        for index, gpu in gpus.items()
        if index in listed or str(gpu["DeviceUuid"]).startswith(uuids)
    }
