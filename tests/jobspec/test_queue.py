import codecs

import pytest


@pytest.mark.parametrize(
    ("statement", "arguments"),
    [
        ("queue 1 + 1 x in a", ["a|", "a|"]),
        ("queue x in [-2:] (a b c)", ["b|", "c|"]),
        ("queue x in(a,,b)", ["a|", "b|"]),
        ("queue x y from (1 2, 3)", ["1|2, 3"]),
        ("queue x,y from (\n 1\n# no\n\n 2 \\\n b\n)", ["1|", "2|b"]),
        ("queue x,y from (a b\x1fc d)", ["a b|c d"]),
        ("queue from table t.csv", ["1|a b", "2|c,d"]),
        ("queue x from /bin/echo hi |", ["hi|"]),
        ("queue x matching [12].dat 1.* d*", ["1.dat|", "2.dat|", "dir/|"]),
        ("queue x matching files [1:] ./*.dat", ["./2.dat|"]),
        ("queue x matching [1:] [12].dat", ["2.dat|"]),
        ("queue x in (100% a$(Cluster))", ["100%|", "a1|"]),
        ("x = file\nqueue x in (a)\nqueue", ["a|", "file|"]),
        ("if false\nqueue 5\nelse\nqueue x in (a)\nendif", ["a|"]),
    ],
)
def test_forms(desk, statement, arguments):
    for name in ("1.dat", "2.dat", "dir/f"):
        desk.write(name)
    desk.write("t.csv", "x, y\n1,a b\n2 ,c,d\n")
    assert desk.column("Args", f"arguments = $(x)|$(y)\n{statement}") == arguments


@pytest.mark.parametrize(
    "saved",
    [
        b"a 1\n\xc3\xa9,2",
        codecs.BOM_UTF8 + b"a\t1\r\n\r\n,\r\n\xc3\xa9, 2 \r\n\r\n",
        "a,1\r\n\u00e9,2\r\n".encode("utf-16"),
    ],
)
def test_item_files_as_people_save_them(desk, saved):
    desk.write("items", saved)
    assert desk.column("Args", "arguments = $(x)=$(y)\nqueue x, y from items") == [
        "a=1",
        "\u00e9=2",
    ]


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("queue 10000000000", "MAX_JOBS_PER_SUBMISSION"),
        ("queue 99999999999999999999999999", "MAX_JOBS_PER_SUBMISSION"),
        ("queue 600000 x in (a b)", "1,200,000 jobs"),
        ("queue = 3", "write 'queue 3'"),
        ("queue -1", "not a number of jobs"),
        ("queue x form list", "did you mean 'from'?"),
        ("queue 2\u00a0x in (a)", "NO-BREAK SPACE"),
        ("queue x in", "nothing follows"),
        ("queue x in (a\nb)", "never closed"),
        ("queue x in [::-1] (a)", "step"),
        ("queue x from absent", "absent"),
        ("queue x from /bin/false |", "status 1"),
    ],
)
def test_refusals_name_the_line(desk, statement, words):
    problem = desk.refusal(statement)
    assert problem.place.line == 2
    assert words in str(problem)


def test_the_limit_counts_all_statements(desk):
    desk.knobs["MAX_JOBS_PER_SUBMISSION"] = "3"
    assert desk.refusal("queue 2\nqueue 2").place.line == 3


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("# two names\n", "is an item too"),
        ("a , b\n", "y is ', b'"),
        ("a;b\n", "empty in every row"),
        ("", "no jobs"),
    ],
)
def test_rows_that_probably_mean_something_else_are_pointed_out(desk, rows, words):
    desk.write("items", rows)
    (warning,) = desk.told("arguments = $(x) $(y)\nqueue x, y from items")
    assert words in warning.message


def test_a_file_without_a_statement_is_one_job_or_takes_the_command_line_s(desk):
    assert len(desk.jobs("")) == 1
    assert "no queue statement" in desk.told("")[0].message
    assert desk.column("Args", "arguments = $(x)", queue="x in a, b") == ["a", "b"]
    assert desk.refusal("queue", queue="2").place.line == 2


def test_settings_come_before_the_file_and_appended_lines_after(desk):
    text = "arguments = $(a) $(b)\na = file\nb = file\nqueue"
    assert desk.column("Args", text, settings=["a=set"], append=["b=appended"]) == ["file appended"]
    assert "name=value" in desk.refusal("queue", settings=["queue 5"]).message
