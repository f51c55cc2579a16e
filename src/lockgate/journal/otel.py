"""Sends spans through OpenTelemetry's SDK: to any of its exporters, or to a file as OTLP JSON."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from lockgate.core.errors import LockgateError
from lockgate.core.extras import needs_extra
from lockgate.journal.spans import Span

with needs_extra("otel", "Export to OpenTelemetry"):
    from google.protobuf import json_format  # type: ignore[import-untyped,unused-ignore]
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import Event, ReadableSpan
    from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope
    from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

__all__ = ["JsonExporter", "OTLPSpanExporter", "send"]

_BATCH = 256
_IDS = ("traceId", "spanId", "parentSpanId")


def send(spans: Iterable[Span], exporter: SpanExporter, scrub: Callable[[Any], Any] = lambda value: value) -> int:
    """Export spans, and count them. Every name and attribute passes through `scrub`. Raises if any is not taken."""
    resource, sent = Resource.create(), 0
    if str(resource.attributes.get("service.name")).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "lockgate"}))
    rest: Iterator[ReadableSpan] = (_readable(span, resource, scrub) for span in spans)
    while batch := list(islice(rest, _BATCH)):
        if exporter.export(batch) is not SpanExportResult.SUCCESS:
            raise LockgateError(
                f"The collector took {sent} spans, and then no more. Check its address and headers, and export again."
            )
        sent += len(batch)
    return sent


class JsonExporter(SpanExporter):
    """Gives `write` a line of OTLP JSON for each batch, as a collector's file receiver reads them."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        document = json_format.MessageToDict(encode_spans(spans), use_integers_for_enums=True)
        scopes = (scope for resource in document["resourceSpans"] for scope in resource["scopeSpans"])
        for span in (span for scope in scopes for span in scope["spans"]):
            # OTLP departs from Protobuf's own JSON here.
            span.update({name: base64.b64decode(span[name]).hex() for name in _IDS if name in span})
        self._write(json.dumps(document) + "\n")
        return SpanExportResult.SUCCESS


def _readable(span: Span, resource: Resource, scrub: Callable[[Any], Any]) -> ReadableSpan:
    def context(id: int) -> SpanContext:
        return SpanContext(span.trace, id, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

    def flat(attributes: dict[str, Any]) -> dict[str, Any]:
        return {name: _attribute(scrub(value)) for name, value in attributes.items()}

    return ReadableSpan(
        _attribute(scrub(span.name)),
        context(span.id),
        context(span.parent) if span.parent else None,
        resource,
        flat(span.attributes),
        [Event(name, flat(attributes), time) for name, time, attributes in span.events],
        kind=SpanKind[span.kind],
        status=Status(StatusCode.ERROR if "error.type" in span.attributes else StatusCode.UNSET),
        start_time=span.start,
        end_time=span.end,
        instrumentation_scope=InstrumentationScope("lockgate"),
    )


def _attribute(value: Any) -> Any:
    """A value that Protobuf can carry, which it cannot a lone surrogate or a very large integer."""
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 1 << 63):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()
