import pytest

from tests.job_router.rig import route
from tests.pool_fixture import EVERY_SERVICE, Pool

CONFIG = EVERY_SERVICE + route("Away", "REQUIREMENTS WantAway =?= true")


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Each test mends what it breaks."""
    pool = Pool(tmp_path_factory.mktemp("operating"), CONFIG)
    try:
        yield pool.up()
    finally:
        pool.close()


@pytest.fixture
def configure(shared):
    """Writes a file into config.d, for the length of the test."""
    file = shared.directory.config_folder / "90-more.conf"
    yield file.write_text
    file.unlink(missing_ok=True)
    shared.kuntur("config", "reload")
