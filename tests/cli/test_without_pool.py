"""What needs no running pool: help, wrong usage, eval and dry runs."""

import io
import json
import re
import shlex
import subprocess
import sys
from itertools import takewhile

import pytest

from kuntur.selection import select
from kuntur_cli.commands import COMMANDS, load_command
from kuntur_cli.main import main
from kuntur_cli.table import Column, print_table
from kuntur_pool.directory import account_name
from kuntur_pool.serving import installed_services


@pytest.fixture
def kuntur(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUNTUR_POOL", str(tmp_path / "pool"))

    def run(*argv, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = main(list(argv))
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_a_valid_example_of_every_command_and_verb(kuntur, name):
    status, out, _ = kuntur(name, "--help")
    assert status == 0
    assert f"Example:\n  kuntur {name}" in out
    parser, _ = load_command(name)
    assert "  " not in parser.description, "paragraphs are filled, which ruins columns"
    lines = re.findall(rf"^  kuntur {name}\b(.*)", out.partition("Example:")[2], re.MULTILINE)
    words = [takewhile(lambda word: word not in ("|", ">", "<"), shlex.split(x)) for x in lines]
    examples = [parser.read(list(argv)) for argv in words]
    for action in parser._actions:
        assert action.help or not action.option_strings
        for verb in action.choices if action.dest == "verb" else ():
            assert verb in [example.verb for example in examples]
            assert kuntur(name, verb, "--help")[:2] == (0, out)


@pytest.mark.parametrize("name", ["serve", "health", "config"])
def test_commands_offer_the_services_that_there_are(name):
    [service] = [it for it in load_command(name)[0]._actions if it.dest == "service"]
    assert set(service.choices) == installed_services().names


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        ([], "usage: kuntur"),
        (["stauts"], "did you mean 'status'?"),
        (["q", "JobStatus == 5"], "--constraint"),
        (["q", "1.x"], "'1.x' is not a job id"),
        (["q", "9" * 30], "is not a job id"),
        (["q", "--limit", "-1"], "is not a count"),
        (["q", "--schedd", "x" * 5000], "a schedd cannot be named"),
        (["wait", "alice"], "'alice' is not a job id"),
        (["wait", "1", "--timeout", "nan"], "is not a duration"),
        (["rm"], "name the jobs to remove"),
        (["rm", ""], "is not a job id"),
        (["rm", "--all", "3"], "--all cannot go with"),
        (["run", "--"], "no command to run"),
        (["submit", "a.sub", "b.sub"], "'b.sub' is not a setting"),
        (["events", "--type", "hold"], "job.held"),
        (["events", "--since", "2030-13-01"], "is not a time"),
        (["events", "--since", "yesterday"], "an age (90s"),
        (["events", "--since", "600"], "an age (90s"),
    ],
)
def test_wrong_usage_exits_2(kuntur, argv, words):
    status, out, err = kuntur(*argv)
    assert (status, out) == (2, "")
    assert words in err


@pytest.mark.parametrize(
    "command", ["q", "history", "status", "wait 1", "rm 1", "events -f", "run true"]
)
def test_stopped_pool_is_one_error(kuntur, command):
    status, out, err = kuntur(*command.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "is not running" in err


@pytest.mark.parametrize("command", ["q", "history", "status", "rm", "events", "ps"])
def test_bad_constraint_is_shown_with_its_column(kuntur, command):
    status, _, err = kuntur(command, "--constraint", "Cpus > > 1")
    assert status == 1
    assert "    Cpus > > 1\n           ^" in err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "cannot read 'a.sub'"),
        (b"\x7fELF\0\0", "not a text file"),
        (b"\xff\x1b[2J\n", "a.sub:1"),
    ],
)
def test_bad_file_is_refused_before_the_pool_is_asked(kuntur, tmp_path, content, words):
    if content:
        (tmp_path / "a.sub").write_bytes(content)
    status, _, err = kuntur("submit", "a.sub")
    assert status == 1
    assert words in err
    assert "\x1b" not in err


@pytest.mark.parametrize("line", ["MEMORY = 4GB", "LOG_LEVEL = info"])
def test_a_comment_after_a_knob_is_named_as_the_cause(kuntur, tmp_path, line):
    (tmp_path / "a.conf").write_text(f"{line} # a note\n")
    status, _, err = kuntur("config", "check", "a.conf")
    assert (status, "starts a comment only" in err) == (1, True)


def test_dry_run_prints_whole_ads_and_touches_nothing(kuntur, tmp_path):
    text = b"executable = /bin/echo\narguments = $(x) $(Process)\nlog = log\n+A = 1\nqueue 2\n"
    _, out, _ = kuntur("submit", "-", "--dry-run", "x=y", "--json", "-a", "+A=2", stdin=text)
    seen = [(a["ClusterId"], a["ProcId"], a["Owner"], a["Args"], a["A"]) for a in json.loads(out)]
    assert seen == [(1, n, account_name(), f"y {n}", 2) for n in range(2)]
    assert not list(tmp_path.iterdir())


def test_eval_reads_ads_from_brackets_and_files(kuntur, tmp_path):
    (tmp_path / "slot.ad").write_text("Memory = 4096\n")
    result = kuntur("eval", "TARGET.Memory / N", "--my", "[N = 4]", "--target", "slot.ad")
    assert result == (0, "1024\n", "")


def test_an_id_as_text_is_not_taken_apart():
    assert select("12").clusters == (12,)


def test_eval_does_not_load_the_bus():
    code = "import sys, kuntur_cli.main as m; m.main(['eval', '1']); print('nats' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\nFalse\n"


def test_a_table_is_aligned_whatever_its_cells_hold(capsys):
    columns = [Column("A", str), Column("N", lambda row: "9" * len(row), True), Column("B", str)]
    print_table(columns, ["%s", "日本語"])
    assert capsys.readouterr().out == "A         N  B\n%s       99  %s\n日本語  999  日本語\n"
