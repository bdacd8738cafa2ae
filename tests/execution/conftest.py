import pytest

from tests.execution.rig import Rig


@pytest.fixture
def rig(nats_only, tmp_path):
    rig = Rig(nats_only, tmp_path)
    yield rig
    rig.close()
