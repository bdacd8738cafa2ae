import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur_classad import ClassAd, InputError
from kuntur_jobspec import check_submission, command_job
from kuntur_jobspec.arguments import job_argv, job_environment, quote_arguments
from kuntur_jobspec.transfers import input_files, output_files, output_remaps


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab '\"\\\t\n$\u00a0")))
def test_quoted_arguments_come_back_as_they_were(argv):
    assert job_argv(ClassAd({"Arguments": quote_arguments(argv)})) == argv


@pytest.mark.parametrize(
    ("written", "argv"),
    [
        ("a\t b", ["a", "b"]),
        ("'a b'", ["'a", "b'"]),
        (r"say \"hi\" c:\tmp", ["say", '"hi"', r"c:\tmp"]),
        ('"\'\' \'a b\'c ""d"""', ["", "a bc", '"d"']),
        ("caf\u00e9\u00a0noir", ["caf\u00e9\u00a0noir"]),
    ],
)
def test_both_syntaxes_give_the_program_its_words(desk, written, argv):
    assert job_argv(desk.job(f"arguments = {written}")) == argv


def test_double_quotes_around_one_word_are_refused_with_the_cure(desk):
    problem = desk.refusal('arguments = -m "two words"\nqueue')
    assert problem.place.line == 2
    assert "'two words'" in problem.hint


def test_typographic_quotes_in_arguments_are_named(desk):
    (warning,) = desk.told("arguments = \u201ca b\u201d\nqueue")
    assert "LEFT DOUBLE QUOTATION MARK" in warning.message


@pytest.mark.parametrize(
    ("lines", "variables"),
    [
        ("environment = \"A='x y' B=\"", {"A": "x y", "B": ""}),
        ("environment = A=x y;B=2", {"A": "x y", "B": "2"}),
        ("environment = |A=x;y|B=2", {"A": "x;y", "B": "2"}),
        ("env = A=1;B=x y", {"A": "1", "B": "x y"}),
        ("getenv = yes", {"HOME": "/h", "MY_A": "a;b", "MY_KEY": "k"}),
        ("getenv = my_*, !*KEY", {"MY_A": "a;b"}),
        ('getenv = HOME MY_A\nenvironment = "HOME=/mine"', {"HOME": "/mine", "MY_A": "a;b"}),
    ],
)
def test_environment(desk, lines, variables):
    desk.environ = {"HOME": "/h", "MY_A": "a;b", "MY_KEY": "k"}
    assert job_environment(desk.job(lines)) == variables


def test_a_site_can_forbid_copying_the_whole_environment(desk):
    desk.knobs["SUBMIT_ALLOW_GETENV"] = "false"
    assert "SUBMIT_ALLOW_GETENV" in desk.refusal("getenv = true\nqueue").message


def test_transfer_lists():
    ad = ClassAd({"TransferInput": "a b, d/ ,", "TransferOutputRemaps": r"a = r/a; x\=1=y\;z;"})
    assert input_files(ad) == ["a b", "d/"]
    assert output_remaps(ad) == {"a": "r/a", "x=1": "y;z"}
    assert output_files(ad) is None
    assert output_files(ClassAd({"TransferOutput": ""})) == []


def test_a_command_stays_text(desk):
    desk.environ = {"PATH": str(desk.write("bin/tool", "#!/bin/sh\n").parent)}
    words = ["$(Process)", "$$(date)", "$ENV(PATH)", "a 'b' \"c\"\n", "", "\\"]
    submit_file = command_job(["tool", *words], context=desk.context, settings=["priority=3"])
    jobs = submit_file.jobs(1)
    (job,) = jobs
    assert job_argv(job) == [word.replace("$$(", "$$(DOLLARDOLLAR)(") for word in words]
    assert (job["Cmd"], job["TransferExecutable"]) == (f"{desk.path}/bin/tool", False)
    assert job["JobPrio"] == 3
    assert submit_file.warnings + check_submission(submit_file, jobs, None) == []


def test_a_command_in_this_directory_needs_its_path(desk):
    with pytest.raises(InputError, match=r"write './run.sh'"):
        command_job(["run.sh"], context=desk.context)
    (job,) = command_job(["./run.sh"], context=desk.context).jobs(1)
    assert "TransferExecutable" not in job


def test_a_startd_does_not_load_the_submit_language():
    code = "import sys, kuntur_jobspec.arguments, kuntur_jobspec.transfers; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "kuntur_jobspec.submit" not in loaded
    assert "kuntur_config" not in loaded
