import pytest

from kuntur_config import load_files
from kuntur_startd.machine import Machine
from kuntur_startd.slots import Slots

MACHINE = {"NUM_CPUS": 8, "MEMORY": 8192, "DISK": 1_000_000, "MACHINE_RESOURCE_DETECTOR_GPUs": ""}


@pytest.fixture
def load(tmp_path):
    """Loads a text as site.conf, on a machine of 8 CPUs, 8 GiB and no GPUs."""
    machine, site = tmp_path / "machine.conf", tmp_path / "site.conf"
    machine.write_text("".join(f"{knob} = {value}\n" for knob, value in MACHINE.items()))

    def load(text):
        site.write_text(text)
        return load_files([machine, site], environ={})

    return load


@pytest.fixture
def slots_of(load):
    return lambda text: Slots(Machine.detect("node", load(text)), 0)


@pytest.fixture
def program(tmp_path):
    def write(name, body):
        path = tmp_path / name
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write
