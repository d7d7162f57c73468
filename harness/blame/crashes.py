"""Whose fault it is that a call never ran, timed out or raised."""

import re

from harness.blame import reading
from harness.blame.descriptions import stated_seconds
from harness.blame.findings import Trouble, quoted, unclear
from harness.blame.made_call import MadeCall
from harness.blame.terms import pattern_of
from harness_telemetry.vocabulary import CAPPED, Blame

SHORTEST_FAIR_TIMEOUT = 0.1  # seconds; under this, a timeout says nothing about the tool

_CODE = re.compile(r"query|pattern|regex|sql|expr|filter|path|code|command|^q$", re.IGNORECASE)
_LOOKS_ISSUED = re.compile(r"[A-Za-z]{1,10}[-_]?\d{3,}")
_WRONG_VALUE = ("KeyError", "LookupError", "IndexError", "ValueError", "FileNotFoundError", "StopIteration")


def never_ran(call: MadeCall) -> Trouble:
    asked = call.step.asked
    if (
        call.call.problem
        and asked.max_tokens
        and (asked.finish_reason in CAPPED or asked.output_tokens >= asked.max_tokens)
    ):
        return Trouble(
            "call_cut_off", Blame.HARNESS, f"max_tokens of {asked.max_tokens:,} cut off the call to {call.tool}"
        )
    if call.status == "unknown_tool":
        return Trouble(
            "bad_calls", Blame.MODEL, f"the model called {quoted(call.call.name)}, a tool that does not exist"
        )
    return Trouble("bad_calls", Blame.MODEL, f"the model gave {call.tool} arguments that do not fit its schema")


def timed_out(call: MadeCall) -> Trouble:
    limit, progress = call.event.timeout_seconds, call.state.progress
    says = f"the tool {call.tool} timed out" + (f" after {limit:g} s" if limit else "")
    done = (each for step in progress.steps for each in step.results.values() if each.tool == call.tool)
    slowest = max((each.seconds for each in done if each.status == "ok" and each.attempts == 1), default=0)
    stated, late = call.spec and stated_seconds(call.spec), progress.late_results.get(call.tool)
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
        return Trouble("timeout_too_short", Blame.HARNESS, f"we gave {call.tool} only {limit:g} s, and {why}")
    return Trouble("unrecovered_fault", Blame.TOOL, says)


def crashed(call: MadeCall) -> Trouble:
    note = call.event.note.rstrip(".") or f"The tool {call.tool} failed"
    own = Trouble("unrecovered_fault", Blame.TOOL, note[0].lower() + note[1:])
    if call.event.error == "declared_failure":
        said = call.text.partition(" failed: ")[2]
        ids = [each for each in call.arguments if each.is_identifier and reading.absence_in(said)]
        return call.request.fault_in(ids) or own._replace(says=f'the tool {call.tool} failed, saying "{quoted(said)}"')
    said = call.text.partition(" failed with ")[2].partition("\nThe tool is not available")[0]
    invented = [each for each in call.arguments if each.is_made_up and _LOOKS_ISSUED.fullmatch(each.value)]
    if call.status == "error" and invented and not reading.unreachable_in(said):
        return call.request.fault_in(invented) or own
    if call.status != "error" or not said or reading.failure_in(f"Error: {said}"):
        return own
    named = [each for each in call.arguments if pattern_of(each.value).search(said)]
    if len(named) == 1:
        own = own._replace(says=own.says.replace("[argument]", quoted(named[0].value)))
    complains = reading.absence_in(said.partition(": ")[2]) or reading.objection_in(f"Error: {said}")
    if named and (complains or call.event.error in _WRONG_VALUE or any(each.is_identifier for each in named)):
        if not any(each.source for each in named) and call.event.error != "TypeError":
            own = unclear(own.says, Blame.TOOL, Blame.MODEL)  # the model may have worked it out, or not
        return call.request.fault_in(named) or own
    if reading.syntax_error_in(said) and any(not each.source and _CODE.search(each.name) for each in call.arguments):
        return Trouble(
            "refused_request", Blame.MODEL, f"{call.tool} could not read what the model wrote ({quoted(said)})"
        )
    # A KeyError that names no argument is about the tool's own data, but these name nothing.
    found_nothing = call.event.error in ("IndexError", "StopIteration") or "'NoneType' object" in said
    is_about_a_value = complains or found_nothing
    suspect = [each for each in call.arguments if each.broken_demand or (each.is_identifier and is_about_a_value)]
    return call.request.fault_in(suspect) or own
