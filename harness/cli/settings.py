"""What the command line is told: flags beat `HARNESS_*` variables, which beat `harness.toml`."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from harness.cli.terminal import complain
from harness.errors import UsageError
from harness.files import read_toml
from harness.importing import absolute, search_folder
from harness_telemetry.redaction import REDACTED, redact_all

FILE = "harness.toml"
PREFIX = "HARNESS_"

_SECRET = re.compile(r"(key|token|secret|password)$", re.IGNORECASE)
_LINKS = ("jaeger_url", "viewer_url")
_BESIDE_THE_AGENT = (*_LINKS, "judge_model", "judge_base_url")


class _Body(dict[str, Any]):
    """An extra body as it is recorded. Only the process that was given it knows the keys in it."""

    whole: dict[str, Any]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(frozen=True, allow_inf_nan=False, env_prefix=PREFIX, env_ignore_empty=True)

    agent: str | None = None
    model: str | None = None
    base_url: str | None = None
    context_window: int | None = Field(None, gt=0)
    temperature: float | None = Field(None, ge=0)
    stream: bool | None = None
    api: Annotated[Literal["chat", "responses", "messages"], BeforeValidator(lambda api: str(api).lower())] | None = (
        None
    )
    reasoning_effort: str | None = None
    extra_body: Annotated[dict[str, Any] | None, NoDecode] = None
    variant: str | None = None
    max_steps: int | None = Field(None, gt=0)
    tools: Annotated[tuple[str, ...], NoDecode] = ()
    mcp_config: str | None = None
    instructions: str | None = None
    name: str | None = None
    judge_model: str | None = None
    judge_base_url: str | None = None
    jaeger_url: str = "http://localhost:16686"
    viewer_url: str = "http://127.0.0.1:8400"

    _flags: dict[str, Any] = PrivateAttr(default_factory=dict)
    _of_the_file: frozenset[str] = PrivateAttr(frozenset())

    @field_validator("tools", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        from harness.tools.builtin.names import rejoined

        return rejoined(each.strip() for each in value.split(",") if each.strip())

    @field_validator("extra_body", mode="before")
    @classmethod
    def _object(cls, value: Any) -> Any:
        with suppress(ValueError, RecursionError):
            value = json.loads(value) if isinstance(value, str) else value
        if not isinstance(value, dict | None):
            raise ValueError('it should be a JSON object, such as {"seed": 7}')
        return value

    @field_validator(*_LINKS)
    @classmethod
    def _web_address(cls, value: str) -> str:
        if not re.fullmatch(r"https?://\S+", value.strip(), re.IGNORECASE):
            raise ValueError("it should start with http:// or https://")
        return value.strip().rstrip("/")

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[PydanticBaseSettingsSource, ...]:
        """Only the arguments: `load` merges the sources itself, to name the one that a bad value came from."""
        return (sources["init_settings"],)

    @classmethod
    def load(cls, flags: dict[str, Any] | None = None) -> Self:
        given = {name: value for name, value in (flags or {}).items() if value not in (None, [], ())}
        sources: list[tuple[dict[str, Any], Callable[[str], str]]] = [
            (given, lambda name: f"--{name.replace('_', '-')}"),
            (EnvSettingsSource(cls)(), lambda name: PREFIX + name.upper()),
            (_read_file(), lambda name: f"{name} in {FILE}"),
        ]
        values: dict[str, Any] = {}
        places: dict[str, str] = {}
        for source, place in sources:
            # An agent is whole already: a folder's default model must not replace that of the agent that a flag names.
            wanted = _BESIDE_THE_AGENT if "agent" in values else cls.model_fields
            for name in (source.keys() & wanted) - values.keys():
                values[name], places[name] = source[name], place(name)
        try:
            settings = cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name, why = str(fault["loc"][0]), fault["msg"].removeprefix("Value error, ").replace("Input", "it")
            shown = "wrong" if name == "extra_body" else repr(values[name])  # which may hold a key
            raise UsageError(f"{places[name]} is {shown}{':' if name == 'extra_body' else ', but'} {why}.") from None
        settings._flags = given
        settings._of_the_file = frozenset(name for name, place in places.items() if place.endswith(FILE))
        return settings

    @property
    def flags(self) -> dict[str, Any]:
        """Those given on the command line. Only they override what a recorded run was started with."""
        return self._flags

    def is_from_file(self, name: str) -> bool:
        return name in self._of_the_file

    def with_flags(self, **flags: Any) -> Self:
        return self.load(self._flags | flags)

    def without_flags(self, *names: str) -> Self:
        return self.load({name: value for name, value in self._flags.items() if name not in names})

    @classmethod
    def of_launch(cls, launch: dict[str, Any]) -> Self:
        """The settings that a recorded run was started with."""
        search_folder(Path(launch["folder"]))
        values = {name: value for name, value in launch.items() if name in cls.model_fields}
        if isinstance(body := values.get("extra_body"), _Body):
            values["extra_body"] = body.whole
        elif REDACTED in str(body):
            values["extra_body"] = _with_keys(body, cls.load().extra_body)
            if REDACTED in str(values["extra_body"]):
                complain("Warning: the key in the run's extra body is not stored. Give it again with --extra-body.")
        return cls(**values)

    def launch(self) -> dict[str, Any]:
        """What builds the same agent later, from any folder."""
        values = self.model_dump(exclude_defaults=True, exclude=set(_LINKS))
        if self.agent:
            source, _, attribute = self.agent.rpartition(":")
            values["agent"] = f"{absolute(source)}:{attribute}"
        if self.variant:
            values["variant"] = absolute(self.variant, ".toml")
        if self.tools:
            from harness.tools.builtin.names import anchored, is_builtin

            values["tools"] = [anchored(each) if is_builtin(each) else absolute(each) for each in self.tools]
        if self.extra_body:
            from harness.model.keys import without_keys

            values["extra_body"] = without_keys(self.extra_body)
        if self.mcp_config:
            values["mcp_config"] = str(Path(self.mcp_config).expanduser().resolve())
        launch = {**redact_all(values, "launch"), "folder": str(Path.cwd())}
        if self.extra_body:
            launch["extra_body"] = body = _Body(launch["extra_body"])
            body.whole = self.extra_body
        return launch

    def trace_link(self, trace_id: str) -> str:
        return f"{self.jaeger_url}/trace/{trace_id}"


def _with_keys(recorded: Any, current: Any) -> Any:
    """What was redacted is taken from the same place in today's setting."""
    if isinstance(recorded, dict) and isinstance(current, dict):
        return {name: _with_keys(each, current.get(name)) for name, each in recorded.items()}
    return current if current is not None and REDACTED in str(recorded) else recorded


def _read_file() -> dict[str, Any]:
    return {_known(key): value for key, value in read_toml(Path(FILE)).items()} if Path(FILE).exists() else {}


def _known(name: str) -> str:
    if name in Settings.model_fields:
        return name
    if _SECRET.search(name):
        raise UsageError(f"{FILE} must not hold a key: remove {name}, and set {PREFIX}API_KEY in the environment.")
    close = get_close_matches(name, Settings.model_fields, n=1)
    advice = f"did you mean {close[0]}?" if close else f"it takes {', '.join(Settings.model_fields)}."
    raise UsageError(f"{FILE} has an unknown setting {name!r}: {advice}")
