import os

import pytest

from support.browsers import Studio, chromium
from support.chat_server import ChatServer
from support.serving import place_at


def pytest_itemcollected(item):
    """It hears only of the tests in this folder."""
    item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so it must be gone before other modules' tests."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def _served(tmp_path_factory):
    with ChatServer() as model, place_at(tmp_path_factory.mktemp("studio")) as place:
        place.env |= {"OPENAI_BASE_URL": model.url, "LOCKGATE_FLOWS_MODEL": "openai:gpt-5.4-mini"}
        place.env |= {name: os.environ[name] for name in ["LOCKGATE_STUDIO"] if name in os.environ}
        place.serve()
        yield place, model


@pytest.fixture
def studio(browser, _served):
    """A real server that tests share, whose flows' default model plays `studio.model.queue(...)`."""
    with Studio(browser, *_served) as studio:
        yield studio
