"""Replaces older turns with a summary that the model writes."""

import re

from harness.context.flatten import flatten
from harness.context.trim import Trimmer
from harness.context.turns import Turn, messages_of
from harness.model.caller import ModelCaller
from harness.model.failures import ModelFailure
from harness.state import State
from harness_telemetry.events import Compressed
from harness_telemetry.messages import Message

SHORTEST_SUMMARY = 10  # characters
COPIED_WORDS = 12

_INSTRUCTION = """\
Summarise the record of work above in at most {length}, in the task's language. The record will be deleted, and \
the work will go on from your summary alone. Keep: the goal; confirmed parameters, with exact names and numbers; \
excluded options; progress so far; open problems; what tools that change things returned. Write only the summary."""
_HEADING = "[Summary of earlier work. It is a record, not a new request.]\n"
_CHINESE = re.compile(r"[\u3400-\u9fff]")


async def compress(caller: ModelCaller, trimmer: Trimmer, going: list[Turn], staying: list[Turn], trigger: str) -> None:
    state, transcript = trimmer.state, trimmer.state.transcript
    leaving = messages_of(going, staying, transcript.task)
    earlier = [message for message in transcript.context.values() if message.kind == "summary"]
    size = state.tokens
    with trimmer.recorder.scope(Compressed(trigger=trigger, tokens_before=size, tokens_after=size)) as event:
        prompt = trimmer.counter.new_message("user", _prompt(state, earlier + leaving, caller.variant.summary_words))
        try:
            reply = await caller.call("summarize", (prompt,), standalone=True)
        except ModelFailure as failure:
            event.status, event.error, event.note = "failed", failure.status, f"No summary: {failure}"
        else:
            summary = trimmer.counter.new_message(
                "user", _HEADING + reply.text.strip(), id=leaving[-1].id, kind="summary"
            )
            replaced = sum(message.tokens for message in earlier + leaving)
            if len(reply.text.strip()) < SHORTEST_SUMMARY or summary.tokens > 0.8 * replaced:
                event.status, event.note = "useless", f"The summary had {summary.tokens:,} tokens, for {replaced:,}."
            elif caller.variant.refuse_copies and _is_copied(reply.text, prompt.text):
                event.status, event.note = "useless", "The summary only copied the record."
            else:
                event.status = "ok"
                event.note = f"{len(going)} of {len(going) + len(staying)} turns became {summary.tokens:,} tokens."
                trimmer.plan_removal(event, leaving, summary)
    if event.status != "ok":
        trimmer.drop(going, staying, "truncate", f"summary_{event.status}")


def _is_copied(summary: str, record: str) -> bool:
    """Most of it is long runs of the record's own words."""
    said, source = summary.split(), " ".join(record.split())
    runs = [" ".join(said[start : start + COPIED_WORDS]) for start in range(0, len(said) - COPIED_WORDS, COPIED_WORDS)]
    return len(runs) >= 3 and sum(each in source for each in runs) >= 0.8 * len(runs)


def _prompt(state: State, messages: list[Message], words: int) -> str:
    task = state.transcript.task.text
    is_chinese = len(_CHINESE.findall(task[:1000])) > len(task[:1000]) / 5
    length = f"{words} {'Chinese characters' if is_chinese else 'words'}"
    return flatten(state, messages, _INSTRUCTION.format(length=length))
