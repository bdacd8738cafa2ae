"""The pins are what `deploy/bootstrap` installs. `deploy/bootstrap pin` mends a failure here."""

import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.packaging.pins import PINS, pins
from tests.pool_fixture import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
BUILD, RUN = PYPROJECT["build-system"]["requires"], PYPROJECT["project"]["dependencies"]
WANTED = {
    PINS: [*BUILD, *RUN, *PYPROJECT["project"]["optional-dependencies"]["dev"]],
    ROOT / "deploy/pins/build.txt": BUILD,
    ROOT / "deploy/pins/run.txt": RUN,
}
TOOLS = ROOT / "tests/tools/requirements.txt"
APART = [ROOT / f"tests/{name}/requirements.txt" for name in ("fuzz", "benchmarks")]


def versions(file):
    return {(pin.name, str(pin.specifier).removeprefix("==")) for pin in pins(file)}


@pytest.mark.parametrize("file", WANTED, ids=lambda file: file.name)
def test_pins_cover_pyproject(file):
    pinned = dict(versions(file))

    def is_pinned(requirement):
        version = pinned.get(canonicalize_name(requirement.name))
        return version and requirement.specifier.contains(version)

    assert [text for text in WANTED[file] if not is_pinned(Requirement(text))] == []


@pytest.mark.parametrize("file", [*WANTED, TOOLS, *APART], ids=lambda file: file.name)
def test_pins_have_hashes_and_no_addresses(file):
    assert [pin for pin, hashes in pins(file).items() if not hashes] == []
    assert "://" not in file.read_text()


def test_the_image_has_the_versions_that_are_tested():
    assert set().union(*map(versions, WANTED)) == versions(PINS)


def test_the_workflow_tools_run_beside_the_versions_that_are_tested():
    assert versions(ROOT / "deploy/pins/run.txt") <= versions(TOOLS)
