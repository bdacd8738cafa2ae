"""dask-jobqueue's HTCondorCluster."""

import json

from tests.services.jobs import logged_types
from tests.tools.conftest import PROGRAMS
from tests.waiting import eventually


def test_a_cluster_scales_up_computes_and_scales_down(tool, pool, tmp_path):
    seen = json.loads(tool("python", PROGRAMS / "with_dask.py").stdout)

    ids = sorted(line.split()[0] for line in seen["up"])
    assert len(ids) == 2
    assert sorted(seen["up"]) == [f"{id} 2 1 512" for id in ids]
    assert seen["workers"] == [[id, "it's me"] for id in ids]
    assert (seen["sum"], seen["after"]) == (328_350, 1024)
    assert seen["down"] in ([line] for line in seen["up"])
    assert seen["closed"] == []
    for id in ids:
        (job,) = eventually(lambda id=id: pool.json("history", id))
        assert (job["Team"], job["NumJobStarts"]) == ("red", 1)
        assert "Registered to" in (tmp_path / f"logs/worker-{id}.err").read_text()
        log = tmp_path / f"logs/worker-{job['ClusterId']}.log"
        eventually(lambda log=log: logged_types(log)[-1] in ("JOB_ABORTED", "JOB_TERMINATED"))
