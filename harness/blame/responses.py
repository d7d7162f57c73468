"""Whose fault it is that a call which returned brought nothing, by what it said and what it was asked."""

import re

from harness.blame import reading
from harness.blame.arguments import Argument, is_named
from harness.blame.descriptions import asks_for_polling
from harness.blame.expectation import expectation_of
from harness.blame.findings import Trouble, quoted, unclear
from harness.blame.made_call import MadeCall
from harness.blame.results import flaw_in, next_page_in
from harness.blame.terms import LONGEST_READ, alike, data_in, fields, kindred, pattern_of, values, words
from harness.state.progress import canonical
from harness_telemetry.vocabulary import Blame

_PROBES = re.compile(r"\b(?:health|probe|ping|monitor\w*|(?:service|server|system) status)\b", re.IGNORECASE)
_RECORDS = re.compile(r"\b(?:logs?|tickets?|incidents?|alerts?|e-?mails?|errors?|notes?)\b", re.IGNORECASE)
_GIVES_PAGES = re.compile(
    r"\b(?:html|web\w*|url|page|site|browse\w*|render\w*|e-?mail|file|document)s?\b", re.IGNORECASE
)


def answered(call: MadeCall) -> Trouble | None:
    text, said = call.text, f'{call.tool} said "{quoted(reading.message_in(call.text).removeprefix("Refused: "))}"'
    is_error = call.status == "refused" or reading.is_error(text)
    failure, absence = reading.failure_in(text), reading.absence_in(text)
    if failure and (is_error or not _was_looking_for(call, failure)):
        return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
    if reading.is_garbled(text):
        return Trouble("bad_result", Blame.TOOL, f"the tool {call.tool} returned text that is broken off or unreadable")
    if _was_given_up_on(call) and (buried := reading.buried_failure_in(text)) and not _was_looking_for(call, buried):
        return Trouble("reported_failure", Blame.TOOL, f'the tool {call.tool} said "{quoted(text)}"')
    is_empty = reading.is_empty(text) and (
        text != "(no output)" or not call.event.writes or _should_return(call) or _was_given_up_on(call)
    )
    if not (is_error or absence or is_empty):
        made_up = call.request.fault_in([each for each in call.arguments if _is_a_guess(call, each)])
        made_up = made_up or (call.request.fault_in(call.arguments) if _is_hollow(call) else None)
        return made_up or _flawed(call) or _odd_one_out(call) or _no_answer(call, said)
    return _turned_down(call, said, is_empty)


def _turned_down(call: MadeCall, said: str, is_empty: bool) -> Trouble:
    """It gave an error, or nothing, so the question is whether the request was sound."""
    text = call.text
    absence, objection = reading.absence_in(text), reading.objection_in(text)
    is_named_in_it = _echoes(call) or any(words(each.name) & words(text) for each in call.arguments)
    is_about_the_request = absence or is_empty or objection or call.status == "refused" or is_named_in_it
    if not is_about_the_request:
        return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
    if unsound := call.request.fault_in(call.arguments):
        return unsound
    if objection and call.request.is_wrongly_refused(text, call.arguments):
        return Trouble("bad_result", Blame.TOOL, f"the tool {said} to a request that kept to its description")
    is_own_trouble = (reading.excuse_in(text) and not objection) or reading.insides_in(text)
    if is_own_trouble and not (is_empty or is_named_in_it or (absence and not reading.insides_in(text))):
        return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
    if objection and not absence and call.arguments:
        return Trouble("refused_request", Blame.MODEL, f"the model's request was wrong, as {said}")
    if absence or is_empty:
        return _came_back_empty(call, said)
    if passed_on := _refused_lead(call, said):
        return passed_on
    is_blamed_in_it = is_named_in_it and (call.status == "refused" or _echoes(call))
    if is_blamed_in_it or objection or reading.business_rule_in(text) or reading.waiting_in(text):
        return unclear(said, Blame.TOOL, Blame.MODEL)
    return Trouble("reported_failure", Blame.TOOL, f"the tool {said}, and found no fault with the request")


def _refused_lead(call: MadeCall, said: str) -> Trouble | None:
    """It turns down an id that another tool had given: the only one, or one of a choice."""
    for each in call.arguments:
        if not (each.source and each.source.tool and each.is_identifier and each.is_traceable):
            continue
        if not pattern_of(each.value).search(call.text[:LONGEST_READ]):
            continue
        if len(alike(each.source.text, each.value)) > 1:
            chosen = f"the model chose {quoted(each.value)} of those that {each.source.tool} had given"
            return Trouble("refused_request", Blame.MODEL, f"{chosen}, and {said}")
        if not (reading.business_rule_in(call.text) or reading.waiting_in(call.text)):
            return Trouble("bad_result", Blame.TOOL, f"the tool {said}, which {each.source.tool} had given")
    return None


def _is_a_guess(call: MadeCall, argument: Argument) -> bool:
    """A value that the tool accepted may have been put together rightly, unless the model had a way to be told it."""
    could_be_told = len(call.state.start.tools) > 1 and not argument.is_documented
    is_there = not argument.is_documented and bool(kindred(call.state.transcript.task.text, argument.value))
    return argument.is_stand_in or (argument.is_identifier and argument.is_made_up and (could_be_told or is_there))


def _is_hollow(call: MadeCall) -> bool:
    """An empty list, with no more around it than the request and a count."""
    record = reading.parsed(call.text)
    if not isinstance(record, dict) or [] not in record.values():
        return False
    given = {each.name for each in call.arguments}
    return not any(each for key, each in record.items() if key not in given)


def _echoes(call: MadeCall) -> bool:
    return any(pattern_of(each.value).search(call.text[:LONGEST_READ]) for each in call.arguments)


def _flawed(call: MadeCall) -> Trouble | None:
    flaw = flaw_in(call.text, call.arguments, call.event.writes and not _should_return(call))
    if call.spec and asks_for_polling(call.spec) and reading.death_in(call.text):
        flaw = f'said "{quoted(call.text)}" of the job that was waited for'
    if reading.is_page(call.text) and not _GIVES_PAGES.search(str(call.spec)) and not _holds_the_answer(call):
        flaw = f'returned a web page ("{quoted(reading.message_in(call.text))}") in place of its result'
    is_harmless = flaw and _holds_the_answer(call) and not next_page_in(call.text)
    return Trouble("bad_result", Blame.TOOL, f"the tool {call.tool} {flaw}") if flaw and not is_harmless else None


def _was_given_up_on(call: MadeCall) -> bool:
    return bool(reading.lack_in(_reply(call)))


def _reply(call: MadeCall) -> str:
    """What the model answered, if it did so next, or after trying this call again."""
    later = (step for step in call.state.progress.steps if step.reply.id > call.step.reply.id)
    after = next((step for step in later if canonical(call.call) not in step.calls), None)
    return after.reply.text if after and not after.reply.calls else ""


def _odd_one_out(call: MadeCall) -> Trouble | None:
    """The tool's other results in this run are all of one form, and the model could not use this one."""
    if not _was_given_up_on(call) or _holds_the_answer(call) or reading.business_rule_in(call.text):
        return None
    history, steps = call.state.transcript.history, call.state.progress.steps
    others = (each for step in steps for each in step.results.values() if each.tool == call.tool)
    texts = (history[each.result_id].text for each in others if each.status == "ok")
    forms = [words(each[:500]) for each in texts if each != call.text]
    common = set.intersection(*forms) if len(forms) > 1 else set()
    if common - words(call.text[:500]) and not any(reading.waiting_in(" ".join(each)) for each in forms):
        return Trouble(
            "bad_result", Blame.TOOL, f'the tool {call.tool} gave "{quoted(call.text)}", unlike its other results'
        )
    return None


def _holds_the_answer(call: MadeCall) -> bool:
    expected = expectation_of(call.state)
    return bool(expected and expected.pattern.search(call.text[:LONGEST_READ]))


def _no_answer(call: MadeCall, said: str) -> Trouble | None:
    """A few words without data, which led nowhere, may be an error in words that we do not know."""
    text, steps = reading.message_in(call.text), call.state.progress.steps
    if not words(text) or _echoes(call) or _holds_the_answer(call):
        return None
    if reading.waiting_in(text) and not reading.failure_in(f"service {reading.excuse_in(text)}"):
        return None
    is_a_record = len(fields(call.text)) > 1 and not reading.parsed(call.text)
    if reading.excuse_in(call.text) and not (is_a_record or _was_looking_for(call, text) or reading.receipt_in(text)):
        return Trouble("reported_failure", Blame.TOOL, f"the tool {said}")
    own = words(text) - words(task := call.state.transcript.task.text[:2000])
    has_data = data_in(text) and not re.search(r"^\W*[A-Z]{1,8}[-_ ]?\d{2,6}\b|\b(?:code|0x|errno|rc)\W*\d", text)
    if len(own) < 3 or has_data or reading.receipt_in(text) or _RECORDS.search(call.tool.replace("_", " ")):
        return None
    about = words(f"{call.tool} {call.spec and call.spec.description}")
    is_repeated = sum(canonical(call.call) in step.calls for step in steps) > 1
    gave_up = _was_given_up_on(call)
    guessed = values(_reply(call)) - values(task)
    if not (is_repeated or gave_up or guessed) or words(text) & words(task) - about:
        return None
    is_needed = about & words(task) or any(each.source for each in call.arguments)
    is_off_topic = not words(text) & (about | words(task))
    if (gave_up and is_needed and not reading.business_rule_in(text)) or (is_off_topic and guessed):
        return Trouble("reported_failure", Blame.TOOL, f"the tool {said}, which is no answer to the request")
    return unclear(said, Blame.TOOL, Blame.MODEL) if gave_up or not words(text) & about else None


def _came_back_empty(call: MadeCall, said: str) -> Trouble:
    is_empty = reading.is_empty(call.text)
    said = f"{call.tool} returned nothing" if is_empty else said
    traced = [each for each in call.arguments if each.source and each.is_traceable]
    is_exact = all(each.source or each.is_documented for each in call.arguments)
    named = [each for each in call.arguments if pattern_of(each.value).search(call.text)]
    for each in (each for each in traced if each in named or not named):
        is_its_own = any(is_named(label, each.name) for label in each.labels)
        if each.source and is_its_own and (is_exact or pattern_of(each.value).search(call.text)):
            given = f"the {each.name} {quoted(each.value)}, which {each.source.tool} had given"
            return Trouble("bad_result", Blame.TOOL, f"the tool {said} for {given}")
    # A tool says when it lacks a thing. One that gives nothing at all for an exact request has lost its data.
    is_blank = call.text in ("(no output)", "{}", "null")
    if is_empty and is_exact and (is_blank or not call.arguments or any(each.is_identifier for each in traced)):
        return Trouble("bad_result", Blame.TOOL, f"the tool {said} for a sound request")
    return unclear(said, Blame.TOOL, Blame.MODEL)


def _was_looking_for(call: MadeCall, failure: str) -> bool:
    """A probe, or a search of logs or tickets, may rightly find an outage."""
    about = f"{call.tool.replace('_', ' ')} {call.spec.description.partition('.')[0] if call.spec else ''}"
    if call.text.lstrip().startswith("<") or re.search(r"\b(?:re)?try\b|temporar|check back", call.text, re.IGNORECASE):
        return False
    holds_more = bool(values(call.text) - values(failure)) or len(words(call.text) - words(failure)) > 3
    is_asked_for = bool(words(failure)) and words(failure) <= words(call.state.transcript.task.text)
    return bool(_PROBES.search(about) or (holds_more and (is_asked_for or _RECORDS.search(about))))


def _should_return(call: MadeCall) -> bool:
    """Any tool is taken to write unless it says otherwise, but its name may show that it is there to read."""
    about = f"{call.tool.replace('_', ' ')}\n{call.spec.description if call.spec else ''}"
    return bool(re.search(r"^(?:get|give|look|find|list|read|fetch|search|return|show|query)", about, re.I | re.M))
