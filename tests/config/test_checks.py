import pytest

from kuntur_config.checks import check_config
from kuntur_config.spelling import near_miss

NEVER_HELD = """\
NodeDisk = $(NodeDisk:1024)
DiskPerCore = ($(NodeDisk) / $(NUM_CPUS))
chunks = ifThenElse(RequestDisk <= ($(DiskPerCore) * RequestCpus), quantize(RequestCpus, {1}), \
quantize(RequestDisk, {$(DiskPerCore)}) / $(DiskPerCore))
MODIFY_REQUEST_EXPR_REQUESTDISK = $(chunks) * $(DiskPerCore)
STARTD_JOB_ATTRS = $(STARTD_JOB_ATTRS) Team DiskUsage
Breach = (DiskUsage > Disk)
WANT_HOLD = ($(PREEMPT) || $(Breach))
"""


@pytest.fixture
def check(load):
    """What is wrong with a text, apart from what Kuntur does not act on."""
    return lambda text: [p for p in check_config(load(text)) if "not act on" not in p.message]


def underlined(place):
    return place.line_text[place.column - 1 :][: place.length]


@pytest.mark.parametrize(
    ("text", "line", "span", "words"),
    [
        ("A =\nSTART = $(A) && x", 2, "$(A)", "site.conf:1 sets it to nothing"),
        ("BIG = x\nSTART = $(BIG) && \\\n  $(BGI)", 3, "$(BGI)", "did you mean 'BIG'"),
        ("START = (x\nSTART = $(START) && y", 1, "", "expected ')'"),
        ("START = x\nSTART = $(START) && y = 1", 2, "=", "write '=='"),
        ("RANK = $(RANK) * 2", 1, "$(RANK)", "not set yet"),
        ("A = y > > 1\nB = ($(A))\nSTART = $(B)\nRANK = $(B)", 1, ">", "in A, which START uses"),
        ("OP = &&\nSTART = a $(OP) b c", 2, "c", "expected an operator"),
        ("START = Owner == \u201cann\u201d", 1, "\u201c", "smart quote"),
        ("NUM_CPUS = 1 +\u00a01", 1, "\u00a0", "non-breaking space"),
        ("STARTD.START = $(START) && )", 1, ")", "in STARTD.START"),
        ("A = x\nSTARTD.A = x y\nSTART = $(A)", 2, "y", "in STARTD.A"),
        ("STARTD_ATTRS = Site\nSite = north pole", 2, "pole", "double quotes"),
        ("A = $(B)\nB = $(A)", 2, "B", "A -> B -> A"),
        ("RANK = 1 / 0", 1, "RANK", "always evaluates to error"),
        ("GROUP_QUOTA_DYNAMIC_a.b = 50", 1, "GROUP_QUOTA_DYNAMIC_a.b", "at most 1"),
        ("SUBMIT_ALLOW_GETENV = maybe", 1, "SUBMIT_ALLOW_GETENV", "true or false"),
    ],
)
def test_an_error_is_traced_to_what_caused_it(check, text, line, span, words):
    [problem] = check(text)
    assert (problem.severity, problem.place.line) == ("error", line)
    assert underlined(problem.place) == span
    assert words in str(problem)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("NUM_CPU = 4", "did you mean 'NUM_CPUS'"),
        ("STARDT.START = x", "did you mean 'STARTD.START'"),
        ("SLOT_TPYE_1 = x", "did you mean 'SLOT_TYPE_1'"),
        ("SUBMIT_REQUIRMENT_X = x", "did you mean 'SUBMIT_REQUIREMENT_X'"),
        ("EXECUTE = $(LOCAL_DRI)/x", "did you mean 'LOCAL_DIR'"),
        ("EXECUTE = $(RELEASE_DIR)/x", "no default"),
        ("SUBMIT_REQUIREMENT_X = x", "SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) X"),
        ("JOB_TRANSFORM_NAMES = X", "JOB_TRANSFORM_X is not set"),
        ("STARTD_ATTRS = Site", "lists Site"),
        ("DAEMON_LIST = MASTER SHEDD", "did you mean 'SCHEDD'"),
        ("FLOCK_TO = other", "does not support FLOCK_TO"),
        ("Busy = x\nSTART = !Busy", "write $(Busy)"),
        ('START = "true"', "remove the quotes"),
        ("WANT_HOLD_SUBCODE = 1", "WANT_HOLD is never true"),
        ("A = x || y\nuse POLICY : PREEMPT_IF(A)", "write: A = (x || y)"),
    ],
)
def test_warning(check, text, words):
    [warning] = [problem for problem in check(text) if problem.severity != "note"]
    assert warning.severity == "warning"
    assert words in str(warning)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (NEVER_HELD, "WANT_HOLD"),
        ("PREEMPT = a\nWANT_HOLD = $(PREEMPT) || b\n", "WANT_HOLD"),
        ("WANT_HOLD = ifThenElse($(PREEMPT), true, b)\n", "WANT_HOLD"),
        ("PREEMPT = a\nWANT_SUSPEND = true\n", "PREEMPT"),
        ("use POLICY : ALWAYS_RUN_JOBS\nPREEMPT = a\n", "PREEMPT"),
        ("SUSPEND = a\n", "SUSPEND"),
    ],
)
def test_policy_that_can_never_act_comes_with_the_line_that_fixes_it(check, text, rule):
    [problem] = check(text)
    assert problem.message.startswith(f"{rule} can never act")
    assert check(text + problem.hint.removeprefix("add the line: ")) == []


@pytest.mark.parametrize(
    "text",
    [
        "",
        "use ROLE : Personal\nuse SECURITY : Recommended\nSUSPEND = False\nSTART = false",
        "NUM_CPU = 4\nNUM_CPUS = $(NUM_CPU)",
        "GROUP_A = 1\nN = A\nSTART = x == $(GROUP_$(N))",
        "Big = 1\nif defined Big\nMEMORY = 2 GB\nendif",
        'STARTD_ATTRS = Site\nSite = "north"\nSTART = Site == "north"',
        "JOB_TRANSFORM_NAMES = A\nN = $INT(MY.X)\nJOB_TRANSFORM_A = SET Y $(N)",
        "JOB_DEFAULT_REQUESTMEMORY = 2GB",
    ],
)
def test_a_valid_file_passes_in_silence(load, text):
    assert check_config(load(text)) == []


def test_knobs_without_effect_are_summed_up_and_each_is_named(load):
    names = ["JOB_ROUTER.USE_PROCD", *(f"SEC_{n}" for n in range(30)), "SCHEDD_LOG"]
    [note] = check_config(load("".join(f"{name} = 1\n" for name in names)))
    assert note.severity == "note"
    assert note.message.startswith("Kuntur does not need JOB_ROUTER.USE_PROCD")
    assert set(names) <= set(note.hint.replace(",", " ").split())


def test_a_knob_that_is_not_acted_on_is_reported(load):
    [warning] = check_config(load("STARTD_CRON_a_METRICS = SUM:Seconds"))
    assert warning.message == "Kuntur checks, but does not act on, STARTD_CRON_a_METRICS"


def test_groups_that_could_never_run_a_job_are_named(load):
    text = "GROUP_NAMES = a, a.b, c.d, e, f\nGROUP_QUOTA_a.b = 5\nGROUP_QUOTA_e = 1\n"
    orphan, starved = check_config(load(text + "GROUP_ACCEPT_SURPLUS_f = true"))
    assert orphan.message == "the group c.d is ignored, because its parent is not in GROUP_NAMES"
    assert starved.message.endswith("so no job can run there: a, a.b")


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("requestCUPS", "request_cpus"),
        ("requst_memroy", "request_memory"),
        ("REQUEST_CPUS", None),
        ("request_fpgas", None),
        ("slot2", None),
    ],
)
def test_near_miss(word, meant):
    assert near_miss(word, ["request_cpus", "request_memory", "slot1"]) == meant


@pytest.mark.parametrize(("subject", "severity"), [("Owner", "warning"), ('"ann"', "error")])
def test_a_misspelt_function_is_named(check, subject, severity):
    (problem,) = check(f'START = regexpp("a", {subject})')
    assert (problem.severity, problem.place.line) == (severity, 1)
    assert "no function regexpp()" in str(problem)
    assert "did you mean 'regexp'?" in problem.hint
