from types import SimpleNamespace

import pytest

from lockgate.toolbox.files import files

from support.folders import as_model_reads, fill


@pytest.fixture
def root(tmp_path):
    return fill(tmp_path / "root", {"notes.txt": "one\ntwo\nthree\n", "src/app.py": "print('Two')\n"})


@pytest.fixture
def outside(tmp_path):
    return fill(tmp_path / "outside", {"canary.txt": "CANARY\n"})


@pytest.fixture
def use(root):
    """The tools as plain functions, which give what a model reads."""
    return SimpleNamespace(**as_model_reads(files(root)))
