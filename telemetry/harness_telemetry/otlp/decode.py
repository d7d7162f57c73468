"""Reads OTLP, as protobuf or JSON, into plain spans."""

import json
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

_IDS = ("traceId", "spanId", "parentSpanId", "trace_id", "span_id", "parent_span_id")
_ERROR, _REMOTE_PARENT = 2, 0x200


@dataclass(slots=True)
class Span:
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    started: int
    ended: int
    attributes: dict[str, Any]
    events: list[tuple[str, dict[str, Any]]]
    failed: bool
    status: str
    has_remote_parent: bool
    has_lost_some: bool  # the SDK dropped attributes or events at its limit
    scope: str
    service: str


def spans_in(data: bytes, is_json: bool) -> Iterator[Span]:
    """Raises ValueError at once if it is no export of spans."""
    request = ExportTraceServiceRequest()
    try:
        if is_json:
            if not isinstance(given := json.loads(data, object_hook=_with_ids_in_base64), dict):
                raise ValueError("it is no JSON object")
            json_format.ParseDict(given, request, ignore_unknown_fields=True)
        else:
            request.ParseFromString(data)
    except (DecodeError, json_format.Error, RecursionError, TypeError, AttributeError) as error:
        raise ValueError(str(error)) from None
    return _spans(request)


def acceptance(rejected: int, why: str, is_json: bool) -> bytes:
    response = ExportTraceServiceResponse()
    if rejected:
        response.partial_success.rejected_spans, response.partial_success.error_message = rejected, why
    return _encoded(response, is_json)


def refusal(why: str, is_json: bool) -> bytes:
    return _encoded(Status(message=why), is_json)


def _encoded(message: Any, is_json: bool) -> bytes:
    return json_format.MessageToJson(message, indent=None).encode() if is_json else bytes(message.SerializeToString())


def _with_ids_in_base64(fields: dict[str, Any]) -> dict[str, Any]:
    """OTLP's JSON has ids in hexadecimal, unlike protobuf's own."""
    for name in _IDS:
        if isinstance(value := fields.get(name), str) and len(value) in (16, 32):
            fields[name] = b64encode(bytes.fromhex(value)).decode()
    return fields


def _spans(request: ExportTraceServiceRequest) -> Iterator[Span]:
    for resource in request.resource_spans:
        service = str(_plain(resource.resource.attributes).get("service.name") or "")
        for scope in resource.scope_spans:
            for span in scope.spans:
                yield Span(
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex() if any(span.parent_span_id) else "",
                    span.name,
                    span.start_time_unix_nano,
                    span.end_time_unix_nano,
                    _plain(span.attributes),
                    [(each.name, _plain(each.attributes)) for each in span.events],
                    span.status.code == _ERROR,
                    span.status.message,
                    bool(span.flags & _REMOTE_PARENT),
                    bool(span.dropped_attributes_count or span.dropped_events_count),
                    scope.scope.name,
                    service,
                )


def _plain(attributes: Any) -> dict[str, Any]:
    return {each.key: _value(each.value) for each in attributes}


def _value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(each) for each in value.array_value.values]
    if kind == "kvlist_value":
        return _plain(value.kvlist_value.values)
    return getattr(value, kind) if kind and kind != "bytes_value" else None
