"""Watching the queue, completion and colour."""

import json
import os
import pty
import shutil
import signal
import subprocess
import termios

import pytest

from kuntur_cli.commands import COMMANDS, load_command
from kuntur_cli.main import main
from tests.pool_fixture import KUNTUR

HELD = "executable = /bin/true\nhold = true\nqueue 30"


def read_until(descriptor, wanted):
    seen = b""
    while wanted not in seen:
        seen += os.read(descriptor, 1 << 16)
    return seen


def heed_ctrl_c():
    """The tests may have been started by a shell that ignores it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_watch_prints_each_change_once_into_a_pipe(shared):
    cluster = shared.submit(HELD)
    watch = shared.spawn(
        "q", cluster, "--watch", "--json", "--attributes", "ProcId", preexec_fn=heed_ctrl_c
    )

    def listing():
        lines = [watch.stdout.readline()]
        while lines[-1] not in ("]\n", "[]\n", ""):
            lines.append(watch.stdout.readline())
        return json.loads("".join(lines))

    assert len(listing()) == 30
    shared.kuntur("edit", cluster, "Unshown", "1")
    shared.kuntur("rm", cluster)
    while jobs := listing():
        assert len(jobs) < 30
    watch.send_signal(signal.SIGINT)
    assert (watch.wait(30), watch.stderr.read()) == (130, "")


def test_watch_redraws_what_fits_a_terminal(shared):
    cluster, (screen, terminal) = shared.submit(HELD), pty.openpty()
    termios.tcsetwinsize(terminal, (10, 40))
    environ = shared.environ | {"TERM": "xterm", "LINES": "", "COLUMNS": ""}
    watch = shared.spawn("q", cluster, "-w", stdout=terminal, env=environ)
    frame = read_until(screen, b"\x1b[J").partition(b"\x1b[H")[2].decode()
    lines = frame.split("\x1b[K\r\n")[:-1]
    assert (len(lines), lines[-2:]) == (9, ["... 26 more lines", "30 jobs: 30 held"])
    assert max(map(len, lines)) < 40
    shared.kuntur("rm", cluster)
    read_until(screen, b"No jobs in the queue match.")
    watch.terminate()
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("variables", "is_coloured"),
    [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_is_only_for_a_terminal_that_wants_it(variables, is_coloured):
    screen, terminal = pty.openpty()
    environ = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    subprocess.run([KUNTUR, "stauts"], stderr=terminal, env=environ)
    assert (b"\x1b[" in read_until(screen, b"did you mean")) == is_coloured
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("name", COMMANDS)
def test_no_command_colours_a_pipe(name, capsys):
    assert main([name, "--no-such-option"]) == 2
    said = "".join(capsys.readouterr())
    assert "error: " in said
    assert "\x1b" not in said


def script(shell, capsys, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    assert main(["completion", shell]) == 0
    (tmp_path / "script").write_text(capsys.readouterr().out)
    return tmp_path / "script"


def expectations():
    yield "kuntur ", set(COMMANDS)
    yield "kuntur config ", {"check", "get", "reload"}
    for name in COMMANDS:
        options = [o for action in load_command(name)[0]._actions for o in action.option_strings]
        yield f"kuntur {name} --", {option for option in options if option.startswith("--")}


ASK = {
    "bash": """COMP_WORDS=({line}""); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); COMPREPLY=()
        _shtab_kuntur; printf '%s\\n' "${{COMPREPLY[@]}}" """,
    "fish": "complete -C '{line}'",
}


@pytest.mark.parametrize("shell", ASK)
def test_the_shell_completes_every_command_and_option(shell, capsys, tmp_path):
    file, cases = script(shell, capsys, tmp_path), dict(expectations())
    asked = "".join(f"{ASK[shell].format(line=line)}\necho ====\n" for line in cases)
    done = subprocess.run([shell, "-c", f"source {file}\n{asked}"], capture_output=True, text=True)
    for (line, wanted), offered in zip(cases.items(), done.stdout.split("====")[:-1], strict=True):
        assert wanted <= set(offered.split()), line


def test_the_script_for_zsh_is_sound_and_has_every_command_and_option(capsys, tmp_path):
    file = script("zsh", capsys, tmp_path)
    subprocess.run(["zsh", "-n", file], check=True)
    text = file.read_text()
    assert all(word in text for _, words in expectations() for word in words)
