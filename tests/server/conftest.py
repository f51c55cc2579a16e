import pytest

from support.fronts import fronts  # noqa: F401
from support.serving import place_at


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A place with a running server, for the tests that do it no harm. Each makes its own users."""
    with place_at(tmp_path_factory.mktemp("served")) as place:
        place.serve()
        yield place


@pytest.fixture
def person(shared):
    return shared.person()


@pytest.fixture
def sdk(person):
    return person.sdk


@pytest.fixture
def place(tmp_path):
    """A place of the test's own, with nothing running yet."""
    with place_at(tmp_path) as place:
        yield place
