"""The wheel is built from the sdist, and used from outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from support.cli import harness, on
from support.exporter import serving
from support.provider import call
from support.services import answers, binary
from support.shared import ROOT


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "-d", folder, "-t"]
    subprocess.run([*build, "sdist"], cwd=ROOT, check=True)
    subprocess.run(["tar", "xf", next(folder.glob("*.tar.gz")), "--strip-components=1"], cwd=folder, check=True)
    subprocess.run([*build, "wheel"], cwd=folder, check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    return folder / "site"


def test_init_run_compare_and_serve_work_from_the_wheel(unpacked, serve, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(unpacked))
    found = subprocess.check_output([sys.executable, "-Pc", "import harness; print(harness.__file__)"], text=True)
    assert found.startswith(str(unpacked))
    assert all((unpacked / package / "py.typed").exists() for package in ("harness", "harness_telemetry"))
    provider = serve(
        lambda r: r.results[0] if r.results else call("order_status", {"number": int(r.text.split("order ")[1][:4])})
    )

    assert harness("init", *on(provider)).status == 0
    assert Path(".github/workflows/agent-gate.yml").read_bytes() == (ROOT / "harness/starter/gate.yml").read_bytes()
    assert "carrier" in harness("run", "Where is order 1042?").out
    assert "carrier" in subprocess.check_output([sys.executable, "agent.py"], text=True)
    report = harness("compare", "suite.csv", "--variant", "bare", "--variant", "default", "--json", "--html", "r.html")
    assert [each["successes"] for each in report.json["variants"]] == [3, 3]
    with serving() as served:
        assert (served.total("harness_tasks_total"), answers(served.viewer)) == (8, True)
    assert "exists already" in harness("init").complaint


def test_the_stack_that_init_writes_is_whole(unpacked):
    harness("init", env={"PYTHONPATH": unpacked})
    command = [binary("docker-compose"), "--profile", "*", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command))["services"]
    mounts = [each for service in services.values() for each in service.get("volumes", ()) if each["type"] == "bind"]
    assert {"jaeger", "prometheus", "alertmanager", "grafana"} <= services.keys()
    assert not any("build" in service for service in services.values())
    assert all(Path(each["source"]).exists() for each in mounts)
    assert (
        Path("telemetry/prometheus/rules/rates.yml").read_bytes()
        == (ROOT / "telemetry/prometheus/rules/rates.yml").read_bytes()
    )


def test_version_and_completion():
    assert harness("--version").out == f"traced-harness {version('traced-harness')}\n"
    completing = {"_HARNESS_COMPLETE": "complete_bash", "COMP_WORDS": "harness res", "COMP_CWORD": 1}
    assert harness(env=completing).out.split() == ["resume"]


@pytest.mark.parametrize(
    ("module", "extra", "arguments", "env"),
    [
        ("psycopg", "postgres", ["runs"], {"HARNESS_JOURNAL": "postgresql://127.0.0.1/none"}),
        ("temporalio", "temporal", ["submit", "Go."], {}),
    ],
)
def test_a_missing_extra_names_its_install_command(module, extra, arguments, env):
    code = f"import sys; sys.modules[{module!r}] = None; from harness.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=os.environ | env, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert f"pip install 'traced-harness[{extra}]'" in done.stderr


def test_a_run_that_succeeds_loads_nothing_that_only_a_failure_or_a_suite_needs():
    code = (
        "import sys; from harness import Agent; from harness.testing import ScriptedModel;"
        "assert Agent(ScriptedModel('Done.')).run_sync('Go.').outcome == 'success'; print(*sys.modules)"
    )
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    slow = {"harness.blame", "harness.control.short_answer", "harness.control.rulings", "harness.evals", "jinja2"}
    assert "harness.runtime.loop" in loaded
    assert not loaded & slow
