import pytest

from support.fronts import fronts  # noqa: F401
from support.serving import place_at


@pytest.fixture
def sdk(person):
    return person.sdk


@pytest.fixture
def place(tmp_path):
    """A place of the test's own, with nothing running yet."""
    with place_at(tmp_path) as place:
        yield place
