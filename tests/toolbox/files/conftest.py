from types import SimpleNamespace

import pytest

from lockgate.toolbox.files import files

from support.folders import by_name, fill


@pytest.fixture
def root(tmp_path):
    return fill(tmp_path / "root", {"notes.txt": "one\ntwo\nthree\n", "src/app.py": "print('Two')\n"})


@pytest.fixture
def outside(tmp_path):
    return fill(tmp_path / "outside", {"canary.txt": "CANARY\n"})


@pytest.fixture
def use(root):
    """The tools as plain functions."""
    return SimpleNamespace(**by_name(files(root)))
