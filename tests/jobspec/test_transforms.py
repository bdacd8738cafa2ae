from dataclasses import replace

import pytest

from kuntur_classad import AdTable, ClassAd, Expr, InputError, Place
from kuntur_config import load_config
from kuntur_jobspec import configured_transform, read_transform

JOB = ClassAd({"Owner": "ann", "RequestCpus": 2, "Scaled": Expr("RequestCpus * 10")})


@pytest.fixture
def read(desk):
    desk.knobs["SITE"] = "north"
    place = Place("site.conf", 10)
    return lambda text: read_transform(text, name="t", place=place, config=desk.config)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ('SET A "$(SITE)"', {"A": "north"}),
        ("n = Owner\nRENAME $(n) Old$(n)", {"Owner": None, "OldOwner": "ann"}),
        ("SET A= 1\nSET B, 2\nCOPY A = C", {"A": 1, "B": 2, "C": 1}),
        ("SET A 1\nTRANSFORM 1\nSET B 2", {"A": 1}),
        ("x = RequestCpus + 1\nSET A $EVAL(x)", {"A": 3}),
        ("SET A 1\nREQUIREMENTS RequestCpus > 4", {}),
        ('[ Requirements = TARGET.Owner == Who; Who = "ann"; set_A = 1 ]', {"A": 1}),
        ("[ eval_set_B = A + N; eval_set_A = TARGET.RequestCpus * N; N = 3 ]", {"A": 6, "B": 9}),
        ('# note\n[ set_A = "$(SITE)"; \\\n set_B = "a\\tb" ]', {"A": "north", "B": "a\tb"}),
    ],
)
def test_changes(read, text, changes):
    before = dict(JOB)
    assert read(text).apply(JOB).changes == changes
    assert dict(JOB) == before


def test_a_job_s_text_is_never_expanded(read):
    job = ClassAd({"Note": "$(SITE)"})
    outcome = read('EVALMACRO n Note\nSET A "$(n) $(MY.Note)"').apply(job)
    assert outcome.changes == {"A": "$(SITE) $(SITE)"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SET A 1\nEVALSTE B 2", "did you mean 'evalset'?"),
        ("if false\nSET A\nendif", "incomplete"),
        ("SET A 1\nDELETE /abc", "end the regular expression"),
        ("SET A 1\nif true", "never closed"),
        ("SET A 1\nREQUIREMENTS 1 +", "site.conf:11"),
        ("SET A 1\nTRANSFORM 2", "several ads"),
        ("SET A 1\ninclude : /bin/true |", "include"),
    ],
)
def test_faults_are_found_on_reading_in_every_branch(read, text, words):
    with pytest.raises(InputError) as caught:
        read(text)
    assert str(caught.value.diagnostic.place) == "site.conf:11"
    assert words in str(caught.value)


@pytest.mark.parametrize("rule", ["SET A 1 +", "COPY Owner 1st", "DELETE /(/"])
def test_a_faulty_rule_is_reported_and_passed_over(read, rule):
    transform = read(f"{rule}\nSET B 1")
    outcome = transform.apply(JOB)
    assert outcome.changes == {"B": 1}
    assert [w.place.line for w in transform.warnings + outcome.warnings] == [10, 10]


def test_a_fault_is_shown_at_the_config_s_own_line(desk):
    text = "X = 1\nJOB_TRANSFORM_t @=end\n# note\nSET A 1 + \\\n 2\n\n  SET B 1 +\n@end\n"
    path = desk.write("config.d/site.conf", text)
    config = load_config(desk.path, environ={})
    (warning,) = configured_transform(config, "JOB_TRANSFORM_t", name="t").warnings
    assert str(warning.place) == f"{path}:7"
    with pytest.raises(InputError, match="set JOB_TRANSFORM_u"):
        configured_transform(config, "JOB_TRANSFORM_u", name="u")


def test_an_error_statement_stops_only_the_jobs_that_reach_it(read):
    transform = read("if defined MY.Banned\nerror : not here\nendif")
    assert transform.apply(JOB).applied
    with pytest.raises(InputError, match="not here"):
        transform.apply(ClassAd({"Banned": True}))


def test_a_route_has_settings_and_lends_its_variables(read):
    route = read("UNIVERSE VANILLA\nMaxIdleJobs = 2\nEVALMACRO big RequestCpus > 1")
    assert (route.universe, route.settings) == (5, {"maxidlejobs": "2"})
    first = route.apply(JOB)
    second = read("if $(big)\nSET A $(MaxIdleJobs)\nendif").apply(first.ad, after=first)
    assert second.changes == {"A": 2}
    old = read('[ name = "Old"; TargetUniverse = 5; GridResource = "NONE" ]')
    assert (old.name, old.universe, old.settings["gridresource"]) == ("Old", 5, "NONE")


READERS_OF_CPUS = [
    "REQUIREMENTS Scaled > 10\nSET A 1",
    "EVALSET A Scaled",
    'EVALSET A eval("Request" + "Cpus") ?: eval(strcat("Request", "Cpus"))',
    "SET B Scaled\nEVALSET A B",
    "SET A $(MY.RequestCpus:0)",
    "SET A $EVAL(Scaled)",
    "if defined MY.RequestCpus\nSET A 1\nendif",
    "if Scaled =?= 20\nSET A 1\nendif",
    "DEFAULT RequestCpus 9",
    "RENAME /^Request(.*)/ Old\\1",
    "[ Requirements = TARGET.Scaled > 10; set_A = 1 ]",
]


@pytest.mark.parametrize("text", READERS_OF_CPUS)
def test_what_a_transform_read_is_known(read, text):
    outcome = read(text).apply(JOB)
    assert outcome.depends_on(["requestcpus"])
    assert "eval(" in text or not outcome.depends_on(["ProcId", "Args"])


@pytest.mark.parametrize("text", ["SET A $RANDOM_INTEGER(1, 9)"])
def test_chance_differs_for_every_job(read, text):
    assert read(text).apply(JOB).depends_on([])


@pytest.mark.parametrize(
    "text", [*READERS_OF_CPUS, "SET RequestCpus 4", "DELETE Args\nDELETE Owner"]
)
def test_a_table_is_transformed_as_its_jobs_would_be(read, text):
    shared = JOB.project(["Owner", "Scaled"])
    jobs = AdTable(shared, ("Args", "RequestCpus"), [("a", None), ("b", 2), ("c", 1), ("d", 2)])
    transform = read(text)
    table, warnings = transform.apply_to_all(jobs)
    assert list(map(dict, table)) == [dict(transform.apply(job).ad) for job in jobs]
    assert warnings == []


def test_a_change_for_all_jobs_goes_into_the_shared_ad(read):
    jobs = AdTable(JOB, ("Args",), [("a",), ("b",)])
    table, _ = read("EVALSET Team Owner").apply_to_all(jobs)
    assert (table.shared["Team"], table.columns, table.rows) == ("ann", ("Args",), jobs.rows)


@pytest.mark.parametrize(
    ("value", "runs"), [("time()", 1), ("CurrentTime", 1), ("time() + random(9)", 3)]
)
def test_the_clock_stands_still_for_a_table_and_chance_does_not(read, value, runs):
    transform, applied = read(f"EVALSET Stamp {value}"), []

    def rules(macros):
        applied.append(macros)
        return transform.rules(macros)

    jobs = AdTable(JOB, ("Args",), [("a",), ("b",), ("c",)])
    table, _ = replace(transform, rules=rules).apply_to_all(jobs, now=100)
    assert len(applied) == runs
    assert all(100 <= job["Stamp"] < 109 for job in table)


def test_a_match_that_gives_no_name_leaves_the_other_matches_alone(read):
    outcome = read(r"RENAME /^Old(.*)/ \1").apply(ClassAd({"Old": 1, "OldSize": 2}))
    assert dict(outcome.ad) == {"Old": 1, "Size": 2}
    (warning,) = outcome.warnings
    assert "for Old, '' cannot be the name" in warning.message
