"""Our OTLP output as Zipkin v2 JSON, for a Jaeger that is too old to take OTLP."""

import json

import httpx
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def relay(requests, url):
    spans = [
        _zipkin(span, _tags(source.resource.attributes)["service.name"])
        for request in requests
        for source in request.resource_spans
        for scope in source.scope_spans
        for span in scope.spans
    ]
    httpx.post(f"{url}/api/v2/spans", json=spans, trust_env=False).raise_for_status()


def _zipkin(span, service):
    tags = _tags(span.attributes)
    if span.status.code == Status.STATUS_CODE_ERROR:
        tags |= {"error": "true", "otel.status_code": "ERROR", "otel.status_description": span.status.message}
    return {
        "traceId": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "name": span.name,
        "timestamp": span.start_time_unix_nano // 1000,
        "duration": max(1, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
        "localEndpoint": {"serviceName": service},
        "tags": tags,
        **({"parentId": span.parent_span_id.hex()} if span.parent_span_id else {}),
        **({"kind": "CLIENT"} if span.kind == Span.SPAN_KIND_CLIENT else {}),
    }


def _tags(attributes):
    values = {each.key: _plain(each.value) for each in attributes}
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}


def _plain(value):
    kind = value.WhichOneof("value")
    return [_plain(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)
