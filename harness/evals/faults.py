"""Injects seeded faults. A draw depends on the task, the repeat and the call's number, and never on the variant."""

import asyncio
import random
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from harness.errors import UsageError, suggest
from harness.files import read_toml
from harness.model.failures import classify_parsed
from harness.model.model import Model
from harness.model.reply import Reply
from harness.model.request import Request
from harness.runtime.config import AgentConfig
from harness.tools import results
from harness.tools.context import ActiveCall
from harness.tools.declare import Tool
from harness.tools.results import Attempt
from harness.tools.signature import explain

_FILLER = "\nThis line was injected to make the result larger."


class InjectedFault(Exception):
    pass


class Fault(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["tool_error", "tool_hang", "oversized_result", "provider_error"]
    rate: float = Field(ge=0, le=1)
    tool: str | None = Field(None, min_length=1)
    status: int = Field(503, ge=400, le=599)
    characters: int = Field(100_000, ge=1, le=10_000_000)

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {key.lower(): value for key, value in given.items()}
        return values | ({"kind": str(values["kind"]).strip().lower()} if "kind" in values else {})

    def __str__(self) -> str:
        return f"{self.kind}{f' of {self.tool}' if self.tool else ''} at {self.rate * 100:g}%"


class Faults(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: int = 0
    fault: tuple[Fault, ...] = Field(min_length=1)

    def check_tools(self, names: Collection[str]) -> None:
        for each in self.fault:
            if each.tool and names and each.tool not in names:
                raise UsageError(
                    f"A fault names the tool {each.tool!r}, which the agent lacks. {suggest(each.tool, names)}"
                )

    def inject(self, config: AgentConfig, trial: str) -> AgentConfig:
        dice = _Dice(self, trial)
        return replace(
            config, model=_UnreliableModel(config.model, dice), wrap_tool=lambda tool: _UnreliableTool(tool, dice)
        )


def read_faults(path: Path) -> Faults:
    try:
        return Faults(**read_toml(path))
    except ValidationError as error:
        raise UsageError(f"{path} needs [[fault]] tables, each with a kind and a rate: {explain(error)}.") from None


class _Dice:
    def __init__(self, faults: Faults, trial: str) -> None:
        self._faults, self._trial = faults, trial
        self._throws: Counter[tuple[str, str]] = Counter()

    def throw(self, tool: str = "", purpose: str = "") -> Fault | None:
        self._throws[tool, purpose] += 1
        dice = random.Random(repr((self._faults.seed, self._trial, tool, purpose, self._throws[tool, purpose])))
        for each in self._faults.fault:
            applies = not tool if each.kind == "provider_error" else tool and each.tool in (None, tool)
            if applies and dice.random() < each.rate:
                return each
        return None


class _UnreliableModel(Model):
    def __init__(self, model: Model, dice: _Dice) -> None:
        vars(self).update(vars(model))
        self._real, self._dice = model, dice

    async def send(self, request: Request) -> Reply:
        if fault := self._dice.throw(purpose=request.purpose):
            raise classify_parsed(fault.status, {}, "An injected fault.")
        return await self._real.send(request)


class _UnreliableTool(Tool):
    def __init__(self, tool: Tool, dice: _Dice) -> None:
        vars(self).update(vars(tool))
        self._real, self._dice = tool, dice

    async def attempt(self, arguments: str, context: ActiveCall, seconds: float, formats: bool) -> Attempt:
        fault = self._dice.throw(tool=self.name)
        if fault and fault.kind == "tool_error":
            return results.crashed(self.name, InjectedFault("The service is unavailable."), "{}")
        if fault and fault.kind == "tool_hang":
            await asyncio.sleep(seconds)
            return results.timed_out(self.name, seconds, writes=not self.spec.idempotent)
        attempt = await self._real.attempt(arguments, context, seconds, formats)
        if fault and attempt.status == "ok":
            return replace(attempt, text=attempt.text + _FILLER * (fault.characters // len(_FILLER) + 1))
        return attempt
