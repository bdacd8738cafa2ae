import pytest

from kuntur_classad import ClassAd
from kuntur_jobspec.checks.lacking import LACKING
from kuntur_jobspec.commands import PLAIN


def machine(**attributes):
    """A partitionable slot that is completely busy."""
    return ClassAd(
        {
            "Arch": "X86_64",
            "OpSys": "LINUX",
            "HasFileTransfer": True,
            "PartitionableSlot": True,
            "MachineResources": "Cpus Memory Disk",
            "LoadAvg": 8.0,
            "Cpus": 0,
            "Memory": 0,
            "Disk": 0,
            "TotalSlotCpus": 8,
            "TotalSlotMemory": 16384,
            "TotalSlotDisk": 1 << 27,
            **attributes,
        }
    )


POOL = [machine(Rack=1), machine(Rack=2, TotalSlotCpus=64, TotalSlotMemory=4096)]
WITH_CUPS = [machine(MachineResources="Cpus Memory Disk Cups", Cups=0, TotalCups=8)]


@pytest.mark.parametrize("machines", [None, POOL])
@pytest.mark.parametrize(
    "name",
    ["requestCUPS", "request_cups", "+RequestCups", "request_cpu", "requst_cpus", "requested_cpus"],
)
def test_eight_cups_are_refused(desk, name, machines):
    (problem,) = desk.told(f"{name} = 8\nqueue", machines)
    assert (problem.severity, str(problem.place)) == ("error", "job.sub:2")
    assert "did you mean request_cpus?" in problem.hint


def test_cups_pass_where_the_pool_has_them(desk):
    assert desk.told("request_cups = 8\nqueue", WITH_CUPS) == []
    assert desk.told("+RequestCups = 8\nqueue", WITH_CUPS) == []
    (ignored,) = desk.told("requestCUPS = 8\nqueue", WITH_CUPS)
    assert (ignored.severity, ignored.hint) == ("warning", "did you mean 'request_cups'?")


def test_a_near_miss_of_the_pool_s_own_resource_is_refused(desk):
    (problem,) = desk.told("request_cupps = 1\nqueue", WITH_CUPS)
    assert "did you mean request_cups?" in problem.hint


def test_cups_pass_as_a_macro(desk):
    assert desk.told("requestCUPS = 8\narguments = $(requestCUPS)\nqueue", POOL) == []
    (warning,) = desk.told("request_cups = 8\narguments = $(request_cups)\nqueue", POOL)
    assert warning.severity == "warning"


@pytest.mark.parametrize("allowed", ["request_cups", "true"])
def test_a_user_can_insist(desk, allowed):
    (problem,) = desk.told("request_cups = 8\nqueue", POOL, settings=[f"allow_near_miss={allowed}"])
    assert problem.severity == "warning"
    assert "no machine" in problem.message


def test_a_site_chooses_between_warning_and_refusal(desk):
    desk.knobs["SUBMIT_NEAR_MISS_IS_ERROR"] = "false"
    assert [p.severity for p in desk.told("request_cups = 8\nqueue", POOL)] == ["warning"]
    desk.knobs["SUBMIT_UNMATCHABLE_IS_ERROR"] = "true"
    assert [p.severity for p in desk.told("request_fpgas = 1\nqueue", POOL)] == ["error"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("request_fpgas = 1", ["request_fpgas", "no machine"]),
        ("request_memory = 8TB", ["request_memory", "8 TB", "16 GB"]),
        ("request_cpus = 2 * 64", ["request_cpus", "128", "is 64"]),
        ("request_memory = MY.lots", ["does not come to a number"]),
        ("requirements = Rack > 2 && true", ["Rack > 2", "Rack runs from 1 to 2"]),
        ('requirements = OpSys == "WINDOWS"', ['OpSys is "LINUX"']),
        ("requirements = HasMatlab", ["no machine has HasMatlab"]),
        ("requirements = TARGET.Memroy > 1", ["'Memroy'", "did you mean 'Memory'?"]),
        ('requirements = regexpp("a", Name)', ["no function regexpp()", "mean 'regexp'?"]),
        ('+Tag = strcatt("a", Owner)', ["no function strcatt()"]),
        ("rank = Memroy", ["did you mean 'Memory'?"]),
        ("request_cpus = 32\nrequest_memory = 8GB", ["together", "Cpus is 8"]),
    ],
)
def test_what_no_machine_could_meet_gets_one_warning(desk, line, words):
    (warning,) = desk.told(f"{line}\nqueue", POOL)
    assert (warning.severity, warning.place.line) == ("warning", 2)
    assert [word for word in words if word not in str(warning)] == []


@pytest.mark.parametrize(
    "line", ['request_memory = "2GB"', "request_cpus = -1", "transfer_output_remaps = a, b"]
)
def test_what_can_work_in_no_pool_is_refused(desk, line):
    (problem,) = desk.told(f"{line}\nqueue")
    assert (problem.severity, problem.place.line) == ("error", 2)


@pytest.mark.parametrize("line", ["request_memory = lots", "request_cpus = two"])
def test_a_word_for_an_amount_is_refused_unless_it_may_be_an_attribute(desk, line):
    (problem,) = desk.told(f"{line}\nqueue", POOL)
    assert (problem.severity, problem.place.line) == ("error", 2)
    assert [problem.severity for problem in desk.told(f"{line}\nqueue")] == ["warning"]
    assert desk.told(f"{line}\n+{line.split()[-1]} = 2\nqueue", POOL) == []


def test_one_greedy_job_among_thousands_is_found(desk):
    desk.write("sizes", "\n".join(map(str, [*range(2, 2000), 20000, 5])))
    (warning,) = desk.told("queue request_memory from sizes", POOL)
    assert "in job 1998" in warning.message


@pytest.mark.parametrize(
    "lines",
    [
        "request_cpus = 64\nrequest_memory = 4GB",
        "requirements = LoadAvg < 0.5 && time() > QDate + 60",
        'requirements = Owner == "ann" && Rack == 2',
        "request_memory = TARGET.TotalSlotMemory / 2",
        "request_gpus = 0\nnotification = never\ncopy_to_spool = false\nuniverse = vanilla",
        "stream_output = false\nperiodic_release = False\non_exit_remove = true",
        "output = a\nqueue\noutput = b\nrank = 1\nrank = $(rank) + 1",
    ],
)
def test_busy_machines_and_harmless_lines_pass_in_silence(desk, lines):
    assert desk.told(f"{lines}\nqueue", POOL) == []


def test_a_command_set_twice(desk):
    (warning,) = desk.told("output = a\nOutput = b\nqueue")
    assert (warning.place.line, "replaces line 2" in warning.message) == (3, True)
    (warning,) = desk.told("output = a\nqueue", settings=["output=b"])
    assert "command line" in warning.message
    assert desk.told("output = a\nqueue", append=["output=b"]) == []


@pytest.mark.parametrize(
    ("content", "severity", "words"),
    [
        (b"#!/bin/sh\r\necho\r\n", "error", "CRLF"),
        (b"\xef\xbb\xbf#!/bin/sh\n", "error", "byte order mark"),
        (b"echo hello\n", "warning", "interpreter line"),
    ],
)
def test_scripts_that_cannot_start(desk, content, severity, words):
    desk.write("run.sh", content)
    (problem,) = desk.told("queue")
    assert (problem.severity, problem.place.line) == (severity, 1)
    assert words in problem.message


def test_output_into_a_directory_that_is_not_there(desk):
    (warning,) = desk.told("output = out/$(Process)\nqueue 3")
    assert f"{desk.path}/out" in warning.message


@pytest.mark.parametrize(
    ("lines", "severity", "words"),
    [
        ("universe = parallel\nmachine_count = 2", "error", "parallel universe"),
        ("universe = local", "error", "local universe"),
        ("container_image = oras://example.org/a.sif", "error", "oras://"),
        ('transfer_output_remaps = "a = https://example.org/a"', "error", "outputs to URLs"),
        ("+InteractiveJob = true", "error", "interactive"),
        ("on_evict_checks = Mine", "warning", "after an eviction"),
        ("notification = error\nnotify_user = ann@example.org", "warning", "mail"),
        ("use_oauth_services = s\ns_oauth_permissions = read", "warning", "credentials"),
    ],
)
def test_what_kuntur_lacks_is_named_once_with_an_alternative(desk, lines, severity, words):
    (problem,) = desk.told(f"{lines}\nqueue", POOL)
    assert (problem.severity, problem.place.line) == (severity, 2)
    assert words in problem.message
    assert problem.hint


def test_every_plain_command_is_supported_harmless_or_lacking():
    supported = "priority log max_idle max_materialize batch_name max_job_retirement_time"
    supported += " preserve_relative_paths submit_event_notes submit_event_user_notes"
    supported += " checkpoint_exit_code transfer_checkpoint_files"
    supported += " job_max_vacate_time kill_sig_timeout"
    policy = """allowed_execute_duration allowed_job_duration leave_in_queue max_retries
        on_exit_hold on_exit_hold_reason on_exit_hold_subcode on_exit_remove periodic_hold
        periodic_hold_reason periodic_hold_subcode periodic_release periodic_remove periodic_vacate
        success_exit_code job_machine_attrs job_machine_attrs_history_length cron_minute cron_hour
        cron_day_of_month cron_month cron_day_of_week"""
    labels = """batch_id dag_node_name dagman_job_id description project_name"""
    moot = """delegate_job_gsi_credentials_lifetime erase_output_and_error_on_restart load_profile
        job_lease_duration run_as_owner want_graceful_removal"""
    # These only qualify another command, which is named.
    details = """arc_ aws_ batch_ container_ docker_ email_ jar_ java_ noop_job_ notify_
        manifest_ remote_grid_ transfer_container"""
    lacking = {name for lack in LACKING for name in lack.attributes.split()}
    silent = {
        command
        for command, plain in PLAIN.items()
        if plain.attribute not in lacking and not command.startswith(tuple(details.split()))
    }
    assert silent - set(f"{supported} {policy} {labels} {moot}".split()) == set()


def test_url_is_warned_of_only_if_no_plugin_here_fetches_it(desk):
    assert desk.told("transfer_input_files = HTTPS://example.org/a, file:///b\nqueue") == []
    (problem,) = desk.told("transfer_input_files = file:///b, osdf:///a\nqueue")
    assert (problem.severity, problem.place.line) == ("warning", 2)
    assert "without a plugin" in problem.message


def test_a_request_may_read_what_the_queue_will_set(desk):
    assert desk.told("request_memory = 100 + ProcId + ClusterId % 2 + QDate % 2\nqueue", POOL) == []


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("arguments = $(Proces)\nqueue 2", ["process"]),
        ("arguments = $(sample) $(smaple)\nqueue sample in a, b", ["sample"]),
        ("arguments = $(Proces:0) $(extra) $(Process)\nqueue", []),
    ],
)
def test_a_near_miss_of_a_macro_gets_a_warning(desk, text, meant):
    assert [(p.severity, p.place.line, p.hint) for p in desk.told(text)] == [
        ("warning", 2, f"did you mean $({name})?") for name in meant
    ]
