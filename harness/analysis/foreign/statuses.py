"""What a framework's errors mean in our words. Its own statuses do not tell a crash from bad arguments."""

import re

from harness.analysis.foreign.operation import Operation
from harness.model.failures import classify_parsed
from harness.tools.given import GivenSchema, Mismatch
from harness_telemetry.messages import Call, ToolSpec
from harness_telemetry.vocabulary import Reason

_NO_SUCH_TOOL = re.compile(r"(?i)^(?:error: )?(?:unknown tool|tool \S+ not found|\S+ is not a valid tool)")
_INVALID = re.compile(
    r"(?i)^(?:error: )?validation failed for input|invalid json input|^error invoking tool .* with kwargs"
)
_HTTP = re.compile(r"(?i)(?:^|(?:error code|status_code|status code|http)\W{1,3})([45]\d\d)\b")
_REFUSALS = ("ModelRetry", "ToolRetryError", "ToolRetriesExceeded", "ToolException")
_BY_NAME = {
    r"timeout|timed out": "timeout",
    r"connect": "connection",
    r"ratelimit|throttl": "rate_limit",
    r"overloaded|internalserver|serviceunavailable": "server",
    r"authentication|permissiondenied": "auth",
    r"contextwindow|contextoverflow": "overflow",
}
_ENDINGS = {
    r"cancell?ederror|keyboardinterrupt|graphinterrupt|generatorexit": Reason.CANCELLED,
    r"guardrail.*tripwire": Reason.GUARD,
    r"outputretriesexceeded|structuredoutput(?:validation|exception)|^ invalid json provided": Reason.INVALID_OUTPUT,
    r"_tokens_limit|cost_limit": Reason.BUDGET,
    r"usagelimitexceeded|graphrecursion|max.?(?:turns|steps|iterations)|limit of \d+ (?:turn|step)": Reason.MAX_STEPS,
}


def of_model(operation: Operation) -> tuple[str, int]:
    """The status, and HTTP's."""
    if found := _HTTP.search(operation.error) or _HTTP.search(operation.words):
        return classify_parsed(int(found[1]), {}, operation.words).status, int(found[1])
    said = f"{operation.error} {operation.words}".lower()
    if "cancel" in operation.error.lower():
        return "cancelled", 0
    return next((status for pattern, status in _BY_NAME.items() if re.search(pattern, said)), "error"), 0


def of_tool(operation: Operation | None, call: Call, spec: ToolSpec | None, result: str) -> str:
    """`operation` is None for a call that the framework answered without running anything."""
    said = (operation and operation.words) or result
    if (not operation or operation.failed) and _NO_SUCH_TOOL.search(said):
        return "unknown_tool"
    if not operation:
        return "invalid_arguments" if call.problem or _INVALID.search(said) or _breaks(spec, call) else "ok"
    if not operation.failed:
        return "ok"
    is_own_schema = re.match(rf"\d+ validation errors? for {re.escape(call.name)}\n", said)
    if operation.stage == "validation" or call.problem or is_own_schema or _INVALID.search(said):
        return "invalid_arguments"
    if operation.stage == "retry" and said.startswith("Timed out after"):
        return "timeout"
    if operation.stage == "retry" or operation.error in _REFUSALS or said.startswith("Multiple handoffs"):
        return "refused"
    if "cancel" in operation.error.lower() or operation.error == "GraphInterrupt":
        return "cancelled"
    # The OpenAI Agents SDK words every failure alike, so only the schema can tell.
    if not operation.error and operation.arguments and _breaks(spec, call):
        return "invalid_arguments"
    return "timeout" if "timeout" in operation.error.lower() else "error"


def of_run(error: Operation) -> Reason:
    said = f"{error.error} {error.words}".lower()
    return next((reason for pattern, reason in _ENDINGS.items() if re.search(pattern, said)), Reason.ABORTED)


def _breaks(spec: ToolSpec | None, call: Call) -> bool:
    if not (spec and spec.parameters):
        return False
    try:
        GivenSchema(_breaks, _without_patterns(spec.parameters)).bind(call.arguments, None)  # type: ignore[arg-type]
    except Mismatch:
        return True
    except (ValueError, TypeError, AttributeError, RecursionError):  # it is no schema
        pass
    return False


def _without_patterns(schema: dict[str, object]) -> dict[str, object]:
    """A stranger's regular expression could take for ever."""
    return {
        key: _without_patterns(each)
        if isinstance(each, dict)
        else [_without_patterns(e) if isinstance(e, dict) else e for e in each]
        if isinstance(each, list)
        else each
        for key, each in schema.items()
        if not (key == "patternProperties" or (key == "pattern" and isinstance(each, str)))
    }
