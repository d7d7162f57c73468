"""The policy that a run follows, and what it changes of its agent. Its fields' docstrings make the page of knobs."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import ErrorDetails

from harness.errors import UsageError, suggest
from harness.files import read_text, read_toml

SHIPPED = ("bare", "classic", "default")
NAME = r"^\w[\w .:+/=-]{0,99}$"
PARTS = ("instructions", "model", "base_url", "temperature", "tools")  # of the agent; None leaves it its own
# Recorded only where they are on, so that a run from before they existed reads as having them off.
_OFF_UNLESS_RECORDED = dict.fromkeys(("stop_runaways", "read_text_calls", "second_look", "refuse_copies"), False)
INSTRUCTIONS_DIGEST = "instructions_digest"

_TEXT = ("name", "instructions", "model", "base_url", "tools")


class Variant(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: str = Field("default", pattern=NAME)
    """The label of its runs in reports and metrics."""

    instructions: str | None = None
    """Replaces the agent's system prompt. In TOML, `instructions_file` may name a file that holds it."""
    model: str | None = Field(None, min_length=1, max_length=200)
    """Another model's name on the agent's endpoint, asked with the agent's key."""
    base_url: str | None = None
    """Another endpoint, with no user, password or query."""
    temperature: float | None = Field(None, ge=0)
    """Replaces the model's temperature."""
    tools: Sequence[str] | None = None
    """The names of the agent's tools to offer. The others cannot be called, even as fallbacks."""

    max_steps: int = Field(15, ge=1)
    """The most steps in a run. A step is one reply with its tool calls."""
    deadline_seconds: float | None = Field(900, gt=0)
    """The time for a whole run. It interrupts whatever is under way."""
    token_budget: int | None = Field(None, ge=1)
    """The most tokens for a run, checked before each step."""
    cost_budget: float | None = Field(None, gt=0)
    """The same in US dollars."""

    format_results: bool = True
    """Apply the tools' formatters."""
    result_cap: Literal["none", "fixed", "scaled", "fitted"] = "fitted"
    """How a long result is cut: `none`, `fixed`, `scaled` (keeps its beginning and end) or `fitted`."""
    result_cap_tokens: int = Field(500, ge=20)
    """A result's size under `fixed`."""
    result_cap_share: float = Field(0.2, gt=0, le=1)
    """A result's share of the window under `scaled` and `fitted`."""
    read_on_demand: bool = True
    """Once a result is cut or masked, offer the tool `read_result`, which pages through it or searches it."""

    context_budget: int | None = Field(100_000, ge=256)
    """The most tokens in a request, even if the model's window is larger."""
    keep_turns: int | None = Field(None, ge=1)
    """Send only this many of the latest turns: a sliding window."""
    recall_turns: int = Field(3, ge=0)
    """How many older turns a sliding window brings back by keyword."""
    warn_at: float | None = Field(0.5, gt=0, le=1)
    """How full the context is when a warning is recorded."""
    reduce_at: float | None = Field(0.7, gt=0, le=1)
    """How full it is when masking and summarising begin."""
    mask: bool = True
    """At `reduce_at`, replace old results of idempotent tools with one line each."""
    summarize: bool = True
    """At `reduce_at`, have the model summarise the older half."""
    summary_words: int = Field(200, ge=10)
    """The length of a summary."""
    truncate_at: float | None = Field(0.9, gt=0, le=1)
    """How full the context is when old turns are dropped."""
    truncate_keep_turns: int = Field(5, ge=1)
    """How many turns stay then."""
    on_overflow: Literal["fail", "truncate", "adapt"] = "adapt"
    """If a request is too long for the server: `fail`, `truncate`, or `adapt` (learn the window, and reduce)."""
    overflow_keep_turns: int = Field(3, ge=1)
    """How many turns stay when an overflow truncates."""

    tool_guide: Literal["none", "brief", "examples"] = "brief"
    """Which tools the system prompt lists: `none`, `brief` (those with examples) or `examples` (all)."""
    remind: Literal["never", "every_step", "after_reduction"] = "after_reduction"
    """When the agent's `constraints` are restated: `never`, `every_step` or `after_reduction`."""

    tool_timeout: float = Field(10, gt=0)
    """Seconds for one attempt at a tool that declares no timeout."""
    generating_timeout: float = Field(30, gt=0)
    """The same for a tool with `generating=True`."""
    tool_retries: int = Field(2, ge=0, le=20)
    """Further attempts at an idempotent tool that fails."""
    model_retries: int = Field(4, ge=0, le=20)
    """Further attempts at a request that may work later."""
    retry_seconds: float = Field(0.5, ge=0)
    """The wait before the first retry. It doubles each time."""

    reflect: Literal["never", "periodic", "on_trouble"] = "never"
    """When the model is asked what is done, missing and next: `never`, `periodic` or `on_trouble`."""
    reflect_every: int = Field(3, ge=1)
    """The steps between reflections under `periodic`."""
    reflect_gap: int = Field(5, ge=1)
    """The fewest steps between them under `on_trouble`, which is two failed steps or a stuck warning."""
    stuck: Literal["never", "similar", "cycles"] = "cycles"
    """What counts as stuck: `never`, `similar` (two replies alike) or `cycles` (1 to 4 steps that repeat)."""
    stuck_similarity: float = Field(0.9, gt=0, le=1)
    """How alike the replies must be under `similar`."""
    stuck_repeats: int = Field(3, ge=2, le=50)
    """How often a cycle must be seen under `cycles`."""
    check_retries: int = Field(2, ge=0, le=20)
    """How often an answer that fails a check, or its output type, goes back to the model."""
    require_tool: bool = False
    """An answer given without any tool call goes back once, and then fails."""

    stop_runaways: bool = True
    """Break off a reply that repeats itself without end."""
    read_text_calls: bool = True
    """Read tool calls that the model wrote as JSON in its text."""
    second_look: bool = True
    """Send a doubtful answer back, with one hint on what to call next."""
    refuse_copies: bool = True
    """Count a summary as failed if it mostly copies what it should summarise."""

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise UsageError(_explain(error.errors()[0])) from None

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_write_it(cls, value: Any, info: ValidationInfo) -> Any:
        """TOML has no null, so `false`, "none" and "off" switch an optional knob off."""
        kind = cls.model_fields[info.field_name or ""].annotation
        if info.field_name in _TEXT:
            return value.strip() if isinstance(value, str) and info.field_name in ("model", "base_url") else value
        if isinstance(value, str):
            value = value.strip().lower()
        if type(None) in get_args(kind) and (value is False or value in ("none", "off")):
            return None
        if isinstance(value, bool) and kind is not bool:
            return str(value).lower()  # so that it is refused, and not read as 0 or 1
        return value

    @field_validator("tools", mode="plain")
    @classmethod
    def _names(cls, value: Any) -> tuple[str, ...] | None:
        """A sorted tuple, so that a variant can be hashed and the order of its names means nothing."""
        if value is None:
            return None
        if not isinstance(value, list | tuple | set | frozenset) or not all(isinstance(each, str) for each in value):
            raise ValueError('it should be a list of names, such as ["lookup"], or [] for none')
        return tuple(sorted({each.strip() for each in value}))

    @field_validator("base_url")
    @classmethod
    def _holds_no_key(cls, value: str | None) -> str | None:
        if value is not None and not re.fullmatch(r"https?://[^\s@?#]+", value, re.IGNORECASE):
            raise ValueError("it should be a URL such as http://127.0.0.1:11434/v1, with no user, password or query")
        return value

    @model_validator(mode="after")
    def _thresholds_rise(self) -> Self:
        if self.reduce_at and self.truncate_at and self.reduce_at > self.truncate_at:
            raise ValueError(f"reduce_at ({self.reduce_at}) must not be above truncate_at ({self.truncate_at})")
        return self

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> Self:
        """A shipped variant by its name, or a TOML file, which may name a shipped one in `extends`."""
        if isinstance(source, str) and source.lower() in SHIPPED:
            return cls(**read_toml(Path(__file__).with_name("variants") / f"{source.lower()}.toml"))
        path = Path(source)
        if not path.suffix and not path.is_file():
            raise UsageError(f"There is no variant {str(source)!r}. {suggest(source, SHIPPED)}")
        if not (values := read_toml(path)):
            raise UsageError(f'{path} is empty: it sets nothing. For the default policy, write extends = "default".')
        base = str(values.pop("extends", "default")).strip().lower()
        try:
            if base not in SHIPPED:
                raise UsageError(f"extends is {base!r}, which is not a shipped variant. {suggest(base, SHIPPED)}")
            if "instructions_file" in values:
                values["instructions"] = _instructions_from(path.parent, values.pop("instructions_file"), values)
            return cls.load(base).replace(**{"name": path.stem, **values})
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    @property
    def policy(self) -> dict[str, Any]:
        """What a run records among its facts. Those outlast `forget`, so the instructions are there as a hash."""
        values = {name: value for name, value in vars(self).items() if value is not None or name not in PARTS}
        values = {name: value for name, value in values.items() if value or name not in _OFF_UNLESS_RECORDED}
        if "instructions" in values:
            text = values.pop("instructions").encode(errors="backslashreplace")
            values[INSTRUCTIONS_DIGEST] = hashlib.sha256(text).hexdigest()[:12]
        return values | ({} if self.tools is None else {"tools": list(self.tools)})

    @property
    def fingerprint(self) -> str:
        """Changes with any value but the name. Defaults are included, so it also changes when a release moves one."""
        return hashlib.sha256(repr(sorted(self._numbers_alike().items())).encode()).hexdigest()[:12]

    def _numbers_alike(self) -> dict[str, Any]:
        knobs = {name: value for name, value in self.policy.items() if name != "name"}
        return {name: float(value) if type(value) is int else value for name, value in knobs.items()}


def recorded_as(policy: dict[str, Any]) -> Variant:
    return Variant(**_OFF_UNLESS_RECORDED | policy)


def _instructions_from(folder: Path, name: object, others: dict[str, Any]) -> str:
    if "instructions" in others:
        raise UsageError("It sets both instructions and instructions_file. Keep one.")
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise UsageError(f'instructions_file is {name!r}, but it should be a path, such as "prompt.md".')
    path = folder / name
    if not (text := read_text(path).strip()):
        raise UsageError(f'{path} is empty. For no instructions, write instructions = "".')
    return text


def _explain(fault: ErrorDetails) -> str:
    why = fault["msg"].removeprefix("Value error, ").replace("Input", "it")
    if not fault["loc"]:
        return f"{why}."
    key, given = str(fault["loc"][0]), fault["input"]
    if key == "instructions_file":
        return "instructions_file is for a variant's TOML file. In Python, give the text as instructions."
    if key == "base_url":  # not quoted, since it may hold a key
        return f"base_url is refused: {why}."
    if fault["type"] == "extra_forbidden" and key.endswith(("key", "secret", "password")):
        return f"A variant must not hold a key: remove {key}. Keys come from the agent or the environment."
    if fault["type"] == "extra_forbidden":
        return f"A variant has no key {key!r}. {suggest(key, [*Variant.model_fields, 'instructions_file'])}"
    if fault["type"] == "literal_error":
        return f"{key} cannot be {given!r}. {suggest(given, get_args(Variant.model_fields[key].annotation))}"
    if key == "name":
        why = "it should be 1 to 100 letters, digits, spaces or any of _ . : + / = -"
    return f"{key} is {given!r}, but {why}."
