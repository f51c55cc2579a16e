"""The command tree, and the one place where whatever went wrong becomes a line and an exit code."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import click

from lockgate.cli.approvals import approvals
from lockgate.cli.audit import audit
from lockgate.cli.chat import chat
from lockgate.cli.demo.command import demo
from lockgate.cli.doctor import doctor
from lockgate.cli.evaluate import evaluate
from lockgate.cli.extensions import extensions
from lockgate.cli.failures import Exit, report
from lockgate.cli.knowledge import knowledge
from lockgate.cli.mcp import mcp
from lockgate.cli.memory import memory
from lockgate.cli.policy import policy
from lockgate.cli.run import resume, run
from lockgate.cli.screen import Screen, one_line
from lockgate.cli.secrets import secrets
from lockgate.cli.stop import stop
from lockgate.cli.threads import threads
from lockgate.cli.undo import undo


@click.group(
    commands=[
        *(demo, run, resume, chat, approvals, undo, stop, threads, audit, policy, secrets),
        *(memory, knowledge, evaluate, extensions, mcp, doctor),
    ],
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
