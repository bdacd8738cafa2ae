"""Broken routes, and what the checks say."""

from contextlib import ExitStack

import pytest

from kuntur_classad import InputError
from kuntur_jobspec.routes import read_routes
from kuntur_pool.configs import admit, find_mistakes, require_fit
from kuntur_pool.directory import PoolDirectory
from tests.routes.jobs import job, routes

ANY = "UNIVERSE VANILLA\n"
BROKEN = f"{ANY}REQUIREMENTS Owner =="


@pytest.mark.parametrize(
    ("text", "line", "severity", "words"),
    [
        (routes(A=BROKEN), 3, "error", "the route A is broken"),
        (routes(A=f"{ANY}MaxJobs = many"), 3, "error", "MaxJobs must be a number"),
        (routes(A="TargetUniverse = 3"), 2, "error", "must be a universe"),
        (routes(A=f"{ANY}Requirements = X"), 3, "warning", "write 'REQUIREMENTS X'"),
        (routes(A=f"{ANY}MaxIdelJobs = 1"), 3, "warning", "did you mean 'MaxIdleJobs'"),
        (routes(A=f"{ANY}SendIDTokens = 1"), 3, "warning", "does not act on SendIDTokens"),
        (routes(A='GridResource = "arc x"'), 2, "warning", "grid type 'arc'"),
        (routes(A="SET X 1"), 1, "warning", "has no GridResource"),
        (
            routes(A=f"{ANY}REQUIREMENTS x || y", B=f"{ANY}REQUIREMENTS Y && z"),
            5,
            "warning",
            "by A",
        ),
        ("JOB_ROUTER_ROUTE_A = UNIVERSE VANILLA", 1, "warning", "never acts"),
        ("JOB_ROUTER_ROUTE_NAMES = A", 1, "warning", "JOB_ROUTER_ROUTE_A is not set"),
        ("JOB_ROUTER_ENTRIES = [ \\\n a = 1; \\\n b = ; ]", 3, "error", "entries:0 is broken"),
        ("JOB_ROUTER_ENTRIES = []\nJOB_ROUTER_DEFAULTS = a = ;", 2, "error", "is broken"),
        ("JOB_ROUTER_ENTRIES_FILE = absent", 1, "error", "cannot read"),
        ("JOB_ROUTER_ENTRIES_CMD = false", 1, "error", "exited with status 1"),
        ("JOB_ROUTER.USE_PROCD = False", 1, "note", "does not need JOB_ROUTER.USE_PROCD"),
    ],
)
def test_a_mistake_is_named_at_its_line(load, text, line, severity, words):
    [problem] = find_mistakes(load(text))
    assert (problem.place.line, problem.severity) == (line, severity)
    assert words in str(problem)


def test_a_narrower_route_may_come_first(load):
    assert find_mistakes(load(routes(A=f"{ANY}REQUIREMENTS x", B=ANY))) == []


def test_a_broken_entry_spoils_no_other(load, tmp_path):
    (tmp_path / "more").write_text('[ name = "A";\n x = 1;\n[ name = "B"; set_From = "file" ]')
    text = (
        "JOB_ROUTER_ENTRIES_FILE = more\nJOB_ROUTER_DEFAULTS = [ TargetUniverse = 5 ]\n"
        'JOB_ROUTER_ENTRIES = [ name = "B"; OverrideRoutingEntry = false ]\n'
        "JOB_ROUTER_ENTRIES_CMD = echo [ Requirements = false ]"
    )
    table = read_routes(load(text))
    verdicts = table.decide(job(), {}, 0).verdicts
    assert [v.route for v in verdicts] == ["cmd:0", "A", "B"]
    assert (verdicts[1].standing, verdicts[1].place) == ("broken", f"{tmp_path}/more:2")
    assert table.copy_of(job(), "B", 0).ad["From"] == "file"


def test_a_reload_may_not_break_a_route_but_may_leave_one_broken(load):
    good, bad = load(routes(A=ANY)), load(routes(A=BROKEN))
    with pytest.raises(InputError, match="the route A is broken"):
        require_fit(bad, good)
    assert "the route A is broken" in require_fit(bad, bad)[0].message


def test_a_pool_starts_with_a_broken_route(tmp_path):
    directory = PoolDirectory(tmp_path / "pool")
    directory.create()
    (file := tmp_path / "site.conf").write_text(routes(A=BROKEN))
    with ExitStack() as undo:
        assert "the route A is broken" in admit(directory, [file], undo)[0].message


def test_the_version_follows_the_text_and_its_macros(load):
    text = routes(A=f"{ANY}SET X $(Y)")
    texts = (f"{text}Y = 1", f"\nY = 1\n{text}", f"{text}Y = 2")
    first, moved, changed = (read_routes(load(t)).version for t in texts)
    assert first == moved != changed
