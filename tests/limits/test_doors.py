"""Each limit, through each door: just below it is accepted, and past it is refused by name."""

import resource

import psutil
import pytest

from kuntur_classad import ClassAd, InputError
from kuntur_config import load_config
from kuntur_job_router.hooks import protocol
from kuntur_jobspec import expander, queueing, read_transform
from kuntur_jobspec.transforms import edits
from tests.limits.capped import MEMORY_BYTES, capped
from tests.pool_fixture import Pool

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

PROGRAM = "executable = /bin/true\n"
AD = 'MyType = "Machine"\nName = "limits"\n'


@pytest.fixture(scope="module")
def pool(tmp_path_factory, nats_program):
    """Its services are capped too. It has one held job, and runs none."""
    pool = Pool(tmp_path_factory.mktemp("limits"), "START = false\n")
    try:
        pool.up().submit(PROGRAM + "hold = true\nqueue")
        for service in ("schedd", "collector", "negotiator"):
            process = psutil.Process(pool.pid(service))
            most = process.memory_info().vms + MEMORY_BYTES
            process.rlimit(resource.RLIMIT_AS, (most, most))
        pids = pool.json("ps")
        yield pool
        assert [one["pid"] for one in pool.json("ps")] == [one["pid"] for one in pids]
    finally:
        pool.close()


def command(*argv):
    """A door. `{}` in an argument is the text; without one, the text is in the file `input`."""

    def knock(pool, text):
        (pool.work / "input").write_text(text)
        words = [word.replace("{}", text) for word in argv]
        run = pool.kuntur if words[0] == "kuntur" else pool.condor
        done = run(*words[words[0] == "kuntur" :], check=False)
        assert "Traceback" not in done.stderr
        return done.returncode == 0, done.stderr[-3000:] + done.stdout[-3000:]

    return knock


def function(call):
    def knock(pool, text):
        try:
            call(text)
        except (InputError, protocol.OutputError, ValueError, SyntaxError, TypeError) as error:
            return False, str(error)[-3000:] + str(error)[:500]
        return True, ""

    return knock


def within(form, door):
    return lambda pool, text: door(pool, form.replace("{}", text))


def reload(pool, text):
    path = pool.directory.config_folder / "90-limits.conf"
    path.write_text(text)
    try:
        return command("kuntur", "config", "reload")(pool, "")
    finally:
        path.unlink()


def transform(text):
    rules = read_transform(text, name="t", place=None, config=load_config(None, environ={}))
    for warning in (*rules.warnings, *rules.apply(ClassAd({"Owner": "ann"})).warnings):
        raise InputError(warning)  # The rule is passed over, as in HTCondor.


def hook_output(text):
    protocol.read_changes(text.encode(), protocol.Given(ClassAd({"Owner": "ann"})), {})


def bindings(text):
    from kuntur.htcondor import classad

    try:
        classad.ExprTree(text).eval()
    except classad.ClassAdException as error:
        raise ValueError(error) from None


CHECK = command("kuntur", "config", "check", "input")
DRY_RUN = command("kuntur", "submit", "--dry-run", "input")
SUBMIT = command("kuntur", "submit", "input")
ROUTE = "JOB_ROUTER_ROUTE_NAMES = a\nJOB_ROUTER_ROUTE_a @=end\nUNIVERSE vanilla\n{}\n@end\n"

EXPRESSION_DOORS = {
    "eval": command("kuntur", "eval", "--", "{}"),
    "eval --my": within("A = {}", command("kuntur", "eval", "A", "--my", "input")),
    "submit": within(PROGRAM + "hold = true\n+A = {}\nqueue", SUBMIT),
    "edit": command("kuntur", "edit", "1.0", "A", "{}"),
    "q": command("kuntur", "q", "--constraint", "{}"),
    "history": command("kuntur", "history", "--constraint", "{}"),
    "status": command("kuntur", "status", "--constraint", "{}"),
    "config check": within("PREEMPTION_RANK = {}", CHECK),
    "config reload": within("PREEMPTION_RANK = {}", reload),
    "transform": within("EVALSET A {}", function(transform)),
    "route": within(ROUTE.format("REQUIREMENTS {}"), CHECK),
    "advertise": within(AD + "A = {}", command("kuntur", "advertise", "input")),
    "hook output": within("A = {}\n", function(hook_output)),
    "condor_submit": within(
        PROGRAM + "hold = true\n+A = {}\nqueue", command("condor_submit", "input")
    ),
    "condor_qedit": command("condor_qedit", "1.0", "A", "{}"),
    "condor_q": command("condor_q", "-af", "{}"),
    "condor_status": command("condor_status", "-constraint", "{}"),
    "bindings": function(bindings),
}
NESTINGS = [
    ("(", ")"),
    ("{", "}"),
    ("[a = ", "]"),
    ("!", ""),
    ("int(", ")"),
    ("false ? 0 : ", ""),
]


def nested(opener, closer, depth):
    return opener * depth + "1" + closer * depth


def check(pool, door, accepted, refused, words):
    def knock():
        return [door(pool, text) for text in accepted], [door(pool, text) for text in refused]

    below, past = capped(knock)
    for is_accepted, said in below:
        assert is_accepted, said
    for is_accepted, said in past:
        assert not is_accepted
        assert words in said


@pytest.mark.parametrize("door", EXPRESSION_DOORS)
def test_nesting(pool, door):
    accepted = [nested(*pair, 200) for pair in NESTINGS]
    refused = [*(nested(*pair, 201) for pair in NESTINGS), nested("(", ")", 10_000)]
    if door != "eval":  # All share one parser. Some put a constraint into brackets of their own.
        accepted, refused = [nested(*NESTINGS[2], 199)], [refused[2], refused[-1]]
    check(pool, EXPRESSION_DOORS[door], accepted, refused, "nested more than 200")


@pytest.mark.parametrize("door", ["submit", "q", "config check"])
def test_a_flat_chain_is_legal(pool, door):
    chain = " || ".join(f"Cpus == {n}" for n in range(10_000))
    check(pool, EXPRESSION_DOORS[door], [chain], [], "")


@pytest.mark.parametrize(
    "form",
    [
        lambda depth: '{"a": ' + nested("[", "]", depth) + "}",
        lambda depth: '{"a": ' + nested('{"a": ', "}", depth) + "}",
        lambda depth: f'<c><a n="a">{nested("<l>", "</l>", depth)}</a></c>'.replace("1", "<un/>"),
    ],
    ids=["JSON list", "JSON ad", "XML"],
)
def test_nesting_in_files_of_ads(pool, form):
    door = command("kuntur", "eval", "1", "--my", "input")
    check(pool, door, [form(198)], [form(202), form(100_000)], "nested more than 200")


def ladder(first, step, rungs):
    lines = (f"a{n} = {step.replace('@', f'a{n - 1}')}\n" for n in range(1, rungs + 1))
    return f"a0 = {first}\n{''.join(lines)}A = a{rungs}\n"


@pytest.mark.parametrize(
    ("below", "past", "words"),
    [
        (ladder(1, "@ + @", 15), ladder(1, "@ + @", 99), "1,000,000 steps"),
        (ladder('"x"', "strcat(@, @)", 12), ladder('"x"', "strcat(@, @)", 99), "1,000,000 steps"),
        (ladder(1, "{@, @}", 10), ladder(1, "{@, @}", 99), "1,000,000 steps"),
        (ladder(1, "@", 499), ladder(1, "@", 501), "500 attributes"),
        (*(f'A = regexp("(a+)+$", "{"a" * n}b")' for n in (15, 50)), "1,000,000 backtracking"),
        (
            *(f'A = regexp("(a|a){{0,{n}}}c[^b]", "{"a" * 120}cb")' for n in (5, 17)),
            "matching took too much work",
        ),
    ],
    ids=["references", "strings", "lists", "depth", "backtracking", "from each position"],
)
def test_eval_names_the_limit_that_made_an_error(pool, below, past, words):
    door = command("kuntur", "eval", "isError(A) ? 1 : 0", "--my", "input")
    (_, fine), (_, said) = capped(lambda: (door(pool, below), door(pool, past)))
    assert fine == "0\n"
    assert words in said


def macros(first, step, rungs):
    lines = (f"m{n} = {step.replace('@', f'$(m{n - 1})')}\n" for n in range(1, rungs + 1))
    return f"m0 = {first}\n{''.join(lines)}it = $(m{rungs})\n"


MACRO_DOORS = {
    "config check": within('{}\nSTARTD_ATTRS = A\nA = size("$(it)")\n', CHECK),
    "config reload": within('{}\nPREEMPTION_RANK = size("$(it)")\n', reload),
    "submit": within(PROGRAM + '{}\n+A = "$(it)"\nqueue', DRY_RUN),
    "transform": within('{}\nSET A "$(it)"', function(transform)),
}
MACRO_LIMITS = {
    "steps": (macros("x", "@@", 10), macros("x", "@" * 100, 3), "100,000 steps"),
    "size": (
        "it = x\n" + "it = $(it)$(it)\n" * 16,
        "it = x\n" + "it = $(it)$(it)\n" * 60,
        "64 MiB",
    ),
    "depth": (macros("x", "@", 95), macros("x", "@", 101), "100 deep"),
    "nesting": (*(f"it = {nested('$(unset:', ')', n)}" for n in (95, 10_000)), "100 deep"),
    "calls": (*(f"it = {nested('$INT(', ')', n)}" for n in (95, 10_000)), "100 deep"),
    "width": ("it = $INT(1,%9999d)", "it = $INT(1,%9999999999d)", "9999"),
}


@pytest.mark.parametrize("door", MACRO_DOORS)
@pytest.mark.parametrize("limit", MACRO_LIMITS)
def test_macros(pool, door, limit):
    below, past, words = MACRO_LIMITS[limit]
    check(pool, MACRO_DOORS[door], [below], [past], words)


def test_evaluations_count_against_the_expansion(pool):
    costly = f"$INT([{ladder(1, '@ + @', 14).replace(chr(10), '; ')}].A)"
    below, past = (macros(costly, "@@", rungs) for rungs in (1, 12))
    check(pool, MACRO_DOORS["submit"], [below], [past], "100,000 steps")


@pytest.mark.parametrize("door", MACRO_DOORS)
def test_conditions_nest_without_a_limit(pool, door):
    check(
        pool,
        MACRO_DOORS[door],
        [f"{'if true' + chr(10)}" * 5000 + "it = 1\n" + "endif\n" * 5000],
        [],
        "",
    )


@pytest.mark.parametrize("door", ["config check", "submit"])
def test_includes(pool, door):
    def chain(name, depth, times):
        for level in range(depth):
            line = f"include : {pool.work}/{name}{level + 1}\n"
            (pool.work / f"{name}{level}").write_text(line * times)
        (pool.work / f"{name}{depth}").write_text("it = 1\n")
        return f"include : {pool.work}/{name}0"

    door = MACRO_DOORS[door]
    check(pool, door, [chain("a", 18, 1)], [chain("b", 21, 1)], "20 levels")
    check(pool, door, [chain("c", 1, 990)], [chain("d", 15, 10)], "1,000 files")
    check(pool, door, [], ["include : /dev/zero"], "256 MiB")


@pytest.mark.parametrize(
    "door", [SUBMIT, command("condor_submit", "input")], ids=["kuntur", "condor"]
)
def test_the_count_of_jobs(pool, door):
    (pool.work / "items").write_text("a\n" * 10_000_001)
    queues = [
        "queue 10000000000",
        "queue " + "9" * 90,
        "queue 500001 in (a, b)",
        "queue 500001 in [1:] (a, b, c)",
        "queue 1000001 matching /bin/true",
        "queue 600000\nqueue 600000",
        "queue from items",
    ]
    door = within(PROGRAM + "hold = true\n{}", door)
    check(pool, door, ["queue 2 in [:999999999999] (a, b)"], queues, "MAX_JOBS_PER_SUBMISSION")


def test_a_pattern_that_multiplies(pool, monkeypatch):
    for name in "abcdefghij":
        (pool.work / "tree" / name).mkdir(parents=True)
    below, past = (f"{PROGRAM}queue matching tree/{'*/../' * n}*" for n in (1, 12))
    monkeypatch.setattr(queueing, "_MOST_PATHS", 1000)
    monkeypatch.setitem(pool.environ, "_CONDOR_MAX_JOBS_PER_SUBMISSION", "1000")
    check(pool, DRY_RUN, [below], [past], "MAX_JOBS_PER_SUBMISSION")


def test_the_size_of_an_ad(pool):
    below, past = (f'"{"x" * size}"' for size in ((16 << 20) - 10_000, 16 << 20))
    check(pool, EXPRESSION_DOORS["submit"], [below], [past], "MAX_AD_SIZE")
    below, past = (f'"{"x" * size}"' for size in (255 << 10, 256 << 10))
    check(pool, EXPRESSION_DOORS["advertise"], [below], [past], "262,144")


def test_large_values_do_not_multiply(pool, monkeypatch):
    monkeypatch.setattr(expander, "MAX_SUBMISSION_CHARS", 16 << 20)  # The real one is the cap.
    large = "it = x\n" + "it = $(it)$(it)\n" * 20
    lines = "".join(f'+A{n} = "{n}$(it)"\n' for n in range(1000))
    each = '+A = "$(Process)$(it)"\nqueue 100000'
    check(pool, DRY_RUN, [], [PROGRAM + large + lines + "queue", PROGRAM + large + each], "MiB")


def test_a_transform_does_not_multiply(pool, monkeypatch):
    monkeypatch.setattr(edits, "MAX_CHANGES", 5000)
    large = 'SET A "x"\n' + "EVALSET A strcat(A, A)\n" * 23
    values = large + "".join(f"EVALSET B{n} strcat(A, {n})\n" for n in range(1000))
    names = "".join(f"COPY /.+/ \\0_{n}\n" for n in range(60))
    check(pool, function(transform), [large], [values, names], "limit")


def test_the_expressions_of_a_job(pool):
    edit = command("kuntur", "edit", "1.0", "B", "{}")
    long_string = f'strcat("{"x" * 1_000_000}")'
    check(pool, edit, [long_string], ["{" + "1234567890123456, " * 30_000 + "1}"], "500,000")
    below, past = (f"[{ladder(1, '@ + @', n).replace(chr(10), '; ')}].A" for n in (5, 12))
    door = within(PROGRAM + "hold = true\n+JobLeaseDuration = {}\nqueue", SUBMIT)
    check(pool, door, [below], [past], "2,000 steps")
