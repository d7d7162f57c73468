"""Each thing in a run that could have made it fail, with the smallest change that tests it."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.analysis.explain import Explanation, limit_was_enough
from harness.analysis.peers import CallKey, Exchange, Peers, Record
from harness.analysis.stored_run import StoredRun
from harness.analysis.unusual import differs
from harness.model.model import Model
from harness.runtime.config import AgentConfig
from harness.variant import Variant
from harness_telemetry.events import Ended, Event, ModelCalled, Reduction, ReturnedLate, Trimmed
from harness_telemetry.vocabulary import CAPPED, TOOL_FAULTS, Blame, Reason

MOST_REMEDIES = 8  # five forks each way can still settle one of so many
RAISED = 3  # times a limit
RAISED_TIMEOUT = 5

_LIMITS: dict[str, tuple[str, ...]] = {
    Reason.MAX_STEPS: ("max_steps",),
    Reason.TIMEOUT: ("deadline_seconds",),
    Reason.BUDGET: ("token_budget", "cost_budget"),
}
_ROOM = {"result_cap", "read_on_demand", "reduce_at", "truncate_at", "on_overflow"}


@dataclass(frozen=True)
class Remedy:
    kind: str  # rerun, borrow, request, timeout, uncut, room, max_tokens, limit, unstuck, model or none
    step: int
    words: str = ""  # empty if there is nothing to change, so that only the control runs
    blame: Blame = Blame.UNKNOWN  # who was at fault, if this mends the run
    evidence: Event | None = None
    knobs: dict[str, Any] = field(default_factory=dict)
    model: Model | None = None
    tool: str = ""  # the one that is put to the test
    redo: tuple[int, ...] = ()
    timeout: float = 0
    borrowed: tuple[Exchange, ...] = ()  # all from one run
    request: tuple[CallKey, Exchange] | None = None  # a call of this run, and the one of a good run to make for it


class Suspects:
    """They come from the run's events. The explanation only orders them."""

    def __init__(self, run: StoredRun, config: AgentConfig, peers: Peers, found: Explanation) -> None:
        self._run, self._config, self._peers, self._found = run, config, peers, found
        self._record = Record(run)
        self._first = max(min(each.step for each in run.events if each.step or each is run.termination), 1)
        pointed_at = {found.evidence and found.evidence.seq, *(each.event.seq for each in found.findings)}
        self._odd = [
            each
            for each in self._record.exchanges
            if each.event.status in (*TOOL_FAULTS, "refused") or each.event.seq in pointed_at or differs(each, peers)
        ]

    def held(self) -> dict[CallKey, Exchange]:
        """The odd results that never varied in the run. Forks get them again, so that a fault that has passed stays."""
        texts: dict[CallKey, set[str]] = {}
        for each in self._record.exchanges:
            texts.setdefault(each.key, set()).add(each.text)
        may_be_waiting = self._run.row.reason == Reason.STUCK and self._found.blame != Blame.TOOL
        return {
            each.key: each
            for each in self._odd
            if len(texts[each.key]) == 1
            and each.event.status != "cancelled"
            and not (each.event.status == "ok" and (may_be_waiting or self._run.row.reason == Reason.TIMEOUT))
        }

    def remedies(self, other_model: Model | None, allows_writes: bool) -> list[Remedy]:
        found, reason = self._found, self._run.row.reason
        remedies = [*self._of_provider()]
        if reason not in (Reason.MODEL_ERROR, Reason.SYSTEM_ERROR):
            remedies += [*self._of_tools(allows_writes), *self._of_context(), *self._of_limits()]
        named = found.suspects or (found.blame,)
        at = found.evidence.seq if found.evidence else 0
        tool = getattr(found.evidence, "tool", "")
        remedies.sort(
            key=lambda each: (
                # A request is tried only after the same call has failed again.
                (Blame.TOOL if each.kind == "request" else each.blame) not in named,
                each.kind in ("limit", "unstuck") and found.blame != Blame.HARNESS,
                not (each.tool == tool if tool else each.evidence and each.evidence.seq == at),
            )
        )
        if other_model:  # last, because a stronger model also gets round the faults of others
            words = f"the model {other_model.name}"
            other = Remedy("model", self._first, words, Blame.MODEL, found.evidence, model=other_model)
            return [*remedies[: MOST_REMEDIES - 1], other]
        step = found.evidence.step if found.evidence else self._run.termination.step
        return remedies[:MOST_REMEDIES] or [Remedy("none", max(step, self._first))]

    def _of_provider(self) -> Iterator[Remedy]:
        failure, found = self._run.state.progress.model_failure, self._found
        if Blame.SYSTEM in (found.blame, *found.suspects):
            is_timed = self._run.row.reason == Reason.TIMEOUT
            step = self._first if is_timed or not failure else max(failure.step, self._first)
            yield Remedy("none", step, blame=Blame.SYSTEM, evidence=found.evidence)

    def _of_tools(self, allows_writes: bool) -> Iterator[Remedy]:
        odd = self._odd
        if not odd and Blame.TOOL in (self._found.blame, *self._found.suspects):
            odd = [each for each in self._record.exchanges if not each.event.writes]
        # A fault that was made good is the last to be tried.
        standing = [each for each in odd if not self._was_made_good(each)]
        for tool in dict.fromkeys(each.event.tool for each in standing + odd):
            calls = [each for each in standing if each.event.tool == tool] or [e for e in odd if e.event.tool == tool]
            yield from self._of_tool(tool, calls, allows_writes)
            yield from self._of_request(calls[0])

    def _was_made_good(self, call: Exchange) -> bool:
        later = (each for each in self._record.exchanges if each.key == call.key and each.event.seq > call.event.seq)
        return any(each.event.status == "ok" and each.text != call.text for each in later)

    def _of_tool(self, tool: str, calls: list[Exchange], allows_writes: bool) -> Iterator[Remedy]:
        timing = {each.kind for each in self._found.findings if getattr(each.event, "tool", "") == tool}
        if "tight" not in timing:
            yield self._again("rerun", calls, f"the call to {tool} run again", Blame.TOOL)
        if late := [each for each in calls if each.event.status == "timeout"]:
            variant, options = self._config.variant, getattr(self._config.tool_within_reach(tool), "options", {})
            given = options.get("timeout") or (
                variant.generating_timeout if options.get("generating") else variant.tool_timeout
            )
            needs = [each.event.seconds for each in self._peers.by_tool.get(tool, [])]
            needs += [e.call_seconds for e in self._run.events if isinstance(e, ReturnedLate) and e.tool == tool]
            seconds = max(RAISED_TIMEOUT * given, 2 * max(needs, default=0))
            blame = Blame.TOOL if "slow" in timing else Blame.HARNESS
            yield self._again("timeout", late, f"{seconds:.3g} s for {tool}", blame, timeout=seconds)
        # A request that no good run made may be what is wrong, so only the very same call is answered.
        known = [each for each in calls if differs(each, self._peers)]
        if "tight" not in timing and known and (borrowed := self._lent(known[0], allows_writes)):
            words = f"the result that {tool} gave in a good run"
            yield self._again("borrow", known, words, Blame.TOOL, borrowed=borrowed)

    def _of_request(self, call: Exchange) -> Iterator[Remedy]:
        """If the tool answers what a good run asked in the same place, and still not this, the request was wrong."""
        event = call.event
        has_left = any(each.kind == "path" and each.event.step == event.step for each in self._found.findings)
        if has_left and not event.writes and call.key not in self._peers.by_call and (guide := self.guide()):
            asked = [e for e in guide.exchanges if (e.event.tool, e.event.step) == (event.tool, event.step)]
            asked = [each for each in asked if all(own.key != each.key for own in self._record.exchanges)]
            if len(asked) == 1:
                words = f"the request that a good run made of {event.tool}"
                yield self._again("request", [call], words, Blame.MODEL, request=(call.key, asked[0]))

    def guide(self) -> Record | None:
        """A good run of the same task, for the same user or for none."""
        users = (self._run.row.user_id, "")
        return next((each for user in users for each in self._peers.of_the_task if each.row.user_id == user), None)

    def _again(self, kind: str, calls: list[Exchange], words: str, blame: Blame, **more: Any) -> Remedy:
        first = calls[0].event
        redo = tuple(dict.fromkeys(each.event.result_id for each in calls if each.event.step == first.step))
        # A fork has a clock of its own, so only one from the start meets the deadline as the run did.
        step, redo = (self._first, ()) if self._run.row.reason == Reason.TIMEOUT else (first.step + 1, redo)
        return Remedy(kind, step, words, blame, first, tool=first.tool, redo=redo, **more)

    def _lent(self, call: Exchange, allows_writes: bool) -> tuple[Exchange, ...]:
        """Another user's data is the last choice, and never feeds a fork that can write."""
        users = (self._run.row.user_id, "")
        lenders = [each.run for each in self._peers.by_call[call.key]]
        own = [run for user in users for run in lenders if run.user_id == user]
        lender = next(iter(own or ([] if allows_writes else lenders)), None)
        record = next((each for each in self._peers.runs if each.row is lender), None)
        answered = (each for each in record.exchanges if each.event.status in ("ok", "refused")) if record else ()
        return tuple(each for each in answered if each.event.tool == call.event.tool)

    def _of_context(self) -> Iterator[Remedy]:
        events = self._run.events
        if self._run.row.reason == Reason.CONTEXT_EXHAUSTED:
            shown = self._run.event(self._run.termination.evidence) or self._run.termination
            knobs, step = Variant().model_dump(include=_ROOM), max(shown.step, self._first)
            yield Remedy("room", step, "the default variant's ways of making room", Blame.HARNESS, shown, knobs)
        cuts = [each for each in events if isinstance(each, Reduction)]
        cuts = [each for each in cuts if each.dropped or each.tokens_after != each.tokens_before]
        caps = [each for each in cuts if isinstance(each, Trimmed) and each.strategy == "cap"]
        knobs = dict.fromkeys(("keep_turns", "reduce_at", "truncate_at", "context_budget"))
        # Whole results may not fit, so the other cuts are also undone alone.
        for undone in (cuts, [each for each in cuts if each not in caps] if caps else []):
            if undone:
                whole = {"result_cap": "none"} if caps and undone is cuts else {}
                words = "the cut undone" if undone is cuts else "the older turns kept"
                yield Remedy("uncut", max(undone[0].step, self._first), words, Blame.HARNESS, undone[0], knobs | whole)
        chats = (each for each in events if isinstance(each, ModelCalled) and each.purpose == "act")
        capped = next((each for each in chats if each.finish_reason in CAPPED), None)
        if capped and (given := self._config.model.max_tokens):
            roomier = copy.copy(self._config.model)
            usual = (each.output_tokens for peer in self._peers.runs for each in peer.replies)
            roomier.max_tokens = max(RAISED * given, 2 * max(usual, default=0))
            words, step = f"max_tokens raised to {roomier.max_tokens:,}", max(capped.step, self._first)
            yield Remedy("max_tokens", step, words, Blame.HARNESS, capped, model=roomier)

    def _of_limits(self) -> Iterator[Remedy]:
        run, variant = self._run, self._config.variant
        last, shown = len(run.state.progress.steps) + 1, run.termination
        if run.row.reason == Reason.STUCK:
            yield Remedy("unstuck", last, "stuck detection off", Blame.HARNESS, shown, {"stuck": "never"})
        knobs = {
            name: self._raised(name, limit)
            for name in _LIMITS.get(run.row.reason, ())
            if (limit := getattr(variant, name))
        }
        if knobs and not limit_was_enough(self._record, self._peers):
            words = " and ".join(f"{name} raised to {value:,g}" for name, value in knobs.items())
            step = self._first if run.row.reason == Reason.TIMEOUT else last
            yield Remedy("limit", step, words, Blame.HARNESS, shown, knobs)

    def _raised(self, name: str, limit: float) -> float:
        """Well above the limit, and above what good runs needed."""
        endings = (each for peer in self._peers.of_the_task or self._peers.runs for each in peer.events)
        needs = [
            {
                "max_steps": each.steps,
                "deadline_seconds": each.seconds,
                "token_budget": each.input_tokens + each.output_tokens,
                "cost_budget": each.cost or 0,
            }[name]
            for each in endings
            if isinstance(each, Ended)
        ]
        raised = max(RAISED * limit, 2 * max(needs, default=0))
        return math.ceil(raised) if name in ("max_steps", "token_budget") else raised
