"""What import-linter cannot see."""

import ast
import inspect
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from harness.model.transport import DirectTransport
from support.shared import ROOT

SOURCE = [*(ROOT / "harness").rglob("*.py"), *(ROOT / "telemetry" / "harness_telemetry").rglob("*.py")]


def plain(name):
    return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed]
    declared = {*map(plain, project["dependencies"] + extras), "psycopg-pool"}  # which psycopg's extra brings
    nodes = [node for path in SOURCE for node in ast.walk(ast.parse(path.read_text()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    outside = {each.split(".")[0] for each in modules} - {"harness", "harness_telemetry", *sys.stdlib_module_names}
    providers = packages_distributions()
    assert [each for each in outside if not declared & set(map(plain, providers[each]))] == []


def test_sql_stands_only_in_the_journal():
    with_sql = [path for path in SOURCE if re.search(r"SELECT |INSERT INTO|\.query\(|\.select\(", path.read_text())]
    assert {path.parent.name for path in with_sql} == {"journal"}


async def test_the_way_from_run_to_the_request_is_short(serve, agent_on, monkeypatch):
    post, way = DirectTransport.post, []

    def watched(transport, *request):
        way.extend(frame.frame.f_code.co_qualname for frame in reversed(inspect.stack()[1:]))
        return post(transport, *request)

    monkeypatch.setattr(DirectTransport, "post", watched)
    await agent_on(serve("Done.")).run("Go.")
    assert way[way.index("Agent.run") :] == [
        *("Agent.run", "run_job", "Loop.run", "Loop._take_steps"),
        *("Recovery.ask", "ModelCaller.call", "Model.send"),
    ]


def test_the_architecture_page_names_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs" / "architecture.md").read_text())
    roots = [ROOT, ROOT / "harness", ROOT / "harness/cli", ROOT / "telemetry", ROOT / "telemetry/harness_telemetry"]
    assert [name for name in named if not any((root / name).exists() for root in roots)] == []
