import pytest

from tests.job_router.rig import Rig, route


@pytest.fixture
def make_rig(tmp_path):
    return lambda config_text: Rig(tmp_path, config_text)


@pytest.fixture
def rig(make_rig):
    return make_rig(route("Far"))
