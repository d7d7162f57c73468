"""What the model did wrong with what it had. Each function gives the words that say so, or nothing."""

import re
from itertools import permutations

from harness.blame import omissions, reading
from harness.blame.asked import asked_fields, assumed_value, given_values, wrong_number, wrong_request_in
from harness.blame.findings import quoted
from harness.blame.inquiry import Inquiry
from harness.blame.terms import (
    LONGEST_READ,
    fields,
    follows_from,
    in_two_steps,
    number,
    pattern_of,
    plain,
    shape,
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
    gave_up = run.lack and not (run.standing and values(run.answer) - values(run.task))
    before_giving_up = (
        omissions.skipped_item,
        omissions.skipped_name,
        omissions.skipped_entry,
        wrong_request_in,
        omissions.stopped_early,
        omissions.skipped_tool,
        omissions.unused_lead,
        _invented_outage,
        omissions.broken_promise,
    )
    in_the_answer = (
        _wrong_form,
        _bad_arithmetic,
        _invented_value,
        _wrong_field,
        _wrong_sibling,
        wrong_number,
        assumed_value,
        _unused_results,
    )
    return next(filter(None, (each(run) for each in before_giving_up + (() if gave_up else in_the_answer))), "")


def _invented_outage(run: Inquiry) -> str:
    is_all_data = run.worked and not run.standing and all(len(fields(each.text)) > 1 for each in run.worked)
    claim = is_all_data and reading.failure_in(run.answer)
    is_quoted = claim and any(words(claim) <= words(each.text) for each in run.worked)
    is_an_excuse = claim and not is_quoted and not re.search("try|retry|check back", claim, re.IGNORECASE)
    return f'the model said "{quoted(claim)}", and no tool had failed' if is_an_excuse and run.lack else ""


def _wrong_form(run: Inquiry) -> str:
    rejection = run.state.progress.rejection
    demands = f"{run.transcript.system.text[:LONGEST_READ] if run.transcript.system else ''} {run.task}"
    if re.search(r'\b(?:as|in|only|with) (?:an? |valid )?(?:JSON|\{")', demands) and reading.parsed(run.answer) is None:
        return "the model was asked for JSON, and did not give it"
    said = f"{rejection.check.replace('_', ' ')} {rejection.detail[:2000]}" if rejection else ""
    is_about_form = not run.expected and _ABOUT_FORM.search(said)
    return (
        f'the model did not meet the demand "{quoted(rejection.detail or rejection.check)}"'
        if rejection and is_about_form
        else ""
    )


def _bad_arithmetic(run: Inquiry) -> str:
    expected = run.expected
    if expected and follows_from(expected.text, run.sources) and not expected.pattern.search(run.answer):
        return f"{quoted(expected.text)} follows from the results, and the model worked out something else"
    return ""


def _invented_value(run: Inquiry) -> str:
    invented = [each for each in run.invented if not follows_from(each, run.sources)]
    reach = in_two_steps(run.sources) if invented and run.expected else set()
    if run.expected and not reach & {number(each) for each in values(run.expected.text)}:
        # The right number cannot be had from the results, so the model's may be sound work on wrong ones.
        invented = [each for each in invented if number(each) not in reach]
    return next((f"the {quoted(each)} in the answer appears in no result" for each in invented), "")


def _wrong_field(run: Inquiry) -> str:
    asked = asked_fields(run, run.worked[-1]) if run.worked else []
    needs_others = len(run.worked) > 1 and not any(follows_from(each, [run.worked[-1].text]) for each in run.invented)
    is_worked_out = run.invented and (values(run.task) - given_values(run) or needs_others)
    if not asked or is_worked_out or any(pattern_of(value).search(run.answer) for _, value in asked):
        return ""
    return f"{run.worked[-1].tool} gave {quoted(asked[0][0])} as {quoted(asked[0][1])}, and the answer does not"


def _wrong_sibling(run: Inquiry) -> str:
    """The answer has one field's value, while the task speaks of the field beside it."""
    task, used = words(run.task), values(run.answer) | given_values(run)
    for call in run.worked:
        given = [(key, value) for key, value in fields(call.text)[:30] if values(value) - values(run.task)]
        for (taken, value), (left, other) in permutations(given, 2):
            is_akin = shape(value) == shape(other) and (number(value) is None or words(left) & words(taken))
            is_nearer = is_akin and words(left) & task > words(taken) & task
            is_used = plain(other) in used or any(key == left and plain(each) in used for key, each in given)
            if is_nearer and plain(value) in values(run.answer) and not is_used and len(plain(value)) > 1:
                return f"the model took {quoted(taken)} from {call.tool}, while the task speaks of {quoted(left)}"
    return ""


def _unused_results(run: Inquiry) -> str:
    said = terms(run.answer) - terms(run.task)
    is_used = values(run.answer) - values(run.task) or any(said & terms(each.text) for each in run.worked)
    return "the answer uses nothing that the tools returned" if said and run.worked and not is_used else ""
