"""Plays macOS or Windows to Lockgate's own modules, uses them, and prints what came of each use as JSON.

They get copies of `sys`, `os` and the like that lack what that system lacks. Libraries go on seeing Linux.
"""

import builtins
import json
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from io import StringIO
from types import ModuleType, SimpleNamespace

NOT_ON_MACOS = r"O_PATH|O_TMPFILE|memfd_create|pidfd_\w+|sched_[gs]etaffinity|pipe2|fdatasync|\w+xattr|epoll|eventfd"
NOT_ON_WINDOWS = (
    rf"{NOT_ON_MACOS}|O_(NOFOLLOW|DIRECTORY|CLOEXEC|NONBLOCK|NOCTTY)|gete?[ug]id|fork|register_at_fork|killpg|[gs]etpgid"
    r"|setsid|fchmod|f?chown|pread|pwrite|uname|sysconf|statvfs|WNOHANG|poll|AF_UNIX|SIG(KILL|HUP|STOP|CHLD|PIPE|ALRM)"
    r"|pthread_\w+|setitimer|alarm"
)
POSIX_ONLY = {"fcntl", "resource", "pwd", "grp", "termios", "tty", "pty", "cloudpickle", "uvloop"}


def play(system):
    is_windows = system == "win32"
    missing = re.compile(NOT_ON_WINDOWS if is_windows else NOT_ON_MACOS)
    changed = {"sys": {"platform": system}, "os": {"name": "nt" if is_windows else "posix"}}

    class Copy(ModuleType):
        def __getattr__(self, name):
            if missing.fullmatch(name):
                raise AttributeError(f"{self.__name__} has no {name} on {system}")
            return changed.get(self.__name__, {}).get(name, getattr(sys.modules[self.__name__], name))

        def __setattr__(self, name, value):
            setattr(sys.modules[self.__name__], name, value)

    def load(name, scope=None, *rest, real=builtins.__import__, **more):
        if not (scope or {}).get("__name__", "").startswith("lockgate"):
            return real(name, scope, *rest, **more)
        if is_windows and name in POSIX_ONLY:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if is_windows and name == "msvcrt":
            return SimpleNamespace(locking=lambda *_: None, LK_LOCK=1, LK_NBLCK=2, LK_UNLCK=0)
        module = real(name, scope, *rest, **more)
        return Copy(name) if name in ("sys", "os", "signal", "select", "socket") else module

    builtins.__import__ = load


def everything_public():
    for module in map(import_module, sys.argv[2:]):
        for name in module.__all__:
            getattr(module, name)


def command(*words):
    from lockgate.cli import main

    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as err:
        code = main(words)
    return err.getvalue().strip() if code else None


def result_of(tools, name, **args):
    """What the model is told, when a call is approved and fails."""
    from lockgate import Agent, Approve
    from lockgate.testing import ScriptedModel, call

    agent = Agent(ScriptedModel([call(name, **args), "Done."]), tools=tools, approver=lambda request: Approve())
    result = agent.run("Go").messages[-2]
    return result.content if result.error else None


def uses():
    import lockgate
    from lockgate import toolbox

    def double(n: int) -> int:
        return 2 * n

    def remember():
        store = lockgate.JournalStore()
        store.put(("notes",), "a", {"text": "Tea at four"})
        assert store.search(("notes",), query="tea")

    return {
        "import": everything_public,
        "help": lambda: command("--help"),
        "demo": lambda: command("demo", "--scripted"),
        "agent": lambda: result_of([lockgate.tool(double, effect="irreversible")], "double", n=2),
        "audit": lambda: command("audit", "verify"),
        "doctor": lambda: command("doctor"),
        "store": remember,
        "flow": lambda: command("flows", "new", "mail_triage", "-o", "f.json") or command("flows", "export", "f.json"),
        "calculator": lambda: result_of([toolbox.calculator()], "calculator", expression="1 + 1"),
        "python": lambda: result_of([toolbox.python()], "python", code="1 + 1"),
        "shell": lambda: result_of([toolbox.shell()], "shell", command="true"),
        "full_python": lambda: result_of([toolbox.full_python()], "full_python", code="1"),
        "workspace": lambda: result_of(toolbox.workspace("."), "shell", command="true"),
        "files": lambda: result_of(toolbox.files("."), "read_file", path="f.json"),
        "isolate": lambda: lockgate.tool(double, effect="read", isolate=True) and None,
        "serve": lambda: command("serve", "missing.py:agent", "--port", "0"),
    }


def main():
    play(sys.argv[1])
    from lockgate import LockgateError

    outcomes = {}
    for name, use in uses().items():
        try:
            outcomes[name] = use()
        except LockgateError as error:
            outcomes[name] = str(error)
    print(json.dumps({"outcomes": outcomes, "modules": [name for name in sys.modules if name.startswith("lockgate")]}))


if __name__ == "__main__":
    main()
