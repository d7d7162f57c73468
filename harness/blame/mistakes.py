"""What the model did wrong with what it had. Each function gives the words that say so, or nothing."""

import re
from itertools import islice

from harness.blame.calls import CallReview
from harness.blame.findings import quoted
from harness.blame.inquiry import Inquiry
from harness.blame.terms import (
    LONGEST_READ,
    alike,
    fields,
    follows_from,
    number,
    pattern_of,
    records,
    terms,
    values,
    words,
)

_ABOUT_FORM = re.compile(
    r"\b(?:format|json|language|words?|characters|sentences?|cite|mention|include|tone|polite|start|end with"
    r"|too (?:long|short))\b",
    re.IGNORECASE,
)


def mistake_in(run: Inquiry) -> str:
    if not run.calls:
        return (
            "the model answered without calling a tool"
            if run.transcript.tools
            else "the model needed no tool, and nothing was cut"
        )
    before_giving_up = (_skipped_item, _wrong_record, _skipped_tool)
    in_the_answer = (_wrong_form, _bad_arithmetic, _invented_value, _wrong_field, _unused_results)
    return next(filter(None, (each(run) for each in before_giving_up + (() if run.lack else in_the_answer))), "")


def asked_fields(run: Inquiry, call: CallReview) -> list[tuple[str, str]]:
    """The fields of a result that the task names, and does not give itself."""
    task, given = words(run.task), f"{run.task} {call.call.arguments}"
    named = ((key, value) for key, value in fields(call.text) if value and words(key) and words(key) <= task)
    return [
        each
        for each in islice(named, 200)
        if each[1] not in ("True", "False") and not pattern_of(each[1]).search(given)
    ]


def _skipped_item(run: Inquiry) -> str:
    """The task lists several things of one kind, and the model looked some up."""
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


def _wrong_record(run: Inquiry) -> str:
    """Of a list, it followed one item, while another has more of the task's words."""
    asked, task = " ".join(each.call.arguments for each in run.calls), terms(run.task)
    for call in run.worked:
        for each in call.arguments:
            if not (each.source and each.source.tool and each.is_identifier):
                continue
            items = [item for item in records(each.source.text) if alike(item, each.value)]
            chosen = next((terms(item) & task for item in items if pattern_of(each.value).search(item)), None)
            for item in items if chosen is not None else ():
                is_followed = any(pattern_of(value).search(asked) for value in alike(item, each.value))
                if chosen is not None and terms(item) & task > chosen and not is_followed:
                    given = f"the {each.name} {quoted(each.value)}"
                    return f"the model gave {call.tool} {given}, while the task fits {quoted(item)}"
    return ""


def _skipped_tool(run: Inquiry) -> str:
    had_the_field = run.lack and run.worked and asked_fields(run, run.worked[-1])
    if run.unused_tool and (run.lack or run.expected) and not had_the_field:
        return f"the model never called {run.unused_tool}, which is about what the task asks for"
    return ""


def _wrong_form(run: Inquiry) -> str:
    rejection = run.state.progress.rejection
    is_about_form = rejection and not run.expected and _ABOUT_FORM.search(rejection.detail[:2000])
    return f'the model did not meet the demand "{quoted(rejection.detail)}"' if rejection and is_about_form else ""


def _bad_arithmetic(run: Inquiry) -> str:
    expected = run.expected
    if expected and follows_from(expected.text, run.sources) and not expected.pattern.search(run.answer):
        return f"{quoted(expected.text)} follows from the results, and the model worked out something else"
    return ""


def _invented_value(run: Inquiry) -> str:
    invented = (each for each in _new_values(run) if not follows_from(each, run.sources))
    return next((f"the {quoted(each)} in the answer appears in no result" for each in invented), "")


def _wrong_field(run: Inquiry) -> str:
    asked = asked_fields(run, run.worked[-1]) if run.worked else []
    if not asked or _new_values(run) or any(pattern_of(value).search(run.answer) for _, value in asked):
        return ""
    return f"{run.worked[-1].tool} gave {quoted(asked[0][0])} as {quoted(asked[0][1])}, and the answer does not"


def _unused_results(run: Inquiry) -> str:
    said = terms(run.answer) - terms(run.task)
    is_used = values(run.answer) - values(run.task) or any(said & terms(each.text) for each in run.worked)
    return "the answer uses nothing that the tools returned" if said and run.worked and not is_used else ""


def _new_values(run: Inquiry) -> list[str]:
    messages = (*run.transcript.history.values(), *filter(None, [run.transcript.system]))
    told = [each.text for each in messages if each.role != "assistant" and each.kind != "note"]
    unlisted = re.sub(r"(?m)^\s*\d+[.)] ", "", run.answer)  # the numbers of a list's items are no claims
    return [each for each in sorted(values(unlisted))[:50] if not any(map(pattern_of(each).search, told))]
