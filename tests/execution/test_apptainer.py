"""Jobs in containers of a real Apptainer."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from kuntur_proto.jobs import Evicted, Exited, HoldCode
from tests.execution import images
from tests.execution.rig import ME, stands_still, tree, write
from tests.waiting import eventually

OWNER = ME if os.geteuid() else "nobody"

pytestmark = pytest.mark.skipif(not shutil.which("apptainer"), reason="Apptainer is not installed")


@pytest.fixture
def image(folder):
    return images.make_folder(folder / "image")


@pytest.fixture
def rig(folder, make_rig, caplog):
    rig = make_rig(folder, SINGULARITY="apptainer")
    if "HasSingularity" not in rig.runner.facilities.attributes:
        pytest.skip(f"Apptainer does not work here: {caplog.text}")
    rig.work.chmod(0o777)
    return rig


def test_job_runs_in_a_directory_image_or_a_sif_file(rig, image):
    write(rig.work, {"in": "from stdin\n"})
    body = 'cat /etc/image -; pwd; echo "$A $HOME $1"; echo x > /tmp/x && echo made > new; exit 3'
    text = "input = in\noutput = out\nerror = err\narguments = $HOME\ncontainer_target_dir = /srv\n"
    text += "environment = \"A='b, $(DOLLAR)c'\"\n"
    expected = "the test image\nfrom stdin\n/srv\nb, $c /srv $HOME\n"
    ended = rig.run(rig.script(body, text, SingularityImage=str(image), Owner=OWNER))
    assert ended.outcome == Exited(3)
    assert tree(rig.work) == {"in": "from stdin\n", "out": expected, "err": "", "new": "made\n"}

    (rig.work / "out").unlink()
    build = ["apptainer", "--silent", "build", rig.work / "i.sif", image]
    helpers = Path(shutil.which("apptainer")).resolve().parent
    subprocess.run(build, check=True, env={"PATH": f"{helpers}:{os.environ['PATH']}"})
    if "HasSIF" in rig.runner.facilities.attributes or not os.geteuid():
        assert rig.run(rig.script(body, f"{text}container_image = i.sif")).outcome == Exited(3)
        assert (rig.work / "out").read_text() == expected
    assert rig.scratches() == []


def test_container_is_measured_suspended_and_signalled(rig, image):
    body = (
        "trap 'echo bye > said; exit' USR1; dd if=/dev/zero bs=50M count=1 | sleep 600 &\n"
        "while :; do echo >> ticks; sleep 0.01; done"
    )
    text = "kill_sig = SIGUSR1\nshould_transfer_files = NO"
    key = rig.launch(rig.script(body, text, SingularityImage=str(image), Owner=OWNER))
    eventually(lambda: rig.usage(key).memory_kib > 50 * 1024)
    for suspended in (True, False):
        rig.suspend(key, suspended)
        eventually(lambda suspended=suspended: stands_still(rig.work / "ticks") == suspended)
    rig.halt(key, "it was held", grace_s=600)
    assert rig.ended(key).outcome == Evicted("it was held")
    assert (rig.work / "said").read_text() == "bye\n"


def test_what_cannot_start_is_held_with_the_cause(rig, image):
    assert rig.run(rig.script("exit 255", SingularityImage=str(image))).outcome == Exited(255)
    absent = {"SingularityImage": str(image), "Cmd": "/no/such", "TransferExecutable": False}
    for attributes, cause in [
        ({"SingularityImage": "/no/image"}, "no such file or directory"),
        (absent, "it has no program /no/such"),
    ]:
        failed = rig.run(rig.script("true", **attributes)).outcome
        assert (failed.code, cause in failed.reason) == (HoldCode.SINGULARITY_TEST_FAILED, True)
