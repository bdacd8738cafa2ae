"""The examples of docs/python.md and the README run, and pass mypy at its strictest."""

import re
import subprocess
import sys

import pytest

from tests.pool_fixture import ROOT

PAGES = ("docs/python.md", "README.md")


def script(page, folder):
    path = folder / f"{page.replace('/', '_').removesuffix('.md')}.py"
    path.write_text("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S)))
    assert "import kuntur" in path.read_text()
    return path


@pytest.mark.parametrize("page", PAGES)
def test_examples_run_without_a_warning(client, tmp_path, page):
    command = [sys.executable, "-W", "error", script(page, tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.timeout(400)
def test_examples_are_well_typed_and_a_misuse_is_not(tmp_path):
    misuse = tmp_path / "misuse.py"
    misuse.write_text("import kuntur\nkuntur.SyncClient().queue(limit='1')[0].nothing\n")
    files = [*(script(page, tmp_path) for page in PAGES), ROOT / "examples/hold_notices.py", misuse]
    command = [sys.executable, "-m", "mypy", "--strict", *files]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    errors = re.findall(r"(\w+)\.py:\d+: error: .*\[(.*)\]", done.stdout)
    assert sorted(errors) == [("misuse", "arg-type"), ("misuse", "attr-defined")], done.stdout
