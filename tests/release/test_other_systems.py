"""What works on macOS and Windows, and what is refused there. Both are played on Linux, by elsewhere.py."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from release.surface import MODULES

NEEDS_LINUX = ("shell", "full_python", "workspace")
NEEDS_POSIX = ("python", "files", "isolate", "serve")
LINUX_CODE = tuple(f"lockgate.isolation.sandbox.{name}" for name in ("bubblewrap", "seccomp", "view", "warden"))


@pytest.mark.parametrize(
    ("system", "refused", "way_out"),
    [("darwin", NEEDS_LINUX, "Linux VM"), ("win32", NEEDS_LINUX + NEEDS_POSIX, "WSL")],
)
def test_code_for_linux_is_not_imported_and_what_needs_it_says_so(system, refused, way_out, tmp_path):
    command = [sys.executable, "-P", Path(__file__).with_name("elsewhere.py"), system, *MODULES]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    faults = {use: said for use, said in found["outcomes"].items() if said}
    if system == "darwin":  # It got as far as loading the application.
        assert "missing.py" in faults.pop("serve")
    assert sorted(faults) == sorted(refused)
    assert {use: said for use, said in faults.items() if "Linux" not in said or way_out not in said} == {}
    assert [module for module in found["modules"] if module.startswith(LINUX_CODE)] == []
