"""Other people's routes. Each copy here is what HTCondor 23.9.6 makes of the job too."""

from pathlib import Path

import pytest

from kuntur_classad import Expr
from kuntur_jobspec.routes import read_routes
from kuntur_pool.configs import find_mistakes
from tests.routes.jobs import job

FIELD = Path(__file__).parents[3] / "shared" / "field" / "routes"
pytestmark = pytest.mark.skipif(not FIELD.is_dir(), reason="the collected files are not here")

# The line and words of each fault: all errors, and the warnings about a route.
FAULTS = {
    "new-ce-condor-defaults": {34: "cannot read '/etc/condor-ce/uid_acct_group.map'"},
    "new-ce-defaults": {39: "in SYSTEM_PERIODIC_HOLD: '$' has no meaning"},
    "new-manual-three-sites": {20: "grid type 'arc'", 24: "shadowed by Site1", 35: "found ')'"},
    "old-atlas-tier2": {11: "$(IdleMP8Pressure) is not set"},
}
CE = "new-ce-defaults new-ce-condor"
# The files, what the job has, the route that takes it, and what the copy has.
OUTCOMES = [
    ("new-ce-condor-defaults", {}, "Condor_Pool", {"JobUniverse": 5}),
    ("new-ce-condor", {}, "Condor_Pool", {"JobUniverse": 5, "Remote_JobUniverse": 5}),
    (CE, {}, "Condor_Pool", {"RequestMemory": 2000, "BatchRuntime": 259200, "RoutedJob": True}),
    (CE, {"xcount": 8, "queue": "long"}, "Condor_Pool", {"RequestCpus": 8, "BatchQueue": "long"}),
    (CE, {"WantWholeNode": True}, "Condor_Pool", {"OriginalCpus": 1, "RoutedBy": "htcondor-ce"}),
    (CE, {"JobUniverse": 7}, None, {}),
    ("new-ce-slurm", {}, "Slurm_Cluster", {"JobUniverse": 9, "GridResource": "batch slurm"}),
    ("new-manual-three-sites", {}, None, {}),
    ("new-manual-three-sites", {"WantJobRouter": True}, "Site1", {"WantJobRouter": None}),
    ("new-periodic", {"NumJobStarts": 2}, "Condor_Pool", {"PeriodicHold": True}),
    ("new-two-routes", {"queue": "prod"}, "Production_Jobs", {"IsProduction": True}),
    ("new-two-routes", {}, "Condor_Pool", {"IsProduction": False}),
    ("old-atlas-tier2", {"queue": "analy"}, None, {}),
    # HTCondor needs the macros of the first route to be set before it reads any.
    ("old-atlas-tier2", {"queue": "mp8"}, "MCORE Queue", {"RequestCpus": 8, "JobPrio": 25}),
    ("old-atlas-tier2", {"Owner": "usatlas2"}, "Install Queue", {"IsInstallJob": True}),
    ("old-atlas-tier2", {}, "Other Jobs", {"AccountingGroup": "group_VOgener.alice"}),
    (
        "old-cern-ce",
        {"x509userproxyvoname": "cms"},
        "Local_Condor",
        {"AccountingGroup": "group_u_cms.alice", "default_maxMemory": 3000},
    ),
    ("old-cloud-hooks", {}, None, {}),
    (
        "old-cloud-hooks",
        {"ProminenceWantJobRouter": True},
        "cloud",
        {"HookKeyword": "CONTAINER", "ProminenceWantJobRouter": None},
    ),
    ("old-site-cms", {"queue": "analysis.long"}, "BNL_Condor_Pool_long", {"RACF_Group": "long"}),
    ("old-site-cms", {"x509UserProxyVOName": "atlas"}, "BNL_Condor_Pool", {"VO": "atlas"}),
    ("old-two-routes", {"queue": "prod"}, "Production_Jobs", {"IsProduction": True}),
    ("old-two-routes", {}, "Condor_Pool", {"IsProduction": False}),
]


@pytest.mark.parametrize("path", sorted(FIELD.glob("*.conf")), ids=lambda path: path.stem)
def test_the_faults_of_each_file(load, path):
    assert any(path.stem in files.split() for files, *_ in OUTCOMES)
    said = {
        problem.place.line: problem.message
        for problem in find_mistakes(load(path.read_text()))
        if problem.severity == "error" or problem.message.startswith(("the route ", "this rule"))
    }
    expected = FAULTS.get(path.stem, {})
    assert said.keys() == expected.keys()
    assert all(words in said[line] for line, words in expected.items())


@pytest.mark.parametrize(("files", "given", "route", "expected"), OUTCOMES)
def test_a_job_is_routed_as_by_htcondor(load, files, given, route, expected):
    text = "\n".join((FIELD / f"{name}.conf").read_text() for name in files.split())
    table = read_routes(load(text))
    assert table.decide(job(**given), {}, 0).chosen == route
    if route:
        copy = table.copy_of(job(**given), route, 0).ad
        got = {name: Expr(name).evaluate(copy) if name in copy else None for name in expected}
        assert got == expected
