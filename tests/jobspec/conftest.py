import pytest

from kuntur_classad import InputError
from kuntur_config import load_config
from kuntur_jobspec import SubmitContext, check_submission, read_submit


class Desk:
    """A directory to submit from, with a program in it."""

    def __init__(self, path):
        self.path = path
        self.environ = {}
        self.knobs = {"ARCH": "X86_64", "OPSYS": "LINUX", "FILESYSTEM_DOMAIN": "example.org"}
        self.write("run.sh", "#!/bin/sh\n")

    def write(self, name, content="data\n"):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o755)
        return path

    @property
    def config(self):
        return load_config(None, environ={f"_CONDOR_{k}": v for k, v in self.knobs.items()})

    @property
    def context(self):
        return SubmitContext(self.path, "ann", self.environ, self.config)

    def read(self, text, **options):
        """Line 1 names the program, so `text` starts on line 2."""
        text = f"executable = run.sh\n{text}\n"
        return read_submit(text, source="job.sub", context=self.context, **options)

    def jobs(self, text, **options):
        return list(self.read(text, **options).jobs(1))

    def job(self, text, **options):
        (job,) = self.jobs(f"{text}\nqueue", **options)
        return job

    def column(self, attribute, text, **options):
        return [job.get(attribute) for job in self.jobs(text, **options)]

    def refusal(self, text, **options):
        with pytest.raises(InputError) as caught:
            self.jobs(text, **options)
        return caught.value.diagnostic

    def told(self, text, machines=None, **options):
        """All that `kuntur submit` says of a file that the language accepts."""
        submit_file = self.read(text, **options)
        jobs = submit_file.jobs(1)
        return [*submit_file.warnings, *check_submission(submit_file, jobs, machines)]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
