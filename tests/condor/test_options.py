import pytest

from kuntur_cli.arguments import UsageError
from kuntur_cli.condor.options import Given, Option, Syntax, lacking

SYNTAX = Syntax(
    "condor_x [OPTION ...]",
    Option("con[straint] EXPR", "only these"),
    Option("af|autof[ormat]:MODIFIERS EXPR...", "these values"),
    Option("f[ormat] FORMAT EXPR", "in this format"),
    Option("lim[it] N", "at most so many"),
    Option("l[ong]", "in full"),
    lacking("dag", "run the workflow with another tool"),
)


@pytest.mark.parametrize("word", ["-l", "-lo", "-long", "--l", "--long"])
def test_an_option_may_be_cut_short_after_one_dash_or_two(word):
    assert SYNTAX.read([word]) == (Given("long", ()),)


def test_a_line_keeps_its_order_and_a_list_ends_at_the_next_option():
    line = SYNTAX.read(["12", "-af:jr", "A", "B", "-format", "-%s", "C", "-con", "-1", "-"])
    assert line == (
        Given("", ("12",)),
        Given("autoformat", ("A", "B"), "jr"),
        Given("format", ("-%s", "C")),
        Given("constraint", ("-1",)),
        Given("", ("-",)),
    )
    assert line.words == ["12", "-"]


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        (["-co", "x"], "unrecognized argument -co"),
        (["-longer"], "unrecognized argument -longer"),
        (["-format", "%s"], "-format needs FORMAT EXPR"),
        (["-af", "-long"], "-autoformat needs EXPR..."),
        (["-long:x"], "-long takes nothing after a colon"),
        (["-dag"], "Kuntur's condor_x lacks -dag\n  run the workflow with another tool"),
        (["-limit", "-3"], "-limit needs a count"),
    ],
)
def test_wrong_usage_is_named(argv, said):
    with pytest.raises(UsageError, match=said):
        SYNTAX.read(argv).whole("limit")


def test_help_lists_only_what_is_offered(capsys):
    with pytest.raises(SystemExit, match="0"):
        SYNTAX.read(["--help"])
    shown = capsys.readouterr().out
    assert "-af, -autof[ormat]:MODIFIERS EXPR..." in shown
    assert "dag" not in shown
