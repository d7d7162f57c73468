"""Derives how another framework's run ended, since its root's status often says otherwise."""

from dataclasses import replace

from harness.analysis.foreign import statuses
from harness.analysis.foreign.events import Rebuilder
from harness.analysis.foreign.operation import Operation
from harness.analysis.foreign.traces import Group
from harness.control import ending
from harness.control.ending import Ending
from harness.runtime.runner import describe_end
from harness_telemetry.events import Ended, Event, ModelCalled
from harness_telemetry.journal import RunRow
from harness_telemetry.journal.rows import tag_column
from harness_telemetry.messages import Call
from harness_telemetry.redaction import sentence
from harness_telemetry.vocabulary import RECEIVED, TOOL_FAULTS, Blame, Outcome, Reason

# Without content, only these rules have their evidence.
_OF_STATUSES = (
    "outage",
    "no_balance",
    "bad_key",
    "no_such_model",
    "malformed_request",
    "filtered",
    "cut_off",
    "did_not_fit",
    "unrecovered_fault",
    "failing_tool",
    "bad_calls",
    "wrong_shape",
)


def run_of(group: Group) -> tuple[RunRow, list[Event]]:
    built = Rebuilder(group)
    end, state = _ending(built), built.state
    began, ended = state.start.started, max(each.ended for each in group.all)
    root = Ended(agent=group.agent, counted=True, step=len(state.progress.steps))
    built.add(describe_end(end, state, root), ended, ended)
    built.add(root, began, ended, built.root_id)
    root.parent_id, start = state.start.caller_id, state.start
    row = RunRow(
        group.run_id, group.agent, RECEIVED, "live", began, start.fingerprint, start.user, tag_column(start.tags)
    )
    row.conversation, row.task, row.trace_id, row.ended = (
        start.conversation,
        sentence(state.transcript.task.text),
        group.trace_id,
        ended,
    )
    row.outcome, row.reason, row.blame, row.cause = root.outcome, root.reason, root.blame, sentence(root.cause, 500)
    row.steps, row.tokens, row.cost = root.steps, root.input_tokens + root.output_tokens, root.cost
    return row, built.events


def _ending(built: Rebuilder) -> Ending:
    group, state = built.group, built.state
    error, answer = _error(group), state.progress.answer
    reason = statuses.of_run(error) if error else None
    asked = next((e for e in reversed(built.events) if isinstance(e, ModelCalled) and e.purpose == "act"), None)
    output, tools = _output(built), group.of_kind("tool")
    if not error and group.root and group.root.output is not None and state.progress.steps:
        asked = None  # the run has its answer, whatever became of a later request
    if reason == Reason.GUARD:  # which cancels the request beside it
        return Ending(Outcome.REFUSED, reason, cause="A guardrail stopped the run.")
    if reason == Reason.CANCELLED or (asked and asked.status == "cancelled") or (not error and _was_cut(built)):
        return ending.CANCELLED
    if reason == Reason.ABORTED and not asked and (crash := next(filter(_has_crashed, tools), None)):
        cause = f"The call of {crash.name} failed with {sentence(crash.error)} before any request was made."
        return Ending(Outcome.FAILURE, reason, Blame.TOOL, cause, "failing_tool")
    if asked and asked.error:
        reason = Reason.CONTEXT_EXHAUSTED if asked.status == "overflow" else Reason.MODEL_ERROR
    if reason:
        outcome = Outcome.PARTIAL if reason in (Reason.MAX_STEPS, Reason.BUDGET) else Outcome.FAILURE
        return _told(_within_evidence(built, ending.blamed(state, outcome, reason, None)), error)
    if state.transcript.waiting and any(each.stage == "deferred" for each in group.all):
        return replace(ending.CANCELLED, cause="The run stopped to wait for a call that is made elsewhere.")
    if not group.root and not answer:
        cause = "The run's spans stop before its end: its process may have died, or the rest may be lost."
        return Ending(Outcome.FAILURE, Reason.ABORTED, Blame.UNKNOWN, cause, "thin_evidence")
    waiting = {each.name for each in state.transcript.waiting.values()}
    if waiting and output is None and (not tools or waiting & {each.name for each in tools}) and built.has_content:
        return replace(ending.CANCELLED, cause="The run stopped before its calls were made, as for an approval.")
    if asked and asked.finish_reason == "tool_calls" and answer and built.models[-1].reply and not output:
        cause = "The model's last reply was a call that the framework could not read."
        return Ending(Outcome.FAILURE, Reason.MODEL_ERROR, Blame.MODEL, cause, "unusable_reply")
    if not state.progress.steps:  # something failed and the run went on, but it asked no model
        return Ending(Outcome.FAILURE, Reason.ABORTED, Blame.UNKNOWN, "No model was asked.", "thin_evidence")
    return _within_evidence(built, ending.answered(state, output or "", is_checked=False))


def _output(built: Rebuilder) -> str | None:
    """What the root says, or else the last reply, or what a parser or a tool made of its call."""
    group, last = built.group, built.models[-1] if built.models else None
    if group.root and group.root.output is not None:
        return group.root.output
    if not (last and last.reply):
        return None
    if not last.reply.calls:
        return last.reply.text
    kind = "part" if built.state.transcript.waiting else "tool"
    made = (each.output for each in group.of_kind(kind) if each.started >= last.started and not each.failed)
    return next((each for each in made if each is not None), None)


def _was_cut(built: Rebuilder) -> bool:
    """A cancellation is no `Exception`, so most frameworks close their spans as if nothing had happened."""
    root, models = built.group.root, built.models
    if not (root and models) or root.output is not None or models[-1].failed:
        return False
    *earlier, replied = (bool(e.reply or e.finish_reason or e.response_model or e.output_tokens) for e in models)
    would_show = root.framework == "pydantic-ai" or (root.framework == "openai_agents" and built.has_content)
    last_results = built.state.progress.steps[-1].results.values()
    return (
        root.stage == "unfinished"
        or (not replied and (would_show or any(earlier)))
        or any(each.status == "cancelled" for each in last_results)
    )


def _has_crashed(tool: Operation) -> bool:
    return bool(tool.error) and statuses.of_tool(tool, Call("", tool.name, "{}"), None, "") in TOOL_FAULTS


def _error(group: Group) -> Operation | None:
    """The root's, or that of an inner span after which the run did no more."""
    if group.root and group.root.failed:
        return group.root
    last = max((each.started for each in group.own), default=0)
    return next(
        (each for each in group.own if each.kind in ("run", "part") and each.failed and each.ended >= last), None
    )


def _within_evidence(built: Rebuilder, end: Ending) -> Ending:
    if built.has_content or end.blame == Blame.NONE:
        return end
    is_unexplained = end.blame == Blame.TOOL and not any(each.error for each in built.group.of_kind("tool"))
    if end.rule in _OF_STATUSES and not is_unexplained:
        return replace(end, detail="")
    what = end.cause.partition(": ")[0].rstrip(".")
    cause = f"{what}: without the spans' content, the record does not show whose fault that was."
    return replace(end, blame=Blame.UNKNOWN, rule="thin_evidence", cause=cause, detail="", suspects=())


def _told(end: Ending, error: Operation | None) -> Ending:
    if not (error and end.reason == Reason.ABORTED and end.blame == Blame.UNKNOWN):
        return end
    said = sentence(f"{error.error or 'An error'}: {error.words}".removesuffix(": "), 200)
    return replace(end, detail=f"{end.detail or end.cause} {said}")
