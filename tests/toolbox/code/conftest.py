import pytest

from lockgate.isolation.sandbox import Bubblewrap
from lockgate.toolbox.code import workers


@pytest.fixture(autouse=True)
def _no_idle_workers():
    yield
    workers.close_idle()


@pytest.fixture
def no_bubblewrap(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "no-programs"))


@pytest.fixture(params=[pytest.param(True, marks=pytest.mark.sandbox), False], ids=["confined", "unconfined"])
def sandbox(request):
    """The `sandbox=` of a tool whose worker is confined, and then of one whose worker is not."""
    return Bubblewrap() if request.param else request.getfixturevalue("no_bubblewrap")


@pytest.fixture
def started(monkeypatch):
    """The workers that have been started."""
    made, make = [], workers.Worker
    monkeypatch.setattr(workers, "Worker", lambda *args: made.append(make(*args)) or made[-1])
    return made
