"""The manual's examples run, and its table of functions is complete."""

import doctest
import re
from pathlib import Path

from kuntur_classad.usermap import install_maps

from .generate import SIGNATURES, UNREPEATABLE

MANUAL = Path(__file__).parents[2] / "docs" / "classads.md"


def test_the_examples_give_what_the_manual_shows():
    try:
        failed, attempted = doctest.testfile(str(MANUAL), module_relative=False, encoding="utf-8")
    finally:
        install_maps({})
    assert attempted
    assert not failed


def test_the_table_lists_every_function():
    table = MANUAL.read_text("utf-8").partition("## Functions\n\n")[2].partition("\n\n")[0]
    assert set(re.findall(r"`(\w+)`", table)) == {*SIGNATURES, *UNREPEATABLE}
