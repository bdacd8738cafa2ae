"""Finding and assigning GPUs. The stand-in for nvidia-smi prints what its manual describes."""

import os

import pytest

from kuntur_startd.slots import MisfitError
from tests.slots.ads import claim, table, values

OLD, NEW, ODD = "GPU-0a1b2c3d", "GPU-4e5f6a7b", "GPU-8c9d0e1f"
REST = "-1111-2222-3333-444455556666"
NVIDIA_SMI = f"""
case "$*" in
--query-gpu=index,uuid,pci.bus_id,driver_version,memory.total,ecc.mode.current,compute_cap,name\\
" --format=csv,noheader,nounits") cat <<END
0, {OLD}{REST}, 00000000:3B:00.0, 550.54.15, 15360, Enabled, 7.5, Tesla T4
1, {NEW}{REST}, 00000000:5E:00.0, 550.54.15, 81920, Enabled, 8.0, NVIDIA A100-SXM4-80GB
2, {ODD}{REST}, 00000000:86:00.0, 550.54.15, [N/A], [N/A], [N/A], Odd, with a comma
END
;;
"--query --display=MEMORY") cat <<END

==============NVSMI LOG==============

Driver Version                            : 550.54.15
CUDA Version                              : 12.4

Attached GPUs                             : 3
END
;;
*) exit 2
esac"""


@pytest.fixture
def install(program, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda body=NVIDIA_SMI: program("nvidia-smi", body)


def test_detected_gpus_show_their_own_properties_and_those_they_share(install, slots_of):
    install()
    ad = slots_of("use FEATURE : GPUs").ad("slot1@node")
    assert values(ad, "GPUs TotalGPUs AssignedGPUs") == (3, 3, f"{OLD},{NEW},{ODD}")
    shared = "GPUs_MaxSupportedVersion CUDADriverVersion GPUs_Capability"
    assert values(ad, shared) == (12040, 12.4, None)
    names = "Id Capability GlobalMemoryMb DeviceName"
    assert [values(gpu, names) for gpu in ad.evaluate("AvailableGPUs")] == [
        (OLD, 7.5, 15360, "Tesla T4"),
        (NEW, 8.0, 81920, "NVIDIA A100-SXM4-80GB"),
        (ODD, None, None, "Odd, with a comma"),
    ]


@pytest.mark.parametrize(
    ("visible", "offered"), [("1", NEW), (f"2,{OLD}{REST}", f"{OLD},{ODD}"), ("", None)]
)
def test_startd_offers_only_the_gpus_it_was_given(install, slots_of, monkeypatch, visible, offered):
    install()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert table(slots_of("use FEATURE : GPUs"), "AssignedGPUs") == [(offered,)]


@pytest.mark.parametrize("body", ["echo no driver >&2; exit 9", "echo 0, what"])
def test_broken_driver_leaves_a_machine_without_gpus(install, slots_of, caplog, body):
    install(body)
    assert table(slots_of("use FEATURE : GPUs"), "Cpus GPUs") == [(8, 0)]
    assert "no GPUs are offered" in caplog.text


def test_job_gets_a_free_gpu_that_meets_its_requirement(install, slots_of):
    install()
    slots = slots_of("use FEATURE : GPUs")
    choosy = "RequestGPUs = 1; GPUsMinMemory = 20000; RequireGPUs = GlobalMemoryMb >= GPUsMinMemory"
    first = claim(slots, choosy)
    assert slots.environment(first)["CUDA_VISIBLE_DEVICES"] == NEW
    assert values(slots.ad(first.name), "AssignedGPUs CUDACapability GPUs") == (NEW, 8.0, 1)
    with pytest.raises(MisfitError, match="0 of the free GPUs meet its RequireGPUs"):
        claim(slots, choosy)
    assert slots.environment(claim(slots, "RequestGPUs = 2"))["CUDA_VISIBLE_DEVICES"] == (
        f"{OLD},{ODD}"
    )
    assert table(slots, "GPUs AvailableGPUs") == [(0, [])]
    without = claim(slots)
    assert slots.environment(without) == {"CUDA_VISIBLE_DEVICES": "10000"}
    assert values(slots.ad(without.name), "GPUs AssignedGPUs AvailableGPUs") == (0, None, [])
    slots.release(first)
    assert claim(slots, choosy).devices == {"GPUs": [NEW]}


def test_slot_types_share_out_the_devices(install, slots_of):
    install()
    text = "use FEATURE : GPUs\nNUM_SLOTS_TYPE_1 = 3\nNUM_SLOTS_TYPE_2 = 1\n"
    slots = slots_of(text + "SLOT_TYPE_2 = cpus=2, GPUs = 1 : Capability < 8")
    assert table(slots, "AssignedGPUs") == [(NEW,), (ODD,), (None,), (OLD,)]
    assert claim(slots, slot="slot4@node").devices == {"GPUs": [OLD]}


@pytest.mark.parametrize(
    "properties",
    [
        'CUDADeviceName = "T"\nCUDA0Capability = 7.5\nCUDA1Capability = 8.6',
        'Common = [DeviceName = "T"]\nCUDA0 = [Capability = 7.5]\nCUDA1 = [Capability = 8.6]',
    ],
)
def test_inventory_program_describes_devices_in_either_form(program, slots_of, properties):
    script = program("list", f'cat <<END\nDetectedGPUs = "CUDA0, CUDA1"\n{properties}\nEND')
    slots = slots_of(f"MACHINE_RESOURCE_INVENTORY_gpus = {script}")
    slot = claim(slots, 'RequestGPUs = 1; RequireGPUs = Capability > 8 && DeviceName == "T"')
    assert slots.environment(slot) == {"CUDA_VISIBLE_DEVICES": "1", "_CONDOR_AssignedGPUs": "CUDA1"}


def test_device_goes_offline_at_a_reload_and_its_job_keeps_it(slots_of, load):
    text = "MACHINE_RESOURCE_Taps = t0 t1 t2\nENVIRONMENT_FOR_AssignedTaps = A B=|^t|/dev/tap|\n"
    slots = slots_of(text)
    first = claim(slots, "RequestTaps = 1")
    machine, warnings = slots.machine.reread(load(text + "OFFLINE_MACHINE_RESOURCE_Taps = t0, t1"))
    slots.configure(machine)
    assert (warnings, table(slots, "Taps OfflineTaps")) == ([], [(1, "t0,t1")])
    assert slots.environment(first) == {"A": "t0", "B": "/dev/tap0", "_CONDOR_AssignedTaps": "t0"}
    assert claim(slots, "RequestTaps = 1").devices == {"Taps": ["t2"]}
