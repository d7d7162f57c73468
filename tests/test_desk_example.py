import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
DESK = ROOT / "examples/desk.py"


def test_the_desk_refuses_hands_off_and_finds_its_runs(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["desk.py"])
    runpy.run_path(str(DESK), run_name="__main__")
    assert capsys.readouterr().out.splitlines()[1:6:2] == [
        "desk (refused): We never need your password. Please ask again without it.",
        "billing (success): 12 euros are on their way back to Ada.",
        "billing (success): You are welcome.",
    ]
    assert len(DESK.read_text().splitlines()) < 120


def test_mypy_knows_the_type_of_deps(tmp_path):
    wrong = DESK.read_text().replace("{context.deps.name}", "{context.deps.surname}")
    (tmp_path / "wrong.py").write_text(wrong)
    command = [sys.executable, "-m", "mypy", tmp_path / "wrong.py", "--allow-untyped-defs", "--allow-untyped-calls"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert '"Customer" has no attribute "surname"' in said
