import pytest

from lockgate import Agent, ToolError, tool
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.calculator import calculator

calculate = calculator()


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("0.1 + 0.2", "0.3"),
        ("(19.99 * 3 - 5) * 1.2", "65.964"),
        ("1 / 3 * 3", "1"),
        ("2 / 3", "0.666666666666666666666666666667"),
        ("2 ** 200", str(2**200)),
        ("2 ^ 3 * 2", "16"),
        ("-2 ** 2 + +1", "-3"),
        ("2 ** -2", "0.25"),
        ("1e3 + 007 + 1_000 + .5", "2007.5"),
        ("6 \N{MULTIPLICATION SIGN} 7\n\N{MINUS SIGN} 2", "40"),
        ("-7 // 2 + 7.5 % 2", "-2.5"),
        ("round(2.675, 2)", "2.68"),
        ("round(-2.5) + round(1250, -2)", "1297"),
        ("abs(-1) + floor(1.9) + ceil(1.1) + min(5, 4, 6) + max(1, 2)", "10"),
        ("sqrt(2)", "1.41421356237309504880168872421"),
        ("sqrt(2) ** 2 * 50", "100"),
        ("8 ** (1 / 3)", "2"),
        ("ln(e) + log10(1000) + exp(0)", "5"),
        ("pi", "3.14159265358979323846264338328"),
        ("round((1 + 0.05 / 365) ** 10950, 6)", "4.481229"),
        ("1 ** 10 ** 999", "1"),
        ("0 * -1", "0"),
        ("(1 + 1e-70) ** 1e70", "2.71828182845904523536028747135"),
        ("ln(1 + 1e-70)", "1E-70"),
        (f"round({' + '.join(f'1 / sqrt({n})' for n in range(1, 31))}, 4)", "9.5851"),
        ("round(sqrt(2) ** 2 - 2, 20)", "0"),
    ],
)
def test_arithmetic_is_exact(expression, result):
    assert str(calculate(expression)) == result


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        *((huge, "more than 1,000 digits") for huge in ("9**9**9", "1e999999999", "1e999 * 1e999", "exp(1e9)")),
        *((tiny, "more than 1,000 digits") for tiny in ("0.1 ** 9 ** 9", "1e-9999")),
        *((zero, "divides by zero") for zero in ("1 / 0", "1 % 0", "0 ** -1")),
        *((unreal, "no real value") for unreal in ("sqrt(-1)", "ln(0)", "(-8) ** 0.5")),
        *((odd, "not an arithmetic") for odd in ("", "1 +", "1,000", "2(3)", "15%", "sqrt", "abs(*1)", "(" * 900)),
        *((code, "does not know") for code in ("__import__('os')", "pi.real", "'a' * 9", "1 if 1 else 2", "_2", "1\0")),
        *((noise, "error of rounding") for noise in ("exp(200) % 7", "sqrt(10 ** 80 + 1) - 10 ** 40")),
        ("max(1,500, 2)", "separators of thousands"),
        ("sqrt(1, 2)", "sqrt cannot take 2"),
        ("round(1, 1e900)", "whole number of places"),
        ("1+" * 500 + "1", "1,000 characters"),
    ],
)
def test_what_cannot_be_worked_out_is_explained(expression, said):
    with pytest.raises(ToolError, match=said):
        calculate(expression)


@pytest.mark.parametrize("expression", ["1 / 3", "words"])
def test_it_does_not_label_the_thread(expression):
    note = tool(lambda: None, name="note", effect="write")
    model = ScriptedModel([call("calculator", expression=expression), call("note"), "Done."])
    assert Agent(model, tools=[calculate, note]).run("Go.").status == "done"
    assert not calculate.private
