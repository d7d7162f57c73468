"""Runs a tool's call through the agent's hooks."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from harness.hooks import BadChange, Chain, Hook, HookCall, HookRefusal
from harness.tools.context import ActiveCall
from harness.tools.results import Attempt
from harness.tools.values import InvalidResult, Reader
from harness_telemetry.events import ToolCalled
from harness_telemetry.recorder import Recorder


async def through_hooks(
    hooks: Sequence[Hook],
    event: ToolCalled,
    arguments: str,
    context: ActiveCall,
    run: Callable[[str], Awaitable[Attempt]],
    recorder: Recorder,
) -> Attempt:
    call = HookCall("tool", event.tool, context.run_id, context.user, context.deps, arguments=json.loads(arguments))
    attempts: list[Attempt] = []
    sent = arguments

    async def attempt() -> str:
        nonlocal sent
        try:
            sent = (
                arguments
                if call.arguments == json.loads(arguments)
                else json.dumps({**call.arguments}, ensure_ascii=False)
            )
        except (TypeError, ValueError) as error:
            raise BadChange(f"the arguments must stay a JSON object: {error}.") from None
        attempts.append(await run(sent))
        call.status = attempts[-1].status
        return attempts[-1].text

    chain = Chain(hooks, call, attempt, _as_text)
    try:
        text = await chain.run()
    except HookRefusal as refusal:
        what = "ran, and its result was withheld" if attempts else "was not allowed"
        return Attempt("denied", f"This call {what}: {refusal}", note=f"The hook {refusal.hook} refused the call.")
    finally:
        for each in chain.noted:
            each.detail, event.hook = sent if each.action == "changed_request" else each.detail, each.hook
            recorder.record(each)
    return replace(attempts[-1], text=text) if attempts else Attempt("ok", text)


def _as_text(result: Any) -> str:
    try:
        if result is not None:
            return Reader().text(result)
    except InvalidResult as error:
        raise ValueError(str(error)) from None
    raise ValueError("it returned None. Return what proceed() gives, or a result of your own.")
