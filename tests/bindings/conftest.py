import os
import warnings

import pytest

import kuntur
from kuntur import htcondor
from tests.waiting import eventually


@pytest.fixture(scope="package")
def shared_pool(nats_program):
    with kuntur.temporary_pool(NUM_CPUS=4, MEMORY=4096) as client:
        yield client.pool


@pytest.fixture
def schedd(shared_pool, tmp_path, monkeypatch):
    """Of a pool whose queue is empty. A warning fails the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUNTUR_POOL", str(shared_pool))
    with warnings.catch_warnings():
        warnings.simplefilter("error", kuntur.SubmitWarning)
        yield (schedd := htcondor.Schedd())
    schedd.act(htcondor.JobAction.Remove, "true")
    eventually(lambda: not schedd.query())


@pytest.fixture
def own_environment(monkeypatch):
    """For `param`, which sets variables."""
    monkeypatch.setattr(os, "environ", dict(os.environ))
    htcondor.reload_config()
    yield
    htcondor.reload_config()
