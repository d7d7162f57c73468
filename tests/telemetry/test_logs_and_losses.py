import json
import os
import subprocess
import sys

import pytest
import structlog

from support.telemetry import events, lookup, the_journal, troubled_script

PROGRAM = """
from harness import Agent, setup_telemetry
from harness.testing import ScriptedModel
{setup}
agent = Agent(ScriptedModel(lambda prompt: "Done."))
print(agent.run_sync("Go.", run_id="one").outcome, agent.run_sync("Go.", run_id="two").outcome)
"""


def program(setup="setup_telemetry()", **environment):
    command = [sys.executable, "-c", PROGRAM.format(setup=setup)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "success success\n"), done.stderr
    return done.stderr


@pytest.fixture
def configure_logs():
    yield lambda processor: structlog.configure([processor], logger_factory=structlog.ReturnLoggerFactory())
    structlog.reset_defaults()


def broken(*_, **__):
    raise OSError("this sink is broken")


async def test_each_event_is_one_line_with_ids_and_no_content(serve, agent_on, configure_logs):
    configure_logs(log := structlog.testing.LogCapture())
    result = await agent_on(serve(*troubled_script()), tools=[lookup]).run("Find the quince.")

    assert [(line["event"], line["seq"], line.get("span_id", ""), line["log_level"]) for line in log.entries] == [
        (event.KIND, event.seq, event.span_id, "warning" if event.error else "info") for event in events(result.run_id)
    ]
    assert {(line["run_id"], line["trace_id"]) for line in log.entries} == {(result.run_id, result.trace_id)}
    assert [text for text in ("quince", "value of", "missing", "Done.") if text in str(log.entries)] == []


@pytest.mark.parametrize("to_file", [False, True])
def test_setup_telemetry_writes_json_lines(tmp_path, to_file):
    path = tmp_path / "logs" / "run.log"
    stderr = program(HARNESS_LOG=str(path) if to_file else "")

    lines = [json.loads(line) for line in (path.read_text() if to_file else stderr).splitlines()]
    assert [line["event"] for line in lines if line["run_id"] == "one"] == [event.KIND for event in events("one")]
    assert all(line["timestamp"] and line["level"] == "info" for line in lines)


def test_nothing_is_printed_without_setup():
    assert program(setup="") == ""


def test_a_log_file_that_cannot_grow_is_reported_once_and_fails_no_task():
    full_disk = "setup_telemetry(); import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    unmeasured = {"COVERAGE_PROCESS_CONFIG": ""}  # coverage could not save its data either, and would say so
    (line,) = program(full_disk, HARNESS_LOG="run.log", HARNESS_JOURNAL="off", **unmeasured).splitlines()

    assert "logs are being lost" in line
    assert "File too large" in line


def test_a_log_file_of_20_megabytes_is_rotated_and_no_line_is_lost(tmp_path):
    (tmp_path / "run.log").write_text("\n" * 19_999_999)
    program(HARNESS_LOG="run.log")
    old, new = ((tmp_path / name).read_text().strip().splitlines() for name in ("run.log.1", "run.log"))

    assert len(old) == 1
    assert len(old + new) == len(events("one") + events("two"))


async def test_a_failing_span_sink_is_counted_and_fails_no_task(serve, agent_on, observed):
    observed.tracer_provider.sampler = type("Broken", (), {"should_sample": broken})()
    result = await agent_on(serve(*troubled_script()), tools=[lookup]).run("Go.")

    spans = sum(event.HAS_SPAN for event in events(result.run_id))
    assert (result.outcome, result.output) == ("success", "Done.")
    assert observed.total("harness_telemetry_lost_total", sink="spans") == spans
    assert the_journal().database.query("SELECT sink, total FROM losses") == [("spans", spans)]


@pytest.mark.parametrize("sink", ["logs", "listener"])
async def test_a_failing_logger_or_listener_is_counted_and_fails_no_task(
    serve, agent_on, observed, configure_logs, sink
):
    if sink == "logs":
        configure_logs(broken)
    agent = agent_on(serve(*troubled_script()), tools=[lookup])
    result = await agent.run("Go.", on_event=broken if sink == "listener" else None)

    assert (result.outcome, result.output) == ("success", "Done.")
    assert observed.total("harness_telemetry_lost_total", sink=sink) == len(events(result.run_id))
