import re
from pathlib import Path

from kuntur_config.checks import check_config
from kuntur_config.reference import reference_page
from kuntur_config.templates import template_names
from kuntur_pool.reloading import _READ_AT_START

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "configuration.md").read_text()
EXAMPLES = re.findall(r"```ini\n(.*?)```", MANUAL, re.DOTALL)


def test_the_page_of_knobs_is_current():
    cure = "run: python -m kuntur_config.reference > docs/knobs.md"
    assert (DOCS / "knobs.md").read_text() == reference_page() + "\n", cure


def test_the_knobs_that_await_a_restart_are_listed():
    listed = MANUAL.partition("a reload says so:")[2].partition(".\n")[0]
    assert sorted(re.findall(r"`(\w+)`", listed)) == sorted(_READ_AT_START)


def test_examples_give_the_values_that_they_claim(load):
    claims = [(e, claim) for e in EXAMPLES for claim in re.findall(r"# (\w+) is now: (.*)", e)]
    assert claims
    for example, (name, value) in claims:
        assert load(example).text(name) == value


def test_the_check_prints_what_the_manual_shows(load, tmp_path):
    example, shown = re.search(r"```ini\n([^`]*)```\n\n```text\n([^`]*)```", MANUAL).groups()
    printed = "".join(f"{problem}\n" for problem in check_config(load(example)))
    assert printed.replace(f"{tmp_path}/", "") == shown


def test_expansions_in_the_table_of_functions_are_right(load):
    rows = re.findall(r"^\| `(\$[^`]*)` \| `([^`]*)` \|", MANUAL, re.MULTILINE)
    assert rows
    for text, value in rows:
        assert load(f"N = 6 * 7\nF = in/run.tar.gz\nA = {text}").text("A") == value


def test_templates_in_the_manual_exist():
    known = {name.lower() for name in template_names()}
    rows = re.findall(r"^\| (ROLE|FEATURE|POLICY) \| ([^|]*) \|", MANUAL, re.MULTILINE)
    named = {f"{c}:{n}".lower() for c, cell in rows for n in re.findall(r"`(\w+)[^`]*`", cell)}
    assert named
    assert named <= known
