import sys
import traceback

import pytest

from lockgate import Journal, LockgateError, UsageError
from lockgate.journal import urls

from support.bare import journal  # noqa: F401


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://kim:hunter2@db:5433/shop?sslmode=require", "postgresql://kim@db:5433/shop?sslmode=require"),
        ("postgres://:hun?ter:2@db", "postgres://db"),
        ("postgresql:///shop?password=hunter2&host=db&sslpassword=x&pass%77ord=y", "postgresql:///shop?host=db"),
    ],
)
def test_a_url_is_shown_without_its_passwords(url, shown):
    assert urls.shown(url) == shown


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://kim:a/hunter2@db/shop",
        "postgresql://kim:a@hunter2@db/shop",
        "postgresql://kim:hunter2%zz@db/shop",
        "postgresql:///shop?password=a&hunter2",
        "postgresql+psycopg://kim:hunter2@db/shop",
        "password=hunter2 host=db",
    ],
)
def test_a_url_that_cannot_be_read_is_refused_and_not_repeated(url):
    with pytest.raises(UsageError, match="postgresql://") as caught:
        Journal(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_without_psycopg_the_error_gives_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for name in ("postgres", "postgres_connection"):
        monkeypatch.delitem(sys.modules, f"lockgate.journal.{name}", raising=False)
    with pytest.raises(LockgateError, match=r"pip install 'lockgate\[postgres\]'"):
        Journal(f"postgresql:///shop?host={tmp_path}")
