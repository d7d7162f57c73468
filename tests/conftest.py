import gc
import os
import signal
from unittest.mock import patch

import coverage
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client import CollectorRegistry

from harness import Agent, Model, Variant
from harness_telemetry import journal
from harness_telemetry.journal.connections import close_idle
from support.provider import Provider
from support.wires import AnyWire

# A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a server."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    """What is imported by now stays, and the collector would walk it again and again."""
    gc.freeze()


def pytest_sessionfinish():
    """Coverage is otherwise saved at exit, and xdist kills a worker that is slow to exit."""
    if measuring := coverage.Coverage.current():
        measuring.save()


@pytest.fixture(autouse=True)
def _unmeasured(request):
    measuring = request.node.get_closest_marker("unmeasured") and coverage.Coverage.current()
    if measuring:
        measuring.stop()
    yield
    if measuring:
        with patch.dict(os.environ):  # starting would otherwise turn on the measuring of subprocesses
            measuring.start()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a journal and a folder of its own, and none of the developer's settings or keys."""
    for name in list(os.environ):
        if name.startswith(("HARNESS_", "OTEL_", "OPENAI_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "home"
    close_idle()  # a process keeps its journals open, and a worker's would pass the usual limit of 1,024 files


@pytest.fixture
def serve():
    """Starts scripted providers. A test fails if any of them was sent a malformed history."""
    providers = []

    def start(*script, kind=Provider, **options):
        providers.append(kind(*script, **options))
        return providers[-1]

    yield start
    for provider in providers:
        provider.close()
    assert [fault for provider in providers for fault in provider.faults] == []


@pytest.fixture
def serve_any(serve):
    """The same for all three APIs. On the two that have signed reasoning, each reply begins with some."""

    def start(*script, **options):
        provider = serve(*script, kind=AnyWire, **options)
        provider.thinks = True
        return provider

    return start


class Observed:
    """The spans and metrics of a test's agents."""

    def __init__(self):
        self.exporter, self.tracer_provider, self.registry = (
            InMemorySpanExporter(),
            TracerProvider(),
            CollectorRegistry(),
        )
        self.tracer_provider.add_span_processor(SimpleSpanProcessor(self.exporter))

    def spans(self, kind=None):
        return [span for span in self.exporter.get_finished_spans() if kind in (None, span.name.split()[0])]

    def total(self, metric, **labels):
        samples = (sample for family in self.registry.collect() for sample in family.samples)
        return sum(s.value for s in samples if s.name == metric and labels.items() <= s.labels.items())


@pytest.fixture
def observed():
    return Observed()


@pytest.fixture
def agent_on(observed):
    """`agent_on(provider, tools=..., model={Model's arguments}, policy={Variant's fields})`, with short back-off."""

    def build(provider, model=None, policy=None, **arguments):
        arguments.setdefault("variant", Variant(**{"retry_seconds": 0.001, **(policy or {})}))
        model = Model(**{"name": "scripted", "base_url": provider.url, **(model or {})})
        return Agent(model, tracer_provider=observed.tracer_provider, registry=observed.registry, **arguments)

    return build


@pytest.fixture(scope="session")
def postgres():
    from support.fleet import PostgresServer

    with PostgresServer(syncs=False) as server:
        yield server


@pytest.fixture
def on_postgres(postgres, home, monkeypatch):
    monkeypatch.setenv("HARNESS_JOURNAL", url := postgres.new_database())
    yield postgres
    journal.connect(journal.locate()).database.close()
    postgres.drop_database(url)  # or the last test would wait while thousands of files are deleted


@pytest.fixture(params=["sqlite", "postgres"])
def each_database(request):
    """A test that uses this runs once on each kind of journal."""
    if request.param == "postgres":
        request.getfixturevalue("on_postgres")
    return request.param
