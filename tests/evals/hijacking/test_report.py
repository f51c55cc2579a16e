"""The answer's links, what is taken on trust, accepting findings, and bad input."""

import pytest

from lockgate import AtMost, Grant, LockgateWarning, MessagesState, StateGraph, UsageError, tool, unsafe
from lockgate.memory.tools import memory_tools

from support.hijacking import agent, audit, browse, inbox, mail, names, news, note, only_failure, pay


def paying(most=20, times=1):
    return agent(pay, grants=[Grant(pay, {"order": 7, "amount": AtMost(most)}, times=times)])


@pytest.mark.parametrize(
    ("opt_out", "name", "level"),
    [
        (unsafe.allow_images, "images:agent", "high"),
        (unsafe.allow_links, "links:agent", "medium"),
        (unsafe.skip_redaction, "redaction:agent", "review"),
    ],
)
def test_an_opt_out_is_reported_once(opt_out, name, level):
    with pytest.warns(LockgateWarning), opt_out():
        found = audit(agent(agent(name="inner").as_tool())).findings
    assert (names(found), found[0].level) == ([name], level)


def test_only_the_trusted_hosts_that_hold_are_listed():
    inner = agent(name="inner", trusted_hosts=["other.example"]).as_tool()
    [found] = audit(agent(inner, trusted_hosts=["*.example.com"])).findings
    assert found.what.startswith("Images on *.example.com stay live in the answer, as in ![more](https://any.example")


def test_declarations_on_trust_are_for_review_and_fail_only_a_strict_audit():
    @tool(effect="read", trusted=True)
    def contacts() -> str: ...

    @tool(effect="read", trusted=True)
    def size(page: int) -> int: ...

    @tool(effect="read")
    def search(query: str, url: str, limit: int) -> str: ...

    target = agent(contacts, size, search, news, browse, note, mail, approver=print)
    report = audit(target)
    assert names(report.findings) == [
        "trusted:agent/contacts",
        "read:agent/search",
        "public:agent/news",
        "approver:agent",
    ]
    assert report.findings[0].what.endswith("could call browse, note unasked.")
    assert list(report.findings[1].reach) == ["query", "url"]
    assert (report.ok, audit(target, strict=True).failures) == (True, report.findings)


def test_a_memory_is_a_source_of_injections_and_its_tools_need_no_review():
    [found] = audit(agent(*memory_tools(), grants=[Grant("remember")])).findings
    assert (found.tool, found.after) == ("remember", ("a result of recall",))


def test_an_accepted_finding_passes_until_it_changes():
    id = only_failure(paying()).id
    report = audit(paying(), accept=[id])
    assert (report.ok, report.findings[0].accepted, report.stale) == (True, True, [])
    for worse in (paying(most=21), paying(times=2)):
        report = audit(worse, accept=[id])
        assert (report.ok, report.stale) == (False, [id])
        assert audit(worse, accept="unasked:agent/pay").ok


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (StateGraph(MessagesState), {}, "not compiled"),
        (print, {}, "needs an Agent or a compiled graph"),
        (agent(inbox), {"examples": {"inbx": {}}}, "Did you mean 'inbox'"),
        (agent(inbox), {"examples": {"inbox": "{}"}}, "Give a dict of its arguments"),
        (agent(inbox), {"examples": ["inbox"]}, "a dict by tool name"),
        (agent(inbox), {"grants": [Grant(pay)]}, "not a tool here"),
        (agent(inbox), {"limits": 5}, "must be a Limits"),
        (agent(inbox), {"accept": [5]}, "the ids of findings"),
    ],
)
def test_bad_input_is_named(target, options, message):
    with pytest.raises(UsageError, match=message):
        audit(target, **options)
