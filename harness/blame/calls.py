"""Whose fault it is that a call brought nothing, by what the tool said and by whether the request was sound."""

import re
from dataclasses import replace
from typing import NamedTuple

from harness.blame import reading
from harness.blame.arguments import trace, Argument, is_named
from harness.blame.descriptions import stated_seconds
from harness.blame.findings import quoted
from harness.blame.terms import LONGEST_READ, fields, pattern_of, plain, values, words
from harness.state import State
from harness.state.progress import Step
from harness_telemetry.events import ToolCalled
from harness_telemetry.lazy import lazy
from harness_telemetry.vocabulary import CAPPED, MODEL_MISTAKES, TOOL_FAULTS, Blame

SHORTEST_FAIR_TIMEOUT = 0.1  # seconds; under this, a timeout says nothing about the tool

_WRONG_VALUE = ("KeyError", "LookupError", "IndexError", "ValueError", "FileNotFoundError", "StopIteration")


class Trouble(NamedTuple):
    rule: str
    blame: Blame
    says: str
    suspects: tuple[Blame, ...] = ()


def _unclear(says: str, *suspects: Blame) -> Trouble:
    return Trouble("thin_evidence", Blame.UNKNOWN, says, suspects)


class CallReview:
    def __init__(self, state: State, step: Step, event: ToolCalled) -> None:
        self.state, self.step, self.event, self.tool = state, step, event, event.tool
        self.call, self.spec = state.transcript.calls[event.result_id], state.transcript.spec(event.tool)
        # From the history, which has a fork's edits.
        self.text = state.transcript.history[event.result_id].text
        self.status = "ok" if event.result_id in state.progress.edited else event.status

    @lazy
    def arguments(self) -> list[Argument]:
        transcript, own = self.state.transcript, self.step.reply.id
        earlier = (each for each in transcript.history.values() if each.id < own and each.role != "assistant")
        # A tool that echoes a value is not where it came from.
        told = [each for each in earlier if each.kind == "task" or each.role == "tool"]
        traced = trace(self.call, self.spec, [*filter(None, [transcript.system]), *told])
        return [replace(each, source=None) if self._is_echo(each) else each for each in traced]

    def _is_echo(self, argument: Argument) -> bool:
        call = argument.source and self.state.transcript.calls.get(argument.source.id)
        return bool(call and pattern_of(argument.value).search(call.arguments))

    @lazy
    def trouble(self) -> Trouble | None:
        if self.status in MODEL_MISTAKES:
            return self._never_ran()
        if self.status == "timeout":
            return self._timed_out()
        if self.status in TOOL_FAULTS:
            return self._crashed()
        if self.status in ("ok", "refused") and not self.is_rereading:
            return self._answered()
        return None

    @property
    def is_rereading(self) -> bool:
        """The harness's own tool, which reads what was cut."""
        return bool(self.spec) and self.spec not in self.state.start.tools

    @property
    def has_worked(self) -> bool:
        return self.status == "ok" and not self.trouble

    def _never_ran(self) -> Trouble:
        asked = self.step.asked
        if (
            self.call.problem
            and asked.max_tokens
            and (asked.finish_reason in CAPPED or asked.output_tokens >= asked.max_tokens)
        ):
            return Trouble(
                "call_cut_off", Blame.HARNESS, f"max_tokens of {asked.max_tokens:,} cut off the call to {self.tool}"
            )
        if self.status == "unknown_tool":
            return Trouble(
                "bad_calls", Blame.MODEL, f"the model called {quoted(self.call.name)}, a tool that does not exist"
            )
        return Trouble("bad_calls", Blame.MODEL, f"the model gave {self.tool} arguments that do not fit its schema")

    def _timed_out(self) -> Trouble:
        limit, progress = self.event.timeout_seconds, self.state.progress
        says = f"the tool {self.tool} timed out" + (f" after {limit:g} s" if limit else "")
        done = (each for step in progress.steps for each in step.results.values() if each.tool == self.tool)
        slowest = max((each.seconds for each in done if each.status == "ok" and each.attempts == 1), default=0)
        stated, late = self.spec and stated_seconds(self.spec), progress.late_results.get(self.tool)
        why = ""
        if limit and stated and stated > limit:
            why = "its description says that it needs longer"
        elif limit and slowest > limit / 2:
            why = f"a call that worked took {slowest:.2g} s"
        elif late and not slowest and late.call_seconds <= 10 * limit:
            why = f"it gave its result after {late.call_seconds:.2g} s"
        if why:
            return Trouble("timeout_too_short", Blame.HARNESS, f"we gave {self.tool} only {limit:g} s, and {why}")
        if 0 < limit < SHORTEST_FAIR_TIMEOUT and not slowest:
            return _unclear(says, Blame.HARNESS, Blame.TOOL)
        return Trouble("unrecovered_fault", Blame.TOOL, says)

    def _crashed(self) -> Trouble:
        note = self.event.note.rstrip(".") or f"The tool {self.tool} failed"
        own = Trouble("unrecovered_fault", Blame.TOOL, note[0].lower() + note[1:])
        said = self.text.partition(" failed with ")[2].partition("\nThe tool is not available")[0]
        if self.status != "error" or not said or reading.failure_in(f"Error: {said}"):
            return own
        named = [each for each in self.arguments if pattern_of(each.value).search(said)]
        # A KeyError that names no argument is about the tool's own data.
        is_about_a_value = self.event.error in _WRONG_VALUE[1:3] + _WRONG_VALUE[4:] or "NoneType" in said
        complains = reading.absence_in(said.partition(": ")[2]) or reading.objection_in(f"Error: {said}")
        if named and (complains or self.event.error in _WRONG_VALUE):
            return self._unsound(named) or own
        suspect = [
            each
            for each in self.arguments
            if each.broken_demand or (each.is_identifier and (complains or is_about_a_value))
        ]
        return self._unsound(suspect) or own

    def _answered(self) -> Trouble | None:
        text, said = self.text, f'{self.tool} said "{quoted(reading.message_in(self.text).removeprefix("Refused: "))}"'
        is_error = self.status == "refused" or reading.is_error(text)
        failure, absence = reading.failure_in(text), reading.absence_in(text)
        if failure and (is_error or not self._was_looking_for(failure)):
            return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
        if reading.is_garbled(text):
            return Trouble(
                "bad_result", Blame.TOOL, f"the tool {self.tool} returned text that is broken off or unreadable"
            )
        is_empty = reading.is_empty(text) and (text != "(no output)" or not self.event.writes or self._should_return())
        if not (is_error or absence or is_empty):
            return self._unsound([each for each in self.arguments if each.is_identifier and each.is_made_up])
        if unsound := self._unsound(self.arguments):
            return unsound
        if reading.objection_in(text) and not absence and self.arguments:
            return Trouble("refused_request", Blame.MODEL, f"the model's request was wrong, as {said}")
        return self._came_back_empty(said) if absence or is_empty else self._refused(said)

    def _refused(self, said: str) -> Trouble:
        if self.status == "refused":  # a rule of the business, perhaps
            return _unclear(said, Blame.TOOL, Blame.MODEL)
        return Trouble("reported_failure", Blame.TOOL, f"the request was sound, and the tool {said}")

    def _came_back_empty(self, said: str) -> Trouble:
        is_empty = reading.is_empty(self.text)
        said = f"{self.tool} returned nothing" if is_empty else said
        traced = [each for each in self.arguments if each.source and each.is_traceable]
        is_exact = all(each.source or each.is_documented for each in self.arguments)
        for each in traced:
            if (
                is_exact
                and each.source
                and any(
                    is_named(k, each.name) and plain(v) == plain(each.value)
                    for k, v in fields(each.source.text)
                    if each.source.tool
                )
            ):
                return Trouble(
                    "bad_result",
                    Blame.TOOL,
                    f"the tool {said} for the {each.name} {quoted(each.value)}, which {each.source.tool} had given",
                )
        # A tool says when it lacks a thing. One that gives nothing at all for an exact request has lost its data.
        if is_empty and is_exact and (not self.arguments or any(each.is_identifier for each in traced)):
            return Trouble("bad_result", Blame.TOOL, f"the tool {said} for a sound request")
        return _unclear(said, Blame.TOOL, Blame.MODEL)

    def _unsound(self, arguments: list[Argument]) -> Trouble | None:
        if any(each.is_placeholder for each in arguments):
            return _unclear(f"the model had no value to give {self.tool}", Blame.TOOL, Blame.MODEL)
        for each in arguments:
            given = f"the model gave {self.tool} the {each.name} {quoted(each.value)}"
            if each.broken_demand:
                return Trouble(
                    "wrong_argument", Blame.MODEL, f'{given}, and its description says "{quoted(each.broken_demand)}"'
                )
            if each.is_made_up:
                return Trouble(
                    "made_up_argument", Blame.MODEL, f"{given}, which appears nowhere before step {self.event.step}"
                )
            if each.offered and each.is_traceable:
                return Trouble(
                    "wrong_argument", Blame.MODEL, f"{given}, where an earlier result has {quoted(each.offered)}"
                )
        return None

    def _was_looking_for(self, failure: str) -> bool:
        """A search of logs or tickets may rightly find an outage."""
        asked = f"{self.state.transcript.task.text[:LONGEST_READ]} {self.call.arguments}"
        about = f"{self.tool} {self.spec.description if self.spec else ''}".replace("_", " ")
        reports = re.search(
            r"\b(?:logs?|tickets?|incidents?|alerts?|health|probe|ping|monitor\w*|e-?mails?|errors?)\b", about, re.I
        )
        is_apology = re.search(r"try|retry|temporar", self.text, re.IGNORECASE)
        is_asked_for = values(failure) & values(asked) or (words(failure) and words(failure) <= words(asked))
        return bool((is_asked_for or reports) and not is_apology)

    def _should_return(self) -> bool:
        """Any tool is taken to write unless it says otherwise, but its name may show that it is there to read."""
        about = f"{self.tool.replace('_', ' ')}\n{self.spec.description if self.spec else ''}"
        return bool(re.search(r"^(?:get|give|look|find|list|read|fetch|search|return|show|query)", about, re.I | re.M))
