"""The example package, installed as a site would install it."""

import os
import subprocess
import sys
import zlib

import pytest

from tests.pool_fixture import ROOT
from tests.services.jobs import script


@pytest.mark.timeout(400)
def test_each_plugin_of_the_example_acts_in_a_pool(make_pool, tmp_path, monkeypatch):
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--quiet"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site"]
    subprocess.run([*install, ROOT / "examples/plugin"], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    pool = make_pool(
        'NUM_SLOTS = 2\nSTART = shard(TARGET.Owner, 1) == 0\nDisk_Of = strcat("disk", 4 * SlotID)\n'
        "STARTD_ATTRS = Disk_Of\nSYSTEM_PERIODIC_HOLD = shard(Doomed, 1) =?= 0\n"
    )
    listed = pool.json("plugins", "--constraint", 'package == "campus-plugins"')
    assert [(plugin["name"], plugin["state"]) for plugin in listed] == [
        ("shard", "ok"),
        ("idle-class", "ok"),
        ("project", "ok"),
    ]
    wanted = zlib.crc32(b"disk8") % 1000
    (slot,) = pool.json("status", "--constraint", f"shard(Disk_Of, 1000) == {wanted}")
    assert (slot["SlotID"], slot["HasIdleClass"]) == (2, True)

    # From here on, only the services have the package.
    del pool.environ["PYTHONPATH"]
    script(pool, "policy", "import os; print(os.sched_getscheduler(0))", sys.executable)
    job = "executable = policy\noutput = out.$(Process)\nrequest_disk = 1MB\n"
    (pool.work / "bad.sub").write_text(f'{job}+Project = "$(p)"\nqueue p in AB-1234, mine')
    refused = pool.kuntur("submit", "bad.sub", check=False)
    assert refused.returncode == 1
    assert ".1: Project is not a grant's number" in refused.stderr
    assert "the submit check 'project' of the package campus-plugins" in refused.stderr

    cluster = pool.submit(
        f'{job}+Project = "AB-1234"\n+WantIdleClass = $(idle)\n'
        f"requirements = shard(TARGET.Disk_Of, 1000) == {wanted}\nqueue idle in true, false"
    )
    pool.kuntur("wait", cluster, "--timeout", 100)
    policies = [int((pool.work / f"out.{proc}").read_text()) for proc in (0, 1)]
    assert policies == [os.SCHED_IDLE, os.sched_getscheduler(0)]
    assert {ad["LastRemoteHost"] for ad in pool.json("history")} == {slot["Name"]}

    held = pool.submit(f'{job}+Doomed = "x"\nrequirements = false\nqueue')
    assert "SYSTEM_PERIODIC_HOLD" in pool.kuntur("wait", held, check=False).stderr
    edit = pool.kuntur("edit", held, "Project", '"mine"', check=False)
    assert (edit.returncode, "not a grant's number" in edit.stderr) == (1, True)
