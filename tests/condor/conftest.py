import os

import pytest

from tests.pool_fixture import command


@pytest.fixture(scope="session")
def shims(tmp_path_factory):
    """The folder that `kuntur shims --python` has filled."""
    folder = tmp_path_factory.mktemp("shims")
    command(["shims", folder, "--python"], folder, dict(os.environ))
    return folder
