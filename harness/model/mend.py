"""Mends a reply that ran away, that has its calls in its text, or that names the wrong tool."""

import re
from itertools import takewhile

from msgspec.structs import replace

from harness.model import runaway
from harness.model.failures import ModelFailure
from harness.model.reply import Reply
from harness.model.request import Request
from harness.model.text_calls import calls_in
from harness.state.json_text import parsed
from harness.state.progress import canonical
from harness.variant import Variant
from harness_telemetry.events import Repaired
from harness_telemetry.messages import Call
from harness_telemetry.vocabulary import CAPPED

SHORTEST_ECHO = 400  # characters, in a reply that went on until it was cut off

_READ_AS_CALLS = "Calls that the model wrote as text were read as calls."
# The output type's instruction, if a call would fit it: it has such a field, or names no fields.
_CALL_SHAPED = re.compile(
    r'matching this schema: (?:.*"(?:arguments|parameters|args)": \{|(?!.*"properties").*"object")'
)


def mend(reply: Reply, request: Request, variant: Variant) -> Repaired | None:
    """Changes the reply in place. Raises ModelFailure if only the model can mend it."""
    repair = None
    if variant.stop_runaways and _ran_away(reply):
        written, reply.finish_reason = len(reply.calls), runaway.RUNAWAY
        reply.calls = runaway.sound_calls(reply.calls or _leading_calls(reply, request), request.tools)
        if not reply.calls:
            raise ModelFailure(runaway.RUNAWAY, "The model's reply went on repeating itself.", 200)
        reply.text = ""
        note = f"A reply ran away, and {len(reply.calls)} of its {written or 'many'} calls were kept."
        repair = Repaired(fault="runaway", note=note)
    elif _may_read_text(reply, request, variant):
        words, calls = calls_in(reply.text, [each.name for each in request.tools])
        if words and _were_all_made(calls, request):  # an answer that shows where it came from
            calls = ()
        if not {each.name for each in calls} <= {each.name for each in request.tools if each.idempotent}:
            # It may have been showing what it would do.
            raise ModelFailure(
                "markup", "The model wrote a call of a tool that writes as text, which was not run.", 200
            )
        if calls:
            reply.text, reply.calls = words, calls
            repair = Repaired(fault="text_calls", note=_READ_AS_CALLS)
    return repair


def mend_look(reply: Reply, request: Request, variant: Variant) -> Repaired | None:
    """A second look asks for a call alone, so one that opens the reply was meant, whatever words follow it."""
    repair = None
    if _may_read_text(reply, request, variant) and (calls := _leading_calls(reply, request)):
        reply.text, reply.calls = "", calls
        repair = Repaired(fault="text_calls", note=_READ_AS_CALLS)
    repair = _redirect(reply, request) or repair
    _refuse_new_writes(reply, request)
    return repair


def _refuse_new_writes(reply: Reply, request: Request) -> None:
    """Our look urged this reply, so it may not begin to write. If no tool is marked as a read, we cannot tell."""
    allowed = {each.name for each in request.tools if each.idempotent or each.handoff}
    writes = {each.name for each in request.tools} - allowed if allowed else set()
    tried = {each.name for each in _calls_of_this_task(request)}
    if any(each.name in writes - tried for each in reply.calls):
        raise ModelFailure("markup", "A second look brought a call of a tool that writes, which was not run.", 200)


def _redirect(reply: Reply, request: Request) -> Repaired | None:
    """Gives a call to the one read that takes exactly its arguments, if the tool that it names takes none of them."""
    if len(reply.calls) != 1 or not (given := set(parsed((call := reply.calls[0]).arguments, {}))):
        return None
    takes = {each.name: set(each.parameters.get("properties", ())) for each in request.tools}
    fitting = [each.name for each in request.tools if each.idempotent and takes[each.name] == given]
    if given & takes.get(call.name, set()) or len(fitting) != 1:
        return None
    reply.calls = (replace(call, name=fitting[0]),)
    return Repaired(fault="wrong_tool", note=f"A call went to {fitting[0]}, whose arguments it had.")


def _may_read_text(reply: Reply, request: Request, variant: Variant) -> bool:
    return variant.read_text_calls and not reply.calls and not _answers_look_like_calls(request)


def _answers_look_like_calls(request: Request) -> bool:
    return any(each.role == "system" and _CALL_SHAPED.search(each.text) for each in request.messages[:1])


def _were_all_made(calls: tuple[Call, ...], request: Request) -> bool:
    return bool(calls) and set(map(canonical, calls)) <= set(map(canonical, _calls_of_this_task(request)))


def _calls_of_this_task(request: Request) -> list[Call]:
    messages = takewhile(lambda each: each.kind != "task", reversed(request.messages))
    return [call for each in messages for call in each.calls]


def _ran_away(reply: Reply) -> bool:
    if reply.finish_reason not in CAPPED:
        return reply.finish_reason == runaway.RUNAWAY
    return runaway.has_too_many(list(map(canonical, reply.calls)), 2) or runaway.echoes(reply.text, SHORTEST_ECHO)


def _leading_calls(reply: Reply, request: Request) -> tuple[Call, ...]:
    reads = [each.name for each in request.tools if each.idempotent]
    return calls_in(reply.text.partition("\n")[0], reads)[1]
