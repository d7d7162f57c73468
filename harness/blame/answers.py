"""Why an answer was wrong: did the model have what it needed, and if not, who kept it from that?"""

import re

from harness.blame import reading
from harness.blame.arguments import is_named
from harness.blame.asked import asked_fields, better_item, wrong_request_in
from harness.blame.calls import CallReview
from harness.blame.descriptions import promised_fields
from harness.blame.expectation import Expectation
from harness.blame.findings import Finding, quoted
from harness.blame.inquiry import Inquiry
from harness.blame.mistakes import mistake_in
from harness.blame.need import CERTAIN, doubtful_cuts, need_of, needed_call, needed_cuts
from harness.blame.terms import (
    alike,
    data_in,
    fields,
    follows_from,
    kindred,
    number,
    pattern_of,
    records,
    terms,
    values,
    words,
)
from harness_telemetry.messages import Message
from harness_telemetry.vocabulary import Blame


def cut_answer(run: Inquiry) -> Finding | None:
    expected = run.expected
    if not expected or run.sighting or expected.pattern.search(run.task):
        return None
    # A short number may stand anywhere by chance.
    needed = needed_call(run)
    is_short = len(expected.text) <= 2 or (len(expected.text) <= 4 and needed and need_of(run, needed) == CERTAIN)
    for cut in needed_cuts(run) if needed and is_short else run.cuts:
        if expected.pattern.search(cut.whole.text):
            return Finding(f"{quoted(expected.text)} was in {cut.name}, and {cut.how} removed it", cut.by)
    cuts, seen = doubtful_cuts(run), [each.text for each in run.in_sight]
    if cuts and not needed and follows_from(expected.text, run.sources) and not follows_from(expected.text, seen):
        follows = f"{quoted(expected.text)} follows from the whole results, and not from what was left"
        return Finding(f"{follows} after {cuts[-1].how}", cuts[-1].by) if len(expected.text) > 2 else None
    return None


def cut_argument(run: Inquiry) -> Finding | None:
    """The model made a value up, or had none, after we had removed the real one."""
    lacked = [
        (call, each) for call in run.standing for each in call.arguments if each.is_made_up or each.is_placeholder
    ]
    for call, argument in lacked:
        for cut in (each for each in run.cuts if each.by.started <= call.step.asked.started):
            had = [value for key, value in fields(cut.whole.text) if is_named(key, argument.name)]
            had += sorted(alike(cut.whole.text, argument.value)) if number(argument.value) is None else []
            if any(not any(pattern_of(value).search(each.text) for each in run.in_sight) for value in had[:50]):
                needed = f"the {argument.name} that {call.tool} needed"
                return Finding(f"{needed} was in {cut.name}, and {cut.how} removed it", cut.by)
    return None


def wrong_choice(run: Inquiry, was_in_sight: bool) -> Finding | None:
    for call in (*run.standing, *run.worked):
        if not (found := better_item(run, call)):
            continue
        argument, item = found
        ids = [pattern_of(each) for each in kindred(item, argument.value)]
        cut = next((each for each in run.cuts if argument.source and each.whole.id == argument.source.id), None)
        is_hidden = (
            cut and cut.by.started <= call.step.asked.started and not any(each.search(cut.shown) for each in ids)
        )
        is_hidden = is_hidden and not any(each.search(seen.text) for each in ids for seen in run.in_sight)
        if cut and is_hidden and not was_in_sight:
            return Finding(f"{quoted(item)} was in {cut.name}, and {cut.how} removed it", cut.by)
        if was_in_sight and not is_hidden and (call in run.standing or not needed_call(run)):
            given = f"the model gave {call.tool} the {argument.name} {quoted(argument.value)}"
            return Finding(f"{given}, while the task fits {quoted(item)}", call.event)
    return None


def missing_field(run: Inquiry) -> Finding | None:
    wanted = words(run.task) | (words(run.answer) if run.lack else set())
    for call in run.worked:
        if not (call.spec and isinstance(reading.parsed(call.text), dict | list)):
            continue
        taken = words(" ".join(str(each.parameters) for each in run.state.start.tools if each != call.spec))
        tools = {each.name for each in run.state.start.tools}
        for name in (each for each in promised_fields(call.spec) if each not in tools):
            if not re.search(rf'"{name}": ?(?! |null|"")', call.text) and (run.lack or words(name) & (wanted | taken)):
                return Finding(
                    f"the result of {call.tool} lacks {quoted(name)}, which its description promises", call.event
                )
        given = fields(call.text)
        blank = {key for key, value in given if not value} - {key for key, value in given if value}
        if (
            run.lack
            and not run.sighting
            and (name := min((each for each in blank if words(each) & wanted), default=""))
        ):
            return Finding(f"the result of {call.tool} has no value for {quoted(name)}", call.event)
    return None


def ignored_result(run: Inquiry) -> Finding | None:
    if not ((expected := run.expected) and (seen := run.sighting)):
        return None
    value, reply, needed = quoted(expected.text), run.state.progress.last_word.asked, needed_call(run)
    if expected.pattern.search(run.answer) and not run.lack:
        return Finding(f"the model found {value}, and did not give it in the form that was asked for", reply)
    if _was_passed_on(run, seen, expected):
        return None
    rivals = alike(run.answer, expected.text) - values(run.task)
    is_in_a_cut_too = any(expected.pattern.search(cut.whole.text) for cut in run.cuts if cut.whole.id != seen.id)
    may_be_chance = len(expected.text) <= 2 or (is_in_a_cut_too and not rivals)
    if may_be_chance and (needed or needed_cuts(run)):
        return None
    # It may have been one of a list, to choose from which took the call that failed.
    if needed and needed.trouble and needed.trouble.blame != Blame.MODEL and (not rivals or run.topic_of(needed.spec)):
        return None
    where = f"the result of {seen.tool}" if seen.tool else "the context"
    if run.lack and not rivals and _is_oddly_labelled(run, seen, expected):
        run.doubt(Finding(f"the model did not recognise {value} in {where}", reply), Blame.TOOL, Blame.MODEL)
        return None
    return Finding(f"{value} was in {where}, and the model did not use it", reply)


def lacked_cut(run: Inquiry) -> Finding | None:
    for cut in needed_cuts(run)[-1:] if run.lack else ():
        return Finding(f"the model said that it lacked something, after {cut.how} had cut {cut.name}", cut.by)
    for cut in run.cuts[-1:] if run.worked and not (run.expected or run.standing or run.unused_tool) else ():
        if cut.whole.tool == run.worked[-1].tool and (hidden := run.hidden_in(cut)):
            return Finding(f"all that {cut.name} said of {quoted(min(hidden))} was removed by {cut.how}", cut.by)
    return None


def wrong_answer(run: Inquiry) -> Finding | None:
    """The model is blamed only once nothing else is in doubt, unless it plainly asked for the wrong thing."""
    had_the_numbers = run.expected and follows_from(run.expected.text, run.sources) and len(run.expected.text) > 2
    for call in () if had_the_numbers else run.standing:
        if call.trouble and call.trouble.blame != Blame.MODEL and need_of(run, call):
            suspects = call.trouble.suspects or (call.trouble.blame, Blame.MODEL)
            run.doubt(Finding(call.trouble.says, call.event), *suspects)
    for cut in needed_cuts(run) if run.unused_tool else doubtful_cuts(run):
        run.doubt(Finding(f"{cut.how} cut {cut.name}", cut.by), Blame.HARNESS, Blame.MODEL)
    says = (wrong_request_in(run) if run.doubts else mistake_in(run)) if run.steps else ""
    return Finding(says, run.state.progress.last_word.asked) if says else None


def wrong_data(run: Inquiry) -> Finding | None:
    """The model asked the right tool about the right thing, and repeated what it said."""
    if run.doubts or not run.worked:
        return None
    said, expected = terms(run.answer) - terms(run.task), run.expected
    call = next((each for each in reversed(run.worked) if said & terms(each.text)), run.worked[-1])
    had_no_choice = all(
        each.is_documented or (each.source and len(alike(each.source.text, each.value)) <= 1) for each in call.arguments
    )
    if expected and had_no_choice and not (run.lack or run.unused_tool or follows_from(expected.text, run.sources)):
        unit = re.search(r"\bin (\w+)\W*$", run.task)
        is_in_another_unit = unit and not pattern_of(unit[1]).search(call.text)
        offered = set() if is_in_another_unit else alike(call.text, expected.text) - values(run.task)
        asked = {value for _, value in asked_fields(run, call)} or (offered if len(offered) == 1 else set())
        if given := min((each for each in asked if pattern_of(each).search(run.answer)), default=""):
            right = quoted(expected.text)
            return Finding(
                f"the tool {call.tool} gave {quoted(given)} for a sound request, where {right} is right", call.event
            )
    last = run.worked[-1]
    is_sound = all(each.source or each.is_documented or not each.is_traceable for each in last.arguments)
    if run.lack and run.was_asked_again and is_sound and not (run.sighting or _may_hold_the_answer(run, last)):
        twice = f'the tool {last.tool} twice gave "{quoted(last.text)}" for a sound request'
        return Finding(f"{twice}, which lacks what the model asked it for", last.event)
    what = "the model said that it lacked something in" if run.lack else "the answer rests on"
    run.doubt(Finding(f"{what} what {call.tool} returned", call.event), Blame.TOOL, Blame.MODEL)
    return None


def _is_oddly_labelled(run: Inquiry, seen: Message, expected: Expectation) -> bool:
    """A field that was renamed looks like this, and so does a model that cannot read."""
    labels = [key for key, value in fields(seen.text) if expected.pattern.search(value)]
    spec = run.transcript.spec(seen.tool)
    known = words(f"{run.task} {run.answer} {spec.description if spec else ''}")
    return bool(labels) and not any(words(each) and words(each) <= known for each in labels)


def _was_passed_on(run: Inquiry, seen: Message, expected: Expectation) -> bool:
    """The model gave a write the very item that holds the expected value, so it did use it."""
    items = [each for each in records(seen.text) if expected.pattern.search(each)]
    given = (each for call in run.worked if call.event.writes for each in call.arguments if each.is_identifier)
    taken = [pattern_of(each.value) for each in given if each.source and each.source.id == seen.id]
    return len(records(seen.text)) > len(items) == 1 and any(each.search(items[0]) for each in taken)


def _may_hold_the_answer(run: Inquiry, call: CallReview) -> bool:
    """Without an expected answer to look for, only a result that is no data can be said to lack it."""
    is_data = data_in(call.text) and not reading.excuse_in(call.text)
    return bool(asked_fields(run, call) or reading.business_rule_in(call.text) or (is_data and not run.expected))
