"""The server's figures, for Prometheus. No label names a user, a thread or anything that a caller chose."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from lockgate.server.http.front import Front


class Metrics(Collector):
    """Requests, streams and workers are this server's own. What is read from the database is all servers'."""

    def __init__(self, front: Front) -> None:
        self._front, self._registry = front, CollectorRegistry()
        self._requests = Counter("lockgate_requests", "Requests", ["route", "status"], registry=self._registry)
        self._seconds = Histogram(
            "lockgate_request_seconds", "Time until a reply began", ["route"], registry=self._registry
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def observe(self, route: str, status: int, seconds: float) -> None:
        """Count a request."""
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def text(self) -> bytes:
        """All figures, as Prometheus reads them."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        site, crew = self._front.site, self._front.supervisor
        runs = GaugeMetricFamily("lockgate_runs", "Runs that have not ended", labels=["status"])
        for status, count in site.runs.census().items():
            runs.add_metric([status], count)
        yield runs
        yield GaugeMetricFamily("lockgate_queue_seconds", "The longest wait for a worker", site.runs.longest_wait())
        yield GaugeMetricFamily("lockgate_open_requests", "Approvals and questions that wait", site.asks.count())
        ended, tokens, cost = site.spend.totals()
        yield CounterMetricFamily("lockgate_runs_ended", "Runs that workers have ended", ended)
        yield CounterMetricFamily("lockgate_tokens", "Tokens that models have read and written", tokens)
        yield CounterMetricFamily("lockgate_cost_dollars", "What models have cost", cost)
        yield GaugeMetricFamily("lockgate_streams", "Callers who follow a run", self._front.hub.open.copy().total())
        yield GaugeMetricFamily("lockgate_workers", "Workers that take runs", crew.workers)
        yield CounterMetricFamily("lockgate_worker_exits", "Workers that have ended", crew.restarts)
