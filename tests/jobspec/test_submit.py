import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur_classad import ClassAd, Expr, is_true
from tests.jobspec.conftest import Desk


def test_only_what_differs_is_a_column(desk):
    text = "arguments = $(Process)\noutput = o.$(Cluster)\n+Same = $INT($(Process) * 0)\nqueue 3"
    submit_file = desk.read(text)
    for cluster in (7, 8):
        table = submit_file.jobs(cluster)
        assert (table.columns, table.rows) == (("Args",), [("0",), ("1",), ("2",)])
        assert (table.shared["Out"], table.shared["Same"]) == (f"o.{cluster}", 0)
        assert not {"ClusterId", "ProcId", "Owner", "User", "QDate"} & set(table.shared)


def test_equal_values_of_different_types_stay_apart(desk):
    values = desk.column("A", "+A = $(x)\nqueue x in (1 1.0 true)")
    assert list(map(type, values)) == [int, float, bool]


CHOICES = {
    "request_memory": ["", "1", "2GB", "undefined", "Other * 2"],
    "request_gpus": ["", "0", "1"],
    "gpus_minimum_memory": ["", "1G", "2G"],
    "should_transfer_files": ["", "YES"],
    "output": ["", "a", "b"],
    "stream_output": ["", "true"],
    "arguments": ["", "a", '"b"'],
    "hold": ["", "true"],
    "max_retries": ["", "1"],
    "retry_until": ["", "3", "4"],
    "requirements": ["", 'Arch == "arm"'],
    "MY.RequestFoo": ["1", "true", "1.0"],
}
ROW = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in CHOICES.items()})


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(ROW, min_size=2, max_size=5))
def test_jobs_built_together_are_what_each_would_be_alone(rows):
    circumstances = ("EnteredCurrentStatus", "OnExitRemovePlace")

    def plain(job):
        return {n: (v, type(v)) for n, v in job.items() if n not in circumstances}

    with tempfile.TemporaryDirectory() as directory:
        desk = Desk(Path(directory))
        texts = ["\n".join(f"{name} = {value}" for name, value in row.items()) for row in rows]
        alone = [plain(desk.job(text)) for text in texts]
        statements = "\n".join(f"{text}\nqueue" for text in texts)
        assert list(map(plain, desk.jobs(statements))) == alone
        desk.write("rows", "\n".join("\x1f".join(map(row.get, CHOICES)) for row in rows))
        assert list(map(plain, desk.jobs(f"queue {','.join(CHOICES)} from rows"))) == alone


def test_each_job_draws_its_own_random_number(desk):
    assert len(set(desk.column("Args", "arguments = $RANDOM_INTEGER(0, 999999999)\nqueue 20"))) > 1


@pytest.mark.parametrize("size", ["2 GB", "2GiB", "2g", "2048", "2048 MiB", "2.0G", "2\u00a0GB"])
def test_sizes_as_people_write_them(desk, size):
    assert desk.job(f"request_memory = {size}")["RequestMemory"] == 2048


def test_yes_and_no_are_truth_values(desk):
    job = desk.job("HOLD = Yes\ntransfer_executable = no")
    assert (job["JobStatus"], job["TransferExecutable"]) == (5, False)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("requirements = OpSys == \u201cLINUX\u201d", "U+201C"),
        ("+A = 1\u00a0+ 2", "U+00A0"),
        ("priority = \u22125", "U+2212"),
        ("request_memory = 2 GBytes", "not a size"),
        ("request_memory = 2GB # enough", "starts a comment only"),
        ("request_cpus = 2 # enough", "starts a comment only"),
        ("executable = run.sh # mine", "starts a comment only"),
        ("hold = true # for now", "starts a comment only"),
        ("queue 2 # twice", "starts a comment only"),
        ("requirements = a) || (b", "job.sub:2"),
        ("requirements = Requirements && true", "$(requirements)"),
        ("+1st = 1", "name of an attribute"),
        ("universe = vanila", "did you mean 'vanilla'?"),
        ("executable = absent", "No such file"),
        pytest.param("executable = " + "x" * 5000, "too long", id="long-name"),
        ("executable = sh", "PATH is not searched"),
        ("executable = data", "a directory"),
        ("input = absent", "absent"),
        ("transfer_input_files = run.sh data", "commas"),
        ("initialdir = absent", "no directory"),
        ("kill_sig = STOP IT", "no signal"),
        ("arguments = $(a)\na = $(arguments)", "loop"),
    ],
)
def test_refusals_name_line_and_cause(desk, line, words):
    desk.write("data/f")
    desk.environ = {"PATH": "/bin"}
    problem = desk.refusal(f"{line}\nqueue")
    assert problem.place.line == 2
    assert words in str(problem)


@pytest.mark.parametrize("command", ["arguments", "output", "error", "log"])
def test_a_comment_that_joins_a_value_is_pointed_out(desk, command):
    (warning,) = desk.told(f"{command} = a # note\nqueue")
    assert f"are part of '{command}'" in warning.message


def test_a_hash_in_quotes_or_in_a_word_is_no_comment(desk):
    assert not desk.told('arguments = "a # b"\noutput = take#2\nqueue')


def test_an_error_points_into_the_expression(desk):
    place = desk.refusal("rank = Memory * * 2\nqueue").place
    assert place.line_text[place.column - 1 :] == "* 2"
    expanded = desk.refusal("rank = Memory * $(factor)\nqueue")
    assert (expanded.place.line, expanded.place.line_text) == (2, "Memory *")


def test_a_fault_in_one_job_names_the_job(desk):
    desk.write("in.0")
    assert "(in job 1)" in desk.refusal("transfer_input_files = in.$(Process)\nqueue 2").message


def test_inputs_may_be_promised(desk):
    assert desk.told("input = later\nskip_filechecks = true\nqueue") == []


def test_inputs_are_measured_in_the_job_s_directory(desk):
    desk.write("d/tree/big", b"x" * (3 << 20))
    job = desk.job("initialdir = d\ntransfer_input_files = tree/\nlog = l")
    assert (job["TransferInputSizeMB"], job["DiskUsage"]) == (4, 3073)
    assert (job["Cmd"], job["UserLog"]) == (f"{desk.path}/run.sh", f"{desk.path}/d/l")
    assert sorted(p.name for p in (desk.path / "d").iterdir()) == ["tree"]


def test_full_paths_start_from_each_job_s_directory(desk):
    desk.write("a/f")
    desk.write("b/f")
    for names in ("a", "ab"):
        text = f"arguments = $Ff(f)\nqueue initialdir in {','.join(names)}"
        assert desk.column("Args", text) == [f"{desk.path}/{name}/f" for name in names]


def test_limits_on_materializing_are_attributes(desk):
    job = desk.job("max_idle = 2 * 5\nmax_materialize = 20")
    assert (job["JobMaterializeMaxIdle"], job["JobMaterializeLimit"]) == (10, 20)
    assert "at least 1" in desk.refusal("max_idle = 0\nqueue").message


def test_gpu_limits_choose_among_a_machine_s_gpus(desk):
    job = desk.job("request_gpus = 1\ngpus_minimum_capability = 8.0\ngpus_minimum_memory = 16GB")
    machine = {"Arch": "X86_64", "OpSys": "LINUX", "Memory": 999, "Disk": 1 << 30}

    def fits(gpu):
        gpus = {"HasFileTransfer": True, "AvailableGPUs": Expr("{G}"), "G": Expr(gpu)}
        return is_true(job.evaluate("Requirements", ClassAd(machine | gpus)))

    assert fits("[Capability = 8.6; GlobalMemoryMb = 20000]")
    assert not fits("[Capability = 8.6; GlobalMemoryMb = 8000]")
    assert not fits("[Capability = 7.5; GlobalMemoryMb = 20000]")


def test_the_site_s_defaults_and_additions(desk):
    desk.knobs |= {
        "JOB_DEFAULT_REQUESTMEMORY": "1G",
        "SUBMIT_ATTRS": "Site, +JobPrio",
        "Site": '"north"',
        "JobPrio": "-1",
        "APPEND_REQUIREMENTS": "TARGET.Healthy",
        "APPEND_RANK": "2",
    }
    job = desk.job("priority = 9\nrank = 1")
    assert (job["RequestMemory"], job["Site"], job["JobPrio"]) == (1024, "north", -1)
    assert job.evaluate("Rank") == 3
    assert "healthy" in job["Requirements"].references().target


def test_the_site_s_templates(desk):
    desk.knobs |= {"SUBMIT_TEMPLATE_NAMES": "Big", "SUBMIT_TEMPLATE_Big": "request_cpus = $(1:8)"}
    text = "use template : big\nqueue\nuse TEMPLATE : Big(2)\nqueue"
    assert desk.column("RequestCpus", text) == [8, 2]
    assert "has Big" in desk.refusal("use template : Small\nqueue").hint


def test_a_site_can_insist_on_units(desk):
    desk.knobs["SUBMIT_REQUEST_MISSING_UNITS"] = "error"
    assert "means KB" in desk.refusal("request_disk = 100\nqueue").message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ouptut = o\nqueue", "did you mean 'output'?"),
        ("queue\noutput = o", "after the last queue statement"),
        ("require_gpus = true\nqueue", "needs 'request_gpus'"),
        ("queue name in (a b)", "'name' is never used"),
    ],
)
def test_lines_without_effect_are_pointed_out(desk, text, words):
    (warning,) = desk.told(text)
    assert warning.severity == "warning"
    assert words in str(warning)
