"""Lazy spans as OTLP. Most attributes recur from span to span, so each is encoded once."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any, cast

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from requests import PreparedRequest, Request, Session

from harness_telemetry.otlp.lazy_spans import LazySpan

REMEMBERED = 4096  # attributes, of at most a few kB each

_FIELDS = {bool: "bool_value", int: "int_value", float: "double_value"}


class LazyExporter(SpanExporter):
    """The library encodes the other spans, and does the sending: its settings, TLS and retries."""

    def __init__(self) -> None:
        self._session = _Appending()
        self._exporter = OTLPSpanExporter(session=self._session)

    def export(self, spans: Sequence[Any]) -> SpanExportResult:
        alike: defaultdict[tuple[int, int], list[LazySpan]] = defaultdict(list)
        for span in spans:
            if type(span) is LazySpan:
                alike[id(span.resource), id(span.instrumentation_scope)].append(span)
        self._session.more, self._session.used = b"".join(map(_request, alike.values())), False
        result = self._exporter.export([span for span in spans if type(span) is not LazySpan])
        # Were the library ever to skip a batch that looks empty, the loss is to be counted.
        return result if self._session.used else SpanExportResult.FAILURE


class _Appending(Session):
    """Two protobuf messages in a row are read as one, with the spans of both."""

    more = b""
    used = False

    def prepare_request(self, request: Request) -> PreparedRequest:
        request.data = cast(bytes, request.data or b"") + self.more
        self.used = True
        return super().prepare_request(request)


def _request(spans: list[LazySpan]) -> bytes:
    first = spans[0]
    sample = ReadableSpan("", first.context, resource=first.resource, instrumentation_scope=first.instrumentation_scope)
    request = encode_spans([sample])
    encoded = request.resource_spans[0].scope_spans[0].spans
    flags = encoded.pop().flags
    for span in spans:
        ids = span.context
        encoded.add(
            trace_id=ids.trace_id.to_bytes(16),
            span_id=ids.span_id.to_bytes(8),
            parent_span_id=span.parent.span_id.to_bytes(8),
            start_time_unix_nano=span.start_time,
            end_time_unix_nano=span.ended,
        ).MergeFromString(
            _head(span.title, span.kind.name, flags, ids.trace_state.to_header())
            + b"".join(starmap(_attribute, span.capped.items()))
        )
    return request.SerializeToString()


@lru_cache(REMEMBERED)
def _head(name: str, kind: str, flags: int, trace_state: str) -> bytes:
    return Span(
        name=name, kind=Span.SpanKind.Value(f"SPAN_KIND_{kind}"), flags=flags, trace_state=trace_state, status=Status()
    ).SerializeToString()


@lru_cache(REMEMBERED, typed=True)
def _attribute(key: str, value: Any) -> bytes:
    span = Span()
    try:
        _set(span.attributes.add(key=key).value, value)
    except (TypeError, ValueError):  # such as a number past 64 bits, which the library leaves out too
        return b""
    return span.SerializeToString()


def _set(holder: AnyValue, value: Any) -> None:
    if isinstance(value, tuple):
        holder.array_value.SetInParent()
        for each in value:
            _set(holder.array_value.values.add(), each)
    else:
        setattr(holder, _FIELDS.get(type(value), "string_value"), value)
