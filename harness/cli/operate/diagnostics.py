"""What `harness doctor` checks. Each check tries the real thing."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import httpx

from harness.cli.agents import build_agent
from harness.cli.settings import Settings
from harness.errors import UsageError
from harness.model import tokenizer
from harness.model.failures import ModelFailure
from harness.model.model import Model
from harness.model.request import Request
from harness.runtime.sync import run_to_end
from harness_telemetry import journal
from harness_telemetry.messages import Message
from harness_telemetry.otlp.collector import Collector
from harness_telemetry.otlp.rebuild import probe
from harness_telemetry.redaction import sentence

PATIENCE_SECONDS = 3

_REMEDIES = {
    "auth": "Set the right key in HARNESS_API_KEY, or in the provider's own variable.",
    "quota": "Top the account up.",
    "not_found": "Check --model, and that --base-url ends as the provider says, usually in /v1.",
    "connection": "Start the server, or correct --base-url.",
    "incomplete": "Check that --base-url is the API's address, usually ending in /v1.",
}


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "fix"]
    subject: str
    words: str


def examine(settings: Settings, exporter: str, alertmanager: str | None) -> Iterator[Finding]:
    yield _journal()
    try:
        model = build_agent(settings).model
    except (UsageError, journal.JournalError) as error:
        yield Finding("fix", "model", sentence(str(error)))
    else:
        yield _model(model)
        yield _vocabulary(model)
    yield _collector()
    yield _exporter(exporter)
    if alertmanager:
        yield _test_alert(alertmanager)


def _journal() -> Finding:
    try:
        found = journal.connect(journal.locate())
    except journal.JournalError as error:
        return Finding("fix", "journal", sentence(str(error)))
    if not found:
        return Finding("note", "journal", "It is off, so runs cannot be shown, resumed or exported as metrics.")
    return Finding("ok", "journal", found.database.name)


def _model(model: Model) -> Finding:
    try:
        run_to_end(model.send(Request([Message("user", "Reply with one word: OK")])))
    except ModelFailure as failure:
        subject = "key" if failure.status in ("auth", "quota") else "endpoint"
        return Finding("fix", subject, f"{failure} {_REMEDIES.get(failure.status, 'Try again later.')}")
    return Finding("ok", "endpoint", f"{model.name} answered, so the address and the key work.")


def _vocabulary(model: Model) -> Finding:
    name = tokenizer.vocabulary_of(model.name)
    if tokenizer.load(name).method == name:
        return Finding("ok", "vocabulary", name)
    fetch = f"python -c \"import tiktoken; tiktoken.get_encoding('{name}')\""
    return Finding("note", "vocabulary", f"{name} is not cached, so tokens are estimated. To fetch it: {fetch}")


def _collector() -> Finding:
    try:
        collector = Collector()
    except ValueError as error:
        return Finding("fix", "collector", str(error))
    os.environ.setdefault("OTEL_EXPORTER_OTLP_TIMEOUT", str(PATIENCE_SECONDS))
    if collector.takes(probe()):
        return Finding("ok", "collector", f"{collector.address} took a span.")
    remedy = "Run `docker compose up -d`, or set OTEL_EXPORTER_OTLP_ENDPOINT."
    return Finding("fix", "collector", f"{collector.address} takes no spans. {remedy}")


def _exporter(url: str) -> Finding:
    try:
        body = httpx.get(url, timeout=PATIENCE_SECONDS).raise_for_status().text
    except (httpx.HTTPError, httpx.InvalidURL):
        body = ""
    if "harness_tasks" in body:
        return Finding("ok", "exporter", sentence(url))
    return Finding("fix", "exporter", f"There are no harness metrics at {sentence(url)}. Run `harness serve`.")


def _test_alert(url: str) -> Finding:
    now = datetime.now(UTC)
    alert = {
        # Alertmanager stays silent about an alert that it has sent lately, so each test has a label of its own.
        "labels": {"alertname": "HarnessTestAlert", "severity": "info", "agent": f"doctor-{now:%H%M%S}"},
        "annotations": {"summary": "A test from `harness doctor`.", "description": "Alerts reach you."},
        "endsAt": (now + timedelta(minutes=2)).isoformat(),
    }
    try:
        httpx.post(f"{url.rstrip('/')}/api/v2/alerts", json=[alert], timeout=PATIENCE_SECONDS).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL):
        return Finding("fix", "alerts", f"Alertmanager at {sentence(url)} took no alert. Run `docker compose up -d`.")
    return Finding("ok", "alerts", "Alertmanager took HarnessTestAlert. It should reach you within a minute.")
