"""Sends an answer back if it rests on a failed call, an unmade one, none or an example, or stops a look-up short."""

import re
from collections.abc import Sequence

from harness.context.reader import READER
from harness.control.leads import lead, unfinished
from harness.model.text_calls import calls_amid_words
from harness.model.tokens import Counter
from harness.state import State
from harness.state.json_text import parsed
from harness.state.progress import canonical
from harness.state.recent import hearsay, recent_messages
from harness.variant import Variant
from harness_telemetry.events import LookedAgain, ToolCalled
from harness_telemetry.messages import Call, Message
from harness_telemetry.recorder import Recorder
from harness_telemetry.vocabulary import MODEL_MISTAKES

_FOR_READS = "[Unless no call can help, do not explain. Write only the JSON of the next tool call. {lead}]"
# Urged as hard after a write, a model might change some other record.
_FOR_WRITES = "[That call failed. If you lack a value, look it up with a tool. Otherwise give your answer again.]"

_NO_TOOL = re.compile(
    r"(?:\bno|\bnone|\bnot|n['’]t|cannot|unable)\b[^.\n]{0,80}\b(?:tools?|functions?)\b"
    r"|\b(?:tools?|functions?)\b[^.\n]{0,80}(?:\bnot|n['’]t|cannot)\b|(?:\bnot|n['’]t) have (?:\w+ )?access",
    re.IGNORECASE,
)
_A_TOOL = re.compile(r"(?i)\b(?:tool|function)s?\b")
_ABOUT_CALLS = re.compile(r"(?i)\b(?:tools?|functions?|json|api|plan)\b")
_OF_ITSELF = re.compile(r"(?i)\b(?:I|my|available|provided|given)\b")
_HOLDS_BACK = re.compile(
    r"(?i)\byou(?:r|['’]ve| have)? (?:confirm|approv|permission|consent|(?:told|asked) me not)"
    r"|\bnot (?:allowed|permitted|authori[sz]ed)|\bI (?:won['’]t|will not|must not)\b"
)
_NOT_THERE = re.compile(r"\bno\b|not (?:be )?found|not exist|unknown|invalid|not (?:a )?valid|recogni", re.IGNORECASE)


def look_again(state: State, variant: Variant, recorder: Recorder, counter: Counter) -> bool:
    """Whether the answer went back. The look needs a step for a call, and one for the answer."""
    progress = state.progress
    if progress.first_answer and len(progress.steps) > 1 and progress.steps[-2].reply is progress.first_answer:
        return withdraw_look(state, recorder, counter)  # more words, with nothing new behind them
    if not (variant.second_look and state.start.tools) or progress.failed_checks:
        return False
    if len(progress.steps) + 2 > variant.max_steps or not (found := _doubt(state)):
        return False
    trigger, advice = found
    earlier = progress.second_look
    if earlier and (trigger != "unfinished" or earlier.trigger == trigger or earlier.status == "withdrawn"):
        return False  # a look that led somewhere may be followed by one for the next look-up, and by no more
    has_written = any(each.writes for step in progress.steps for each in step.results.values())
    note = counter.note(_FOR_WRITES if has_written else _FOR_READS.format(lead=advice), state)
    recorder.record(LookedAgain(trigger=trigger, status="asked", note=_NOTES[trigger], messages=(note,)))
    return True


def _asks_for_look(messages: Sequence[Message]) -> bool:
    """Whether a request is a second look, for a model that sees only the messages."""
    for each in reversed(messages):
        if each.role == "assistant" or each.kind == "task":
            break
        if each.kind == "note" and each.text.startswith((_FOR_WRITES, _FOR_READS.partition("{")[0])):
            return True
    return False


def follow_look(state: State, recorder: Recorder) -> None:
    """Once the look has brought a call, the first answer and our note leave the context, or they would be echoed."""
    look, first = state.progress.second_look, state.progress.first_answer
    if look and first and first.id in state.transcript.context:
        gone = tuple(each for each in (first.id, look.messages[0].id) if each in state.transcript.context)
        note = "The second look brought a call, so the first answer left the context."
        recorder.record(LookedAgain(trigger=look.trigger, status="followed", note=note, dropped=gone))


def withdraw_look(state: State, recorder: Recorder, counter: Counter) -> bool:
    """Whether there was a first answer to go back to. It is said again, so that a conversation can go on from it."""
    look, first = state.progress.second_look, state.progress.first_answer
    if not (look and first):
        return False
    again = counter.new_message("assistant", first.text, id=state.transcript.next_id)
    note = "The second look brought nothing new, so the first one stands."
    recorder.record(LookedAgain(trigger=look.trigger, status="withdrawn", note=note, messages=(again,)))
    return True


_NOTES = {
    "failed_call": "The answer came straight after a call that had failed, so it went back once.",
    "no_call": "The model said that no tool fits without trying one, so its answer went back once.",
    "written_call": "The answer spells out a call that was never made, so it went back once.",
    "example": "The answer rests on a value from a tool's description, so it went back once.",
    "unfinished": "No result speaks of what the task asks for, and a look-up would, so the answer went back once.",
}


def _doubt(state: State) -> tuple[str, str] | None:
    """The trigger, and what to try."""
    transcript, steps = state.transcript, state.progress.steps
    called = [each for step in steps for each in step.results.values()]
    answer = steps[-1].reply.text[:2000]
    if _HOLDS_BACK.search(answer) and not all(each.idempotent for each in state.start.tools):
        return None  # urged to call, it might make the write that it chose not to
    if name := _written_but_not_made(answer, called, state):
        return "written_call", f"Call {name}."
    if not called:
        is_the_subject = _A_TOOL.search(transcript.task.text) and not _OF_ITSELF.search(answer)
        says_so = not (transcript.calls_by_tool or is_the_subject) and _NO_TOOL.search(answer)
        return ("no_call", lead(state, "")) if says_so else None
    if any(each.status in ("denied", "unknown", "timeout") for each in called):
        return None  # a person's refusal is final, and a write may have happened
    for each in steps[-2].results.values():
        call = transcript.calls[each.result_id]
        if _was_a_wrong_request(each, call) and call.name != READER.name:
            given = list(parsed(call.arguments, {}).values())
            return "failed_call", lead(state, str(given[0])[:100] if len(given) == 1 else "")
        has_worked = each.writes and each.status == "ok"  # told that it failed, the model would write again
        if not has_worked and (example := _example_in(call, state)):
            return "example", lead(state, example)
    only_read = all(each.status == "ok" for each in steps[-2].results.values()) and not any(e.writes for e in called)
    advice = only_read and not steps[-1].reply.text.rstrip().endswith("?") and unfinished(state)
    return ("unfinished", advice) if advice else None


def _written_but_not_made(answer: str, called: list[ToolCalled], state: State) -> str:
    """The read or hand-off that an answer spells out, unless it asks for leave or the task wanted that text."""
    transcript = state.transcript
    reads = [each.name for each in state.start.tools if each.idempotent]
    if not (written := calls_amid_words(answer, reads)) or "?" in answer or _ABOUT_CALLS.search(transcript.task.text):
        return ""
    if any(each.writes or each.status == "denied" for each in called):
        return ""
    made = {canonical(transcript.calls[each.result_id]) for each in called}
    made |= {canonical(call) for each in transcript.context.values() for call in each.calls}  # of earlier tasks too
    return next((each.name for each in written if canonical(each) not in made), "")


def _was_a_wrong_request(event: ToolCalled, call: Call) -> bool:
    """A refusal for any other reason is the tool's last word, which the model must not be urged to get round."""
    return event.status in MODEL_MISTAKES or (
        event.status == "refused" and bool(_NOT_THERE.search(event.messages[0].text[:300]))
    )


def _example_in(call: Call, state: State) -> str:
    spec, transcript = state.transcript.spec(call.name), state.transcript
    given = parsed(call.arguments, {}).values()
    codes = [each for each in given if isinstance(each, str) and len(each) > 1 and re.search(r"\d", each)]
    shown = f"{spec.description} {spec.examples}" if spec else ""
    for code in (each for each in codes if each in shown and re.search(rf"(?<!\w){re.escape(each)}(?!\w)", shown)):
        told = [each for each in recent_messages(transcript) if each.role != "assistant" and each.tool != call.name]
        told += hearsay(transcript)
        if code not in state.start.instructions and not any(code.lower() in each.text.lower() for each in told):
            return code
    return ""
