import re

import pytest

from kuntur_classad import Expr, InputError
from kuntur_proto.commands import Action, Submitted
from tests.admission.conftest import read_settings
from tests.pool_fixture import ROOT


def requirement(text, more=""):
    return f"SUBMIT_REQUIREMENT_NAMES = R\nSUBMIT_REQUIREMENT_R = {text}\n{more}"


def transform(*rules):
    return "\n".join(["JOB_TRANSFORM_NAMES = T", "JOB_TRANSFORM_T @=end", *rules, "@end\n"])


def test_the_manual_s_rules_give_the_manual_s_refusal(make_schedd, tmp_path):
    page = (ROOT / "docs/admission.md").read_text()
    config, shown = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    schedd = make_schedd(config)
    refusal = schedd.submit(user="bob", RequestCpus=4, Team="physics")
    said = f"error: {refusal.reason}\n  {refusal.hint}\n"
    assert said.replace(f"{tmp_path}/config.d/", "") == shown
    schedd.submit(RequestCpus=4, Team=["chemistry", "art", None])
    assert schedd.values("Team") == ["chemistry", "physics", "physics"]


def test_a_missing_request_gets_the_default(make_schedd):
    schedd = make_schedd("JOB_DEFAULT_REQUESTMEMORY = 2 GB\nJOB_DEFAULT_REQUESTGPUS = 1\n")
    schedd.submit(RequestCpus=[4, None])
    assert schedd.values("RequestCpus") == [4, 1]
    assert schedd.values("RequestMemory") == [2048, 2048]
    assert schedd.values("RequestGPUs") == [1, 1]
    assert next(schedd.core.queue.jobs()).ad().integer("RequestDisk") == 1024 * 1024


def test_transforms_run_in_order_see_the_ids_and_precede_requirements(make_schedd):
    schedd = make_schedd(
        requirement("B == 2 * A")
        + "JOB_TRANSFORM_NAMES = One, Unset, Two, one\n"
        + "JOB_TRANSFORM_One = EVALSET A (A ?: 0) + ClusterId * 10 + ProcId\n"
        + "JOB_TRANSFORM_Two = EVALSET B 2 * A\n"
    )
    assert schedd.submit(2) == Submitted(1, 2)
    assert schedd.values("B") == [20, 22]


def test_a_transform_cannot_change_the_owner_or_the_ids(make_schedd):
    rules = ('SET Owner "root"', "SET ProcId 7", "DELETE ClusterId", "SET Kept 1")
    schedd = make_schedd(transform(*rules) + requirement('Owner == "ann" && ProcId < 2'))
    (warning,) = schedd.submit(2).warnings
    assert "site.conf:2) cannot change ClusterId, Owner, ProcId" in warning
    seen = [schedd.values(name) for name in ("Owner", "ClusterId", "ProcId", "Kept")]
    assert seen == [["ann", "ann"], [1, 1], [0, 1], [1, 1]]


def test_a_transform_that_stops_names_its_line_and_the_job(make_schedd):
    schedd = make_schedd(transform("if defined MY.Bad", "error : no bad jobs", "endif"))
    reason = schedd.submit(Bad=[None, None, None, 1, 1]).reason
    assert re.fullmatch(
        r"JOB_TRANSFORM_T \(.*site.conf:4\) stops at job 1.3: .*no bad jobs", reason
    )


def test_what_a_transform_makes_is_checked_and_can_be_replayed(make_schedd):
    assert "Cmd of job 1.0 is missing" in make_schedd(transform("DELETE Cmd")).submit().reason
    schedd = make_schedd(transform("EVALSET Note strcat(Raw)"))
    assert schedd.submit(Raw="\udcff").count == 1
    assert schedd.values("Note") == [Expr('"\\377"')]


@pytest.mark.parametrize(
    "text",
    [
        "Size < 3",
        "TARGET.Size < 3",
        "JOB.Size < 3",
        'JOB["Size"] < 3',
        'eval(strcat("Si", "ze")) < 3',
        "Twice < 6",
        "ProcId < 2",
        'Size < 3 && Name == "queue" && MY.Name == SCHEDD.Name && JOB.Name == "mine"',
        "Size < 3 && MY.Size is undefined && TotalIdleJobs == 0",
    ],
)
def test_a_requirement_finds_the_job_that_fails_it(make_schedd, text):
    schedd = make_schedd(requirement(text))
    job = {"Twice": Expr("2 * Size"), "Name": "mine", "JobStatus": 5}
    refusal = schedd.submit(Size=[1, 2, 3, 1], **job)
    assert re.match(r"job 1.2 does not meet SUBMIT_REQUIREMENT_R \(.*:2\): ", refusal.reason)
    assert schedd.submit(Size=[1, 2], **job) == Submitted(1, 2)


def test_a_requirement_tells_one_from_true(make_schedd):
    assert "job 1.1 " in make_schedd(requirement("isInteger(X)")).submit(X=[1, True]).reason


def test_a_warning_is_given_once_but_undefined_refuses(make_schedd):
    schedd = make_schedd(requirement("Size < 3", "SUBMIT_REQUIREMENT_R_IS_WARNING = true"))
    (warning,) = schedd.submit(Size=[1, 3, 4]).warnings
    assert warning.startswith("job 1.1 does not meet")
    assert schedd.submit(Size=[4, None]).reason.endswith("is undefined (Size is undefined)")


def test_rules_run_once_for_each_distinct_input(make_schedd, monkeypatch):
    schedd = make_schedd(transform("EVALSET Twice 2 * Size") + requirement("Twice < 9"))
    evaluated, evaluate = [], Expr.evaluate

    def counting(expression, *ads, **options):
        evaluated.append(expression.text)
        return evaluate(expression, *ads, **options)

    monkeypatch.setattr(Expr, "evaluate", counting)
    schedd.submit(Size=[1, 2] * 100, Args=list(map(str, range(200))))
    assert (evaluated.count("2 * Size"), evaluated.count("Twice < 9")) == (2, 2)


def test_limits_count_the_jobs_that_are_in_the_queue(make_schedd):
    schedd = make_schedd(
        "MAX_JOBS_PER_SUBMISSION = 3\nMAX_JOBS_PER_OWNER = 4\nMAX_JOBS_SUBMITTED = 6\n"
    )
    assert re.search(r"MAX_JOBS_PER_SUBMISSION \(.*:1\) is 3", schedd.submit(4).reason)
    schedd.submit(3)
    assert re.match(r"ann has 3 .* MAX_JOBS_PER_OWNER \(.*:2\) is 4", schedd.submit(2).reason)
    schedd.submit(3, user="bob")
    assert re.match(r"there are 6 .* MAX_JOBS_SUBMITTED \(.*:3\) is 6", schedd.submit(1).reason)
    schedd.act(Action.REMOVE, (1, 0))
    assert schedd.submit(1) == Submitted(3, 1)


def test_the_default_limits_let_the_largest_submission_in(schedd):
    rules = schedd.core.settings.admission
    assert rules.jobs_per_submission.most <= rules.jobs_per_owner.most <= rules.jobs_in_queue.most


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({"JobUniverse": [5, 11]}, "JobUniverse of job 1.1 is 11"),
        ({"JobUniverse": 9, "GridResource": ["batch slurm", "arc a"]}, "1.1: Kuntur does not sup"),
        ({"JobStatus": 2}, "JobStatus of job 1.0 is 2"),
        ({"RequestCpus": -1}, "RequestCpus of job 1.0 is -1"),
        ({"RequestMemory": "lots"}, 'RequestMemory of job 1.0 is "lots"'),
        ({"JobMaterializeLimit": 0}, "at least 1"),
        ({"Owner": "bob"}, 'Owner is "bob"'),
        ({"Rank": Expr("1 +")}, "Rank does not parse"),
        ({"Big": ["", "x" * 3000]}, "job 1.1 has 3,"),
    ],
)
def test_an_unsound_job_is_refused(make_schedd, attributes, said):
    schedd = make_schedd("MAX_AD_SIZE = 2048")
    assert said in schedd.submit(**attributes).reason
    assert not schedd.values("ProcId")


def test_a_map_file_wins_over_a_map_in_the_configuration(make_schedd, tmp_path):
    config = "CLASSAD_USER_MAPFILE_Teams = teams\nCLASSAD_USER_MAPDATA_Teams = * ann art\n"
    (tmp_path / "teams").write_bytes("* ann physics\r\n".encode("utf-16"))
    schedd = make_schedd(config + transform('EVALSET Team userMap("teams", Owner)'))
    schedd.submit()
    assert schedd.values("Team") == ["physics"]


def test_the_template_for_accounting_groups(make_schedd, tmp_path):
    (tmp_path / "groups").write_text("* ann physics\n")
    schedd = make_schedd(f"use FEATURE : AssignAccountingGroup({tmp_path}/groups)")
    assert schedd.submit(user="bob").reason == "bob is in no accounting group"
    schedd.submit()
    assert schedd.values("AcctGroup") == ["physics"]


@pytest.mark.parametrize(
    ("config", "where"),
    [
        (requirement("Size <"), "site.conf:2"),
        (requirement("$(NOTHING)"), "site.conf:2"),
        (requirement("true", "SUBMIT_REQUIREMENT_R_REASON = Say it again."), "site.conf:3"),
        (requirement("true", "SUBMIT_REQUIREMENT_R_IS_WARNING = perhaps"), "site.conf:3"),
        (transform("SET A 1", "SETT B 2"), "site.conf:4"),
        (transform("SET A 1", "SET B 2 +"), "site.conf:4"),
        ("\nJOB_DEFAULT_REQUESTCPUS = 1 +", "site.conf:2"),
        ("\nCLASSAD_USER_MAPFILE_M = absent", "site.conf:2"),
        ("\nCLASSAD_USER_MAPDATA_M = * ann", "site.conf:2"),
        ("CLASSAD_USER_MAPFILE_M = broken", "broken:2"),
    ],
)
def test_a_broken_rule_is_an_error_at_its_line(tmp_path, config, where):
    (tmp_path / "broken").write_text("* ann physics\n* /(/ art\n")
    with pytest.raises(InputError, match=f"{where}: error: "):
        read_settings(tmp_path, config)
