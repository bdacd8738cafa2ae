"""A site that is open follows the configuration in force."""

from unittest.mock import Mock

from kuntur.plugins import SiteContext
from kuntur_config import load_files
from kuntur_job_router.backends.slurm import open_site
from kuntur_proto.handover import Attached, Fence


def test_an_open_site_takes_new_knobs_but_not_broken_ones(tmp_path):
    def load(text):
        (tmp_path / "site.conf").write_text(text)
        return load_files([tmp_path / "site.conf"], directory=tmp_path, environ={})

    configs, source = [load("")], Attached(Fence(1, 1), "q1", "")
    site = open_site(SiteContext(("batch", "slurm"), source, lambda: configs[-1], tmp_path, Mock()))
    for text in ("GRID_SLURM_BIN = /new", """GRID_COMMAND_ENVIRONMENT = "A='open\""""):
        configs.append(load(f"{text}\nGRID_POLL_INTERVAL = 3"))
        assert (site._commands.locate(["squeue"]), site._period_s) == (["/new/squeue"], 3)
