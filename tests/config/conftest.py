import pytest

from kuntur_config import load_files


@pytest.fixture
def load(tmp_path):
    """Loads a text as the file site.conf, in an empty environment unless one is given."""

    def load(text, *, environ=None, **options):
        path = tmp_path / "site.conf"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_files([path], environ=environ or {}, **options)

    return load
