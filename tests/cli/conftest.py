import pytest
from cli.shell import Shell

from support.chat_server import ChatServer


@pytest.fixture
def sh(tmp_path, monkeypatch):
    """A shell whose user is kim."""
    monkeypatch.setenv("LOGNAME", "kim")
    for name in ("LOCKGATE_DEBUG", "FORCE_COLOR", "TTY_COMPATIBLE", "COLUMNS", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(name, raising=False)
    return Shell(tmp_path)


@pytest.fixture
def server(monkeypatch):
    """What `openai:` models talk to."""
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server
