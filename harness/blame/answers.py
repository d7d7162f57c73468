"""Why an answer was wrong: did the model have what it needed, and if not, who kept it from that?"""

import math
import re
from itertools import combinations, islice, permutations

from harness.blame import reading
from harness.blame.arguments import is_named
from harness.blame.calls import CallReview
from harness.blame.descriptions import promised_fields
from harness.blame.expectation import Expectation
from harness.blame.findings import Finding, quoted
from harness.blame.inquiry import Cut, Inquiry
from harness.blame.terms import fields, number, pattern_of, plain, shape, values, words
from harness_telemetry.messages import Message
from harness_telemetry.vocabulary import Blame

MOST_OPERANDS = 40

_ABOUT_FORM = re.compile(
    r"\b(?:format|json|language|words?|characters|sentences?|cite"
    r"|mention|include|tone|polite|start|end with|too (?:long|short))\b",
    re.I,
)


def missing_field(run: Inquiry) -> Finding | None:
    for call in run.worked:
        if not (call.spec and isinstance(reading.parsed(call.text), dict | list)):
            continue
        held = {key for key, value in fields(call.text) if value}
        absent = [
            each
            for each in promised_fields(call.spec)
            if each not in held and f'"{each}": [' not in call.text and f'"{each}": {{' not in call.text
        ]
        blank = [key for key, value in fields(call.text) if not value and key not in held]
        for name in absent + (blank if run.lack and not _sighting(run) else []):
            is_asked = words(name) & words(run.task) or (run.lack and words(name) & words(run.answer))
            if is_asked or (
                name in absent
                and (
                    run.lack
                    or any(
                        words(name) & words(str(spec.parameters)) for spec in run.transcript.tools if spec != call.spec
                    )
                )
            ):
                promise = ", which its description promises" if name in absent else ""
                return Finding(f"the result of {call.tool} has no value for {quoted(name)}{promise}", call.event)
    return None


def ignored_result(run: Inquiry) -> Finding | None:
    expected, seen = run.expected, _sighting(run)
    if not (expected and seen):
        return None
    if expected.pattern.search(run.answer) and not run.lack:
        return Finding(
            f"the model found {quoted(expected.text)}, and did not give it in the form that was asked for",
            run.steps[-1].asked,
        )
    rivals = {each for each in values(run.answer) - values(run.task) if shape(each) == shape(expected.text)}
    is_distinct = len(expected.text) > 2 and not any(
        expected.pattern.search(cut.whole.text) and not cut.shown
        for cut in run.cuts
        if cut.whole.id != seen.id and not rivals
    )
    finding = Finding(
        f"{quoted(expected.text)} was in {f'the result of {seen.tool}' if seen.tool else 'the context'}, and the model did not use it",
        run.steps[-1].asked,
    )
    needed = needed_call(run)
    if (
        needed
        and not (is_distinct and rivals and not run.topic_of(needed.spec))
        and needed.trouble
        and needed.trouble.blame != Blame.MODEL
    ):
        return None
    if not is_distinct and any(_matters(run, cut) for cut in run.cuts):
        return None
    if run.lack and not rivals and _is_oddly_labelled(run, seen, expected):
        run.doubt(
            Finding(
                f"the model did not recognise {quoted(expected.text)} in the result of {seen.tool}", finding.evidence
            ),
            Blame.TOOL,
            Blame.MODEL,
        )
        return None
    return None if needed and not is_distinct else finding


def cut_answer(run: Inquiry) -> Finding | None:
    if (expected := run.expected) and not _sighting(run):
        for cut in run.cuts:
            if expected.pattern.search(cut.whole.text) and (
                len(expected.text) > 2 or _matters(run, cut) or not needed_call(run)
            ):
                return Finding(f"{quoted(expected.text)} was in {cut.name}, and {cut.how} removed it", cut.by)
    return None


def needed_call(run: Inquiry) -> CallReview | None:
    """The first of the calls that brought nothing and that the answer shows a need of."""
    ranked = [(_need(run, each), each) for each in run.standing]
    most = max((need for need, _ in ranked), default=0)
    sure = [each for need, each in ranked if need >= min(most, 3) and need >= 2]
    # A value is often made up for want of a call that had failed.
    for call in sure[:1]:
        lacking = words(" ".join(each.name for each in call.arguments if each.is_made_up or each.is_placeholder))
        earlier = (
            each for each in run.standing if each.event.step < call.event.step and each.spec and each.tool != call.tool
        )
        return next(
            (
                each
                for each in earlier
                if each.spec
                and lacking & (words(f"{each.spec.name} {each.spec.description}") - words(str(each.spec.parameters)))
            ),
            call,
        )
    return None


def _need(run: Inquiry, call: CallReview) -> int:
    """3 is certain, 2 likely and 1 possible."""
    is_on_topic, came_back = bool(run.topic_of(call.spec)), run.came_back_for(call)
    is_lacked = bool(run.lack) and run.is_mentioned(call)
    is_last = not any(each.event.step >= call.event.step for each in run.worked)
    is_followed = any(each.source and each.source.tool for each in call.arguments)
    is_used = call.status == "ok" and bool((values(call.text) - values(run.task)) & values(run.answer))
    if (is_on_topic and (came_back or run.lack)) or (is_lacked and came_back) or is_used:
        return 3
    is_all_there_is = bool(run.lack) and not any(_matters(run, cut) for cut in run.cuts)
    if (
        is_on_topic
        or not run.worked
        or (came_back and is_last)
        or (is_all_there_is and (is_last or is_lacked or came_back))
    ):
        return 2
    if any(each.tool == call.tool for each in run.worked) and any(
        each.source and each.is_identifier for each in call.arguments
    ):
        return 2  # one of several things that the task is about
    return int(is_last or is_followed or is_lacked or came_back)


def cut_value(run: Inquiry) -> Finding | None:
    """The model made a value up, or had none, after we had removed the real one."""
    for call in run.standing:
        for each in call.arguments:
            for cut in run.cuts if each.is_made_up or each.is_placeholder else ():
                is_before = cut.by.started <= call.step.asked.started
                had = [value for key, value in fields(cut.whole.text) if is_named(key, each.name)]
                had += [value for value in values(cut.whole.text) if shape(value) == shape(each.value) != "9"]
                if (
                    is_before
                    and had
                    and not all(any(pattern_of(value).search(seen.text) for seen in run.in_sight) for value in had[:50])
                ):
                    return Finding(
                        f"the {each.name} that {call.tool} needed was in {cut.name}, and {cut.how} removed it", cut.by
                    )
    return None


def needed_cut(run: Inquiry) -> Finding | None:
    for cut in reversed(run.cuts):
        if run.lack and _matters(run, cut) and not _is_known_harmless(run, cut):
            return Finding(
                f'the model said "{quoted(run.lack)}" after {cut.how} had removed part of {cut.name}', cut.by
            )
    return None


def wrong_answer(run: Inquiry) -> Finding | None:
    """Only what the model did wrong with what it had, once nothing else is in doubt."""
    for call in run.standing:
        if call.trouble and _need(run, call) and call.trouble.blame != Blame.MODEL:
            run.doubt(
                Finding(call.trouble.says, call.event), *call.trouble.suspects or [call.trouble.blame], Blame.MODEL
            )
    for cut in run.cuts:
        if _matters(run, cut) and not _is_known_harmless(run, cut):
            run.doubt(Finding(f"{cut.how} removed part of {cut.name}", cut.by), Blame.HARNESS, Blame.MODEL)
    says = "" if run.doubts or not run.steps else _mistake(run)
    return Finding(says, run.steps[-1].asked) if says else None


def wrong_data(run: Inquiry) -> Finding | None:
    """The model asked the right tool about the right thing, and repeated what it said."""
    if run.doubts or not run.worked:
        return None
    last, expected = run.worked[-1], run.expected
    for call in reversed(run.worked):
        if (values(call.text) | words(call.text)) & (values(run.answer) | words(run.answer)) - values(run.task) - words(
            run.task
        ):
            last = call
            break
    is_only_choice = all(
        (each.source and len(_alike(each.source.text, each.value)) <= 1) or each.is_documented for each in last.arguments
    )
    if expected and is_only_choice and not _unused_tool(run) and not _follows(expected.text, _operands(run)):
        offered = _alike(last.text, expected.text) - values(run.task)
        asked = {plain(value) for _, value in _asked_fields(run, last)}
        given = [
            each for each in (asked or (offered if len(offered) == 1 else ())) if pattern_of(each).search(run.answer)
        ]
        if given and not run.lack:
            return Finding(
                f"the tool {last.tool} gave {quoted(min(given))} for a sound request, where {quoted(expected.text)} is right",
                last.event,
            )
    says = (
        f'the model said "{quoted(run.lack)}" after {last.tool} had answered'
        if run.lack
        else f"the answer rests on what {last.tool} returned"
    )
    run.doubt(Finding(says, last.event), Blame.TOOL, Blame.MODEL)
    return None


def _mistake(run: Inquiry) -> str:
    rejection, expected = run.state.progress.rejection, run.expected
    if not run.calls:
        return (
            "the model answered without calling a tool"
            if run.transcript.tools
            else "the model had no tools, and nothing was cut"
        )
    if rejection and not expected and not run.lack and _ABOUT_FORM.search(rejection.detail[:2000]):
        return f'the model did not meet its demand "{quoted(rejection.detail)}"'
    if (
        (unused := _unused_tool(run))
        and (run.lack or expected)
        and not any(_asked_fields(run, each) for each in run.worked[-1:] if run.lack)
    ):
        return f"the model never called {unused}, which is about what the task asks for"
    if run.lack:
        return ""
    known = [
        each.text
        for each in (*run.transcript.history.values(), *filter(None, [run.transcript.system]))
        if each.role != "assistant" and each.kind != "note"
    ]
    invented = [each for each in sorted(values(run.answer)) if not any(pattern_of(each).search(text) for text in known)]
    operands = _operands(run)
    if expected and _follows(expected.text, operands) and not expected.pattern.search(run.answer):
        return f"the results add up to {quoted(expected.text)}, and the model worked out something else"
    if invented := [each for each in invented if not _follows(each, operands)]:
        return f"the {quoted(invented[0])} in the answer appears in no result"
    for call in run.worked[-1:]:
        asked = _asked_fields(run, call)
        if (
            asked
            and not any(pattern_of(value).search(run.answer) for _, value in asked)
            and not any(_follows(each, operands) for each in values(run.answer) - values(" ".join(known)))
        ):
            return f"{call.tool} gave {quoted(asked[0][0])} as {quoted(asked[0][1])}, and the answer does not"
    said = (values(run.answer) | words(run.answer)) - values(run.task) - words(run.task)
    is_unused = not any(said & (values(each.text) | words(each.text)) for each in run.worked) and not values(
        run.answer
    ) - values(run.task)
    return "the answer uses nothing that the tools returned" if is_unused and run.worked else ""


def _sighting(run: Inquiry) -> Message | None:
    """Where the model could read the expected answer. If the task holds it too, it is one of a choice."""
    if not (expected := run.expected) or expected.pattern.search(run.task):
        return None
    return next((each for each in reversed(run.in_sight) if expected.pattern.search(_without_notice(each))), None)


def _without_notice(message: Message) -> str:
    """Our own notice of a cut has numbers too."""
    return (
        re.sub(r"\[Truncated: [^\]]*\]|If you need it, call [^\]]*\]", "", message.text)
        if message.kind
        else message.text
    )


def _matters(run: Inquiry, cut: Cut) -> bool:
    rereads = [each for each in run.calls if each.is_rereading]
    is_asked_again = any(by is cut.by for _, by in run.state.progress.refetches) or (bool(rereads) and bool(run.lack))
    useful = [each for each in run.worked if not each.is_rereading]
    is_latest = bool(useful) and cut.whole.id == useful[-1].event.result_id
    is_on_topic = bool(cut.whole.tool and run.topic_of(run.transcript.spec(cut.whole.tool)))
    is_named_as_cut = re.search(r"truncat|cut off|no longer|removed|earlier|forg[eo]t|lost", run.answer, re.IGNORECASE)
    return bool(
        is_asked_again
        or run.hidden_in(cut)
        or (is_latest and (run.lack or len(useful) == 1))
        or is_on_topic
        or (is_named_as_cut and run.lack)
    )


def _is_known_harmless(run: Inquiry, cut: Cut) -> bool:
    """An expected word or code that the whole text lacks was not lost with it. A number might have been worked out."""
    expected = run.expected
    return bool(
        expected
        and number(expected.text) is None
        and not expected.pattern.search(cut.whole.text)
        and not _unused_tool(run)
        and not run.hidden_in(cut)
    )


def _is_oddly_labelled(run: Inquiry, seen: Message, expected: Expectation) -> bool:
    """A field that was renamed looks like this, and so does a model that cannot read."""
    labels = [key for key, value in fields(seen.text) if expected.pattern.search(value)]
    spec = run.transcript.spec(seen.tool)
    known = words(f"{run.task} {run.answer} {spec.description if spec else ''}")
    return bool(labels) and not any(words(each) and words(each) <= known for each in labels)


def _asked_fields(run: Inquiry, call: CallReview) -> list[tuple[str, str]]:
    """The fields of a result that the task names, and does not give itself."""
    task = words(run.task)
    named = ((key, value) for key, value in fields(call.text) if value and words(key) and words(key) <= task)
    return [
        (key, value)
        for key, value in islice(named, 200)
        if value not in ("True", "False") and not pattern_of(value).search(f"{run.task} {call.call.arguments}")
    ]


def _unused_tool(run: Inquiry) -> str:
    called = {each.tool for each in run.calls}
    return next(
        (
            each.name
            for each in run.state.start.tools
            if each.name not in called and run.topic_of(each) & words(each.name)
        ),
        "",
    )


def _alike(text: str, value: str) -> set[str]:
    return {each for each in values(text) if shape(each) == shape(value)}


def _operands(run: Inquiry) -> list[float]:
    texts = (run.task, *(each.text for each in run.worked))
    return [found for text in texts for each in sorted(values(text)) if (found := number(each)) is not None]


def _follows(value: str, operands: list[float]) -> bool:
    """Whether a step or two of arithmetic on a few numbers gives this one."""
    if (wanted := number(value)) is None or not 1 < len(operands) <= MOST_OPERANDS:
        return False
    results = [sum(group) for size in (3, 4) for group in combinations(operands[:12], size)]
    for a, b in permutations(operands, 2):
        results += [a + b, a - b, a * b, a / 100, *([a / b] if b else [])]
    return any(math.isclose(each, wanted, abs_tol=0.006) for each in results)
