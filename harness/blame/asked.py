"""Holds the calls that worked against what the task asked for."""

import re
from itertools import islice, pairwise

from harness.blame.arguments import Argument
from harness.blame.calls import CallReview
from harness.blame.findings import quoted
from harness.blame.inquiry import Inquiry
from harness.blame.results import is_paging
from harness.blame.terms import (
    alike,
    days_in,
    fields,
    follows_from,
    kindred,
    number,
    pattern_of,
    plain,
    records,
    terms,
    values,
    words,
)

_ENDS = (("from", "origin", "source", "src"), ("to", "destination", "target", "dest", "dst"))


def asked_fields(run: Inquiry, call: CallReview) -> list[tuple[str, str]]:
    """The fields of a result that the task names, and does not give itself."""
    task, given = words(run.task), f"{run.task} {call.call.arguments}"
    named = ((key, value) for key, value in fields(call.text) if value and words(key) and words(key) <= task)
    return [
        each
        for each in islice(named, 200)
        if each[1] not in ("True", "False") and not pattern_of(each[1]).search(given)
    ]


def given_values(run: Inquiry) -> set[str]:
    return values(" ".join(each.call.arguments for each in run.calls))


def better_item(run: Inquiry, call: CallReview) -> tuple[Argument, str] | None:
    """Of a list, the call followed one item, while another has more of the task's words."""
    asked, task = " ".join(each.call.arguments for each in run.calls), terms(run.task)
    for each in call.arguments:
        if not (each.source and each.source.tool and each.is_identifier):
            continue
        items = [item for item in records(each.source.text) if alike(item, each.value)]
        chosen = next((terms(item) & task for item in items if pattern_of(each.value).search(item)), None)
        best = max(items, key=lambda item: len(terms(item) & task), default="")
        is_followed = any(pattern_of(value).search(asked) for value in kindred(best, each.value))
        if chosen is not None and terms(best) & task > chosen and not is_followed:
            return each, best
    return None


def wrong_request_in(run: Inquiry) -> str:
    """The call worked, but it was not what the task had asked for."""
    for call in run.worked:
        ends = {each.name.lower().partition("_")[0]: each.value for each in call.arguments}
        start, end = (next((ends[each] for each in names if each in ends), "") for names in _ENDS)
        if start and end and _is_after("to", start, run.task) and _is_after("from", end, run.task):
            return f"the model gave {call.tool} {quoted(start)} and {quoted(end)} the wrong way round"
    for call in {each.tool: each for each in run.worked}.values():
        tried = " ".join(each.call.arguments for each in run.calls if each.tool == call.tool or not call.event.writes)
        misfits = [
            each
            for each in call.arguments
            if each.broken_demand or call.request.meant_by_task(each) or (each.offered and not each.is_documented)
        ]
        if run.is_on_task(call) and (fault := call.request.fault_in(misfits)) and fault.rule != "thin_evidence":
            return fault.says
        for each in (each for each in call.arguments if not (each.source or each.is_documented)):
            if meant := _meant(run, each, tried):
                given = f"the {each.name} {quoted(each.value)}"
                return f"the model gave {call.tool} {given}, where the task has {quoted(meant)}"
    return ""


def _is_after(word: str, value: str, task: str) -> bool:
    return bool(re.search(rf"\b{word} (?:\w+ )?{pattern_of(value).pattern}", task, re.IGNORECASE))


def _meant(run: Inquiry, argument: Argument, tried: str) -> str:
    """The task's only value of this kind, if no call was given it."""
    if re.fullmatch(r"\d{4}-\d\d-\d\d", argument.value):
        days = days_in(run.task)
        is_relative = re.search(r"\b(?:after|before|next|last|later|earlier|week|days|nights|since)\b", run.task, re.I)
        return next(iter(days.values())) if len(days) == 1 and not is_relative and min(days) not in tried else ""
    unused = [each for each in alike(run.task, argument.value) if not pattern_of(each).search(tried)]
    is_worked_out = follows_from(argument.value, [*run.sources, "100 60"]) or is_paging(argument.name)
    return unused[0] if len(unused) == 1 and values(argument.value) and not is_worked_out else ""


def wrong_number(run: Inquiry) -> str:
    """A result has one number that the task speaks of, and the next call was given another."""
    for earlier, call in pairwise(run.worked):
        asked = [(key, value) for key, value in asked_fields(run, earlier) if number(value) is not None]
        if len(asked) != 1 or plain(asked[0][1]) in given_values(run) | values(run.answer):
            continue
        for each in (each for each in call.arguments if number(each.value) is not None and not is_paging(each.name)):
            is_from_there = each.source and each.source.id == earlier.event.result_id
            is_its_own = is_from_there and any(words(label) & words(each.name) for label in each.labels)
            is_from_nowhere = not (each.source or each.is_documented or follows_from(each.value, run.sources))
            if (is_from_there and not is_its_own) or is_from_nowhere:
                given = f"the model gave {call.tool} the {each.name} {quoted(each.value)}"
                return f"{given}, where {earlier.tool} gave {quoted(asked[0][0])} as {quoted(asked[0][1])}"
    return ""


def assumed_value(run: Inquiry) -> str:
    """It never looked the task's subject up, and gave a tool a value of its own instead."""
    if not run.calls or any(each.source for call in run.calls for each in call.arguments):
        return ""
    assumed = ((call, each) for call in run.worked for each in call.arguments if each.is_made_up)
    says = (f"the model gave {call.tool} the {each.name} {quoted(each.value)}" for call, each in assumed)
    is_untried = len({each.tool for each in run.calls}) < len(run.state.start.tools)
    return next((f"{each}, which appears nowhere before it" for each in says if is_untried), "")
