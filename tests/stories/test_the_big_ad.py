"""docs/stories/the-big-ad.md, in a pool."""

import re

import pytest

from tests.pool_fixture import ROOT, Pool
from tests.waiting import eventually

PAGE = (ROOT / "docs/stories/the-big-ad.md").read_text()
CONFIG, TRANSLATE, JOB, REFUSAL, WHY = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
NEAR = 'near.FULL_HOSTNAME = node1.example\nnear.HOSTNAME = "node1"\nnear.STARTD_ATTRS = HOSTNAME\n'
ECHO = "sed '1,/^------$/d'"
BAD_HOOKS = {
    "cut": (f"{ECHO} | head -c 10000", "it is cut short at line"),
    "garbled": (f"{ECHO}; echo 'LOC_RANK = 0 + ((Machine =='", "'LOC_RANK = 0 + ((Machine =='"),
    "ownerless": (f"{ECHO} | grep -v ^Owner", "it has no Owner"),
    "stolen": (f"{ECHO}; echo 'Owner = \"eve\"'", "'Owner = \"eve\"': the job belongs to"),
}


def files(size_bytes):
    return ",".join(f'/store/"{n:08}"/\u00e9\\t.root' for n in range(size_bytes // 27))


def job_with(text):
    return JOB.replace("/store/a.root,/store/b.root", text.replace('"', '\\"'))


def is_like(shown, text):
    return re.match(".*".join(map(re.escape, shown.strip().split("..."))), text)


def copy_of(pool, cluster):
    constraint = f'RoutedFromJobId == "{cluster}.0"'
    return eventually(lambda: pool.json("history", "--constraint", constraint), 100)[0]


def install(pool, name, text):
    (path := pool.work / name).write_text(text)
    path.chmod(0o755)


@pytest.fixture(scope="module")
def pool(tmp_path_factory, nats_program):
    folder = tmp_path_factory.mktemp("big-ad")
    pool = Pool(folder, CONFIG.replace("/opt/loc", str(folder / "work")))
    install(pool, "translate", TRANSLATE)
    install(pool, "update", "#!/bin/sh\n")
    install(pool, "finalize", f"#!/bin/sh\ncat >> {pool.work}/finalized\necho 'Done = true'\n")
    (pool.directory.config_folder / "60-machines.conf").write_text(NEAR)
    try:
        pool.up().spawn("serve", "startd", "--name", "near")
        eventually(lambda: len(pool.json("status")) == 2, 120)
        yield pool
    finally:
        pool.close()


def test_ten_megabytes_go_through_everything_byte_for_byte(pool):
    text = files(10_000_000)
    cluster = pool.submit(job_with(text).replace("queue", "hold = true\nqueue"))
    intact = [pool.json("q", cluster)[0]["INPUT_FILES"] == text]
    pool.kuntur("release", cluster)
    pool.kuntur("wait", cluster, "--timeout", 100)
    [source] = pool.json("history", cluster)
    copy = copy_of(pool, cluster)
    intact += [ad["INPUT_FILES"] == text for ad in (source, copy)]
    line = 'INPUT_FILES = "' + text.replace('"', '\\"') + '"'
    finalized = (pool.work / "finalized").read_text().split("\n")
    assert (intact, finalized.count(line)) == ([True] * 3, 2)
    assert (source["ExitCode"], source["Done"], "LOC_RANK" in source) == (0, True, False)
    assert (copy["Locality_Route"], copy["RouteName"]) == (True, "Locality")
    assert copy["MATCH_EXP_Where"] == "node1.host"


def test_the_hooks_rank_decides_where_the_copy_runs(pool):
    for rank, where in (("-LOC_RANK", "Undefined.host"), ("LOC_RANK", "node1.host")):
        cluster = pool.submit(JOB.replace("LOC_RANK", rank))
        assert copy_of(pool, cluster)["MATCH_EXP_Where"] == where


def test_past_the_limit_a_job_is_refused_with_its_size_and_largest_attribute(pool):
    (pool.work / "big.sub").write_text(job_with("x" * 17_000_000))
    done = pool.kuntur("submit", "big.sub", check=False)
    assert done.returncode == 1
    assert is_like(REFUSAL, done.stderr)
    assert re.search(r"has 17,00\d,\d{3} bytes.* with 17,000,000\n", done.stderr)


def test_bad_output_leaves_the_job_as_it_was_until_the_hook_is_mended(pool):
    cases = "".join(
        f'*\'Fault = "{name}"\'*) echo "$ad" | {body};;\n' for name, (body, _) in BAD_HOOKS.items()
    )
    hook = f"#!/bin/bash\nad=$(cat)\necho 'the catalogue is slow' >&2\ncase $ad in\n{cases}"
    install(pool, "translate", f'{hook}*) echo "$ad" | {ECHO};;\nesac\n')
    queue = f'+Fault = "$(fault)"\nhold = true\nqueue fault in ({" ".join(BAD_HOOKS)})'
    cluster = pool.submit(job_with(files(20_000)).replace("queue", queue))
    before, router = pool.json("q", cluster), pool.pid("job-router")
    pool.kuntur("release", cluster)

    def why(proc):
        said = pool.kuntur("why", f"{cluster}.{proc}").stdout
        return "could not take it" in said and " ".join(said.split())

    for proc, (_, words) in enumerate(BAD_HOOKS.values()):
        said = eventually(lambda proc=proc: why(proc))
        assert f"the translate hook {pool.work}/translate" in said
        for part in ("exited with status 0", words, "its stderr: the catalogue is slow"):
            assert part in said
    assert is_like(WHY.replace("/opt/loc", str(pool.work)), why(0))
    pool.kuntur("wait", pool.submit(JOB), "--timeout", 100)
    for was, now in zip(before, pool.json("q", cluster), strict=True):
        changed = {name for name, value in was.items() if now.get(name) != value}
        assert all(re.search("Status|Hold", name) for name in changed)
        assert (now["JobStatus"], now["NumJobStarts"]) == (1, 0)
        assert not {"LOC_RANK", "RoutedToJobId", "Managed"} & set(now)

    install(pool, "translate", TRANSLATE)
    pool.kuntur("wait", cluster, "--timeout", 100)
    assert pool.pid("job-router") == router


def test_the_check_only_notes_that_use_procd_is_not_needed(pool):
    done = pool.kuntur("config", "check")
    said = done.stdout + done.stderr
    assert "note: Kuntur does not need JOB_ROUTER.USE_PROCD" in said
    assert "warning:" not in said
