"""The console examples of the README and the manual, run as they stand."""

import re
import subprocess

import pytest

from kuntur_cli.commands import COMMANDS
from tests.examples import examples
from tests.pool_fixture import EVERY_SERVICE, KUNTUR, ROOT, WITH_ROUTER

MANUAL = (ROOT / "docs/commands.md").read_text()


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/backup.md",
        "docs/commands.md",
        "docs/condor-commands.md",
        "docs/dashboard.md",
        "docs/deploying.md",
        "docs/events.md",
        "docs/matching.md",
        "docs/migrating.md",
        "docs/job-policy.md",
        "docs/job-router.md",
        "docs/operating.md",
        "docs/pools.md",
        "docs/other-pools.md",
        "docs/scaling.md",
        "docs/sites.md",
        "docs/spooling.md",
        "docs/checkpoints.md",
    ],
)
def test_examples_print_what_the_manual_shows(make_pool, page):
    has_dashboard = "kuntur dashboard" in (ROOT / page).read_text()
    pool = make_pool(EVERY_SERVICE if has_dashboard else WITH_ROUTER, up=False)
    environ = pool.environ | {"PATH": f"{pool.work}/bin:{KUNTUR.parent}:{pool.environ['PATH']}"}
    assert len(examples(page)) > 2
    for example in examples(page):
        command = example.command
        done = subprocess.run(
            command, shell=True, cwd=pool.work, env=environ, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        assert example.shows(done.stdout), f"{command}\n{done.stdout}"


def test_links_lead_somewhere_and_the_readme_has_every_page():
    def prose(page):
        return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)

    def links(page):
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            file, _, anchor = link.partition("#")
            yield (page.parent / (file or page.name)).resolve(), anchor

    def anchors(page):
        headings = re.findall(r"^#+ (.*)", prose(page).lower(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]

    readme, pages = ROOT / "README.md", {page.resolve() for page in ROOT.glob("docs/**/*.md")}
    for page in (readme, *pages):
        for target, anchor in links(page):
            assert target.exists(), page
            assert not anchor or anchor in anchors(target), page
    assert pages <= {target for target, _ in links(readme)}


def test_every_command_has_a_section():
    headings = re.findall(r"^## (.*)", MANUAL, re.MULTILINE)
    assert sorted(", ".join(headings).split(", ")) == sorted(COMMANDS)
