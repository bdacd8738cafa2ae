from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kuntur_classad import ClassAd, Expr, InputError
from kuntur_config.macros import Macros
from kuntur_config.references import escape
from kuntur_config.statements import Language, Reader

SUBMIT = Language("submit file", keywords=("queue",), attributes=True)


def table(**definitions):
    macros = Macros(environ={"SET": "yes", "EMPTY": ""}, cwd=Path("/jobs"))
    for name, text in definitions.items():
        macros.define(name, text)
    return macros


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$$(Memory) $$([n + $(n)]) $$$(n)", "$$(Memory) $$([n + 3]) $$3"),
        ("$(ls -l $(n)) $(n", "$(ls -l 3) $(n"),
        ("$(none:a-b (c)) $(none:$(n))", "a-b (c) 3"),
        ("$(DOLLAR)(n)", "$(n)"),
        ("$ENV(SET) [$ENV(EMPTY:d)] $ENV(NONE) $ENV(NONE:d)", "yes [] UNDEFINED d"),
        ("$INT($(n) + 1) $INT(max({n, 2}) ?: 9,%03d)", "4 002"),
        ("$INT(-1,%x) $INT(65,%#o) $INT(n,%d%%)", "ffffffff 0101 3%"),
        ("$REAL(n) $REAL(n,%g) $REAL(1e20)", "3 3.0 1E+20"),
        ('$EVAL(strcat("a", 1)) $EVAL({0.5})', "a1 { 5.000000000000000E-01 }"),
        ("$SUBSTR(path,-6,3) $CHOICE(1,a,,b)", "tar b"),
        ("$Fdd(path) $Fqan(path) $Fxb(path) $Ffp(path)", "a/b/ 'c.tar' gz /jobs/a/b/"),
        ("$BASENAME(path, .tar.gz) $DIRNAME(path)", "c a/b/"),
        ("$RANDOM_INTEGER(3,4,5) $RANDOM_CHOICE(x,x)", "3 x"),
    ],
)
def test_expansion(text, expected):
    assert table(n="3", path="a/b/c.tar.gz").expand(text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("$INT(cuont)", "did you mean 'count'"),
        ("$INT(1/0)", "needs a number"),
        ("$INT(count,%s)", "no format"),
        ("$CHOICE(2,a,b)", "no item 2"),
        ("$RANDOM_INTEGER(4,3)", "minimum"),
        ("$SUBSTR(count)", "a start"),
    ],
)
def test_a_function_refuses_what_it_cannot_use(text, words):
    with pytest.raises(InputError, match=words):
        table(count="1").expand(text)


def test_a_loop_is_named():
    with pytest.raises(InputError, match="a -> b -> a"):
        table(a="$(b)", b="$INT(a)").value("a")


@pytest.mark.parametrize("seed", ["", "x" * 10_000], ids=["steps", "size"])
def test_an_explosion_is_refused(seed):
    macros = table(m0=seed, **{f"m{n + 1}": f"$(m{n})" * 10 for n in range(20)})
    with pytest.raises(InputError, match="more than the limit"):
        macros.value("m20")


@pytest.mark.parametrize("doublings", [22, 60])
def test_a_macro_that_doubles_itself_is_refused(load, doublings):
    with pytest.raises(InputError, match="more than the limit"):
        load("A = $(B)\n" + "A = $(A)$(A)\n" * doublings).text("A")


@pytest.mark.parametrize("link", ["$(m{})", "$SUBSTR(x,m{})", "$(none:$INT(m{}))"])
def test_a_deep_chain_is_refused_before_python_gives_up(link):
    macros = table(**{f"m{n}": link.format(n + 1) for n in range(2000)})
    with pytest.raises(InputError, match="nested"):
        macros.value("m0")


def test_a_value_of_ten_megabytes_is_no_explosion():
    assert len(table(a="x" * 10_000_000, b="$(a)", c="$(b)").expand("$(c)")) == 10_000_000


def test_an_attribute_of_the_ad_stays_text():
    ad = ClassAd({"Note": "$(secret)", "Sum": Expr("a + 1")})
    macros = Macros(environ={}, cwd=Path(), ad=ad)
    macros.define("secret", "leaked")
    assert macros.expand("$(MY.note), $(my.Sum), $(MY.None:0)") == "$(secret), a + 1, 0"


def test_only_what_varies_is_left_to_expand_for_each_job():
    macros = table(base="run", out="$(base)-$(item).%d", die="$RANDOM_INTEGER(1,6)", spare="")
    live = {"item": ["a", "$(base)"]}
    assert macros.expand_each("$(base)", None, live, 2) == "run"
    assert not isinstance(macros.expand_each("$(die)", None, live, 2), str)
    assert list(macros.expand_each("$(out)", None, live, 2)) == ["run-a.%d", "run-run.%d"]
    assert macros.dependencies("$(out)") == {"out", "base", "item"}
    assert "spare" not in macros.used


FRAGMENTS = st.lists(
    st.sampled_from(["$(a)", "$(v)", "$(v:", "$(", "$Fn(", "$$(", ")", "$", "a", "v", "%s", " "]),
    max_size=8,
).map("".join)


def _outcome(work):
    try:
        return work()
    except InputError:
        return InputError


@settings(derandomize=True, max_examples=500, deadline=None)
@given(FRAGMENTS, FRAGMENTS, FRAGMENTS)
def test_a_text_expands_for_many_jobs_as_for_each(text, a, later):
    macros, values = table(a=a), ["first", later]

    def together():
        texts = macros.expand_each(text, None, {"v": values}, 2)
        return [texts] * 2 if isinstance(texts, str) else list(texts)

    def alone(value):
        macros.live["v"] = value
        return macros.expand(text)

    assert _outcome(together) == _outcome(lambda: list(map(alone, values)))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(FRAGMENTS)
def test_escaped_text_expands_to_itself(text):
    assert table(a="no").expand(escape(text)) == text


def test_the_caller_takes_its_own_statements_and_their_lines():
    macros = table()
    text = "+Team = 1\nx = a\nQueue n from (\n  y = 2\n)\nx = b\nqueue = 3\nqueue\n"
    seen = []
    for command in Reader(macros, SUBMIT).read(text, "job.sub"):
        rows = [command.lines.raw(), command.lines.raw()] if "(" in command.rest.text else []
        seen.append((command.place.line, command.rest.text, macros.value("x"), rows))
    assert seen == [(3, "n from (", "a", ["  y = 2", ")"]), (8, "", "b", [])]
    assert (macros.value("MY.Team"), macros.value("y")) == ("1", None)


def test_a_misspelt_keyword_is_recognised():
    with pytest.raises(InputError, match="did you mean 'queue'"):
        list(Reader(table(), SUBMIT).read("qeue 3", "job.sub"))
