"""The examples of docs/router-hooks.md, and the hooks of a job's later life, in a pool."""

import re

from tests.pool_fixture import ROOT
from tests.waiting import eventually

PAGE = (ROOT / "docs/router-hooks.md").read_text()
CONFIG, TRANSLATE, UPDATE = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
ROUTE = """
JOB_ROUTER_ROUTE_NAMES = Local
JOB_ROUTER_ROUTE_Local @=end
  UNIVERSE VANILLA
  EVALSET Edited strcat(Cache, "ern")
  SET HookKeyword "OTHER"
@end
JOB_ROUTER_POLLING_PERIOD = 1
DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
SITE_HOOK_JOB_EXIT = /opt/site/finalize
SITE_HOOK_JOB_CLEANUP = /opt/site/cleanup
OTHER_HOOK_UPDATE_JOB_INFO = /bin/false
"""
FINALIZE = """#!/bin/sh
test -e /opt/site/mended || { echo 'the books are closed' >&2; exit 4; }
sed '1,/^------$/d' | grep ^Edited
echo 'ExitCode = 9'
"""
CLEANUP = "#!/bin/sh\ngrep ^RoutedFromJobId >> /opt/site/cleaned\n"
JOB = """executable = /bin/sh
arguments = "-c 'until test -e /opt/site/go; do sleep 0.1; done'"
queue 2
"""


def test_hooks_follow_a_job_from_its_translation_to_its_end(make_pool, tmp_path):
    def here(text):
        return text.replace("/opt/site", str(tmp_path))

    hooks = {"translate": TRANSLATE, "update": UPDATE, "finalize": FINALIZE, "cleanup": CLEANUP}
    for name, text in hooks.items():
        (tmp_path / name).write_text(here(text))
        (tmp_path / name).chmod(0o755)
    pool, cleaned = make_pool(here(CONFIG + ROUTE)), tmp_path / "cleaned"
    pool.submit(here(JOB))
    eventually(lambda: [ad.get("Progress") for ad in pool.json("q", 1)] == ["running"] * 2, 60)

    pool.kuntur("rm", "1.1")
    eventually(lambda: pool.json("history", "1.1"))
    assert cleaned.read_text() == 'RoutedFromJobId = "1.1"\n'

    (tmp_path / "go").touch()
    words = "exited with status 4; its stderr: the books are closed"
    eventually(lambda: words in " ".join(pool.kuntur("why", "1.0").stdout.split()))
    (tmp_path / "mended").touch()
    pool.kuntur("wait", "1.0", "--timeout", 60)
    [source] = pool.json("history", "1.0")
    assert (source["Edited"], source["ExitCode"], source["NumJobStarts"]) == ("northern", 0, 1)
    assert "Cache" not in source
    assert cleaned.read_text().splitlines()[1:] == ['RoutedFromJobId = "1.0"']
