"""What `pip install` brings."""

import tomllib
from importlib.metadata import PackageNotFoundError, requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support.readers import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SYSTEMS = {
    "linux": {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    "macos": {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
    "windows": {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
}


def brought_by(requirements, system, extras=()):
    found = set()
    for wanted in map(Requirement, requirements):
        if not wanted.marker or any(wanted.marker.evaluate({**system, "extra": extra}) for extra in ("", *extras)):
            try:
                own = requires(wanted.name) or ()
            except PackageNotFoundError:  # It is for another system.
                own = ()
            found |= {canonicalize_name(wanted.name), *brought_by(own, system, wanted.extras)}
    return found


@pytest.mark.parametrize("system", SYSTEMS.values(), ids=SYSTEMS)
def test_the_base_install_is_under_30_packages(system):
    packages = {"lockgate", *brought_by(PROJECT["dependencies"], system)}
    assert "pydantic-core" in packages
    assert len(packages) < 30, sorted(packages)


def test_all_is_every_extra_but_local_models():
    extras = PROJECT["optional-dependencies"]
    assert Requirement(*extras["all"]).extras == set(extras) - {"all", "dev", "local"}
