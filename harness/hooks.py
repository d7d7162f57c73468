"""Users' code around a model call or a tool call. What it changes is recorded, so that a replay needs none of it."""

import inspect
from collections.abc import Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.errors import ToolError, UsageError
from harness_telemetry.events import Hooked
from harness_telemetry.redaction import clean, sentence


@dataclass
class HookCall:
    """A hook may change `arguments`, or the `content` of `messages`, before it proceeds."""

    kind: Literal["model", "tool"]
    name: str  # the model's or the tool's
    run_id: str
    user: str
    deps: Any
    messages: list[dict[str, Any]] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)
    status: str = ""  # of a tool, once it has run


Hook = Callable[[HookCall, Callable[[], Awaitable[Any]]], Awaitable[Any]]


class HookCrash(Exception):
    error_type = "hook_error"


class HookRefusal(Exception):
    def __init__(self, hook: str, reason: str) -> None:
        super().__init__(reason)
        self.hook = hook


def checked_hook(hook: Hook) -> Hook:
    if not (inspect.iscoroutinefunction(hook) or inspect.iscoroutinefunction(getattr(hook, "__call__", None))):  # noqa: B004
        raise UsageError(f"The hook {_name(hook)} must be like: async def hook(call, proceed): return await proceed()")
    try:
        inspect.signature(hook).bind(1, 2)
    except TypeError:
        raise UsageError(f"The hook {_name(hook)} must take two arguments: the call, and proceed.") from None
    return hook


@dataclass
class Chain:
    """The hooks of one call, of which the first is outermost. `noted` is for the caller to record."""

    hooks: Sequence[Hook]
    call: HookCall
    innermost: Callable[[], Awaitable[Any]]
    accepted: Callable[[Any], Any]  # a hook's result in its usual form; raises ValueError
    noted: list[Hooked] = field(default_factory=list)
    _passing: BaseException | None = None  # an error from further in, which is not the hook's own

    async def run(self, place: int = 0) -> Any:
        """Raises HookRefusal, HookCrash, or what `innermost` raises."""
        try:
            return await (self._through(place) if place < len(self.hooks) else self.innermost())
        except Exception as error:
            self._passing = error
            raise

    async def _through(self, place: int) -> Any:
        hook, call, given = self.hooks[place], self.call, []
        before = [each["content"] for each in call.messages], deepcopy(call.arguments)

        async def proceed() -> Any:
            if before != ([each["content"] for each in call.messages], call.arguments):
                self._note(hook, "changed_request")
            given.append(await self.run(place + 1))
            return deepcopy(given[-1])

        try:
            result = self.accepted(await hook(call, proceed))
        except Exception as error:
            if error is self._passing and not isinstance(error, BadChange):
                raise
            if isinstance(error, ToolError):
                self._note(hook, "refused").detail = clean(str(error))
                raise HookRefusal(_name(hook), clean(str(error))) from None
            event = self._note(hook, "crashed")
            event.error, event.detail = "hook_error", sentence(f"{type(error).__name__}: {error}")
            raise HookCrash(f"The hook {event.hook} crashed with {type(error).__name__}.") from error
        if not given or result != given[-1]:
            self._note(hook, "changed_result" if given else "answered")
        return result

    def _note(self, hook: Hook, action: str) -> Hooked:
        self.noted.append(Hooked(hook=_name(hook), target=self.call.kind, action=action))
        return self.noted[-1]


class BadChange(ValueError):
    """A hook left the call in a state in which it cannot be made."""


def _name(hook: object) -> str:
    return sentence(getattr(hook, "__name__", type(hook).__name__), 100)
