import pytest

from lockgate.memory.knowledge import KnowledgeBase

from support.knowledge import Words, write


@pytest.fixture
def words():
    return Words()


@pytest.fixture
def kb(words):
    return KnowledgeBase("docs", embedder=words)


@pytest.fixture
def folder(tmp_path):
    """Two documents."""
    policy = "# Policy\n\n## Returns\n\nA refund takes five days.\n\n## Shipping\n\nParcels leave on Monday.\n"
    write(tmp_path / "files", policy_md=policy, staff__parking_txt="Park behind the bakery.")
    return (tmp_path / "files").resolve()
