"""Reads requirements.txt."""

from packaging.requirements import Requirement

from tests.pool_fixture import ROOT

PINS = ROOT / "requirements.txt"


def pins(file=PINS):
    """Each pinned requirement, with its hashes."""
    lines = file.read_text().replace("\\\n", "").splitlines()
    entries = [line.split("--hash=") for line in lines if not line.lstrip().startswith("#")]
    return {Requirement(requirement): hashes for requirement, *hashes in entries}
