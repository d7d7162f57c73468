"""A child that is forked while another thread is in the middle of recording."""

import json
import os
import subprocess
import sys

import pytest

from support.otlp import Receiver

PROGRAM = """
import multiprocessing, sys, threading
import structlog
from harness import Agent, setup_telemetry
from harness.testing import ScriptedModel
from harness_telemetry.sinks import logs, metrics

def run(name):
    Agent(ScriptedModel("Done."), name=name, journal="off").run_sync("Go.")

def hold():
    with metrics.sink_for(None).totals.lock, metrics._sinks_lock, telemetry._processor._counting._lock, of_the_log:
        held.set()
        done.wait()

log, held, done = sys.argv[1], threading.Event(), threading.Event()
telemetry = setup_telemetry(log=log)
of_the_log = structlog.WriteLogger(sys.stderr)._lock if log == "stderr" else logs._file(log)._handler.lock
run("parent")
threading.Thread(target=hold).start()
held.wait()
child = multiprocessing.get_context("fork").Process(target=run, args=("child",))
child.start()
done.set()
child.join(20)
child.kill()
sys.exit(child.exitcode != 0)
"""


@pytest.mark.parametrize("log", ["stderr", "log.jsonl"])
def test_a_child_records_its_own_run_and_not_its_parents(log, tmp_path):
    with Receiver() as receiver:
        variables = os.environ | receiver.env | {"OTEL_BSP_SCHEDULE_DELAY": "60000"}
        command = [sys.executable, "-W", "ignore", "-c", PROGRAM, log]
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60, check=True)
    roots = [each.name for each in receiver.spans if each.kind == "invoke_agent"]
    assert roots == ["invoke_agent child", "invoke_agent parent"]
    lines = (done.stderr + ("" if log == "stderr" else (tmp_path / log).read_text())).splitlines()
    assert [each["agent"] for each in map(json.loads, lines) if each["event"] == "invoke_agent"] == ["parent", "child"]
