"""Whole agents as the sides of a comparison, and the code that each of them stands on."""

import hashlib
import re
import sys
import sysconfig
from itertools import combinations
from pathlib import Path

import harness
import harness_telemetry
from harness.agent import Agent, router_of
from harness.cli.agents import build_agent
from harness.cli.settings import Settings
from harness.errors import UsageError
from harness.evals.experiment import Arm
from harness.importing import absolute, code_digest, file_digest, load_module
from harness.runtime.config import AgentConfig
from harness.variant import Variant


def serving(agent: Agent) -> list[Variant]:
    """The variants that get some of its traffic."""
    return [each for each, weight in router_of(agent).weights.items() if weight]


def arms_of_agents(settings: Settings, references: list[str], variants: list[str], has_baseline: bool) -> list[Arm]:
    """An arm for each variant that serves. Of an agent that is only there to be compared with, one is enough."""
    if len(variants) > 1:
        raise UsageError("Repeat --agent or --variant, but not both. One --variant applies to every agent.")
    sources = [Path(absolute(each.rpartition(":")[0])) for each in references]
    folders = [each.parent if each.is_absolute() else Path.cwd() for each in sources]
    loaded = []
    for reference, folder in zip(references, folders, strict=True):
        _prefer(folder, [Path.cwd(), *folders])
        own = settings.with_flags(agent=reference, variant=variants[0] if variants else None)
        agent = build_agent(own)
        loaded.append((agent, own.launch(), code_of(agent, own)))
    names = [agent.name for agent, _, _ in loaded]
    if len(set(names)) < len(names):
        names = [re.sub(r"[^A-Za-z0-9_.:/-]", "_", each)[-90:].lstrip("_.:/-") for each in references]
    names = [f"{name}.{place}" if name in names[: place - 1] else name for place, name in enumerate(names, 1)]
    journal = router_of(loaded[0][0]).first.sinks.location
    arms: list[Arm] = []
    for name, (agent, launch, code) in zip(names, loaded, strict=True):
        for place, each in enumerate(serving(agent) if arms or has_baseline else serving(agent)[:1]):
            label = f"{name[-55:].lstrip(' .:+/=-')}+{each.name[:35]}" if place else name
            label += f".{len(arms) + 1}" * any(label == arm.variant.name for arm in arms)
            arms.append(Arm(agent.replace(journal=journal, variant=each), each.replace(name=label), launch, code))
    return arms


def left_out(arms: list[Arm]) -> list[str]:
    """A warning for each share of a split that flags kept from being run."""
    split, run = serving(arms[0].agent), {each.variant.name for each in arms}
    return [
        f"{each.name} gets some of the agent's traffic, and was not tested. Without --variant or --ablate, it is."
        for each in split
        if len(split) > 1 and each.name not in run
    ]


def twins(arms: list[Arm]) -> list[str]:
    """A note for agents that cannot be told apart."""

    def likeness(arm: Arm) -> object:
        config = router_of(arm.agent).first
        bodies = [getattr(each, "__code__", each) for each in _functions(config)]
        return config.fingerprint, config.model.identity, config.mcp_servers, config.instructions, bodies

    return [
        f"{one.variant.name} and {other.variant.name} have the same instructions, model, tools and policy, "
        "so this may be one agent against itself."
        for one, other in combinations(arms, 2)
        if likeness(one) == likeness(other)
    ]


def code_of(agent: Agent, settings: Settings) -> str:
    """A digest of the agent's file and of the project's other modules so far, such as one that a tool imports."""
    own = file_digest(load_module(settings.agent.rpartition(":")[0]).__file__ if settings.agent else None)
    config = router_of(agent).first
    known = {own, *map(code_digest, _functions(config))}
    others = sorted((path.name, file_digest(str(path))) for path in _project_modules().values())
    others = [each for each in others if each[1] not in known]
    return own + (hashlib.sha256(repr(others).encode()).hexdigest()[:16] if others else "")


def _functions(config: AgentConfig) -> list[object]:
    return [*(each.function for each in config.tools.values()), *(each.function for each in config.graders)]


def _project_modules() -> dict[str, Path]:
    """Those that are neither Python's, nor installed, nor ours."""
    foreign = (sysconfig.get_path("stdlib"), *harness.__path__, *harness_telemetry.__path__)
    files = {name: vars(each).get("__file__") for name, each in list(sys.modules.items()) if hasattr(each, "__dict__")}
    return {
        name: Path(file)
        for name, file in files.items()
        if isinstance(file, str) and file.endswith(".py") and name not in ("__main__", "__mp_main__")
        if not file.startswith(foreign) and not re.search(r"(site|dist)-packages", file)
    }


def _prefer(folder: Path, rivals: list[Path]) -> None:
    """Two copies of a project have modules of the same names, and the second must not be given those of the first."""
    places = [place for place, each in enumerate(sys.path) if Path(each) in rivals]
    sys.path.insert(min(places, default=len(sys.path)), str(folder))
    modules = _project_modules()
    homes = {name.partition(".")[0]: folder / name.partition(".")[0] for name in modules}
    shadowed = {
        top
        for name, path in modules.items()
        if (home := homes[top := name.partition(".")[0]]).is_dir() or home.with_suffix(".py").is_file()
        if not (path.is_relative_to(home) or path == home.with_suffix(".py"))
    }
    for name in [name for name in sys.modules if name.partition(".")[0] in shadowed]:
        del sys.modules[name]
