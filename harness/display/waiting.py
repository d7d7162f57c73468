"""What an unfinished run is waiting for, and the commands that go on with it.

An operation is recorded only once it is over. So what is under way is inferred: it is what the loop does next in the
state that the events add up to.
"""

import shlex
from dataclasses import dataclass, field

from harness.analysis.stored_run import StoredRun
from harness.display.events import count
from harness.runtime.job import job_of
from harness.state import State
from harness_telemetry.events import Ended, Event, ModelCalled, Started, Stepped, ToolCalled, WriteBegan
from harness_telemetry.messages import Call
from harness_telemetry.vocabulary import RECEIVED, TOOL_FAULTS, TRANSIENT, Blame, Outcome

_DECISIONS = {"requested": "needs a decision", "approved": "approved", "denied": "denied"}
_IN_DOUBT = "began, and may have taken effect; it is not run again"


@dataclass(frozen=True)
class OpenCall:
    number: int  # as `--call` takes it
    call: Call
    status: str
    since: int = 0
    is_undecided: bool = False


@dataclass(frozen=True)
class Wait:
    subject: str  # it completes "waiting for"; empty if the calls say it all
    since: int = 0  # 0 if the record does not say
    calls: list[OpenCall] = field(default_factory=list)


@dataclass(frozen=True)
class WayOn:
    commands: list[str]
    remarks: list[str]


def wait_of(stored: StoredRun) -> Wait | None:
    """For a run that was stopped, what it was waiting for then. None if it came to its end, or its content is gone."""
    row = stored.row
    if stored.gap or row.variant == RECEIVED:
        return None
    is_dead = _has_died(stored)
    if row.outcome == Outcome.PAUSED:
        return Wait("", row.ended, _held_calls(stored.state))
    if row.outcome == Outcome.CANCELLED:
        return _cancelled(stored)
    if row.outcome and not is_dead:
        return None
    segment = _segment(stored.events[: stored.termination.seq - 1] if row.outcome else stored.events)
    if not (segment and isinstance(segment[0], Started) and segment[0].policy):
        who = "its worker" if row.queued else "its process"
        return Wait(f"{who} to get the agent ready", 0 if stored.events else row.started)
    return _next_move(stored.state, segment, is_dead)


def way_on(stored: StoredRun) -> WayOn | None:
    """None unless the run was paused or stopped, or failed by the system's fault."""
    row = stored.row
    if row.outcome == Outcome.SUCCESS or stored.gap or row.variant == RECEIVED:
        return None
    is_paused = row.outcome == Outcome.PAUSED
    if not (is_paused or row.outcome == Outcome.CANCELLED or row.blame == Blame.SYSTEM or _has_died(stored)):
        return None
    if obstacle := _obstacle(stored):
        return WayOn([], [obstacle])
    undecided = [each for each in _held_calls(stored.state) if each.is_undecided] if is_paused else []
    start, flags, remarks = stored.state.first_start, "", []
    if not (start.launch or (undecided and row.queued)):  # a decision puts a queued run back in its queue
        flags += " --agent FILE.py:ATTR"
        remarks.append("No command started this run, so put its agent in place of FILE.py:ATTR.")
    if start.has_deps and job_of("", stored.state).deps is None:
        flags += " --deps JSON"
        remarks.append("It had deps, which are not stored. Give them in place of JSON.")
    if len(undecided) > 1:
        remarks.append(f"A command decides every call. To decide one, add its number: --call {undecided[0].number}.")
    if row.queued and is_paused and not undecided:
        remarks.append("If a command or a review decided it, it is back in its queue, and only waits for a worker.")
    verbs = ("approve", "deny") if undecided else ("resume",)
    return WayOn([f"harness {verb} {shlex.quote(row.run_id)}{flags}" for verb in verbs], remarks)


def _has_died(stored: StoredRun) -> bool:
    """Its process stopped, whether or not anything has yet recorded that as its ending."""
    row = stored.row
    return stored.termination.rule == "process_died" if stored.ended else not (row.outcome or row.alive)


def _obstacle(stored: StoredRun) -> str:
    row, journal = stored.row, stored.journal
    if row.origin == "import":
        return "The run was imported, so it can be replayed or forked, but not resumed."
    if row.queued and row.outcome != Outcome.PAUSED and not stored.state.counted:
        return "The run belongs to a queue, which offers it to a worker again."
    if not journal.has_begun(row.run_id):
        return "The run stopped before its task was recorded, and did nothing. Run it again."
    if row.conversation and (last := journal.last_in(row.conversation)) and last.run_id != row.run_id:
        return "Its conversation has gone on since, so the run can be forked, but not resumed."
    return ""


def _segment(events: list[Event]) -> list[Event]:
    """The events since the latest start. Empty if the run was taken up again, and has yet to record that."""
    for index in reversed(range(len(events))):
        if isinstance(events[index], Started | Ended):
            return events[index:] if isinstance(events[index], Started) else []
    return []


def _next_move(state: State, segment: list[Event], is_dead: bool) -> Wait:
    progress, last = state.progress, segment[-1]
    if not progress.steps and progress.passed_guards < state.first_start.guards:
        return Wait("a guard's verdict on the task", last.ended)
    if calls := _running_calls(state, segment, is_dead):
        return Wait(count(len(calls), "tool call"), min((each.since for each in calls if each.since), default=0), calls)
    if progress.handoff:
        return Wait(f"the agent {progress.handoff} to take over", last.ended)
    if isinstance(last, ModelCalled) and last.status in TRANSIENT:
        # A back-off is recorded when it is over, and so before the next attempt begins.
        failure = last.status + (f", HTTP {last.http_status}" if last.http_status >= 300 else "")
        return Wait(f"the end of a back-off, after a request to {last.model} failed ({failure})", last.ended)
    if progress.answer:
        return Wait("the checks of the model's answer", last.ended)
    model = progress.model_fallback.substitute if progress.model_fallback else state.start.model
    return Wait(f"the model {model}", last.ended)


def _running_calls(state: State, segment: list[Event], is_dead: bool) -> list[OpenCall]:
    """As the executor takes them: reads run together, and a write holds up every call after it."""
    transcript = state.transcript
    if not state.progress.steps:
        return []
    step, found = state.progress.steps[-1], []
    writes = {each.result_id: each for each in segment if isinstance(each, WriteBegan)}
    step_is_over = any(isinstance(each, Stepped) and each.ended >= step.asked.ended for each in segment)
    since, is_held_up = max(step.asked.ended, segment[0].ended), False
    for number, call in enumerate(step.reply.calls, step.reply.id + 1):
        result, spec = step.results.get(number), transcript.spec(call.name)
        if number in transcript.begun:
            began = writes[number].ended if number in writes else 0
            found.append(OpenCall(number, call, _IN_DOUBT if is_dead or not began else "a write, begun", began))
        elif number in transcript.waiting and is_held_up:
            found.append(OpenCall(number, call, "not begun, because a write comes before it"))
        elif number in transcript.waiting:
            found.append(OpenCall(number, call, "no result" if is_dead else "no result yet", since))
        elif result and spec and spec.fallback and not step_is_over and _has_stand_in(result, call, segment):
            found.append(OpenCall(number, call, f"failed, and {spec.fallback} stands in for it", result.ended))
        else:
            since = max(since, result.ended) if result and result.writes else since
            continue
        is_held_up |= bool(spec and not spec.idempotent)
    return found


def _has_stand_in(result: ToolCalled, call: Call, segment: list[Event]) -> bool:
    may_follow = result.status in TOOL_FAULTS and (result.status == "error" or not result.writes)
    return may_follow and result.tool == call.name and result.ended >= segment[0].ended


def _held_calls(state: State) -> list[OpenCall]:
    found = []
    for number, call in state.transcript.waiting.items():
        status = decided.status if (decided := state.progress.decisions.get(number)) else ""
        words = _DECISIONS.get(status, "held back with the others")
        words += f": {decided.detail}" if decided and decided.detail else ""
        found.append(OpenCall(number, call, words, is_undecided=status == "requested"))
    return found


def _cancelled(stored: StoredRun) -> Wait | None:
    """A run that is stopped in good order gives its open calls a result that says so."""
    state = stored.state
    if request := state.progress.cut_short:
        return Wait(f"the model {request.model}", request.started)
    calls = [
        OpenCall(number, state.transcript.calls[number], _IN_DOUBT if each.writes and each.attempts else "stopped")
        for step in state.progress.steps[-1:]
        for number, each in sorted(step.results.items())
        if each.status == "cancelled"
    ]
    return Wait(count(len(calls), "tool call"), calls=calls) if calls else None
