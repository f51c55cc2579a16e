"""For tests that mostly store nothing. Importing this fixture spares each the making of a journal."""

import pytest


@pytest.fixture(autouse=True)
def journal(tmp_path_factory, monkeypatch):
    """Only a home of the test's own. One that needs a journal asks for `lockgate_journal`."""
    home = tmp_path_factory.mktemp("home")
    (home / "config").mkdir()
    monkeypatch.setenv("LOCKGATE_HOME", str(home))
    monkeypatch.delenv("LOCKGATE_JOURNAL", raising=False)
