from concurrent.futures import ThreadPoolExecutor

import pytest
from agent.office import Hold, Office


@pytest.fixture
def office():
    return Office()


@pytest.fixture
def elsewhere():
    """Starts a call on another thread, and gives its future."""
    with ThreadPoolExecutor(4) as pool:
        yield pool.submit


@pytest.fixture
def hold(elsewhere):
    """It depends on `elsewhere` so as to let go before those threads are joined."""
    hold = Hold()
    yield hold
    hold.released.set()
