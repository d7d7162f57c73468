import os
import shutil
import subprocess
from pathlib import Path

from harness.cli.run.init import init
from support.shared import ROOT


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments], check=True)


def test_a_clone_with_autocrlf_has_the_same_bytes():
    names = [".ci/run", "Makefile", "Dockerfile", "telemetry/alertmanager/start.sh", "telemetry/grafana/settings.env"]
    names += ["examples/data/orders.csv", "tests/release/written/journal.db", "docs/images/alert.png"]
    for name in (*names, *(each.name for each in ROOT.glob(".gitattributes"))):
        Path("origin", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("origin", name))
    git("init", "-q", "origin")
    git("-C", "origin", "add", "-f", ".")
    git("-C", "origin", "commit", "-qm", "All")
    git("clone", "-q", "-c", "core.autocrlf=true", "origin", "clone")
    assert [name for name in names if Path("clone", name).read_bytes() != (ROOT / name).read_bytes()] == []


def test_under_a_strict_umask_init_opens_the_stack_alone():
    umask = os.umask(0o077)
    try:
        init(folder := Path("project"))
    finally:
        os.umask(umask)
    modes = {path.relative_to(folder).as_posix(): path.stat().st_mode & 0o777 for path in (folder, *folder.rglob("*"))}
    private = {name for name, mode in modes.items() if mode != (0o755 if (folder / name).is_dir() else 0o644)}
    assert {name for name in private if not name.startswith(".github")} == {
        ".",
        ".gitignore",
        "agent.py",
        "harness.toml",
        "suite.csv",
    }
    assert "telemetry/alertmanager/start.sh" in modes
