"""What `just limits` measures. Each case takes a size, and returns the work to be timed."""

from pathlib import Path

from kuntur_classad import ERROR, ClassAd, Expr, format_ads, parse_ads, parse_expr
from kuntur_config import load_config, load_files
from kuntur_config.checks import check_config
from kuntur_jobspec import SubmitContext, check_submission, read_submit, read_transform
from kuntur_jobspec.routes import read_routes
from tests.limits.costly import PacedRig, costly_jobs, distinct_slots
from tests.negotiator.rig import job


def each(form, count, separator="\n"):
    return separator.join(form.replace("#", str(n)) for n in range(count))


def expression(make):
    def prepare(size):
        text, ad = make(size), ClassAd({"s": each("w#", size, ","), "x": -1})

        def work():
            parsed = parse_expr(text)
            parsed.references()
            assert parsed.evaluate(ad) is not ERROR

        return work

    return prepare


def ads(form, make):
    def prepare(size):
        made = make(size)
        return lambda: parse_ads(format_ads(made, form))

    return prepare


def wide(size):
    return [ClassAd({f"A{n}": Expr(f"B + {n}") for n in range(size)})]


def long(size):
    return [ClassAd({"A": 'say "é" ' * size})]


def config(make, use=check_config):
    def prepare(size):
        Path("site.conf").write_text(make(size))
        return lambda: use(load_files([Path("site.conf")], environ={}))

    return prepare


def submit(make):
    def prepare(size):
        text = f"executable = /bin/true\n{make(size)}\n"
        context = SubmitContext(Path.cwd(), "ann", {}, load_config(None, environ={}))

        def work():
            file = read_submit(text, source="job.sub", context=context)
            check_submission(file, file.jobs(1), None)

        return work

    return prepare


def transform(make):
    def prepare(size):
        text, settings, [ad] = make(size), load_config(None, environ={}), wide(size)
        return lambda: read_transform(text, name="t", place=None, config=settings).apply(ad)

    return prepare


def routes(size):
    route = "JOB_ROUTER_ROUTE_r# @=end\nUNIVERSE vanilla\nREQUIREMENTS A == #\nSET B #\n@end"
    return f"JOB_ROUTER_ROUTE_NAMES = {each('r#', size, ' ')}\n{each(route, size)}\n"


def matching(slots, shapes):
    rig = PacedRig(distinct_slots(slots))
    unmet = costly_jobs(lambda n: {"Requirements": Expr(f"TARGET.Mips < -{n}")}, shapes)

    def work():
        rig.want("queue", [*unmet, (job("costly"), 1)])
        rig.until_offered("queue", most_steps=10_000)

    return work


CASES = {
    "expression: terms": (500, expression(lambda n: each("x == #", n, " || "))),
    "expression: sums": (500, expression(lambda n: each("x * #", n, " + "))),
    "expression: list items": (1000, expression(lambda n: f"member(x, {{{each('#', n, ',')}}})")),
    "expression: attributes": (500, expression(lambda n: f"[{each('a# = #', n, ';')}].a0")),
    "expression: nested ads": (
        200,
        expression(lambda n: f"[{each('a# = [b = #]', n, ';')}].a0.b"),
    ),
    "expression: split": (5000, expression(lambda n: "size(join(split(s)))")),
    "expression: string lists": (5000, expression(lambda n: "stringListSubsetMatch(s, s)")),
    "expression: replaceAll": (500, expression(lambda n: 'replaceAll(",", s, ";")')),
    "expression: versions": (5000, expression(lambda n: 'versioncmp(s, strcat(s, "1"))')),
    **{f"{form}: attributes": (300, ads(form, wide)) for form in ("long", "new", "json", "xml")},
    **{f"{form}: a string": (10_000, ads(form, long)) for form in ("long", "new", "json", "xml")},
    "long: ads": (100, ads("long", lambda n: wide(10) * n)),
    "config: macros": (100, config(lambda n: each("M# = $(OPSYS) #", n))),
    "config: appending": (
        30,
        config(lambda n: each("STARTD_ATTRS = $(STARTD_ATTRS) A#\nA# = 1", n)),
    ),
    "config: continued lines": (1000, config(lambda n: "A = " + each("x# \\", n) + "\nx")),
    "config: references": (500, config(lambda n: "UID_DOMAIN = " + each("$(X#:a)", n, ""))),
    "config: conditions": (500, config(lambda n: each("if true\nA = #\nendif", n))),
    "config: groups": (
        100,
        config(lambda n: f"GROUP_NAMES = {each('g#', n, ' ')}\n{each('GROUP_QUOTA_g# = 1', n)}"),
    ),
    "config: routes": (30, config(routes, read_routes)),
    "submit: attributes": (300, submit(lambda n: each("+A# = #", n) + "\nqueue")),
    "submit: unused macros": (100, submit(lambda n: each("thing# = #", n) + "\nqueue")),
    "submit: jobs": (2000, submit(lambda n: f"arguments = $(Process)\nqueue {n}")),
    "submit: items": (
        2000,
        submit(lambda n: f"arguments = $(x)\nqueue x in ({each('#', n, ',')})"),
    ),
    "submit: queue statements": (200, submit(lambda n: each("arguments = #\nqueue", n))),
    "submit: a macro a statement": (
        300,
        submit(lambda n: each("m# = #\narguments = $(m#)\nqueue", n)),
    ),
    "submit: queue variables": (50, submit(lambda n: f"queue {each('v#', n, ',')} from (a)")),
    "submit: arguments": (2000, submit(lambda n: f'arguments = "{each("a#", n, " ")}"\nqueue')),
    "submit: environment": (
        1000,
        submit(lambda n: f'environment = "{each("A#=1", n, " ")}"\nqueue'),
    ),
    "submit: requirements": (
        200,
        submit(lambda n: f"requirements = {each('Mips != #', n, ' && ')}\nqueue"),
    ),
    "transform: rules": (300, transform(lambda n: each("EVALSET C# A#", n))),
    "transform: patterns": (300, transform(lambda n: "RENAME /^A(.*)/ Old\\1")),
    "matching: slots": (500, lambda n: matching(n, 50)),
    "matching: shapes": (300, lambda n: matching(50, n)),
}
