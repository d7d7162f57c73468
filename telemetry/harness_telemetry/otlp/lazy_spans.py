"""Spans that become the SDK's only if other code adds to them. Making and encoding the SDK's is a third of a step."""

import os
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ParentBased
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, SpanKind, Tracer

from harness_telemetry.sinks.attributes import Capped
from harness_telemetry.sinks.spans import SCOPE

_reserved_id: ContextVar[int] = ContextVar("harness_span_id", default=0)


class _Ids(RandomIdGenerator):
    def generate_span_id(self) -> int:
        return _reserved_id.get() or super().generate_span_id()


class Provider(TracerProvider):
    """Our spans are lazy while nothing could tell: no other processor, limit or sampler has to see them."""

    def __init__(self, resource: Resource) -> None:
        super().__init__(resource=resource, shutdown_on_exit=False, id_generator=_Ids())
        self.only_processor: SpanProcessor | None = None

    def add_span_processor(self, span_processor: SpanProcessor) -> None:
        self.only_processor = None
        super().add_span_processor(span_processor)

    def export_through(self, processor: SpanProcessor, takes_lazy_spans: bool) -> None:
        self.add_span_processor(processor)
        has_limits = any(name.startswith("OTEL_") and name.endswith("_LIMIT") for name in os.environ)
        if takes_lazy_spans and isinstance(self.sampler, ParentBased) and not has_limits:
            self.only_processor = processor

    def get_tracer(self, instrumenting_module_name: str, *arguments: Any, **keywords: Any) -> Tracer:
        tracer = super().get_tracer(instrumenting_module_name, *arguments, **keywords)
        if instrumenting_module_name != SCOPE or keywords:
            return tracer
        return _LazyTracer(self, tracer, InstrumentationScope(SCOPE, *arguments))


class _LazyTracer(Tracer):
    def __init__(self, provider: Provider, sdk: Tracer, scope: InstrumentationScope) -> None:
        self.provider, self.sdk, self.scope = provider, sdk, scope

    def start_span(  # type: ignore[override]
        self, name: str, context: Context | None = None, kind: SpanKind = SpanKind.INTERNAL, **options: Any
    ) -> Span:
        parent = trace.get_current_span(context).get_span_context()
        is_plain = options.get("start_time") and not (options.get("links") or options.get("attributes"))
        if self.provider.only_processor and is_plain and parent.trace_flags.sampled and not parent.is_remote:
            return LazySpan(self, name, kind, parent, options["start_time"])
        return self.sdk.start_span(name, context, kind, **options)

    def start_as_current_span(self, *arguments: Any, **keywords: Any) -> Any:
        return self.sdk.start_as_current_span(*arguments, **keywords)


def _left_to_the_sdk(method: str) -> Any:
    return lambda span, *arguments, **keywords: getattr(span.sdk, method)(*arguments, **keywords)


class LazySpan(Span):
    def __init__(self, tracer: _LazyTracer, name: str, kind: SpanKind, parent: SpanContext, start_time: int) -> None:
        self._tracer, self.title, self.kind, self.parent, self.start_time = tracer, name, kind, parent, start_time
        self.instrumentation_scope, self.resource = tracer.scope, tracer.provider.resource
        span_id = tracer.provider.id_generator.generate_span_id()
        self.context = SpanContext(parent.trace_id, span_id, False, parent.trace_flags, parent.trace_state)
        self.capped: dict[str, Any] = {}
        self.ended = 0

    @cached_property
    def sdk(self) -> Span:
        under = trace.set_span_in_context(NonRecordingSpan(self.parent))
        token = _reserved_id.set(self.context.span_id)
        try:
            return self._tracer.sdk.start_span(self.title, under, self.kind, self.capped, start_time=self.start_time)
        finally:
            _reserved_id.reset(token)

    def get_span_context(self) -> SpanContext:
        return self.context

    def is_recording(self) -> bool:
        return not self.ended

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        if type(attributes) is Capped and "sdk" not in self.__dict__:
            self.capped |= attributes
        else:
            self.sdk.set_attributes(attributes)

    def end(self, end_time: int | None = None) -> None:
        if self.ended:
            return
        self.ended, processor = end_time or -1, self._tracer.provider.only_processor
        if end_time and processor and "sdk" not in self.__dict__:
            processor.on_end(self)  # type: ignore[arg-type]
        else:
            self.sdk.end(end_time)

    set_attribute = _left_to_the_sdk("set_attribute")
    set_status = _left_to_the_sdk("set_status")
    add_event = _left_to_the_sdk("add_event")
    add_link = _left_to_the_sdk("add_link")
    record_exception = _left_to_the_sdk("record_exception")
    update_name = _left_to_the_sdk("update_name")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "sdk":
            raise AttributeError(name)
        return getattr(self.sdk, name)
