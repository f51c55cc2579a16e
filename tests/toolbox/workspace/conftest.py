import pytest

from support.folders import fill


@pytest.fixture
def root(tmp_path):
    return fill(tmp_path / "root", {"a.txt": "one\ntwo\n", "src/app.py": "print(1)\n", "src/old.py": "pass\n"})
