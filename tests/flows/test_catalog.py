import json
import sys

import pytest

from lockgate import UsageError
from lockgate.core import settings
from lockgate.flows import catalog, compile_flow

from support.coding import CHAT, errors_of
from support.flows import flow_of

SHOUT = """
from lockgate.flows import Component
from lockgate.flows.components import Prompt

class Shout(Component):
    type = "acme.shout"

    def run(self, input: str) -> str:
        return input.upper()
"""
SHOUTING = flow_of("q.message > s.input; s.text > out.input", s="acme.shout", **CHAT)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs the package acme-parts, and lists the packages `listed` in the settings."""

    def install(source=SHOUT, point="acme_parts", listed=("acme-parts",)):
        (info := tmp_path / "site" / "acme_parts-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-parts\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[lockgate.components]\nacme = {point}\n" if point else "")
        (info.parent / "acme_parts.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        settings.file().parent.mkdir(parents=True, exist_ok=True)
        settings.file().write_text(f"[flows]\ncomponents = {json.dumps(listed)}\n")

    yield install
    sys.modules.pop("acme_parts", None)
    catalog._catalog.cache_clear()


@pytest.mark.parametrize("point", ["acme_parts", "acme_parts:Shout"])
def test_a_listed_packages_components_run(install, point):
    install(point=point)
    assert compile_flow(SHOUTING).run("hi").output == "HI"


def test_a_package_that_is_not_listed_is_never_imported(install):
    install(listed=[])
    [error] = errors_of(SHOUTING)
    assert "have the operator list its package" in error
    assert "acme_parts" not in sys.modules


@pytest.mark.parametrize(
    ("package", "said"),
    [
        ({"listed": ["acme-other"]}, "'acme-other' is not installed"),
        ({"point": None}, "has no entry point in 'lockgate.components'"),
        ({"source": "1 / 0"}, r"Cannot load 'acme-parts' \(ZeroDivisionError"),
        ({"source": SHOUT.replace('type = "acme.shout"', ""), "point": "acme_parts:Shout"}, "that has a `type`"),
        ({"source": SHOUT.replace("input: str", "input: int")}, "Cannot load 'acme-parts' .*no edge can carry"),
        ({"source": SHOUT.replace("acme.shout", "prompt")}, "acme_parts both have a component 'prompt'"),
    ],
)
def test_a_package_that_cannot_be_used_says_why(install, package, said):
    install(**package)
    with pytest.raises(UsageError, match=said):
        catalog.Catalog.installed()
