import os

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kuntur_classad import InputError
from kuntur_config.checks import check_config
from kuntur_config.programs import output_of

CLEAN = 'NUM_CPUS = 2 + \\\n  2\nif true\n  Site = "Zürich"\nendif\nA @=end\none\ntwo\n@end\n'


def script(folder, body):
    path = folder / "make"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" = ", "\t=\t").replace("\n", " \t\n").encode(),
        CLEAN.replace("NUM_CPUS", "num_Cpus").replace("if", "IF").rstrip().encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    config = load(saved)
    assert config.integer("NUM_CPUS") == 4
    assert (config.text("Site"), config.text("A")) == ('"Zürich"', "one\ntwo")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A = 1\nA += 2\nA +,= 3\nA +&&= 4", "1 2,3 && 4"),
        ("A += 2", "2"),
        ("A = $(A:d) x", "d x"),
        ("A = a.txt\nA = $Fn(A)", "a"),
        ("A = 1\nA = $(B:$(A))", "1"),
        ("# a comment \\\nA = 1", "1"),
        ("A = 1 \\\n\nB = 2", "1"),
        ("[section]\nA = 1", "1"),
        ("if 2 > 1 && true\nA = 1\nendif", "1"),
        ("if version == 25.7\nA = 1\nendif", "1"),
        ("if defined use ROLE:Execute\nA = 1\nendif", "1"),
        ("if defined use ROLE:Other\nA = 1\nendif", ""),
        ("if false\nif nonsense\nendif\nelif ! $(unset)\nA = 1\nendif", "1"),
        ('include command : /bin/echo A = "x"', '"x"'),
        ("include : \"/bin/echo 'A = it''s  so'\" |", "it's  so"),
        ("include ifexist command : ./absent\nA = 1", "1"),
    ],
)
def test_statement(load, text, expected):
    assert load(text).text("A") == expected


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("A = 1\nB\u00a0= 2", 2, "NO-BREAK SPACE"),
        ("A+=1", 1, "put a space before '+='"),
        ("\nif true\nA = 1", 2, "never closed"),
        ("A @=end\nx\n@END", 1, "only '@end'"),
        ("N = 1\nif N\nendif", 2, "write '$(N)'"),
        ("include more.conf", 1, "needs a colon"),
        ("\ninclude : absent.conf", 2, "No such file"),
        ("include ifexist : .", 1, "Is a directory"),
        ("include : site.conf", 1, "include itself"),
        ("N = 3\nerror : only $(N)", 2, "only 3"),
        ("{% if x %}", 1, "templating tool"),
        ("$(a)" * 200, 1, "not a statement"),
        (b"A = 1\n\0\0", 2, "not a text file"),
    ],
)
def test_a_refusal_names_line_and_cause(load, text, line, words):
    with pytest.raises(InputError) as refusal:
        load(text)
    assert refusal.value.diagnostic.place.line == line
    assert words in str(refusal.value)


@pytest.mark.parametrize("text", ["A B = 1", "A : 1", "if false\nelse if false\nA = 1\nendif"])
def test_what_htcondor_misreads_in_silence_gets_a_warning(load, text):
    config = load(text)
    assert config.text("A") == "1"
    assert [problem.severity for problem in config.warnings] == ["warning"]


def test_an_include_is_found_beside_the_file_and_keeps_its_own_place(load, tmp_path):
    (tmp_path / "größer.inc").write_text("\nA = 1\n")
    assert str(load("include : größer.inc").origin("A")) == f"{tmp_path}/größer.inc:2"


def test_the_output_of_a_failing_program_is_used_with_a_warning(load, tmp_path):
    script(tmp_path, "echo A = 1; echo no disk >&2; exit 3")
    config = load("include command : ./make")
    assert config.text("A") == "1"
    assert "status 3" in config.warnings[0].message
    assert "no disk" in config.warnings[0].hint


def test_output_is_cached_only_if_the_program_succeeds(load, tmp_path):
    line = "include command into cache.inc : ./make"
    script(tmp_path, "echo A = 0; exit 1")
    with pytest.raises(InputError, match="status 1"):
        load(line)
    for number in (1, 2):
        script(tmp_path, f"echo A = {number}")
        assert load(line).text("A") == "1"


def test_a_program_that_hangs_is_ended_with_its_children(tmp_path):
    program = script(tmp_path, "sleep 600 & echo $! > child; wait")
    with pytest.raises(InputError, match="did not finish within 1 seconds"):
        output_of(str(program), None, cwd=tmp_path, environ=os.environ, time_limit_s=1)
    try:
        child = psutil.Process(int((tmp_path / "child").read_text()))
        while child.status() != psutil.STATUS_ZOMBIE:
            os.sched_yield()
    except psutil.NoSuchProcess:
        pass


WORDS = [
    *["START", "NUM_CPUS", "STARTD.START", "WANT_HOLD", "PREEMPT", "STARTD_ATTRS", "A", "1"],
    *[" = ", " = ", "\nSTART = ", "\nA = ", "\n", " += ", " @=x\n", "\n@x\n", "\\\n", ":", " "],
    *["$(A)", "$(START)", "$(", "$INT(", "$EVAL(", "$Fq(", "(", ")", ",", '"', " || ", "\u201c"],
    *["\nif ", "\nendif\n", "\nuse POLICY : WANT_HOLD_IF(", "\nuse FEATURE : StaticSlots("],
]


@settings(
    derandomize=True,
    max_examples=400,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_any_text_gets_diagnostics_that_have_a_place(load, text):
    try:
        problems = check_config(load(f"RANK = {text}"))
    except InputError as error:
        problems = [error.diagnostic]
    assert all(problem.place for problem in problems)
