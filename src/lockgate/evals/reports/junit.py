"""Results as JUnit XML."""

from __future__ import annotations

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lockgate.core.text import visible
from lockgate.evals.results import Report, Result

_ELEMENTS = {"failed": "failure", "error": "error", "stale": "error", "skipped": "skipped"}


def to_junit(report: Report) -> str:
    """A test case for each conversation. What XML cannot hold is spelled out."""
    root, has_repeats = Element("testsuites", _totals(report.results)), any(r.repeat > 1 for r in report.results)
    for name in dict.fromkeys(result.suite for result in report.results):
        results = [result for result in report.results if result.suite == name]
        suite = SubElement(root, "testsuite", {"name": visible(name), **_totals(results)})
        for result in results:
            title = visible(result.case) + (f" [{result.repeat}]" if has_repeats else "")
            case = SubElement(suite, "testcase", classname=visible(name), name=title, time=f"{result.seconds:.3f}")
            if element := _ELEMENTS.get(result.status):
                message = visible(result.faults[0].partition("\n")[0])
                SubElement(case, element, message=message, type=result.status).text = result.explain()
            else:
                SubElement(case, "system-out").text = "\n".join(result.lines())
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _totals(results: list[Result]) -> dict[str, str]:
    found = Counter(_ELEMENTS.get(result.status) for result in results)
    counts = {
        "tests": len(results),
        "failures": found["failure"],
        "errors": found["error"],
        "skipped": found["skipped"],
    }
    return {name: str(count) for name, count in counts.items()} | {"time": f"{sum(r.seconds for r in results):.3f}"}
