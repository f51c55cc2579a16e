from contextlib import contextmanager

import pytest

from lockgate.toolbox.mcp import close_extensions

from support.extensions import Http, Stdio


@contextmanager
def _server(kind, folder):
    if kind == "stdio":
        yield Stdio(folder)
        close_extensions()
    else:
        with Http(folder, legacy=kind == "legacy").serving() as server:
            yield server
            close_extensions()


@pytest.fixture
def stdio(tmp_path):
    with _server("stdio", tmp_path) as server:
        yield server


@pytest.fixture
def http(tmp_path, request):
    with _server(getattr(request, "param", "http"), tmp_path) as server:
        yield server


@pytest.fixture(params=["http", "legacy", pytest.param("stdio", marks=pytest.mark.sandbox)])
def server(tmp_path, request):
    """The notes server over each transport."""
    with _server(request.param, tmp_path) as server:
        yield server
