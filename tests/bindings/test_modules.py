"""The modules as a program meets them: under HTCondor's names, and with gaps that say so."""

import os
import re
import subprocess
import sys

import classad2
import htcondor2
import pytest

from kuntur import htcondor
from tests.pool_fixture import ROOT, command

IMPORTS = """
import classad as classad1, classad2, htcondor as htcondor1, htcondor2, kuntur.htcondor as ours
from classad2 import ClassAd
from htcondor2 import JobEventLog, classad
assert htcondor1 is htcondor2 is ours and JobEventLog is ours.JobEventLog
assert classad1 is classad2 is classad is ours.classad and ClassAd is classad.ClassAd
"""


def test_shims_hide_htcondors_package_and_run_the_manuals_examples(schedd, tmp_path):
    command(["shims", "shims", "--python"], tmp_path, dict(os.environ))
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/bindings.md").read_text(), re.S)
    done = subprocess.run(
        [sys.executable, "-W", "error", "-c", "\n".join([IMPORTS, *examples])],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "shims")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert (tmp_path / "two.out").read_text() == "two\n"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (htcondor, htcondor2),
        (htcondor.classad, classad2),
        (htcondor.Schedd, htcondor2.Schedd),
        (htcondor.Collector, htcondor2.Collector),
        (htcondor.Submit(), htcondor2.Submit),
    ],
    ids=["htcondor", "classad", "Schedd", "Collector", "Submit"],
)
def test_what_kuntur_lacks_is_named(ours, theirs):
    lacking = [name for name in dir(theirs) if name[0] != "_" and not hasattr(ours, name)]
    assert lacking
    for name in lacking:
        with pytest.raises(AttributeError, match=rf"Kuntur.*{name}|{name}.*Kuntur"):
            getattr(ours, name)


def test_ads_and_logs_do_not_load_the_bus():
    code = "import sys; from kuntur.htcondor import JobEventLog, classad; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "kuntur.logreading" in loaded.split()
    assert not {"nats", "asyncio"} & set(loaded.split())


def test_submit_reads_text_as_kuntur_submit_does():
    job = htcondor.Submit("\ufeffa = 1\r\nqueue x from (\r\nb\r\n)\r\n")
    assert str(job) == str(htcondor.Submit(job)) == "a = 1\nqueue x from (\nb\n)\n"
    assert htcondor.Submit(a="$(a:1)2").expand("a") == "12"
    with pytest.raises(ValueError, match="write 'queue 3'"):
        htcondor.Submit("queue = 3")


def test_gap_says_what_there_is_instead():
    with pytest.raises(AttributeError, match=r"lack Submit\.queue: use Schedd\.submit"):
        htcondor.Submit().queue()


def test_param_has_the_pools_knobs_in_their_types(own_environment, tmp_path):
    (tmp_path / "config.d").mkdir()
    (tmp_path / "config.d/a.conf").write_text("MAX_JOBS_PER_SUBMISSION = 2 * 3\nSite = $(X)-a\n")
    os.environ["KUNTUR_POOL"] = str(tmp_path)
    param = htcondor.param
    assert (param["max_jobs_per_submission"], param["SITE"], param.get("X")) == (6, "-a", None)
    param["X"] = "b"
    assert dict(param)["SITE"] == "b-a"
    del param["X"]
    assert "X" not in param
    param["MAX_JOBS_PER_SUBMISSION"] = "2"
    with pytest.raises(ValueError, match="MAX_JOBS_PER_SUBMISSION allows 2"):
        list(htcondor.Submit(executable="/bin/true").jobs(count=3))


def test_text_that_is_no_ad_is_refused_at_its_line():
    with pytest.raises(htcondor.classad.ClassAdParseError, match="<ad>:2:"):
        htcondor.classad.parseOne("a = 1\nb = 1 +\n")
