"""One case's crash, hang or exit costs no other its result, and a run passes only if it has earned that."""

import asyncio
import sys
import threading

import pytest

from lockgate import UsageError, tool
from lockgate.evals import Case, Suite, says
from lockgate.testing import call

from support.evals import calls, case, shop
from support.processes import PATIENCE


def statuses(report):
    return [result.status for result in report.results]


def raises(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "crash", [lambda: 1 / 0, sys.exit, raises(KeyboardInterrupt), raises(asyncio.CancelledError), raises(GeneratorExit)]
)
def test_a_crash_is_that_cases_error(crash, is_async):
    def target(text):
        return crash() if text == "crash" else "Fine"

    async def async_target(text):
        return target(text)

    cases = [case("a"), case("b", turns=["Hi", "crash"]), case("c")]
    report = Suite(async_target if is_async else target, cases).run()
    assert statuses(report) == ["passed", "error", "passed"]
    assert [event.text for event in report.results[1].transcript] == ["Hi", "Fine", "crash"]


def test_an_error_names_the_applications_line():
    [result] = Suite(lambda text: {}[text], [case()]).run().results
    assert result.error == f"{__file__}, line {sys._getframe().f_lineno - 1}: KeyError: 'Hi'."


@pytest.mark.parametrize("where", ["function", "coroutine", "blocked loop", "tool", "context", "check"])
def test_a_case_that_hangs_is_given_up_and_the_next_runs(where):
    release = threading.Event()

    def hang(place, wanted=True):
        if place == where and wanted:
            while not release.wait(0.01):
                pass

    @tool(effect="read")
    def slow() -> None:
        hang("tool")

    async def reply(text):
        hang("blocked loop", text == "hang")
        if text == "hang" and where == "coroutine":
            await asyncio.Event().wait()
        return await shop(*[call("slow")] * (text == "hang"), tools=[slow]).arun(text)

    def target(text):
        hang("function", text == "hang")
        return reply(text)

    stuck = case("stuck", turns=["hang"], given={"stuck": True}, checks=[lambda seen: hang("check")], timeout=0.5)
    suite = Suite(target, [stuck, case("next")], context=lambda stuck=False: hang("context", stuck))
    report = suite.run(on_result=lambda result: result.case == "next" and release.set())
    assert statuses(report) == ["error", "passed"]
    assert report.results[0].error.startswith("It took more than 0.5 seconds.")


def test_a_case_that_was_given_up_can_start_no_more_calls():
    release, ended, ran = threading.Event(), threading.Event(), []

    @tool(effect="read")
    def note() -> None:
        ran.append(True)

    def target(text):
        try:
            try:
                release.wait(PATIENCE)
            finally:
                shop(call("note"), tools=[note]).run(text)
        finally:
            ended.set()

    [result] = Suite(target, [case(timeout=1)]).run(on_result=lambda result: release.set()).results
    assert (ended.wait(PATIENCE), ran, calls(result)) == (True, [], [])


def test_cases_run_side_by_side_and_are_reported_in_their_order():
    together = threading.Barrier(3, timeout=PATIENCE)
    suite = Suite(lambda text: str(together.wait()), [case(name) for name in "abc"])
    results = suite.run(parallel=3, repeats=2).results
    assert [(r.case, r.repeat, r.status) for r in results] == [(c, n, "passed") for c in "abc" for n in (1, 2)]


@pytest.mark.parametrize(("need", "passed"), [(0.7, True), (0.71, False)])
def test_the_pass_rate_must_reach_the_threshold(need, passed):
    cases = [case(str(n), turns=["yes" if n < 7 else "no"], checks=[says("yes")]) for n in range(10)]
    report = Suite(str, cases, min_pass_rate=need).run()
    assert (report.passed, bool(report)) == (passed, passed)


@pytest.mark.parametrize(
    ("only", "names"), [("REFUND", ["a refund"]), ("slow", ["b"]), (["a*d", "b"], ["a refund", "b"])]
)
def test_the_filter_finds_names_and_tags(only, names):
    suite = Suite(str, [case("a refund"), case("b", tags=["slow"]), case("c")])
    assert [result.case for result in suite.run(only=only).results] == names


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: Case("a", turns=["Hi"]), "could never fail"),
        (lambda: Case("a", expected_outcome="Good"), "has no user"),
        (lambda: case(turns="Hi"), "Put it in a list"),
        (lambda: case(timeout=0), "seconds above 0"),
        (lambda: Suite(str, []), "has no cases"),
        (lambda: Suite(str, [case(), case()]), "2 cases are called 'one'"),
        (lambda: Suite("agent", [case()]), "The target is of type str"),
        (lambda: Suite(str, [case()], context={}), "must be a function"),
        (lambda: Suite(str, [case()], min_pass_rate=90), "For 90%, write 0.9"),
        (lambda: Suite(str, [case()], ignore=["("]), "not a regular expression"),
        (lambda: Suite(str, [case()]).run(only="onne"), "matches 'onne'. Did you mean 'one'"),
        (lambda: Suite(str, [case()]).run(mode="replay"), "recording=FOLDER"),
        (lambda: Suite(str, [case(user_context="Ada")]).run(), "`user_model`"),
        (lambda: Suite(str, [case(expected_outcome="Good")]).run(), "`judge`"),
        (lambda: Suite(str, [case(given={"a": 1})], context=lambda: 1).run(), "does not fit the context function"),
    ],
)
def test_a_suite_that_cannot_work_is_refused_before_anything_runs(make, why):
    with pytest.raises(UsageError, match=why):
        make()
