import pytest

from support.sites import Bench


@pytest.fixture
def site(journal, tmp_path, monkeypatch):
    monkeypatch.setenv("SERVED_DIR", str(tmp_path))
    return Bench(journal)
