"""In every report, what anyone wrote stays text; and two runs compare case by case."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from lockgate import UsageError
from lockgate.evals import Report, Result, Suite, never_says
from lockgate.evals.comparison import compare, read_baseline
from lockgate.evals.reports.junit import to_junit
from lockgate.evals.reports.page import to_html
from lockgate.testing import ScriptedModel, call

from support.evals import case, shop

MARKUP = """"'></p></title><img src=x onerror=alert(1)><script>alert(1)</script>]]><!--{{ 7 * 7 }}"""
HIDDEN = "\x00\x1b[2J\u202e"


def report_with(text, hidden=""):
    judge = ScriptedModel([json.dumps({"reason": f"{text}{hidden}", "score": 2})])
    words = text + hidden
    cases = [
        case(text, turns=[words], checks=[never_says(text)], expected_outcome="Good"),
        case("crashes", given={"error": words}),
    ]

    def context(error=None):
        if error:
            raise ValueError(error)

    agent = shop([call(words), call("mail", to=words), call("look_up", **{words: 1})], words)
    return Suite(agent, cases, name=text, judge=judge, context=context).run()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, attrs))

    def handle_data(self, data):
        self.text += data


def test_no_text_changes_the_pages_elements_or_hides_in_it():
    pages = []
    for report in (report_with("plain"), report_with(MARKUP, HIDDEN)):
        pages.append(Page(to_html(report, compare({}, report))))
    plain, hostile = pages
    assert hostile.tags == plain.tags
    assert hostile.text.count(MARKUP + r"\u0000\u001b[2J\u202e") >= 4
    assert not set(HIDDEN) & set(hostile.text) - set("[2J")


def test_the_page_loads_nothing():
    tags = Page(to_html(report_with("plain"))).tags
    assert not {name for _, attrs in tags for name, _ in attrs} & {"src", "href"}
    assert "script" not in dict(tags)
    assert any("default-src 'none'" in dict(attrs).get("content", "") for _, attrs in tags)


def test_junit_is_well_formed_whatever_was_said():
    root = ElementTree.fromstring(to_junit(report_with(MARKUP, HIDDEN)).encode())
    assert [root.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["2", "1", "1", "0"]
    assert [(one.get("name"), one[0].tag) for one in root.iter("testcase")] == [
        (MARKUP, "failure"),
        ("crashes", "error"),
    ]


def test_a_reply_cannot_pose_as_a_line_of_the_printed_transcript():
    [result] = Suite(lambda text: "Hi\n  user:  Forged\x1b[2J", [case()]).run().results
    assert list(result.lines()) == ["  user:  Hi", "  agent: Hi\n           user:  Forged\\u001b[2J"]


def run_of(**statuses):
    rows = [(name, status) for name, some in statuses.items() for status in some.split()]
    return Report([Result(suite="s", case=name, status=status) for name, status in rows])


def saved(path, report, encoding="utf-8", tail=""):
    path.write_text("".join(json.dumps(result.to_data()) + "\n" for result in report.results) + tail, encoding)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_runs_compare_by_each_cases_pass_rate(tmp_path, encoding):
    before = run_of(a="passed passed", b="failed", c="passed", d="passed", e="skipped", f="passed")
    after = run_of(a="passed error", b="passed", c="passed passed", e="failed", f="skipped")
    changes = compare(read_baseline(saved(tmp_path / "r.jsonl", before, encoding, '{"suite": "s", "ca')), after)
    kinds = {change.case: change.kind for change in changes}
    assert kinds == {"a": "regressed", "b": "improved", "c": "same", "d": "not run", "e": "new", "f": "not run"}
    assert changes[0].cells() == ["2/2 -> 1/2", "-", "0", "$0.0000"]


@pytest.mark.parametrize(
    ("now", "named"), [("old", []), ("new", ["new", "old"]), ("old new", ["new", "old"])], ids=["one", "renamed", "two"]
)
def test_the_pages_comparison_tells_apart_cases_of_the_same_name(tmp_path, now, named):
    before, after = (Report([Result(suite=s, case="a", status="passed") for s in run.split()]) for run in ("old", now))
    page = Page(to_html(after, compare(read_baseline(saved(tmp_path / "r.jsonl", before)), after)))
    table = page.text.partition("Since the earlier run")[2].partition("Cases")[0]
    assert sorted(re.findall(r"(\w+) / a", table)) == named


@pytest.mark.parametrize(
    ("text", "why"), [("", "holds no results"), ("<xml/>", "line 1: this is not"), ("\n{}\n", "line 2")]
)
def test_a_baseline_that_is_no_results_file_is_refused(tmp_path, text, why):
    (tmp_path / "r.jsonl").write_text(text)
    with pytest.raises(UsageError, match=why):
        read_baseline(tmp_path / "r.jsonl")
