"""Reads the Python in a node without running it."""

from __future__ import annotations

import ast
import warnings

from lockgate.core.errors import ToolError
from lockgate.flows.review import Review
from lockgate.toolbox.code.tool import MODULES

MOST_CHARS = 100_000


def parsed(code: str) -> ast.Module:
    """The syntax tree of some code. Raises `ToolError`, with the line, if it has none."""
    if len(code) > MOST_CHARS:
        raise ToolError(f"Its code has {len(code):,} characters, over the limit of {MOST_CHARS:,}. Give data as input.")
    try:
        with warnings.catch_warnings(action="ignore", category=Warning):  # Such as of "\d", which Monty accepts.
            return ast.parse(code)
    except SyntaxError as error:
        where = f"Line {error.lineno} of its code" if error.lineno else "Its code"
        raise ToolError(f"{where} is not valid Python ({error.msg}). Correct it.") from None
    except ValueError as error:
        raise ToolError(f"Its code is not valid Python ({error}). Correct it.") from None
    except (RecursionError, MemoryError):
        raise ToolError("Its code is nested too deeply. Split its longest expression into steps.") from None


def function_in(code: str, name: str) -> ast.FunctionDef | None:
    """The function of this name that the code defines last, at its top level."""
    found = (each for each in reversed(parsed(code).body) if isinstance(each, ast.FunctionDef) and each.name == name)
    return next(found, None)


def review_imports(review: Review, code: str) -> None:
    """Warn of modules that the sandbox may not have. Raises `ToolError` if the code is not Python."""
    imports = [node for node in ast.walk(parsed(code)) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = [getattr(node, "module", None) or alias.name for node in imports for alias in node.names]
    if missing := sorted({name.partition(".")[0] for name in names}.difference(MODULES)):
        said = f"Its code imports {', '.join(missing[:10])}, but the sandbox offers only {', '.join(MODULES)}."
        review.warn(f"{said} To reach the network, connect a url or api_request node as a tool.", "code")
