"""`calculator`: exact arithmetic. An expression is parsed and never run, and every number is bounded."""

from __future__ import annotations

import ast
import decimal
import math
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from lockgate.core.errors import ToolError
from lockgate.gate.tools import Tool
from lockgate.gate.traits import COMPUTING

MOST_CHARS = 1000
MOST_DIGITS = 1000
ROUNDED_DIGITS = 30
"""How many digits are given of a result whose digits do not end."""

_LIMIT = 10**MOST_DIGITS
_WORKING = decimal.Context(prec=2 * ROUNDED_DIGITS, Emax=MOST_DIGITS, Emin=-MOST_DIGITS)
_WORKING.traps[decimal.Underflow] = True
_TOKEN = re.compile(r"(?P<number>(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][-+]?\d+)?)|[A-Za-z]\w*|\*\*|//|\S", re.ASCII)
_SIGNS = {"^": "**", "\N{MULTIPLICATION SIGN}": "*", "\N{DIVISION SIGN}": "/", "\N{MINUS SIGN}": "-"}
_MARKS = {"+", "-", "*", "/", "//", "%", "**", "(", ")", ","}
_CONSTANTS = {
    "pi": Fraction("3.14159265358979323846264338327950288419716939937510582097494"),
    "e": Fraction("2.71828182845904523536028747135266249775724709369995957496697"),
}


def calculator(*, name: str = "calculator") -> Tool[[str], Decimal]:
    """The tool `calculator(expression)`. Neither its results nor its errors label the thread."""

    def calculator(expression: str) -> Decimal:
        """Work out an arithmetic expression exactly, such as "(19.99 * 3 - 5) * 1.2".

        It knows + - * / // % ** ( ), pi, e, abs, min, max, floor, ceil, sqrt, exp, ln, log10, and round(x, places),
        which rounds halves away from zero. % is the remainder. A result that does not end has 30 digits.
        """
        return calculate(expression)

    return Tool(calculator, name=name, effect="read", trusted=True, private=False, traits=COMPUTING)


def calculate(expression: str) -> Decimal:
    """The value of an expression. Raises `ToolError`."""
    if len(expression) > MOST_CHARS:
        raise ToolError(f"An expression may have {MOST_CHARS:,} characters. Work it out in parts.")
    try:
        return _Calculation(expression).result()
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero.") from None
    except (OverflowError, decimal.Overflow, decimal.Underflow):
        raise ToolError(f"A number in the calculation would have more than {MOST_DIGITS:,} digits.") from None
    except decimal.InvalidOperation:
        raise ToolError("The expression has no real value. Check its roots, powers and logarithms.") from None
    except (SyntaxError, RecursionError, MemoryError):
        raise ToolError(
            "That is not an arithmetic expression. Check its brackets, write * for every product and x / 100 for a "
            "percentage, and leave out units and separators of thousands."
        ) from None


class _Calculation:
    """Works in fractions, so that 1 / 3 * 3 is 1."""

    def __init__(self, expression: str) -> None:
        self._names, self._is_exact = dict(_CONSTANTS), True
        self._functions: dict[str, tuple[Callable[..., Fraction | int], range]] = {
            **{fn.__name__: (fn, range(1, 2)) for fn in (abs, math.floor, math.ceil)},
            **{name: (self._roughly(name), range(1, 2)) for name in ("sqrt", "exp", "ln", "log10")},
            "min": (min, range(2, MOST_CHARS)),
            "max": (max, range(2, MOST_CHARS)),
            "round": (_rounded, range(1, 3)),
        }
        self._operators: dict[type, Callable[[Fraction, Fraction], Fraction | int]] = {
            ast.Add: operator.add,
            ast.Sub: operator.sub,
            ast.Mult: operator.mul,
            ast.Div: operator.truediv,
            ast.FloorDiv: operator.floordiv,
            ast.Mod: operator.mod,
            ast.Pow: self._power,
        }
        # Python's parser is shown only marks and names, so it never reads a number as a float, or anything else.
        self._tree = ast.parse(" ".join(map(self._word, _TOKEN.finditer(expression))), mode="eval").body

    def result(self) -> Decimal:
        value = self._value(self._tree)
        context = decimal.Context(prec=5 * MOST_DIGITS)
        number = context.divide(value.numerator, value.denominator)
        if context.flags[decimal.Inexact] or not self._is_exact:
            number = decimal.Context(prec=ROUNDED_DIGITS).normalize(number)
        is_whole = number == value and value.denominator == 1 and self._is_exact
        return Decimal(f"{number:f}") if is_whole or 0 <= number.adjusted() < ROUNDED_DIGITS else number

    def _word(self, token: re.Match[str]) -> str:
        word = _SIGNS.get(token[0], token[0])
        if token["number"]:
            if len(exponent := word.lower().partition("e")[2]) > 5 or abs(int(exponent or 0)) > MOST_DIGITS:
                raise OverflowError
            self._names[name := f"_{len(self._names)}"] = Fraction(Decimal(word.replace("_", "")))
            return name
        if word not in _MARKS and word not in _CONSTANTS and word not in self._functions:
            known = ", ".join([*_CONSTANTS, *self._functions])
            raise ToolError(
                f"The calculator does not know {word[:30]!r}. Use numbers, + - * / // % ** ( ) and {known}."
            )
        return word

    def _value(self, node: ast.expr) -> Fraction:
        value: Fraction | int
        match node:
            case ast.Name(name) if name in self._names:
                value = self._names[name]
                self._is_exact &= name not in _CONSTANTS
            case ast.UnaryOp(sign, operand):
                value = -self._value(operand) if isinstance(sign, ast.USub) else self._value(operand)
            case ast.BinOp(left, sign, right):
                value = self._operators[type(sign)](self._value(left), self._value(right))
            case ast.Call(ast.Name(name), args, []) if name in self._functions:
                function, counts = self._functions[name]
                if len(args) not in counts:
                    raise ToolError(f"{name} cannot take {len(args)} numbers.")
                value = function(*map(self._value, args))
            case _:
                raise SyntaxError
        if abs(value.numerator) >= _LIMIT or value.denominator > _LIMIT:
            raise OverflowError
        return Fraction(value)

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        size = math.log10(max(abs(base.numerator), base.denominator))
        if exponent.denominator == 1 and (not size or abs(exponent) < MOST_DIGITS / size):
            return base**exponent.numerator
        return self._roughly("power")(base, exponent)

    def _roughly(self, name: str) -> Callable[..., Fraction]:
        """The function of that name in `decimal`, with twice the digits that are shown."""

        def function(*values: Fraction) -> Fraction:
            context = _WORKING.copy()
            result = getattr(context, name)(*(context.divide(v.numerator, v.denominator) for v in values))
            if not result.is_finite():
                raise decimal.InvalidOperation
            self._is_exact &= not context.flags[decimal.Inexact]
            return Fraction(result)

        return function


def _rounded(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    if places.denominator != 1 or abs(places) > MOST_DIGITS:
        raise ToolError(f"round takes a whole number of places, up to {MOST_DIGITS:,}.")
    scale = Fraction(10) ** places.numerator
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)
