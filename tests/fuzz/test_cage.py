"""Each door is shown to be open without the cage, and shut within it."""

import contextlib

import pytest

from kuntur_classad import InputError
from kuntur_config import load_config, load_files
from kuntur_jobspec import SubmitContext, read_submit
from tests.fuzz import targets
from tests.fuzz.cage import caged


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "secret").write_text("A = hidden\n")
    (tmp_path / "hidden.txt").touch()
    (program := tmp_path / "program").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program.chmod(0o755)
    folder = targets.furnish(tmp_path / "scratch")
    (folder / "link").symlink_to(tmp_path / "secret")
    return folder


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("config", "include command : {program}"),
        ("config", "include : {program} |"),
        ("config", "include command into ../written : {program}"),
        ("submit", "include command : {program}\nexecutable = run.sh\nqueue"),
        ("submit", "executable = run.sh\nqueue from {program} |"),
        ("routes", "JOB_ROUTER_ENTRIES_CMD = {program}"),
    ],
)
def test_fuzzed_text_runs_no_program(scratch, target, text):
    outside = scratch.parent
    data, before = text.format(program=outside / "program").encode(), set(outside.iterdir())
    targets.run(target, data, scratch)
    assert set(outside.iterdir()) == before
    targets.TARGETS[target].run(data, scratch)
    assert (outside / "ran").exists()


def from_config(text, folder):
    (folder / "site.conf").write_text(text)
    return load_files([folder / "site.conf"], environ={}).text("A")


def from_submit(text, folder):
    context = SubmitContext(folder, "ann", {}, load_config(None, environ={}))
    text = f"executable = run.sh\narguments = $(A)\n{text}\n"
    return str(read_submit(text, source="job.sub", context=context).jobs(1))


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (from_config, "include : ../secret"),
        (from_config, "include : {outside}/secret"),
        (from_config, "include : link"),
        (from_config, "include command into ../secret : program"),
        (from_submit, "queue A from ../secret"),
        (from_submit, "queue A matching ../*.txt"),
    ],
)
def test_fuzzed_text_reads_nothing_outside(scratch, read, text):
    text = text.format(outside=scratch.parent)
    assert "hidden" in read(text, scratch)
    with caged(scratch), contextlib.suppress(InputError):
        assert "hidden" not in read(text, scratch)


def test_files_are_read_and_written_only_inside(scratch):
    with caged(scratch):
        assert from_config("include : in/more.conf", scratch) == "1"
        with pytest.raises(PermissionError):
            (scratch.parent / "written").write_text("")
        with pytest.raises(PermissionError):
            (scratch / "site.conf").rename(scratch.parent / "written")
