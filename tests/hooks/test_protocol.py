"""What hooks read, and what becomes of what they print."""

import pytest

from kuntur_classad import ClassAd, Expr
from kuntur_job_router.hooks import HookError, Kind
from kuntur_job_router.hooks.protocol import Given, OutputError, read_ad
from tests.hooks.conftest import ROUTE, job

ECHO = "sed 1,/^------$/d"
AWKWARD = ["two\nlines", "a\rb", "back\\", 'q"\\"', "caf\u00e9 \udcff", "\u2028", "", "------"]


def text_of(cluster):
    return (
        f'ClusterId = {cluster}\nProcId = 0\nCmd = "/bin/true"\nRequirements = Memory > 100\n'
        f'Owner = "{job()["Owner"]}"\n'
    )


def test_each_hook_reads_what_htcondor_gives_it(bench):
    names = ("UPDATE_JOB_INFO", "JOB_FINALIZE", "JOB_CLEANUP")
    bodies = {name: f"cat > {name}.in" for name in names}
    hooks = bench.hooks(TRANSLATE_JOB=f"echo $# > count; tee translate.in | {ECHO}", **bodies)
    source, copy = job(), job(ClusterId=8)
    assert bench.run(hooks.translate(source, ROUTE)) == source
    assert bench.run(hooks.update(job(), copy)) is None
    assert bench.run(hooks.finalize(source, copy)) is None
    bench.run(hooks.cleanup(job(), copy))
    assert (bench.folder / "count").read_text() == "0\n"
    assert {path.stem: path.read_text() for path in bench.folder.glob("*.in")} == {
        "translate": f"{ROUTE}\n------\n{text_of(7)}",
        "UPDATE_JOB_INFO": text_of(8),
        "JOB_FINALIZE": f"{text_of(7)}\n------\n{text_of(8)}",
        "JOB_CLEANUP": text_of(8),
    }


def test_translate_adds_replaces_and_drops(bench):
    body = rf"""{ECHO} | grep -v ^Old; printf '\n# a note\nprocid = 3\r\nNew = A + 1'"""
    assert bench.translate(body, job(Old=1)) == job(ProcId=3, New=Expr("A + 1"))


def test_what_a_hook_passes_on_is_unchanged_to_the_byte(bench):
    ad = job(**{f"Text{n}": text for n, text in enumerate(AWKWARD)}, Real=0.1 + 0.2)
    ad["Big"] = "".join(AWKWARD) * 5000
    ad["Spaced"] = Expr('x+1  >  2 && y=="a\\nb"')
    assert bench.translate(f"LC_ALL=C {ECHO}", ad) == ad


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("true", "status 0, but its output is rejected: it printed nothing"),
        (f"{ECHO}; exit 3", "exited with status 3"),
        (f"{ECHO}; kill -SEGV $$", "died of signal 11 (SIGSEGV)"),
        ("cat", "line 1, '[ name = \"Locality\" ]': expected 'Name = value'; print one ad"),
        (f"{ECHO}; echo 'A = (1 +'", "line 6, 'A = (1 +': "),
        (f"{ECHO}; echo '*** done'", "line 6, '*** done': expected 'Name = value'"),
        (f"{ECHO}; printf 'A = \"abc'", "it is cut short at line 6, 'A = \"abc'"),
        (f"{ECHO} | grep -v ^Owner", "it has no Owner, and ends at line 4, 'Requirements"),
        (f"{ECHO} | grep ^Owner", "it has no Cmd"),
        (f"{ECHO}; echo 'OWNER = \"eve\"'", "line 6, 'OWNER = \"eve\"': the job belongs to"),
        (f"{ECHO}; echo 'Owner = Cmd'", "line 6, 'Owner = Cmd': the job belongs to"),
        (f"{ECHO}; echo 'User = \"eve@x\"'", "the job belongs to"),
        (rf"{ECHO}; printf '\033[2J\377\n'", r"line 6, '\x1b[2J\xff'"),
    ],
)
def test_bad_output_is_rejected_with_the_hook_its_status_the_line_and_stderr(bench, body, words):
    with pytest.raises(HookError) as caught:
        bench.translate(f"echo first >&2; echo second >&2; {body}")
    said = str(caught.value)
    assert said.startswith(f"the translate hook {bench.folder}/TRANSLATE_JOB (K_HOOK_TRANSLATE_JOB")
    assert words in said
    assert said.endswith("; its stderr: first | second")


def test_an_echo_is_rejected_wherever_it_is_cut():
    given = Given(job(Zebra=12345, Rank=Expr("a + b + c")))
    whole = given.text
    for length in range(len(whole) - 1):
        with pytest.raises(OutputError):
            read_ad(whole[:length], given)
    in_another_order = b"".join(sorted(whole.splitlines(keepends=True)))
    with pytest.raises(OutputError, match="cut short at line 7, 'Zebra = 123'"):
        read_ad(in_another_order[:-3], given)
    assert read_ad(whole[:-1], given) == read_ad(in_another_order, given) == given.ad


def test_only_what_differs_is_a_change(bench):
    body = "sed '/^------$/,$d; s/ = /=/'; echo 'MyType = \"x\"'; echo 'Seen = 2'"
    hooks = bench.hooks(UPDATE_JOB_INFO=body, JOB_FINALIZE=body)
    assert bench.run(hooks.update(job(), job(Seen=1))) == ClassAd({"Seen": 2})
    assert bench.run(hooks.finalize(job(Seen=2), job(ClusterId=8))) is None


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('owner = "eve"', "cannot change owner, which is fixed"),
        ("ProcId = 1", "cannot change ProcId, which is fixed"),
        ("Budget = 9", "cannot change Budget, which is in PROTECTED_JOB_ATTRS"),
        ("Seal = 9", "cannot change Seal, which is in IMMUTABLE_JOB_ATTRS"),
        ("all is well", "expected 'Name = value'"),
    ],
)
def test_changes_are_rejected_whole(bench, line, words):
    body = f"echo 'Fine = 1'; echo '{line}'"
    knobs = "PROTECTED_JOB_ATTRS = Budget\nIMMUTABLE_JOB_ATTRS = Seal"
    hooks = bench.hooks(knobs, UPDATE_JOB_INFO=body, JOB_FINALIZE=body)
    for call in (hooks.update(job(), job()), hooks.finalize(job(), job())):
        with pytest.raises(HookError, match=f"line 2, '{line}': .*{words}"):
            bench.run(call)


def test_cleanup_may_print_anything_but_must_succeed(bench):
    assert bench.run(bench.hooks(JOB_CLEANUP="echo done").cleanup(job(), job())) is None
    with pytest.raises(HookError, match=r"the cleanup hook .* exited with status 1"):
        bench.run(bench.hooks(JOB_CLEANUP="false").cleanup(job(), job()))


def test_the_old_name_of_finalize_counts_only_without_the_new(bench):
    old, new = {"JOB_EXIT": "echo 'By = 1'"}, {"JOB_FINALIZE": "echo 'By = 2'"}
    for bodies, by in ((old, 1), (old | new, 2), (new | old, 2)):
        assert bench.run(bench.hooks(**bodies).finalize(job(), job()))["By"] == by


def test_a_jobs_keyword_only_selects_among_the_admins_hooks(bench):
    hooks = bench.hooks("own_hook_job_cleanup = /bin/true\nOwn_ATTRS_TO_COPY = A, B", JOB_EXIT="")
    assert hooks.keyword(job()) == hooks.keyword(job(HookKeyword=5)) == "K"
    own = hooks.keyword(job(HookKeyword="Own"))
    assert [kind for kind in Kind if hooks.has(own, kind)] == [Kind.CLEANUP]
    assert (hooks.attrs_to_copy(own), hooks.attrs_to_copy("K")) == (("A", "B"), ())
    for text in ("", "other", "$(JOB_ROUTER_HOOK_KEYWORD)", "JOB_ROUTER.K", "/bin/sh", "K\n"):
        assert hooks.keyword(job(HookKeyword=text)) == ""
    assert bench.run(hooks.translate(job(), ROUTE)) is None
