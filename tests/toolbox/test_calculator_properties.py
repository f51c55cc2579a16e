"""Any text gives the right number, or says why it gives none."""

import operator
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from lockgate import ToolError
from lockgate.toolbox.calculator import calculate

from support.properties import fuzzed

PIECES = [*"0129.e_+-*/%^(), ", "**", "//", "pi", "sqrt(", "exp(", "round(", "ln(", "max(", "1e999", "1e-999"]
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}

numbers = st.decimals(0, 10**6, places=3).map(lambda number: (str(number), Fraction(number)))


def joined(parts):
    return (
        st.tuples(parts, st.sampled_from(list(OPERATORS)), parts)
        .filter(lambda picks: picks[2][1])
        .map(lambda p: (f"({p[0][0]} {p[1]} {p[2][0]})", OPERATORS[p[1]](p[0][1], p[2][1])))
    )


@fuzzed(100)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_bounded_number_or_an_explanation(text):
    try:
        number = calculate(text)
    except ToolError:
        return
    assert abs(Fraction(number)) <= 10**1000


@fuzzed(40)
@given(
    st.recursive(numbers, joined, max_leaves=8), st.sampled_from(["{}", "sqrt({} ** 2)", "ln(exp({} / 1e50)) * 1e50"])
)
def test_a_result_is_right_to_its_last_digit_or_is_refused(built, form):
    text, value = built
    value = abs(value) if "sqrt" in form else value
    try:
        number = calculate(form.format(text))
    except ToolError:
        assert "ln" in form
    else:
        assert abs(Fraction(number) - value) <= abs(value) / 10**29
