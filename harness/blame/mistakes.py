"""What the model did wrong with what it had. Each function gives the words that say so, or nothing."""

import re
from itertools import islice, pairwise, permutations

from harness.blame import reading
from harness.blame.arguments import Argument, is_named, names_a_thing
from harness.blame.calls import CallReview
from harness.blame.descriptions import asks_for_polling
from harness.blame.findings import quoted
from harness.blame.inquiry import Inquiry
from harness.blame.results import is_paging, next_page_in
from harness.blame.terms import (
    LONGEST_READ,
    alike,
    days_in,
    fields,
    follows_from,
    in_two_steps,
    kindred,
    number,
    pattern_of,
    plain,
    records,
    shape,
    terms,
    values,
    words,
)
from harness_telemetry.messages import ToolSpec

_APOLOGY = re.compile(r"sorry|apolog|unfortunately|unable|(?:could|can|was)(?: ?not|n?['’]t)", re.IGNORECASE)
_PROMISE = re.compile(
    r"\b(?:I['’]ll|I will|will now|let me(?! know)|I(?:['’]m| am) going to|shall I|would you like me)\b", re.IGNORECASE
)
_ENDS = (("from", "origin", "source", "src"), ("to", "destination", "target", "dest", "dst"))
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
        _skipped_item,
        _skipped_name,
        _skipped_entry,
        wrong_request_in,
        _stopped_early,
        _skipped_tool,
        _unused_lead,
        _invented_outage,
        _broken_promise,
    )
    in_the_answer = (
        _wrong_form,
        _bad_arithmetic,
        _invented_value,
        _wrong_field,
        _wrong_sibling,
        _wrong_number,
        _assumed_value,
        _unused_results,
    )
    return next(filter(None, (each(run) for each in before_giving_up + (() if gave_up else in_the_answer))), "")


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
    if run.lack and run.was_asked_again:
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


def _skipped_name(run: Inquiry) -> str:
    """The task lists names, and the model looked several up and left one out."""
    lists = re.findall(r"(?:[A-Z][\w' -]{1,30}, ){2,50}(?:and )?[A-Z][\w'-]+(?: [A-Z]\w+)?", run.task[:2000])
    asked = " ".join(each.call.arguments for each in run.calls)
    for listed in lists if not run.lack else ():
        names = re.split(r", (?:and )?| and ", listed)[1:]  # the first may begin with the sentence
        left = [each for each in names if not pattern_of(each).search(asked)]
        if left and len(names) - len(left) > 1:
            return f"the task names {quoted(left[0])}, which the model never asked about"
    return ""


def _assumed_value(run: Inquiry) -> str:
    """It never looked the task's subject up, and gave a tool a value of its own instead."""
    if not run.calls or any(each.source for call in run.calls for each in call.arguments):
        return ""
    assumed = ((call, each) for call in run.worked for each in call.arguments if each.is_made_up)
    says = (f"the model gave {call.tool} the {each.name} {quoted(each.value)}" for call, each in assumed)
    is_untried = len({each.tool for each in run.calls}) < len(run.state.start.tools)
    return next((f"{each}, which appears nowhere before it" for each in says if is_untried), "")


def _skipped_entry(run: Inquiry) -> str:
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


def _skipped_tool(run: Inquiry) -> str:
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
            if each.broken_demand
            or call.request.count_in_task(each)
            or call.request.year_in_task(each)
            or (each.offered and not each.is_documented)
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
    return unused[0] if len(unused) == 1 and values(argument.value) and len(unused[0]) > 1 and not is_worked_out else ""


def _stopped_early(run: Inquiry) -> str:
    for call in {each.tool: each for each in run.worked}.values():
        if (more := next_page_in(call.text)) and run.is_on_task(call):
            return f"the result of {call.tool} has {quoted(more)}, and the model read no further"
    for call in run.worked[-1:]:
        if call.spec and asks_for_polling(call.spec) and (run.lack or reading.waiting_in(call.text)):
            return f"the model gave up on {call.tool}, whose description says to ask again"
    return ""


def _unused_lead(run: Inquiry) -> str:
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
            if is_taken and values(value) - _arguments(run) and number(value) is None:
                return f"the model got the {quoted(key)} {quoted(value)}, and answered without giving it to a tool"
    return ""


def _invented_outage(run: Inquiry) -> str:
    is_all_data = run.worked and not run.standing and all(len(fields(each.text)) > 1 for each in run.worked)
    claim = is_all_data and reading.failure_in(run.answer)
    is_quoted = claim and any(words(claim) <= words(each.text) for each in run.worked)
    is_an_excuse = claim and not is_quoted and not re.search("try|retry|check back", claim, re.IGNORECASE)
    return f'the model said "{quoted(claim)}", and no tool had failed' if is_an_excuse and run.lack else ""


def _broken_promise(run: Inquiry) -> str:
    promise = not (run.lack or run.standing) and _PROMISE.search(run.answer[:LONGEST_READ])
    has_more_to_try = any(each.name not in {call.tool for call in run.calls} for each in run.state.start.tools)
    return f'the model said "{quoted(promise[0])}", and did no more' if promise and has_more_to_try else ""


def _wrong_number(run: Inquiry) -> str:
    """A result has one number that the task speaks of, and the next call was given another."""
    for earlier, call in pairwise(run.worked):
        asked = [(key, value) for key, value in asked_fields(run, earlier) if number(value) is not None]
        if len(asked) != 1 or plain(asked[0][1]) in _arguments(run) | values(run.answer):
            continue
        for each in (each for each in call.arguments if number(each.value) is not None and not is_paging(each.name)):
            is_from_there = each.source and each.source.id == earlier.event.result_id
            is_its_own = is_from_there and any(words(label) & words(each.name) for label in each.labels)
            is_from_nowhere = not (each.source or each.is_documented or follows_from(each.value, run.sources))
            if (is_from_there and not is_its_own) or is_from_nowhere:
                given = f"the model gave {call.tool} the {each.name} {quoted(each.value)}"
                return f"{given}, where {earlier.tool} gave {quoted(asked[0][0])} as {quoted(asked[0][1])}"
    return ""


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
    is_worked_out = run.invented and (values(run.task) - _arguments(run) or needs_others)
    if not asked or is_worked_out or any(pattern_of(value).search(run.answer) for _, value in asked):
        return ""
    return f"{run.worked[-1].tool} gave {quoted(asked[0][0])} as {quoted(asked[0][1])}, and the answer does not"


def _wrong_sibling(run: Inquiry) -> str:
    """The answer has one field's value, while the task speaks of the field beside it."""
    task, used = words(run.task), values(run.answer) | _arguments(run)
    for call in run.worked:
        given = [(key, value) for key, value in fields(call.text)[:30] if values(value) - values(run.task)]
        for (taken, value), (left, other) in permutations(given, 2):
            is_akin = shape(value) == shape(other) and (number(value) is None or words(left) & words(taken))
            is_nearer = is_akin and words(left) & task > words(taken) & task
            is_used = plain(other) in used or any(key == left and plain(each) in used for key, each in given)
            if is_nearer and plain(value) in values(run.answer) and not is_used and len(plain(value)) > 1:
                return f"the model took {quoted(taken)} from {call.tool}, while the task speaks of {quoted(left)}"
    return ""


def _arguments(run: Inquiry) -> set[str]:
    return values(" ".join(each.call.arguments for each in run.calls))


def _unused_results(run: Inquiry) -> str:
    said = terms(run.answer) - terms(run.task)
    is_used = values(run.answer) - values(run.task) or any(said & terms(each.text) for each in run.worked)
    return "the answer uses nothing that the tools returned" if said and run.worked and not is_used else ""
