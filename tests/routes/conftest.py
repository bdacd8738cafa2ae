import pytest

from kuntur_config import load_files


@pytest.fixture
def load(tmp_path):
    def load(text):
        path = tmp_path / "site.conf"
        path.write_text(text)
        return load_files([path], directory=tmp_path, environ={})

    return load
