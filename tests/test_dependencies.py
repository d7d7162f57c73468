"""pyproject.toml declares what the packages import, and nothing else."""

import ast
import re
import sys
import tomllib
from importlib.metadata import distributions

from support.shared import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OWN = ("harness", "harness_telemetry")
# Where each extra may be imported. A plain install must load every other module.
EXTRAS = {
    "mcp": "harness/tools/mcp/",
    "postgres": "telemetry/harness_telemetry/journal/postgres",
    "temporal": "harness/fleet/",
}
# These come as parts of another package.
PART_OF = {
    "opentelemetry-exporter-otlp-proto-grpc": "opentelemetry-exporter-otlp",
    "opentelemetry-exporter-otlp-proto-http": "opentelemetry-exporter-otlp",
    "psycopg-pool": "psycopg",
}
# harness/model/transport.py imports the package of the client that it is given, by name.
IMPORTED_BY_NAME = {"openai"}


def names(requirements):
    return {re.sub(r"[_.]", "-", re.match(r"[\w.-]+", each)[0].lower()) for each in requirements}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{each.name}" for each in node.names)


def test_what_is_imported_is_declared_and_what_is_declared_is_imported():
    owners = {}  # by module, since the packages of OpenTelemetry and of Google share their top names
    for distribution in distributions():
        (name,) = names([distribution.name])
        for path in re.findall(r"^([\w/]+?)(?:/__init__)?\.py,", distribution.read_text("RECORD") or "", re.MULTILINE):
            owners[path.replace("/", ".")] = PART_OF.get(name, name)

    def owner(module):
        return owners.get(module) or (owner(module.rpartition(".")[0]) if "." in module else module)

    used = {
        (owner(module), file.relative_to(ROOT).as_posix())
        for folder in ("harness", "telemetry/harness_telemetry")
        for file in (ROOT / folder).rglob("*.py")
        for module in imports(file)
        if module.partition(".")[0] not in (*sys.stdlib_module_names, *OWN)
    }
    required = names(PROJECT["dependencies"])
    optional = {
        name: place for extra, place in EXTRAS.items() for name in names(PROJECT["optional-dependencies"][extra])
    }
    undeclared = {(name, file) for name, file in used if name not in required}
    assert {(name, file) for name, file in undeclared if not file.startswith(optional.get(name, ()))} == set()
    assert (required | optional.keys()) - {name for name, _ in used} == IMPORTED_BY_NAME
