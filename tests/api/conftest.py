import pytest

import kuntur


@pytest.fixture(scope="package")
def shared_pool(nats_program):
    with kuntur.temporary_pool(NUM_CPUS=4, MEMORY=4096) as client:
        yield client.pool


@pytest.fixture
def client(shared_pool, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUNTUR_POOL", str(shared_pool))
    with kuntur.SyncClient() as client:
        yield client
