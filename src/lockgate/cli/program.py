"""The command tree, and the one place where whatever went wrong becomes a line and an exit code."""

from __future__ import annotations

import pkgutil
import warnings
from collections import UserDict
from collections.abc import Sequence
from typing import Any

import click

from lockgate.cli.failures import Exit, report
from lockgate.cli.screen import Screen, one_line

COMMANDS = {
    "approvals": "lockgate.cli.approvals:approvals",
    "audit": "lockgate.cli.audit:audit",
    "chat": "lockgate.cli.chat:chat",
    "demo": "lockgate.cli.demo.command:demo",
    "doctor": "lockgate.cli.doctor:doctor",
    "eval": "lockgate.cli.evaluate:evaluate",
    "extensions": "lockgate.cli.extensions:extensions",
    "flows": "lockgate.cli.flows:flows",
    "journal": "lockgate.cli.journal:journal",
    "keys": "lockgate.cli.accounts:keys",
    "knowledge": "lockgate.cli.knowledge:knowledge",
    "mcp": "lockgate.cli.mcp:mcp",
    "memory": "lockgate.cli.memory:memory",
    "policy": "lockgate.cli.policy:policy",
    "resume": "lockgate.cli.run:resume",
    "run": "lockgate.cli.run:run",
    "secrets": "lockgate.cli.secrets:secrets",
    "serve": "lockgate.cli.serve:serve",
    "stop": "lockgate.cli.stop:stop",
    "threads": "lockgate.cli.threads:threads",
    "undo": "lockgate.cli.undo:undo",
    "users": "lockgate.cli.accounts:users",
    "worker": "lockgate.cli.serve:worker",
}
"""Each command's name, and where it is defined."""


class OnDemand(UserDict[str, Any]):
    """Imports a command when it is looked up, so that none pays for the others' imports."""

    def __getitem__(self, name: str) -> Any:
        return pkgutil.resolve_name(self.data[name])


@click.group(
    commands=OnDemand(COMMANDS),
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 done or paused, 1 error or stopped, 2 usage, 130 Ctrl-C.",
)
@click.version_option(package_name="lockgate", message="lockgate %(version)s")
def lockgate() -> None:
    """Run agents behind the gate, answer what they ask, and check what they did.

    To see it work, try `lockgate demo`.
    """


def main(args: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    screen = Screen.standard()
    warnings.formatwarning = _format_warning
    try:
        code = lockgate.main(args, "lockgate", obj=screen, standalone_mode=False, windows_expand_args=False)
        screen.out.check()
    except click.exceptions.NoArgsIsHelpError as error:
        screen.err.write(error.format_message() + "\n")
        return Exit.USAGE
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "lockgate"
        screen.error(f"{error.format_message()} See `{command} --help`.")
        return Exit.USAGE
    except (click.Abort, KeyboardInterrupt):
        return Exit.INTERRUPTED
    except Exception as error:
        report(screen, error)
        return Exit.ERROR
    return int(code or Exit.OK)


def _format_warning(message: Warning | str, category: type, filename: str, lineno: int, line: str | None = None) -> str:
    return one_line(f"warning: {filename}, line {lineno}: {message}") + "\n"
