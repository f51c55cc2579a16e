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
_WORKING_DIGITS = 2 * ROUNDED_DIGITS
_TOKEN = re.compile(r"(?P<number>(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][-+]?\d+)?)|[A-Za-z]\w*|\*\*|//|\S", re.ASCII)
_SIGNS = {"^": "**", "\N{MULTIPLICATION SIGN}": "*", "\N{DIVISION SIGN}": "/", "\N{MINUS SIGN}": "-"}
_MARKS = {"+", "-", "*", "/", "//", "%", "**", "(", ")", ","}
_THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d{0,2},\d{3}(?!\d)")
_CONSTANTS = {
    "pi": "3.141592653589793238462643383279502884197169399375105820974944592307816406286208998628034825342117068",
    "e": "2.718281828459045235360287471352662497757247093699959574966967627724076630353547594571382178525166427",
}


def calculator(*, name: str = "calculator") -> Tool[[str], Decimal]:
    """Makes the tool `calculator(expression)`, which does exact arithmetic and runs no code.

    Neither its results nor its errors label the thread.
    """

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
        number = (calculation := _Calculation(expression, _WORKING_DIGITS)).result()
        if not calculation.is_exact and number != _Calculation(expression, _WORKING_DIGITS + ROUNDED_DIGITS).result():
            raise ToolError(
                "The result would be only an error of rounding, as when two equal roots are subtracted. "
                "Simplify the expression, or round() it."
            )
        return number
    except ZeroDivisionError:
        raise ToolError("The expression divides by zero.") from None
    except (OverflowError, decimal.Overflow, decimal.Underflow):
        raise ToolError(f"A number in the calculation would have more than {MOST_DIGITS:,} digits.") from None
    except decimal.InvalidOperation:
        raise ToolError("The expression has no real value. Check its roots, powers and logarithms.") from None
    except (SyntaxError, RecursionError, MemoryError):
        raise ToolError(
            "That is not an arithmetic expression. Check its brackets, write * for every product and x / 100 for a "
            "percentage, leave out units and separators of thousands, and put a space after any other comma."
        ) from None


class _Calculation:
    """Works in fractions, so that 1 / 3 * 3 is 1. What no fraction holds is worked out to so many `digits`."""

    def __init__(self, expression: str, digits: int) -> None:
        if _THOUSANDS.search(expression):  # Or max(1,500, 2) would be 500.
            raise SyntaxError
        self._context = decimal.Context(prec=digits, Emax=MOST_DIGITS, Emin=-MOST_DIGITS)
        self._context.traps[decimal.Underflow] = True
        self._names = {name: Fraction(self._context.create_decimal(text)) for name, text in _CONSTANTS.items()}
        self.is_exact = True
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
        if context.flags[decimal.Inexact] or not self.is_exact:
            number = decimal.Context(prec=ROUNDED_DIGITS).normalize(number)
        is_whole = number == value and value.denominator == 1 and self.is_exact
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
                self.is_exact &= name not in _CONSTANTS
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
        if not self.is_exact and _is_too_long(value):  # A sum of many roots has no need of all those digits.
            value = Fraction(self._context.divide(value.numerator, value.denominator))
        if _is_too_long(value):
            raise OverflowError
        return Fraction(value)

    def _power(self, base: Fraction, exponent: Fraction) -> Fraction:
        size = math.log10(max(abs(base.numerator), base.denominator))
        if exponent.denominator == 1 and (not size or abs(exponent) < MOST_DIGITS / size):
            return base**exponent.numerator
        return self._roughly("power")(base, exponent)

    def _roughly(self, name: str) -> Callable[..., Fraction]:
        """The function of that name in `decimal`. It gets all the digits of its arguments, as ln(1 + 1e-99) needs."""

        def function(*values: Fraction) -> Fraction:
            context, whole = self._context.copy(), decimal.Context(prec=MOST_DIGITS + self._context.prec)
            result = getattr(context, name)(*(whole.divide(v.numerator, v.denominator) for v in values))
            if not result.is_finite():
                raise decimal.InvalidOperation
            self.is_exact &= not (context.flags[decimal.Inexact] or whole.flags[decimal.Inexact])
            return Fraction(result)

        return function


def _is_too_long(value: Fraction | int) -> bool:
    return not (-_LIMIT < value.numerator < _LIMIT and value.denominator <= _LIMIT)


def _rounded(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    if places.denominator != 1 or abs(places) > MOST_DIGITS:
        raise ToolError(f"round takes a whole number of places, up to {MOST_DIGITS:,}.")
    scale = Fraction(10) ** places.numerator
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)
