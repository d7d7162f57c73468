"""Branches a recorded run before one of its steps, and runs on from there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec import structs

from harness.analysis.stored_run import StoredRun
from harness.errors import UsageError
from harness.model.tokenizer import counter_for
from harness.model.tokens import Counter
from harness.result import Result
from harness.runtime.config import AgentConfig
from harness.runtime.job import job_of
from harness.runtime.runner import run_job
from harness.runtime.start import StartingPoint, claim, reserve, row_of
from harness.state import State
from harness_telemetry.events import Attached, Edited, Event, ModelCalled, Started, Stepped, ToolCalled
from harness_telemetry.journal import Journal, RunRow
from harness_telemetry.messages import Message
from harness_telemetry.redaction import clean


@dataclass(frozen=True)
class Point:
    """A place in a run, just before the request of a step is prepared."""

    journal: Journal
    run: RunRow
    step: int
    seq: int
    before: Sequence[Event]
    after: Sequence[Event]

    @classmethod
    def before_step(cls, stored: StoredRun, step: int) -> "Point":
        journal, run, own, lineage = stored.journal, stored.row, stored.events, stored.inherited + stored.events
        if not journal.has_begun(run.run_id):
            raise UsageError(f"Run {run.run_id} stopped before its task was recorded.")
        progress = stored.state.progress
        first = 1 + len(State.of(lineage[: len(lineage) - len(own) + 1]).progress.steps)
        last = max(len(progress.steps) + (not progress.answer), first)
        if not first <= step <= last:
            earlier = f" Its earlier steps belong to run {run.parent_run}." if 0 < step < first else ""
            raise UsageError(f"Run {run.run_id} can be forked at steps {first} to {last}, not {step}.{earlier}")
        seq = max(each.seq for each in own if each.step < step and _is_work(each))
        return cls(journal, run, step, seq, lineage[: len(lineage) - len(own) + seq], own[seq:])

    def editable(self) -> dict[int, Message]:
        """The messages in the context, each whole."""
        transcript = State.of(self.before).transcript
        return {
            number: transcript.history[number] if shown.role == "tool" else shown
            for number, shown in transcript.context.items()
        }


def _is_work(event: Event) -> bool:
    match event:
        case ModelCalled():
            return event.purpose == "act" and event.status == "ok"
        case Stepped():
            return not event.error
    return event.seq == 1 or isinstance(event, ToolCalled | Edited | Attached)


async def fork(
    config: AgentConfig,
    point: Point,
    run_id: str,
    edits: Mapping[int, str],
    redo: Sequence[int] = (),
    lender: RunRow | None = None,
    **hooks: Any,
) -> Result:
    """`edits` gives messages new text. The calls in `redo`, which must be of the step before, run again.

    `lender` is a run whose results the fork is given. It is linked as a caller is, so forgetting it erases the fork.
    """
    state, counter = State.of(point.before), await counter_for(config.model)
    editable, texts = point.editable(), {number: clean(text) for number, text in edits.items()}
    for number, text in texts.items():
        if number not in editable:
            raise UsageError(
                f"The context of step {point.step} has no message {number}. `harness show --step` lists them."
            )
        if not (text.strip() or editable[number].calls):
            raise UsageError(f"Message {number} cannot be made empty, because providers refuse that.")
    messages = tuple(_with_text(editable[number], text, counter) for number, text in texts.items())
    edit = Edited(messages=messages, edited=tuple(texts), reopened=tuple(redo)) if texts or redo else None
    job = replace(job_of(run_id, state), origin="fork", conversation="", **hooks)
    if state.first_start.instructed_by and not config.instructions_of and config.instructions:
        job.history = ()  # a flag or a variant has given other instructions
    job.task = texts.get(state.transcript.task.id, job.task)
    config.graded(job.case)
    row = structs.replace(row_of(config, job), parent_run=point.run.run_id, parent_seq=point.seq)
    if lender:
        if not (now := point.journal.get(lender.run_id)) or now.forgotten:
            raise UsageError(f"The content of run {lender.run_id} was erased.")
        row.caller_run = lender.run_id
    log = await claim(partial(reserve, point.journal, row, point.run), config.variant.deadline_seconds)
    follows = next(each for each in reversed(point.before) if isinstance(each, Started))
    return await run_job(config, job, StartingPoint(row.labels, log, state, False, False, follows, edit))


def _with_text(message: Message, text: str, counter: Counter) -> Message:
    """A task keeps its files. A result's went with its text."""
    files = () if message.role == "tool" else message.files
    tokens = counter.message(text, message.calls) + sum(each.tokens for each in files)
    return structs.replace(message, text=text, tokens=tokens, files=files)
