"""Why a run met a limit: was it getting somewhere, waiting, held up, or going nowhere?"""

import re
from statistics import mode

from harness.blame import reading
from harness.blame.calls import CallReview
from harness.blame.descriptions import asks_for_polling, stated_polls, stated_seconds
from harness.blame.expectation import Expectation
from harness.blame.findings import Finding, quoted
from harness.blame.inquiry import RECENT_STEPS, Inquiry
from harness.blame.terms import LONGEST_READ, alike, days_in, number, terms, values, words
from harness.state.progress import Step, canonical
from harness_telemetry.events import ModelCalled
from harness_telemetry.vocabulary import Blame, Reason

AIMLESS_TRIES = 4
SIMILAR_WORDS = 0.4  # the share that two queries have in common if one rephrases the other


def outage(run: Inquiry) -> Finding | None:
    failure = run.state.progress.model_failure
    is_long = run.state.progress.outage_seconds > _deadline(run) / 2
    return Finding("the provider's failures took most of the time", failure) if failure and is_long else None


def slow_provider(run: Inquiry) -> Finding | None:
    requests = [*(step.asked for step in run.steps), *filter(None, [run.state.progress.cut_short])]
    *others, slowest = sorted(requests, key=lambda each: each.seconds) or [ModelCalled()]
    is_alone = all(slowest.seconds > 3 * each.seconds for each in others)
    # A reply that was still being written when the time ran out may be the model's own fault.
    if slowest.seconds > _deadline(run) / 2 and is_alone and not slowest.first_chunk_seconds:
        return Finding(f"one request to {slowest.model} took {slowest.seconds:.3g} s", slowest)
    return None


def slow_tool(run: Inquiry, is_expected: bool = False) -> Finding | None:
    slowest = max(run.calls, key=lambda each: each.event.seconds, default=None)
    if not slowest or slowest.event.seconds <= _deadline(run) / 2:
        return None
    usual = [each.event.seconds for each in run.worked if each.tool == slowest.tool and each is not slowest]
    if usual and slowest.event.seconds < 3 * max(usual):
        return None  # it took about as long as it does
    stated = slowest.spec and stated_seconds(slowest.spec)
    if is_expected != bool(stated and stated * 1.2 >= min(slowest.event.seconds, _deadline(run))):
        return None
    says = f"one call to {slowest.tool} took {slowest.event.seconds:.3g} s"
    return Finding(says + (", as its description says that it may" if is_expected else ""), slowest.event)


def endless_job(run: Inquiry) -> Finding | None:
    """It was still under way after more polls than the tool says that it takes."""
    if not (waiting(run) and (last := run.worked[-1] if run.worked else None) and last.spec):
        return None
    polls = sum(canonical(each.call) == canonical(last.call) for each in run.worked)
    says = f"{last.tool} had not finished after {polls} polls, which is more than its description allows"
    return Finding(says, last.event) if polls > stated_polls(last.spec) else None


def waiting(run: Inquiry) -> Finding | None:
    latest = [[each for each in run.calls if each.step is step and each.status != "cancelled"] for step in _recent(run)]
    polls = [next((each for each in calls if _waits(each, run.task)), None) for calls in latest if calls][-2:]
    if len(polls) < 2 or not (polls[0] and polls[1]) or canonical(polls[0].call) != canonical(polls[1].call):
        return None
    return Finding(f'the model was waiting for {polls[1].tool}, which said "{quoted(polls[1].text)}"', polls[1].event)


def _waits(call: CallReview, task: str) -> bool:
    """A job that is running is waited for. An order that is pending is just an order."""
    if call.status not in ("ok", "refused") or (
        call.trouble and call.trouble.rule in ("reported_failure", "bad_result", "made_up_argument")
    ):
        return False
    pollers = [each for each in call.state.start.tools if asks_for_polling(each)]
    if call.event.writes and pollers and call.spec not in pollers:
        return False  # it sets the job going again, and another tool is there to ask after it
    about = f"{call.tool.replace('_', ' ')} {call.spec.description if call.spec else ''} {call.text[:500]}".replace(
        "_", " "
    )
    takes_time = re.search(r"\b(?:wait|until|once it|when it|as soon as)", task, re.IGNORECASE) or re.search(
        r"\b(?:jobs?|poll\w*|progress|wait\w*|until|ready|finish\w*|done|complete\w*|still|again|export|build|report|task|deploy\w*|queued|running|processing)\b",
        about,
        re.I,
    )
    is_told_to = call.spec and asks_for_polling(call.spec) and not (call.trouble or _is_over(call))
    is_told_to = is_told_to or (_follows_a_write(call) and not (call.trouble or _is_over(call)))
    return bool(is_told_to or (reading.waiting_in(call.text) and takes_time))


def _follows_a_write(call: CallReview) -> bool:
    """It asks for the state of something that this run has set going."""
    steps, sources = call.state.progress.steps, {each.source.id for each in call.arguments if each.source}
    was_started = any(each.writes and each.result_id in sources for step in steps for each in step.results.values())
    return was_started and bool(re.search(r"\b(?:status|state|stage|phase|progress)\b", call.text[:500], re.IGNORECASE))


def _is_over(call: CallReview) -> bool:
    ended = (
        r"(?<!not )(?<!yet )(?<!until )\b(?:done|ready|finished|complete|granted|approved|succe\w+|confirmed|settled)"
    )
    return bool(re.search(rf'{ended}(?!\w*": ?(?:false|null))', call.text[:500], re.IGNORECASE))


def holding_call(run: Inquiry) -> CallReview | None:
    """The call that the run could not get past, or the kind of trouble that took most of its steps."""
    recent, gaining = _recent(run), [each for each in _gains(run) if not _strays(run, each)]
    if not _is_progressing(run):
        for call in run.standing:
            is_repeated = run.came_back_for(call) and any(
                each.tool == call.tool and each.step in recent for each in run.standing
            )
            is_dead_end = not any(each.event.step > call.event.step for each in gaining)
            if is_repeated or (
                is_dead_end and run.topic_of(call.spec) and call.trouble and call.trouble.blame != Blame.MODEL
            ):
                return call
    lost = [each for each in run.calls if each.trouble and not any(other.step is each.step for other in run.worked)]
    if 2 * len({each.step for each in lost}) <= max(len({each.step for each in run.calls}), 2):
        return None
    commonest = mode(each.trouble.rule for each in lost if each.trouble)
    return next(each for each in reversed(lost) if each.trouble and each.trouble.rule == commonest)


def refetch(run: Inquiry) -> Finding | None:
    """The model asked again for what we had removed, and doing so took up the run's last steps."""
    since = len(run.steps) - 2 * RECENT_STEPS
    again = [by for step, by in run.state.progress.refetches if step > since]
    rereads = [each for each in run.calls if each.is_rereading and each.event.step > since]
    if len(rereads) > 1 and not (run.expected and any(run.expected.pattern.search(each.text) for each in rereads[:-1])):
        again += [cut.by for cut in run.cuts[-1:]]
    return Finding(f"the model had to ask again for what was cut at step {again[0].step}", again[0]) if again else None


def cycle(run: Inquiry) -> Finding | None:
    for step in run.steps[-1:]:
        return Finding(f"the model kept calling {_tools_of(step)} for the same results, after a warning", step.asked)
    return None


def repetition(run: Inquiry) -> Finding | None:
    steps = _recent(run)[-2:]
    if not steps or any(each.step is steps[0] for each in _gains(run)):
        return None
    last = steps[-1]
    if sum((each.calls, each.returns) == (last.calls, last.returns) for each in run.steps) < 2:
        return None
    return Finding(f"the model was calling {_tools_of(last)} again for results that it already had", last.asked)


def wandering(run: Inquiry) -> Finding | None:
    steps = _recent(run)
    calls = [each for each in run.calls if each.step in steps and each.status != "cancelled"]
    reasons = [_strays(run, each) for each in calls]
    if len(steps) < RECENT_STEPS or not calls or 2 * sum(map(bool, reasons)) <= len(reasons):
        return None
    return Finding(f"in its last {len(steps)} steps the model {[*filter(None, reasons)][-1]}", steps[-1].asked)


def steady_progress(run: Inquiry) -> Finding | None:
    if not run.steps and run.reason == Reason.BUDGET:
        return Finding("it did not allow even one request", run.state.start)
    if len(run.steps) == 1 and run.reason != Reason.TIMEOUT:
        return Finding("it allowed only one step", run.steps[0].asked)
    if not _is_progressing(run):
        return None
    asked = _finished(run)[-1].asked
    latest = [each for each in run.worked if each.step in _recent(run)]
    if latest and len(run.steps) > AIMLESS_TRIES and all(_is_aside(run, each) for each in latest):
        says = f"the last steps were spent on {latest[-1].tool}, which the task does not speak of"
        run.doubt(Finding(says, asked), Blame.MODEL, Blame.HARNESS)
        return None
    if run.expected and (holder := _sole_holder(run, run.expected)) and len(run.steps) - holder >= RECENT_STEPS:
        says = f"the model went on although {quoted(run.expected.text)} was in a result of step {holder}"
        run.doubt(Finding(says, asked), Blame.MODEL, Blame.HARNESS)
        return None
    return Finding("the last steps were still bringing something new", asked)


def _is_aside(run: Inquiry, call: CallReview) -> bool:
    follows_a_lead = any(each.source and each.is_traceable for each in call.arguments)
    # A task that speaks of no tool, such as "Do the job.", makes none of them an aside.
    named = {each.name for each in run.state.start.tools if words(f"{each.name} {each.description}") & words(run.task)}
    return bool(named) and not follows_a_lead and call.tool not in named


def _sole_holder(run: Inquiry, expected: Expectation) -> int:
    """The one step that gave the expected answer, unless only as one of a list of ids to go through."""
    holders = [each for each in run.worked if expected.pattern.search(each.text)]
    if len(holders) != 1 or len(expected.text) <= 2:
        return 0
    is_listed = number(expected.text) is None and len(alike(holders[0].text, expected.text)) > 2
    return 0 if is_listed else holders[0].event.step


def _is_progressing(run: Inquiry) -> bool:
    """One slip among the last steps does not undo it, but a repeated call does."""
    gaining = {each.step for each in _gains(run) if each.step in _finished(run) and not _strays(run, each)}
    others = [each for each in run.calls if each.step in _finished(run) and each.step not in gaining]
    are_slips = all(each.trouble and not run.came_back_for(each) for each in others)
    return bool(gaining) and are_slips and len({each.step for each in others}) <= 1


def _gains(run: Inquiry) -> list[CallReview]:
    """The calls that worked, and that had not been made with that result before."""
    firsts: dict[object, CallReview] = {}
    for each in run.worked:
        firsts.setdefault((canonical(each.call), each.text), each)
    return list(firsts.values())


def _strays(run: Inquiry, call: CallReview) -> str:
    """How a call shows that the model is wandering, if it does."""
    earlier = [each for each in run.calls if each.tool == call.tool and each.event.step < call.event.step]
    if made_up := next(
        (each for each in call.arguments if each.is_made_up and (each.is_identifier or call.trouble)), None
    ):
        return f"gave {call.tool} values that appear nowhere, such as {quoted(made_up.value)}"
    tried = {each.value for other in earlier for each in other.arguments}
    if any(each.source and each.is_traceable and each.value not in tried for each in call.arguments):
        return ""  # it follows a lead
    others = [each for each in earlier if each.call.arguments != call.call.arguments]
    is_receipt = call.event.writes and len(call.text) < 40
    if not is_receipt and any(_without_echo(each) == _without_echo(call) for each in others):
        return f"asked {call.tool} in new ways for a result that it already had"
    is_aimless = len(others) >= AIMLESS_TRIES and _brings_no_lead(run, call, others)
    is_rephrased = is_aimless or any(_rephrases(run, call, each) for each in others)
    return f"kept rephrasing its request to {call.tool}" if is_rephrased else ""


def _without_echo(call: CallReview) -> str:
    """An empty page is the same result as the one before, whatever its number."""
    return re.sub(r'"(?:page|offset|query|q)": ?(?:\d+|"[^"]*")', "", call.text[:LONGEST_READ])


def _brings_no_lead(run: Inquiry, call: CallReview, earlier: list[CallReview]) -> bool:
    """It tries other words or another day than before, which neither the task nor a result had given."""
    new = terms(call.call.arguments) - terms(" ".join(each.call.arguments for each in earlier))
    before = [each for each in run.worked if each.event.step < call.event.step]
    if days_in(" ".join(new)):
        is_a_sweep = re.search(r"\b(?:each|every|all|through|between|week|month|total|many|any)\b", run.task, re.I)
        given = (each.text for each in before if each.tool != call.tool)
        return not is_a_sweep and len(days_in(run.task)) == 1 and not new & terms(" ".join([run.task, *given]))
    is_given = all(each.source or each.is_documented or each.names_the_subject for each in call.arguments)
    return bool(new) and not (is_given or call.event.writes or values(call.call.arguments))


def _rephrases(run: Inquiry, call: CallReview, earlier: CallReview) -> bool:
    """The next page of one query, or the same query about another order, is no rephrasing."""
    new, old = (" ".join(each.value for each in one.arguments if " " in each.value) for one in (call, earlier))
    told = values(" ".join([run.task, *(each.text for each in run.worked if each.tool != call.tool)]))
    differing = {each for each in values(new) ^ values(old) if len(each) > 1 and (each in told or number(each) is None)}
    is_about_the_same = new != old and not differing
    return is_about_the_same and len(words(new) & words(old)) >= SIMILAR_WORDS * len(words(new) | words(old)) > 0


def _finished(run: Inquiry) -> list[Step]:
    return [step for step in _recent(run) if any(each.status != "cancelled" for each in step.results.values())]


def _recent(run: Inquiry) -> list[Step]:
    return [step for step in run.steps[-RECENT_STEPS:] if step.results]


def _tools_of(step: Step) -> str:
    return " and ".join(sorted({each.tool for each in step.results.values()}))


def _deadline(run: Inquiry) -> float:
    return float((run.state.start.policy or {}).get("deadline_seconds") or 0)
