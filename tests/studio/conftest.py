from contextlib import ExitStack
from functools import cache

import pytest

from support.browsers import Studio, chromium, served, window

_running = ExitStack()


def pytest_itemcollected(item):
    """Like the next hook, it hears only of the tests in this folder."""
    item.add_marker(pytest.mark.browser)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """Playwright keeps an event loop running in this thread, so it must be gone before another folder's test."""
    try:
        return (yield)
    finally:
        if not nextitem or nextitem.path.parent != item.path.parent:
            _window.cache_clear()
            _browser.cache_clear()
            _running.close()


@cache
def _browser():
    return _running.enter_context(chromium())


@cache
def _window(place):
    return window(_browser(), place)


@pytest.fixture
def browser():
    return _browser()


@pytest.fixture(scope="session")
def _served(tmp_path_factory):
    with served(tmp_path_factory.mktemp("studio")) as place_and_model:
        yield place_and_model


@pytest.fixture
def studio(browser, _served):
    """A real server that tests share, whose flows' default model plays `studio.model.queue(...)`."""
    place, model = _served
    with Studio(browser, place, model, _window(place)) as studio:
        yield studio
