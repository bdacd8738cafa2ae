"""The pins are what `deploy/bootstrap` installs. `deploy/bootstrap pin` mends a failure here."""

import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.packaging.pins import PINS, pins
from tests.pool_fixture import ROOT


def test_pins_cover_pyproject():
    pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [
        *pyproject["build-system"]["requires"],
        *pyproject["project"]["dependencies"],
        *pyproject["project"]["optional-dependencies"]["dev"],
    ]
    versions = {pin.name: str(pin.specifier).removeprefix("==") for pin in pins()}

    def is_pinned(requirement):
        version = versions.get(canonicalize_name(requirement.name))
        return version and requirement.specifier.contains(version)

    assert [text for text in wanted if not is_pinned(Requirement(text))] == []


def test_pins_have_hashes_and_no_addresses():
    assert [pin for pin, hashes in pins().items() if not hashes] == []
    assert "://" not in PINS.read_text()
