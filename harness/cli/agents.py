"""Builds an agent from settings, or as a recorded run had it."""

import inspect
import json
import logging
import os
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.agent import Agent, router_of
from harness.analysis.stored_run import StoredRun
from harness.cli.judges import judge_model
from harness.cli.settings import Settings
from harness.cli.terminal import complain
from harness.errors import UsageError
from harness.importing import load_attribute, load_module
from harness.model.model import Model, changed
from harness.model.profiles import choose_profile, owns
from harness.model.transport import DirectTransport
from harness.runtime.config import AgentConfig
from harness.runtime.job import job_of
from harness.tools.declare import Tool
from harness.variant import INSTRUCTIONS_DIGEST, Variant
from harness_telemetry import journal as journals

_OF_THE_MODEL = {"base_url", "context_window", "temperature", "stream", "api", "reasoning_effort", "extra_body"}
_OF_THE_SERVER = ("api", "extra_body")
# What each flag takes back from a recorded variant, which would otherwise hide it.
_OVERRULES = {
    "instructions": ("instructions",),
    "model": ("model", "base_url"),
    "base_url": ("base_url",),
    "temperature": ("temperature",),
}


def build_agent(settings: Settings) -> Agent:
    parts: dict[str, Any] = settings.model_dump(include={"instructions", "name"}, exclude_none=True)
    own = load_agent(settings.agent) if settings.agent else None
    model = named_model(settings, own)
    # Left over from the starter, most likely, since the agent has a name of its own.
    if own and settings.is_from_file("name") and own.name not in ("agent", settings.name):
        complain(
            f"Warning: harness.toml renames the agent {own.name} to {settings.name}, and any tools or model there "
            "apply to it too. To run it as you built it, keep only the line with `agent`."
        )
    if settings.variant or settings.max_steps:
        parts["variant"] = _variants(settings, router_of(own).weights if own else {Variant(): 1})
    if settings.tools:
        offered = _offered(settings.tools)
        parts["tools"] = list({id(each): each for each in [*(own.tools if own else ()), *offered]}.values())
    servers = [*(router_of(own).first.mcp_servers if own else ()), *filter(None, [settings.mcp_config])]
    if settings.mcp_config:
        parts["mcp_servers"] = servers
    if servers:  # the SDK logs a traceback for each stray line that a server prints; the run reports what matters
        logging.getLogger("mcp").setLevel(logging.CRITICAL)
    if own:
        changes = parts | ({"model": model} if model else {})
        return own.replace(**changes) if changes else own
    if not model:
        raise UsageError("No model is named: give --model or --agent, set HARNESS_MODEL, or put model in harness.toml.")
    return Agent(model, **parts)


def named_model(settings: Settings, agent: Agent | None = None) -> Model | None:
    options = settings.model_dump(include=_OF_THE_MODEL, exclude_none=True)
    if settings.model and agent and not settings.base_url and _may_serve(agent.model, settings.model):
        model = copy(changed(agent.model, settings.model, temperature=options.pop("temperature", None)))
        if (api := options.pop("api", model.api)) != model.api:
            if not isinstance(model._transport, DirectTransport):
                raise UsageError("--api cannot change the API of an agent that has a client of its own.")
            model._settle(model._url, model._named_provider, model._profile, api)
            model._connect(model._headers)
        model._extra_body = model._extra_body | options.pop("extra_body", {})
        vars(model).update(options)
        return model
    if settings.model:
        return Model(settings.model, **options)
    if options and settings.agent:
        flag = next(iter(options)).replace("_", "-")
        raise UsageError(f"--{flag} needs --model beside --agent, because the agent has a model of its own.")
    return None


def _may_serve(model: Model, name: str) -> bool:
    """Whether the name is one for this model's endpoint, and not another provider's."""
    provider, address = choose_profile(None, "", name), os.environ.get("OPENAI_BASE_URL", "").strip()
    if address and provider.name in ("openai", "local"):  # the variable says where such a name is served
        return address.rstrip("/") == model._url.geturl().rstrip("/")
    return provider.name == "local" or owns(provider, model.host)


def _variants(settings: Settings, otherwise: dict[Variant, float]) -> dict[Variant, float]:
    weights = {Variant.load(settings.variant): 1.0} if settings.variant else otherwise
    return {each.replace(max_steps=settings.max_steps or each.max_steps): weight for each, weight in weights.items()}


def _offered(sources: tuple[str, ...]) -> list[Callable[..., Any]]:
    from harness.tools.builtin.names import is_builtin, tools_named

    loaded = [each for source in sources if not is_builtin(source) for each in load_tools(source)]
    return [*loaded, *tools_named(filter(is_builtin, sources))]


def load_tools(source: str) -> list[Callable[..., Any]]:
    """A module's `@tool`s or, if it marks none, the public functions that it defines."""
    module = load_module(source)
    members = [value for name, value in vars(module).items() if not name.startswith("_")]
    marked: list[Callable[..., Any]] = [each for each in members if isinstance(each, Tool)]
    tools = marked or [each for each in members if inspect.isfunction(each) and each.__module__ == module.__name__]
    if not tools:
        raise UsageError(f"{source} has no tools: define a public function in it, or mark one with @tool.")
    return tools


def load_agent(reference: str) -> Agent:
    agent = load_attribute(reference)
    if not isinstance(agent, Agent):
        raise UsageError(f"{reference} is of type {type(agent).__name__}, not an Agent.")
    return agent


def rebuild(stored: StoredRun, settings: Settings) -> tuple[AgentConfig, dict[str, Any]]:
    """The agent, with the changes that flags ask for, and the settings to record with it."""
    start = stored.state.first_start
    if start.launch and "agent" not in settings.flags:
        launch = start.launch | Settings(**settings.flags).launch() | {"folder": start.launch["folder"]}
        if settings.flags.get("base_url", launch.get("base_url")) != start.launch.get("base_url"):
            # They were for the other server, and the body may hold its key.
            launch = {
                name: each for name, each in launch.items() if name in settings.flags or name not in _OF_THE_SERVER
            }
        _move_to(Path(launch["folder"]))
        source = Settings.of_launch(launch)
    elif settings.agent or settings.model:
        launch, source = settings.launch(), settings
    else:
        raise UsageError(f"Run {stored.row.run_id} was not started by a command here. Name its agent with --agent.")
    if "variant" not in settings.flags:  # the recorded values hold, whatever became of their file
        source = source.model_copy(update={"variant": None})
    config = _as_recorded(stored, build_agent(source), source, settings.flags)
    if start.case and (source.judge_model or source.judge_base_url):
        config = replace(config, judge=judge_model(source, config.own.model))
    lacking = [each.name for each in start.tools if each.name not in config.own.tools]
    if lacking and not (start.launch or config.mcp_servers or "agent" in settings.flags):
        raise UsageError(f"Run {stored.row.run_id} had the tool {lacking[0]}. Give it with --tools or --agent.")
    return config, launch


def _as_recorded(stored: StoredRun, agent: Agent, source: Settings, flags: dict[str, Any]) -> AgentConfig:
    start, router = stored.state.first_start, router_of(agent)
    config, variant = router.first.own, agent.variant
    if start.policy and not source.variant:
        namesake = next((each for each in router.weights if each.name == stored.row.variant), variant)
        new = [name for name in _OVERRULES.keys() & flags if flags[name] != (start.launch or {}).get(name)]
        variant = config.under(namesake).recorded_variant(start)
        variant = variant.replace(**{part: None for name in new for part in _OVERRULES[name]})
    if not source.agent and source.instructions is None:
        config = replace(config, name=stored.row.agent, constraints=start.constraints)
        if INSTRUCTIONS_DIGEST not in (start.policy or {}):
            config = replace(config, instructions=start.instructions)
        elif variant.instructions is None and not start.launch:
            raise UsageError(
                f"Run {stored.row.run_id} had its variant's instructions. Give others with --instructions or --agent."
            )
    return config.under(variant.replace(max_steps=source.max_steps or variant.max_steps))


def _move_to(folder: Path) -> None:
    """Tools with relative paths must see the folder that they began in. The journal stays where it was found."""
    os.environ["HARNESS_JOURNAL"], os.environ["HARNESS_HOME"] = journals.locate(), str(journals.home())
    if folder.is_dir():
        os.chdir(folder)


def load_deps(given: str | None) -> Any:
    if given is None:
        return None
    try:
        return json.loads(given)
    except (ValueError, RecursionError):
        if given.lstrip().startswith(("{", "[")):
            raise UsageError("--deps is not valid JSON.") from None
    return load_attribute(given)


def deps_for(stored: StoredRun, given: str | None, is_required: bool = False) -> dict[str, Any]:
    """As arguments of a fork or a resumption. The journal never holds them, since they may hold a key or a client."""
    start = stored.state.first_start
    if given is None and start.has_deps and job_of("", stored.state).deps is None:
        words = f"Run {stored.row.run_id} had deps, which are not stored. Give them with --deps."
        if is_required:
            raise UsageError(words)
        complain(f"Warning: {words}")
    return {} if given is None else {"deps": load_deps(given)}
