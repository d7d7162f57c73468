"""Each page's Python runs as one program, its TOML and CSV load, and its links lead somewhere."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from harness import Variant
from harness.cli import app
from harness.cli.settings import Settings
from harness.evals.faults import read_faults
from harness.evals.suite import read_suite
from support.shared import ROOT

PAGES = {path.stem: path for path in sorted((ROOT / "docs").rglob("*.md"))}
WITH_README = PAGES | {"README": ROOT / "README.md"}
FRAGMENTS = {"stack", "ship"}  # a list's entry, which is no program; a page that has a test of its own


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", WITH_README[page].read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python") and page not in FRAGMENTS])
def test_the_python_runs(page, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "never-sent")  # these pages build such a model, and do not call it
    Path("example.py").write_text("\n".join(blocks(page, "python")))
    done = subprocess.run([sys.executable, "-W", "error::UserWarning", "example.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_generated_pages_are_current():
    pages = runpy.run_path(ROOT / "docs/reference/generate.py")["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert pages and not stale, "Run: python docs/reference/generate.py"


def test_the_files_load():
    def saved(name, page, language):
        Path(name).write_text(blocks(page, language)[0])
        return Path(name)

    assert Variant.load(saved("mine.toml", "variants", "toml")).stuck == "cycles"
    assert read_faults(saved("faults.toml", "compare", "toml")).fault[0].tool == "part"
    assert read_suite(saved("suite.csv", "grading", "csv")).cases[0].task == "Who carries order 1042?"
    saved("harness.toml", "settings", "toml")
    assert Settings.load().tools == ("tools.py",)


def test_the_pages_that_other_files_name_exist():
    files = [*ROOT.glob("*.toml"), *ROOT.glob("*.yml")]
    for folder in ("harness", "telemetry", "dashboards", "benchmarks", "examples"):
        files += [path for path in (ROOT / folder).rglob("*") if path.suffix in {".py", ".yml", ".json", ".html"}]
    named = {page for path in files for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert "docs/alerts.md" in named
    assert [page for page in named if not (ROOT / page).exists()] == []


@pytest.mark.parametrize("page", WITH_README)
def test_links_and_commands_exist(page):
    path, text = WITH_README[page], WITH_README[page].read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / file if file else path
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (file, anchor)
    named = re.findall(
        r"(?:`|^)harness ([a-z][a-z-]+)", "\n".join([*blocks(page, "sh"), *re.findall("`[^`]+`", text)]), re.MULTILINE
    )
    assert set(named) <= {each.name for each in app.registered_commands}
