"""What the model left undone. Each function gives the words that say so, or nothing."""

import re

from harness.blame import reading
from harness.blame.arguments import is_named, names_a_thing
from harness.blame.asked import asked_fields, given_values
from harness.blame.descriptions import asks_for_polling
from harness.blame.findings import quoted
from harness.blame.inquiry import Inquiry
from harness.blame.results import next_page_in
from harness.blame.terms import (
    LONGEST_READ,
    alike,
    fields,
    number,
    pattern_of,
    terms,
    values,
    words,
)
from harness_telemetry.messages import ToolSpec

_APOLOGY = re.compile(r"sorry|apolog|unfortunately|unable|(?:could|can|was)(?: ?not|n?['’]t)", re.IGNORECASE)


_PROMISE = re.compile(
    r"\b(?:I['’]ll|I will|will now|let me(?! know)|I(?:['’]m| am) going to|shall I|would you like me)\b", re.IGNORECASE
)


def skipped_item(run: Inquiry) -> str:
    """The task lists several things of one kind, and the model looked some up."""
    if run.lack and (run.was_asked_again or run.cuts):
        return ""  # it never got past one of them
    asked = " ".join(each.call.arguments + each.text[:LONGEST_READ] for each in run.calls)
    for call in run.worked:
        for each in call.arguments:
            if each.source is run.transcript.task and each.is_identifier and each.is_traceable:
                kin = (
                    value
                    for value in alike(run.task, each.value)
                    if number(value) is None or len(value) == len(each.value)
                )
                if left := sorted(value for value in kin if not pattern_of(value).search(asked)):
                    return f"the task names {quoted(left[0])}, which the model never asked {call.tool} about"
    return ""


def skipped_name(run: Inquiry) -> str:
    """The task lists names, and the model looked several up and left one out."""
    lists = re.findall(r"(?:[A-Z][\w' -]{1,30}, ){2,50}(?:and )?[A-Z][\w'-]+(?: [A-Z]\w+)?", run.task[:2000])
    asked = " ".join(each.call.arguments for each in run.calls)
    for listed in lists if not run.lack else ():
        names = re.split(r", (?:and )?| and ", listed)[1:]  # the first may begin with the sentence
        left = [each for each in names if not pattern_of(each).search(asked)]
        if left and len(names) - len(left) > 1:
            return f"the task names {quoted(left[0])}, which the model never asked about"
    return ""


def skipped_entry(run: Inquiry) -> str:
    """The task is about all of a list that a tool gave, and the model followed up some of it."""
    if run.lack or not re.search(r"\b(?:all|each|every|total|add up|sum|across)\b", run.task, re.IGNORECASE):
        return ""
    asked = " ".join(each.call.arguments for each in run.calls)
    for call in run.worked[-1:]:
        for each in (each for each in call.arguments if each.source and each.source.tool and each.is_identifier):
            listed = sorted(alike(each.source.text, each.value)) if each.source and number(each.value) is None else []
            left = [value for value in listed if not pattern_of(value).search(f"{asked} {run.task}")]
            if left and len(listed) - len(left) > 1:
                return f"the model never asked {call.tool} about {quoted(left[0].upper())}, which was on the list"
    return ""


def skipped_tool(run: Inquiry) -> str:
    had_the_field = run.lack and run.worked and asked_fields(run, run.worked[-1])
    spec = run.transcript.spec(run.unused_tool) if run.unused_tool else None
    if not spec or had_the_field or (run.lack and not _had_the_means(run, spec)):
        return ""
    is_an_action = not spec.idempotent and words(spec.name.partition("_")[0]) & words(run.task) & words(run.answer)
    is_asked_for = is_an_action or words(spec.name) <= words(run.task) or _PROMISE.search(run.answer[:LONGEST_READ])
    says = f"the model never called {spec.name}, which is about what the task asks for"
    return says if run.lack or run.expected or is_asked_for else ""


def _had_the_means(run: Inquiry, spec: ToolSpec) -> bool:
    """A model that gave up may have lacked an id that this tool takes."""
    labels = [key for call in run.worked for key, value in fields(call.text) if value]
    if run.was_asked_again:
        return False
    ids = [name for name in spec.parameters.get("required", ()) if names_a_thing(name)]
    return all(
        any(is_named(label, name) for label in labels) or (words(name) & words(run.task) and values(run.task))
        for name in ids
    )


def stopped_early(run: Inquiry) -> str:
    for call in {each.tool: each for each in run.worked}.values():
        if (more := next_page_in(call.text)) and run.is_on_task(call):
            return f"the result of {call.tool} has {quoted(more)}, and the model read no further"
    for call in run.worked[-1:]:
        if re.search(r"\bwait\b", run.task, re.IGNORECASE) and (state := reading.waiting_in(call.text)):
            return f'the task says to wait, and the model answered while {call.tool} said "{quoted(state)}"'
        if call.spec and asks_for_polling(call.spec) and (run.lack or reading.waiting_in(call.text)):
            return f"the model gave up on {call.tool}, whose description says to ask again"
    return ""


def unused_lead(run: Inquiry) -> str:
    """It looked an id up, which a tool that it never tried takes, and then answered without what that would give."""
    if not run.worked or _APOLOGY.search(run.answer[:LONGEST_READ]):
        return ""
    call, tried = run.worked[-1], {each.tool for each in run.calls}
    said = terms(run.answer) - terms(run.task)
    given = [(key, value) for key, value in fields(call.text)[:200] if value]
    if any(terms(value) & said for _, value in given):
        return ""
    for spec in (each for each in run.state.start.tools if each.name not in tried):
        for key, value in given:
            is_taken = any(is_named(key, name) for name in spec.parameters.get("required", ()))
            if is_taken and values(value) - given_values(run) and number(value) is None:
                return f"the model got the {quoted(key)} {quoted(value)}, and answered without giving it to a tool"
    return ""


def broken_promise(run: Inquiry) -> str:
    promise = not (run.lack or run.standing) and _PROMISE.search(run.answer[:LONGEST_READ])
    has_more_to_try = any(each.name not in {call.tool for call in run.calls} for each in run.state.start.tools)
    return f'the model said "{quoted(promise[0])}", and did no more' if promise and has_more_to_try else ""
