"""What any release stored opens whole. The keys in these archives guard nothing."""

import json
import subprocess

import pytest

from kuntur_proto.wire import FORMAT_VERSION
from tests.stored.make import FOLDER, contents


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_pool_opens_whole_and_takes_new_jobs(make_pool, version):
    pool = make_pool(up=False)
    folder = pool.directory.path.parent
    archive = FOLDER / f"pool-{version}.tar.xz"
    subprocess.run(["tar", "--no-same-owner", "-xf", archive, "-C", folder], check=True)
    stored = json.loads((folder / "expected.json").read_text())
    assert {job["JobStatus"] for job in stored["queue"] + stored["history"]} == {1, 2, 3, 4, 5}

    for jobs in (stored["queue"], stored["history"]):
        assert any("RoutedFromJobId" in job for job in jobs)

    found = contents(pool.up())
    for part, items in stored.items():
        assert len(found[part]) == len(items)
        for now, then in zip(found[part], items, strict=True):
            assert is_within(then, now), part
    last = max(job["ClusterId"] for job in stored["history"])
    assert pool.submit("executable = /bin/true\nqueue") == last + 1


def is_within(then, now):
    """A later release may know more about a job, but not less."""
    if isinstance(then, dict):
        return all(key in now and is_within(value, now[key]) for key, value in then.items())
    return then == now
