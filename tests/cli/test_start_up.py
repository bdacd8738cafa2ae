"""A command loads only what it uses. Each module named here would add milliseconds to it."""

import subprocess
import sys

PROGRAM = """
import sys
from kuntur_cli import condor, main
status = (condor if sys.argv[1].startswith("condor_") else main).main(sys.argv[1:])
print("\\n", status, *sys.modules)
"""
NEVER = {"aiohttp", "nats.js", "importlib.metadata", "numpy", "rich", "psutil", "orjson"}
ONLY_TO_SUBMIT = {"kuntur_classad.syntax", "kuntur_config", "kuntur_jobspec.submit"}
SUBMITTING = ("submit job.sub", "condor_submit job.sub")
ASKING = (
    *("q", "q --attributes ProcId,Cmd", "status", "rm 1", "history", "wait 1"),
    *("condor_q", "condor_q -af Cmd", "condor_status -af Name", "condor_rm 2", "condor_history"),
)


def test_commands_load_only_what_they_use(pool):
    (pool.work / "job.sub").write_text("executable = /bin/true\nhold = true\nlog = log\nqueue\n")
    for command in (*SUBMITTING, *ASKING):
        argv = [sys.executable, "-c", PROGRAM, *command.split()]
        said = subprocess.check_output(argv, cwd=pool.work, env=pool.environ, text=True, timeout=60)
        status, *modules = said.splitlines()[-1].split()
        assert status == ("1" if command == "wait 1" else "0"), command
        unwanted = NEVER if command in SUBMITTING else NEVER | ONLY_TO_SUBMIT
        assert not unwanted.intersection(modules), command
