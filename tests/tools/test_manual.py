"""The manual names the versions that the tests run."""

from tests.packaging.pins import pins
from tests.pool_fixture import ROOT
from tests.tools.environment import PINS

TOOLS = ("dask-jobqueue", "parsl", "snakemake", "snakemake-executor-plugin-htcondor")


def test_the_manual_has_the_pinned_versions():
    page = (ROOT / "docs/migrating.md").read_text().lower()
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins(PINS)}
    assert [tool for tool in TOOLS if f"| {tool} | {versions[tool]} |" not in page] == []
