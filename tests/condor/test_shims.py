import os

from kuntur_cli.condor import COMMANDS
from tests.pool_fixture import command


def write(folder, *options):
    return command(["shims", folder, *options], folder.parent, dict(os.environ), check=False)


def test_commands_are_written_and_can_be_written_again(tmp_path):
    folder = tmp_path / "it's new"
    assert write(folder).returncode == write(folder).returncode == 0
    names = {path.name for path in folder.iterdir()}
    assert names == {*COMMANDS, *(f"condor_ce_{name[7:]}" for name in COMMANDS)}
    assert all(os.access(folder / name, os.X_OK) for name in names)


def test_a_real_command_is_never_replaced(tmp_path):
    (tmp_path / "condor_q").write_bytes(b"\x7fELF")
    done = write(tmp_path)
    assert done.returncode == 1
    assert "condor_q exists, and Kuntur did not write it" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["condor_q"]
