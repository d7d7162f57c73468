"""Replaces older turns with a summary that the model writes."""

import re

from harness.context.record import record_of
from harness.context.trim import drop, plan_removal
from harness.context.turns import Turn, messages_of
from harness.model.asking import ask
from harness.model.failures import ModelFailure
from harness.run import Run
from harness_telemetry.events import Compressed
from harness_telemetry.messages import Message

SHORTEST_SUMMARY = 10  # characters

_INSTRUCTION = """\
Summarise the record of work above in at most {length}, in the task's language. The record will be deleted, and \
the work will go on from your summary alone. Keep: the goal; confirmed parameters, with exact names and numbers; \
excluded options; progress so far; open problems; what tools that change things returned. Write only the summary."""
_HEADING = "[Summary of earlier work. It is a record, not a new request.]\n"
_CHINESE = re.compile(r"[\u3400-\u9fff]")


async def compress(run: Run, going: list[Turn], staying: list[Turn], trigger: str) -> None:
    transcript = run.state.transcript
    leaving = messages_of(going, staying, transcript.task)
    earlier = [message for message in transcript.context.values() if message.kind == "summary"]
    size = run.state.tokens
    with run.recorder.scope(Compressed(trigger=trigger, tokens_before=size, tokens_after=size)) as event:
        try:
            reply = await ask(run, "summarize", (_prompt(run, earlier + leaving),), standalone=True)
        except ModelFailure as failure:
            event.status, event.error, event.note = "failed", failure.status, f"No summary: {failure}"
        else:
            summary = run.message("user", _HEADING + reply.text.strip(), id=leaving[-1].id, kind="summary")
            replaced = sum(message.tokens for message in earlier + leaving)
            if len(reply.text.strip()) < SHORTEST_SUMMARY or summary.tokens > 0.8 * replaced:
                event.status, event.note = "useless", f"The summary had {summary.tokens:,} tokens, for {replaced:,}."
            else:
                event.status = "ok"
                event.note = f"{len(going)} of {len(going) + len(staying)} turns became {summary.tokens:,} tokens."
                plan_removal(run, event, leaving, summary)
    if event.status != "ok":
        drop(run, going, staying, "truncate", f"summary_{event.status}")


def _prompt(run: Run, messages: list[Message]) -> Message:
    task = run.state.transcript.task.text
    is_chinese = len(_CHINESE.findall(task[:1000])) > len(task[:1000]) / 5
    length = f"{run.variant.summary_words} {'Chinese characters' if is_chinese else 'words'}"
    return record_of(run, messages, _INSTRUCTION.format(length=length))
