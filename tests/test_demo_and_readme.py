import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import httpx

from harness_telemetry.journal import connect, locate
from support.cli import harness
from support.exporter import serving
from support.provider import call
from support.telemetry import the_journal

ROOT = Path(__file__).parents[1]


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def tracker(request):
    return f"It is {request.results[0]}." if request.results else call("order_status", {"number": 1042})


def test_the_demo_answers_three_tasks_and_explains_the_fourth():
    done = python(ROOT / "examples/demo.py")

    assert done.returncode == 0, done.stderr
    answers, _, explanation = done.stdout.partition("$ harness show")
    assert all(text in answers for text in ("SCRIPTED", "with the carrier", "139.50 EUR", "4.0 stars"))
    assert "mean requires at least one data point" in explanation
    assert [(run.outcome, run.blame) for run in the_journal().runs()] == [
        ("partial", "tool"),
        *[("success", "none")] * 3,
    ]


def test_the_demos_answers_follow_its_data(tmp_path):
    examples = shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (examples / "data/products.csv").write_text("product,price,ratings\nkettle,1,5\nteapot,2,1\ngrinder,3,2 3\n")
    done = python(examples / "demo.py")

    assert all(text in done.stdout for text in ("cost 7 EUR", "1.0 stars", "2.5 stars"))
    assert "$ harness show" not in done.stdout


def test_the_demo_gives_the_same_tasks_to_a_named_model_at_temperature_zero(serve):
    provider = serve(tracker)
    done = python(ROOT / "examples/demo.py", "--model", "mine", "--base-url", provider.url)

    assert (done.returncode, "SCRIPTED" in done.stdout) == (0, False)
    assert [(request["model"], request["temperature"]) for request in provider.requests] == [("mine", 0)] * 8


def test_the_demos_tools_work_on_the_command_line(serve):
    flags = ["--tools", ROOT / "examples/shop.py", "--model", "mine", "--base-url", serve(tracker).url]
    done = python("-m", "harness", "run", "Where is order 1042?", *flags)

    assert done.returncode == 0, done.stderr
    assert "It is with the carrier since 5 March." in done.stdout


def test_the_readmes_python_runs(serve):
    provider = serve(call("free_space", {"path": "/"}), lambda request: f"Free: {request.results[0]}")
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL))
    code, models = re.subn(r'\bModel\(("[^"]+")\)', rf'Model(\1, base_url="{provider.url}")', code)
    assert models == 1
    done = python("-c", code)

    assert done.returncode == 0, done.stderr
    assert re.match(r"Free: [\d.]+ GB\nsuccess answered none", done.stdout)


def test_the_day_is_made_anew_in_its_own_journal_and_its_incident_is_named_first(home):
    home.mkdir()
    (home / "scripted-day.db").write_text("what an earlier demo left")
    done = python(ROOT / "examples/day.py")

    assert (done.returncode, done.stderr, "SCRIPTED" in done.stdout) == (0, "", True)
    assert the_journal().runs() == []
    setting, program, *arguments = shlex.split(done.stdout.splitlines()[-1])
    name, _, journal = setting.partition("=")
    assert (Path(program).name, arguments[0]) == ("harness", "serve")
    with serving(*arguments[1:-2], env={name: journal}) as served:
        assert "scripted-helpdesk" in httpx.get(served.viewer).text
        assert 'name="verdict"' in httpx.get(f"{served.viewer}/review?outcome=failure").text

    found = harness("changes", "--json", env={name: journal}).json
    assert [(each["kind"], each["subject"]) for each in found["suspects"]] == [("tool_result", "find_order")]
    runs, names = connect(locate(journal)).runs(), ["current", "second-try"]
    assert 23 * 3600 < time.time() - min(run.started for run in runs) / 1e9 < 24 * 3600
    assert max(run.started for run in runs) < time.time_ns()
    assert {run.blame for run in runs} >= {"model", "tool", "system"}
    assert {run.outcome for run in runs} == {"success", "partial", "failure", "paused"}
    assert {(run.origin, run.variant) for run in runs} == set(product(["live", "experiment"], names))
