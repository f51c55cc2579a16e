"""Constraints parse their values, as pins and as annotations."""

import json
from decimal import Decimal
from typing import Annotated

import msgpack
import pytest

from lockgate import To, tool
from lockgate.core.errors import CallRefused, UsageError
from lockgate.gate.constraints import Anything, AtLeast, AtMost, Constraint, Domain, Host, MaxItems, OneOf, Under

NOT_ONE_ADDRESS = [
    *("a@example.com.evil.test", "a@notexample.com", "a@sub.example.com", "example.com", "@example.com"),
    *("A <a@example.com>", "a@evil.test, b@example.com", '"a@evil.test"@example.com', "a%evil.test@example.com"),
    *("a@example.com\n", "a@example.com\r\nBcc: b@evil.test", "a@ex\u0430mple.com", "a@\uff45xample.com", None, 1),
    ["a@example.com", "b@evil.test"],
]
NOT_ON_THE_HOST = [
    *("https://example.com@evil.test/", "https://u@example.com/", "https://evil.test\\@example.com", "example.com"),
    *("https://example.com\\.evil.test", "https://evil.test/example.com", "https://evil.test#.example.com"),
    *("https://example.com:8443/", "http://example.com:443", "https://a.example.com", "ftp://example.com"),
    *(" https://example.com", "https://example.com/\r\nHost: x", "https://example%2ecom", "https://example.com.."),
]
CASES = [
    (Domain("example.com"), ["a@example.com", "A.b+c@EXAMPLE.com.", ["a@example.com"], []], NOT_ONE_ADDRESS),
    (Domain("*.example.com"), ["a@x.y.example.com"], ["a@example.com", "a@.example.com", "a@xexample.com"]),
    (Domain("bücher.example", "fass.de"), ["a@xn--bcher-kva.example", "a@bücher.example"], ["a@faß.de"]),
    (Host("example.com"), ["https://example.com", "HTTP://Example.com.:80/a?b=@c#d"], NOT_ON_THE_HOST),
    (Host("db:8443", "[::1]"), ["https://db:8443/", "http://[0:0::1]/"], ["https://db/", "http://[::2]"]),
    (
        AtMost(50),
        [0, 50, 49.99, "50.00", "5E+1", [1, 2]],
        [-1, 50.00001, "50." + "0" * 40 + "1", True, None, "NaN", float("nan"), "1_0", " 5", "1e99999999999999999999"],
    ),
    (AtMost(0.1, at_least=-5), ["0.1", -5], ["0.10000000000000001", -6]),
    (AtLeast(1), [1, "1e9"], [0.5, True, "Infinity"]),
    (OneOf(1, "a"), [1, 1.0, "1.00", "a", ["a", 1]], [True, "A", "ab", "01", None, {"a": 1}]),
    (OneOf(True), [True], [1, "true"]),
    (OneOf("1"), ["1"], [1, "1.0"]),
    (OneOf(Decimal("9.50"), 2**70), ["9.5", 9.5, 2**70], ["9.51", 2**70 + 1]),
    (OneOf([["a", "b"]]), [["a", "b"]], ["a", [], ["a"], ["a", "b", "c"], [["a", "b"]]]),
    (OneOf("a") & MaxItems(2), [["a", "a"]], ["a", ["a"] * 3, ["b"]]),
    (Domain("example.com") | OneOf(None), [None, "a@example.com"], ["a@evil.test"]),
    (Anything(), [None, "x", [{}]], []),
]


@pytest.mark.parametrize(("constraint", "good", "bad"), CASES, ids=[ascii(case[0]) for case in CASES])
def test_a_constraint_allows_only_what_it_says_also_once_stored(constraint, good, bad):
    stored = Constraint.from_data(msgpack.unpackb(msgpack.packb(constraint.to_data())))
    assert stored == constraint
    for each in (constraint, stored):
        assert [value for value in good if not each.allows(value)] == []
        assert [value for value in bad if each.allows(value)] == []


def test_under_follows_links_and_refuses_what_could_climb(tmp_path, monkeypatch):
    root = tmp_path / "root"
    root.mkdir()
    (root / "out").symlink_to(tmp_path)
    (root / "loop").symlink_to("loop")
    (root / "looped").symlink_to("loop/../out")
    monkeypatch.chdir(root)
    good = [str(root), f"{root}/new/a.txt", "a..b"]
    bad = [f"{root}2/a", f"{root}/../a", f"{root}/out/a", "out/a", "..\\a", "a\0", "~/a", "file:///a", "", None]
    bad += ["looped/a", f"{root}/.. ", " /etc/passwd", "file:/etc/passwd", "\\etc\\passwd", "out\\a"]
    assert [path for path in good + bad if Under(root).allows(path)] == good


@pytest.mark.parametrize(
    ("kind", "args"),
    [
        *((OneOf, args) for args in [(), (float("nan"),), (AtMost(1),)]),
        *((AtMost, (n,)) for n in (-1, True, "x")),
        *((Domain, args) for args in [(), ("@example.com",), (["example.com"],), ("*",)]),
        *((Host, (host,)) for host in ("https://example.com", "example.com/a", "")),
        (Under, ("",)),
        (MaxItems, (1.5,)),
    ],
)
def test_a_bound_that_cannot_work_is_refused(kind, args):
    with pytest.raises(UsageError, match=kind.__name__):
        kind(*args)


@tool(effect="send")
def pay(
    to: To[Annotated[list[str], Domain("example.com"), MaxItems(2)]],
    amount: Annotated[Decimal, AtMost(50)],
    unit: Annotated[str | None, OneOf("EUR", "USD")] = None,
) -> None: ...


def validate(**changes):
    args = {"to": ["a@example.com"], "amount": "50", "unit": None} | changes
    return pay.parameters.validate(args, json.dumps(args)).values


def test_an_annotation_refuses_a_call_and_says_what_would_do():
    assert validate()["amount"] == Decimal(50)
    with pytest.raises(CallRefused, match="amount: must be a number from 0 to 50"):
        validate(amount=50.01)
    with pytest.raises(CallRefused, match=r"to: must be a bare mail address at example\.com"):
        validate(to=["a@evil.test"])
    with pytest.raises(CallRefused, match="to: must be a list of at most 2 items"):
        validate(to=["a@example.com"] * 3)


def test_an_annotation_shows_in_the_schema():
    to, amount, unit = pay.parameters.schema["properties"].values()
    assert pay.parameters.destinations == ("to",)
    assert (to["maxItems"], "example.com" in to["description"]) == (2, True)
    assert amount["anyOf"][0] == {"type": "number", "minimum": 0, "maximum": 50}
    assert unit["anyOf"] == [{"type": "string", "enum": ["EUR", "USD"]}, {"type": "null"}]


@pytest.mark.parametrize("choices", [["a", "b"], ("a", "b"), {"b", "a"}])
def test_one_of_takes_a_collection_of_its_choices(choices):
    assert OneOf(choices) == OneOf("a", "b")
