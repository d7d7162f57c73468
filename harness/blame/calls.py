"""Whose fault it is that a call brought nothing, by what the tool said and by whether the request was sound."""

import re
from dataclasses import replace

from harness.blame import reading
from harness.blame.arguments import Argument, is_named, trace_arguments
from harness.blame.descriptions import asks_for_polling, stated_seconds
from harness.blame.expectation import expectation_of
from harness.blame.findings import Trouble, quoted, unclear
from harness.blame.requests import Request
from harness.blame.results import flaw_in, next_page_in
from harness.blame.terms import LONGEST_READ, alike, data_in, fields, pattern_of, values, words
from harness.state import State
from harness.state.progress import Step, canonical
from harness_telemetry.events import ToolCalled
from harness_telemetry.lazy import lazy
from harness_telemetry.vocabulary import CAPPED, MODEL_MISTAKES, TOOL_FAULTS, Blame

SHORTEST_FAIR_TIMEOUT = 0.1  # seconds; under this, a timeout says nothing about the tool

_CODE = re.compile(r"query|pattern|regex|sql|expr|filter|path|code|command|^q$", re.IGNORECASE)
_PROBES = re.compile(r"\b(?:health|probe|ping|monitor\w*|(?:service|server|system) status)\b", re.IGNORECASE)
_RECORDS = re.compile(r"\b(?:logs?|tickets?|incidents?|alerts?|e-?mails?|errors?|notes?)\b", re.IGNORECASE)
_GIVES_PAGES = re.compile(
    r"\b(?:html|web\w*|url|page|site|browse\w*|render\w*|e-?mail|file|document)s?\b", re.IGNORECASE
)
_LOOKS_ISSUED = re.compile(r"[A-Za-z]{1,10}[-_]?\d{3,}")
_WRONG_VALUE = ("KeyError", "LookupError", "IndexError", "ValueError", "FileNotFoundError", "StopIteration")


class CallReview:
    def __init__(self, state: State, step: Step, event: ToolCalled) -> None:
        self.state, self.step, self.event, self.tool = state, step, event, event.tool
        self.call, self.spec = state.transcript.calls[event.result_id], state.transcript.spec(event.tool)
        self.request = Request(state, event.tool, self.spec, event.step)
        # From the history, which has a fork's edits.
        self.text = state.transcript.history[event.result_id].text
        self.status = "ok" if event.result_id in state.progress.edited else event.status

    @lazy
    def arguments(self) -> list[Argument]:
        transcript, own = self.state.transcript, self.step.reply.id
        earlier = (each for each in transcript.history.values() if each.id < own and each.role != "assistant")
        # A tool that echoes a value is not where it came from.
        told = [each for each in earlier if each.kind == "task" or each.role == "tool"]
        traced = trace_arguments(self.call, self.spec, [*filter(None, [transcript.system]), *told])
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
        elif 0 < limit < SHORTEST_FAIR_TIMEOUT and not slowest:
            why = "hardly any service answers so soon"
        if why:
            return Trouble("timeout_too_short", Blame.HARNESS, f"we gave {self.tool} only {limit:g} s, and {why}")
        return Trouble("unrecovered_fault", Blame.TOOL, says)

    def _crashed(self) -> Trouble:
        note = self.event.note.rstrip(".") or f"The tool {self.tool} failed"
        own = Trouble("unrecovered_fault", Blame.TOOL, note[0].lower() + note[1:])
        if self.event.error == "declared_failure":
            said = self.text.partition(" failed: ")[2]
            ids = [each for each in self.arguments if each.is_identifier and reading.absence_in(said)]
            return self.request.fault_in(ids) or own._replace(
                says=f'the tool {self.tool} failed, saying "{quoted(said)}"'
            )
        said = self.text.partition(" failed with ")[2].partition("\nThe tool is not available")[0]
        invented = [each for each in self.arguments if each.is_made_up and _LOOKS_ISSUED.fullmatch(each.value)]
        if self.status == "error" and invented and not reading.unreachable_in(said):
            return self.request.fault_in(invented) or own
        if self.status != "error" or not said or reading.failure_in(f"Error: {said}"):
            return own
        named = [each for each in self.arguments if pattern_of(each.value).search(said)]
        if len(named) == 1:
            own = own._replace(says=own.says.replace("[argument]", quoted(named[0].value)))
        complains = reading.absence_in(said.partition(": ")[2]) or reading.objection_in(f"Error: {said}")
        if named and (complains or self.event.error in _WRONG_VALUE or any(each.is_identifier for each in named)):
            if not any(each.source for each in named) and self.event.error != "TypeError":
                own = unclear(own.says, Blame.TOOL, Blame.MODEL)  # the model may have worked it out, or not
            return self.request.fault_in(named) or own
        if reading.syntax_error_in(said) and any(
            not each.source and _CODE.search(each.name) for each in self.arguments
        ):
            return Trouble(
                "refused_request", Blame.MODEL, f"{self.tool} could not read what the model wrote ({quoted(said)})"
            )
        # A KeyError that names no argument is about the tool's own data, but these name nothing.
        found_nothing = self.event.error in ("IndexError", "StopIteration") or "'NoneType' object" in said
        is_about_a_value = complains or found_nothing
        suspect = [each for each in self.arguments if each.broken_demand or (each.is_identifier and is_about_a_value)]
        return self.request.fault_in(suspect) or own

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
        is_empty = reading.is_empty(text) and (
            text != "(no output)" or not self.event.writes or self._should_return() or self._was_given_up_on()
        )
        if not (is_error or absence or is_empty):
            made_up = self.request.fault_in([each for each in self.arguments if each.is_identifier and each.is_made_up])
            return made_up or self._flawed() or self._odd_one_out() or self._no_answer(said)
        objection = reading.objection_in(text)
        is_named_in_it = self._echoes() or any(words(each.name) & words(text) for each in self.arguments)
        is_about_the_request = absence or is_empty or objection or self.status == "refused" or is_named_in_it
        if not is_about_the_request:
            return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
        if unsound := self.request.fault_in(self.arguments):
            return unsound
        if objection and self.request.is_wrongly_refused(text, self.arguments):
            return Trouble("bad_result", Blame.TOOL, f"the tool {said} to a request that kept to its description")
        is_own_trouble = (reading.excuse_in(text) and not objection) or reading.insides_in(text)
        if is_own_trouble and not (is_empty or is_named_in_it or (absence and not reading.insides_in(text))):
            return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
        if objection and not absence and self.arguments:
            return Trouble("refused_request", Blame.MODEL, f"the model's request was wrong, as {said}")
        if absence or is_empty:
            return self._came_back_empty(said)
        if passed_on := self._refused_lead(said):
            return passed_on
        is_blamed_in_it = is_named_in_it and (self.status == "refused" or self._echoes())
        if is_blamed_in_it or objection or reading.business_rule_in(text) or reading.waiting_in(text):
            return unclear(said, Blame.TOOL, Blame.MODEL)
        return Trouble("reported_failure", Blame.TOOL, f"the tool {said}, and found no fault with the request")

    def _refused_lead(self, said: str) -> Trouble | None:
        """It turns down an id that another tool had given: the only one, or one of a choice."""
        for each in self.arguments:
            if not (each.source and each.source.tool and each.is_identifier and each.is_traceable):
                continue
            if not pattern_of(each.value).search(self.text[:LONGEST_READ]):
                continue
            if len(alike(each.source.text, each.value)) > 1:
                chosen = f"the model chose {quoted(each.value)} of those that {each.source.tool} had given"
                return Trouble("refused_request", Blame.MODEL, f"{chosen}, and {said}")
            if not (reading.business_rule_in(self.text) or reading.waiting_in(self.text)):
                return Trouble("bad_result", Blame.TOOL, f"the tool {said}, which {each.source.tool} had given")
        return None

    def _echoes(self) -> bool:
        return any(pattern_of(each.value).search(self.text[:LONGEST_READ]) for each in self.arguments)

    def _flawed(self) -> Trouble | None:
        flaw = flaw_in(self.text, self.arguments, self.event.writes and not self._should_return())
        if self.spec and asks_for_polling(self.spec) and reading.death_in(self.text):
            flaw = f'said "{quoted(self.text)}" of the job that was waited for'
        if reading.is_page(self.text) and not _GIVES_PAGES.search(str(self.spec)) and not self._holds_the_answer():
            flaw = f'returned a web page ("{quoted(reading.message_in(self.text))}") in place of its result'
        is_harmless = flaw and self._holds_the_answer() and not next_page_in(self.text)
        return Trouble("bad_result", Blame.TOOL, f"the tool {self.tool} {flaw}") if flaw and not is_harmless else None

    def _was_given_up_on(self) -> bool:
        return bool(reading.lack_in(self._reply))

    @lazy
    def _reply(self) -> str:
        """What the model answered, if it did so next, or after trying this call again."""
        later = (step for step in self.state.progress.steps if step.reply.id > self.step.reply.id)
        after = next((step for step in later if canonical(self.call) not in step.calls), None)
        return after.reply.text if after and not after.reply.calls else ""

    def _odd_one_out(self) -> Trouble | None:
        """The tool's other results in this run are all of one form, and the model could not use this one."""
        if not self._was_given_up_on() or self._holds_the_answer() or reading.business_rule_in(self.text):
            return None
        history, steps = self.state.transcript.history, self.state.progress.steps
        others = (each for step in steps for each in step.results.values() if each.tool == self.tool)
        texts = (history[each.result_id].text for each in others if each.status == "ok")
        forms = [words(each[:500]) for each in texts if each != self.text]
        common = set.intersection(*forms) if len(forms) > 1 else set()
        if common - words(self.text[:500]) and not any(reading.waiting_in(" ".join(each)) for each in forms):
            return Trouble(
                "bad_result", Blame.TOOL, f'the tool {self.tool} gave "{quoted(self.text)}", unlike its other results'
            )
        return None

    def _holds_the_answer(self) -> bool:
        expected = expectation_of(self.state)
        return bool(expected and expected.pattern.search(self.text[:LONGEST_READ]))

    def _no_answer(self, said: str) -> Trouble | None:
        """A few words without data, which led nowhere, may be an error in words that we do not know."""
        text, steps = reading.message_in(self.text), self.state.progress.steps
        if not words(text) or self._echoes() or self._holds_the_answer() or reading.waiting_in(text):
            return None
        is_a_record = len(fields(self.text)) > 1 and not reading.parsed(self.text)
        if reading.excuse_in(self.text) and not (
            is_a_record or self._was_looking_for(text) or reading.receipt_in(text)
        ):
            return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
        own = words(text) - words(task := self.state.transcript.task.text[:2000])
        has_data = data_in(text) and not re.search(r"^\W*[A-Z]{1,8}[-_ ]?\d{2,6}\b|\b(?:code|0x|errno|rc)\W*\d", text)
        if len(own) < 3 or has_data or reading.receipt_in(text) or _RECORDS.search(self.tool.replace("_", " ")):
            return None
        about = words(f"{self.tool} {self.spec and self.spec.description}")
        is_repeated = sum(canonical(self.call) in step.calls for step in steps) > 1
        gave_up = self._was_given_up_on()
        guessed = values(self._reply) - values(task)
        if not (is_repeated or gave_up or guessed) or words(text) & words(task) - about:
            return None
        is_needed = about & words(task) or any(each.source for each in self.arguments)
        is_off_topic = not words(text) & (about | words(task))
        if (gave_up and is_needed and not reading.business_rule_in(text)) or (is_off_topic and guessed):
            return Trouble("reported_failure", Blame.TOOL, f"the tool {said}, which is no answer to the request")
        return unclear(said, Blame.TOOL, Blame.MODEL) if gave_up or not words(text) & about else None

    def _came_back_empty(self, said: str) -> Trouble:
        is_empty = reading.is_empty(self.text)
        said = f"{self.tool} returned nothing" if is_empty else said
        traced = [each for each in self.arguments if each.source and each.is_traceable]
        is_exact = all(each.source or each.is_documented for each in self.arguments)
        for each in traced:
            is_its_own = any(is_named(label, each.name) for label in each.labels)
            if each.source and is_its_own and (is_exact or pattern_of(each.value).search(self.text)):
                given = f"the {each.name} {quoted(each.value)}, which {each.source.tool} had given"
                return Trouble("bad_result", Blame.TOOL, f"the tool {said} for {given}")
        # A tool says when it lacks a thing. One that gives nothing at all for an exact request has lost its data.
        is_blank = self.text in ("(no output)", "{}", "null")
        if is_empty and is_exact and (is_blank or not self.arguments or any(each.is_identifier for each in traced)):
            return Trouble("bad_result", Blame.TOOL, f"the tool {said} for a sound request")
        return unclear(said, Blame.TOOL, Blame.MODEL)

    def _was_looking_for(self, failure: str) -> bool:
        """A probe, or a search of logs or tickets, may rightly find an outage."""
        about = f"{self.tool.replace('_', ' ')} {self.spec.description.partition('.')[0] if self.spec else ''}"
        if self.text.lstrip().startswith("<") or re.search(
            r"\b(?:re)?try\b|temporar|check back", self.text, re.IGNORECASE
        ):
            return False
        holds_more = bool(values(self.text) - values(failure)) or len(words(self.text) - words(failure)) > 3
        is_asked_for = bool(words(failure)) and words(failure) <= words(self.state.transcript.task.text)
        return bool(_PROBES.search(about) or (holds_more and (is_asked_for or _RECORDS.search(about))))

    def _should_return(self) -> bool:
        """Any tool is taken to write unless it says otherwise, but its name may show that it is there to read."""
        about = f"{self.tool.replace('_', ' ')}\n{self.spec.description if self.spec else ''}"
        return bool(re.search(r"^(?:get|give|look|find|list|read|fetch|search|return|show|query)", about, re.I | re.M))
