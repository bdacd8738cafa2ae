"""Python values become the jobs that they look like. None of this needs a pool."""

import itertools
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kuntur
from kuntur import InputError, Raw, SubmitWarning
from kuntur_jobspec.arguments import job_argv, job_environment
from kuntur_jobspec.transfers import input_files, output_files, output_remaps

PIECES = [*" \t\n'\"\\,;=#()$é", "$(x)", "$ENV(HOME)", "queue 9", "a"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join).filter(lambda t: "$$(" not in t)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def jobs(*file, **keywords):
    return kuntur.SyncClient().dry_run(*file, **{"executable": "/bin/echo"} | keywords)


@pytest.mark.filterwarnings("ignore::kuntur.SubmitWarning")
@settings(max_examples=60, derandomize=True, deadline=None)
@given(TEXTS, TEXTS, TEXTS)
def test_any_text_arrives_as_it_is(shared, first, second):
    found = jobs(
        arguments=[shared, Raw("<$(x)>")],
        attributes={"Shared": shared, "Nested": [{"a": shared}]},
        items=[
            {"x": text, "environment": {"V": text}, "attributes": {"Own": text}}
            for text in (first, second)
        ],
    )
    for job, text in zip(found, (first, second), strict=True):
        assert job_argv(job.classad) == [shared, f"<{text}>"]
        assert job_environment(job.classad) == {"V": text}
        assert (job["Shared"], job["Nested"], job["Own"]) == (shared, [{"a": shared}], text)


def test_values_have_their_natural_meaning():
    Path("in put").write_text("x")
    [job] = jobs(
        request_memory="2GB",
        request_cpus=2,
        allowed_job_duration=timedelta(minutes=2),
        batch_name='"quoted"',
        periodic_hold="NumJobStarts > 3",
        periodic_hold_reason="too many",
        input=None,
        transfer_input_files=[Path("in put")],
        transfer_output_files=[],
        transfer_output_remaps={"a;b": Path("c=d")},
        attributes={"Sum": Raw("RequestCpus + 1"), "On": True, "Ratio": 0.5},
    )
    assert (job["RequestMemory"], job["AllowedJobDuration"]) == (2048, 120)
    assert (job["JobBatchName"], job["PeriodicHoldReason"]) == ('"quoted"', "too many")
    assert job.expression("PeriodicHold") == "NumJobStarts > 3"
    assert (job["Sum"], job["On"], job["Ratio"], job.get("Absent")) == (3, True, 0.5, None)
    assert (input_files(job.classad), output_files(job.classad)) == (["in put"], [])
    assert output_remaps(job.classad) == {"a;b": "c=d"}


def test_an_item_overrides_the_keywords_and_they_override_the_file():
    Path("a.sub").write_text("priority = 1\nif defined big\n+Big = $(big)\nendif\nqueue 2\n")
    found = jobs("a.sub", priority=2, big=7, items=iter([{"priority": 3}, {}]))
    assert [(job["JobPrio"], job["Big"]) for job in found] == [(3, 7), (3, 7), (2, 7), (2, 7)]


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"arguments": "two words"}, "<keywords>:2: error: arguments is a string"),
        ({"environment": "A=b"}, "environment must be a dict"),
        ({"environment": {"A=": "b"}}, "name of an environment variable"),
        ({"transfer_input_files": "a, b"}, "give a list"),
        ({"output": ["a"]}, "value of type list"),
        ({"arguments": ["a\0"]}, "NUL"),
        ({"attributes": {"a b": 1}}, "cannot be a name"),
        ({"attributes": {"N": 2**70}}, "too large"),
        ({"requirements": "Memory >"}, "<keywords>:2: error"),
        ({"request_memory": "lots of"}, "lots of"),
        ({"text": "a = 1\r\nb = \0"}, "<text>:2: error: this is not a text file"),
        ({"queue": 5}, "count=N"),
        ({"count": -1}, "not a number of jobs"),
        ({"items": []}, "no jobs to submit"),
        ({"items": ["a"]}, "<items>:1: error: 'a' is not a dict"),
        ({"items": [{"x": 1}, {}]}, "<items>:2: error: this item lacks 'x'"),
        ({"items": itertools.repeat({})}, "MAX_JOBS_PER_SUBMISSION"),
        ({"text": "queue x in (a)", "items": [{}]}, "<text>:1: error: 'items' and 'count'"),
    ],
)
def test_mistake_is_refused_with_its_place(keywords, said, monkeypatch):
    monkeypatch.setenv("_CONDOR_MAX_JOBS_PER_SUBMISSION", "100")
    with pytest.raises(InputError) as caught:
        jobs(**keywords)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("keywords", "said"),
    [
        ({"outptu": "o"}, "did you mean 'output'"),
        ({"output": "o.$(Process)"}, r"write kuntur.Raw\('o.\$\(Process\)'\)"),
        ({"items": [{"x": 1}]}, "'x' is never used"),
    ],
)
def test_doubt_is_a_warning_at_the_callers_line(keywords, said):
    with pytest.warns(SubmitWarning, match=said) as caught:
        jobs(**keywords)
    assert caught[0].filename == __file__
