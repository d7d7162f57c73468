import os
import shlex
import subprocess
from pathlib import Path

import yaml

from support.cli import COMMAND, harness, on
from support.services import binary

WORKFLOW = Path(".github/workflows/agent-gate.yml")


def step(name, **variables):
    """Runs a step's script as GitHub does, where a variable or a secret that is not set is empty. pip only echoes."""
    found = next(
        each for each in yaml.safe_load(WORKFLOW.read_text())["jobs"]["gate"]["steps"] if each.get("name") == name
    )
    env = {key: "" if "${{" in value else value for key, value in found.get("env", {}).items()}
    script = f'harness() {{ {shlex.join(COMMAND)} "$@"; }}\npip() {{ echo "$@"; }}\n{found["run"]}'
    return subprocess.run(["bash", "-ec", script], env=os.environ | env | variables, capture_output=True, text=True)


def test_the_workflow_passes_actionlint():
    harness("init")
    done = subprocess.run([binary("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_workflows_scripts_run(serve):
    provider = serve(
        lambda request: "No." if "Be curt" in request["messages"][0]["content"] else "March carrier cancelled"
    )
    harness("init", *on(provider))
    assert step("Install").returncode == 2
    assert step("Install", SOURCE="git+file:///clone").stdout == "install git+file:///clone\n"
    Path("vendor").mkdir()
    Path("vendor/traced_harness-1.whl").touch()
    assert step("Install").stdout == "install vendor/traced_harness-1.whl\n"

    assert step("Compare").returncode == 0
    Path("report.json").rename("baseline.json")
    assert step("Compare", HARNESS_INSTRUCTIONS="Be curt.").returncode == 1
    step("Summarise", GITHUB_STEP_SUMMARY="shown.md")
    assert "0 of 9 runs and the baseline in 9 of 9: worse" in Path("shown.md").read_text()


def test_a_workflow_of_the_users_own_is_kept():
    WORKFLOW.parent.mkdir(parents=True)
    WORKFLOW.write_text("mine")
    assert "left as it is" in harness("init").out
    assert WORKFLOW.read_text() == "mine"
