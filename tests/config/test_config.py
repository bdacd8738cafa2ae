import os
import subprocess
import sys

import pytest

from kuntur_classad import ClassAd, InputError
from kuntur_config import host, load_config
from kuntur_config.knob import Kind
from kuntur_config.knobs import KNOBS, find_knob


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_files_are_read_in_order_and_then_the_environment(tmp_path):
    files = {"20-b.conf": "A = $(A) b", "10-a.conf": "A = a", ".30.conf": "A =", "40.conf~": "A ="}
    write(tmp_path / "config.d", files)
    config = load_config(tmp_path, environ={"_condor_a": "$(A) c"})
    assert config.text("A") == "a b c"
    assert str(config.origin("A")) == "environment variable _condor_a"
    assert config.text("EXECUTE") == f"{tmp_path}/execute"
    assert config.warnings == []


def test_a_file_that_only_htcondor_would_read_is_pointed_out(tmp_path):
    files = {"a.conf": "include : shared", "shared": "A = 1", "50-local.config": "B = 1"}
    write(tmp_path / "config.d", files)
    [warning] = load_config(tmp_path, environ={}).warnings
    assert warning.place.source.endswith("50-local.config")


def test_a_missing_directory_gives_defaults_that_are_all_valid(tmp_path):
    config = load_config(tmp_path / "none", environ={})
    assert list(config.defined()) == []
    assert config.integer("MachineMaxVacateTime") == 600
    assert config.origin("NUM_CPUS") is None
    for knob in KNOBS.values():
        if knob.default != "" and knob.kind in (Kind.INTEGER, Kind.REAL):
            assert config.real(knob.name) >= knob.low
        elif knob.default and knob.kind is Kind.EXPRESSION:
            config.expression(knob.name).check()


def test_a_service_reads_its_own_settings_first(load):
    text = "A = 1\nJOB_ROUTER.A = $(A) 2\nnorth.A = $(A) 3\nJOB_ROUTER.OnlyHere = x"
    assert load(text).text("A") == "1"
    config = load(text, subsystem="job-router", local_name="North")
    assert (config.text("A"), config.origin("A").line) == ("1 2 3", 3)
    assert list(config.defined()) == ["A", "OnlyHere"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("MEMORY", "2 GB", 2048),
        ("MEMORY", "1.5gib", 1536),
        ("DISK", "2GiB", 2 << 20),
        ("MAX_HISTORY_LOG", "10 Mb", 10 << 20),
        ("NUM_CPUS", "max({1, 15 / 2.0})", 7),
        ("CLAIM_WORKLIFE", "", 1200),
        ("UPDATE_INTERVAL", "5 * $(MINUTE)", 300),
    ],
)
def test_integer(load, name, text, expected):
    assert load(f"{name} = {text}").integer(name) == expected


def test_booleans_lists_and_expressions(load):
    config = load('A = Yes\nB = 1 > 2\nL = a,b  c,\nSTART = no\nRANK = Dir == "C:\\temp"\nC = $(L)')
    assert (config.boolean("A"), config.boolean("B"), config.boolean("Unset")) == (
        True,
        False,
        False,
    )
    assert (config.names("C"), config.raw("C")) == (["a", "b", "c"], "$(L)")
    assert config.expression("START").evaluate() is False
    assert config.expression("RANK").evaluate(ClassAd({"Dir": "C:\\temp"})) is True
    assert config.expression("Unset") is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0", "at least 1 seconds"),
        ("5 minutes", "a number of seconds"),
        ("2 GB", "a number of seconds"),
        ('real("INF")', "a number"),
    ],
)
def test_a_bad_value_is_refused_at_its_line(load, text, words):
    with pytest.raises(InputError, match=rf"site.conf:2: .*{words}"):
        load(f"\nUPDATE_INTERVAL = {text}").integer("UPDATE_INTERVAL")


def test_a_random_value_is_drawn_once(load):
    config = load("A = $RANDOM_INTEGER(0, 1000000000)")
    assert config.integer("A") == config.integer("a")


def test_the_most_specific_family_of_knobs_has_a_name():
    assert find_knob("submit_requirement_x_is_warning").kind is Kind.BOOLEAN
    assert find_knob("SUBMIT_REQUIREMENT_NAMES").kind is Kind.LIST
    assert find_knob("SLOT_TYPE_x") is None


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/pod/box\n",
            "sys/fs/cgroup/pod/cpu.max": "150000 100000\n",
            "sys/fs/cgroup/pod/memory.max": f"{256 << 20}\n",
            "sys/fs/cgroup/pod/box/cpu.max": "max 100000\n",
            "sys/fs/cgroup/pod/box/memory.max": "max\n",
        },
        {
            "proc/self/cgroup": "3:cpu,cpuacct:/docker/1\n2:memory:/docker/1\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "50000\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{256 << 20}\n",
        },
    ],
    ids=["v2", "v1"],
)
def test_detection_respects_a_container(tmp_path, files):
    write(tmp_path, files)
    assert (host.cpus(tmp_path), host.memory_mib(tmp_path)) == (1, 256)


def test_detection_respects_the_affinity_mask():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert load_config(None, environ={}).integer("NUM_CPUS") == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_hosts_file_completes_the_name(tmp_path):
    write(
        tmp_path, {"etc/hosts": "# 10.0.0.9 n1.old\n10.0.0.1 n10.site n10\n10.0.0.2 n1.site n1\n"}
    )
    assert host.full_hostname("n1", tmp_path) == "n1.site"
    assert host.full_hostname("n2", tmp_path) == "n2"


def test_a_plain_load_imports_nothing_slow():
    program = """if True:
        import sys, kuntur_config
        kuntur_config.load_config(None).text("UID_DOMAIN")
        print(*sys.modules)"""
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"importlib.metadata", "subprocess", "socket"} & set(modules)
