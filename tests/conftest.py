import gc
import os
import signal

import certifi
import pytest

from support.drivers import DRIVERS
from support.internet import internet  # noqa: F401
from support.postgres import running_server

PROVIDER_SETTINGS = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "OLLAMA_")
LONGEST = ("postgres", "durability")

# A shell starts a background job with Ctrl-C ignored, and every process that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_collection():
    """The collector would otherwise walk the objects of every imported library, again and again."""
    gc.disable()


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that none is left running alone at the end."""
    items.sort(key=lambda item: not (item.get_closest_marker("local_model") or item.path.parent.name in LONGEST))


def pytest_collection_finish():
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _one_authority(request, tmp_path_factory):
    """Tests reach only loopback, and to load all the system's certificates costs each client more than its test."""
    with pytest.MonkeyPatch.context() as patch:
        if not any(item.get_closest_marker("real_model") for item in request.session.items):
            file = tmp_path_factory.getbasetemp() / "authority.pem"
            file.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----\n")[:2]))
            patch.setenv("SSL_CERT_FILE", str(file))
        yield


@pytest.fixture(autouse=True)
def journal(lockgate_journal, monkeypatch):
    """Every test gets a throwaway default journal, and no provider's key."""
    for name in [name for name in os.environ if name.startswith(PROVIDER_SETTINGS)]:
        monkeypatch.delenv(name, raising=False)
    return lockgate_journal


@pytest.fixture(scope="session")
def postgres_server():
    with running_server() as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database. A test that uses it is marked `postgres`."""
    return postgres_server.new_database()


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A place with a running server, for the tests that do it no harm. Each makes its own users."""
    from support.serving import place_at

    with place_at(tmp_path_factory.mktemp("served")) as place:
        place.serve()
        yield place


@pytest.fixture
def person(shared):
    return shared.person()


@pytest.fixture(params=DRIVERS.values(), ids=DRIVERS)
def drive(request):
    """Runs the test under each driver: `drive(agent).run(...)` calls `run`, or awaits `arun`."""
    return request.param
