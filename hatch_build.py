"""Compiles the studio into the package. Without Node the package is built all the same, and its home page says so."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class StudioHook(BuildHookInterface):
    """Runs before a wheel is built, also an editable one."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        studio, npm = Path(self.root, "studio"), shutil.which("npm")
        if npm is None or not studio.is_dir():
            self.app.display_warning("The studio was not built, since that needs Node.js and npm.")
            return
        install = [] if (studio / "node_modules").is_dir() else [[npm, "ci", "--omit=dev"]]
        for command in (*install, [npm, "run", "build"]):
            if subprocess.run(command, cwd=studio).returncode:
                self.app.display_warning(f"The studio was not built, since `npm {command[1]}` failed.")
                return
