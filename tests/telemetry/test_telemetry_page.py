"""docs/reference/ names exactly what the code records."""

import re
from pathlib import Path

import pytest

import harness_telemetry
from harness_telemetry.events import EVENTS, Ended, Event, Started
from harness_telemetry.sinks import attributes
from harness_telemetry.sinks.instruments import INSTRUMENTS
from harness_telemetry.vocabulary import Blame, Labels, Outcome, Reason

REFERENCE = Path(__file__).parents[2] / "docs" / "reference"
PAGE = "".join((REFERENCE / f"{name}.md").read_text("utf-8") for name in ("spans", "metrics", "settings"))
SECTIONS = dict(re.findall(r"^#+ ([^\n]+)\n(.*?)(?=^#|\Z)", PAGE, re.MULTILINE | re.DOTALL))
SPANS = {kind: event for kind, event in EVENTS.items() if event.HAS_SPAN}


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def rows(section):
    return [line.split("|")[1:-1] for line in SECTIONS[section].splitlines() if line.startswith("| `")]


def listed(section):
    return {name for row in rows(section) for name in quoted(row[0])}


def test_every_span_has_a_section():
    assert {title.strip("`") for title in SECTIONS if title.startswith("`")} == set(SPANS)


def test_events_without_a_span_are_listed_with_the_journal():
    assert set(EVENTS) - set(SPANS) <= listed("Events without a span")


@pytest.mark.parametrize("kind", SPANS)
def test_a_section_lists_exactly_its_spans_attributes(kind):
    event = SPANS[kind](note="a note", error="e")
    recorded = set(attributes.of_event(event, dict.fromkeys(event.__struct_fields__, 1)))
    if isinstance(event, Ended):
        start = Started(fingerprint="f", model="m", conversation="c", user="u", tags=("t",))
        recorded |= set(attributes.of_run("r", Labels("a", "v", "o"), start)) - {"harness.tag.t"}
    assert listed(f"`{kind}`") == recorded - listed("Every span")


def test_the_common_attributes_are_those_of_every_event():
    common = attributes.of_event(Event(note="a note", error="e"), dict.fromkeys(Event.__struct_fields__, 1))
    assert listed("Every span") == set(common)


def test_the_metrics_table_gives_every_instrument_with_its_type_and_labels():
    inference = "`gen_ai_operation_name`, `gen_ai_provider_name`, `gen_ai_request_model`"
    documented = {
        quoted(name)[0]: (kind.strip(), tuple(quoted(labels.replace("inference", inference))))
        for name, kind, labels, _ in rows("Metrics")
    }
    assert documented == {name: (each.type, each.labels) for name, each in INSTRUMENTS.items()}


@pytest.mark.parametrize(
    ("kind", "attribute", "words"),
    [("invoke_agent", "outcome", Outcome), ("terminate", "reason", Reason), ("terminate", "blame", Blame)],
)
def test_the_closed_vocabularies_are_given_whole(kind, attribute, words):
    (meaning,) = (row[1] for row in rows(f"`{kind}`") if quoted(row[0]) == [f"harness.{attribute}"])
    assert re.split(r", | or ", meaning.strip()) == list(words)


def test_every_variable_that_the_package_reads_is_listed():
    source = "".join(path.read_text("utf-8") for path in Path(harness_telemetry.__file__).parent.rglob("*.py"))
    read = set(re.findall(r'"((?:HARNESS|OTEL)_[A-Z_]+)"', source))
    assert "HARNESS_HOME" in read
    assert read <= listed("Environment variables")
