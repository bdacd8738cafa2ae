"""Configurations that real sites published."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from kuntur_classad import InputError
from kuntur_config import load_files
from kuntur_config.checks import check_config

FOLDER = Path(__file__).parents[3] / "shared/field/config"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the field files are absent")

INERT = ("warning", "Kuntur checks, but does not act on")
ABSENT = ("warning", "Kuntur does not support")
NEEDLESS = ("note", "Kuntur does not need")
UNREAD = ("note", "nothing reads")
UNSET_ATTRIBUTES = ("warning", "STARTD_ATTRS lists")

# Every diagnostic of each file, by line. The errors are real: those files are parts of a whole.
OUTCOMES = {
    "ap-atlas-harvester.conf": {5: NEEDLESS, 61: ABSENT},
    "ap-cloud-remove-rules.conf": {},
    "ap-glideinwms-schedds.conf": {54: UNREAD, 55: INERT, 65: NEEDLESS, 120: ABSENT},
    "ap-hep-resource-limits.conf": {},
    "cm-glideinwms-collectors.conf": {7: NEEDLESS, 57: ABSENT},
    "cm-hep-defrag.conf": {1: ABSENT, 27: NEEDLESS},
    "cm-hep-groups.conf": {1: ("warning", "these groups have a quota of zero")},
    "ep-glideinwms-pilot.conf": {
        15: ABSENT,
        16: NEEDLESS,
        73: UNSET_ATTRIBUTES,
        94: UNREAD,
        97: ("warning", "a setting is written with '='"),
        127: ("error", "in RANK: $(GLIDEIN_Rank) is not set"),
    },
    "ep-icecube-glidein.conf": {11: NEEDLESS, 14: ABSENT, 79: UNSET_ATTRIBUTES},
    "ep-k8s-matching-policy.conf": {6: UNREAD},
    "ep-k8s-slot.conf": {4: ABSENT},
    "ep-k8s-start-policy.conf": {10: ("error", "in START: $(PROVISIONING_START) is not set")},
    "template-galaxy-eu.conf": {8: ("error", "this line is not a statement")},
}

# Where the two are installed and what they are called differ, so both are told the same.
SAME_IN_BOTH = """
LOCAL_DIR = /pool
CONDOR_HOST = cm
RELEASE_DIR = /usr
SBIN = /sbin
LIB = /lib
LIBEXEC = /libexec
SCHEDD_NAME = ap
"""
PRINT_VALUES = """if True:
    import htcondor2, json, sys
    print(json.dumps({name: str(htcondor2.param.get(name, "")) for name in sys.argv[1:]}))"""


def test_every_file_has_an_outcome():
    assert sorted(path.name for path in FOLDER.iterdir()) == sorted(OUTCOMES)


@pytest.mark.parametrize("name", OUTCOMES)
def test_outcome(name):
    try:
        problems = check_config(load_files([FOLDER / name], environ={}))
    except InputError as error:
        problems = [error.diagnostic]
    assert [problem.place.line for problem in problems] == list(OUTCOMES[name])
    for problem, (severity, words) in zip(problems, OUTCOMES[name].values(), strict=True):
        assert (problem.severity, problem.message[: len(words)]) == (severity, words)


@pytest.mark.parametrize("name", [name for name in OUTCOMES if not name.startswith("template")])
def test_values_are_those_that_htcondor_reads(name, tmp_path):
    path = tmp_path / name
    # HTCondor would go on to read LOCAL_CONFIG_DIR, which is not here.
    text = f"{SAME_IN_BOTH}{(FOLDER / name).read_text()}\nLOCAL_CONFIG_DIR =\n"
    path.write_text(text)
    # Each is read through a macro, since the bindings evaluate a knob whose type they know.
    copies = {f"COPY_{number}": knob for number, knob in enumerate(_names(path))}
    path.write_text(text + "".join(f"{copy} = [$({knob})]\n" for copy, knob in copies.items()))
    output = subprocess.check_output(
        [sys.executable, "-c", PRINT_VALUES, *copies, "FULL_HOSTNAME", "HOSTNAME"],
        env={"CONDOR_CONFIG": str(path)},
    )
    theirs = json.loads(output)
    host = {f"_CONDOR_{knob}": theirs[knob] for knob in ("FULL_HOSTNAME", "HOSTNAME")}
    config = load_files([path], environ=host)
    ours = {knob: _folded(config.text(copy)) for copy, knob in copies.items()}
    assert ours == {knob: _folded(theirs[copy]) for copy, knob in copies.items()}


def _folded(text):
    """HTCondor respells a boolean that equals its default."""
    return text.lower() if text.lower() in ("[true]", "[false]") else text


def _names(path):
    config = load_files([path], environ={})
    return [name for name in config.defined() if "$RANDOM" not in config.raw(name)]
