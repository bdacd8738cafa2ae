"""The script that runs a job at a site, under this machine's shells."""

import subprocess

import pytest

from kuntur_classad import ClassAd
from kuntur_job_router.backends.script import read_exit, results, script_for
from kuntur_job_router.deputy import workdirs
from kuntur_jobspec.arguments import quote_arguments, quote_environment
from kuntur_proto.jobs import Exited


@pytest.fixture(params=["sh", "bash"])
def run(request, tmp_path):
    def run(text, name="job", **attributes):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        (tmp_path / "scratch" / name).write_text(f"#!/bin/sh\n{text}\n")
        ad = ClassAd({"Cmd": f"/from/{name}", "Iwd": "/from", "Out": "out", **attributes})
        (tmp_path / "run").write_bytes(script_for(ad))
        subprocess.run([request.param, "run"], cwd=tmp_path, capture_output=True)
        return workdirs.answer(workdirs.BarStart(str(tmp_path)))

    return run


def test_any_text_reaches_the_program(run, tmp_path):
    words = ["two\nlines\r\n", "$(touch ran)", "{command}", "\udcff", "\\"]
    environment = quote_environment({"-u": "x", "PATH": "/nowhere", "code": "'\n"})
    text = 'printf "[%s]" "$@" "$PATH" "$code"'
    run(text, "-a=b $c", Arguments=quote_arguments(words), Environment=environment)
    said = (tmp_path / "returned/_condor_stdout").read_bytes().decode(errors="surrogateescape")
    assert said == "".join(f"[{word}]" for word in (*words, "/nowhere", "'\n"))


@pytest.mark.parametrize(
    ("text", "exited"),
    [
        ("exit 0", Exited(0)),
        ("echo Killed >&2; exit 137", Exited(137)),
        ("kill -TERM $$", Exited(signal=15)),
        ("ulimit -c 0; kill -SEGV $$", Exited(signal=11)),
    ],
)
def test_a_signal_is_told_from_an_exit_code(run, text, exited):
    assert read_exit(run(text).exit)[0] == exited


def test_told_to_stop_the_script_outlives_the_program_and_records_no_exit(run, tmp_path):
    assert not run(f"kill -TERM $PPID; sleep 0.2; kill -0 $PPID && touch {tmp_path}/kept").exit
    assert (tmp_path / "kept").exists()


def test_new_changed_and_renamed_files_come_back(run, tmp_path):
    (tmp_path / "scratch").mkdir()
    for name in ("same", "changed", "moved"):
        (tmp_path / "scratch" / name).write_text("old")
    run("printf new >changed; mv moved there; ln -s same .link; touch -t 199901010000 ./-old")
    returned = {path.name: path.read_text() for path in (tmp_path / "returned/new").iterdir()}
    assert returned == {"changed": "new", "there": "old", ".link": "old", "-old": ""}


def test_without_transfer_the_job_runs_in_its_own_directory(run, tmp_path):
    shared = {"ShouldTransferFiles": "NO", "Cmd": "/bin/pwd", "Iwd": str(tmp_path)}
    assert read_exit(run("", **shared).exit)[0] == Exited(0)
    assert (tmp_path / "out").read_text() == f"{tmp_path}\n"


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({"ShouldTransferFiles": "NO", "Iwd": "/no/$such"}, "there is no directory /no/$such"),
        ({"TransferOut": False, "Out": "/no/out"}, "/no/out"),
    ],
)
def test_a_job_that_cannot_start_says_why(run, attributes, said):
    assert said in run("", **attributes).fault


def test_a_copy_that_arrives_after_it_was_given_up_does_not_run(run, tmp_path):
    workdirs.answer(workdirs.BarStart(str(tmp_path)))
    assert not run(f"touch {tmp_path}/ran").started
    assert not (tmp_path / "ran").exists()


def test_on_success_keeps_back_all_but_the_streams_of_a_failure():
    ad = ClassAd(
        {"Iwd": "/", "Out": "o", "TransferOutput": "a", "WhenToTransferOutput": "ON_SUCCESS"}
    )
    assert [source.name for source, _ in results(ad, Exited(0))] == [b"_condor_stdout", b"a"]
    assert [source.name for source, _ in results(ad, Exited(1))] == [b"_condor_stdout"]


@pytest.mark.parametrize("asked", [{"WantDocker": True}, {"TransferInput": "https://a/b"}])
def test_what_the_script_cannot_do_is_refused(asked):
    with pytest.raises(ValueError, match=r"container|URLs"):
        script_for(ClassAd({"Cmd": "/job", "Iwd": "/", **asked}))
