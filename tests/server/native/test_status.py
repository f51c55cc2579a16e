"""Health and metrics."""

from prometheus_client.parser import text_string_to_metric_families


def figures(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}


def test_health_needs_no_key_and_says_no_more(shared):
    assert shared.client().get("/health").json() == {"ok": True, "database": True, "workers": True}


def test_metrics_count_by_route_and_name_nobody(shared, person):
    scraper = shared.person("admin", scopes=["metrics"]).http
    person.sdk.runs.wait(person.thread(), "ask", input={})
    before = figures(scraper)

    person.sdk.runs.wait(thread := person.thread(), "ask", input={})

    after = figures(scraper)
    route = ("lockgate_requests_total", "POST /threads/{thread_id}/runs/wait", "200")
    assert [after[key] - before[key] for key in (route, ("lockgate_open_requests",))] == [1, 1]
    assert after["lockgate_runs_ended_total",] > before["lockgate_runs_ended_total",]
    assert after["lockgate_workers",] == 1
    assert [key for key in after if person.id in str(key) or thread in str(key)] == []
