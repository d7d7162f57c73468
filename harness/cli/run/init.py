"""`harness init`"""

import json
import os
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harness.cli.terminal import plain
from harness.errors import UsageError

_STARTER = Path(__file__).parents[2] / "starter"
# A wheel carries a copy of these. A checkout has the originals.
_STACK = (
    "docker-compose.yml",
    "dashboards/json",
    "docs/alerts.md",
    *(f"telemetry/{name}" for name in ("alertmanager", "grafana", "jaeger", "prometheus")),
)
_WORKFLOW = ".github/workflows/agent-gate.yml"
_NEEDS_A_CLONE = re.compile(r"  # The services from here on .*?\n(?=volumes:)", re.DOTALL)
_NEXT = """\
The model is named in harness.toml. In that folder, try:
  harness run "Where is order 1042?"
  harness compare suite.csv --variant bare --variant default
  docker compose up -d && harness serve"""


def init(
    folder: Annotated[Path, Argument(metavar="[FOLDER]", help="It is made if need be.")] = Path(),
    model: Annotated[str | None, Option(metavar="NAME", help="Default: qwen3, on a local Ollama.")] = None,
    base_url: Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible endpoint.")] = None,
) -> None:
    """Write a starter agent, its settings, a suite, a CI workflow and the compose stack. Nothing is overwritten."""
    from harness.variant import NAME

    files = {name: (_STARTER / name).read_text("utf-8") for name in ("agent.py", "harness.toml", "suite.csv")}
    settings = {"model": model or "qwen3", "base_url": base_url or (None if model else "http://localhost:11434/v1")}
    files["harness.toml"] += "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in settings.items() if v)
    if re.fullmatch(NAME, name := folder.resolve().name):
        files["harness.toml"] = files["harness.toml"].replace('name = "support"', f'name = "{name}"')
    files |= (stack := _stack())
    if taken := [name for name in files if (folder / name).exists()]:
        raise UsageError(f"{folder / taken[0]} exists already, so nothing was written. Choose an empty folder.")
    if not (folder / ".gitignore").exists():
        files[".gitignore"] = ".harness/\n.env\n__pycache__/\n"
    if not os.path.lexists(folder / _WORKFLOW):
        files[_WORKFLOW] = (_STARTER / "gate.yml").read_text("utf-8")
    new_folders = {each for name in stack for each in Path(name).parents[:-1] if not (folder / each).exists()}
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8", newline="\n")
        # The containers read these as users of their own, whatever the umask. They hold no secret.
        for each, readable in (dict.fromkeys(new_folders, 0o055) | dict.fromkeys(map(Path, stack), 0o044)).items():
            (folder / each).chmod((folder / each).stat().st_mode | readable)
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be written: {error.strerror}.") from None
    wrote = plain(f"Wrote agent.py, harness.toml, suite.csv and the stack to {folder.resolve()}.")
    gate = "gates pull requests; its first lines say what it needs" if _WORKFLOW in files else "was left as it is"
    print(wrote, f"{_WORKFLOW} {gate}.", _NEXT, sep="\n")


def _stack() -> dict[str, str]:
    root = _STARTER / "stack" if (_STARTER / "stack").is_dir() else _STARTER.parents[1]
    paths = (path for name in _STACK for path in (root / name, *(root / name).rglob("*")) if path.is_file())
    files = {path.relative_to(root).as_posix(): path.read_text("utf-8") for path in paths}
    return files | {"docker-compose.yml": _NEEDS_A_CLONE.sub("", files["docker-compose.yml"])}
