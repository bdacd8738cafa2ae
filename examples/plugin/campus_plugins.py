"""Three plugins that a site might write. Install them beside Kuntur, and restart the pool."""

import re
import shutil
import zlib

from kuntur.plugins import ERROR, UNDEFINED, Diagnostic


def shard(key, count):
    """`shard("genome-7", 4)` is one of 0 to 3, and the same on every machine."""
    if key is UNDEFINED or count is UNDEFINED:
        return UNDEFINED
    if not (isinstance(key, str) and isinstance(count, int) and count > 0):
        return ERROR
    return zlib.crc32(key.encode(errors="surrogateescape")) % count


def check_project(job):
    """A job need not name a project, but one that it names must be a grant's number."""
    if "Project" in job and not re.fullmatch("[A-Z]{2}-[0-9]{4}", job.string("Project")):
        yield Diagnostic("Project is not a grant's number", hint='write +Project = "AB-1234"')


check_project.reads = ["Project"]


class IdleClass:
    """A job with `+WantIdleClass = true` gets only the CPU time that nothing else wants."""

    def __init__(self, chrt):
        self.chrt = chrt
        self.attributes = {"HasIdleClass": True}

    def takes(self, job):
        return job.boolean("WantIdleClass")

    def wrap(self, job, slot, command):
        return [self.chrt, "--idle", "0", *command]


def probe(config):
    chrt = shutil.which("chrt")
    return IdleClass(chrt) if chrt else None
